"""A scene's robots and objects, joined with their model files and checked against them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError
from rtsim.base.families import Family
from rtsim.base.names import some
from rtsim.base.place import Place
from rtsim.importers.formats import MODEL_FILES, load_model
from rtsim.importers.mesh.shapes import mesh_inertia, mesh_shapes
from rtsim.importers.options import ImportOptions
from rtsim.mechanism import solids
from rtsim.mechanism.finishes import Finish
from rtsim.mechanism.tree import Hull, Inertia, Joint, Link, Mechanism
from rtsim.protocol.manifest import EmulationFacts
from rtsim.scene.drives import by_joint, with_drive
from rtsim.scene.faults.base import Target, Targets
from rtsim.scene.file_sensors import check_gauges, with_file_sensors
from rtsim.scene.flex import with_flex
from rtsim.scene.gantry import check_gantry
from rtsim.scene.inertias import with_bodies
from rtsim.scene.patterns import matching
from rtsim.scene.pose import starting_pose, with_loops
from rtsim.scene.schema import ByJoint, ModelSpec, ObjectSpec, Quaternion, RobotSpec, SceneSpec, SoleSpec
from rtsim.scene.sensors import KINDS, check_gain, sensor_table, sensors_in
from rtsim.scene.terrain import load_terrain

DEFAULT_MASS = 1.0
OBJECT_SOURCES = ("box", "sphere", "cylinder", "capsule", "mesh", "terrain")
GAIN_DEFAULTS = {"hold_kp": 100.0, "hold_kd": 2.0, "safe_kp": 0.0, "safe_kd": 2.0}


@dataclass(frozen=True)
class SceneModel:
    """A robot or an object: its table in the scene, and its mechanism with the table's changes."""

    place: Place
    spec: RobotSpec | ObjectSpec
    mechanism: Mechanism  # placed as the scene says
    joints: tuple[Joint, ...]  # the driven ones in packet order, then the held ones, then the passive ones
    visible: int  # how many of the first joints are in the packets and in `q`
    pose: Array  # the starting position of each of `joints`
    file_sensors: frozenset[tuple[str, str]] = frozenset()  # the kind and name of each that `mjcf =` added
    family: Family | None = None  # of the real robot that it stands for

    @property
    def options(self) -> ImportOptions:
        """The options that its file was read with."""
        return _options(self.place, self.spec)

    @property
    def self_collision(self) -> bool:
        given = self.spec.self_collision
        return bool(self.mechanism.self_collision if given is None else given)

    def by_joint(self, key: str) -> Array:
        """The armature, or one of GAIN_DEFAULTS, for each of `joints`."""
        if key == "armature":
            return np.array([joint.armature for joint in self.joints])
        given: ByJoint = getattr(self.spec, key, 0.0)
        return np.array(
            [
                0.0 if joint.passive else _value(given, joint, _default_gain(key, joint, self.family))
                for joint in self.joints
            ]
        )


@dataclass(frozen=True)
class Scene:
    """A scene file with its models loaded."""

    path: Path
    spec: SceneSpec
    models: tuple[SceneModel, ...]  # robots first
    floor: Finish | None = None  # of the ground, if a world has it
    world_models: tuple[str, ...] = ()
    emulation: EmulationFacts | None = None  # in front of its robot

    @cached_property
    def fault_targets(self) -> Targets:
        """What its faults can name."""
        models = {model.spec.name: model for model in self.models}
        robots = {spec.name: _target(models[spec.name]) for spec in self.spec.robots}
        objects = {spec.name: _target(models[spec.name]) for spec in self.spec.objects}
        return Targets(robots, objects, has_ground=self.spec.ground is not None)


def _target(model: SceneModel) -> Target:
    return Target(model.mechanism, model.joints, model.visible, sensor_table(model.spec))


def _default_gain(key: str, joint: Joint, family: Family | None) -> float:
    if family is not None and key in family.gains:
        return family.gains[key]
    if joint.servo and key.startswith("hold"):
        return joint.servo[key == "hold_kd"]
    return GAIN_DEFAULTS[key]


def _value(given: ByJoint, joint: Joint, default: float) -> float:
    """One number stands for every joint that could have a drive."""
    if isinstance(given, dict):
        return given.get(joint.name, default)
    return default if joint.passive else given


def load_robot(place: Place, spec: RobotSpec) -> SceneModel:
    """Read a robot's model file, and apply its table to it."""
    mechanism = _load_file(place, spec, _source(place, spec, MODEL_FILES))
    model = robot_of(place, with_file_sensors(place, spec, mechanism), mechanism)
    own, every = ({(each.kind, each.name) for each in sensors_in(table)} for table in (spec, model.spec))
    return replace(model, file_sensors=frozenset(every - own))


def robot_of(place: Place, spec: RobotSpec, mechanism: Mechanism) -> SceneModel:
    """Apply a robot's table to a mechanism that is read already."""
    floats = mechanism.floats if spec.base is None else spec.base == "floating"
    mechanism = _with_soles(place, _placed(place, spec, mechanism, floats), spec.sole)
    _check_sensors(place, spec, mechanism)
    check_gauges(place, spec, mechanism)
    if spec.gantry:
        check_gantry(place / "gantry", spec.gantry, mechanism)
    mechanism = with_flex(place, mechanism, spec.flex)
    (place / "joints").require_distinct("joint", spec.joints or ())
    return _with_joints(place, spec, mechanism, spec.joints)


def load_object(place: Place, spec: ObjectSpec) -> SceneModel:
    """Build an object from its table: a primitive, a mesh, terrain or a model file."""
    kind = _source(place, spec, (*OBJECT_SOURCES, *MODEL_FILES))
    if kind in MODEL_FILES:
        mechanism = _load_file(place, spec, kind)
    else:
        mechanism = Mechanism(spec.name, (_single_link(place, spec, kind),))
    return object_of(place, spec, mechanism, floats=not spec.fixed and kind != "terrain")


def object_of(place: Place, spec: ObjectSpec, mechanism: Mechanism, *, floats: bool) -> SceneModel:
    """Apply an object's table to a mechanism that is built already."""
    if mechanism.gauges:
        place.warn(
            f"only a robot has sensors, so {some(each.name for each in mechanism.gauges)} are left out"
        )
    if spec.urdf or spec.mjcf:
        mechanism = _with_mass(place, mechanism, spec.mass)
    return _with_joints(place, spec, _placed(place, spec, mechanism, floats), None)


def _source(place: Place, spec: ModelSpec, kinds: tuple[str, ...]) -> str:
    given = [kind for kind in kinds if getattr(spec, kind) is not None]
    if len(given) != 1:
        raise place.error(f"needs exactly one of {', '.join(kinds)}; it has {' and '.join(given) or 'none'}")
    for key, owner in (("packages", "urdf"), ("xacro_args", "urdf"), ("scale", "mesh"), ("keyframe", "mjcf")):
        if getattr(spec, key, None) and given != [owner]:
            raise (place / key).error(f"applies to a {owner} only")
    return given[0]


def _single_link(place: Place, spec: ObjectSpec, kind: str) -> Link:
    mass = spec.mass or DEFAULT_MASS
    if spec.terrain is not None:
        return Link(spec.name, Inertia(spec.mass or 0.0), (load_terrain(place / kind, spec.terrain),))
    if spec.mesh is not None:
        return _mesh_link(place, spec, place.file(spec.mesh), mass)
    solid: solids.Solid = getattr(solids, kind)(*np.atleast_1d(getattr(spec, kind)).tolist())
    return Link(spec.name, solid.inertia(mass), (solid.shape,))


def _mesh_link(place: Place, spec: ObjectSpec, path: Path, mass: float) -> Link:
    options = ImportOptions(spec.meshes)
    if not options.reads_meshes(spec.name):
        raise (place / "meshes").error('a mesh object takes "surface", "hull" or "decompose"')
    scale = spec.scale if isinstance(spec.scale, tuple) else (spec.scale or 1.0,) * 3
    if not all(scale):
        raise (place / "scale").error("cannot be zero")
    try:
        shapes = mesh_shapes(path, scale, options.mesh_mode(spec.name))
    except FileError as error:
        raise (place / "mesh").error(str(error)) from None
    inertia = Inertia(mass) if spec.fixed else mesh_inertia(path, scale, mass, place / "mesh")
    return Link(spec.name, inertia, shapes)


def _with_joints(
    place: Place, spec: RobotSpec | ObjectSpec, mechanism: Mechanism, driven: list[str] | None
) -> SceneModel:
    _check_joint_names(place, spec, mechanism)
    mechanism = with_loops(place, mechanism, spec.loop)
    pose = starting_pose(place, mechanism, spec.pose)
    joints, drives = {}, by_joint(place, "drive", getattr(spec, "drive", ()), mechanism.joints)
    for joint in mechanism.joints:
        joint = replace(joint, armature=_value(spec.armature, joint, joint.armature))
        if (stiffness := _value(spec.stiffness, joint, -1.0)) >= 0:
            joint = replace(joint, stiffness=stiffness, rest=pose[joint.name])
        joints[joint.name] = (
            with_drive(place / "drive", joint, drives[joint.name]) if joint.name in drives else joint
        )
    mechanism = mechanism.with_joints(joints)
    _check_floating_root(place, mechanism)
    active = [name for name, joint in joints.items() if not joint.passive]
    unpowered = [name for name in active if name in mechanism.unpowered]
    if unpowered and driven is None and isinstance(spec, RobotSpec):
        place.warn(
            f"the file has no motor on {some(unpowered)}, but they get drives, as `joints` is not given"
        )
    driven = active if driven is None else driven
    order = dict.fromkeys([*driven, *active, *joints])
    ordered = tuple(joints[name] for name in order)
    return SceneModel(place, spec, mechanism, ordered, len(driven), np.array([pose[name] for name in order]))


def _check_joint_names(place: Place, spec: ModelSpec, mechanism: Mechanism) -> None:
    joints = {joint.name: joint for joint in mechanism.joints}
    for key in ("joints", "pose", "armature", "stiffness", *GAIN_DEFAULTS):
        if not isinstance(names := getattr(spec, key, None), list | dict):
            continue
        (place / key).require_known("moving joint", names, joints)
        for joint in (joints[name] for name in names):
            if joint.mimic and key not in ("armature", "stiffness"):
                raise (place / key).error(f"{joint.name!r} follows {joint.mimic.leader!r}; name that instead")
            if joint.virtual and key not in ("armature", "stiffness", "pose"):
                raise (place / key).error(f"{joint.name!r} is part of a joint that cannot be driven")


def _options(place: Place, spec: ModelSpec) -> ImportOptions:
    arguments = {
        key: value if isinstance(value, str) else str(value).lower() for key, value in spec.xacro_args.items()
    }
    packages = {name: place.file(path) for name, path in spec.packages.items()}
    keyframe = "" if spec.keyframe is None and spec.pose else spec.keyframe
    return ImportOptions(spec.meshes, packages, arguments, keyframe, named_joints(spec))


def named_joints(spec: ModelSpec) -> frozenset[str]:
    """The joints that the table drives, places or gives gains."""
    tables = (getattr(spec, key, None) for key in ("joints", "pose", *GAIN_DEFAULTS))
    return frozenset(name for table in tables if isinstance(table, list | dict) for name in table)


def _load_file(place: Place, spec: ModelSpec, kind: str) -> Mechanism:
    try:
        return load_model(kind, place.file(getattr(spec, kind)), _options(place, spec))
    except FileError as error:
        raise (place / kind).error(str(error)) from None


def _with_mass(place: Place, mechanism: Mechanism, mass: float | None) -> Mechanism:
    if mass is None:
        return mechanism
    if mechanism.mass == 0:
        raise (place / "mass").error("the file's links have no mass to scale")
    scale = mass / mechanism.mass
    links = (
        replace(
            link,
            inertia=replace(
                link.inertia, mass=link.inertia.mass * scale, moments=link.inertia.moments * scale
            ),
        )
        for link in mechanism.links
    )
    return replace(mechanism, links=tuple(links))


def _unit(place: Place, orientation: Quaternion) -> Array:
    size = float(np.linalg.norm(orientation))
    if size < 1e-6:
        raise (place / "orientation").error("a quaternion cannot be zero; no rotation is [1, 0, 0, 0]")
    # [1, 1, 0, 0] is a short way to write a quarter turn.
    if max(map(abs, orientation)) > 1.05 and len({abs(part) for part in orientation if part}) > 1:
        (place / "orientation").warn(
            "it looks like an axis and an angle, or like degrees, but is read as a quaternion, [w, x, y, z]"
        )
    return np.array([part / size for part in orientation])


def _placed(place: Place, spec: ModelSpec, mechanism: Mechanism, floats: bool) -> Mechanism:
    (place / "materials").require_known("link", spec.materials, {link.name for link in mechanism.links})
    if isinstance(spec.meshes, dict):
        matching(place / "meshes", "link", list(spec.meshes), [link.name for link in mechanism.links])
    mechanism = with_bodies(place, mechanism, spec.body)
    if floats and mechanism.mass == 0:
        raise place.error("it has no mass, so it cannot float; give a link an <inertial>")
    if not floats and any((*(spec.velocity or ()), *(spec.angular_velocity or ()))):
        raise place.error("it is fixed, so it cannot have a velocity")
    return replace(
        mechanism,
        floats=floats,
        position=mechanism.position if spec.position is None else np.array(spec.position),
        orientation=mechanism.orientation if spec.orientation is None else _unit(place, spec.orientation),
        velocity=np.array(spec.velocity or mechanism.velocity) * floats,
        angular_velocity=np.array(spec.angular_velocity or mechanism.angular_velocity) * floats,
    )


def _check_floating_root(place: Place, mechanism: Mechanism) -> None:
    """A massless root on one joint could turn against that joint at no cost."""
    root = mechanism.rigid_root()
    outward = [joint for joint in mechanism.joints if joint.parent in root]
    is_empty = not any(link.inertia.mass or link.inertia.moments.any() for link in root.values())
    if mechanism.floats and is_empty and len(outward) == 1 and not outward[0].armature:
        name = mechanism.links[0].name
        raise place.error(f"its root link {name!r} has no mass, so it cannot float; fix it, or give it mass")


def _check_sensors(place: Place, spec: RobotSpec, mechanism: Mechanism) -> None:
    links = {link.name: link for link in mechanism.links}
    for key in KINDS:
        sensors = getattr(spec, key)
        (place / key).require_distinct("name", [sensor.name for sensor in sensors])
        for index, sensor in enumerate(sensors):
            if not getattr(sensor, "object", None):
                (place / f"{key}[{index}].link").require_known("link", [sensor.link], links)
            _unit(place / f"{key}[{index}]", sensor.orientation)
    for index, sensor in enumerate(spec.contact_sensor):
        if not links[sensor.link].shapes:
            raise (place / f"contact_sensor[{index}].link").error("it has no collision shape to be touched")
    for index, sensor in enumerate(spec.force_sensor):
        check_gain(place / f"force_sensor[{index}]", sensor)
        if mechanism.floats and links[sensor.link].joint is None:
            raise (place / f"force_sensor[{index}].link").error("a floating root has no parent to push on")


def _with_soles(place: Place, mechanism: Mechanism, soles: list[SoleSpec]) -> Mechanism:
    links = {link.name: link for link in mechanism.links}
    (place / "sole").require_distinct("link", [sole.link for sole in soles])
    for index, sole in enumerate(soles):
        here = place / f"sole[{index}]"
        (here / "link").require_known("link", [sole.link], links)
        if sole.outline and not (sole.size or sole.vertices):
            outline = sole.outline
        elif sole.size and sole.vertices and not sole.outline:
            outline = solids.ellipse_outline(*sole.size, sole.vertices)
        else:
            raise here.error("needs either outline, or size and vertices")
        points = np.array([(x, y, 0.0) for x, y in outline]) + sole.position
        links[sole.link] = replace(links[sole.link], shapes=(Hull(points),), finishes=())
    return replace(mechanism, links=tuple(links.values()))
