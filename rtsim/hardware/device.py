"""What a family implements for `rtsim hardware`. docs/extending.md shows how to add one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import numpy as np

from rtsim.base.arrays import Array


@dataclass(frozen=True)
class Address:
    """Which robot to connect to or to emulate, from KIND, --interface, --domain and --config."""

    kind: str
    interface: str
    domain: int | None = None
    config: Path | None = None
    ignore_crc: bool = False


class Device(ABC):
    """The connection to one real robot. Subclass it to add a family of hardware.

    The constructor connects, and sets at least `dt`, the seconds in a cycle, and `joints`. Only `write` and
    `release` may move anything. `read` and `write` must return within about a cycle, and raise `rtsim.Error`
    or `OSError` for a failure. The bridge's guard makes a second instance in another process, so the
    connection must not be exclusive.
    """

    dt: float
    joints: Sequence[str]
    prismatic: Sequence[str] = ()  # the joints that slide, in metres and newtons
    aliases: Mapping[str, str] = MappingProxyType({})  # a scene's name for a joint, to the name in `joints`
    imus: Sequence[str] = ()
    force_sensors: Sequence[str] = ()
    axes: Sequence[str] = ()
    buttons: Sequence[str] = ()
    stop_buttons: Sequence[str] = ()
    rearm_buttons: Sequence[str] = ()
    effort: float | Array = math.inf
    # Values of safe_kp, safe_kd, hold_kp or hold_kd that suit this robot better than a scene's defaults.
    gains: Mapping[str, float | Array] = MappingProxyType({})
    shared_reading = False  # whether a read-only bridge can run beside one that drives

    @abstractmethod
    def __init__(self, address: Address) -> None: ...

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
    `buttons` is the device's `buttons[i]`.
    """

    def __init__(self, device: Device) -> None:
        sizes = [len(device.joints)] * 3 + [10 * len(device.imus), 6 * len(device.force_sensors)]
        self.numbers = np.zeros(sum(sizes) + len(device.axes))
        self.q, self.dq, self.tau, self.imu, self.wrench, self.axes = np.split(self.numbers, np.cumsum(sizes))
        self.buttons = 0
        self.trouble: str | None = None  # a short cause; the robot stays in safe mode while it is set


def read_finite(device: Device, state: State) -> bool:
    """Read the device, and return whether that gave a new state with only finite numbers."""
    return device.read(state) and math.isfinite(sum(state.numbers.data))
