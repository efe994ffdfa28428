"""What watches one episode of a soak from inside the loop."""

import statistics
from collections.abc import Callable

from rtsim.protocol.robot import SAFE
from rtsim.server.loop import End, Loop
from rtsim.workflows.soak.monitor import Monitor, Sample

AFTERMATH_SECONDS = 1.0


class Aftermath:
    """Ends an episode some time after a fall or a safe mode. It counts in ticks, so that it repeats."""

    def __init__(self, loop: Loop, dt: float) -> None:
        self._safeties = [session.safety for session in loop.sessions]
        self._failures = loop.statistics.failures
        self._ticks = round(AFTERMATH_SECONDS / dt)
        self._last_tick = 0
        self._end: End | None = None

    def __call__(self, tick: int) -> End | None:
        if self._end is not None:
            return self._end if tick >= self._last_tick else None
        for failure in self._failures:
            if (kind := failure.kind.split()[0]) in ("fall", "unsound"):
                self._end, self._last_tick = End(kind), tick - 1 + self._ticks
        for safety in self._safeties:
            if safety.mode == SAFE and safety.reason != "stop":
                began = tick - 1  # before this step
                self._end, self._last_tick = End(safety.reason), began + self._ticks
        return None


class Sampler:
    """A supervisor that feeds the monitor. `start` has the values from before this episode."""

    def __init__(self, clock: Callable[[], float], monitor: Monitor, start: Sample, interval: float) -> None:
        self._clock, self._monitor, self._start, self._interval = clock, monitor, start, interval
        self._next_sample = clock()
        self._ticks = 0
        self._round_trips: list[float] = []

    def __call__(self, loop: Loop) -> None:
        now, run = self._clock(), loop.statistics
        if run.ticks != self._ticks:
            self._ticks = run.ticks
            self._round_trips.append(max((link.round_trip.last for link in run.robots.values()), default=0.0))
        if now >= self._next_sample and self._round_trips:
            self._next_sample = now + self._interval
            round_trip, sim_time = statistics.median(self._round_trips), self._start.sim_time + run.sim_time
            self._monitor.send(self._start._replace(wall_time=now, sim_time=sim_time, round_trip=round_trip))
            self._round_trips.clear()
