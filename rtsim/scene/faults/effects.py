"""What a fault can do while it is active. The simulation or the network carries each effect out."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from rtsim.base.values import Vector


class Wrench(NamedTuple):
    """In world axes, at `position` in the link's frame or else at its centre of mass."""

    model: str
    link: str
    position: Vector | None
    force: Vector
    torque: Vector


class PointMass(NamedTuple):
    """A mass fixed to a link, at `position` in its frame or else at its centre of mass."""

    model: str
    link: str
    position: Vector | None
    mass: float


class SurfaceFriction(NamedTuple):
    model: str | None  # None is the ground
    static: float
    kinetic: float | None


class MotorStrength(NamedTuple):
    robot: str
    joints: Sequence[str]
    share: float  # of the torque that the motors would give


class JointLock(NamedTuple):
    robot: str
    joints: Sequence[str]


class SensorError(NamedTuple):
    """A corruption of readings."""

    robot: str
    sensor_kind: str  # "joints", "imu", "force_sensor", or "sensor" for any kind
    sensors: Sequence[str]
    channel: str | None  # None: all
    how: Literal["stuck", "offset", "spike"]
    value: float | Sequence[float] = 0.0
    chance: float = 0.0  # of a spike, in each sample


class Outage(NamedTuple):
    """Every packet in one direction is lost."""

    robot: str
    direction: Literal["sensor", "command"]


PhysicalEffect = Wrench | PointMass | SurfaceFriction | MotorStrength | JointLock | SensorError
Effect = PhysicalEffect | Outage
