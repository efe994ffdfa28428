"""Counts and latencies of a run, in memory that does not grow."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from hdrh.histogram import HdrHistogram

from rtsim.tick.checks.judge import Checks
from rtsim.tick.network import Network

_MAX_NS = 24 * 3600 * 10**9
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
    """A distribution of durations, to three digits."""

    def __init__(self) -> None:
        self._histogram = HdrHistogram(1, _MAX_NS, 3)
        self.longest = self.last = 0.0

    def record(self, seconds: float) -> None:
        self._histogram.record_value(min(int(seconds * 1e9), _MAX_NS))
        self.last = seconds
        if seconds > self.longest:
            self.longest = seconds

    def include(self, other: "Latency") -> None:
        """Add all of another distribution's samples to this one."""
        if other._histogram.get_total_count():
            self._histogram.add(other._histogram)
            self.longest = max(self.longest, other.longest)

    def microseconds(self) -> dict[str, float]:
        """Percentiles and the maximum, which are all zero if nothing was recorded."""
        found = self._histogram.get_percentile_to_value_dict(_PERCENTILES.values()) if self.longest else {}
        longest = round(self.longest * 1e6, 3)
        percentiles = {key: min(found.get(rank, 0) / 1e3, longest) for key, rank in _PERCENTILES.items()}
        return percentiles | {"max": longest}

    def bins(self) -> tuple[list[float], list[int]]:
        """Edges in microseconds, evenly spaced on a logarithmic axis, and the counts between them."""
        counts = Counter[int]()
        for item in self._histogram.get_recorded_iterator():
            decades = math.log10(max(item.value_iterated_to, _MIN_BIN_NS))
            counts[int(decades * _BINS_PER_DECADE)] += item.count_at_value_iterated_to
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
    network: Network | None = None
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
