"""What the reports are written from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Self

from rtsim.run.chain import Entry, chain_of
from rtsim.run.events import Event, Note, by_episode, events_of
from rtsim.run.report import Report
from rtsim.run.verdict import timed_failures
from rtsim.scene.schema import SceneSpec
from rtsim.tick.statistics import RunStatistics
from rtsim.tick.timing import End

if TYPE_CHECKING:
    from rtsim.tick.checks.judge import Trace

_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Episode:
    """From a first command to an end. A plain run has one, unless it is reset."""

    report: Report
    start: float = 0.0  # the simulated seconds of the episodes before it
    scene: SceneSpec | None = None
    traces: "Sequence[Trace]" = ()
    notes: Sequence[Note] = ()

    @cached_property
    def events(self) -> list[Event]:
        """In the episode's own time."""
        modes = {name: robot["events"] for name, robot in self.report["robots"].items()}
        return events_of(self.scene, self.notes, modes, self.report["sim_time"])


def episodes_of(
    report: Report, statistics: RunStatistics, scene: SceneSpec | None, traces: "Sequence[Trace]"
) -> list[Episode]:
    """Of a run that may have been reset."""
    episodes, notes = [], by_episode(statistics.notes)
    for number, (start, end) in enumerate(pairwise([0.0, *statistics.resets, report["sim_time"]])):
        robots = {
            name: robot | {"events": [each for each in robot["events"] if each.get("episode", 0) == number]}
            for name, robot in report["robots"].items()
        }
        own, is_last = report | {"sim_time": end - start, "robots": robots}, number == len(statistics.resets)
        episodes.append(Episode(own, start, scene, traces if is_last else (), notes.get(number, ())))
    return episodes


def explain(end: End, statistics: RunStatistics, episodes: Sequence[Episode]) -> list[Entry]:
    """The `chain` of a finished run's report."""
    failures = []
    for failure in timed_failures(end, statistics) if statistics.ticks else ():
        number = min(failure.episode, len(episodes) - 1)
        seconds = round(episodes[number].report["sim_time"], 9)
        failures.append(failure._replace(episode=number, time=min(failure.time, seconds)))
    return chain_of(failures, episodes[0].scene, lambda number: episodes[number].events)


@dataclass(frozen=True)
class Account:
    """A finished run: its report, and what the pages need beyond it."""

    title: str
    report: Report
    statistics: RunStatistics
    episodes: Sequence[Episode]
    marks: Sequence[Report] = ()  # the failures in its recording, which may be a temporary one
    recording: str | None = None  # any of its files

    @classmethod
    def of(cls, title: str, report: Report, statistics: RunStatistics, episodes: Sequence[Episode]) -> Self:
        """While the report still names its recording."""
        recording = report.get("recording", {})
        file = next(iter(recording.get("files", ())), None)
        return cls(title, report, statistics, episodes, recording.get("failures", ()), file)


def printable(value: object) -> str:
    """Text that XML can hold. What it cannot is spelled as an escape."""
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], str(value))
