"""The keys of a scene file. docs/scenes.md says what they mean."""

from typing import Annotated, Literal

from msgspec import Meta, field

from rtsim.base.values import LARGEST as LARGEST
from rtsim.base.values import ORIGIN, Name, NonNegative, Number, Positive, Table, Vector
from rtsim.base.values import ByJoint as ByJoint
from rtsim.base.values import Quaternion as Quaternion
from rtsim.importers.options import Meshes
from rtsim.scene.checks import CheckSpec
from rtsim.scene.contact_models import ContactModel, ContactTables
from rtsim.scene.drives import DriveSpec, EncoderSpec, TorqueSensorSpec
from rtsim.scene.faults.kinds import FaultSpec
from rtsim.scene.flex import FlexSpec
from rtsim.scene.gantry import GantrySpec
from rtsim.scene.inertias import BodySpec
from rtsim.scene.limits import LimitsSpec
from rtsim.scene.network import NetworkSpec
from rtsim.scene.remote import RemoteSpec
from rtsim.scene.sensors import (
    ContactSensorSpec,
    ForceSensorSpec,
    GaugeSpec,
    HeightScanSpec,
    ImuSpec,
    OdometrySpec,
    RaysSpec,
)

MAX_VERTICES = 1024


class Coefficients(Table, kw_only=True):
    friction: NonNegative | None = None
    kinetic_friction: NonNegative | None = None
    twisting_friction: NonNegative | None = None
    rolling_friction: NonNegative | None = None
    restitution: Annotated[float, Meta(ge=0, le=1)] | None = None


class SurfaceSpec(Coefficients, kw_only=True):
    material: Name | None = None


class PairSpec(Coefficients, kw_only=True):
    materials: tuple[Name, Name]


class SoleSpec(Table, kw_only=True):
    link: str
    position: Vector = ORIGIN
    outline: Annotated[list[tuple[Number, Number]], Meta(min_length=3, max_length=MAX_VERTICES)] | None = None
    size: tuple[Positive, Positive] | None = None
    vertices: Annotated[int, Meta(ge=3, le=MAX_VERTICES)] | None = None


class TerrainSpec(Table, kw_only=True):
    size: tuple[Positive, Positive]
    heights: list[list[Number]] | str | None = None
    cell: Positive | None = None
    roughness: NonNegative | None = None
    seed: Annotated[int, Meta(ge=0)] | None = None


class LoopSpec(Table, kw_only=True):
    links: tuple[str, str]
    points: tuple[Vector, Vector]


class ModelSpec(SurfaceSpec, kw_only=True):
    name: Name
    urdf: str | None = None
    mjcf: str | None = None
    meshes: Meshes = "surface"
    packages: dict[str, str] = {}
    xacro_args: dict[str, str | bool | int | float] = {}
    body: list[BodySpec] = []
    loop: list[LoopSpec] = []
    keyframe: str | None = None
    self_collision: bool | None = None
    armature: ByJoint = {}
    stiffness: ByJoint = {}
    pose: dict[str, Number] = {}
    position: Vector | None = None
    orientation: Quaternion | None = None
    velocity: Vector | None = None
    angular_velocity: Vector | None = None
    materials: dict[str, Name] = {}


class RobotSpec(ModelSpec, kw_only=True):
    endpoint: Name | None = None
    family: Name | None = None
    cycle: Annotated[float, Meta(ge=1e-6, le=1.0)] | None = None
    base: Literal["fixed", "floating"] | None = None
    joints: list[str] | None = None
    hold_kp: ByJoint = {}
    hold_kd: ByJoint = {}
    watchdog: Positive = 0.1
    may_fall: bool = False
    safe_kd: ByJoint = {}
    safe_kp: ByJoint = {}
    link: NetworkSpec = field(default_factory=NetworkSpec)
    limits: LimitsSpec = field(default_factory=LimitsSpec)
    remote: RemoteSpec | None = None
    imu: list[ImuSpec] = []
    force_sensor: list[ForceSensorSpec] = []
    odometry: list[OdometrySpec] = []
    height_scan: list[HeightScanSpec] = []
    rays: list[RaysSpec] = []
    contact_sensor: list[ContactSensorSpec] = []
    gauge: list[GaugeSpec] = []
    drive: list[DriveSpec] = []
    encoder: list[EncoderSpec] = []
    torque_sensor: list[TorqueSensorSpec] = []
    flex: list[FlexSpec] = []
    gantry: GantrySpec | None = None
    sole: list[SoleSpec] = []


class ObjectSpec(ModelSpec, kw_only=True):
    box: tuple[Positive, Positive, Positive] | None = None
    sphere: Positive | None = None
    cylinder: tuple[Positive, Positive] | None = None
    capsule: tuple[Positive, NonNegative] | None = None
    mesh: str | None = None
    # Not Vector: msgspec crashes in the collector on a union of a bounded number and a tuple of fixed length.
    scale: Positive | Annotated[tuple[Number, ...], Meta(min_length=3, max_length=3)] | None = None
    terrain: TerrainSpec | None = None
    mass: Positive | None = None
    fixed: bool = False


class SceneSpec(ContactTables, kw_only=True):
    world: str | None = None
    keyframe: str | None = None
    meshes: Meshes | None = None
    dt: Annotated[float, Meta(ge=1e-6, le=1.0)] = 0.001
    seed: Annotated[int, Meta(ge=0, le=(1 << 63) - 1)] = 0
    gravity: Vector = (0.0, 0.0, -9.81)
    contact: ContactModel = "one-step"
    max_contacts: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    ground: SurfaceSpec | None = None
    robots: list[RobotSpec] = field(default_factory=list, name="robot")
    objects: list[ObjectSpec] = field(default_factory=list, name="object")
    pairs: list[PairSpec] = field(default_factory=list, name="pair")
    fault: list[FaultSpec] = []
    check: list[CheckSpec] = []
