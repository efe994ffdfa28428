"""All that the tick reads and writes. Each record lists its constants, its state, then its scratch.

An array of one record or none stands for a part that is optional, or that outlives the loop.
"""

from rtsim.compiler.records import Array, Grid
from rtsim.tick.compiled.checks import Checks
from rtsim.tick.compiled.decoding import Decoder
from rtsim.tick.compiled.latency import Histogram
from rtsim.tick.compiled.limits import LimitCheck
from rtsim.tick.compiled.network import Network
from rtsim.tick.compiled.pace import Pace, Pacer
from rtsim.tick.compiled.refusals import Refusal
from rtsim.tick.compiled.remote import Remote
from rtsim.tick.compiled.spans import Ring, Span

NONE = -1
OWN = -2  # in place of a seq: a command of an emulated robot's firmware
WAITING, ACTIVE, SAFE = range(3)
# Why a robot is in safe mode. A real robot's troubles are numbered on from here.
REASONS = ("", "bye", "crash", "watchdog", "limit", "stop", "end", "position-only")
NO_REASON, BYE, CRASH, WATCHDOG, LIMIT, STOP, END, POSITION_ONLY = range(len(REASONS))

DEADLINES, LOCKSTEP, NO_CLOCK = range(3)  # what a tick waits for
CATCH_UP, SLIP, ABORT = range(3)
PORT, FOREIGN, CALLER = range(3)  # commands come by rtsim's protocol, by another, or as requests

# Why a loop has ended
(
    GOING_ON,
    BY_DURATION,
    BY_CHECK,
    BY_OVERRUN,
    BY_FALL,
    BY_UNSOUNDNESS,
    BY_SAFE_MODE,
    BY_BYE,
    BY_DISCONNECTION,
    BY_PLANT,
    BY_BACKLOG,
    BY_PYTHON,
) = range(12)
FOUND_FALL, FOUND_UNSOUNDNESS = 1, 2  # bits of `Plant.found_at`


class Word:
    """One that two threads share."""

    value: int


class Timespec:
    seconds: int
    nanoseconds: int


class System:
    """The addresses of C functions."""

    clock_gettime: int
    ppoll: int
    sched_yield: int
    read: int
    write: int
    send: int
    zmq_send: int
    zmq_errno: int
    zmq_msg_init: int
    zmq_msg_recv: int
    zmq_msg_more: int
    zmq_msg_get: int
    zmq_msg_data: int
    zmq_msg_size: int
    python: int  # for a plant, a source or a clock that is written in Python

    time: Timespec
    scratch: Array[int]
    polled: Array[int]  # struct pollfd


class Safety:
    mode: int
    reason: int
    is_latched: bool  # in safe mode until an operator re-arms
    was_driven: bool
    was_rearmed: bool
    is_passive: bool  # the command in force only damps, and needs no watchdog
    tick: int
    safe_since: int
    fair_ticks: float  # the watchdog's own clock: ticks in which the controller could have answered
    fed_at: float
    rearms: int
    seen_buttons: int
    seen_trouble: int


class Controller:
    """The last peer whose hello was accepted. It gets sensor packets even once it no longer drives."""

    number: int  # of hellos so far
    connection: int  # of peers so far
    period: int
    hello_time: float
    rearms: int  # before its hello
    next_seq: int
    is_open: bool
    has_commanded: bool
    has_timed_out: bool
    has_said_bye: bool
    owes_answer: bool
    commands: int
    unanswered: int  # sensor packets since its last command
    max_unanswered: int  # of those that a command has ended: what is usual for this controller
    lost_at: int  # the tick on which its connection was seen to be closed while it drove, or NONE
    refused_until: int  # the end of its last refusal in the ring of events
    errors_since: float
    errors: Array[int]  # by code, in the present second


class SharedMemory:
    address: int  # zero if there is none
    doorbell: int
    command_at: int
    hellos: int
    seen: int  # the counter of the last command frame that was read


class Wire:
    socket: int
    descriptor: int
    accounts: Grid[int]  # by descriptor
    is_mid_message: Array[int]
    sensor_packet: int  # an address; the keys and sizes of its arrays are in place
    array_places: Array[int]  # in that packet, for each of `Robot.readings`
    arrays_end: int
    scratch: int  # room for a command frame, or a pong
    sender: int  # two zmq_msg_t
    message: int

    peer: int  # the address of the controller's name
    peer_size: int
    memory: SharedMemory
    offered: SharedMemory  # by Python, with the next hello
    decoder: Decoder


class SentPacket:
    successor: int  # its seq plus one, so that zero means none
    wall_time: float
    fair_ticks: float
    was_overtaken: bool


class Counts:
    received: int
    rejected: int
    late: int
    heard: int
    periods: int
    watchdog_trips: int
    limit_breaches: int
    latched: int  # commands of another protocol that came while it was


class Success:
    """The share of the controller's last periods in which a valid command arrived."""

    rate: float
    periods: int
    received: int
    count: int
    misses: int
    missed: Array[int]


class Status:
    """As a recording has it for each tick."""

    ack: int
    mode: int
    buttons: int
    inputs: int


class Bridged:
    """Of a simulated robot with a `family`. Arrays have the driven joints, and then the held ones."""

    q: Array[float]
    hold_kp: Array[float]
    hold_kd: Array[float]
    safe_kp: Array[float]
    safe_kd: Array[float]
    is_position_only: bool


class Robot:
    number: int
    source: int
    is_simulated: bool
    always_latches: bool  # every safe mode needs a re-arm
    cycle: int  # ticks. On the wire, seq counts these.
    bridged: Array[Bridged]
    is_read_only: bool
    watchdog_ticks: float
    stop_mask: int
    rearm_mask: int
    safe_kp: Array[float]
    safe_kd: Array[float]
    q: Array[float]
    readings: Array[Span]
    drives: int  # the address of the physics' commands, or zero if Python drives the robot
    drive_stride: int
    frame_bytes: int

    buttons: int
    trouble: int  # a reason
    stops: int  # also those that found it latched. No re-arm counts that was read before the last.
    safety: Safety
    command: Grid[float]  # the one in force
    limits: Array[LimitCheck]
    remote: Array[Remote]
    network: Array[Network]
    controller: Controller
    sent: Array[SentPacket]
    newest: int  # the seq of the newest packet sent
    sent_at: float
    reset_at: int  # the last seq of earlier episodes
    ack: int
    ack_round_trip: float
    counts: Counts
    round_trip: Histogram
    success: Success

    # For a recording, since the last step
    is_newly_driven: bool
    is_overruled: bool  # safety has replaced a command that never acted, which is then in `overruled`
    overruled: Grid[float]
    inputs: int
    answers: Array[int]  # a ring of the packets that have been answered, also by commands that never arrive
    answer_count: int
    status: Status

    wire: Wire
    frame: int  # the address of a sensor frame, laid out as in shared memory
    incoming: Grid[float]
    refusal: Refusal


class Plant:
    step: int  # the address of the physics, or zero if Python steps
    worlds: Array[int]
    look: int  # a stage that looks for falls and unsound physics, and its argument
    monitor: int
    look_period: int
    found_at: int


class Stamp:
    """As a recording has it for each tick."""

    index: int
    episode: int
    tick: int
    seq: int
    overruns: int
    wall_time: float
    lateness: float
    step: float
    fair_share: float


class Recording:
    ring: Ring
    segment_ticks: int
    tick_spans: Array[Span]
    checkpoint_spans: Array[Span]

    may_wait: bool  # there is no clock to keep, so Python waits for the recorder
    origin: int  # the index of this episode's time 0
    started: float
    next_segment: int
    ticks: int
    has_gap: bool
    dropped: int  # ticks of the gap that is open
    stamp: Stamp


class Event:
    robot: int
    tick: int  # safety's
    booked: int  # the last tick that a recording has, or NONE before the first command
    has_commanded: int
    code: int
    number: int
    size: int
    value: float
    bound: float


class Request:
    """Python fills it in and raises `Tick.asked`. The tick carries it out between two steps."""

    kind: int
    robot: int
    number: int
    flag: bool
    value: float
    data: int
    size: int
    peer: int
    peer_size: int
    writes: int  # each an address, a size and the bytes; they are made first
    writes_size: int
    spans: Array[Span]
    target: int

    result: int
    tick: int  # on which it was served


class Tick:
    dt: float
    waits_for: int
    on_overrun: int
    spin: float  # seconds for which it stays awake before a deadline, and for an answer
    is_real: bool  # a real robot does not wait, so missed ticks are skipped
    has_python_clock: bool
    ends_at_a_fall: bool
    aftermath_ticks: int  # from a fall or a safe mode to the end, or NONE
    system: System
    reasons: int  # the address of their texts, each a length and its bytes
    plant: Plant
    robots: Array[Robot]
    checks: Array[Checks]
    recording: Array[Recording]

    # Between it and Python
    is_threaded: bool
    bells: Array[int]  # descriptors: one wakes the tick, one tells of a served request, one calls Python
    request: Request
    asked: Word
    served: Word
    settled: Word  # `booked`, for Python to read
    events: Ring
    event: Event
    watched: Array[Span]  # Python gets a copy of them after each tick
    calls_each_tick: bool
    needs_python: bool
    next_tend: float
    halts: bool
    python_seconds: float  # to and from a clock in Python

    end: int
    end_code: int
    end_figure: float
    is_closed: bool  # the run is over, and no command is put in force any more
    episode: int
    seq: int
    tick: int  # more than the steps taken, where a real robot's were skipped
    booked: int
    last_tick: float
    ticks_to_go: float  # until it pauses
    has_begun: bool
    began_at: float
    findings: int
    aftermath: int  # the end that is to come, its code and its tick
    aftermath_code: int
    aftermath_tick: int

    pacer: Pacer
    pace: Pace
    has_lost_pace: bool
    restarts_clock: bool
    next_yield: float
    is_waiting: bool
    was_behind: bool
    is_paused: bool
    paused_at: float
    tick_start: float
    taken: float
    late_by: float
    fair_share: float  # how much of this tick counts against the watchdog

    steps: int
    overruns: int
    wall_time: float
    lateness: Histogram
    step_time: Histogram
