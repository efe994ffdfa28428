"""What a family of robots implements. docs/extending.md shows how to add one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import MappingProxyType

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import UsageError
from rtsim.base.names import no_such

ENTRY_POINT_GROUP = "rtsim.hardware"
UNITREE_KINDS = ("unitree-g1", "unitree-h1-2", "unitree-go2", "unitree-h1")
_BUILT_IN = {
    **dict.fromkeys(UNITREE_KINDS, "rtsim.hardware.unitree.device:Unitree"),
    "dynamixel": "rtsim.hardware.dynamixel.device:Dynamixel",
}


@dataclass(frozen=True)
class Address:
    """Which robot to connect to, from the command line's KIND, --interface, --domain and --config."""

    kind: str
    interface: str
    domain: int | None = None
    config: Path | None = None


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


def device_class(kind: str) -> type[Device]:
    """The class of a built-in kind of robot, or else of an installed plugin's."""
    if kind in _BUILT_IN:
        point = EntryPoint(kind, _BUILT_IN[kind], ENTRY_POINT_GROUP)
    elif kind in (plugins := entry_points(group=ENTRY_POINT_GROUP)).names:
        point = plugins[kind]
    else:
        raise UsageError(f"there is {no_such('kind of robot', kind, [*_BUILT_IN, *sorted(plugins.names)])}")
    try:
        found = point.load()
    except (ImportError, AttributeError) as error:
        raise UsageError(f"cannot load {point.value} for {kind}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Device)):
        raise UsageError(f"{point.value}, the plugin for {kind}, is not an rtsim.hardware.Device")
    return found
