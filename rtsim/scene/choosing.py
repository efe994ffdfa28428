"""The robot that --robot names."""

from rtsim.base.place import Place
from rtsim.scene.models import Scene, SceneModel


def chosen_robot(scene: Scene, name: str | None) -> SceneModel:
    """Without a name, the scene's only robot."""
    robots = {model.spec.name: model for model in scene.models[: len(scene.spec.robots)]}
    if name is not None:
        Place(scene.path).require_known("robot", [name], robots)
        return robots[name]
    if len(robots) != 1:
        raise Place(scene.path).error("choose a robot with --robot" if robots else "it has no robot")
    return next(iter(robots.values()))
