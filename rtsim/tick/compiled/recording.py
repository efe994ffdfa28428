"""The tick's part of a recording: it copies bytes into a ring, laid out as `recording/frames.py` says."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import address_of, copy, store_float, store_word
from rtsim.compiler.records import Grid
from rtsim.tick.compiled.codes import ANSWER, COMMAND, OVERRULED, TICK
from rtsim.tick.compiled.records import ACTIVE, NONE, Recording, Robot, Tick
from rtsim.tick.compiled.spans import commit, is_half_full, put, reserve
from rtsim.tick.compiled.system import CHECKPOINT, GAP_CLOSED, summon_python, tell


@exact
def _begin_record(t: Tick, recording: Recording, r: Robot, kind: int, size: int) -> int:
    """Once a record is lost, all are until the next checkpoint, since none would replay."""
    index = recording.origin + t.tick
    target = 0 if recording.has_gap else reserve(recording.ring, kind, index, 16 + size)
    recording.has_gap = not target
    if not target:
        return 0
    store_word(target, r.number)
    store_word(target + 8, index)
    return target + 16


@exact
def _put_command(t: Tick, recording: Recording, r: Robot, kind: int, rows: Grid[float]) -> None:
    size, is_controllers = 8 * len(rows) * len(r.q), kind == OVERRULED or r.safety.mode == ACTIVE
    target = _begin_record(t, recording, r, kind, 24 + size)
    if target:
        store_word(target, t.tick)
        store_word(target + 8, r.ack if is_controllers else NONE)
        store_float(target + 16, r.ack_round_trip if is_controllers else 0.0)
        copy(target + 24, address_of(rows), size)


@exact
def record_commands(t: Tick, recording: Recording, r: Robot) -> None:
    """Before a step."""
    for count in range(max(r.answer_count - len(r.answers), 0), r.answer_count):
        target = _begin_record(t, recording, r, ANSWER, 8)
        if target:
            store_word(target, r.answers[count % len(r.answers)])
    if r.is_overruled:
        _put_command(t, recording, r, OVERRULED, r.overruled)
    if r.is_newly_driven:
        _put_command(t, recording, r, COMMAND, r.command)
    commit(recording.ring)


@exact
def _begin_segment(t: Tick, recording: Recording) -> None:
    """Python makes a snapshot of the copy. If it is too far behind for that, a gap opens."""
    recording.next_segment = (t.tick // recording.segment_ticks + 1) * recording.segment_ticks
    recording.has_gap = is_half_full(t.events) or not put(
        t.events, CHECKPOINT, t.tick, recording.checkpoint_spans
    )
    summon_python(t)


@exact
def record_tick(t: Tick, recording: Recording, now: float) -> None:
    """After a step, and once before the first."""
    if not recording.ticks:
        recording.started = now
    recording.ticks += 1
    if recording.has_gap and not is_half_full(recording.ring) and not is_half_full(t.events):
        tell(t, GAP_CLOSED, recording.dropped, 0.0)
        recording.has_gap, recording.dropped, recording.next_segment = False, 0, 0
    if (t.tick >= recording.next_segment or not t.tick) and not recording.has_gap:
        _begin_segment(t, recording)
    if not recording.has_gap:
        stamp = recording.stamp
        stamp.index, stamp.tick, stamp.seq = recording.origin + t.tick, t.tick, t.seq
        stamp.wall_time, stamp.fair_share = now - recording.started, t.fair_share
        stamp.overruns, stamp.lateness = (t.overruns, t.late_by) if t.tick else (0, 0.0)
        stamp.step = t.step_time.last if t.tick else 0.0
        for r in t.robots:
            r.status.ack = r.ack if r.safety.mode == ACTIVE else NONE
            r.status.mode, r.status.buttons = r.safety.mode, r.buttons
        recording.has_gap = not put(recording.ring, TICK, stamp.index, recording.tick_spans)
    recording.dropped += recording.has_gap
    if recording.may_wait and is_half_full(recording.ring):
        summon_python(t)
