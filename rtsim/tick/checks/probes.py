"""Where the tick finds a signal: in memory that each step overwrites."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from rtsim.protocol.robot import Description, Readings
from rtsim.protocol.sensors import ERROR, INPUT, MOTORS, OUTPUT, TEMPERATURE, SensorTable
from rtsim.scene.signals import Signal, sensor_span
from rtsim.tick.compiled import checks

_ANGLES = {"tilt": checks.TILT, "roll": checks.ROLL, "pitch": checks.PITCH, "yaw": checks.YAW}


class Probe(NamedTuple):
    """As `compiled.checks.Probe`."""

    kind: int
    at: int
    rest_at: int = 0


Offer = Callable[[Signal], Probe | None]  # None: it has no such signal


def number(array: NDArray[Any], index: int) -> Probe:
    return Probe(checks.NUMBER, array[index:].ctypes.data)


def part_of(vector: NDArray[Any], part: str) -> Probe:
    """A vector's "x", "y" or "z", or its length if `part` is empty."""
    if part:
        return number(vector, "xyz".index(part))
    return Probe(checks.LENGTH, vector.ctypes.data, vector[1:].ctypes.data)


def angle(w: NDArray[Any], rest: NDArray[Any], which: str) -> Probe:
    """A quaternion's "tilt", "roll", "pitch" or "yaw"."""
    return Probe(_ANGLES[which], w.ctypes.data, rest.ctypes.data)


def from_sensor(sensors: SensorTable, readings: Readings, signal: Signal) -> Probe | None:
    """None for any signal but a sensor's."""
    if (span := sensor_span(sensors, signal)) is None:
        return None
    values = readings.sensors[span]
    if len(values) == 4:
        return angle(values, values[1:], signal.quantity)
    return number(values, 0) if len(values) == 1 else part_of(values, "")


def from_real_robot(robot: Description, readings: Readings, signal: Signal) -> Probe | None:
    """None for any signal but one that a real robot measures."""
    if signal.owner != robot.name:
        return None
    if signal.group in ("q", "dq", "tau") and signal.item in robot.joints:
        return number(getattr(readings, signal.group), robot.joints.index(signal.item))
    if signal.group in (TEMPERATURE, ERROR):
        signal = Signal(signal.owner, MOTORS, signal.group, signal.item, "0")
    elif signal.group in (INPUT, OUTPUT):
        signal = signal._replace(quantity="value", part="0")
    return from_sensor(robot.sensors, readings, signal)
