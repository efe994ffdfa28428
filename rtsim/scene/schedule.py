"""When a fault acts, in ticks. Each window follows from the one before, so a schedule needs no memory."""

import hashlib
import math
from typing import NamedTuple

from rtsim.base.values import NonNegative, Positive, Table

NEVER = 1 << 62  # a tick


class Timed(Table, kw_only=True):
    """The keys that every fault has."""

    start: NonNegative = 0.0
    duration: Positive | None = None  # None: to the end of the run
    mean_interval: Positive | None = None  # if given, it recurs after random pauses of this mean length
    until: NonNegative | None = None  # the last time at which it may recur


class Window(NamedTuple):
    """The fault acts on the steps that start at the ticks `begin` to `end - 1`."""

    number: int  # how many windows came before it
    begin: int
    end: int


def ticks(seconds: float, dt: float) -> int:
    """The nearest whole number of ticks."""
    return min(round(seconds / dt), NEVER)


def later(seconds: float, tick: int, dt: float) -> float:
    """The time of the tick that is nearest to `seconds` after this one."""
    return (tick + ticks(seconds, dt)) * dt


def stream(*key: object) -> int:
    """53 random bits that depend on the key alone, on any machine."""
    digest = hashlib.blake2b(repr(key).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 11


def uniform(*key: object) -> float:
    """From 0 to just below 1."""
    return stream(*key) / (1 << 53)


def geometric(chance: float, draw: float) -> int:
    """Turn a uniform draw into the number of tries up to and including the first success.

    The mean is 1 / chance.
    """
    if chance >= 1:
        return 1
    return 1 + int(min(math.log1p(-draw) / math.log1p(-chance), NEVER)) if chance > 0 else NEVER


class Schedule:
    """When the fault number `index` acts, as a series of windows. `window` is all of its state."""

    def __init__(self, timed: Timed, dt: float, seed: int, index: int) -> None:
        self.index = index
        self._dt = dt
        self._seed = seed
        self._length = NEVER if timed.duration is None else max(ticks(timed.duration, dt), 1)
        self._chance = None if timed.mean_interval is None else dt / timed.mean_interval
        self._last_begin = NEVER if timed.until is None else ticks(timed.until, dt)
        self.first = self.window = self._window(0, ticks(timed.start, dt))

    def is_active(self, tick: int) -> bool:
        """Whether the fault acts on the step from this tick.

        It advances `window`, so ticks may not go back.
        """
        while tick >= self.window.end:
            self.advance()
        return tick >= self.window.begin

    def advance(self) -> None:
        self.window = self._window(self.window.number + 1, self.window.end)

    def most_in(self, span: int) -> int:
        """How many windows may begin within so many ticks. The chance of more is below one in a million."""
        if self._chance is None:
            return 1
        mean = span / (self._length + 1 / self._chance)
        return min(math.ceil(2 * mean) + 16, span // (self._length + 1) + 1)

    def has(self, window: Window) -> bool:
        """Whether this is one of its windows."""
        own = self.first
        while own.number < window.number and own.end < NEVER:
            own = self._window(own.number + 1, own.end)
        return own == window

    def stop(self, tick: int) -> None:
        """End the fault for good, before the step from this tick."""
        acted = self.is_active(tick) and self.window.begin < tick
        self.window = Window(self.window.number + acted, NEVER, NEVER)

    def draw(self, purpose: object) -> float:
        """A uniform random number that is fixed for the present window, such as for a push's direction."""
        return uniform(self._seed, self.index, self.window.number, purpose)

    def report(self, run_ticks: int) -> dict[str, object] | None:
        """Its keys in the report of a run of this many steps, or None if it never acted."""
        if run_ticks <= self.first.begin:
            return None
        count = int(self.is_active(run_ticks - 1)) + self.window.number
        return {"index": self.index, "time": self.first.begin * self._dt, "count": count} if count else None

    def _window(self, number: int, earliest: int) -> Window:
        if self._chance is None:
            begin = NEVER if number else earliest
        else:
            begin = earliest + geometric(self._chance, uniform(self._seed, self.index, number))
        if begin > self._last_begin:
            begin = NEVER
        return Window(number, begin, min(begin + self._length, NEVER))
