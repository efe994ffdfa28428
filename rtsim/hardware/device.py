"""What a family implements for `rtsim hardware`. docs/extending.md shows how to add one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol.sensors import SensorFacts, SensorTable

if TYPE_CHECKING:  # a guard has no use for the scene
    from rtsim.scene.models import SceneModel


@dataclass(frozen=True)
class Expected:
    """The names in the scene's robot, for a device whose protocol has none of its own."""

    joints: tuple[str, ...]  # the driven ones in packet order, then the held ones
    prismatic: tuple[str, ...] = ()
    imus: tuple[str, ...] = ()
    force_sensors: tuple[str, ...] = ()
    other_sensors: tuple[SensorFacts, ...] = ()
    inertias: tuple[float, ...] = ()  # of each joint: its armature and its own link, without those beyond
    held: tuple[str, ...] = ()  # the joints that the scene does not drive


@dataclass(frozen=True)
class Address:
    """Which robot to connect to or to emulate, from KIND, --interface, --domain and --config."""

    kind: str
    interface: str
    domain: int | None = None
    config: Path | None = None
    ignore_crc: bool = False
    expected: Expected | None = None  # for a `Device`, if there is a --scene
    # The guard's device is there only to damp. The robot may be moving, so refuse as little as possible.
    is_guard: bool = False

    @property
    def port(self) -> Path:
        """The interface as a file, without a driver such as `slcan:`."""
        driver, colon, channel = self.interface.partition(":")
        return Path(channel if colon and "/" not in driver else self.interface).absolute()


class Device(ABC):
    """The connection to one real robot. Subclass it to add a family of hardware.

    The constructor connects, and sets at least `dt`, the seconds in a cycle, and `joints`. Only writing and
    `release` may move anything. `read` and `write` must return within about a cycle, and raise `rtsim.Error`
    or `OSError` for a failure. The bridge's guard makes a second instance in another process: at the start,
    or, if the device is `exclusive`, once the bridge is dead.
    """

    dt: float
    joints: Sequence[str]
    prismatic: Sequence[str] = ()  # the joints that slide, in metres and newtons
    aliases: Mapping[str, str] = MappingProxyType({})  # a scene's name for a joint or sensor, to the one here
    imus: Sequence[str] = ()
    force_sensors: Sequence[str] = ()
    other_sensors: Sequence[SensorFacts] = ()  # such as odometry; a scene's match by kind and name
    has_temperatures = False  # whether `read` fills `state.temperature`
    has_errors = False  # whether it fills `state.error`
    inputs: Sequence[str] = ()  # single numbers that it reads, such as a switch or the supply's voltage
    outputs: Sequence[str] = ()  # single numbers that `write_output` sets, such as a valve
    axes: Sequence[str] = ()
    buttons: Sequence[str] = ()
    stop_buttons: Sequence[str] = ()
    rearm_buttons: Sequence[str] = ()
    effort: float | Array = math.inf
    # Values of safe_kp, safe_kd, hold_kp or hold_kd that suit this robot better than its family's.
    gains: Mapping[str, float | Array] = MappingProxyType({})
    shared_reading = False  # whether a read-only bridge can run beside one that drives
    # It takes one connection. The guard then kills a bridge that hangs, and connects in its place.
    exclusive = False
    # True, or the joints, that only follow a position. `write` has their target in q, with kp above 0, also
    # in safe mode. Where kp is 0 no position is known, so send no new target. Ignore their other rows.
    position_only: bool | Sequence[str] = False
    # The robot adds the torque that carries its weight. `read` puts that in `state.gravity`, and leaves it
    # out of `state.tau`. If the scene's robot has to carry its own, the bridge takes it off each command.
    compensates_gravity = False
    # It can go on holding a position after `release`. The last writes to an arm then have a kp above 0, and
    # `release` must leave those joints held. The others may go limp.
    parks = False
    # The joints that `release` leaves without any torque. The last writes only damp them, whatever the
    # scene's `safe_kp`, so that an arm sinks before it is let go.
    goes_limp: Sequence[str] = ()

    @abstractmethod
    def __init__(self, address: Address) -> None: ...

    def verify(self, state: "State", model: "SceneModel | None") -> None:  # noqa: B027
        """Raise `rtsim.Error` on any doubt that this is the robot of KIND and of the scene's `model`.

        `state` is a fresh one. It comes before `claim`, in the bridge alone. In read-only mode it only warns.
        """

    def claim(self, watchdog: float) -> None:  # noqa: B027
        """Get ready to write, or raise `rtsim.Error` if that is not safe. Not called in read-only mode."""

    @abstractmethod
    def read(self, state: "State") -> bool:
        """Fill in the newest measurements and return true, or return false if none are new."""

    @abstractmethod
    def write(self, command: Array) -> None:
        """Send rows of tau, q, dq, kp and kd, with a column for each joint. It follows each `read`.

        The array must be neither changed nor kept.
        """

    def write_output(self, name: str, value: float) -> None:
        """Set one of `outputs`, within a cycle. Only a controller that drives the robot causes this."""
        raise NotImplementedError

    def release(self) -> None:  # noqa: B027
        """Leave the robot as it should stay. This follows the last `write`, and may take 2 s."""

    def close(self) -> None:  # noqa: B027
        """Disconnect."""

    def counts(self) -> Mapping[str, int]:
        """Counts of errors by name, for the report's `hardware`."""
        return {}


class State:
    """A device's measurements, in the order of its own names. Write into the arrays; do not replace them.

    `q`, `dq`, `tau`, `imu`, `wrench` and `axes` are flat, and laid out as in a sensor packet. Bit i of
    `buttons` is the device's `buttons[i]`. A state with a NaN or an infinity anywhere is dropped.
    """

    def __init__(self, device: Device) -> None:
        count, others = len(device.joints), SensorTable((), (), device.other_sensors)
        sizes = [count] * 3 + [10 * len(device.imus), 6 * len(device.force_sensors), len(device.axes)]
        sizes += [count * has for has in (device.has_temperatures, device.has_errors)]
        sizes += [count * device.compensates_gravity, len(device.inputs), len(device.outputs)]
        self.numbers = np.zeros(sum(sizes) + others.size)
        parts = np.split(self.numbers, np.cumsum(sizes))
        self.q, self.dq, self.tau, self.imu, self.wrench, self.axes = parts[:6]
        # By joint: degrees Celsius, the vendor's error word, and a torque. Each is empty unless the device
        # says that it has it. They are only passed on: to stop the robot, set `trouble` too.
        self.temperature, self.error, self.gravity = parts[6:9]
        self.inputs, self.outputs = parts[9:11]  # `outputs` as the robot reports them
        self.other_sensors = {name: parts[11][row.span] for name, row in others.by_name().items()}
        self.buttons = 0
        self.trouble: str | None = None  # a short cause; the robot stays in safe mode while it is set


def read_finite(device: Device, state: State) -> bool:
    """Read the device, and return whether that gave a new state with only finite numbers."""
    return device.read(state) and math.isfinite(sum(state.numbers.data))
