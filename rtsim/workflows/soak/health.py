"""Whether memory grew or round trips lengthened, from the monitor's log."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtsim.base.arrays import Array
from rtsim.run.report import Report
from rtsim.workflows.soak.monitor import COLUMNS

_MIN_SAMPLES = 20
_MIN_SLOWDOWN_US = 100.0
_MAX_REPORTED_SAMPLES = 300


@dataclass(frozen=True)
class Tolerances:
    warm_up: float  # seconds on the wall clock
    growth: float  # MB
    slowdown: float  # a factor

    @property
    def seconds_between_samples(self) -> float:
        return min(max(self.warm_up / 20, 0.05), 1.0)


def read_log(path: Path) -> Array:
    """A row for each sample. A full disk may have cut the last one short."""
    try:
        lines = path.read_text().split("\n")[1:-1]
    except OSError:
        lines = []
    return np.array(list(csv.reader(lines)), float).reshape(-1, len(COLUMNS))


def judge_health(log: Array, tolerances: Tolerances) -> tuple[Report, list[str]]:
    """The report's `health`, and its failures. Each episode has a controller process of its own."""
    wall_time, _, episode, simulator, controller, round_trip = log.T

    def growth(first: float, last: float) -> float:
        return last - first - tolerances.growth

    def slowdown(first: float, last: float) -> float:
        return last - max(first * tolerances.slowdown, first + _MIN_SLOWDOWN_US)

    watched = {
        "rtsim_memory": ("the memory of rtsim", "MB", simulator, np.zeros_like(episode), growth),
        "controller_memory": ("the memory of the controller", "MB", controller, episode, growth),
        "round_trip": ("the round trip", "us", round_trip, episode, slowdown),
    }
    health = {
        key: {"name": name, "unit": unit, **_trend(wall_time, values, lives, tolerances.warm_up, excess)}
        for key, (name, unit, values, lives, excess) in watched.items()
    }
    failures = [
        "{name} grew from {first:.1f} to {last:.1f} {unit} in {seconds:.0f} s".format(**trend)
        for trend in health.values()
        if not trend["passed"]
    ]
    return health, failures


def _trend(
    times: Array, values: Array, lives: Array, warm_up: float, excess: Callable[[float, float], float]
) -> Report:
    """Of the worst life: the medians of its first and last tenth, so that no brief swing counts."""
    times, values, lives = (column[values > 0] for column in (times, values, lives))
    found = []
    for life in np.split(np.arange(len(lives)), np.flatnonzero(np.diff(lives)) + 1):
        warm = life[times[life] >= times[life[:1]] + warm_up]
        if len(warm) >= _MIN_SAMPLES:
            tenth = max(len(warm) // 10, 5)
            first, last = (float(np.median(values[part])) for part in (warm[:tenth], warm[-tenth:]))
            found.append((excess(first, last), first, last, float(times[warm[-1]] - times[warm[0]])))
    worst = max(found, default=(0.0, None, None, None))
    groups = (
        np.array_split(np.c_[times, values], min(len(times), _MAX_REPORTED_SAMPLES)) if len(times) else []
    )
    return {
        "passed": worst[0] <= 0,
        "judged": bool(found),
        **dict(zip(("first", "last", "seconds"), worst[1:], strict=True)),
        "samples": [np.median(group, axis=0).round(3).tolist() for group in groups],
    }
