"""`rtsim check`: describe a scene or a model file."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from rtsim.base.console import say
from rtsim.base.errors import FileError, UsageError
from rtsim.base.notices import merged, remarks
from rtsim.importers.formats import MODEL_SUFFIXES
from rtsim.mechanism.tree import Cylinder, Hull, Joint, Link, Mechanism
from rtsim.scene.bodies import rigid_bodies
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.pitfalls import warn_of_pitfalls
from rtsim.scene.schema import RobotSpec
from rtsim.scene.sensors import other_sensors
from rtsim.scene.single_model import bottoms, load_alone

DEEPEST_INDENT = 30
SUNK = 1e-3  # m
DENSEST = 22_600  # kg/m^3: osmium


def check(
    file: str, packages: Mapping[str, Path] | None = None, xacro_args: Mapping[str, str] | None = None
) -> None:
    """Describe a scene, URDF or MJCF file, and say what is wrong with it."""
    path = find_scene(file)
    with remarks() as remarked:
        if world := _world(path):
            lines = list(_scene_lines(world))
        elif path.suffix.lower() in MODEL_SUFFIXES:
            model = load_alone(path, None, packages, xacro_args)
            warn_of_pitfalls(model, has_ground=False)
            lines = list(_model_lines(model))
        elif packages or xacro_args:
            raise UsageError("--package and --xacro-arg are for a model's file; a scene has keys for them")
        else:
            lines = list(_scene_lines(load_scene(path)))
    say("\n".join([*lines, *(f"note: {remark}" for remark in remarked)]))


def _world(path: Path) -> Scene | None:
    """An MJCF file as a scene, if it has a floor or several models."""
    with merged() as notices, suppress(FileError):
        try:
            scene = load_scene(path) if path.suffix.lower() in MODEL_SUFFIXES else None
            said = notices.copy()
        finally:
            notices.clear()
        if scene and (scene.spec.ground or len(scene.models) > 1):
            notices += said
            return scene
    return None


def _scene_lines(scene: Scene) -> Iterator[str]:
    spec = scene.spec
    ground = "ground at z = 0" if spec.ground else "no ground"
    yield f"scene: dt {spec.dt:g} s, gravity {list(spec.gravity)}, {spec.contact} contact, {ground}"
    for model in scene.models:
        yield ""
        yield from _model_lines(model)
        if spec.ground:
            yield from _sunk_lines(model)


def _sunk_lines(model: SceneModel) -> Iterator[str]:
    still = {} if model.mechanism.floats else model.mechanism.rigid_root()
    depths = {name: -height for name, height in bottoms(model).items() if name not in still}
    if max(depths.values(), default=0.0) > SUNK:
        name = max(depths, key=depths.__getitem__)
        yield f"  suspect position: {name} starts {depths[name]:.3g} m below the ground"


def _model_lines(model: SceneModel) -> Iterator[str]:
    spec, mechanism = model.spec, model.mechanism
    rigid_bodies(model)  # for its warnings
    kind, base = (
        "robot" if isinstance(spec, RobotSpec) else "object",
        "floating" if mechanism.floats else "fixed",
    )
    sizes = f"{len(mechanism.links)} links, {len(mechanism.joints)} joints"
    yield f"{kind} {spec.name}: {mechanism.mass:.3f} kg, {base}, {sizes}"
    yield f"  at {mechanism.position.tolist()}, orientation {mechanism.orientation.round(6).tolist()}"
    lists = {"closed loops": [" to ".join(loop.links) for loop in mechanism.loops]}
    if isinstance(spec, RobotSpec):
        lists |= {
            "driven joints": [joint.name for joint in model.joints[: model.visible]],
            "held joints": [joint.name for joint in model.joints[model.visible :] if not joint.passive],
            "IMUs": [imu.name for imu in spec.imu],
            "force sensors": [sensor.name for sensor in spec.force_sensor],
            "other sensors": [f"{sensor.name} ({sensor.kind})" for sensor in other_sensors(spec)],
        }
    yield from (f"  {title}: {', '.join(names)}" for title, names in lists.items() if names)
    if spec.urdf or spec.mjcf:
        yield from _tree_lines(mechanism)
        for link in mechanism.links:
            yield from (f"  suspect inertia: {link.name}: {doubt}" for doubt in _doubts(link))


def _tree_lines(mechanism: Mechanism) -> Iterator[str]:
    depths: dict[str, int] = {}
    for link in mechanism.links:
        depth = depths[link.name] = depths[link.joint.parent] + 1 if link.joint else 1
        shapes = f", shapes: {len(link.shapes)}" if link.shapes else ""
        joint = f" <- {_joint_text(link.joint)}" if link.joint else ""
        yield f"{'  ' * min(depth, DEEPEST_INDENT)}{link.name} ({link.inertia.mass:g} kg{shapes}){joint}"


def _joint_text(joint: Joint) -> str:
    facts: list[str] = [joint.kind]
    if math.isfinite(joint.lower) or math.isfinite(joint.upper):
        facts.append(f"{joint.lower:g} to {joint.upper:g}")
    keys = ("effort", "velocity", "damping", "friction", "stiffness", "armature")
    amounts = {key: getattr(joint, key) for key in keys}
    facts += [f"{name} {amount:g}" for name, amount in amounts.items() if 0 < amount < math.inf]
    if joint.mimic:
        facts.append(f"follows {joint.mimic.multiplier:g} x {joint.mimic.leader} {joint.mimic.offset:+g}")
    return f"{joint.name} ({', '.join(facts)})"


def _doubts(link: Link) -> Iterator[str]:
    """What a body could be, but a robot's link hardly is: the marks of wrong units and of placeholders."""
    mass, center = link.inertia.mass, link.inertia.center
    spread = float(np.trace(link.inertia.moments)) / 2  # the sum of m r^2
    if mass < 0.01 or spread == 0:
        return
    radius = math.sqrt(spread / mass)
    if (density := mass / (4 / 3 * math.pi * (radius * math.sqrt(5 / 3)) ** 3)) > DENSEST:
        yield f"it is so small that the link would weigh {density:.3g} kg/m^3 or more"
    reach = 0.0
    for shape in link.shapes:
        if isinstance(shape, Hull):
            reach = max(reach, np.linalg.norm(shape.points - center, axis=1).max() + shape.radius)
        elif isinstance(shape, Cylinder):
            reach = max(
                reach, math.dist(shape.frame.position, center) + math.hypot(shape.radius, shape.length / 2)
            )
    if 0 < 2 * reach < radius:
        yield f"it puts the mass {radius:.3g} m from its centre, but the shapes end within {reach:.3g} m"
    elif reach > 100 * radius:
        yield f"the shapes reach {reach:.3g} m, but the mass only {radius:.3g} m; is a mesh in millimetres?"
