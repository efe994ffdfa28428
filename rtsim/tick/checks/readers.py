"""Reading one number from memory that each step overwrites. A memoryview is ten times quicker than NumPy."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.typing import NDArray

from rtsim.protocol.robot import Description, Readings
from rtsim.protocol.sensors import SensorTable
from rtsim.scene.signals import Signal, sensor_span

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


def from_sensor(sensors: SensorTable, readings: Readings, signal: Signal) -> Read | None:
    """A reader of a sensor's signal, or None for any other signal."""
    if (span := sensor_span(sensors, signal)) is None:
        return None
    values = readings.sensors[span]
    if len(values) == 4:
        return angle(view(values).tolist, signal.quantity)
    return number(values, 0) if len(values) == 1 else part_of_stored(values, "")


def from_real_robot(robot: Description, readings: Readings, signal: Signal) -> Read | None:
    """A reader of a signal that a real robot measures, or None for any other signal."""
    if signal.owner != robot.name:
        return None
    if signal.group in ("q", "dq", "tau") and signal.item in robot.joints:
        return number(getattr(readings, signal.group), robot.joints.index(signal.item))
    return from_sensor(robot.sensors, readings, signal)
