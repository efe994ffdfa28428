"""Holding signals to their bounds. Verdicts follow from ticks and values alone, so a replay repeats them."""

import math

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import load_float, load_word
from rtsim.compiler.records import Array, Grid
from rtsim.compiler.stages import run_stage

NUMBER, INTEGER, LENGTH, TILT, ROLL, PITCH, YAW = range(7)
ALWAYS, BY_A_TIME, AT_THE_END = range(3)  # when its signals must be within their bounds
NONE = -1


class Probe:
    """Where a signal is read: a number, or a vector or a quaternion whose other parts are at `rest_at`."""

    kind: int
    at: int
    rest_at: int


class Memory:
    """What a check remembers of one signal."""

    out_since: int
    # The running sum starts afresh in each window, so rounding cannot add up.
    old_sum: float  # of the values from before the window's ring last wrapped
    new_sum: float


class Verdict:
    is_judged: bool
    failed: int  # the signal, or NONE
    tick: int
    value: float
    samples: int  # that have gone into the means
    is_met: bool
    within_since: int  # for BY_A_TIME: since when all its signals have been, or NONE


class Check:
    when: int
    low: float
    high: float
    first: int
    last: int
    patience: int
    span: int  # from its first value to its first verdict
    probes: Array[Probe]

    verdict: Verdict
    memories: Array[Memory]
    window: Grid[float]  # a ring of the last values; empty if no mean is taken
    traced: int
    trace_ticks: Array[int]
    trace: Grid[float]


class Checks:
    observe: int  # a stage that computes the signals which no record holds, and its argument
    observers: int
    checks: Array[Check]
    in_control_since: int


@exact
def _read(probe: Probe) -> float:
    kind = probe.kind
    if kind == INTEGER:
        return float(load_word(probe.at))
    w = load_float(probe.at)
    x, y = load_float(probe.rest_at), load_float(probe.rest_at + 8)
    if kind == LENGTH:
        return math.sqrt(w * w + x * x + y * y)
    z = load_float(probe.rest_at + 16)
    if kind == TILT:
        return 2 * math.atan2(math.hypot(x, y), math.hypot(w, z))
    if kind == YAW:
        return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    sine, cosine = 2 * (w * x + y * z), w * w - x * x - y * y + z * z
    return (
        math.atan2(sine, cosine)
        if kind == ROLL
        else math.atan2(2 * (w * y - x * z), math.hypot(sine, cosine))
    )


@exact
def _sample(check: Check, tick: int) -> bool:
    """Put the signals, or their means, in the trace's next row. Return false until a window is full."""
    verdict, length, row = check.verdict, len(check.window), check.traced % len(check.trace)
    values = check.trace[row]
    for index, probe in enumerate(check.probes):
        values[index] = load_float(probe.at) if probe.kind == NUMBER else _read(probe)
    if length:
        slot = verdict.samples % length
        verdict.samples += 1
        for index, memory in enumerate(check.memories):
            memory.old_sum -= check.window[slot, index]
            memory.new_sum += values[index]
            check.window[slot, index] = values[index]
            if slot == length - 1:
                memory.old_sum, memory.new_sum = memory.new_sum, 0.0
            values[index] = (memory.old_sum + memory.new_sum) / length
    check.trace_ticks[row] = tick
    check.traced += verdict.samples >= length
    return verdict.samples >= length


@exact
def _fail(verdict: Verdict, index: int, tick: int, value: float) -> bool:
    verdict.failed, verdict.tick, verdict.value, verdict.is_judged = index, tick, value, True
    return True


@exact
def _has_left(check: Check, values: Array[float], tick: int) -> bool:
    memories, low, high = check.memories, check.low, check.high
    for index, value in enumerate(values):
        memory = memories[index]
        if low <= value <= high:  # a NaN is not within
            memory.out_since = NONE
            continue
        if memory.out_since == NONE:
            memory.out_since = tick
        if tick - memory.out_since >= check.patience:
            return _fail(check.verdict, index, tick, value)
    return False


@exact
def first_outside(check: Check, values: Array[float]) -> int:
    for index, value in enumerate(values):
        if not check.low <= value <= check.high:
            return index
    return NONE


@exact
def _has_not_come(check: Check, values: Array[float], tick: int) -> bool:
    verdict, outside = check.verdict, first_outside(check, values)
    if outside != NONE or verdict.within_since == NONE:
        verdict.within_since = tick if outside == NONE else NONE
    if outside == NONE and tick - verdict.within_since >= check.patience:
        verdict.is_met = verdict.is_judged = True
    elif tick >= check.last:
        return _fail(verdict, max(outside, 0), tick, values[max(outside, 0)])
    return False


@exact
def _fails(check: Check, tick: int, in_control_since: int) -> bool:
    verdict, values = check.verdict, check.trace[check.traced % len(check.trace)]
    is_open = tick >= check.first and (
        tick <= check.last or check.when == BY_A_TIME
    )  # a real robot skips ticks
    if not is_open or verdict.failed != NONE or verdict.is_met or not _sample(check, tick):
        return False
    if check.when != ALWAYS:
        return check.when == BY_A_TIME and _has_not_come(check, values, tick)
    # It counts as judged once it could have failed on values that a controller answers for.
    verdict.is_judged |= tick >= max(check.first, in_control_since) + check.span
    return _has_left(check, values, tick)


@exact
def judge_checks(checks: Checks, tick: int, is_in_control: bool) -> bool:
    """Call it once after each step. Return whether a check has failed on this tick; each fails only once."""
    if not is_in_control:
        checks.in_control_since = tick + 1
    if checks.observe:
        run_stage(checks.observe, checks.observers)
    has_failed = False
    for check in checks.checks:
        if len(check.probes):
            has_failed |= _fails(check, tick, checks.in_control_since)
    return has_failed
