"""One robot's mode: waiting, active and safe, with the watchdog, the limits and the latch.

Every command reaches the robot through here, whatever brought it.
"""

import math

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import address_of, copy
from rtsim.tick.compiled import bridged
from rtsim.tick.compiled.codes import ROUNDING
from rtsim.tick.compiled.limits import DQ, KD, KP, TAU, Q, is_breached, is_tilted, restart_limits
from rtsim.tick.compiled.records import (
    ACTIVE,
    BYE,
    END,
    LIMIT,
    NO_REASON,
    POSITION_ONLY,
    SAFE,
    STOP,
    WAITING,
    WATCHDOG,
    Robot,
    Tick,
)
from rtsim.tick.compiled.refusals import LATCHED, READ_ONLY, TAKEN
from rtsim.tick.compiled.system import (
    BREACHED,
    DRIVE,
    ENTERED_SAFE_MODE,
    REARMED,
    SET_MODE,
    TRIPPED,
    TROUBLED,
    call_python,
    tell_of,
)

ARMED, STILL_TROUBLED, STOP_IS_HELD, STILL_TILTED, STOPPED_SINCE = range(5)

# What safety is told between two steps. A recording keeps the latest few, so that a replay can decide again.
GOT_COMMAND, GOT_PASSIVE_COMMAND, GOT_BYE, GOT_CRASH, GOT_STOP, GOT_REARM, GOT_OWN_COMMAND = range(1, 8)
INPUT_BITS, MAX_INPUTS = 3, 20


@exact
def _note_input(r: Robot, code: int) -> None:
    if r.inputs & (1 << INPUT_BITS) - 1 != code:
        r.inputs = (r.inputs << INPUT_BITS | code) & (1 << INPUT_BITS * MAX_INPUTS) - 1


@exact
def _put_in_force(t: Tick, r: Robot) -> None:
    r.is_newly_driven = True
    if not r.drives:
        call_python(t, DRIVE, r.number)
    elif not len(r.bridged):
        for row in range(len(r.command)):
            copy(r.drives + row * r.drive_stride, address_of(r.command[row]), 8 * len(r.q))


@exact
def _tell_mode(t: Tick, r: Robot, reason: int) -> None:
    if not r.drives:
        t.event.code = reason
        call_python(t, SET_MODE, r.number)
    for b in r.bridged:
        bridged.hold_here(r, b)


@exact
def bar(r: Robot) -> int:
    """Why the robot takes no command now, or TAKEN."""
    if r.is_read_only:
        return READ_ONLY
    r.refusal.number = r.safety.reason
    return LATCHED if r.safety.is_latched else TAKEN


@exact
def drive(t: Tick, r: Robot, rows: int, is_passive: bool, feeds: bool) -> None:
    """Put the valid command at this address in force, and feed the watchdog. Nothing may `bar` it."""
    s = r.safety
    for b in r.bridged:
        bridged.keep_let_go(r, b, rows + 8 * KP * len(r.q))
    copy(address_of(r.command), rows, 8 * len(r.command) * len(r.q))
    _put_in_force(t, r)
    _note_input(r, (GOT_PASSIVE_COMMAND if is_passive else GOT_COMMAND) if feeds else GOT_OWN_COMMAND)
    s.fed_at, s.is_passive, r.is_overruled = s.fair_ticks if feeds else s.fed_at, is_passive, False
    if s.mode != ACTIVE:
        s.mode, s.reason, s.was_driven = ACTIVE, NO_REASON, True
        for limits in r.limits:
            restart_limits(limits, s.was_rearmed)
        s.was_rearmed = False
        _tell_mode(t, r, NO_REASON)


@exact
def _drive_safely(t: Tick, r: Robot, reason: int) -> None:
    command = r.command
    if r.is_newly_driven:
        r.is_overruled = True
        copy(address_of(r.overruled), address_of(command), 8 * len(command) * len(r.q))
    for j, q in enumerate(r.q):
        is_known = abs(q) < math.inf  # a joint whose position is unknown is only damped
        command[TAU, j], command[DQ, j], command[KD, j] = 0.0, 0.0, r.safe_kd[j]
        command[Q, j], command[KP, j] = q if is_known else 0.0, r.safe_kp[j] if is_known else 0.0
    _put_in_force(t, r)
    _tell_mode(t, r, reason)


@exact
def _enter_safe_mode(t: Tick, r: Robot, reason: int, latches: bool, kind: int) -> None:
    s = r.safety
    if s.mode == ACTIVE:
        _drive_safely(t, r, reason)
    s.mode, s.reason, s.is_latched, s.safe_since = SAFE, reason, latches, s.tick
    tell_of(t, r, kind, reason)


@exact
def let_go(t: Tick, r: Robot, reason: int) -> None:
    """The controller has left, by a bye or a crash. Only a real robot, or its stand-in, latches."""
    if r.safety.mode == ACTIVE:
        _note_input(r, GOT_BYE if reason == BYE else GOT_CRASH)
        _enter_safe_mode(t, r, reason, r.always_latches, ENTERED_SAFE_MODE)


@exact
def stop(t: Tick, r: Robot) -> None:
    """The operator's stop: enter safe mode, and latch it."""
    r.stops += 1
    if not r.safety.is_latched:
        _note_input(r, GOT_STOP)
        _enter_safe_mode(t, r, STOP, True, ENTERED_SAFE_MODE)


@exact
def _holds(buttons: int, mask: int) -> bool:
    return mask != 0 and buttons & mask == mask


@exact
def rearm(t: Tick, r: Robot) -> int:
    """Let a new hello and a command end safe mode. Return ARMED, or why not."""
    s = r.safety
    if not s.is_latched:
        return ARMED
    if r.trouble:
        return STILL_TROUBLED
    if _holds(r.buttons, r.stop_mask):
        return STOP_IS_HELD
    if len(r.limits) and is_tilted(r.limits[0]):
        return STILL_TILTED
    s.is_latched, s.was_rearmed = False, True
    s.rearms += 1
    _note_input(r, GOT_REARM)
    tell_of(t, r, REARMED, NO_REASON)
    return ARMED


@exact
def check_inputs(t: Tick, r: Robot) -> None:
    """React to the back end's trouble and the remote's buttons. Call it on every tick, from the first."""
    s = r.safety
    if r.trouble != s.seen_trouble:
        s.seen_trouble = r.trouble
        if r.trouble:
            _enter_safe_mode(t, r, r.trouble, True, TROUBLED)
    if r.buttons != s.seen_buttons:
        before, s.seen_buttons = s.seen_buttons, r.buttons
        if _holds(r.buttons, r.stop_mask):
            stop(t, r)
        elif _holds(r.buttons, r.rearm_mask) and not _holds(before, r.rearm_mask):
            rearm(t, r)


@exact
def check_command(t: Tick, r: Robot) -> bool:
    """Enter safe mode if the watchdog has run out or a limit is breached. Return true for the watchdog."""
    s = r.safety
    if s.mode != ACTIVE or (t.tick + 1) % r.cycle:  # once in a cycle, just before the drives get it
        return False
    for b in r.bridged:
        if bridged.is_impossible(r, b):
            _enter_safe_mode(t, r, POSITION_ONLY, True, TROUBLED)
            return False
    silence = 0.0 if s.is_passive else s.fair_ticks - s.fed_at
    if silence >= r.watchdog_ticks - ROUNDING and silence > 0:
        r.counts.watchdog_trips += 1
        _enter_safe_mode(t, r, WATCHDOG, r.always_latches, TRIPPED)
        return True
    if len(r.limits) and is_breached(r.limits[0], r.command):
        breach, event = r.limits[0].breach, t.event
        event.number, event.size, event.value, event.bound = (
            breach.limit,
            breach.joint,
            breach.value,
            breach.bound,
        )
        r.counts.limit_breaches += 1
        _enter_safe_mode(t, r, LIMIT, True, BREACHED)
    return False


@exact
def reset_safety(r: Robot) -> None:
    """A simulated robot is back at its start, where nothing drives it."""
    s = r.safety
    s.mode, s.reason, s.tick, s.seen_buttons, r.buttons, r.inputs = WAITING, NO_REASON, 0, 0, 0, 0
    s.is_latched = s.was_driven = s.was_rearmed = r.is_newly_driven = r.is_overruled = False
    for row in range(len(r.command)):
        for j in range(len(r.q)):
            r.command[row, j] = 0.0


@exact
def finish(t: Tick, r: Robot) -> bool:
    """The run is over. Return whether a real robot needs one more step, which carries the safe gains."""
    if r.is_simulated or not r.safety.was_driven:
        return False
    if r.safety.mode == ACTIVE:
        _drive_safely(t, r, END)
    return True
