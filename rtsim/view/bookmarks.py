"""The moments of a recording that are worth a look, and its verdict."""

import bisect
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from rtsim.protocol.manifest import EVENTS, INTERACTIONS
from rtsim.protocol.robot import SAFE
from rtsim.recording.reader import Reader, end_event
from rtsim.run import events
from rtsim.run.chain import Step, chain_of, moment, steps
from rtsim.run.events import Event
from rtsim.run.summary import ENDINGS
from rtsim.tick.statistics import Failure
from rtsim.view.moment import Moment
from rtsim.view.status import BAD, DOUBT, GOOD, Story
from rtsim.view.timeline import Timeline
from rtsim.view.world import PosedScene

FAILURE, RESET, MODE, FAULT = "failure", "reset", "mode", "fault"


class Bookmark(NamedTuple):
    at: int  # the tick, counted over all episodes
    episode: int
    kind: str  # one of the four above
    event: Event  # in its episode's time


def verdict(passed: bool, ending: str, rows: list[Step]) -> Story:
    return Story(
        f"{'PASSED' if passed else 'FAILED'} (ended: {ENDINGS.get(ending, ending)})",
        GOOD if passed else BAD,
        rows,
    )


class Bookmarks:
    """`all` are in the order of time."""

    def __init__(self, reader: Reader, world: PosedScene, timeline: Timeline) -> None:
        self._dt, self._robots = reader.manifest.dt, [robot.name for robot in reader.manifest.robots]
        self._scene = world.scene.spec if world.scene and world.manifest.models else None
        noted: list[tuple[int, dict[str, Any]]] = []
        for place in reader.chunks_with(EVENTS, INTERACTIONS):
            block = reader.block_at(place)
            noted += block.documents(EVENTS, dict[str, Any])
            noted += (
                each
                for each in block.documents(INTERACTIONS, dict[str, Any])
                if each[1].get("type") != "move"
            )
        with reader.explaining():
            first = timeline.at(timeline.first)
            origins = {first.episode: timeline.first - round(first.time / self._dt)}
            origins |= {each["episode"]: index for index, each in noted if each.get("event") == "episode"}
            starts = sorted(origins.items())
            ends = [*(origin for _, origin in starts[1:]), timeline.last + 1]
            self._by_episode = {
                episode: list(self._of_episode(episode, origin, end, noted, origin >= timeline.first))
                for (episode, origin), end in zip(starts, ends, strict=True)
            }
            found = (each for own in self._by_episode.values() for each in own)
            self.all = sorted((each for each in found if each.at >= timeline.first), key=lambda each: each.at)
            self.has_episodes = max(origins) > 0
            self.story = self._story(end_event(reader))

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
                found.append(
                    (FAILURE, Event(name, time, time, each["text"].replace(f" at {time:.6g} s", "")))
                )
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

    def _story(self, end: dict[str, Any] | None) -> Story:
        if end is None:  # as in a soak's file of one failure, or after a kill
            failed = (each for each in self.all if each.kind == FAILURE)
            failures = [Failure(each.episode, each.event.begin, FAILURE, each.event.text) for each in failed]
            if not failures:
                return Story("This file ends before its run did, so it has no verdict.", DOUBT)
            chain = chain_of(failures, self._scene, self._causes_in)
            return Story(
                "FAILED (this file ends before its run did)",
                BAD,
                steps(chain, (), has_episodes=self.has_episodes),
            )
        report = end["report"]
        rows = steps(report.get("chain", ()), report["failures"], has_episodes=self.has_episodes)
        return verdict(report["passed"], report["end_reason"], rows)

    def _causes_in(self, episode: int) -> list[Event]:
        return [each.event for each in self._by_episode[episode] if each.kind in (FAULT, MODE)]

    def when(self, bookmark: Bookmark) -> str:
        return moment(bookmark.episode, bookmark.event.begin, has_episodes=self.has_episodes)

    def judged(self, shown: Moment) -> Moment:
        """With the faults that act then, the reasons for safe mode, and whether its episode has failed."""
        own, now = self._by_episode.get(shown.episode, []), shown.time + self._dt / 2
        past = own[: bisect.bisect(own, now, key=lambda each: each.event.begin)]
        changes = {
            each.event.robot: each.event for each in past if each.kind == MODE and each.event.kind != "rearm"
        }
        robots = []
        for name, robot in zip(self._robots, shown.robots, strict=True):
            change = changes.get(name)
            # A tick is recorded before safety judges it, so it still has the earlier mode.
            is_safe = change and (robot.mode == SAFE or change.begin > now - self._dt)
            robots.append(robot._replace(mode=SAFE, reason=change.kind) if change and is_safe else robot)
        faults = [each.event.kind for each in past if each.kind == FAULT and each.event.end > now]
        return replace(
            shown, robots=robots, faults=faults, has_failed=any(each.kind == FAILURE for each in past)
        )
