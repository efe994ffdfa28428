"""What the reports are written from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from rtsim.run.report import Report
from rtsim.scene.schedule import NEVER, Schedule
from rtsim.tick.statistics import RunStatistics

if TYPE_CHECKING:
    from rtsim.scene.schema import SceneSpec
    from rtsim.tick.checks.judge import Trace

_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_MAX_OCCURRENCES = 20_000  # of one fault in one episode: the last, which may have ended it


class Event(NamedTuple):
    """A fault, a change of safe mode or a failure, on a page's timeline."""

    kind: str
    begin: float
    end: float
    detail: str = ""


@dataclass(frozen=True)
class Episode:
    """From a first command to an end. A plain run has one, unless it is reset."""

    report: Report
    start: float = 0.0  # the simulated seconds of the episodes before it
    scene: "SceneSpec | None" = None
    traces: "Sequence[Trace]" = ()

    @cached_property
    def events(self) -> list[Event]:
        """In the episode's own time."""
        events = list(self._faults())
        for name, robot in self.report["robots"].items():
            events += [Event(each["event"], each["time"], each["time"], name) for each in robot["events"]]
        return sorted(events, key=lambda event: event.begin)

    def _faults(self) -> Iterator[Event]:
        if (scene := self.scene) is None:
            return
        for acted in self.report["faults"]:
            schedule = Schedule(scene.fault[acted["index"]], scene.dt, scene.seed, acted["index"])
            for left in range(acted["count"], 0, -1):
                _, begin, end = schedule.window
                if left <= _MAX_OCCURRENCES:
                    last = min(end * scene.dt, self.report["sim_time"])
                    yield Event(acted["kind"], begin * scene.dt, last, acted.get("robot") or "")
                if end < NEVER:
                    schedule.is_active(end)


def episodes_of(
    report: Report, resets: Sequence[float], scene: "SceneSpec | None", traces: "Sequence[Trace]"
) -> list[Episode]:
    """Of a run that was reset at these times. Its report has the faults of the last episode."""
    episodes = []
    for number, (start, end) in enumerate(pairwise([0.0, *resets, report["sim_time"]])):
        is_last = number == len(resets)
        robots = {
            name: robot | {"events": [each for each in robot["events"] if each.get("episode", 0) == number]}
            for name, robot in report["robots"].items()
        }
        own = {"sim_time": end - start, "robots": robots, "faults": report["faults"] if is_last else []}
        episodes.append(Episode(report | own, start, scene, traces if is_last else ()))
    return episodes


@dataclass(frozen=True)
class Account:
    """A finished run: its report, and what the pages need beyond it."""

    title: str
    report: Report
    statistics: RunStatistics
    episodes: Sequence[Episode]
    marks: Sequence[Report] = ()  # the failures in its recording, which may be a temporary one


def printable(value: object) -> str:
    """Text that XML can hold. What it cannot is spelled as an escape."""
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], str(value))
