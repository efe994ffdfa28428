"""What the loop checks between ticks: signals, the controller's process and the status line."""

from rtsim.base.signals import Interrupts
from rtsim.protocol.robot import ACTIVE
from rtsim.run.controller import ControllerProcess
from rtsim.run.status import Progress, StatusLine
from rtsim.server.loop import End, Loop, Timing
from rtsim.tick.clock import Clock

_LAST_ANSWER_SECONDS = 0.5


class Supervisor:
    def __init__(
        self,
        timing: Timing,
        clock: Clock,
        interrupts: Interrupts,
        child: ControllerProcess | None,
        status: StatusLine | None,
        timeout: float | None,
    ) -> None:
        self._timing = timing
        self._clock = clock
        self._interrupts = interrupts
        self._child = child
        self._status = status
        self._child_deadline: float | None = None
        self._timeout, self._ticks, self._moved_at = timeout, 0, clock.now()

    def __call__(self, loop: Loop) -> End | None:
        now = self._clock.now()
        if loop.statistics.ticks != self._ticks:
            self._ticks, self._moved_at = loop.statistics.ticks, now
        elif self._timeout is not None and now - self._moved_at > self._timeout:
            lack = "answer" if self._ticks else "first command"
            return End("timeout", f"the controller sent no {lack} in {self._timeout:g} s")
        if self._interrupts.received:
            return End("interrupted")
        if self._child_deadline is None and self._child is not None and self._child.has_exited():
            # In lockstep its last answer still counts, and may not have been read yet.
            self._child_deadline = now + (_LAST_ANSWER_SECONDS if self._timing.lockstep else 0.0)
        if self._child_deadline is not None and now >= self._child_deadline:
            return End("controller-exit")
        if self._status is not None and self._status.is_due(now):
            self._status.show(self._progress(loop), now)
        return None

    def _progress(self, loop: Loop) -> Progress:
        run, links = loop.statistics, loop.statistics.links.values()
        mode = next((each.mode for each in loop.sessions if each.mode != ACTIVE), ACTIVE)
        return Progress(
            mode=(mode if loop.ticks_to_go else "paused").encode(),
            duration=self._timing.duration or 0.0,
            sim_time=run.sim_time,
            wall_time=run.wall_time,
            worst_lateness=run.lateness.longest,
            overruns=run.overruns,
            received=sum(link.received for link in links),
            late=sum(link.late for link in links),
            rejected=sum(link.rejected for link in links),
        )
