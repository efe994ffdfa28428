"""The wall clock, for Python. The tick reads the same one itself, and calls any other back."""

import time
from collections.abc import Sequence
from typing import Protocol

from rtsim.base.waiting import wait_for_input

SPIN_SECONDS = 150e-6  # a little more than a sleep overshoots by


class Clock(Protocol):
    def now(self) -> float:
        """Seconds, from any origin."""

    def sleep(self, seconds: float, wake_on: Sequence[int]) -> bool:
        """Sleep for about this long. Return true, early, if one of the descriptors turns readable."""

    def spin_until(self, deadline: float) -> float:
        """Return the time, as soon after the deadline as possible."""


class SystemClock:
    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float, wake_on: Sequence[int]) -> bool:
        return wait_for_input(wake_on, seconds)

    def spin_until(self, deadline: float) -> float:
        read = time.perf_counter
        while (now := read()) < deadline:
            pass
        return now


class Pacer:
    """Absolute deadlines: each is computed from one origin, so that no error adds up."""

    def __init__(self, dt: float, speed: float, now: float) -> None:
        self._dt = dt
        self.set_speed(speed, now)

    def set_speed(self, speed: float, now: float) -> None:
        self.interval = self._dt / speed
        self.restart(now)

    def restart(self, now: float) -> None:
        """Forget lost time, as after a pause: the next tick is due one interval from now."""
        self._origin = now
        self._count = 0
        self.advance()

    def advance(self, ticks: int = 1) -> None:
        self._count += ticks
        self.deadline = self._origin + self._count * self.interval
