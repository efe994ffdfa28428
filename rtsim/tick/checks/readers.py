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
    return array.data


def number(array: NDArray[Any], index: int) -> Read:
    return partial(view(array).__getitem__, index)


def part_of(vector: ReadSeveral, part: str) -> Read:
    if not part:
        return lambda: math.hypot(*vector())
    axis = "xyz".index(part)
    return lambda: vector()[axis]


def part_of_stored(vector: NDArray[Any], part: str) -> Read:
    return number(vector, "xyz".index(part)) if part else part_of(view(vector).tolist, part)


def angle(quaternion: ReadSeveral, which: str) -> Read:
    formula = _ANGLES[which]
    return lambda: formula(*quaternion())


def from_sensor(
    imus: Sequence[str], force_sensors: Sequence[str], readings: Readings, signal: Signal
) -> Read | None:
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
    if signal.owner != robot.name:
        return None
    if signal.group in ("q", "dq", "tau") and signal.item in robot.joints:
        return number(getattr(readings, signal.group), robot.joints.index(signal.item))
    return from_sensor(robot.imus, robot.force_sensors, readings, signal)
