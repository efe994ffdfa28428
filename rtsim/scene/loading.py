"""Scene files."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from rtsim.base.notices import merged
from rtsim.base.place import Place
from rtsim.base.settings import load_settings
from rtsim.importers.formats import MODEL_SUFFIXES
from rtsim.mechanism.tree import HeightField
from rtsim.scene.contact_models import CONTACT_MODELS, table_of
from rtsim.scene.description import check_serving
from rtsim.scene.drives import by_joint
from rtsim.scene.models import Scene, SceneModel, load_object, load_robot
from rtsim.scene.pitfalls import warn_of_pitfalls
from rtsim.scene.schema import Coefficients, SceneSpec
from rtsim.scene.sensors import KINDS, check_sampling
from rtsim.scene.signals import select_signals

MAX_MODELS = 2000
MAX_IN_ALL = {"links": 10_000, "shapes": 20_000, "heights": 20_000_000}


def load_scene(path: Path) -> Scene:
    """Read a scene file and its models, and check them. Raises FileError, and warns of what is odd."""
    if path.suffix.lower() in MODEL_SUFFIXES:
        raise Place(path).error("this is a model, not a scene; `rtsim init` writes a scene for it")
    return scene_of(path, load_settings(path, SceneSpec))


@merged()
def scene_of(path: Path, spec: SceneSpec) -> Scene:
    """As `load_scene`, for tables that are read already. The models' paths are relative to `path`."""
    place = Place(path)
    if len(spec.robots) + len(spec.objects) > MAX_MODELS:
        raise place.error(f"more than the limit of {MAX_MODELS} robots and objects")
    place.require_distinct("name", [model.name for model in (*spec.robots, *spec.objects)])
    robots = (load_robot(place / f"robot[{i}]", robot) for i, robot in enumerate(spec.robots))
    objects = (load_object(place / f"object[{i}]", item) for i, item in enumerate(spec.objects))
    models = tuple(_within_limits(itertools.chain(robots, objects)))
    for model in models:
        warn_of_pitfalls(model, has_ground=spec.ground is not None)
    _check_surfaces(place, spec, models)
    _check_sensor_timing(spec.dt, models)
    for name in CONTACT_MODELS:
        table_of(spec, name).check(place / name, spec.dt)
    scene = Scene(path, spec, models)
    check_serving(scene)
    select_signals(scene)
    return scene


def _within_limits(models: Iterable[SceneModel]) -> Iterator[SceneModel]:
    """A short scene can name a large file many times, so the count stops at the first model too many."""
    counts = Counter[str]()
    for model in models:
        shapes = [shape for link in model.mechanism.links for shape in link.shapes]
        heights = sum(shape.heights.size for shape in shapes if isinstance(shape, HeightField))
        counts.update(links=len(model.mechanism.links), shapes=len(shapes), heights=heights)
        for kind, limit in MAX_IN_ALL.items():
            if counts[kind] > limit:
                raise model.place.error(f"it brings the scene past the limit of {limit} {kind}")
        yield model


def _check_sensor_timing(dt: float, models: tuple[SceneModel, ...]) -> None:
    for model in models:
        by_joint(model.place, "encoder", getattr(model.spec, "encoder", ()), model.joints)
        for key in ("encoder", *KINDS):
            for index, sensor in enumerate(getattr(model.spec, key, ())):
                check_sampling(model.place / f"{key}[{index}]", sensor, dt)


def _check_surfaces(place: Place, spec: SceneSpec, models: tuple[SceneModel, ...]) -> None:
    tables: list[tuple[Place, Coefficients]] = [(model.place, model.spec) for model in models]
    materials = {name for model in models for name in (model.spec.material, *model.spec.materials.values())}
    if spec.ground:
        tables.append((place / "ground", spec.ground))
        materials.add(spec.ground.material)
    for index, pair in enumerate(spec.pairs):
        here = place / f"pair[{index}]"
        here.require_known("material", pair.materials, sorted(filter(None, materials)))
        tables.append((here, pair))
    (place / "pair").require_distinct("pair", [" and ".join(sorted(pair.materials)) for pair in spec.pairs])
    for here, table in tables:
        if table.restitution and CONTACT_MODELS[spec.contact].is_soft:
            (here / "restitution").warn(f"{spec.contact} ignores it; its own gains decide how things bounce")
        if table.friction is not None and (table.kinetic_friction or 0.0) > table.friction:
            raise (here / "kinetic_friction").error(f"cannot exceed the static friction, {table.friction:g}")
