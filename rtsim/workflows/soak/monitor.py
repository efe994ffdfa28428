"""A process beside a soak. It logs the memory of the others and draws the progress bar, so no tick waits."""

import contextlib
import os
import struct
import sys
import time
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import psutil
from rich import progress
from rich.console import Console

from rtsim.base.processes import RecordSink, newest_records

COLUMNS = ("wall_time", "sim_time", "episode", "rtsim_mb", "controller_mb", "round_trip_us")
_RECORD = struct.Struct("=3d3q")
_SECONDS_TO_FINISH = 10.0
_SECONDS_BETWEEN_LINES = 60.0
_SAMPLES_BETWEEN_SEARCHES = 10


class Sample(NamedTuple):
    wall_time: float
    sim_time: float
    round_trip: float
    episode: int
    failures: int
    controller: int  # its process id, or 0


class Monitor(RecordSink):
    """It is sent `Sample`s."""

    def __init__(self, log: Path, duration: float | None) -> None:
        super().__init__(__name__, _RECORD, _SECONDS_TO_FINISH, log, duration or 0.0)

    @property
    def has_failed(self) -> bool:
        return bool(self.process.returncode)


def _family(pid: int) -> list[psutil.Process]:
    """A controller may be a script that starts the real one."""
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.Error:
        return []


def _megabytes(processes: list[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6


class _Display:
    """A bar on a terminal, and elsewhere a line now and then."""

    def __init__(self, duration: float | None) -> None:
        self._console, self._duration = Console(stderr=True, highlight=False), duration
        left = [progress.TaskProgressColumn(), progress.TimeRemainingColumn(), progress.TextColumn("left")]
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(bar_width=None),
            *(left if duration else ()),
            console=self._console,
            auto_refresh=False,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("waiting for the first command", total=duration)
        self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

    def show(self, sample: Sample) -> None:
        text = (
            f"{timedelta(seconds=int(sample.sim_time))}, episode {sample.episode}, {sample.failures} failed"
        )
        self.bar.update(self._task, description=text, completed=sample.sim_time, refresh=True)
        if not self._console.is_terminal and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            left = self.bar.tasks[0].time_remaining
            self._console.out(f"rtsim: {text}" + (f", {timedelta(seconds=left)} left" if left else ""))


def _watch(log: Path, duration: float | None) -> None:
    os.nice(10)
    simulator, display = [psutil.Process(os.getppid())], _Display(duration)
    controller: list[psutil.Process] = []
    with log.open("w", buffering=1) as file:
        print(*COLUMNS, sep=",", file=file)
        for count, sample in enumerate(map(Sample._make, newest_records(_RECORD))):
            is_known = bool(controller) and controller[0].pid == sample.controller
            if sample.controller and not (is_known and count % _SAMPLES_BETWEEN_SEARCHES):
                controller = _family(sample.controller)
            figures = _megabytes(simulator), _megabytes(controller), sample.round_trip * 1e6
            times = f"{sample.wall_time:.3f},{sample.sim_time:.3f},{sample.episode}"
            print(times, *(f"{figure:.3f}" for figure in figures), sep=",", file=file)
            with contextlib.suppress(OSError, SystemExit):  # the soak may outlive its terminal
                if not display.bar.disable:
                    display.bar.start()
                display.show(sample)
    with contextlib.suppress(OSError, SystemExit):
        display.bar.stop()


if __name__ == "__main__":
    try:
        _watch(Path(sys.argv[1]), float(sys.argv[2]) or None)
    except (OSError, psutil.Error):
        os._exit(1)
    os._exit(0)  # a flush to a terminal that is gone would alter the status
