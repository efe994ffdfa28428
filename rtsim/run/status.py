"""The live status line. A process of its own draws it, so that a blocked terminal cannot stall a tick."""

import contextlib
import os
import struct
import sys
from typing import NamedTuple

from rtsim.base.processes import RecordSink, newest_records

_RECORD = struct.Struct("=16s4d4q")
_SECONDS_BETWEEN_UPDATES = 0.2
_ERASE_LINE = "\r\x1b[K"


class Progress(NamedTuple):
    """What the line shows."""

    mode: bytes
    duration: float  # zero if there is none
    sim_time: float
    wall_time: float
    worst_lateness: float
    overruns: int
    received: int
    late: int
    rejected: int


class StatusLine(RecordSink):
    """The loop's end of it."""

    def __init__(self) -> None:
        super().__init__(__name__, _RECORD, 1.0)
        self._next_update = 0.0

    def is_due(self, now: float) -> bool:
        return now >= self._next_update

    def show(self, progress: Progress, now: float) -> None:
        self._next_update = now + _SECONDS_BETWEEN_UPDATES
        self.send(progress)


def describe(progress: Progress) -> str:
    """The text of the line."""
    mode = progress.mode.rstrip(b"\0").decode()
    if progress.wall_time <= 0:
        return "waiting for the first command"
    total = f"/{progress.duration:g}" if progress.duration else ""
    return (
        f"{progress.sim_time:.1f}{total} s  {mode}  {progress.sim_time / progress.wall_time:.2f}x  "
        f"commands {progress.received} ({progress.late} late, {progress.rejected} rejected)  "
        f"overruns {progress.overruns}  worst lateness {progress.worst_lateness * 1e6:.0f} us"
    )


def _draw_until_input_ends() -> None:
    terminal = sys.stderr.fileno()
    for record in newest_records(_RECORD):
        line = describe(Progress(*record))
        width = os.get_terminal_size(terminal).columns or 80
        # The cursor goes back to the margin, so that a controller's own output overwrites the line.
        os.write(terminal, f"{_ERASE_LINE}{line[: width - 1]}\r".encode())
    os.write(terminal, _ERASE_LINE.encode())


if __name__ == "__main__":
    with contextlib.suppress(OSError):  # the terminal has hung up
        _draw_until_input_ends()
