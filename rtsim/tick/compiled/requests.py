"""All that Python can ask of a running loop. A request is carried out whole, between two steps."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import acquire, address_of, copy, load_word, release
from rtsim.tick.compiled import commands, control, decoding, pace, records, refusals, safety, sockets
from rtsim.tick.compiled.cycle import look, note_pace, publish_all
from rtsim.tick.compiled.reading import read_bye, read_one
from rtsim.tick.compiled.records import BY_PYTHON, LOCKSTEP, NONE, Request, Robot, Tick
from rtsim.tick.compiled.remote import show_remote
from rtsim.tick.compiled.spans import gather, size_of
from rtsim.tick.compiled.system import TELL_SERVED, clock, ring_bell, step_physics

# Of the loop
WRITE, SETTLE, GATHER, SET_SPEED, STEP, HALT, END, RESET, FINISH, CONCLUDE = range(10)
# Of one robot
(
    READ,
    SEND,
    ADMIT,
    COMMAND,
    DECODE,
    UNPACK,
    OFFER,
    REJECT,
    BYE,
    DISCONNECT,
    BLAME,
    STOP,
    REARM,
    SHOW_REMOTE,
    LET_GO,
) = range(10, 25)


@exact
def _reset(t: Tick) -> None:
    """Back to time 0, to wait for first commands. The duration and the counts go on."""
    t.episode += t.has_begun
    t.last_tick -= t.tick
    t.findings = 0
    t.has_begun, t.tick, t.booked, t.settled.value, t.restarts_clock = False, 0, NONE, NONE, True
    for r in t.robots:
        safety.reset_safety(r)
        r.ack, r.answer_count, r.reset_at = NONE, 0, t.seq
        r.controller.next_seq, r.controller.has_timed_out, r.controller.rearms = 0, False, r.safety.rearms
    publish_all(t)


@exact
def _serve_loop(t: Tick, request: Request) -> int:
    kind, result = request.kind, 0
    if kind == SETTLE:  # the physics takes in what was written, and does not advance
        step_physics(t.plant.step, t.plant.worlds, request.number)
    elif kind == GATHER:
        gather(request.spans, request.target)
        result = size_of(request.spans)
    elif kind == SET_SPEED:
        t.pacer.interval = t.dt / request.value
        pace.restart_deadlines(t.pacer, clock(t))
        pace.restart_window(t.pace)
    elif kind == STEP:  # on top of the steps that are still to go, if a pause is to come
        t.ticks_to_go = request.number + (t.ticks_to_go if t.ticks_to_go < 1e300 else 0.0)
    elif kind == HALT:
        t.halts = True
    elif kind == END and not t.end:
        t.end = BY_PYTHON
    elif kind == RESET:
        _reset(t)
    elif kind == FINISH:
        for r in t.robots:
            result += safety.finish(t, r)
    elif kind == CONCLUDE:
        if t.has_begun and t.plant.look:
            look(t)
        note_pace(t, pace.judge_last_window(t.pace, t.steps), 0)
    return result


@exact
def _serve_robot(t: Tick, r: Robot, request: Request) -> int:
    kind = request.kind
    if kind == READ:
        return read_one(t, r)
    if kind == SEND:
        return sockets.send(t, r, request.peer, request.peer_size, request.data, request.size)
    if kind == ADMIT:
        return control.admit(t, r, request)
    if kind == OFFER:
        return commands.offer(t, r, request.number, request.flag)
    if kind == REARM:  # `number` is the count of stops from when it was asked for
        return safety.rearm(t, r) if request.number == r.stops else safety.STOPPED_SINCE
    if kind == DECODE:
        return decoding.decode(r.wire.decoder, request.data, request.size)
    if kind == UNPACK:  # what was decoded last
        return refusals.unpack(r.wire.decoder, r.incoming, r.refusal)
    if kind == COMMAND and decoding.decode(r.wire.decoder, request.data, request.size) == decoding.COMMAND:
        commands.take_command(t, r, request.value)
    elif kind == REJECT:  # `flag` tells that it was the controller's, and so its answer in lockstep
        r.counts.rejected += t.has_begun
        r.controller.owes_answer &= not (request.flag and t.waits_for == LOCKSTEP)
    elif kind == BYE:
        read_bye(t, r, request.number)
    elif kind == DISCONNECT:
        r.controller.is_open = False
        control.note_loss(r)
    elif kind == BLAME:
        control.blame_for_loss(t, r)
    elif kind == LET_GO:
        r.controller.number += 1
        safety.let_go(t, r, records.BYE)
    elif kind == STOP:
        safety.stop(t, r)
    elif kind == SHOW_REMOTE:
        r.buttons = show_remote(r.remote[0])
        safety.check_inputs(t, r)  # at once, or a short press of the stop could fall between two ticks
    return 0


@exact
def serve(t: Tick) -> None:
    request, at = t.request, t.request.writes
    while at < request.writes + request.writes_size:
        copy(load_word(at), at + 16, load_word(at + 8))
        at += 16 + load_word(at + 8)
    request.tick = t.tick
    request.result = (
        _serve_loop(t, request) if request.kind < READ else _serve_robot(t, t.robots[request.robot], request)
    )


@exact
def serve_mailbox(t: Tick) -> bool:
    """On a thread of its own: serve the request that Python waits for, if there is one."""
    asked = acquire(address_of(t.asked))
    if asked == t.served.value:
        return False
    serve(t)
    release(address_of(t.served), asked)
    ring_bell(t, TELL_SERVED)
    return True
