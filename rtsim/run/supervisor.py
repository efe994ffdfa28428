"""What a run checks beside its ticks: signals, the controller's process and the status line."""

from rtsim.base.signals import Interrupts
from rtsim.protocol.robot import ACTIVE
from rtsim.run.controller import ControllerProcess
from rtsim.run.status import Progress, StatusLine
from rtsim.server.loop import Loop
from rtsim.tick.clock import Clock
from rtsim.tick.timing import End, Timing

_LAST_ANSWER_SECONDS = 0.5


class Supervisor:
    """Ends a loop on a signal, or when a started controller has exited or is silent for `timeout`."""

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
        self._timeout = timeout
        self._signs_of_life: dict[str, tuple[object, float]] = {}  # by robot: the last one, and when it came

    def __call__(self, loop: Loop) -> End | None:
        now = self._clock.now()
        if self._interrupts.received:
            return End("interrupted")
        if self._timeout is not None and (end := self._silence(loop, now, self._timeout)):
            return end
        if self._child_deadline is None and self._child is not None and self._child.has_exited():
            # Its last answer and its bye still count, and may not have been read yet.
            self._child_deadline = now + _LAST_ANSWER_SECONDS
        # In lockstep the loop ends by itself, on the very tick, once it has read them.
        has_left = not self._timing.lockstep and not all(each.is_connected for each in loop.sessions)
        if self._child_deadline is not None and (now >= self._child_deadline or has_left):
            return End("controller-exit")
        if self._status is not None and self._status.is_due(now):
            self._status.show(self._progress(loop), now)
        return None

    def _silence(self, loop: Loop, now: float, timeout: float) -> End | None:
        """No command is owed in a pause, or while an operator's re-arm is awaited."""
        for session in loop.sessions:
            if not loop.has_begun:
                is_owed, sign = not session.safety.record.was_driven and not session.is_in_control, None
            elif self._timing.lockstep:
                is_owed, sign = not session.has_answered, loop.statistics.ticks
            else:
                is_owed, sign = (
                    not session.safety.latched and session.takes_commands,
                    session.record.counts.heard,
                )
            last, since = self._signs_of_life.get(session.name, (sign, now))
            if sign != last or not is_owed or not loop.ticks_to_go:
                since = now
            self._signs_of_life[session.name] = sign, since
            if now - since > timeout:
                lack = "answer" if loop.has_begun else "first command"
                return End("timeout", f"the controller sent no {lack} in {timeout:g} s")
        return None

    def _progress(self, loop: Loop) -> Progress:
        run, links = loop.statistics, loop.statistics.robots.values()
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
