"""What happened in a run, as far as its recording tells."""

import math
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from rtsim.protocol.manifest import EVENTS, INTERACTIONS, TIMING
from rtsim.recording.reader import Reader
from rtsim.run import events
from rtsim.run.chain import Entry, chain_of, without_time
from rtsim.run.events import Event
from rtsim.scene.schema import SceneSpec
from rtsim.tick.statistics import Failure

FAILURE, RESET, MODE, FAULT = "failure", "reset", "mode", "fault"

_Noted = list[tuple[int, dict[str, Any]]]  # events and interactions, each with its index


class Bookmark(NamedTuple):
    at: int  # the tick, counted over all episodes
    episode: int
    kind: str  # one of the four above
    event: Event  # in its episode's time

    @property
    def text(self) -> str:
        return without_time(self.event.text, self.event.begin)


def _noted(reader: Reader, first: int, last: int) -> _Noted:
    noted: _Noted = []
    for place in reader.chunks_with(EVENTS, INTERACTIONS):
        if first <= place.last and place.first <= last:
            block = reader.block_at(place)
            noted += block.documents(EVENTS, dict[str, Any])
            noted += (
                each
                for each in block.documents(INTERACTIONS, dict[str, Any])
                if each[1].get("type") != "move"
            )
    return [each for each in noted if first <= each[0] <= last]


class Recollection:
    """From the start of the episode that has the recorded tick `first`, up to the tick `last`."""

    def __init__(self, reader: Reader, scene: SceneSpec | None, first: int, last: int) -> None:
        self._dt, self._scene, self._first = reader.manifest.dt, scene, first
        with reader.explaining():
            timing = next(each for each in reader.blocks(first, first) if each.messages[TIMING]).table(TIMING)
            origin = first - int(timing["tick"][0])
            noted = [
                (max(index - each["ticks_ago"], first) if "ticks_ago" in each else index, each)
                for index, each in _noted(reader, origin, last)
            ]
            self.lost = sum(each["ticks"] for _, each in noted if each.get("event") == "loss")
            begun = {each["episode"]: index for index, each in noted if each.get("event") == "episode"}
            starts = sorted(({int(timing["episode"][0]): origin} | begun).items())
            ends = [*(origin for _, origin in starts[1:]), last + 1]
            self.by_episode = {
                episode: list(self._of_episode(episode, origin, end, noted, episode in begun))
                for (episode, origin), end in zip(starts, ends, strict=True)
            }

    @property
    def bookmarks(self) -> list[Bookmark]:
        """From `first` on, in the order of time."""
        found = (each for own in self.by_episode.values() for each in own if each.at >= self._first)
        return sorted(found, key=lambda each: each.at)

    def chain(self, only: Container[str] | None = None) -> list[Entry]:
        """For a part of a run, which has no report. It is of all failures, or `only` of these sentences."""
        failures = [
            Failure(each.episode, each.event.begin, FAILURE, each.event.text)
            for each in self.bookmarks
            if each.kind == FAILURE and (only is None or each.event.text in only)
        ]
        return chain_of(
            failures,
            self._scene,
            lambda episode: [each.event for each in self.by_episode[episode] if each.kind in (FAULT, MODE)],
        )

    def _of_episode(
        self, episode: int, origin: int, end: int, noted: list[tuple[int, dict[str, Any]]], is_whole: bool
    ) -> Iterator[Bookmark]:
        own: list[dict[str, Any]] = [
            each | {"time": (index - origin) * self._dt} for index, each in noted if origin <= index < end
        ]
        seconds, scene = (end - 1 - origin) * self._dt, self._scene
        actions = [each for each in own if "type" in each]
        faults = [
            *self._scenes_faults(own, actions, seconds),
            *self._started_faults(actions, seconds, is_whole),
        ]
        found = [(RESET, Event(RESET, 0.0, 0.0, "the episode began"))] * (episode > 0)
        found += [(FAULT, each) for each in (*faults, *events.handling(actions, seconds))]
        for each in own:
            name, time, robot = each.get("event"), each["time"], each.get("robot", "")
            if name in ("safe", "rearm"):
                found.append((MODE, events.safe_mode(robot, each.get("text", name), time, scene, faults)))
            elif name in ("failure", "fall"):
                found.append((FAILURE, Event(name, time, time, each["text"])))
        for kind, event in sorted(found, key=lambda pair: pair[1].begin):
            yield Bookmark(origin + round(event.begin / self._dt), episode, kind, event)

    def _scenes_faults(
        self, noted: list[dict[str, Any]], actions: list[dict[str, Any]], seconds: float
    ) -> Iterator[Event]:
        """As they were recorded, since a soak adds faults to its scene and changes its seed."""
        faults = self._scene.fault if self._scene else []
        stops = {each["number"]: each["time"] for each in actions[::-1] if each["type"] == "stop-fault"}
        for each in noted:
            if each.get("event") == "fault" and each["time"] < (stop := stops.get(each["index"], math.inf)):
                fault = faults[each["index"]] if each["index"] < len(faults) else None
                end = min(each["time"] + (each["ticks"] or math.inf) * self._dt, stop, seconds + self._dt)
                text = events.describe_fault(fault) if fault else f"a {each['text']} fault"
                yield Event(each["text"], each["time"], end, text, (fault and fault.robot) or "")

    def _started_faults(
        self, actions: list[dict[str, Any]], seconds: float, is_whole: bool
    ) -> Iterator[Event]:
        """They are numbered as they come, and the times of one that recurs follow from its number."""
        if (scene := self._scene) is None:
            return
        starts = [each for each in actions if each["type"] in ("push", "start-fault")]
        for number, each in enumerate(starts, len(scene.fault)):
            each["number"] = number
        stops = [each for each in actions if each["type"] == "stop-fault" and is_whole]
        for start, plan in zip(
            starts, events.planned_faults(scene, [*starts, *stops])[len(scene.fault) :], strict=True
        ):
            if is_whole or plan.fault.mean_interval is None:
                yield from events.occurrences(plan, scene, seconds + self._dt)
            else:
                yield Event(plan.fault.kind, start["time"], start["time"], f"{plan.text}, was armed")
