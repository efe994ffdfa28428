"""What watches one episode of a soak beside its loop."""

import statistics
from collections.abc import Callable

from rtsim.server.loop import Loop
from rtsim.workflows.soak.monitor import Monitor, Sample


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
