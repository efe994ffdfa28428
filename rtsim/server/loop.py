"""The one cycle of every run: send, wait, read, step. Real time and lockstep differ only in the wait."""

import math
from collections.abc import Callable, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from operator import methodcaller
from typing import NamedTuple, Protocol

from rtsim.base.errors import DivergenceError, Error
from rtsim.server.backend import Backend
from rtsim.server.exchange import Exchange
from rtsim.server.port import Port
from rtsim.server.recorder import Recorder
from rtsim.server.session import Session
from rtsim.tick.checks.judge import Checks
from rtsim.tick.checks.timing import connect_timing
from rtsim.tick.clock import SPIN_SECONDS, Clock, Pacer
from rtsim.tick.pace import WINDOW_SECONDS, Pace
from rtsim.tick.realtime import no_garbage_collection
from rtsim.tick.statistics import Failure, RunStatistics

_TEND_SECONDS = 0.02
_PAUSED_SECONDS = 0.002  # between two looks at the channel
# What a flood can take from a tick that is due. ZeroMQ serves peers in turn, so a few rounds reach each.
_DUE_READ_ROUNDS = 32
_DUE_READ_SECONDS = 200e-6
_MAX_SLIP = 0.1  # the share of the time that may be lost
_MAX_SKIPPED = 0.25  # of a real robot's ticks, whose time and watchdog stay true all the same
_LAST_READ_ROUNDS = 1000


class Overrun(StrEnum):
    """What to do after a tick that ends when the next is already due."""

    CATCH_UP = "catch-up"
    SLIP = "slip"
    ABORT = "abort"


@dataclass(frozen=True)
class Timing:
    """How a loop is paced, and when it ends."""

    duration: float | None = None
    lockstep: bool = False
    speed: float = 1.0
    overrun: Overrun = Overrun.CATCH_UP
    ends_at_a_fall: bool = False


class End(NamedTuple):
    """Why a run ended, and what went wrong if that is a failure in itself."""

    reason: str
    failure: str | None = None
    exit_failure: str | None = None  # of a controller's program that was started for the run


class Peers(Protocol):
    """What a loop needs of the interaction channel, which steers it between ticks."""

    endpoint: str
    has_hands: bool

    @property
    def peers(self) -> Sized: ...
    def join(self, loop: "Loop") -> None: ...
    def serve(self, until: float) -> None: ...
    def after_tick(self, until: float) -> None: ...
    def tend(self, until: float) -> None: ...
    def hand_actions_to(self, recorder: "Recorder | None") -> None: ...
    def say_bye(self) -> None: ...


class Loop:
    """Serves each robot of a back end on its port, or through an exchange of another protocol.

    The `supervisors` are called every 20 ms, must not block, and end the run by returning an End. So do the
    `judges`, which are called after each step with the time in ticks. A new loop on the same ports has a
    higher `episode`, and goes on from the old one's `seq`. The `channel` may steer the loop between ticks.
    """

    def __init__(
        self,
        backend: Backend,
        ports: Sequence[Port | Exchange],
        timing: Timing,
        clock: Clock,
        supervise: Callable[["Loop"], End | None],
        *,
        episode: int = 0,
        seq: int = 0,
        recorder: "Recorder | None" = None,
        channel: Peers | None = None,
    ) -> None:
        self.recorder, self._channel, self.episode = recorder, channel, episode
        self.ticks_to_go = math.inf  # until it pauses
        address = None if channel is None else channel.endpoint
        self._backend = backend
        self._dt = backend.dt
        self.timing = timing
        self._clock = clock
        self.supervisors = [supervise]
        self.sessions = [
            Session(robot, port, self._dt, clock, lockstep=timing.lockstep, episode=episode, channel=address)
            if isinstance(port, Port)
            else port
            for robot, port in zip(backend.robots, ports, strict=True)
        ]
        names = [robot.description.name for robot in backend.robots]
        self.statistics = RunStatistics(
            robots={name: session.statistics for name, session in zip(names, self.sessions, strict=True)}
        )
        self._descriptors = [each for session in self.sessions for each in session.descriptors]
        self._awaited = [
            session.safety
            for robot, session in zip(backend.robots, self.sessions, strict=True)
            if not robot.description.read_only
        ]
        self._is_real = not all(robot.description.simulated for robot in backend.robots)
        self._time_in_ticks = 0  # more than the steps taken, where a real robot's were skipped
        self._last_tick = math.inf if timing.duration is None else timing.duration / self._dt - 1e-6
        self._seq = seq
        self._began_at: float | None = None
        self._tick_start = self._next_tend = clock.now()
        self._pacer = Pacer(self._dt, timing.speed, self._tick_start)
        self._lateness = self._taken = 0.0
        self._pace = Pace(_MAX_SKIPPED if self._is_real else _MAX_SLIP * (timing.overrun is Overrun.SLIP))
        self._fair_share = 1.0  # how much of this tick counts against the watchdog
        self._end: End | None = None
        self.judges = [] if backend.checks is None else [self._judge_of(backend.checks)]
        if channel is not None:
            channel.join(self)

    @property
    def has_begun(self) -> bool:
        """Whether every robot has had its first command of this episode."""
        return self._began_at is not None

    @property
    def seq(self) -> int:
        return self._seq

    @property
    def tick(self) -> int:
        return self._time_in_ticks

    @property
    def time(self) -> float:
        return self._time_in_ticks * self._dt

    def set_speed(self, speed: float) -> None:
        self.timing = replace(self.timing, speed=speed)
        self._pacer.set_speed(speed, self._clock.now())
        self._pace.restart()

    def fail(self, kind: str, sentence: str, since: float | None = None) -> None:
        """Fail the run, which goes on. Only the first failure of each kind is kept."""
        failures, episode = self.statistics.failures, len(self.statistics.resets)
        if not any(each.kind == kind for each in failures):
            failures.append(Failure(episode, self.time if since is None else since, kind, sentence))
            if self.recorder is not None:
                self.recorder.failure(sentence)

    def reset(self) -> None:
        """Back to time 0, to wait for first commands. The duration and the counts go on."""
        self._record_actions()
        if self._began_at is not None:
            self.episode += 1
            self.statistics.resets.append(self.statistics.sim_time)
        self._last_tick -= self._time_in_ticks
        self._began_at, self._time_in_ticks, self.statistics.earlier_ticks = None, 0, self.statistics.ticks
        self._backend.reset()
        for robot, session in zip(self._backend.robots, self.sessions, strict=True):
            session.reset(self.episode, self._seq)
            session.use_network(robot.network)
        self._publish()
        self._pacer.restart(self._clock.now())

    def _judge_of(self, checks: "Checks") -> Callable[[int], End | None]:
        sessions = zip(self.statistics.robots, self.sessions, strict=True)
        answering = {name for name, session in sessions if isinstance(session, Session)}
        connect_timing(checks, self.statistics, lockstep=self.timing.lockstep, answering=answering)
        self.statistics.checks = checks

        def judge(tick: int) -> End | None:
            failure = checks.judge(tick, all(session.is_in_control for session in self.sessions))
            return End("check", failure) if failure else None

        return judge

    def run(self) -> End:
        wait = self._wait_for_answers if self.timing.lockstep else self._wait_for_deadline
        try:
            with no_garbage_collection():
                self._pacer.restart(self._clock.now())
                while self._end is None:
                    wait()
                    if self._end is None and self.ticks_to_go == 0:
                        self._stand_still()
                    elif self._end is None:
                        self._tick()
                        self._after_tick()
        except Error as error:
            self._end = End("divergence" if isinstance(error, DivergenceError) else "error", str(error))
        finally:
            if sum(session.safety.finish() for session in self.sessions):
                with suppress(Error):  # the back end's `close` damps too
                    self._backend.step()
            self._conclude()
            for session in self.sessions:
                session.say_bye()
            if self._channel is not None:
                self._channel.say_bye()
                self._record_actions()
        if self.recorder is not None and self._began_at is not None and self._end.failure is not None:
            self.recorder.failure(self._end.failure)
        return self._end

    def _conclude(self) -> None:
        """Read the controllers' last words, and note what the end shows. The motors are damped by now."""
        clock, since = self._clock, self._clock.now()
        is_open = self._end is not None and self._end.failure is None  # whether the verdict is in doubt
        for session in self.sessions:
            session.is_closed = True
        while True:
            for session in self.sessions:
                session.tend()
            for _ in range(_LAST_READ_ROUNDS):
                if not self._read_round():
                    break
            if not is_open or all(clock.now() - since >= each.seconds_to_await for each in self.sessions):
                break
            with suppress(Error):
                self._backend.idle()  # a real robot's guard must go on hearing from the bridge
            clock.sleep(min(self._dt, _TEND_SECONDS), self._descriptors)
        for session in self.sessions:
            session.conclude(had_duration=self.timing.duration is not None, was_awaited=is_open)
        if self.has_begun:
            self._take_findings(is_last=True)
        if failure := self._pace.at_the_end(self.statistics.ticks):
            self.fail("pace", failure, since=0.0)

    def _tick(self) -> None:
        if self._began_at is None and all(safety.was_driven for safety in self._awaited):
            self._begin()
        if self._began_at is None:
            self._backend.idle()
            self._publish()
            self._pacer.advance()
            if not self._is_real and (now := self._clock.now()) > self._pacer.deadline:
                self._pacer.restart(now)  # while the scene stands still there is nothing to catch up with
            return

        statistics = self.statistics
        for session in self.sessions:
            session.before_step()
        self._record_actions()
        if self.recorder is not None:
            self.recorder.before_step(self._time_in_ticks)
        step_start = self._clock.now()
        self._backend.step()
        step_end = self._clock.now()
        statistics.ticks += 1
        self._time_in_ticks += 1
        statistics.sim_time = (statistics.earlier_ticks + self._time_in_ticks) * self._dt
        if self._time_in_ticks >= self._last_tick:
            self._end = End("duration")
        else:
            self._publish()

        # The books are kept after the send, while the controller is at work.
        now = self._clock.now()
        statistics.wall_time = now - self._began_at
        statistics.step.record(step_end - step_start)
        if not self.timing.lockstep:
            statistics.lateness.record(self._lateness)
            self._pacer.advance()
            if overran := now > self._pacer.deadline:
                self._on_overrun(now)
            overran |= self._lateness > self._pacer.interval / 2 and self._is_real  # it has skipped ticks
            if failure := self._pace.add(self._pacer.interval, self._taken, self._lateness, overran):
                self.fail("pace", failure, since=max(self.time - WINDOW_SECONDS * self.timing.speed, 0.0))
        for judge in self.judges:
            if (end := judge(self._time_in_ticks)) is not None:
                self._end = end
                break
        if self.recorder is not None:
            timing = statistics.overruns, step_start, self._lateness, step_end - step_start
            self.recorder.after_step(self._time_in_ticks, self._seq, *timing)
        self._take_findings(is_last=False)

    def _take_findings(self, *, is_last: bool) -> None:
        for kind, sentence, robot in self._backend.findings(self._time_in_ticks, is_last):
            self.fail(f"{kind} {robot}".strip(), sentence)
            if kind == "fall" and self.statistics.robots[robot].fell_at is None:
                self.statistics.robots[robot].fell_at = self.time
                if self.timing.ends_at_a_fall and self._end is None:
                    self._end = End("fall")

    def _after_tick(self) -> None:
        self.ticks_to_go -= 1
        if (channel := self._channel) is not None and channel.peers and self._end is None:
            channel.after_tick(self._spare_until())

    def _spare_until(self) -> float:
        is_due = self.ticks_to_go and not self.timing.lockstep
        return self._pacer.deadline - SPIN_SECONDS if is_due else math.inf

    def _record_actions(self) -> None:
        if self._channel is not None:
            self._channel.hand_actions_to(None if self._began_at is None else self.recorder)

    def _stand_still(self) -> None:
        """No packet is due in a pause, so no watchdog runs. Pings are answered."""
        assert self._channel is not None
        since = self._clock.now()
        read = self._read_in_lockstep if self.timing.lockstep else methodcaller("read_one")
        while self.ticks_to_go == 0 and self._end is None:
            if not sum(map(read, self.sessions)):
                self._clock.sleep(_PAUSED_SECONDS, self._descriptors)
            self._channel.serve(math.inf)
            self._tend(self._clock.now())
        now = self._tick_start = self._clock.now()
        self._pacer.restart(now)
        self._pace.restart()
        if self._began_at is not None:
            self._began_at += now - since

    def _begin(self) -> None:
        # The first step brings time to dt, so time was 0 one interval before its deadline.
        on_the_clock = self._pacer.deadline - self._pacer.interval
        self._began_at = self._clock.now() if self.timing.lockstep else on_the_clock
        self._began_at -= self.statistics.wall_time  # of earlier episodes
        for session in self.sessions:
            session.begin()
        if self.recorder is not None:
            self.recorder.begin(self._backend, self.sessions, self._seq, self._clock.now())

    def _publish(self) -> None:
        self._seq += 1
        time = self.time
        for session in self.sessions:
            safety = session.safety
            safety.time = time
            safety.fair_ticks += self._fair_share
            safety.check_inputs()
            session.publish(self._seq, time)

    def _skip_missed_ticks(self) -> None:
        """A real robot did not wait: its time and its watchdog go on, and it gets no burst of commands."""
        missed = round(self._lateness / self._pacer.interval)
        if missed and self.timing.overrun is not Overrun.ABORT:
            self._pacer.advance(missed)
            self._seq += missed
            if self._began_at is not None:  # before that, only a command's age goes on
                self.statistics.overruns += missed
                self._time_in_ticks += missed
            for session in self.sessions:
                session.safety.time = self._time_in_ticks * self._dt
                session.safety.fair_ticks += missed

    def _on_overrun(self, now: float) -> None:
        self.statistics.overruns += 1
        if self.timing.overrun is Overrun.SLIP and not self._is_real:
            self._pacer.restart(now)
        elif self.timing.overrun is Overrun.ABORT:
            excess = (now - self._pacer.deadline) * 1e6
            self._end = End(
                "overrun", f"the tick at {self.statistics.sim_time:g} s overran by {excess:.0f} us"
            )

    def _wait_for_deadline(self) -> None:
        clock, pacer = self._clock, self._pacer
        now = clock.now()
        behind = now >= pacer.deadline
        self._tend(now)
        while now < pacer.deadline - SPIN_SECONDS and self._end is None:
            if not self._read_round():
                rest = pacer.deadline - SPIN_SECONDS - clock.now()
                clock.sleep(min(max(rest, 0.0), _TEND_SECONDS), self._descriptors)
            now = clock.now()
            self._tend(now)
        if self._end is not None:
            return

        if self._channel is not None and self._channel.has_hands:
            self._channel.serve(pacer.deadline - SPIN_SECONDS / 3)  # a device's answer to the last reaction
        deadline = pacer.deadline
        now = clock.spin_until(deadline)
        elapsed = self._taken = now - self._tick_start
        self._tick_start = now
        self._lateness = now - deadline
        if self._is_real:
            self._skip_missed_ticks()
        elif not behind:
            self._fair_share = 1.0
        elif elapsed < self._pacer.interval:
            self._fair_share = 0.0  # catching up: the controller had no time to answer
        else:
            # Not gaining. A loop that never catches up must still notice a dead controller.
            self._fair_share = min(1.0, elapsed / self._dt)
        for _ in range(_DUE_READ_ROUNDS):
            if not self._read_round() or clock.now() - now > _DUE_READ_SECONDS:
                break

    def _wait_for_answers(self) -> None:
        self._tend(self._clock.now())
        while self._end is None and (owing := [each for each in self.sessions if not each.has_answered]):
            found = False
            for session in owing:
                departure = session.departure  # noted before the read, so that no last answer is missed
                if departure != "bye" and self._read_in_lockstep(session):
                    found = True
                elif departure is not None:
                    self._end = End(departure)
                    return
            if not found and not self._clock.sleep(
                _TEND_SECONDS, [d for each in owing for d in each.descriptors]
            ):
                # Whoever has answered is read only in a long wait, where its pings need a reply.
                for session in self.sessions:
                    self._read_in_lockstep(session)
            self._tend(self._clock.now())

    def _read_in_lockstep(self, session: Exchange) -> bool:
        if not session.read_one():
            return False
        session.publish(self._seq, self.time)  # a new controller's first packet
        return True

    def _read_round(self) -> bool:
        found = False
        for session in self.sessions:
            found |= session.read_one()
        return found

    def _tend(self, now: float) -> None:
        if now >= self._next_tend and self._end is None:
            self._next_tend = now + _TEND_SECONDS
            for session in self.sessions:
                session.tend()
            if self._channel is not None:
                self._channel.tend(self._spare_until())
            for supervise in self.supervisors:
                self._end = self._end or supervise(self)
