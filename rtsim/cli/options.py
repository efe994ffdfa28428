"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rtsim.protocol.endpoints import DEFAULT_ENDPOINT
from rtsim.tick.timing import Overrun

_KEYS = "Keys"
_TIMING = "Timing"
_VENDOR = "As a real robot"
Endpoint = Annotated[
    str | None,
    Option(metavar="E", help=f"ZeroMQ address. Default: $RTSIM_ENDPOINT, else {DEFAULT_ENDPOINT}."),
]
Duration = Annotated[
    float | None,
    Option(metavar="S", help="Simulated seconds from the first command. Default: until interrupted."),
]
ReportFile = Annotated[Path | None, Option(metavar="FILE", help="Write the JSON report here.")]
HtmlFile = Annotated[Path | None, Option(metavar="FILE", help="Write a report for people here.")]
JunitFile = Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML here.")]
Timeout = Annotated[
    float, Option(metavar="S", help="Fail if the program of --controller is silent for this long.")
]
Lockstep = Annotated[
    bool, Option("--lockstep", help="No clock: wait for each answer.", rich_help_panel=_TIMING)
]
Speed = Annotated[
    float | None,
    Option(metavar="X", help="Simulated seconds for each wall second. Default: 1.", rich_help_panel=_TIMING),
]
OverrunPolicy = Annotated[
    Overrun, Option(help="What to do when a tick ends after the next was due.", rich_help_panel=_TIMING)
]
Spin = Annotated[
    float,
    Option(
        metavar="S",
        help="Stay awake this long before each tick and for each answer. 0 saves the most CPU.",
        rich_help_panel=_TIMING,
    ),
]
Transport = Annotated[
    str | None,
    Option(metavar="WIRE", help="zmq or memory: what the client of --controller is told to ask for."),
]
Priority = Annotated[
    int | None,
    Option(metavar="N", min=1, max=99, help="Run the loop under SCHED_FIFO.", rich_help_panel=_TIMING),
]
Cpu = Annotated[
    int | None,
    Option(metavar="N", min=0, max=8191, help="Pin the loop to this CPU.", rich_help_panel=_TIMING),
]
LockMemory = Annotated[
    bool, Option("--lock-memory", help="Keep the process's memory in RAM.", rich_help_panel=_TIMING)
]
ChannelAddress = Annotated[
    str | None,
    Option(metavar="E", help="The interaction channel's address. Default: a free one, on this machine."),
]
Interactive = Annotated[
    bool, Option("--interactive", help="Let viewers and devices push, grab, pause and reset, not only watch.")
]
Key = Annotated[
    Path | None,
    Option(metavar="FILE", help="The robot's secret key. It needs --allow.", rich_help_panel=_KEYS),
]
Allow = Annotated[
    list[Path] | None,
    Option(
        metavar="PATH",
        help="A public key that may connect, or a folder of them. Repeatable.",
        rich_help_panel=_KEYS,
    ),
]
Insecure = Annotated[
    bool, Option("--insecure", help="Admit anyone, from anywhere, without keys.", rich_help_panel=_KEYS)
]
OwnKey = Annotated[
    Path | None, Option(metavar="FILE", help="Your secret key. Default: $RTSIM_KEY.", rich_help_panel=_KEYS)
]
RobotKey = Annotated[
    Path | None,
    Option(metavar="FILE", help="The robot's public key. Default: $RTSIM_ROBOT_KEY.", rich_help_panel=_KEYS),
]
As = Annotated[
    str | None,
    Option("--as", metavar="KIND", help="Speak this real robot's own interface.", rich_help_panel=_VENDOR),
]
Interface = Annotated[
    str | None, Option(metavar="IF", help="Its interface, address or port.", rich_help_panel=_VENDOR)
]
Domain = Annotated[int | None, Option(metavar="N", help="Its DDS domain.", rich_help_panel=_VENDOR)]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="This kind's settings, in TOML.", rich_help_panel=_VENDOR)
]
IgnoreCrc = Annotated[
    bool, Option("--ignore-crc", help="Obey commands whose CRC is wrong.", rich_help_panel=_VENDOR)
]
Shared = Annotated[
    bool,
    Option(
        "--shared",
        help="Use this machine's own network and ports, where a real robot may be, one run at a time.",
        rich_help_panel=_VENDOR,
    ),
]
