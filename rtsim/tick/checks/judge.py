"""A scene's checks: setting them up for the tick to judge, and what they report and remember."""

import math
import sys
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rtsim.base.errors import UsageError
from rtsim.compiler.records import Table, table
from rtsim.scene.checks import CheckSpec
from rtsim.scene.schedule import NEVER, ticks
from rtsim.scene.signals import Selection
from rtsim.tick.checks.probes import Offer, Probe
from rtsim.tick.compiled import checks as k
from rtsim.tick.mirror import fill, memory_of, mirror_of, new, several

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
    is_met: bool = False
    within_since: int = k.NONE


class _Check:
    def __init__(self, selection: Selection, dt: float, trace_length: int, record: k.Check) -> None:
        spec = self.spec = selection.spec
        self.signals = selection.signals
        self.is_timing = self.signals[0].is_timing
        self._dt, self._trace_length, self._record = dt, trace_length, record
        self._low = -sys.float_info.max if spec.min is None else spec.min
        self._high = sys.float_info.max if spec.max is None else spec.max
        window, self._patience = ticks(spec.window or 0.0, dt), ticks(spec.lasting, dt)
        self._means = window if window > 1 else 0  # the ticks that they are taken over
        self._probes: dict[str, Probe] = {}
        self.watched: list[str] = []
        end = spec.until if spec.by is None else spec.by
        last, record.when = NEVER if end is None else ticks(end, dt), k.ALWAYS
        if spec.at is not None or spec.by is not None:
            record.when = k.BY_A_TIME if spec.at is None else k.AT_THE_END
        fill(record, low=self._low, high=self._high, first=ticks(spec.start, dt), last=last)
        fill(record, patience=self._patience, span=max(window - 1, 0) + self._patience)
        self._make_room()

    def connect(self, offer: Offer) -> None:
        if probes := {signal.name: probe for signal in self.signals if (probe := offer(signal))}:
            self._probes |= probes
            self._make_room()

    def _make_room(self) -> None:
        self.watched, count = list(self._probes), len(self._probes)
        probes = table(k.Probe, count)
        probes[...] = [tuple(probe) for probe in self._probes.values()]
        # They are filled, so that no tick waits for a page of memory.
        self._memories, self._window = table(k.Memory, count), np.full((self._means, count), 0.0)
        self._ticks, self._trace = np.full(self._trace_length, 0), np.full((self._trace_length, count), 0.0)
        fill(self._record, probes=probes, memories=self._memories, window=self._window)
        fill(self._record, trace_ticks=self._ticks, trace=self._trace)
        self.restore(_State())

    @property
    def judged(self) -> bool:
        return self._record.verdict.is_judged

    @property
    def violation(self) -> _Violation | None:
        return self._violation(self._record.verdict, self._memories)

    def _violation(self, verdict: k.Verdict, memories: Table) -> _Violation | None:
        if (index := verdict.failed) == k.NONE:
            return None
        return _Violation(self.watched[index], verdict.tick, verdict.value, int(memories["out_since"][index]))

    def conclude(self, tick: int) -> None:
        record = self._record
        row = (record.traced - 1) % self._trace_length
        if record.when == k.AT_THE_END and record.traced and self._ticks[row] == tick:
            index, record.verdict.is_judged = k.first_outside(record, self._trace[row]), True
            if index != k.NONE:
                fill(record.verdict, failed=index, tick=tick, value=self._trace[row, index])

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
        elif self._low <= value <= self._high:
            found = f"{value:g}, but had not stayed within its bounds for {spec.lasting:g} s"
        elif f"{value:g}" == f"{bound:g}":  # a slow creep needs all its digits
            found = f"{value!r}, {side} {bound!r}"
        else:
            found = f"{value:g}, {side} {bound:g}"
        since = f", and out of bounds since {violation.began * self._dt:.9g} s" if self._patience else ""
        if spec.by is not None:
            return f"the check {spec.title!r} was not met by {spec.by:g} s: {subject} was {found}"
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
        record, length = self._record, self._trace_length
        rows = np.arange(max(record.traced - length, 0), record.traced) % length
        bounds = [bound for bound in (self.spec.min, self.spec.max) if bound is not None]
        times, values = self._ticks[rows] * self._dt, self._trace[rows, record.verdict.failed]
        return Trace(self.spec.title, self.violation.signal, array("d", times), array("d", values), bounds)

    def parts(self) -> list[Table]:
        """Its state, as views."""
        return [memory_of(self._record.verdict), self._memories, self._window]

    def state(self, verdict_bytes: Table, memories: Table, window: Table) -> _State:
        verdict, remembered = mirror_of(k.Verdict, verdict_bytes), memories.tolist()
        out = {
            name: each[0] for name, each in zip(self.watched, remembered, strict=True) if each[0] != k.NONE
        }
        means = [
            (verdict.samples, old_sum, new_sum, values.tobytes())
            for (_, old_sum, new_sum), values in zip(remembered, window.T, strict=True)
            if self._means
        ]
        return _State(
            self.spec,
            verdict.is_judged,
            self._violation(verdict, memories),
            out,
            means,
            verdict.is_met,
            verdict.within_since,
        )

    def restore(self, state: _State) -> None:
        verdict, memories = self._record.verdict, self._memories
        fill(verdict, is_judged=state.judged, failed=k.NONE, samples=0)
        fill(verdict, is_met=state.is_met, within_since=state.within_since)
        memories[...], self._window[...], self._record.traced = (k.NONE, 0.0, 0.0), 0.0, 0
        memories["out_since"] = [state.out_since.get(name, k.NONE) for name in self.watched]
        if violation := state.violation:
            fill(
                verdict,
                failed=self.watched.index(violation.signal),
                tick=violation.tick,
                value=violation.value,
            )
            memories["out_since"][verdict.failed] = violation.began
        for memory, values, mean in zip(memories, self._window.T, state.means, strict=bool(state.means)):
            verdict.samples = max(verdict.samples, mean[0])
            memory["old_sum"], memory["new_sum"], values[:] = mean[1], mean[2], np.frombuffer(mean[3])


class Checks:
    """A scene's checks. Each watches those of its signals that have been connected."""

    def __init__(self, selections: Sequence[Selection], dt: float) -> None:
        signals = sum(len(selection.signals) for selection in selections)
        length = min(ticks(_TRACE_SECONDS, dt), _MAX_TRACE_TICKS, _MAX_TRACED_VALUES // max(signals, 1))
        records = several(k.Check, len(selections))
        self._all = [
            _Check(selection, dt, max(length, 1), record)
            for selection, record in zip(selections, records, strict=True)
        ]
        self._repeatable = [check for check in self._all if not check.is_timing]
        self.record = new(k.Checks, checks=records, in_control_since=1)
        self.sources: list[object] = []  # whatever owns memory that only a probe points to

    def connect(self, offer: Offer) -> None:
        """Have the checks watch every signal for which `offer` returns a probe."""
        for check in self._all:
            check.connect(offer)

    def unwatched(self) -> list[str]:
        """The signals that checks name, but nothing here supplies."""
        watched = {name for check in self._all for name in check.watched}
        return [each.name for check in self._all for each in check.signals if each.name not in watched]

    def failure(self, tick: int) -> str:
        """What has failed on this tick."""
        return "; ".join(
            each.sentence() for each in self._all if each.violation and each.violation.tick == tick
        )

    def conclude(self, tick: int) -> str:
        """Judge those that are for the last tick, which is this one. Return what has failed."""
        final = [check for check in self._all if check.spec.at is not None]
        for check in final:
            check.conclude(tick)
        return "; ".join(check.sentence() for check in final if check.violation)

    def report(self) -> list[dict[str, Any]]:
        """The entries of the report's `checks`."""
        return [check.report() for check in self._all]

    def traces(self) -> list[Trace]:
        """The last values that each failed check saw, for the plots."""
        return [check.trace() for check in self._all if check.violation is not None]

    def restart(self) -> None:
        """For a new episode of the same run. A check that has been judged stays so."""
        self.record.in_control_since = 1
        for check in self._repeatable:
            check.restore(_State(judged=check.judged))

    def parts(self) -> list[Table]:
        """The checks' state. Those on timing are left out, since they belong to one run on one clock."""
        return [part for check in self._repeatable for part in check.parts()]

    def snapshot(self, copies: Sequence[Table] | None = None) -> bytes:
        """Of now, or of the moment at which `parts` were copied."""
        parts = self.parts() if copies is None else copies
        states = [check.state(*parts[3 * i : 3 * i + 3]) for i, check in enumerate(self._repeatable)]
        return msgspec.msgpack.encode(states)

    def restore(self, snapshot: bytes) -> None:
        """Go back to a `snapshot`. A check that is not in it starts afresh."""
        try:
            states = msgspec.msgpack.decode(snapshot, type=list[_State]) if snapshot else []
            for check in self._repeatable:
                check.restore(next((state for state in states if state.spec == check.spec), _State()))
        except (msgspec.DecodeError, ValueError) as error:
            raise UsageError(f"the snapshot of the checks is damaged: {error}") from None
