"""What is known of a robot, simulated or real, and how its commands and readings are laid out."""

from dataclasses import dataclass
from typing import NamedTuple

from rtsim.base.arrays import Array
from rtsim.protocol.sensors import SensorFacts, SensorTable

COMMAND_ROWS = ("tau", "q", "dq", "kp", "kd")
WAITING, ACTIVE, SAFE = "waiting", "active", "safe"


@dataclass(frozen=True)
class Limits:
    """What the server holds a driven robot to. Infinity is no limit.

    Arrays have one entry for each driven joint, and then for each of `held`.
    """

    lower: Array
    upper: Array
    speed: Array
    torque: Array
    torque_rate: Array
    tilt: float | None = None  # of the first IMU's z axis from the vertical
    held: tuple[str, ...] = ()


@dataclass(frozen=True)
class StandIn:
    """How a simulated robot stands for a real one behind its bridge.

    Arrays have one entry for each driven joint, and then for each held one.
    """

    cycle: int  # ticks
    hold_kp: Array
    hold_kd: Array
    safe_kp: Array
    safe_kd: Array
    is_position_only: bool


@dataclass(frozen=True)
class Description:
    """The facts of one robot that never change. Arrays have one entry for each of `joints`."""

    name: str
    simulated: bool  # if not, every safe mode needs a re-arm, and missed ticks are skipped
    joints: tuple[str, ...]
    imus: tuple[str, ...]
    force_sensors: tuple[str, ...]
    lower: Array
    upper: Array
    effort: Array
    watchdog: float
    safe_kp: Array
    safe_kd: Array
    endpoint: str | None = None  # None: the run's endpoint
    axes: tuple[str, ...] = ()
    buttons: tuple[str, ...] = ()
    stop_buttons: tuple[str, ...] = ()  # held together, they are the operator's stop
    rearm_buttons: tuple[str, ...] = ()
    limits: Limits | None = None
    read_only: bool = False  # time starts at once, every command is refused, and `drive` is never called
    other_sensors: tuple[SensorFacts, ...] = ()  # of kinds besides IMUs and force sensors
    stand_in: StandIn | None = None  # every safe mode then needs a re-arm too

    @property
    def cycle(self) -> int:
        """The ticks in what its controller knows as one."""
        return self.stand_in.cycle if self.stand_in else 1

    @property
    def sensors(self) -> SensorTable:
        """The layout of `Readings.sensors`."""
        return SensorTable(self.imus, self.force_sensors, self.other_sensors)


class Readings(NamedTuple):
    """Flat, contiguous arrays in packet layout. Each step overwrites them in place."""

    q: Array
    dq: Array
    tau: Array
    imu: Array
    wrench: Array
    axes: Array
    sensors: Array  # of every kind; `imu` and `wrench` are views of its first parts
