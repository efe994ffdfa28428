"""Why a run has failed, first cause first. A run with no such sentence has passed."""

from collections.abc import Iterator, Sequence

from rtsim.tick.statistics import Failure, RunStatistics
from rtsim.tick.timing import End

# The ends that need no word of how early they came
_NOT_EARLY = ("duration", "overrun", "check", "fall")
_WHY_NO_TICK = {
    "controller-exit": "the controller's program ended before its first command",
    "bye": "the controller said bye before its first command",
    "disconnected": "the controller disconnected before its first command",
}


def failures_of(
    end: End, duration: float | None, statistics: RunStatistics, of_backend: Sequence[str]
) -> list[str]:
    """`of_backend` are those that the back end found when it closed."""
    sentences = [each.sentence for each in timed_failures(end, statistics)]
    if not statistics.ticks and end.failure is None:
        cause = _WHY_NO_TICK.get(end.reason, "not every robot had had a valid command when the run ended")
        sentences.append(f"no tick was run: {cause}")
    elif duration is not None and end.reason not in _NOT_EARLY:
        sentences.append(f"the run ended after {statistics.sim_time:g} s of its {duration:g} s")
    return [*sentences, *of_backend]


def timed_failures(end: End, statistics: RunStatistics) -> list[Failure]:
    """The failures that have a moment, in order. That of the run's end is infinity."""
    return sorted(_timed_failures(end, statistics), key=lambda each: (each.episode, each.time))


def _timed_failures(end: End, statistics: RunStatistics) -> Iterator[Failure]:
    """Those of one moment come in the order of cause and effect."""
    of_robots = [each for robot in statistics.robots.values() for each in robot.failures]
    last = len(statistics.resets), float("inf")
    lost = [each for each in of_robots if each.kind == "lost"]
    if end.exit_failure is not None and lost:  # it is why the connection was lost
        yield lost[-1]._replace(kind="exit", sentence=end.exit_failure)
        of_robots.remove(lost[-1])
    yield from (each for each in of_robots if each.kind != "watchdog")
    for robot in statistics.robots.values():
        if first := next((each for each in robot.failures if each.kind == "watchdog"), None):
            times = f" {robot.watchdog_trips} times" if robot.watchdog_trips > 1 else ""
            yield first._replace(sentence=first.sentence + times)
    yield from statistics.failures
    if end.failure is not None:
        yield Failure(*last, end.reason, end.failure)
    if end.exit_failure is not None and not lost:
        yield Failure(*last, "exit", end.exit_failure)
