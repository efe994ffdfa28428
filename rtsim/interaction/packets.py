"""The packets of the interaction channel. docs/interaction.md describes them."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from rtsim.protocol.packets import Packet, PacketError

PROTOCOL = 1
MAX_BYTES = 1 << 14  # of a packet to the run
CHUNK_BYTES = 1 << 16
MAX_HANDS = 8
MIN_SPEED, MAX_SPEED = 0.01, 100.0
WATCHING = ("stop",)  # the actions that every run takes

Number = Annotated[float, Meta(ge=-1e6, le=1e6)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Count = Annotated[int, Meta(ge=0, le=1 << 53)]
Vector = tuple[Number, Number, Number]
Rate = Annotated[float, Meta(ge=-1e3, le=1e3)]
Velocity = tuple[Rate, Rate, Rate]
Quaternion = tuple[Number, Number, Number, Number]
ZERO = (0.0, 0.0, 0.0)


class Request(Packet, kw_only=True):
    """A packet from a program to the run."""

    id: Count = 0  # its answer repeats it


class Status(Request, tag="status"):
    """A robot's endpoint answers it too, and tells where the channel is."""


class Hello(Request, tag="hello"):
    protocol: int
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 1.0  # seconds of silence until its hands let go


class Bye(Request, tag="bye"):
    pass


class Look(Request, tag="look"):
    """Asks for a frame."""


class Fetch(Request, tag="fetch"):
    """Asks for a chunk of one of the files that the scene was loaded from."""

    file: Count
    offset: Count = 0


class Recall(Request, tag="recall"):
    """Asks for the run's history."""

    since: Count = 0  # how many notes the asker has had


class Push(Request, tag="push"):
    model: str
    force: Vector = ZERO
    torque: Vector = ZERO
    link: str | None = None
    position: Vector | None = None
    duration: Positive = 0.1


class Grab(Request, tag="grab"):
    model: str
    hand: Count = 0
    link: str | None = None
    position: Vector | None = None
    stiffness: Positive | None = None
    damping: Amount | None = None
    angular_stiffness: Amount | None = None
    angular_damping: Amount | None = None
    max_force: Positive | None = None
    feel: bool = True


class Probe(Request, tag="probe"):
    position: Vector
    hand: Count = 0
    radius: Annotated[float, Meta(ge=0.001, le=0.2)] = 0.01
    stiffness: Positive = 1000.0
    max_force: Positive = 500.0
    feel: bool = True


class Move(Request, tag="move"):
    position: Vector
    hand: Count = 0
    orientation: Quaternion | None = None
    velocity: Velocity = ZERO
    angular_velocity: Velocity = ZERO


class Release(Request, tag="release"):
    hand: Count = 0


class Gantry(Request, tag="gantry"):
    lift: Annotated[float, Meta(ge=-100, le=100)]
    robot: str | None = None
    duration: Positive = 1.0


class StartFault(Request, tag="start-fault"):
    fault: dict[str, Any]


class StopFault(Request, tag="stop-fault"):
    number: Count


class Remote(Request, tag="remote"):
    robot: str | None = None
    axes: dict[str, Annotated[float, Meta(ge=-1, le=1)]] = msgspec.field(default_factory=dict)
    buttons: tuple[str, ...] = ()


class Pause(Request, tag="pause"):
    pass


class Resume(Request, tag="resume"):
    pass


class Step(Request, tag="step"):
    ticks: Annotated[int, Meta(ge=1, le=1 << 53)] = 1


class Speed(Request, tag="speed"):
    speed: Annotated[float, Meta(ge=MIN_SPEED, le=MAX_SPEED)]


class Reset(Request, tag="reset"):
    pass


class Stop(Request, tag="stop"):
    robot: str | None = None  # None: all


class Rearm(Request, tag="rearm"):
    robot: str | None = None


Physical = Push | Grab | Probe | Move | Release | Gantry | StartFault | StopFault
Action = Physical | Remote | Pause | Resume | Step | Speed | Reset | Stop | Rearm
ToRun = Status | Hello | Bye | Look | Fetch | Recall | Action


class Answer(Packet, kw_only=True):
    """A packet from the run that repeats the `id` of a request."""

    id: int = 0


class Here(Answer, tag="channel"):
    """The channel's answer to Status."""


class RobotStatus(Answer, tag="state"):
    """A robot's answer to Status."""

    channel: str | None = None


class Welcome(Answer, tag="run"):
    """The answer to Hello."""

    protocol: int
    actions: list[str]
    manifest: dict[str, Any]  # as in a recording
    scene: str | None
    gantries: list[str]
    files: list[tuple[str, int]]  # paths and sizes; the first has no path, and holds what xacro answered
    layout: dict[str, Any] | None  # of a frame's `world`


class Done(Answer, tag="done"):
    number: int | None = None  # of a fault or a push


class Refusal(Answer, tag="error"):
    code: str
    message: str


class Chunk(Answer, tag="chunk"):
    data: bytes


class History(Answer, tag="history"):
    """What has happened so far, as the run keeps it for its report."""

    noted: int
    notes: list[dict[str, Any]]  # actions and falls
    failures: list[tuple[int, float, str, str]]  # episode, time, kind and sentence
    modes: dict[str, list[dict[str, Any]]]  # each robot's changes of safe mode


class Health(msgspec.Struct, gc=False):
    """Counts are totals of the run, so a rate is the difference of two frames."""

    episode: int
    seq: int
    time: float  # of the episode
    paused: bool
    lockstep: bool
    speed: float  # as asked for, not as achieved
    ticks: int
    clock: float  # wall seconds, from any origin
    overruns: int
    lateness: float  # of the last tick
    worst_lateness: float
    step: float  # physics time of the last tick
    news: int = 0  # it changes whenever the history does


class RobotState(msgspec.Struct, gc=False):
    mode: str
    reason: str
    latched: bool
    buttons: int
    periods: int
    received: int
    late: int
    rejected: int
    readings: list[bytes]  # q, dq, tau, imu, wrench, axes
    command: bytes
    lift: float | None
    other_sensors: bytes = b""  # the rest of its vector of sensors, after `imu` and `wrench`


class RawFrame(Answer, tag="frame"):
    """The answer to Look, before the client decodes it into a `Frame`."""

    health: Health
    robots: list[RobotState]
    faults: list[tuple[int, str]]
    world: list[bytes] | None


class Reaction(Packet, tag="reaction", omit_defaults=False):
    """What a hand felt in the last step, in world axes."""

    hand: int
    seq: int
    time: float
    force: tuple[float, float, float]
    torque: tuple[float, float, float]  # about `position`
    position: tuple[float, float, float]  # of the point that is held, or of the probe's centre
    orientation: tuple[float, float, float, float]  # of the link that is held


class Released(Packet, tag="released"):
    """The run has made a hand let go."""

    hand: int
    reason: str  # "silence" or "reset"


class Verdict(Packet, tag="verdict"):
    """It follows the run's bye. The keys are those of the report."""

    passed: bool
    end_reason: str
    failures: list[str]
    chain: list[dict[str, Any]]


FromRun = (
    Here
    | RobotStatus
    | Welcome
    | Done
    | Refusal
    | Chunk
    | History
    | RawFrame
    | Reaction
    | Released
    | Bye
    | Verdict
)

_to_run = msgspec.msgpack.Decoder(ToRun)
_from_run = msgspec.msgpack.Decoder(FromRun)


def decode_to_run(data: bytes | memoryview) -> ToRun:
    if len(data) > MAX_BYTES:
        raise PacketError("too-large", f"a packet of {len(data)} bytes is over the limit of 16 KiB")
    packet: ToRun = _decode(_to_run, data)
    return packet


def decode_from_run(data: bytes) -> FromRun:
    packet: FromRun = _decode(_from_run, data)
    return packet


def _decode(decoder: "msgspec.msgpack.Decoder[Any]", data: bytes | memoryview) -> Any:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise PacketError("malformed", str(error)[:200]) from None


def name_of(kind: type[Packet]) -> str:
    """The `type` that this kind of packet has on the wire."""
    return str(kind.__struct_config__.tag)
