"""The families of robots, by the KIND of `rtsim hardware`, of `--as` and of a scene's `family`."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any

from rtsim.base.errors import UsageError
from rtsim.base.names import no_such

ENTRY_POINT_GROUP = "rtsim.hardware"
MIN_CYCLES_IN_WATCHDOG = 3
BUILT_IN = {
    "unitree-g1": "rtsim.hardware.unitree:G1",
    "unitree-h1-2": "rtsim.hardware.unitree:H1_2",
    "unitree-go2": "rtsim.hardware.unitree:GO2",
    "unitree-h1": "rtsim.hardware.unitree:H1",
    "dynamixel": "rtsim.hardware.dynamixel:DYNAMIXEL",
    "feetech": "rtsim.hardware.feetech:FEETECH",
    "franka": "rtsim.hardware.franka:FRANKA",
    "ros2": "rtsim.hardware.ros2:ROS2",
    "damiao": "rtsim.hardware.mit_can:DAMIAO",
    "robstride": "rtsim.hardware.mit_can:ROBSTRIDE",
}


@dataclass(frozen=True, kw_only=True)
class Family:
    """One kind of robot, in either direction or both.

    Its classes are named as "module:Class", so that a scene can stand for it without the vendor's library.
    """

    device: str | None = None  # the `Device` of `rtsim hardware`
    emulation: str | None = None  # the `Emulation` of `--as`
    dt: float | None = None  # seconds in the robot's cycle, unless its settings say otherwise
    # Values of safe_kp, safe_kd, hold_kp or hold_kd that suit this robot better than a scene's defaults.
    gains: Mapping[str, float] = field(default_factory=dict)
    position_only: bool = False
    compensates_gravity: bool = False
    # Its remote, as its `Device` has it
    axes: Sequence[str] = ()
    buttons: Sequence[str] = ()
    stop_buttons: Sequence[str] = ()
    rearm_buttons: Sequence[str] = ()


def resolve(name: str, kind: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot load {name} for {kind}: {error}") from None


def family_of(kind: str) -> Family:
    """A built-in one, or else an installed plugin's, which may be no more than a `Device`."""
    if kind in BUILT_IN:
        name = BUILT_IN[kind]
    elif kind in (plugins := entry_points(group=ENTRY_POINT_GROUP)).names:
        name = f"{plugins[kind].module}:{plugins[kind].attr or ''}"
    else:
        raise UsageError(f"there is {no_such('kind of robot', kind, [*BUILT_IN, *sorted(plugins.names)])}")
    found = resolve(name, kind)
    return found if isinstance(found, Family) else Family(device=name)
