"""The view of a run that is going on."""

import contextlib
import socket
from collections import deque
from collections.abc import Callable

import numpy as np

from rtsim.base.errors import Error
from rtsim.interaction.client import Attachment
from rtsim.interaction.frames import Frame, ManifoldFrame
from rtsim.protocol.robot import Readings
from rtsim.run.chain import steps
from rtsim.view.bookmarks import verdict
from rtsim.view.controls import Controls
from rtsim.view.history import History
from rtsim.view.moment import GROUND, Contacts, LoopHealth, Moment, RobotMoment
from rtsim.view.page import Page
from rtsim.view.serve import keep_showing, load_world, open_page
from rtsim.view.skeleton import Poses, rotations
from rtsim.view.status import DOUBT, Story
from rtsim.view.world import PosedScene

_RATE_SECONDS = 1.0
_LOST = Story(
    "No verdict: the connection to the run was lost.",
    advice=["Its process was killed or crashed, or the network to it failed. Stop no longer reaches it."],
)


class Moments:
    """Turns a run's frames into `Moment`s. It keeps the last second of frames, for the rates."""

    def __init__(self, world: PosedScene) -> None:
        self._world, self._recent = world, deque[Frame]()
        self._links = {
            (world.names[model], name): link for (model, name), link in world.skeleton.numbers.items()
        }

    def _health(self, frame: Frame) -> LoopHealth:
        recent, now = self._recent, frame.health
        recent.append(frame)
        while len(recent) > 2 and recent[1].health.clock <= now.clock - _RATE_SECONDS:
            recent.popleft()
        factor = frame.real_time_factor(recent[0], self._world.manifest.dt) if len(recent) > 1 else None
        lateness, worst = (None, None) if now.lockstep else (now.lateness, now.worst_lateness)
        return LoopHealth(factor, lateness, worst, now.overruns, frame.success_rate(recent[0]))

    def _contacts(self, patches: list[ManifoldFrame]) -> Contacts:
        if not patches:
            return Contacts()
        counts, links = [len(patch.points) for patch in patches], self._links
        others = [links.get((each.other_model or "", each.other_link or ""), GROUND) for each in patches]
        return Contacts(
            np.repeat([links[patch.model, patch.link] for patch in patches], counts),
            np.repeat(others, counts),
            np.concatenate([patch.points for patch in patches]),
            np.concatenate([patch.forces for patch in patches]),
            np.repeat([patch.sliding for patch in patches], counts),
        )

    def __call__(self, frame: Frame) -> Moment:
        robots = [
            RobotMoment(
                robot.mode, robot.reason, {key: getattr(robot, key).ravel() for key in Readings._fields}
            )
            for robot in frame.robots.values()
        ]
        common = frame.health.time, frame.health.episode, self._health(frame), robots
        if (world := frame.world) is None or not world.models:
            return Moment(*common, self._world.sensed(robots), paused=frame.health.paused)
        models = [world.models[name] for name in self._world.names]
        positions, orientations, q, dq = (
            np.concatenate([getattr(model, key) for model in models])
            for key in ("positions", "orientations", "q", "dq")
        )
        ropes = [(hand.position, hand.target) for hand in world.hands]
        return Moment(
            *common,
            Poses(rotations(orientations), positions),
            {"q": q, "dq": dq},
            self._contacts(world.patches),
            ropes + [(load.position, load.hook) for load in world.loads if load.hook is not None],
            [(load.position, load.force) for load in world.loads if load.hook is None],
            [(hand.position, hand.radius) for hand in world.hands if hand.radius],
            list(frame.faults.values()),
            frame.health.paused,
        )


def _conclude(page: Page, run: Attachment, history: History, goes_on: Callable[[], bool]) -> None:
    """A run says bye when its ticks end, and has a verdict once its controller and its recorder are done."""
    with contextlib.suppress(Error):
        run.frame()  # a view that is told to end may not have noticed yet why
    if not run.ended and not run._line.is_lost:
        page.end("The view was closed. The run goes on, and Stop no longer reaches it.")
        return
    page.end("The run has ended.", Story("Its verdict is yet to come.", DOUBT))
    if run.ended and (last := run._line.await_verdict(goes_on)):
        rows = steps(last.chain, last.failures, has_episodes=history.has_episodes)
        page.narrate(verdict(last.passed, last.end_reason, rows))
    elif run.ended:
        page.narrate(Story("It gave no verdict here. See its terminal.", DOUBT, history.steps))
    else:
        page.end("The run is gone.", _LOST._replace(steps=history.steps))


def watch(run: Attachment, listener: socket.socket, token: str, goes_on: Callable[[], bool]) -> None:
    """Serve the page of a run on `listener`, until the run ends or `goes_on` returns false."""
    world, looks, troubles = load_world(run.manifest, run._fetch_files(), run._scene_path)
    with open_page(listener, token, world, looks, troubles) as page:
        controls, moments, history = Controls(page, run), Moments(world), History(run, world)

        def show() -> None:
            frame = run.frame()
            history.follow(frame)
            controls.follow(frame, history.plans)
            page.narrate(history.story(frame))
            page.show(history.judged(moments(frame)))

        keep_showing(page, show, lambda: goes_on() and not run.ended and not run._line.is_lost)
        _conclude(page, run, history, goes_on)
    if run._line.is_lost and not run.ended:
        raise Error(f"the connection to the run at {run.endpoint} was lost")
