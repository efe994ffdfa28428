"""The terms of an observation: the keys of each, and how it is read from a packet."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

import rtsim

from ..base import Array, Description, Gain, Number, Sensors, find, first_imu, rotation
from .functions import load_function

Seconds = Annotated[float, Meta(ge=1e-4, le=1e3)]
Numbers = Annotated[list[Number], Meta(min_length=1)]
Frames = Annotated[int, Meta(ge=1, le=1000)]
Count = Annotated[int, Meta(ge=1)]


@dataclass(frozen=True)
class Moment:
    """What is known at one inference. A user's function gets this."""

    packet: Sensors
    time: float  # since the policy took over
    q: Array  # of the policy's joints, in its order, less `rest`
    dq: Array
    actions: Array  # the last ones
    velocity: Array  # the wanted one
    memory: dict[str, Any]  # for users' functions; it is emptied when the policy starts afresh


class Setting(NamedTuple):
    """What a term may need in order to find its values."""

    robot: Description
    rest: Array  # for each of the robot's joints; zero for those that the policy does not drive
    folder: Path


Reader = Callable[[Moment], Array]


def check_length(name: str, values: object, size: int) -> None:
    if isinstance(values, list) and len(values) != size:
        raise ValueError(f"{name} has {len(values)} numbers; give one, or a list of {size}")


class Term(msgspec.Struct, tag_field="term", forbid_unknown_fields=True, kw_only=True):
    """One part of the observation. The keys that all terms share are applied in this order."""

    pick: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(min_length=1)] | None = None
    offset: Number | list[Number] = 0.0
    clip: tuple[Number, Number] | None = None
    scale: Number | list[Number] = 1.0
    scale_first: bool = False
    history: Frames | None = None

    def __post_init__(self) -> None:
        if self.clip is not None and self.clip[0] >= self.clip[1]:
            raise ValueError(f"`clip` of `{self.label}` must be [low, high], with low below high")

    @property
    def label(self) -> str:
        return str(self.__struct_config__.tag)

    def width(self, joints: int) -> int | None:
        """How many values it reads, or None if only a packet can tell."""
        return 3

    def reader(self, setting: Setting) -> Reader:
        raise NotImplementedError

    def size(self, width: int) -> int:
        """How many of `width` values it keeps. Raises ValueError if its lists do not fit."""
        if self.pick is not None and max(self.pick) >= width:
            raise ValueError(
                f"`pick` of `{self.label}` has {max(self.pick)}; its values are 0 to {width - 1}"
            )
        size = width if self.pick is None else len(self.pick)
        for key in ("offset", "scale"):
            check_length(f"`{key}` of `{self.label}`", getattr(self, key), size)
        return size

    def condition(self, values: Array) -> Array:
        """From what was read to what the network gets."""
        values = (values if self.pick is None else values[self.pick]) - self.offset
        if self.clip is None:
            return values * self.scale
        if self.scale_first:
            return np.asarray((values * self.scale).clip(*self.clip))
        return np.asarray(values.clip(*self.clip) * self.scale)


class ImuTerm(Term, kw_only=True):
    sensor: str | None = None

    def reader(self, setting: Setting) -> Reader:
        robot = setting.robot
        row = first_imu(robot) if self.sensor is None else find([self.sensor], robot.imus, "IMU", robot)[0]
        return lambda now: self.read(now.packet.imu[row])

    def read(self, imu: Array) -> Array:
        raise NotImplementedError


class Gyro(ImuTerm, tag="gyro"):
    def read(self, imu: Array) -> Array:
        return imu[4:7]


class Accel(ImuTerm, tag="accel"):
    def read(self, imu: Array) -> Array:
        return imu[7:10]


class Gravity(ImuTerm, tag="gravity"):
    def read(self, imu: Array) -> Array:
        return -rotation(imu[:4])[2, :]


class Euler(ImuTerm, tag="euler"):
    def read(self, imu: Array) -> Array:
        matrix = rotation(imu[:4])
        x, y, z = matrix[2]
        pitch = math.atan2(-x, math.hypot(y, z))
        return np.array([math.atan2(y, z), pitch, math.atan2(matrix[1, 0], matrix[0, 0])])


def _sensor_of_kind(kind: str, name: str | None, robot: Description) -> str:
    """The sensor that is named, or else the only one of its kind."""
    offered = [each for each, its_kind in robot.sensors.items() if its_kind == kind]
    if name is not None:
        name = f"{kind}.{name}" if f"{kind}.{name}" in offered else name
        return offered[int(find([name], offered, kind, robot)[0])]
    if not offered:
        raise rtsim.Error(f"robot {robot.name!r} has no {kind}; add a [[robot.{kind}]] on its root link")
    if len(offered) > 1:
        raise rtsim.Error(
            f"give the term a `sensor`: robot {robot.name!r} has the {kind}s {', '.join(offered)}"
        )
    return offered[0]


class BaseVelocity(Term, tag="base_velocity", kw_only=True):
    sensor: str | None = None

    def reader(self, setting: Setting) -> Reader:
        name = _sensor_of_kind("odometry", self.sensor, setting.robot)
        return lambda now: now.packet.sensors[name][7:10]


class HeightScan(Term, tag="height_scan", kw_only=True):
    sensor: str | None = None
    grid: tuple[Count, Count] | None = None  # points along x and along y
    fastest: Literal["x", "y"] = "x"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fastest == "y" and self.grid is None:
            raise ValueError('`fastest = "y"` needs `grid`, the number of points along x and along y')

    def width(self, joints: int) -> int | None:
        return None if self.grid is None else math.prod(self.grid)

    def reader(self, setting: Setting) -> Reader:
        name = _sensor_of_kind("height_scan", self.sensor, setting.robot)

        def read(now: Moment) -> Array:
            heights = now.packet.sensors[name]
            if self.grid is None:
                return heights
            if heights.size != math.prod(self.grid):
                raise rtsim.Error(f"`grid` is {list(self.grid)}, but {name} has {heights.size} points")
            return heights if self.fastest == "x" else heights.reshape(self.grid[::-1]).T.ravel()

        return read


class AnySensor(Term, tag="sensor", kw_only=True):
    sensor: str

    @property
    def label(self) -> str:
        return self.sensor

    def width(self, joints: int) -> None:
        return None

    def reader(self, setting: Setting) -> Reader:
        find([self.sensor], list(setting.robot.sensors), "sensor", setting.robot)
        return lambda now: now.packet.sensors[self.sensor]


class JointTerm(Term, kw_only=True):
    joints: Annotated[list[str], Meta(min_length=1)] | None = None  # None: those that the policy drives

    def width(self, joints: int) -> int:
        return joints if self.joints is None else len(self.joints)


class Angles(JointTerm, tag="q"):
    def reader(self, setting: Setting) -> Reader:
        if self.joints is None:
            return lambda now: now.q
        joints = find(self.joints, setting.robot.joints, "joint", setting.robot)
        return lambda now: now.packet.q[joints] - setting.rest[joints]


class Speeds(JointTerm, tag="dq"):
    def reader(self, setting: Setting) -> Reader:
        if self.joints is None:
            return lambda now: now.dq
        joints = find(self.joints, setting.robot.joints, "joint", setting.robot)
        return lambda now: now.packet.dq[joints]


class Actions(Term, tag="actions"):
    def width(self, joints: int) -> int:
        return joints

    def reader(self, setting: Setting) -> Reader:
        return lambda now: now.actions


class Velocity(Term, tag="velocity"):
    def reader(self, setting: Setting) -> Reader:
        return lambda now: now.velocity


class Constant(Term, tag="constant", kw_only=True):
    value: Numbers

    def width(self, joints: int) -> int:
        return len(self.value)

    def reader(self, setting: Setting) -> Reader:
        return lambda now: np.array(self.value)


class Phase(Term, tag="phase", kw_only=True):
    period: Seconds
    legs: Numbers = msgspec.field(default_factory=lambda: [0.0])  # how far each is ahead, in periods
    layout: Literal["sin-cos", "cos-sin", "sin"] = "sin-cos"
    standing: Number | list[Number] | None = None
    standing_below: Gain = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        check_length("`standing` of `phase`", self.standing, self.width(0))

    def width(self, joints: int) -> int:
        return len(self.legs) * len(self.layout.split("-"))

    def reader(self, setting: Setting) -> Reader:
        waves = [{"sin": math.sin, "cos": math.cos}[name] for name in self.layout.split("-")]

        def read(now: Moment) -> Array:
            if self.standing is not None and math.hypot(*now.velocity) < self.standing_below:
                return np.full(self.width(0), self.standing)
            angle = math.tau * now.time / self.period
            return np.array([wave(angle + math.tau * leg) for wave in waves for leg in self.legs])

        return read


class Function(Term, tag="function", kw_only=True):
    file: str
    name: str

    @property
    def label(self) -> str:
        return self.name

    def width(self, joints: int) -> None:
        return None

    def reader(self, setting: Setting) -> Reader:
        return load_function(setting.folder / self.file, self.name)


AnyTerm = (
    Gyro
    | Accel
    | Gravity
    | Euler
    | BaseVelocity
    | HeightScan
    | AnySensor
    | Angles
    | Speeds
    | Actions
    | Velocity
    | Constant
    | Phase
    | Function
)


def known_sizes(terms: Sequence[Term], joints: int) -> list[int] | None:
    """The size of each term, or None if a packet is needed. Raises ValueError as `Term.size` does."""
    sizes = [term.size(width) for term in terms if (width := term.width(joints)) is not None]
    return sizes if len(sizes) == len(terms) else None
