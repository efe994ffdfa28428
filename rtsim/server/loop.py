"""A run's loop: the compiled tick, and the housekeeping that Python does beside it.

A simulation in real time has the tick on a thread of its own, which nothing here can delay. Without a clock
to keep, or with a plant or a protocol that is written in Python, the two take turns on one thread.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from rtsim.base.errors import DivergenceError, Error
from rtsim.base.waiting import wait_for_input
from rtsim.server.backend import Backend
from rtsim.server.endings import end_of, lost_pace
from rtsim.server.exchange import Exchange, ForeignExchange
from rtsim.server.port import Port
from rtsim.server.recorder import Recorder
from rtsim.server.session import Session
from rtsim.tick.checks.timing import from_loop
from rtsim.tick.clock import Clock
from rtsim.tick.compiled import records, requests, system
from rtsim.tick.compiled.records import NONE
from rtsim.tick.compiled.waiting import TEND_SECONDS
from rtsim.tick.core import Core, Event, event_of
from rtsim.tick.layout import count_into
from rtsim.tick.mirror import Write, fill
from rtsim.tick.pacing import set_timing
from rtsim.tick.realtime import no_garbage_collection
from rtsim.tick.statistics import Failure, RunStatistics
from rtsim.tick.timing import End, Timing

_BUSY_SECONDS = 0.001  # the wait while the channel has packets that it has no time for
_FAST_INTERVAL, _DOZE_SECONDS = 500e-6, 0.125  # faults are planned for twice as long at 10 kHz
_LAST_READ_ROUNDS = 1000


class Peers(Protocol):
    """What a loop needs of the interaction channel, which steers it between ticks."""

    endpoint: str
    port: Port

    @property
    def peers(self) -> Sized: ...
    def join(self, loop: "Loop") -> None: ...
    def serve(self, until: float) -> bool: ...
    def on_watched(self, seq: int, data: bytes) -> None: ...
    def tend(self) -> None: ...
    def hand_actions_to(self, recorder: Recorder | None, before: float) -> None: ...
    def say_bye(self) -> None: ...


class Loop:
    """Serves each robot of a back end on its port, or through an exchange of another protocol.

    The `supervisors` are called every 20 ms, must not block, and end the run by returning an End. A new loop
    on the same ports has a higher `episode`, and goes on from the old one's `seq`.
    """

    def __init__(
        self,
        backend: Backend,
        ports: Sequence[Port | ForeignExchange],
        timing: Timing,
        clock: Clock,
        supervise: Callable[["Loop"], End | None],
        *,
        episode: int = 0,
        seq: int = 0,
        recorder: Recorder | None = None,
        channel: Peers | None = None,
    ) -> None:
        self.recorder, self.timing, self.supervisors = recorder, timing, [supervise]
        self._backend, self._dt, self._clock, self._channel = backend, backend.dt, clock, channel
        room = 0 if recorder is None else recorder.room
        core = self.core = Core(backend.dt, backend.robots, backend.physics, backend.checks, room)
        t = self._t = fill(core.t, episode=episode, seq=seq)
        set_timing(core, timing, clock)
        address = None if channel is None else channel.endpoint
        self.sessions: list[Exchange] = [
            Session(robot, port, self._dt, clock, lockstep=timing.lockstep, channel=address)
            if isinstance(port, Port)
            else port
            for robot, port in zip(backend.robots, ports, strict=True)
        ]
        for number, session in enumerate(self.sessions):
            session.join(core, number)
        self._connect_callbacks()
        self._statistics = RunStatistics(robots={each.name: each.statistics for each in self.sessions})
        count_into(t.lateness, self._statistics.lateness)
        count_into(t.step_time, self._statistics.step)
        if (checks := backend.checks) is not None:
            checks.connect(partial(from_loop, t, {each.name: each.record for each in self.sessions}))
            self._statistics.checks = checks
        self._end: End | None = None
        self.committed_at: int | None = None  # the tick of the last change to the plant
        core.take_inputs()
        core.plan_ahead()
        if recorder is not None:
            recorder.follow(backend, core, self.sessions)
        if channel is not None:
            channel.join(self)

    def _connect_callbacks(self) -> None:
        core = self.core
        foreign = {n: each for n, each in enumerate(self.sessions) if isinstance(each, ForeignExchange)}
        core.callbacks |= {
            system.STEP: lambda _: self._step_in_python(self._backend.step),
            system.IDLE: lambda _: self._step_in_python(self._backend.idle),
            system.READ: lambda number: foreign[number].read_one(),
            system.SEND: lambda number: foreign[number].send_frame(),
        }
        needs_python = foreign or core.physics is None or self._t.has_python_clock
        self._has_own_thread = not (needs_python or self.timing.lockstep)

    def _step_in_python(self, step: Callable[[], None]) -> None:
        step()
        self.core.take_inputs()

    @property
    def has_begun(self) -> bool:
        """Whether every robot has had its first command of this episode."""
        return self._t.has_begun

    @property
    def seq(self) -> int:
        return self._t.seq

    @property
    def tick(self) -> int:
        return self._t.tick

    @property
    def time(self) -> float:
        return self._t.tick * self._dt

    @property
    def ticks_to_go(self) -> float:
        """Until it pauses."""
        return self._t.ticks_to_go

    @ticks_to_go.setter
    def ticks_to_go(self, ticks: float) -> None:
        self.core.write(self._t, ticks_to_go=ticks)

    @property
    def statistics(self) -> RunStatistics:
        """As they are now."""
        run, t = self._statistics, self._t
        run.ticks, run.overruns, run.wall_time = t.steps, t.overruns, t.wall_time
        run.sim_time = (run.earlier_ticks + max(t.booked, 0)) * self._dt
        for latency, histogram in ((run.lateness, t.lateness), (run.step, t.step_time)):
            latency.last, latency.longest = histogram.last, histogram.longest
        for session in self.sessions:
            session.refresh()
        return run

    def set_speed(self, speed: float) -> None:
        self.timing = replace(self.timing, speed=speed)
        self.core.request(requests.SET_SPEED, value=speed)

    def commit(self, writes: Sequence[Write], settle: int) -> int:
        """Change the plant between two ticks, as `sim/events` asks. Return the tick."""
        self.core.request(requests.SETTLE, number=settle, writes=writes)
        self.committed_at = self._t.request.tick
        return self.committed_at

    def fail(self, kind: str, sentence: str, time: float) -> None:
        """Fail the run, which goes on. Only the first failure of each kind is kept."""
        failures, episode = self._statistics.failures, len(self._statistics.resets)
        if not any(each.kind == kind for each in failures):
            failures.append(Failure(episode, time, kind, sentence))
            if self.recorder is not None:
                self.recorder.failure(sentence)

    def halt(self) -> None:
        """Keep the tick still until the housekeeping that is under way is done."""
        self.core.halt()

    def reset(self) -> None:
        """Back to time 0, to wait for first commands. The duration and the counts go on."""
        self.halt()
        if self._t.end:
            return
        self._end_episode()
        run = self.statistics
        if self.has_begun:
            run.resets.append(run.sim_time)
        run.earlier_ticks = run.ticks
        self._backend.reset()
        for session in self.sessions:
            session.restart()
        self.core.request(requests.RESET)
        self.core.plan_ahead()
        for session in self.sessions:
            session.statistics.episode = self._t.episode

    def run(self, surroundings: Callable[[], AbstractContextManager[object]] = nullcontext) -> End:
        """The tick runs inside `surroundings`, on whichever thread it has."""
        try:
            with no_garbage_collection(), self._changing_the_plant():
                if self._has_own_thread:
                    self._run_beside(surroundings)
                else:
                    self._run_in_turns(surroundings)
            self._end = (
                self._end if self._t.end == records.BY_PYTHON else end_of(self.core, self._backend.checks)
            )
        except Error as error:
            self._end = End("divergence" if isinstance(error, DivergenceError) else "error", str(error))
        finally:
            self._finish()
        assert self._end is not None
        if self.recorder is not None and self.has_begun and self._end.failure is not None:
            self.recorder.failure(self._end.failure)
        return self._end

    @contextmanager
    def _changing_the_plant(self) -> Iterator[None]:
        plant = self._backend.plant
        try:
            with (
                nullcontext()
                if plant is None or self.core.physics is None
                else plant.changed_through(self.commit)
            ):
                yield
        finally:
            self.halt()

    def _run_in_turns(self, surroundings: Callable[[], AbstractContextManager[object]]) -> None:
        with surroundings():
            while not self.core.run():
                while (has_more := self._keep_house()) and self._clock.now() < self._spare_until():
                    pass
                self._t.calls_each_tick = has_more or (
                    self._channel is not None and bool(self._channel.peers)
                )

    def _run_beside(self, surroundings: Callable[[], AbstractContextManager[object]]) -> None:
        core, channel = self.core, self._channel
        ports = [each.port for each in self.sessions if isinstance(each, Session)] + (
            [channel.port] if channel else []
        )
        while not self._t.end:
            if not core.is_running:
                core.halt()
                core.start(surroundings)
            with suppress(BlockingIOError):
                os.eventfd_read(core.bell)
            due = self._t.next_tend
            if self._keep_house() or not core.is_running:
                continue
            seconds, descriptors = self._t.next_tend - self._clock.now(), [core.bell]
            descriptors += [channel.port.descriptor] if channel else []
            if self._is_busy:
                seconds = min(seconds, _BUSY_SECONDS)
            elif self._t.next_tend != due and self._may_doze(ports):
                seconds, descriptors = (
                    _DOZE_SECONDS,
                    descriptors + [each for port in ports for each in port.doorbells],
                )
            wait_for_input(descriptors, max(seconds, 0.0))

    def _may_doze(self, ports: Sequence[Port]) -> bool:
        """With no core to spare, each round of housekeeping holds up a few fast ticks, or their answers."""
        is_fast = self.has_begun and self._t.pacer.interval < _FAST_INTERVAL
        return (
            is_fast and all(port.is_quiet for port in ports) and not (self._channel and self._channel.peers)
        )

    def _keep_house(self) -> bool:
        """Return whether packets are still waiting."""
        t, channel, has_more = self._t, self._channel, self.attend()
        is_due = (now := self._clock.now()) >= t.next_tend
        self.core.plan_ahead()
        if is_due and not t.end:
            t.next_tend = now + TEND_SECONDS
            self._tend()
        if is_due or (self.recorder is not None and self.recorder.is_awaited):
            self._settle(self.core.settled)
        if self.recorder is not None:
            self.recorder.wait_for_room()
        self._is_busy = False
        if channel is not None and (channel.peers or is_due or self._has_own_thread) and not t.end:
            self._is_busy = channel.serve(self._spare_until())
        return has_more

    def _spare_until(self) -> float:
        """When a tick that shares this thread needs it back."""
        t = self._t
        has_deadline = t.ticks_to_go and not (self.timing.lockstep or self._has_own_thread)
        return t.pacer.deadline - t.spin if has_deadline else math.inf

    def attend(self) -> bool:
        """Deal with the tick's events and the packets that it has handed over. Return whether more wait."""
        self._take_events()
        for session in self.sessions:
            session.serve()
        self._take_events()  # those that the packets have caused
        return any(session.has_packets for session in self.sessions)

    def _take_events(self) -> None:
        recorder = self.recorder
        for kind, index, data in self.core.events():
            if kind == system.WATCHED and self._channel is not None:
                self._channel.on_watched(index, data)
            elif kind == system.CHECKPOINT and recorder is not None:
                recorder.checkpoint(index, data)
            else:
                self._on_event(kind, event_of(data), data)

    def _on_event(self, kind: int, event: Event, data: bytes) -> None:
        if self.recorder is not None:
            self.recorder.on_event(kind, event)
        if event.robot != NONE:
            self.sessions[event.robot].on_event(kind, event, data)
        elif kind == system.LOST_PACE:
            self.fail("pace", lost_pace(event), event.number * self._dt)
        elif kind == system.FOUND:
            for finding, sentence, robot in self._backend.findings(event.tick):
                self.fail(f"{finding} {robot}".strip(), sentence, event.tick * self._dt)
                if finding == "fall":
                    self._note_fall(robot, sentence, event.tick * self._dt)

    def _note_fall(self, robot: str, sentence: str, time: float) -> None:
        """The verdict has only a robot's first, but the view shows that of each episode."""
        self._statistics.note(time, {"type": "fall", "robot": robot})
        if self._statistics.robots[robot].fell_at is None:
            self._statistics.robots[robot].fell_at = time
        elif self.recorder is not None:
            self.recorder.event("fall", robot=robot, text=sentence)

    def _tend(self) -> None:
        for session in self.sessions:
            session.tend()
        if self._channel is not None:
            self._channel.tend()
        for supervise in self.supervisors:
            self._end = self._end or supervise(self)
        if self._end is not None:
            self.core.request(requests.END)

    def _settle(self, tick: int) -> None:
        """Tell the recorder all that has happened before this tick."""
        self._take_events()
        if self._channel is not None:
            self._channel.hand_actions_to(self.recorder, tick)
        if self.recorder is not None:
            self.recorder.settle(tick)

    def _end_episode(self) -> None:
        self._settle(self._t.booked)
        if self._channel is not None:
            self._channel.hand_actions_to(self.recorder if self.has_begun else None, math.inf)
        if self.recorder is not None:
            self.recorder.end_episode()

    def _finish(self) -> None:
        if self.core.request(requests.FINISH):
            with suppress(Error):  # the back end's `close` damps too
                self._backend.step()
        while self.attend():  # what came before the end
            pass
        self._settle(self._t.booked)  # the recorder does not wait for notes once the ticks have stopped
        self._conclude()
        for session in self.sessions:
            session.say_bye()
            session.close()
        if self._channel is not None:
            self._channel.say_bye()
        self._end_episode()
        _ = self.statistics

    def _conclude(self) -> None:
        """Read the controllers' last words, and note what the end shows. The motors are damped by now."""
        clock, since, self._t.is_closed = self._clock, self._clock.now(), True
        is_open = self._end is not None and self._end.failure is None  # whether the verdict is in doubt
        while True:
            for session in self.sessions:
                session.tend()
            for _ in range(_LAST_READ_ROUNDS):
                found = [self.core.request(requests.READ, number) for number in range(len(self.sessions))]
                if not self.attend() and not any(found):
                    break
            if not is_open or all(clock.now() - since >= each.seconds_to_await for each in self.sessions):
                break
            with suppress(Error):
                self._backend.idle()  # a real robot's guard must go on hearing from the bridge
            clock.sleep(min(self._dt, TEND_SECONDS), ())
        self._take_events()
        for session in self.sessions:
            session.conclude(had_duration=self.timing.duration is not None, was_awaited=is_open)
        self.core.request(requests.CONCLUDE)
        self._take_events()
        if is_open and (checks := self._backend.checks) and (failure := checks.conclude(self._t.booked)):
            self.fail("check", failure, self._t.booked * self._dt)
