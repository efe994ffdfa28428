"""The packets that a robot and its controller exchange, and their encoding."""

from typing import Generic, TypeVar

import msgspec

from rtsim.base.errors import Error

PROTOCOL = 1
MAX_PACKET_BYTES = 1 << 20
IMU_WIDTH = 10
WRENCH_WIDTH = 6


class PacketError(Error):
    """A packet is refused. `code` goes to its sender in an `error` packet."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Packet(msgspec.Struct, tag_field="type", omit_defaults=True, gc=False):
    """One frame, one msgpack map. An array is the bytes of little-endian float64."""


class Hello(Packet, tag="hello"):
    """A controller asks for control."""

    protocol: int
    name: str | None = None
    period: float | None = None
    memory: str | None = None  # it asks for shared memory, and listens under this token


class SensorEntry(msgspec.Struct, frozen=True):
    """Where one sensor's values are in a packet's `sensors`."""

    name: str
    kind: str  # its table in a scene, such as "imu"
    first: int
    size: int


class Welcome(Packet, tag="robot"):
    """The robot accepts a Hello, and describes itself."""

    protocol: int
    name: str
    simulated: bool
    dt: float
    period: float
    joints: list[str]
    imus: list[str]
    force_sensors: list[str]
    axes: list[str]
    buttons: list[str]
    lower: bytes
    upper: bytes
    effort: bytes
    ping: bool  # always true; released clients send no Ping without it
    sensors: list[SensorEntry] = []
    transport: str = "zmq"


class Sensor(Packet, tag="sensor"):
    """One tick's readings as they travel. docs/packets.md describes the keys."""

    seq: int
    time: float
    episode: int
    mode: str
    reason: str | None
    ack: int
    buttons: int
    q: bytearray
    dq: bytearray
    tau: bytearray
    imu: bytearray
    wrench: bytearray
    axes: bytearray
    sensors: bytearray | None = None  # the values of all of `Welcome.sensors`
    latched: bool = False  # sent only while true


class Command(Packet, tag="command"):
    """The answer to the sensor packet `seq`. An array that is missing counts as zeros."""

    seq: int
    tau: bytes | None = None
    q: bytes | None = None
    dq: bytes | None = None
    kp: bytes | None = None
    kd: bytes | None = None


class Output(Packet, tag="output"):
    """The controller that drives a real robot sets one of its named outputs."""

    name: str
    value: float


class Refusal(Packet, tag="error"):
    code: str
    message: str


class Bye(Packet, tag="bye"):
    error: str | None = None  # from a controller that has crashed: why


class Ping(Packet, tag="ping"):
    """Asks which sensor packet is the newest, and shows that a silent robot is alive."""

    id: int


class Pong(Packet, tag="pong"):
    id: int
    seq: int  # of the newest sensor packet, or -1


class Stop(Packet, tag="stop"):
    pass


class Rearm(Packet, tag="rearm"):
    pass


class Status(Packet, tag="status"):
    pass


class State(Packet, tag="state"):
    """The answer to each of an operator's requests."""

    name: str
    dt: float
    watchdog: float
    mode: str
    reason: str
    latched: bool
    channel: str | None = None  # the address of the run's interaction channel


Request = Stop | Rearm | Status
FromController = Hello | Command | Output | Bye | Ping | Request
FromRobot = Welcome | Sensor | Refusal | Bye | Pong | State

T = TypeVar("T")


class _Decoder(Generic[T]):
    def __init__(self, decoder: "msgspec.msgpack.Decoder[T]") -> None:
        self._decode = decoder.decode

    def __call__(self, data: bytes | memoryview) -> T:
        if len(data) > MAX_PACKET_BYTES:
            raise PacketError("too-large", f"a packet of {len(data)} bytes is over the limit of 1 MiB")
        try:
            return self._decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            # The text can quote the packet, so it is cut short.
            raise PacketError("malformed", f"cannot decode the packet: {str(error)[:200]}") from None


decode_from_controller: _Decoder[FromController] = _Decoder(msgspec.msgpack.Decoder(FromController))
decode_from_robot: _Decoder[FromRobot] = _Decoder(msgspec.msgpack.Decoder(FromRobot))
encode = msgspec.msgpack.Encoder().encode
