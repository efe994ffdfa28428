"""What every built-in controller shares: its inputs, its output and when it starts afresh."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

import rtsim

Array = NDArray[np.float64]

# TOML can spell inf and nan, which only a bound on both sides keeps out.
Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
Gain = Annotated[float, msgspec.Meta(ge=0, le=1e9)]

GENTLE_SPEED = 0.5  # rad/s or m/s: the mean speed of the joint with furthest to go at the start

# A joint's effort is the one hint of its size in the handshake.
KP_PER_EFFORT = 10.0  # full effort at an error of 0.1 rad
KP_MAX = 1000.0  # model files often give a huge effort to mean "unlimited"
KP_WITHOUT_EFFORT = 100.0
KD_PER_KP = 0.03

STICKS = (
    ("ly", 1.0),
    ("lx", -1.0),
    ("rx", -1.0),
)  # forward, leftward, turning left; right and up are positive
DEAD_ZONE = 0.05  # a released stick does not read exactly zero


class Description(Protocol):
    """What a robot says of itself in the handshake."""

    @property
    def name(self) -> str: ...
    @property
    def joints(self) -> Sequence[str]: ...
    @property
    def imus(self) -> Sequence[str]: ...
    @property
    def force_sensors(self) -> Sequence[str]: ...
    @property
    def sensors(self) -> Mapping[str, str]: ...
    @property
    def lower(self) -> Array: ...
    @property
    def upper(self) -> Array: ...
    @property
    def effort(self) -> Array: ...


class Sensors(Protocol):
    """The part of a sensor packet that the built-in controllers read."""

    @property
    def time(self) -> float: ...
    @property
    def episode(self) -> int: ...
    @property
    def mode(self) -> str: ...
    @property
    def q(self) -> Array: ...
    @property
    def dq(self) -> Array: ...
    @property
    def imu(self) -> Array: ...
    @property
    def wrench(self) -> Array: ...
    @property
    def sensors(self) -> Mapping[str, Array]: ...


class Command(NamedTuple):
    """One number for each of the robot's joints, in packet order."""

    q: Array
    dq: Array
    tau: Array
    kp: Array
    kd: Array


class Controller(ABC):
    """Turns sensor packets into commands. It knows neither sockets nor the wall clock."""

    _episode: int | None = None
    _start_time = 0.0

    def command(self, sensors: Sensors) -> Command:
        """The answer to one sensor packet. It calls `start` whenever needed, and then `step`."""
        # A robot that is waiting or safe is not following us. Starting afresh on each such packet means that
        # the command which does take over asks for the pose that the robot is in, not one from before.
        if sensors.episode != self._episode or sensors.mode != "active":
            self._episode, self._start_time = sensors.episode, sensors.time
            self.start(sensors)
        return self.step(sensors, sensors.time - self._start_time)

    def steer(self, forward: float, left: float, turn: float) -> None:  # noqa: B027
        """Take the operator's sticks, each from -1 to 1.

        On a robot with a remote, this precedes each command.
        """

    @abstractmethod
    def start(self, sensors: Sensors) -> None:
        """Forget the past, and take the robot as it is measured now."""

    @abstractmethod
    def step(self, sensors: Sensors, time: float) -> Command:
        """Answer a packet `time` robot seconds after `start`. Packets may have been skipped."""


class SetupError(rtsim.Error):
    """The settings are unusable, or do not fit the robot. No command has been sent."""


@contextmanager
def setting_up() -> Iterator[None]:
    """Turn any rtsim.Error in this block into a SetupError, for which `rtsim control` exits 2."""
    try:
        yield
    except rtsim.Error as error:
        raise SetupError(str(error)) from error


def drive(
    build: Callable[[Description], Controller], name: str, endpoint: str | None, period: float | None
) -> None:
    """Connect, build the controller for the robot that answers, and serve it until it says bye."""
    with rtsim.connect(endpoint, period=period, name=name) as robot:
        with setting_up():
            controller = build(robot)
        has_sticks, was_latched = any(name in robot.axes for name, _ in STICKS), False
        for sensors in robot:
            if was_latched and not sensors.latched:  # the operator has re-armed
                if robot.simulated:
                    robot.resume()
                else:
                    logging.getLogger("rtsim").warning("the robot is armed; restart %s to move it", name)
            was_latched = sensors.latched
            if has_sticks:
                controller.steer(*read_sticks(dict(zip(robot.axes, sensors.axes.tolist(), strict=True))))
            q, dq, tau, kp, kd = controller.command(sensors)
            robot.send(q=q, dq=dq, tau=tau, kp=kp, kd=kd)


def read_sticks(axes: Mapping[str, float]) -> list[float]:
    """The remote's axes as forward, leftward and turning left, each from -1 to 1."""
    values = (sign * axes.get(name, 0.0) for name, sign in STICKS)
    return [min(max(value, -1.0), 1.0) if abs(value) > DEAD_ZONE else 0.0 for value in values]


def find(wanted: Iterable[str], offered: Sequence[str], kind: str, robot: Description) -> NDArray[np.intp]:
    """The index of each wanted name among those offered. Raises rtsim.Error, naming any that are missing."""
    names = list(wanted)
    if missing := [name for name in names if name not in offered]:
        raise rtsim.Error(
            f"robot {robot.name!r} has no {kind} named {', '.join(missing)}; "
            f"it has {', '.join(offered) or 'none'}"
        )
    return np.array([offered.index(name) for name in names], dtype=np.intp)


def first_imu(robot: Description) -> int:
    """The IMU on the root link, which is taken to be the first."""
    if not robot.imus:
        raise rtsim.Error(f"robot {robot.name!r} has no IMU; add a [[robot.imu]] on its root link")
    return 0


def holding_kp(robot: Description) -> Array:
    """A stiffness for each joint that holds it still, on a robot of any size."""
    rated = np.isfinite(robot.effort) & (robot.effort > 0)
    return np.where(rated, np.minimum(KP_PER_EFFORT * robot.effort, KP_MAX), KP_WITHOUT_EFFORT)


def gentle_duration(start: Array, end: Array) -> float:
    """How long to take from one pose to another: no time at all if they are the same."""
    return float(np.abs(end - start).max(initial=0.0)) / GENTLE_SPEED


def ease(time: float, duration: float) -> tuple[float, float, float]:
    """The minimum-jerk move from 0 to 1, with its speed and acceleration."""
    if time >= duration:
        return 1.0, 0.0, 0.0
    s = max(time / duration, 0.0)
    return (
        s**3 * (10 - 15 * s + 6 * s * s),
        30 * (s * (1 - s)) ** 2 / duration,
        60 * s * (1 - s) * (1 - 2 * s) / duration**2,
    )


def rotation(quaternion: Array) -> Array:
    """The matrix of a unit quaternion, w x y z. SciPy's takes ten times as long."""
    w, x, y, z = quaternion.tolist()
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )
