"""Each maker's frames, ranges, registers and fault codes, from its manuals and its own sample programs.

A request is a command, enable, disable, clear, zero, poll, faults, read, write, save or identify, or else
other_mode, which is not emulated. Its field `id` is the drive's. A reply is `state` unless the table has one
under the request's name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rtsim.hardware.mit_can.frames import Layout, Ranges

TIMEOUT_UNIT = 50e-6  # seconds, for both makers
TIMED_OUT, OVERHEATED = "timeout", "overtemperature"


@dataclass(frozen=True, kw_only=True)
class Protocol:
    requests: Sequence[tuple[str, Layout]]  # the first that matches counts
    replies: Mapping[str, Layout]
    registers: Mapping[str, int]  # `mode` and `timeout` are integers; `q`, `dq` and `tau` are ranges
    mit_mode: int  # the value of `mode`
    enabled: int = 0  # the state's `status` while a drive runs
    faults: Mapping[str, int] = field(default_factory=dict)  # its `status` after each
    degrees_per_unit: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Maker:
    protocols: Sequence[Protocol]  # the bridge speaks the first, which is the factory's
    models: Mapping[str, Ranges]  # the first is the default
    reply_offset: int | None  # from a drive's ID to that of its replies, by default; None if all share HOST
    hottest: float  # the winding's temperature at which a drive stops, in °C


HOST = 0xFD

_COMMAND = Layout("id:11", "q:16 dq:12 kp:12 kd:12 tau:12")


def _special(last: str, before_last: str = "FF") -> Layout:
    return Layout("id:11", f"FF FF FF FF FF FF {before_last} {last}")


_SPECIAL = [
    ("enable", _special("FC")),
    ("disable", _special("FD")),
    ("zero", _special("FE")),
    ("clear", _special("FB")),
]

_DAMIAO = Protocol(
    requests=[
        ("poll", Layout("7FF:11", "id<16 CC _:40")),
        ("read", Layout("7FF:11", "id<16 33 register:8 _:32")),
        ("write", Layout("7FF:11", "id<16 55 register:8 value<32")),
        ("save", Layout("7FF:11", "id<16 AA _:40")),
        *_SPECIAL,
        ("command", _COMMAND),
        *(("other_mode", Layout(f"{mode}:3 id:8", "_:64")) for mode in (1, 2, 3)),
    ],
    replies={
        "read": Layout("host:11", "id<16 33 register:8 value<32"),
        "write": Layout("host:11", "id<16 55 register:8 value<32"),
        "save": Layout("host:11", "id<16 AA 01 _:32"),
        "state": Layout("host:11", "status:4 id:4 q:16 dq:12 tau:12 board:8 winding:8"),
    },
    registers={
        "reply_id": 7,
        "id": 8,
        "timeout": 9,
        "mode": 10,
        "q": 21,
        "dq": 22,
        "tau": 23,
        "position": 80,
    },
    mit_mode=1,
    enabled=1,
    faults={
        "overvoltage": 0x8,
        "undervoltage": 0x9,
        "overcurrent": 0xA,
        "board-overtemperature": 0xB,
        OVERHEATED: 0xC,
        TIMED_OUT: 0xD,
        "overload": 0xE,
    },
)

# RobStride calls it the private protocol. A drive that times out only stops, with no fault.
_ROBSTRIDE = Protocol(
    requests=[
        ("command", Layout("1:5 tau:16 id:8", "q:16 dq:16 kp:16 kd:16")),
        ("identify", Layout("0:5 _:8 host:8 id:8", "_:64")),
        ("enable", Layout("3:5 _:8 host:8 id:8", "_:64")),
        ("clear", Layout("4:5 _:8 host:8 id:8", "01 _:56")),
        ("disable", Layout("4:5 _:8 host:8 id:8", "_:64")),
        ("zero", Layout("6:5 _:8 host:8 id:8", "01 _:56")),
        ("read", Layout("11:5 _:8 host:8 id:8", "register<16 _:48")),
        ("write", Layout("12:5 _:8 host:8 id:8", "register<16 _:16 value<32")),
        ("save", Layout("16:5 _:8 host:8 id:8", "_:64")),
    ],
    replies={
        "identify": Layout("0:5 id:16 FE", "serial:64"),
        "read": Layout("11:5 failed:8 id:8 host:8", "register<16 _:16 value<32"),
        "state": Layout("2:5 status:8 id:8 host:8", "q:16 dq:16 tau:16 winding:16"),
    },
    registers={"mode": 0x7005, "position": 0x7019, "speed": 0x701B, "timeout": 0x7028},
    mit_mode=0,
    enabled=0x80,
    faults={
        "undervoltage": 0x01,
        "overcurrent": 0x02,
        OVERHEATED: 0x04,
        "encoder": 0x08,
        "overload": 0x10,
        "uncalibrated": 0x20,
    },
    degrees_per_unit=0.1,
)

# The one that RobStride calls MIT, to which a drive can be switched. Its state tells of no fault.
_ROBSTRIDE_MIT = Protocol(
    requests=[
        *_SPECIAL,
        ("poll", _special("FC", "00")),  # it selects MIT mode, which is in force
        ("poll", _special("F9", "00")),  # it ends unasked reports, which are off
        ("faults", _special("FB", "_:8")),
        ("other_mode", _special("_:8", "_:8")),
        ("read", Layout("3:3 id:8", "register<16 _:48")),
        ("write", Layout("4:3 id:8", "register<16 _:16 value<32")),
        ("command", _COMMAND),
        *(("other_mode", Layout(f"{mode}:3 id:8", "_:64")) for mode in (1, 2)),
    ],
    replies={
        "faults": Layout("host:11", "id:8 status<32 _:24"),
        "read": Layout("3:3 id:8", "register<16 _:16 value<32"),
        "write": Layout("4:3 id:8", "register<16 _:16 value<32"),
        "state": Layout("host:11", "id:8 q:16 dq:12 tau:12 winding:16"),
    },
    registers=_ROBSTRIDE.registers,
    mit_mode=0,
    faults={OVERHEATED: 1 << 0, "undervoltage": 1 << 2, "uncalibrated": 1 << 7, "overload": 1 << 14},
    degrees_per_unit=0.1,
)

_TWO_TURNS = 12.57

MAKERS = {
    "damiao": Maker(
        protocols=[_DAMIAO],
        models={
            "DM4310": Ranges(12.5, 30, 10),
            "DM4310_48V": Ranges(12.5, 50, 10),
            "DM4340": Ranges(12.5, 8, 28),
            "DM4340_48V": Ranges(12.5, 10, 28),
            "DM6006": Ranges(12.5, 45, 20),
            "DM8006": Ranges(12.5, 45, 40),
            "DM8009": Ranges(12.5, 45, 54),
            "DM10010L": Ranges(12.5, 25, 200),
            "DM10010": Ranges(12.5, 20, 200),
            "DMH3510": Ranges(12.5, 280, 1),
            "DMH6215": Ranges(12.5, 45, 10),
            "DMG6220": Ranges(12.5, 45, 10),
        },
        reply_offset=0x10,
        hottest=100.0,
    ),
    "robstride": Maker(
        protocols=[_ROBSTRIDE, _ROBSTRIDE_MIT],
        models={
            "RS00": Ranges(_TWO_TURNS, 33, 14),
            "RS01": Ranges(_TWO_TURNS, 44, 17),
            "RS02": Ranges(_TWO_TURNS, 44, 17),
            "RS03": Ranges(_TWO_TURNS, 20, 60, 5000, 100),
            "RS04": Ranges(_TWO_TURNS, 15, 120, 5000, 100),
            "RS05": Ranges(_TWO_TURNS, 50, 5.5),
            "RS06": Ranges(_TWO_TURNS, 50, 36, 5000, 100),
        },
        reply_offset=None,
        hottest=135.0,
    ),
}
