"""A sensor packet as a controller sees it."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from operator import itemgetter

import msgspec
import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol import packets

WIRE_FLOAT = np.dtype("<f8")
_Blank = tuple[memoryview, Array, Array, Array, Array, Array, Array, Array]


class Sensors(msgspec.Struct, frozen=True, eq=False, gc=False):
    """One sensor packet. Its arrays belong to the caller, who may keep and change them.

    `q`, `dq` and `tau` follow the order of the connection's `joints`. `time` is in seconds since the first
    command, and starts again when `episode` rises. `mode` is "waiting", "active" or "safe", and `reason` says
    what caused a safe mode. `seq` is the tick's number, and `ack` is the `seq` of the command in force.
    `packet[name]`, which is short for `packet.sensors[name]`, is any sensor's reading as a flat array.
    """

    seq: int
    time: float
    episode: int
    mode: str
    reason: str
    ack: int
    buttons: int
    q: Array
    dq: Array
    tau: Array
    imu: Array  # a row for each IMU: orientation, gyro, accelerometer
    wrench: Array  # a row for each force sensor: force, torque
    axes: Array
    latched: bool = False  # in a safe mode that holds until an operator re-arms
    _values: Array = np.empty(0)
    _places: dict[str, slice] = msgspec.field(default_factory=dict)

    __iter__ = None  # else Python would iterate by asking for the sensors 0, 1, ...

    @property
    def sensors(self) -> Mapping[str, Array]:
        """The reading of each of the robot's sensors, by name."""
        return _ByName(self)

    def __getitem__(self, name: str) -> Array:
        try:
            return self._values[self._places[name]]
        except KeyError:
            known = ", ".join(self._places) or "none"
            raise KeyError(f"the robot has no sensor {name!r}; it has {known}") from None

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __repr__(self) -> str:
        names = [name for name in self.__struct_fields__ if not name.startswith("_")]
        return f"Sensors({', '.join(f'{name}={getattr(self, name)!r}' for name in [*names, 'sensors'])})"


class _ByName(Mapping[str, Array]):
    def __init__(self, packet: Sensors) -> None:
        self._packet = packet

    def __getitem__(self, name: str) -> Array:
        return self._packet[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._packet._places)

    def __len__(self) -> int:
        return len(self._packet._places)

    def __repr__(self) -> str:
        return repr(dict(self))


class Layout:
    """Makes a robot's packets from its flat readings: q, dq, tau, imu, wrench, axes and sensors.

    A process that has just woken runs NumPy from cold caches, several times slower. So `prepare` makes the
    arrays before the wait, and only bytes are copied after it.
    """

    def __init__(self, robot: packets.Welcome) -> None:
        if any(entry.first < 0 or entry.size < 0 for entry in robot.sensors):
            raise packets.PacketError("malformed", "the robot's table of sensors has a negative entry")
        self._imu_shape = len(robot.imus), packets.IMU_WIDTH
        self._wrench_shape = len(robot.force_sensors), packets.WRENCH_WIDTH
        counts = [len(robot.joints)] * 3
        counts += len(robot.imus) * packets.IMU_WIDTH, len(robot.force_sensors) * packets.WRENCH_WIDTH
        counts.append(len(robot.axes))
        edges = [0, *accumulate(counts)]
        self._cut = itemgetter(*(slice(*pair) for pair in pairwise(edges)))
        base = edges[-1]
        self._places = {
            each.name: slice(base + each.first, base + each.first + each.size) for each in robot.sensors
        }
        self.count = max((place.stop for place in self._places.values()), default=base)
        self._sizes = tuple(WIRE_FLOAT.itemsize * count for count in counts)
        self._bytes = WIRE_FLOAT.itemsize * self.count
        self._blank: _Blank | None = None
        self.first_episode = 0  # it rises when the robot restarts

    def prepare(self) -> _Blank:
        """The next packet's arrays. They are views of one buffer, which no other packet uses."""
        if self._blank is None:
            values = np.empty(self.count, WIRE_FLOAT)
            q, dq, tau, imu, wrench, axes = self._cut(values)
            imu, wrench = imu.reshape(self._imu_shape), wrench.reshape(self._wrench_shape)
            self._blank = values.data.cast("B"), q, dq, tau, imu, wrench, axes, values
        return self._blank

    def from_packet(self, packet: packets.Sensor) -> Sensors:
        q, dq, tau = packet.q, packet.dq, packet.tau
        imu, wrench, axes = packet.imu, packet.wrench, packet.axes
        readings = b"".join((q, dq, tau, imu, wrench, axes, packet.sensors or b""))
        sizes = len(q), len(dq), len(tau), len(imu), len(wrench), len(axes)
        if sizes != self._sizes or len(readings) < self._bytes:
            raise packets.PacketError("malformed", "its arrays do not fit the robot's description")
        return self.from_values(
            packet.seq,
            packet.time,
            packet.episode,
            packet.mode,
            packet.reason or "",
            packet.ack,
            packet.buttons,
            packet.latched,
            readings[: self._bytes],
        )

    def from_values(
        self,
        seq: int,
        time: float,
        episode: int,
        mode: str,
        reason: str,
        ack: int,
        buttons: int,
        latched: bool,
        readings: bytes,
    ) -> Sensors:
        buffer, q, dq, tau, imu, wrench, axes, values = self._blank or self.prepare()
        self._blank = None
        buffer[:] = readings
        episode += self.first_episode
        return Sensors(
            seq,
            time,
            episode,
            mode,
            reason,
            ack,
            buttons,
            q,
            dq,
            tau,
            imu,
            wrench,
            axes,
            latched,
            values,
            self._places,
        )
