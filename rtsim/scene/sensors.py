"""The tables of a robot's sensors: a class for each kind."""

import math
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from rtsim.base.place import Place
from rtsim.base.values import (
    IDENTITY_QUATERNION,
    ORIGIN,
    Name,
    NonNegative,
    Number,
    Positive,
    Quaternion,
    Table,
    Vector,
)
from rtsim.mechanism.gauges import BORROWED, OF_JOINTS, Quantity
from rtsim.protocol.sensors import IMU, QUATERNION, VECTOR, WRENCH, Channels, SensorFacts, SensorTable
from rtsim.scene.drives import EncoderSpec, TorqueSensorSpec

Six = Annotated[list[Number], Meta(min_length=6, max_length=6)]
MAX_DELAY = 10_000  # ticks
MAX_RAYS = 4096  # of one sensor


class SensorSpec(Table, kw_only=True):
    """The keys that every sensor on a link has."""

    kind: ClassVar[str]  # the name of its table

    name: Name
    link: str
    position: Vector = ORIGIN
    orientation: Quaternion = IDENTITY_QUATERNION
    bandwidth: Positive | None = None
    rate: Positive | None = None
    delay: NonNegative = 0.0

    @property
    def channels(self) -> Channels:
        """What it reads. Their sizes may depend on its keys. A key CHANNEL_noise gives one its noise."""
        raise NotImplementedError


class ImuSpec(SensorSpec, kw_only=True):
    kind = "imu"

    gyro_noise: NonNegative = 0.0
    accel_noise: NonNegative = 0.0
    orientation_noise: NonNegative = 0.0
    gyro_bias: Vector = ORIGIN
    accel_bias: Vector = ORIGIN
    gyro_bias_walk: NonNegative = 0.0
    accel_bias_walk: NonNegative = 0.0
    gyro_range: Positive | None = None
    accel_range: Positive | None = None
    mounting_error: Vector = ORIGIN

    @property
    def channels(self) -> Channels:
        return IMU


class ForceSensorSpec(SensorSpec, kw_only=True):
    kind = "force_sensor"

    gain: Annotated[list[Six], Meta(min_length=6, max_length=6)] | None = None
    offset: Six | None = None
    force_noise: NonNegative = 0.0
    torque_noise: NonNegative = 0.0

    @property
    def channels(self) -> Channels:
        return WRENCH


class OdometrySpec(SensorSpec, kw_only=True):
    kind = "odometry"

    object: Name | None = None  # that it follows, in place of the robot
    link: str = ""  # for an object, its root
    position_noise: NonNegative = 0.0
    orientation_noise: NonNegative = 0.0
    velocity_noise: NonNegative = 0.0
    angular_velocity_noise: NonNegative = 0.0

    def __post_init__(self) -> None:
        if not self.link and not self.object:
            raise ValueError("needs a link of the robot, or an object")

    @property
    def channels(self) -> Channels:
        return {"position": VECTOR, "orientation": QUATERNION, "velocity": VECTOR, "angular_velocity": VECTOR}


class HeightScanSpec(SensorSpec, kw_only=True):
    kind = "height_scan"

    size: tuple[NonNegative, NonNegative]
    cell: Positive
    range: Positive = 100.0
    height_noise: NonNegative = 0.0

    def __post_init__(self) -> None:
        if max(self.size) > MAX_RAYS * self.cell or math.prod(self.points) > MAX_RAYS:
            raise ValueError(f"size and cell give more than the limit of {MAX_RAYS} points")
        for length, count in zip(self.size, self.points, strict=True):
            if abs(length / self.cell - (count - 1)) > 1e-4:
                raise ValueError(f"a size of {length:g} is no whole number of cells of {self.cell:g}")

    @property
    def points(self) -> list[int]:
        """How many it has along x, and along y."""
        return [round(length / self.cell) + 1 for length in self.size]

    @property
    def channels(self) -> Channels:
        return {"height": math.prod(self.points)}


class RaysSpec(SensorSpec, kw_only=True):
    kind = "rays"

    directions: Annotated[list[Vector], Meta(min_length=1, max_length=MAX_RAYS)]
    range: Positive
    distance_noise: NonNegative = 0.0

    def __post_init__(self) -> None:
        if min(math.hypot(*direction) for direction in self.directions) < 1e-9:
            raise ValueError("a direction cannot be zero")

    @property
    def channels(self) -> Channels:
        return {"distance": len(self.directions)}


class ContactSensorSpec(SensorSpec, kw_only=True):
    kind = "contact_sensor"

    force_noise: NonNegative = 0.0

    def __post_init__(self) -> None:
        if (self.position, self.orientation) != (ORIGIN, IDENTITY_QUATERNION):
            raise ValueError("it reads the whole link in world axes, so it has no position or orientation")

    @property
    def channels(self) -> Channels:
        return {"force": VECTOR}


class GaugeSpec(SensorSpec, kw_only=True):
    kind = "gauge"

    quantity: Quantity
    of: str | None = None  # the joint, the IMU or the force sensor that it reads
    cutoff: Positive | None = None
    value_noise: NonNegative = 0.0

    def __post_init__(self) -> None:
        if (self.quantity in (*OF_JOINTS, *BORROWED)) != (self.of is not None):
            raise ValueError(
                f"a gauge of {self.quantity} {'takes no' if self.of is not None else 'needs'} `of`"
            )

    @property
    def channels(self) -> Channels:
        if self.quantity in OF_JOINTS:
            return {"value": 1}
        return {"value": QUATERNION if self.quantity == "framequat" else VECTOR}


KINDS = tuple(spec.kind for spec in SensorSpec.__subclasses__())  # in the order of a robot's vector


def sensors_in(model: Table) -> list[SensorSpec]:
    """Those of a robot's table, in the order of its vector. An object has none."""
    return [sensor for kind in KINDS for sensor in getattr(model, kind, ())]


def other_sensors(model: Table) -> tuple[SensorFacts, ...]:
    """Those that have no key of their own in a packet."""
    others = (each for each in sensors_in(model) if not isinstance(each, ImuSpec | ForceSensorSpec))
    return tuple(SensorFacts(each.name, each.kind, each.channels) for each in others)


def sensor_table(model: Table) -> SensorTable:
    imus, force_sensors = ([each.name for each in getattr(model, kind, ())] for kind in KINDS[:2])
    return SensorTable(imus, force_sensors, other_sensors(model))


def check_gain(place: Place, sensor: ForceSensorSpec) -> None:
    if sensor.gain is not None and np.linalg.matrix_rank(sensor.gain, rtol=1e-9) < 6:
        raise (place / "gain").error("the matrix must have full rank")


def sampling(rate: float | None, delay: float | None, dt: float) -> tuple[int, int]:
    """A sensor's period and delay in ticks."""
    return 1 if rate is None else max(round(min(1 / rate / dt, 1e15)), 1), round((delay or 0.0) / dt)


def check_sampling(place: Place, sensor: SensorSpec | EncoderSpec | TorqueSensorSpec, dt: float) -> None:
    """Refuse a delay that is too long, and warn of what the tick cannot resolve."""
    rate, delay = sensor.rate, sensor.delay
    if (sensor.bandwidth or 0.0) * dt > 0.5:
        (place / "bandwidth").warn(f"above half the rate of ticks, {0.5 / dt:g} Hz, it has next to no effect")
    period, ticks = sampling(rate, delay, dt)
    if ticks > MAX_DELAY:
        raise (place / "delay").error(f"more than the limit of {MAX_DELAY} ticks")
    if not math.isclose(ticks * dt, delay or 0.0, rel_tol=1e-6):
        (place / "delay").warn(f"no whole number of ticks, so it becomes {ticks * dt:g} s")
    if rate is not None and not math.isclose(period * dt * rate, 1, rel_tol=1e-3):
        (place / "rate").warn(
            f"its period is no whole number of ticks, so it becomes {1 / (period * dt):g} Hz"
        )
