"""What the tick asks of the operating system, and of Python."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import address_of, call, copy
from rtsim.compiler.records import Array
from rtsim.tick.compiled.records import BY_BACKLOG, BY_PYTHON, NONE, Robot, Tick
from rtsim.tick.compiled.spans import commit, reserve

_CLOCK_MONOTONIC = 1
WAKE_TICK, TELL_SERVED, CALL_PYTHON = range(3)  # `Tick.bells`

# What Python is called back for
NOW, SLEEP, SPIN, STEP, IDLE, DRIVE, SET_MODE, READ, SEND = range(9)

# Kinds of event. Those from PACKET on have more than an `Event` in their record, or something else.
(
    BEGAN,
    ENTERED_SAFE_MODE,
    REARMED,
    TRIPPED,
    BREACHED,
    TROUBLED,
    REFUSED,
    FIRST_COMMAND,
    LOST,
    FOUND,
    LOST_PACE,
    GAP_CLOSED,
    PACKET,
    CHECKPOINT,
    WATCHED,
) = range(15)
EVENT_BYTES = 72


def _step_physics(typing: Any, address: Any, worlds: Any, ticks: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = list(signature.args[1:])
        kind = context.call_conv.get_function_type(types.int64, arguments)
        function = builder.inttoptr(values[0], ir.PointerType(kind))
        status, outcome = context.call_conv.call_function(
            builder, function, types.int64, arguments, values[1:]
        )
        with builder.if_then(status.is_error, likely=False):
            context.call_conv.return_status_propagate(builder, status)
        return outcome

    return types.int64(types.int64, worlds, types.int64), emit


# An array is passed alike whatever its elements are, so the tick need not know the physics' records.
step_physics: Callable[[int, Array[int], int], int] = intrinsic(_step_physics)


@exact
def call_python(t: Tick, what: int, number: int) -> int:
    """An exception there ends the loop, and gives a negative result."""
    result = call(t.system.python, (what, number))
    if result < 0:
        t.end = BY_PYTHON
    return result


@exact
def clock(t: Tick) -> float:
    if t.has_python_clock:
        call_python(t, NOW, 0)
        return t.python_seconds
    time = t.system.time
    call(t.system.clock_gettime, (_CLOCK_MONOTONIC, address_of(time)))
    return time.seconds + 1e-9 * time.nanoseconds


@exact
def ring_bell(t: Tick, bell: int) -> None:
    t.system.scratch[0] = 1
    call(t.system.write, (t.bells[bell], address_of(t.system.scratch), 8))


@exact
def summon_python(t: Tick) -> None:
    """The bell is rung later, when the sensor packets are out."""
    t.needs_python = True


@exact
def begin_event(t: Tick, kind: int, more: int) -> int:
    """Copy `t.event` into the ring. Return where `more` bytes may follow before a `commit`, or zero."""
    t.event.booked = t.booked
    target = reserve(t.events, kind, t.booked, EVENT_BYTES + more)
    if not target:
        t.end = BY_BACKLOG  # a verdict that has missed an event could be a false pass
        return 0
    copy(target, address_of(t.event), EVENT_BYTES)
    summon_python(t)
    return target + EVENT_BYTES


@exact
def tell(t: Tick, kind: int, code: int, value: float) -> None:
    """An event of the whole loop."""
    t.event.robot, t.event.tick, t.event.code, t.event.value = NONE, t.tick, code, value
    begin_event(t, kind, 0)
    commit(t.events)


@exact
def describe(t: Tick, r: Robot, code: int) -> None:
    event = t.event
    event.robot, event.tick, event.code = r.number, r.safety.tick, code
    event.has_commanded = r.controller.has_commanded


@exact
def tell_of(t: Tick, r: Robot, kind: int, code: int) -> None:
    """An event of one robot, with the numbers that the caller has put in `t.event`."""
    describe(t, r, code)
    begin_event(t, kind, 0)
    commit(t.events)
