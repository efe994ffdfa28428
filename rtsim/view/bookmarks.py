"""The moments of a recording that are worth a look, and its verdict."""

import bisect
from dataclasses import replace
from typing import Any

from rtsim.protocol.robot import SAFE
from rtsim.recording.reader import Reader, end_event
from rtsim.run.chain import Step, moment, steps
from rtsim.run.recollection import FAILURE, FAULT, MODE, Bookmark, Recollection
from rtsim.run.summary import ENDINGS
from rtsim.view.moment import Moment
from rtsim.view.status import BAD, DOUBT, GOOD, Story
from rtsim.view.timeline import Timeline
from rtsim.view.world import PosedScene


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
        scene = world.scene.spec if world.scene and world.manifest.models else None
        self._past = Recollection(reader, scene, timeline.first, timeline.last)
        self.all, self.has_episodes = self._past.bookmarks, max(self._past.by_episode) > 0
        with reader.explaining():
            self.story = self._story(end_event(reader))

    def _story(self, end: dict[str, Any] | None) -> Story:
        if end is None:  # as in a soak's file of one failure, or after a kill
            if rows := steps(self._past.chain(), (), has_episodes=self.has_episodes):
                return Story("FAILED (this file ends before its run did)", BAD, rows)
            return Story("This file ends before its run did, so it has no verdict.", DOUBT)
        report = end["report"]
        # The report was embedded before the run knew what its recorder had saved.
        lost = [f"the recording lost {self._past.lost} ticks"] * bool(self._past.lost)
        rows = steps(report.get("chain", ()), report["failures"] + lost, has_episodes=self.has_episodes)
        return verdict(report["passed"] and not lost, report["end_reason"], rows)

    def when(self, bookmark: Bookmark) -> str:
        return moment(bookmark.episode, bookmark.event.begin, has_episodes=self.has_episodes)

    def judged(self, shown: Moment) -> Moment:
        """With the faults that act then, the reasons for safe mode, and whether its episode has failed."""
        own, now = self._past.by_episode.get(shown.episode, []), shown.time + self._dt / 2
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
