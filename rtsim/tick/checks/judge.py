"""Holding signals to their bounds. Verdicts follow from ticks and values alone, so a replay repeats them."""

import math
import sys
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from rtsim.base.errors import UsageError
from rtsim.scene.checks import CheckSpec
from rtsim.scene.schedule import NEVER, ticks
from rtsim.scene.signals import Selection
from rtsim.tick.checks.readers import Offer, Read

_TRACE_SECONDS = 5.0
_MAX_TRACE_TICKS = 5000
_MAX_TRACED_VALUES = 100_000  # of all signals together


class Trace(NamedTuple):
    """What a failed check saw, on the ticks up to its failure. A soak keeps many, so they are packed."""

    check: str
    signal: str
    times: Sequence[float]
    values: Sequence[float]
    bounds: list[float]


class _Violation(msgspec.Struct):
    signal: str
    tick: int
    value: float
    began: int


class _State(msgspec.Struct):
    spec: CheckSpec | None = None
    judged: bool = False
    violation: _Violation | None = None
    out_since: dict[str, int] = {}
    means: list[tuple[int, float, float, bytes]] = []


class _Mean:
    """The mean of the last values.

    Its running sum starts afresh in each window, so rounding cannot add up.
    """

    def __init__(self, read: Read, length: int) -> None:
        self.read, self.length = read, length
        self.values = array("d", [0.0]) * length
        self.count = 0
        self.old_sum = self.new_sum = 0.0  # of the values from before the ring last wrapped, and since

    def __call__(self) -> float:
        value, slot = self.read(), self.count % self.length
        self.old_sum -= self.values[slot]
        self.new_sum += value
        self.values[slot] = value
        self.count += 1
        if slot == self.length - 1:
            self.old_sum, self.new_sum = self.new_sum, 0.0
        return (self.old_sum + self.new_sum) / self.length


class _Check:
    def __init__(self, selection: Selection, dt: float, trace_length: int) -> None:
        spec = self.spec = selection.spec
        self.signals = selection.signals
        self.is_timing = self.signals[0].is_timing
        self._dt, self._trace_length = dt, trace_length
        self._low = -sys.float_info.max if spec.min is None else spec.min
        self._high = sys.float_info.max if spec.max is None else spec.max
        self._first = ticks(spec.start, dt)
        self._last = NEVER if spec.until is None else ticks(spec.until, dt)
        self._window, self._patience = ticks(spec.window or 0.0, dt), ticks(spec.lasting, dt)
        self._span = max(self._window - 1, 0) + self._patience  # from its first value to its first verdict
        self._means: list[_Mean] = []
        self._ticks = deque[int](maxlen=trace_length)
        self.watched: list[tuple[str, Read, deque[float]]] = []
        self.judged = False
        self.violation: _Violation | None = None
        self._out_since: dict[str, int] = {}

    def connect(self, offer: Offer) -> None:
        for signal in self.signals:
            if (read := offer(signal)) is not None:
                if self._window > 1:
                    self._means.append(read := _Mean(read, self._window))
                self.watched.append((signal.name, read, deque(maxlen=self._trace_length)))

    def fails(self, tick: int, in_control_since: int) -> bool:
        """It counts as judged once it could have failed on values that a controller answers for."""
        if not self._first <= tick <= self._last or self.violation is not None:
            return False
        if self._means and self._means[0].count < self._window - 1:
            for mean in self._means:
                mean()
            return False
        low, high, out_since = self._low, self._high, self._out_since
        self.judged |= tick >= max(self._first, in_control_since) + self._span
        self._ticks.append(tick)
        for name, read, trace in self.watched:
            trace.append(value := read())
            if low <= value <= high:  # false for a NaN
                if out_since:
                    out_since.pop(name, None)
            elif tick - out_since.setdefault(name, tick) >= self._patience:
                self.violation, self.judged = _Violation(name, tick, value, out_since[name]), True
                return True
        return False

    def sentence(self) -> str:
        violation, spec = self.violation, self.spec
        assert violation is not None
        subject = violation.signal
        if self._means:
            subject = f"the mean of {subject} over {spec.window:g} s"
        value = violation.value
        side, bound = ("below", self._low) if value < self._low else ("above", self._high)
        if not math.isfinite(value):
            found = f"{value}, not a finite number"
        elif f"{value:g}" == f"{bound:g}":  # a slow creep needs all its digits
            found = f"{value!r}, {side} {bound!r}"
        else:
            found = f"{value:g}, {side} {bound:g}"
        since = f", and out of bounds since {violation.began * self._dt:.9g} s" if self._patience else ""
        return (
            f"the check {spec.title!r} failed at {violation.tick * self._dt:.9g} s: "
            f"{subject} was {found}{since}"
        )

    def report(self) -> dict[str, Any]:
        violation = self.violation
        return {
            "name": self.spec.title,
            "passed": violation is None,
            "judged": self.judged,
            "skipped": not self.watched,
            "time": violation and violation.tick * self._dt,
            "signal": violation.signal if violation else self.spec.signal,
            "value": violation and violation.value,
            "min": self.spec.min,
            "max": self.spec.max,
            "failure": violation and self.sentence(),
        }

    def trace(self) -> Trace:
        assert self.violation is not None
        name, _, values = next(each for each in self.watched if each[0] == self.violation.signal)
        bounds = [bound for bound in (self.spec.min, self.spec.max) if bound is not None]
        times = array("d", (tick * self._dt for tick in self._ticks))
        return Trace(self.spec.title, name, times, array("d", values), bounds)

    def state(self) -> _State:
        means = [(mean.count, mean.old_sum, mean.new_sum, mean.values.tobytes()) for mean in self._means]
        return _State(self.spec, self.judged, self.violation, self._out_since, means)

    def restore(self, state: _State) -> None:
        self.judged, self.violation, self._out_since = state.judged, state.violation, {**state.out_since}
        means = state.means or [(0, 0.0, 0.0, bytes(8 * self._window))] * len(self._means)
        for mean, (count, old_sum, new_sum, values) in zip(self._means, means, strict=True):
            mean.count, mean.old_sum, mean.new_sum = count, old_sum, new_sum
            memoryview(mean.values).cast("B")[:] = values
        self._ticks.clear()
        for _, _, trace in self.watched:
            trace.clear()


class Checks:
    """A scene's checks. Each watches those of its signals that have been connected."""

    def __init__(self, selections: Sequence[Selection], dt: float) -> None:
        signals = sum(len(selection.signals) for selection in selections)
        length = min(ticks(_TRACE_SECONDS, dt), _MAX_TRACE_TICKS, _MAX_TRACED_VALUES // max(signals, 1))
        self._all = [_Check(selection, dt, length) for selection in selections]
        self._repeatable = [check for check in self._all if not check.is_timing]
        self._connected: list[_Check] = []
        self._in_control_since = 1
        self.updates: list[Callable[[], None]] = []  # of signals that have a memory of their own

    def connect(self, offer: Offer) -> None:
        """Have the checks watch every signal for which `offer` returns a reader."""
        for check in self._all:
            check.connect(offer)
        self._connected = [check for check in self._all if check.watched]

    def unwatched(self) -> list[str]:
        """The signals that checks name, but nothing here supplies."""
        watched = {name for check in self._all for name, _, _ in check.watched}
        return [each.name for check in self._all for each in check.signals if each.name not in watched]

    def judge(self, tick: int, in_control: bool = True) -> str | None:
        """Call once after each step, with the time in ticks. Return what has failed; each fails only once."""
        if not in_control:
            self._in_control_since = tick + 1
        for update in self.updates:
            update()
        failure = None
        for check in self._connected:
            if check.fails(tick, self._in_control_since):
                failure = check.sentence() if failure is None else f"{failure}; {check.sentence()}"
        return failure

    def report(self) -> list[dict[str, Any]]:
        """The entries of the report's `checks`."""
        return [check.report() for check in self._all]

    def traces(self) -> list[Trace]:
        """The last values that each failed check saw, for the plots."""
        return [check.trace() for check in self._all if check.violation is not None]

    def restart(self) -> None:
        """For a new episode of the same run. A check that has been judged stays so."""
        self._in_control_since = 1
        for check in self._repeatable:
            check.restore(_State(judged=check.judged))

    def snapshot(self) -> bytes:
        """The checks' state. Those on timing are left out, since they belong to one run on one clock."""
        return msgspec.msgpack.encode([check.state() for check in self._repeatable])

    def restore(self, snapshot: bytes) -> None:
        """Go back to a `snapshot`. A check that is not in it starts afresh."""
        try:
            states = msgspec.msgpack.decode(snapshot, type=list[_State]) if snapshot else []
            for check in self._repeatable:
                check.restore(next((state for state in states if state.spec == check.spec), _State()))
        except (msgspec.DecodeError, ValueError) as error:
            raise UsageError(f"the snapshot of the checks is damaged: {error}") from None
