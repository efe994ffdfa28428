"""What a long command shows on a terminal."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from rtsim.base.console import note

_SECONDS_BETWEEN_LINES = 10.0


def progress(status: Callable[[], tuple[int, int, str]], stack: ExitStack) -> Callable[[], None]:
    """A bar on a terminal, and else a line now and then."""
    if sys.stderr and sys.stderr.isatty():
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
        bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
        task = stack.enter_context(bar).add_task(status()[2])

        def draw() -> None:
            done, total, text = status()
            bar.update(task, completed=done, total=total, description=text)

        return draw
    last = time.monotonic()

    def write() -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            note(status()[2])

    return write


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Plain text, which is never cut to a terminal's width."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
