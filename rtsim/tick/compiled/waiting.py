"""Between two ticks: the wait for the deadline or for the answers, in which the wires are read.

Each wait returns false if the loop must be left first, and goes on where it was when it is called again.
"""

from select import POLLIN

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import address_of, call
from rtsim.tick.compiled import pace
from rtsim.tick.compiled.control import departure, has_answered, note_loss
from rtsim.tick.compiled.publishing import publish
from rtsim.tick.compiled.reading import read_memory, read_one, read_round
from rtsim.tick.compiled.records import ABORT, BY_BYE, LOCKSTEP, NONE, Tick
from rtsim.tick.compiled.requests import serve_mailbox
from rtsim.tick.compiled.shared import has_frame, set_asleep
from rtsim.tick.compiled.system import CALL_PYTHON, SLEEP, SPIN, WAKE_TICK, call_python, clock, ring_bell

TEND_SECONDS = 0.02
_PAUSED_SECONDS = 0.002  # between two looks at the channel
# What a flood can take from a tick that is due. ZeroMQ serves peers in turn, so a few rounds reach each.
_DUE_READ_ROUNDS = 32
_DUE_READ_SECONDS = 200e-6
_TIME_SLICE, _BACK_OFF, _MAX_BACK_OFF = 700e-6, 30, 0.1  # s, times, s
_JUST_READ = 2e-6  # a tick that is no later than this has been reading all along


@exact
def _request_for(descriptor: int) -> int:
    """A struct pollfd, which is skipped for a descriptor of NONE."""
    return descriptor & 0xFFFFFFFF | POLLIN << 32


@exact
def _drain(t: Tick, descriptor: int) -> int:
    return call(t.system.read, (descriptor, address_of(t.system.scratch), 8 * len(t.system.scratch)))


@exact
def sleep(t: Tick, seconds: float, for_answers: bool) -> bool:
    """Return true, early, if there is something to read. ZeroMQ must just have had nothing."""
    if t.has_python_clock:
        t.python_seconds = seconds
        return call_python(t, SLEEP, 0) > 0
    polled, time, is_ready = t.system.polled, t.system.time, False
    polled[0] = _request_for(t.bells[WAKE_TICK] if t.is_threaded else NONE)
    for r in t.robots:
        shared, is_heard = r.wire.memory, not (for_answers and has_answered(r))
        set_asleep(shared, is_heard)
        is_ready |= is_heard and has_frame(shared)
        polled[1 + 2 * r.number] = _request_for(r.wire.descriptor if is_heard else NONE)
        polled[2 + 2 * r.number] = _request_for(shared.doorbell if is_heard and shared.address else NONE)
    time.seconds, time.nanoseconds = 0, 0 if is_ready else int(1e9 * min(max(seconds, 0.0), TEND_SECONDS))
    is_ready |= call(t.system.ppoll, (address_of(polled), len(polled), address_of(time), 0)) != 0
    if polled[0] >> 48:
        _drain(t, t.bells[WAKE_TICK])
    for r in t.robots:
        shared = r.wire.memory
        set_asleep(shared, False)
        if polled[2 + 2 * r.number] >> 48 and _drain(t, shared.doorbell) == 0:
            shared.doorbell = NONE
            r.controller.is_open &= r.controller.has_said_bye  # after that it is the robot that hangs up
            note_loss(r)
    return is_ready


@exact
def must_leave(t: Tick, now: float, may_tend: bool) -> bool:
    """On a thread of its own, the loop calls Python and goes on."""
    if t.is_threaded and t.needs_python:
        t.needs_python = False
        ring_bell(t, CALL_PYTHON)
    return (
        t.end != 0 or t.halts or (may_tend and not t.is_threaded and (t.needs_python or now >= t.next_tend))
    )


@exact
def _yield_for_answer(t: Tick, now: float) -> bool:
    """Stay awake for an answer that is near, but let the controller and ZeroMQ's threads have the core."""
    if t.has_python_clock or now < t.next_yield:
        return False
    for r in t.robots:
        if r.controller.owes_answer and now - r.sent_at < t.spin:
            call(t.system.sched_yield, (0,))
            lost = clock(t) - now
            if lost > _TIME_SLICE:  # other programs want the core, and only a sleeper gets it back early
                t.next_yield = now + min(_BACK_OFF * lost, _MAX_BACK_OFF)
            return True
    return False


@exact
def _skip_missed_ticks(t: Tick) -> None:
    """A real robot did not wait: its time and its watchdog go on, and it gets no burst of commands."""
    missed = round(t.late_by / t.pacer.interval)
    if missed and t.on_overrun != ABORT:
        pace.advance_deadline(t.pacer, missed)
        t.seq += missed
        if t.has_begun:  # before that, only a command's age goes on
            t.overruns += missed
            t.tick += missed
        for r in t.robots:
            r.safety.tick = t.tick
            r.safety.fair_ticks += missed


@exact
def _meet_deadline(t: Tick, now: float) -> None:
    t.taken, t.tick_start, t.late_by = now - t.tick_start, now, now - t.pacer.deadline
    if t.is_real:
        _skip_missed_ticks(t)
    elif not t.was_behind:
        t.fair_share = 1.0
    elif t.taken < t.pacer.interval:
        t.fair_share = 0.0  # catching up: the controller had no time to answer
    else:  # not gaining. A loop that never catches up must still notice a dead controller.
        t.fair_share = min(1.0, t.taken / t.dt)


@exact
def wait_for_deadline(t: Tick) -> bool:
    now, is_first = clock(t), not t.is_waiting
    if is_first:
        t.is_waiting, t.was_behind = True, now >= t.pacer.deadline
    while True:
        serve_mailbox(t)
        rest = t.pacer.deadline - t.spin - now
        if must_leave(t, now, is_first or rest > 0):
            return False
        if now >= t.pacer.deadline or (t.has_python_clock and rest <= 0):
            break
        if not read_round(t) and not _yield_for_answer(t, now) and rest > 0:
            sleep(t, rest, False)
        now, is_first = clock(t), False
    if t.has_python_clock:
        t.python_seconds = t.pacer.deadline
        call_python(t, SPIN, 0)
        now = t.python_seconds
    t.is_waiting = False
    _meet_deadline(t, now)
    if is_first or t.has_python_clock or t.late_by > _JUST_READ:
        for _ in range(_DUE_READ_ROUNDS):
            if not read_round(t) or clock(t) - now > _DUE_READ_SECONDS:
                break
    for r in t.robots:
        read_memory(t, r)
    return True


@exact
def wait_for_answers(t: Tick) -> bool:
    while True:
        now, is_owed, found = clock(t), False, False
        if must_leave(t, now, True):
            return False
        for r in t.robots:
            publish(t, r)
            if has_answered(r):
                continue
            is_owed, end = True, departure(r)  # noted before the read, so that no last answer is missed
            if end != BY_BYE and read_one(t, r):
                found = True
            elif end:
                t.end = end
                return False
        if not is_owed:
            return True
        if not found and not _yield_for_answer(t, now) and not sleep(t, TEND_SECONDS, True):
            read_round(t)  # whoever has answered is read only in a long wait, where its pings need a reply


@exact
def wait_for_resume(t: Tick) -> bool:
    """No packet is due in a pause, so no watchdog runs. Pings are answered."""
    while t.ticks_to_go == 0:
        for r in t.robots:
            if t.waits_for == LOCKSTEP:
                publish(t, r)
        if not serve_mailbox(t) and not read_round(t):
            sleep(t, TEND_SECONDS if t.is_threaded else _PAUSED_SECONDS, False)
        if must_leave(t, 0.0, False) or not t.is_threaded:
            return False
    t.is_paused, t.restarts_clock = False, True
    t.began_at += clock(t) - t.paused_at
    pace.restart_window(t.pace)
    return True
