"""Counts and latencies of a run, in memory that does not grow."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:  # a report has no use for Numba
    from rtsim.tick.checks.judge import Checks
    from rtsim.tick.network import Network

MAX_NOTES = 1000

_BINS_PER_DECADE = 10
_MIN_BIN_NS = 100
_MAX_EVENTS = 100
_MAX_FAILURES = 5
_PERCENTILES = {"p50": 50.0, "p99": 99.0, "p999": 99.9}


class Failure(NamedTuple):
    """Something that fails a run. They sort in the order in which they happened."""

    episode: int
    time: float
    kind: str
    sentence: str


class Finding(NamedTuple):
    """A failure as a back end sees it, which knows nothing of episodes."""

    kind: str
    sentence: str
    robot: str = ""


class Latency:
    """A distribution of durations, to three digits, from a nanosecond to a day.

    The tick counts them. A duration's bin is its float without the last SHIFT bits, less FIRST_BIN.
    """

    SHIFT = 42
    FIRST_BIN, END_BIN = (np.array([2.0**-30, 2.0**17]).view(np.int64) >> SHIFT).tolist()

    def __init__(self) -> None:
        self.counts = np.zeros(self.END_BIN - self.FIRST_BIN, np.int64)
        self.longest = self.last = 0.0

    def include(self, other: "Latency") -> None:
        """Add all of another distribution's samples to this one."""
        self.counts += other.counts
        self.longest = max(self.longest, other.longest)

    def _found(self) -> tuple[list[float], list[int]]:
        """The bins that hold a sample: where each begins, in microseconds, and its count."""
        bins = np.flatnonzero(self.counts)
        starts = ((bins + self.FIRST_BIN) << self.SHIFT).view(np.float64)
        return (1e6 * starts * (bins > 0)).tolist(), self.counts[bins].tolist()

    def microseconds(self) -> dict[str, float]:
        """Percentiles and the maximum, which are all zero if nothing was recorded."""
        starts, counts = self._found()
        ranks = np.searchsorted(
            np.cumsum(counts), [sum(counts) * each / 100 for each in _PERCENTILES.values()]
        )
        found = [round(starts[rank], 3) if starts else 0.0 for rank in ranks]
        return dict(zip(_PERCENTILES, found, strict=True)) | {"max": round(self.longest * 1e6, 3)}

    def bins(self) -> tuple[list[float], list[int]]:
        """Edges in microseconds, evenly spaced on a logarithmic axis, and the counts between them."""
        counts = Counter[int]()
        for start, count in zip(*self._found(), strict=True):
            counts[int(math.log10(max(1e3 * start, _MIN_BIN_NS)) * _BINS_PER_DECADE)] += count
        edges = range(min(counts), max(counts) + 2)
        return [10 ** (edge / _BINS_PER_DECADE - 3) for edge in edges], [counts[edge] for edge in edges[:-1]]


@dataclass
class RobotStatistics:
    """The counts of one robot's exchange with its controllers."""

    received: int = 0
    rejected: int = 0
    late: int = 0
    heard: int = 0  # commands that came, whether or not they were taken
    periods: int = 0  # of the controller: sensor packets that were due, sent or lost
    watchdog_trips: int = 0
    limit_breaches: int = 0
    round_trip: Latency = field(default_factory=Latency)
    events: list[dict[str, object]] = field(default_factory=list)  # the first changes of safe mode
    failures: list[Failure] = field(default_factory=list)  # the first few of each kind
    fell_at: float | None = None
    network: "Network | None" = None
    transport: str | None = None  # that of the last controller
    causes: Counter[str] = field(default_factory=Counter)  # an emulation's counts of odd commands
    episode: int = 0  # resets so far
    listener: Callable[[str, dict[str, object]], None] | None = None  # it hears of every event

    on_failure: Callable[[str], None] | None = None  # it hears of those that are no event

    def note(self, time: float, event: str, **details: object) -> None:
        """Record a change of safe mode. The report keeps only the first ones."""
        if self.listener is not None:
            self.listener(event, details)
        if len(self.events) < _MAX_EVENTS:
            episode = {"episode": self.episode} if self.episode else {}
            self.events.append({"time": time, "event": event, **episode, **details})

    def fail(self, time: float, kind: str, sentence: str) -> bool:
        """Return whether it is the first of its kind."""
        earlier = sum(each.kind == kind for each in self.failures)
        if earlier < _MAX_FAILURES:
            self.failures.append(Failure(self.episode, time, kind, sentence))
        return not earlier

    def has_failed(self, kind: str) -> bool:
        return any(each.kind == kind for each in self.failures)

    @staticmethod
    def total(robots: Iterable["RobotStatistics"]) -> "RobotStatistics":
        """The sums of the counts and the round trips of several robots, without their events."""
        total = RobotStatistics()
        for robot in robots:
            total.received += robot.received
            total.rejected += robot.rejected
            total.late += robot.late
            total.watchdog_trips += robot.watchdog_trips
            total.limit_breaches += robot.limit_breaches
            total.transport = robot.transport or total.transport
            total.causes.update(robot.causes)
            total.round_trip.include(robot.round_trip)
        return total


@dataclass
class RunStatistics:
    """Everything here is counted from the first command."""

    ticks: int = 0
    sim_time: float = 0.0
    wall_time: float = 0.0
    overruns: int = 0
    lateness: Latency = field(default_factory=Latency)
    step: Latency = field(default_factory=Latency)
    robots: dict[str, RobotStatistics] = field(default_factory=dict)
    checks: "Checks | None" = None
    earlier_ticks: int = 0  # before the last reset
    resets: list[float] = field(default_factory=list)  # the `sim_time` of each
    failures: list[Failure] = field(default_factory=list)  # those that are not of one robot's exchange
    interactions: Counter[str] = field(default_factory=Counter)
    notes: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=MAX_NOTES))  # the latest
    noted: int = 0  # how many there have been

    def note(self, time: float, keys: dict[str, Any]) -> None:
        """Keep an action or a fall, with its `type` among the keys, to explain a failure by."""
        self.notes.append({**keys, "episode": len(self.resets), "time": time})
        self.noted += 1
