"""`world = "scene.xml"`: an MJCF file as the whole scene, which the scene's other tables add to or change."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec import structs

from rtsim.base.errors import FileError
from rtsim.base.names import no_such
from rtsim.base.place import Place
from rtsim.base.settings import convert_settings
from rtsim.importers.formats import MODEL_FILES, require_distinct_names
from rtsim.importers.options import ImportOptions
from rtsim.mechanism.tree import Mechanism
from rtsim.scene.file_sensors import with_file_sensors
from rtsim.scene.models import OBJECT_SOURCES, SceneModel, named_joints, object_of, robot_of
from rtsim.scene.patterns import matching
from rtsim.scene.schema import ByJoint, ModelSpec, ObjectSpec, RobotSpec, SceneSpec, SurfaceSpec

if TYPE_CHECKING:
    from rtsim.importers.mjcf.reader import World


def is_of_world(spec: ModelSpec) -> bool:
    """A table with no file or shape of its own is about one of the world's models."""
    return all(getattr(spec, key, None) is None for key in (*OBJECT_SOURCES, *MODEL_FILES))


def read_world(place: Place, spec: SceneSpec) -> "World":
    from rtsim.importers.mjcf.reader import load_world

    assert spec.world is not None
    path = place.file(spec.world)
    named = [named_joints(table) for table in (*spec.robots, *spec.objects) if is_of_world(table)]
    meshes = {"*": "hull"} | spec.meshes if isinstance(spec.meshes, dict) else spec.meshes or "hull"
    options = ImportOptions(meshes, keyframe=spec.keyframe, named_joints=frozenset().union(*named))  # type: ignore[arg-type]
    try:
        world = load_world(path, options)
        convert_settings(path, {"dt": world.dt, "gravity": list(world.gravity)}, SceneSpec)
        for mechanism in world.mechanisms:
            require_distinct_names(path, mechanism)
    except FileError as error:
        raise error if path == place.path else (place / "world").error(str(error)) from None
    if isinstance(spec.meshes, dict):
        links = [link.name for mechanism in world.mechanisms for link in mechanism.links]
        matching(place / "meshes", "link", list(spec.meshes), links)
    return world


def with_world(spec: SceneSpec, given: Collection[str], world: "World") -> SceneSpec:
    """The scene with the world's settings, but for the keys that are `given`, and a table for each model."""
    named = {table.name for table in (*spec.robots, *spec.objects)}
    others = [mechanism for mechanism in world.mechanisms if mechanism.name not in named]
    robots = _robots(world)
    return structs.replace(
        spec,
        dt=spec.dt if "dt" in given else world.dt,
        gravity=spec.gravity if "gravity" in given else world.gravity,
        ground=spec.ground or (SurfaceSpec() if world.floor else None),
        robots=[*spec.robots, *(RobotSpec(name=each.name) for each in others if each.name in robots)],
        objects=[*spec.objects, *(ObjectSpec(name=each.name) for each in others if each.name not in robots)],
    )


def _driven(mechanism: Mechanism) -> list[str]:
    """In the order of the file's actuators, as MuJoCo's controls are."""
    powered = [j.name for j in mechanism.joints if not j.passive and j.name not in mechanism.unpowered]
    in_order = [actuator.joint for actuator in mechanism.actuators if actuator.joint in powered]
    return list(dict.fromkeys([*in_order, *powered]))


def _holding_gains(mechanism: Mechanism, given: ByJoint) -> dict[str, float]:
    """A joint with no actuator stays limp, unless it is given a gain by name."""
    limp = {j.name: 0.0 for j in mechanism.joints if not j.passive and j.name in mechanism.unpowered}
    return limp | (given if isinstance(given, dict) else dict.fromkeys(_driven(mechanism), given))


def _robots(world: "World") -> set[str]:
    """The models with actuators. In a file that has none, the one with the most joints, or with sensors."""
    driven = [mechanism for mechanism in world.mechanisms if _driven(mechanism)]
    if not len(world.controls):
        driven = sorted(driven, key=lambda mechanism: -len(mechanism.joints))[:1]
    return {each.name for each in driven or [each for each in world.mechanisms if each.gauges][:1]}


def model_of_world(
    place: Place, spec: RobotSpec | ObjectSpec, scene: SceneSpec, world: "World"
) -> SceneModel:
    """Apply a table to the world's model of the same name."""
    mechanisms = {mechanism.name: mechanism for mechanism in world.mechanisms}
    if spec.name not in mechanisms:
        cause = no_such("model", spec.name, mechanisms)
        raise place.error(f"it has no file or shape of its own, and the world has {cause}")
    for key in ("meshes", "keyframe", "packages", "xacro_args", "scale"):
        if getattr(spec, key, None) != getattr(type(spec)(name=spec.name), key, None):
            advice = "; give it beside `world`" if key in ("meshes", "keyframe") else ""
            raise (place / key).error(f"a model of the world does not take it{advice}")
    mechanism = mechanisms[spec.name]
    spec = structs.replace(
        spec, mjcf=scene.world, meshes=scene.meshes if isinstance(scene.meshes, str) else "hull"
    )
    if isinstance(spec, ObjectSpec):
        return object_of(place, spec, mechanism, floats=mechanism.floats and not spec.fixed)
    # The safe gains need no such care, as they act on `joints` alone.
    gains = {key: _holding_gains(mechanism, getattr(spec, key)) for key in ("hold_kp", "hold_kd")}
    joints = _driven(mechanism) if spec.joints is None else spec.joints
    spec = with_file_sensors(
        place, structs.replace(spec, joints=joints, **gains), mechanism, is_of_world=True
    )
    return robot_of(place, spec, mechanism)
