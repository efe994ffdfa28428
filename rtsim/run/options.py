"""How a run is to be made. What a user can get wrong is refused here, in the words of the command line."""

import math
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rtsim.base.errors import UsageError
from rtsim.protocol.endpoints import ANY_FREE_PORT, TRANSPORT_VARIABLE, TRANSPORTS
from rtsim.protocol.keys import Access
from rtsim.recording.settings import RecordingSettings
from rtsim.run.files import check_writable
from rtsim.run.outputs import Outputs
from rtsim.tick.clock import SPIN_SECONDS
from rtsim.tick.realtime import RealTime
from rtsim.tick.timing import Overrun, Timing

DEFAULT_TIMEOUT = 60.0
MAX_BLACK_BOX_SECONDS = 60.0  # they are held in memory, and written at once while the ring fills


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """All that a `Run` is told, apart from what it serves."""

    endpoint: str = ANY_FREE_PORT
    timing: Timing = field(default_factory=Timing)
    real_time: RealTime = field(default_factory=RealTime)
    access: Access = field(default_factory=Access)
    controller: Sequence[str] | None = None  # a program to start for each episode
    transport: str | None = None  # the wire that its client is told to ask for
    controller_log: Path | None = None  # where its output goes, if not to ours
    timeout: float = DEFAULT_TIMEOUT  # seconds for which that program may be silent
    recording: RecordingSettings | None = None
    outputs: Outputs = field(default_factory=Outputs)
    has_channel: bool = True
    channel: str | None = None  # its address; by default a free one on this machine
    interactive: bool = False  # whether the channel takes more than the stop
    view: socket.socket | None = None  # where the view is to be served
    quiet: bool = False  # it does not say where it serves
    status_line: bool = False  # on a terminal


def timing(
    duration: float | None, lockstep: bool, speed: float | None, overrun: Overrun, spin: float = SPIN_SECONDS
) -> Timing:
    """From --duration, --lockstep, --speed, --overrun and --spin."""
    if not 0 <= spin <= 1:
        raise UsageError(f"--spin must be from 0 to 1 s, not {spin:g}")
    for option, value in (("--duration", duration), ("--speed", speed)):
        if value is not None and not 0 < value < math.inf:
            raise UsageError(f"{option} must be a finite number above zero, not {value:g}")
    if lockstep and (speed is not None or overrun is not Overrun.CATCH_UP):
        raise UsageError("--lockstep has no clock, so it takes neither --speed nor --overrun")
    return Timing(duration, lockstep, speed or 1.0, overrun, spin=spin)


def transport_of(wire: str | None, controller: object) -> str | None:
    """From --transport."""
    if wire is not None and wire not in TRANSPORTS:
        raise UsageError(f"--transport must be zmq or memory, not {wire!r}")
    if wire is not None and controller is None:
        raise UsageError(f"--transport goes with --controller; for any other, set ${TRANSPORT_VARIABLE}")
    return wire


def timeout_of(seconds: float) -> float:
    """From --timeout."""
    if not seconds > 0:
        raise UsageError(f"--timeout must be a number above zero, not {seconds:g}")
    return seconds


def recording(path: Path | None, cap: float | None, black_box: float | None) -> RecordingSettings | None:
    """From --record, --record-cap and --black-box."""
    if path is None:
        if cap is not None or black_box is not None:
            raise UsageError("--record-cap and --black-box go with --record")
        return None
    if cap is not None and not 0 < cap * 1e6 < math.inf:
        raise UsageError(f"--record-cap must be a finite number above zero, not {cap:g}")
    if black_box is not None and not 0 < black_box <= MAX_BLACK_BOX_SECONDS:
        raise UsageError(
            f"--black-box must be above 0 and at most {MAX_BLACK_BOX_SECONDS:g}, not {black_box:g}"
        )
    settings = RecordingSettings(path, None if cap is None else round(cap * 1e6), black_box)
    check_writable(path, "--record")
    settings.check()
    return settings
