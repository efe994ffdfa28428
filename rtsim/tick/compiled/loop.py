"""The loop, and the one way into the compiled code."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import acquire, address_of, release
from rtsim.compiler.records import Array
from rtsim.tick.compiled.cycle import take_tick
from rtsim.tick.compiled.pace import restart_deadlines
from rtsim.tick.compiled.records import LOCKSTEP, NO_CLOCK, Tick
from rtsim.tick.compiled.requests import serve, serve_mailbox
from rtsim.tick.compiled.system import clock
from rtsim.tick.compiled.waiting import (
    must_leave,
    sleep,
    wait_for_answers,
    wait_for_deadline,
    wait_for_resume,
)

RUN, SERVE, ASK, SETTLED = range(4)
_STARVED_SECONDS = 100e-6


@exact
def _wait(t: Tick) -> bool:
    """Return whether a tick is due."""
    if t.waits_for == NO_CLOCK:
        return t.ticks_to_go > 0 and not t.needs_python
    while not t.is_paused or wait_for_resume(t):
        if t.restarts_clock:
            t.restarts_clock, t.is_waiting, t.tick_start = False, False, clock(t)
            restart_deadlines(t.pacer, t.tick_start)
        if not (wait_for_answers(t) if t.waits_for == LOCKSTEP else wait_for_deadline(t)):
            return False
        if t.ticks_to_go > 0:
            return not t.end
        t.is_paused, t.paused_at = True, clock(t)
    return False


@exact
def _run(t: Tick) -> None:
    """Until the end, or until Python is needed by a loop that shares its thread."""
    while not t.end and _wait(t):
        if not take_tick(t):
            if must_leave(t, 0.0, True):
                return
            if not serve_mailbox(t):
                sleep(t, _STARVED_SECONDS, False)


def enter(ticks: Array[Tick], purpose: int) -> int:
    t = ticks[0]
    if purpose == RUN:
        _run(t)
    elif purpose == SERVE:
        serve(t)
    elif purpose == ASK:  # these two come from another thread than the loop's
        release(address_of(t.asked), t.asked.value + 1)
    else:
        return acquire(address_of(t.settled))
    return t.end
