"""A robot's sensors as a table over one flat vector: its IMUs, its force sensors, then those of other kinds.

Packets, faults, checks, recordings and the view know a sensor only by its row in this table.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from rtsim.protocol.packets import SensorEntry

# The quantities of a reading, in order. Each is a VECTOR, a QUATERNION, or a count of like values.
Channels = dict[str, str | int]
VECTOR, QUATERNION = "xyz", "wxyz"
IMU: Channels = {"orientation": QUATERNION, "gyro": VECTOR, "accel": VECTOR}
WRENCH: Channels = {"force": VECTOR, "torque": VECTOR}
# A real robot's motors may be two sensors of this kind and these names, with a channel for each joint.
MOTORS, TEMPERATURE, ERROR = "motors", "temperature", "error"
INPUT, OUTPUT = "input", "output"  # the kinds of its single numbers, whose one channel is "value"


class SensorFacts(msgspec.Struct, frozen=True):
    name: str
    kind: str  # its table in a scene
    channels: Channels


class Channel(NamedTuple):
    form: str | int  # as in `Channels`
    span: slice

    @property
    def parts(self) -> list[str]:
        """The name of each value."""
        return list(self.form if isinstance(self.form, str) else map(str, range(self.form)))


class SensorRow(NamedTuple):
    name: str
    kind: str
    span: slice  # in the robot's vector, as are those of its channels
    channels: dict[str, Channel]

    @property
    def group(self) -> str:
        """What signals and recordings call its kind."""
        return "wrench" if self.kind == "force_sensor" else self.kind


def place_channels(channels: Channels, first: int = 0) -> dict[str, Channel]:
    """Lay the channels end to end."""
    placed = {}
    for name, form in channels.items():
        end = first + (len(form) if isinstance(form, str) else form)
        placed[name], first = Channel(form, slice(first, end)), end
    return placed


class SensorTable:
    """The sensors of one kind are next to each other in `others`."""

    def __init__(
        self, imus: Sequence[str], force_sensors: Sequence[str], others: Sequence[SensorFacts] = ()
    ) -> None:
        sensors = [SensorFacts(name, "imu", IMU) for name in imus]
        sensors += [SensorFacts(name, "force_sensor", WRENCH) for name in force_sensors]
        self.size = 0
        self._rows: list[SensorRow] = []
        for sensor in (*sensors, *others):
            first, channels = self.size, place_channels(sensor.channels, self.size)
            self.size = max((channel.span.stop for channel in channels.values()), default=first)
            self._rows.append(SensorRow(sensor.name, sensor.kind, slice(first, self.size), channels))

    def __iter__(self) -> Iterator[SensorRow]:
        return iter(self._rows)

    def groups(self) -> dict[str, slice]:
        """Where the sensors of each kind are. "imu" and "wrench" are there even if they are empty."""
        spans = dict.fromkeys(("imu", "wrench"), slice(0, 0))
        for row in self:
            known = spans.get(row.group, slice(0, 0))
            spans[row.group] = slice(known.start if known.stop else row.span.start, row.span.stop)
        return spans

    def by_name(self) -> dict[str, SensorRow]:
        """Sensors of two kinds that share a name go by KIND.NAME, so that neither is taken for the other."""
        uses = Counter(row.name for row in self)
        named = {f"{row.kind}.{row.name}" if uses[row.name] > 1 else row.name: row for row in self}
        return named if len(named) == len(self._rows) else {f"{row.kind}.{row.name}": row for row in self}

    def of_kind(self, kind: str) -> dict[str, SensorRow]:
        """By name. The kind "sensor" stands for any."""
        return self.by_name() if kind == "sensor" else {row.name: row for row in self if row.kind == kind}

    def entries(self) -> list[SensorEntry]:
        """For the handshake."""
        return [
            SensorEntry(name, row.kind, row.span.start, row.span.stop - row.span.start)
            for name, row in self.by_name().items()
        ]
