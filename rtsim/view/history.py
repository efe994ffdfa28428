"""What has happened in a run that is going on, and what its operator can do next."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rtsim.interaction.client import Attachment
from rtsim.interaction.frames import Frame, RobotFrame
from rtsim.protocol.robot import SAFE
from rtsim.run.chain import Step, chain_of, steps
from rtsim.run.events import Note, PlannedFault, by_episode, events_of, planned_faults
from rtsim.tick.statistics import MAX_NOTES, Failure
from rtsim.view.moment import Moment
from rtsim.view.status import BAD, DOUBT, Story
from rtsim.view.world import PosedScene

_SAFE_BECAUSE = {
    "stop": "was stopped",
    "watchdog": "got no command in time",
    "limit": "breached a limit",
    "bye": "has no controller any more",
    "crash": "lost its controller in a crash",
}


class History:
    """It asks the run only when a frame shows that there is news."""

    def __init__(self, run: Attachment, world: PosedScene) -> None:
        self._run, self._scene = run, world.scene.spec if world.scene and world.manifest.models else None
        self._floating = {world.names[each] for each in world.robots if world.models[each].mechanism.floats}
        self._notes, self._noted = deque[Note](maxlen=MAX_NOTES), 0
        self._known: tuple[int, int] | None = None
        # All of these are of the present episode.
        self.plans: list[PlannedFault] = []
        self._fallen: set[str] = set()
        self._rearmed: set[str] = set()
        self._story = Story()

    def follow(self, frame: Frame) -> None:
        episode = frame.health.episode
        if self._known == (frame.health.news, episode):
            return
        news = self._run._history(self._noted)
        self._known, self._noted = (frame.health.news, episode), news.noted
        self._notes.extend(news.notes)
        notes = by_episode(self._notes).get(episode, [])
        modes = {name: [e for e in own if e.get("episode", 0) == episode] for name, own in news.modes.items()}
        failures = sorted((Failure(*each) for each in news.failures), key=lambda each: each[:2])
        own = [each for each in failures if each.episode == episode]
        falls = [each for each in notes if each["type"] == "fall"]
        for fall in falls:
            if not any(each.kind == f"fall {fall['robot']}" for each in own):
                own.append(Failure(episode, fall["time"], "fall", f"{fall['robot']} fell"))
        self.plans = planned_faults(self._scene, notes) if self._scene else []
        self._fallen = {each["robot"] for each in falls}
        self._rearmed = {name for name, each in modes.items() if any(e["event"] == "rearm" for e in each)}
        self._story = Story()
        if own:
            seconds = max(frame.health.time, *(each.time for each in own))
            chain = chain_of(own, self._scene, lambda _: events_of(self._scene, notes, modes, seconds))
            self._story = Story("The run has failed, and goes on.", BAD, steps(chain, ()))
        elif failures:
            self._story = Story(
                f"The run failed in episode {failures[0].episode}: {failures[0].sentence}.", DOUBT
            )

    @property
    def steps(self) -> Sequence[Step]:
        """The chain of events of the present episode, if it has failed."""
        return self._story.steps

    @property
    def has_episodes(self) -> bool:
        return self._known is not None and self._known[1] > 0

    def judged(self, moment: Moment) -> Moment:
        """With what has failed in its episode."""
        names = (robot.name for robot in self._run.manifest.robots)
        robots = [
            each._replace(has_fallen=name in self._fallen)
            for name, each in zip(names, moment.robots, strict=True)
        ]
        return replace(moment, robots=robots, has_failed=bool(self._story.steps))

    def story(self, frame: Frame) -> Story:
        advice = [" ".join(self._advice(name, robot)) for name, robot in frame.robots.items()]
        return self._story._replace(advice=[each for each in advice if each])

    def _advice(self, name: str, robot: RobotFrame) -> Iterator[str]:
        can_reset = "reset" in self._run.actions
        if robot.mode == SAFE:
            why = _SAFE_BECAUSE.get(robot.reason, f"had the trouble {robot.reason}")
            yield f"{name} {why}, so it is in safe mode."
            if not robot.latched:
                yield "It stays so until a controller connects anew."
            elif can_reset:
                yield "Re-arm lets the controller take over from where it is now."
            elif self._scene is None:
                yield "To go on, support the robot, run `rtsim rearm`, and start the controller again."
            else:
                yield "To go on, run `rtsim rearm`."
            yield from ["Reset starts the scene again."] * can_reset
        elif can_reset and name in self._fallen:
            yield f"{name} has fallen. Press Reset to start the scene again."
        elif can_reset and name in self._rearmed & self._floating:
            yield f"{name} was re-armed where it was. If it cannot get up, press Reset."
