"""Scene files."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rtsim.base.notices import merged
from rtsim.base.place import Place
from rtsim.base.settings import convert_settings, load_settings
from rtsim.importers.formats import MODEL_SUFFIXES, format_of
from rtsim.mechanism.tree import HeightField
from rtsim.scene.contact_models import CONTACT_MODELS, table_of
from rtsim.scene.description import check_serving
from rtsim.scene.drives import by_joint
from rtsim.scene.family import fitting_dt, with_family
from rtsim.scene.models import Scene, SceneModel, load_object, load_robot
from rtsim.scene.pitfalls import warn_of_pitfalls
from rtsim.scene.schema import Coefficients, ObjectSpec, RobotSpec, SceneSpec
from rtsim.scene.sensors import KINDS, check_sampling
from rtsim.scene.signals import select_signals
from rtsim.scene.world import is_of_world, model_of_world, read_world, with_world

MAX_MODELS = 2000
MAX_IN_ALL = {"links": 10_000, "shapes": 20_000, "heights": 20_000_000}


def load_scene(path: Path) -> Scene:
    """Read a scene file and its models, and check them. Raises FileError, and warns of what is odd."""
    return scene_of(path, read_tables(path))


def read_tables(path: Path) -> dict[str, Any]:
    """A scene file's keys, unchecked. An MJCF file stands for a scene that has it as its world."""
    if path.suffix.lower() not in MODEL_SUFFIXES:
        return load_settings(path, dict)
    if path.suffix.lower() not in (".xml", ".mjcf") or format_of(path) != "mjcf":
        raise Place(path).error("this is a model, not a scene; `rtsim init` writes a scene for it")
    return {"world": path.name}


@merged()
def scene_of(path: Path, tables: dict[str, Any]) -> Scene:
    """As `load_scene`, for tables that are read already. The models' paths are relative to `path`."""
    place, spec, world = Place(path), convert_settings(path, tables, SceneSpec), None
    if spec.world is not None:
        world = read_world(place, spec)
        spec = with_world(spec, tables, world)
    elif unused := [key for key in ("keyframe", "meshes") if key in tables]:
        raise (place / unused[0]).error("here it applies to `world`; a robot or an object takes its own")
    if len(spec.robots) + len(spec.objects) > MAX_MODELS:
        raise place.error(f"more than the limit of {MAX_MODELS} robots and objects")
    place.require_distinct("name", [model.name for model in (*spec.robots, *spec.objects)])

    def load(key: str, index: int, table: RobotSpec | ObjectSpec) -> SceneModel:
        here = place / (f"{key}[{index}]" if index < len(tables.get(key, ())) else f"{key} {table.name!r}")
        if world is not None and is_of_world(table):
            return model_of_world(here, table, spec, world)
        return load_robot(here, table) if isinstance(table, RobotSpec) else load_object(here, table)

    given: Iterator[dict[str, Any]] = itertools.chain(tables.get("robot", ()), itertools.repeat({}))
    robots = (
        with_family(load("robot", index, robot), next(given)) for index, robot in enumerate(spec.robots)
    )
    objects = (load("object", index, item) for index, item in enumerate(spec.objects))
    models = tuple(_within_limits(itertools.chain(robots, objects)))
    of_world = tuple(table.name for table in (*spec.robots, *spec.objects) if world and is_of_world(table))
    count = len(spec.robots)
    spec.robots, spec.objects = [m.spec for m in models[:count]], [m.spec for m in models[count:]]
    spec.dt = fitting_dt(spec.dt, models, is_given="dt" in tables)
    for model in models:
        warn_of_pitfalls(model, has_ground=spec.ground is not None)
    _check_surfaces(place, spec, models)
    _check_sensor_timing(spec.dt, models)
    _check_followed_objects(models)
    for name in CONTACT_MODELS:
        table_of(spec, name).check(place / name, spec.dt)
    scene = Scene(path, spec, models, world.floor if world else None, of_world)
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
        for key in ("encoder", "torque_sensor"):
            by_joint(model.place, key, getattr(model.spec, key, ()), model.joints)
        for key in ("encoder", "torque_sensor", *KINDS):
            for index, sensor in enumerate(getattr(model.spec, key, ())):
                check_sampling(model.place / f"{key}[{index}]", sensor, dt)


def _check_followed_objects(models: tuple[SceneModel, ...]) -> None:
    mechanisms = {model.spec.name: model.mechanism for model in models}
    for model in models:
        for index, sensor in enumerate(getattr(model.spec, "odometry", ())):
            if sensor.object:
                place = model.place / f"odometry[{index}]"
                (place / "object").require_known("object", [sensor.object], mechanisms)
                links = [link.name for link in mechanisms[sensor.object].links]
                (place / "link").require_known("link", [sensor.link or links[0]], links)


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
