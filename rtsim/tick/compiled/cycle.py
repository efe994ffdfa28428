"""One tick: safety, the plant, the sensor packets, and then the books. Every kind of run takes this one."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import address_of, load_word, release
from rtsim.compiler.stages import run_stage
from rtsim.tick.compiled import bridged, pace, records
from rtsim.tick.compiled.checks import judge_checks
from rtsim.tick.compiled.commands import prepare_step
from rtsim.tick.compiled.control import is_in_control
from rtsim.tick.compiled.latency import add_sample
from rtsim.tick.compiled.publishing import publish
from rtsim.tick.compiled.recording import record_commands, record_tick
from rtsim.tick.compiled.records import DEADLINES, FOUND_FALL, NO_CLOCK, NONE, Robot, Tick
from rtsim.tick.compiled.remote import advance_remote
from rtsim.tick.compiled.safety import check_inputs
from rtsim.tick.compiled.spans import is_half_full, put
from rtsim.tick.compiled.system import (
    BEGAN,
    FOUND,
    IDLE,
    LOST_PACE,
    STEP,
    WATCHED,
    call_python,
    clock,
    step_physics,
    summon_python,
    tell,
)


@exact
def publish_all(t: Tick) -> None:
    t.seq += 1
    for r in t.robots:
        r.safety.tick = t.tick
        r.safety.fair_ticks += t.fair_share
        check_inputs(t, r)
        publish(t, r)


@exact
def _book(t: Tick, now: float) -> None:
    for recording in t.recording:
        record_tick(t, recording, now)
    t.booked = t.tick
    release(address_of(t.settled), t.tick)  # every event of an earlier tick is in the ring


@exact
def _begin(t: Tick) -> None:
    """Every robot has had its first command: start the counts, with that one, and the watchdog."""
    # The first step brings time to dt, so time was 0 one interval before its deadline.
    t.began_at = t.pacer.deadline - t.pacer.interval if t.waits_for == DEADLINES else clock(t)
    t.began_at -= t.wall_time  # of earlier episodes
    t.has_begun, t.booked = True, 0
    for r in t.robots:
        r.safety.fed_at = r.safety.fair_ticks
        r.counts.received += r.safety.was_driven
        r.status.inputs = 0
    tell(t, BEGAN, 0, 0.0)
    _book(t, clock(t))


@exact
def _idle(t: Tick) -> None:
    if not t.plant.step and call_python(t, IDLE, 0) < 0:
        return
    publish_all(t)
    pace.advance_deadline(t.pacer, 1)
    now = clock(t)
    if now > t.pacer.deadline and not t.is_real:
        pace.restart_deadlines(t.pacer, now)  # while the scene stands still there is nothing to catch up with


@exact
def _step_plant(t: Tick) -> int:
    """Zero, a failure below that, or above it if Python has yet to plan the faults of this step."""
    if not t.plant.step:
        return call_python(t, STEP, 0)
    outcome = step_physics(t.plant.step, t.plant.worlds, 1)
    if outcome < 0:
        t.end, t.end_code = records.BY_PLANT, outcome
    return outcome


@exact
def note_pace(t: Tick, verdict: int, since: int) -> None:
    if verdict != pace.HELD and not t.has_lost_pace:
        t.has_lost_pace, t.event.number = True, since
        tell(t, LOST_PACE, verdict, t.pace.figure)


@exact
def _keep_pace(t: Tick, now: float) -> None:
    pacer = t.pacer
    add_sample(t.lateness, t.late_by)
    pace.advance_deadline(pacer, 1)
    overran = now > pacer.deadline
    t.overruns += overran
    if overran and t.on_overrun == records.SLIP and not t.is_real:
        pace.restart_deadlines(pacer, now)
    elif overran and t.on_overrun == records.ABORT:
        t.end, t.end_figure = records.BY_OVERRUN, now - pacer.deadline
    overran |= t.is_real and t.late_by > pacer.interval / 2  # it has skipped ticks
    verdict = pace.judge_pace(t.pace, pacer.interval, t.taken, t.late_by, overran)
    note_pace(t, verdict, max(t.tick - int(pace.WINDOW_SECONDS / pacer.interval + 0.5), 0))


@exact
def _count_success(r: Robot) -> None:
    success, counts = r.success, r.counts
    if counts.periods != success.periods:
        slot, is_missed = success.count % len(success.missed), counts.received == success.received
        success.misses += is_missed - success.missed[slot]
        success.missed[slot] = is_missed
        success.count, success.periods, success.received = success.count + 1, counts.periods, counts.received
        success.rate = (len(success.missed) - success.misses) / len(success.missed)


@exact
def _judge(t: Tick) -> bool:
    are_in_control = True
    for r in t.robots:
        are_in_control &= is_in_control(r)
        _count_success(r)
    if judge_checks(t.checks[0], t.tick, are_in_control):
        t.end = records.BY_CHECK
    return t.end == records.BY_CHECK


@exact
def _follow_aftermath(t: Tick) -> None:
    """It counts in ticks, so that it repeats."""
    if t.aftermath:
        if t.tick >= t.aftermath_tick:
            t.end, t.end_code = t.aftermath, t.aftermath_code
        return
    if t.findings:
        t.aftermath = records.BY_FALL if t.findings & FOUND_FALL else records.BY_UNSOUNDNESS
    for r in t.robots:
        if r.safety.mode == records.SAFE and r.safety.reason != records.STOP:
            t.aftermath, t.aftermath_code = records.BY_SAFE_MODE, r.safety.reason
    t.aftermath_tick = t.tick - 1 + t.aftermath_ticks  # it began before this step


@exact
def look(t: Tick) -> None:
    """For falls and unsound physics."""
    run_stage(t.plant.look, t.plant.monitor)
    found = load_word(t.plant.found_at)
    if found:
        t.findings |= found
        tell(t, FOUND, found, 0.0)
        if found & FOUND_FALL and t.ends_at_a_fall and not t.end:
            t.end = records.BY_FALL


@exact
def _step(t: Tick) -> bool:
    for r in t.robots:
        if len(r.network) and t.tick + 1 >= r.network[0].planned_until:
            return False
    for r in t.robots:
        prepare_step(t, r)
        for recording in t.recording:
            record_commands(t, recording, r)
        r.is_newly_driven, r.is_overruled, r.answer_count = False, False, 0
    is_timed = t.waits_for != NO_CLOCK
    began = clock(t) if is_timed else 0.0
    outcome = _step_plant(t)
    if outcome:
        return outcome < 0
    stepped = clock(t) if is_timed else 0.0
    t.steps, t.tick = t.steps + 1, t.tick + 1
    for r in t.robots:
        r.status.inputs, r.inputs = r.inputs << 2 | r.safety.mode, 0
        for b in r.bridged:
            if t.tick % r.cycle == 0:
                bridged.write_cycle(r, b)
        for remote in r.remote:
            r.buttons = advance_remote(remote, t.tick)
    if t.tick >= t.last_tick:
        t.end = records.BY_DURATION
    else:
        publish_all(t)

    # The books are kept after the send, while the controller is at work.
    if is_timed:
        now = clock(t)
        t.wall_time = now - t.began_at
        add_sample(t.step_time, stepped - began)
        if t.waits_for == DEADLINES:
            _keep_pace(t, now)
    if not (len(t.checks) and _judge(t)) and t.aftermath_ticks != NONE:
        _follow_aftermath(t)
    _book(t, began)
    if t.plant.look and t.tick % t.plant.look_period == 0:
        look(t)
    return True


@exact
def take_tick(t: Tick) -> bool:
    """Return false, with no step taken, if Python has yet to plan the faults of this tick."""
    are_driven = not t.has_begun
    for r in t.robots:
        are_driven &= r.safety.was_driven or r.is_read_only
    # Time begins with a cycle. For a lone robot that is the one under way, whose later ticks sent nothing.
    if are_driven and len(t.robots) == 1:
        t.seq -= t.seq % t.robots[0].cycle
    for r in t.robots:
        are_driven &= t.seq % r.cycle == 0
    if are_driven:
        _begin(t)
    if not t.has_begun:
        _idle(t)
    elif not _step(t):
        summon_python(t)
        return False
    t.ticks_to_go -= 1
    if len(t.watched) and not is_half_full(t.events):
        put(t.events, WATCHED, t.seq, t.watched)
    t.needs_python |= t.calls_each_tick or len(t.watched) > 0
    return True
