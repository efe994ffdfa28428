"""Reading one number from memory that each step overwrites. A memoryview is ten times quicker than NumPy."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.typing import NDArray

from rtsim.protocol.packets import IMU_WIDTH, WRENCH_WIDTH
from rtsim.protocol.robot import Description, Readings
from rtsim.scene.signals import Signal

Read = Callable[[], float]
ReadSeveral = Callable[[], Sequence[float]]
Offer = Callable[[Signal], Read | None]  # None: it has no such signal

_ANGLES: dict[str, Callable[[float, float, float, float], float]] = {
    "tilt": lambda w, x, y, z: 2 * math.atan2(math.hypot(x, y), math.hypot(w, z)),
    "roll": lambda w, x, y, z: math.atan2(2 * (w * x + y * z), w * w - x * x - y * y + z * z),
    "pitch": lambda w, x, y, z: math.atan2(
        2 * (w * y - x * z), math.hypot(2 * (w * x + y * z), w * w - x * x - y * y + z * z)
    ),
    "yaw": lambda w, x, y, z: math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z),
}
_OFFSETS = {"gyro": 4, "accel": 7, "force": 0, "torque": 3}


def view(array: NDArray[Any]) -> Any:
    """The array as a memoryview, which shows later changes to it."""
    return array.data


def number(array: NDArray[Any], index: int) -> Read:
    """A reader of one element of the array."""
    return partial(view(array).__getitem__, index)


def part_of(vector: ReadSeveral, part: str) -> Read:
    """A reader of a vector's "x", "y" or "z", or of its length if `part` is empty."""
    if not part:
        return lambda: math.hypot(*vector())
    axis = "xyz".index(part)
    return lambda: vector()[axis]


def part_of_stored(vector: NDArray[Any], part: str) -> Read:
    """As `part_of`, but faster, for a vector that lies in an array."""
    return number(vector, "xyz".index(part)) if part else part_of(view(vector).tolist, part)


def angle(quaternion: ReadSeveral, which: str) -> Read:
    """A reader of a quaternion's "tilt", "roll", "pitch" or "yaw"."""
    formula = _ANGLES[which]
    return lambda: formula(*quaternion())


def from_sensor(
    imus: Sequence[str], force_sensors: Sequence[str], readings: Readings, signal: Signal
) -> Read | None:
    """A reader of an IMU's or a force sensor's signal, or None for any other signal."""
    if signal.group == "imu" and signal.item in imus:
        reading = readings.imu[IMU_WIDTH * imus.index(signal.item) :]
    elif signal.group == "wrench" and signal.item in force_sensors:
        reading = readings.wrench[WRENCH_WIDTH * force_sensors.index(signal.item) :]
    else:
        return None
    if signal.quantity in _ANGLES:
        return angle(view(reading[:4]).tolist, signal.quantity)
    return part_of_stored(reading[_OFFSETS[signal.quantity] :][:3], signal.part)


def from_real_robot(robot: Description, readings: Readings, signal: Signal) -> Read | None:
    """A reader of a signal that a real robot measures, or None for any other signal."""
    if signal.owner != robot.name:
        return None
    if signal.group in ("q", "dq", "tau") and signal.item in robot.joints:
        return number(getattr(readings, signal.group), robot.joints.index(signal.item))
    return from_sensor(robot.imus, robot.force_sensors, readings, signal)
