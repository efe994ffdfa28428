"""A command on its way in: which ones pass, and their way over the simulated network to safety."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import address_of, copy
from rtsim.tick.compiled import bridged, network, refusals
from rtsim.tick.compiled.codes import ERRORS_PER_SECOND, ROUNDING
from rtsim.tick.compiled.control import lapse, note_loss
from rtsim.tick.compiled.latency import add_sample
from rtsim.tick.compiled.publishing import has_network
from rtsim.tick.compiled.records import LOCKSTEP, NONE, OWN, PORT, SAFE, Robot, Tick
from rtsim.tick.compiled.refusals import TAKEN
from rtsim.tick.compiled.safety import bar, check_command, drive
from rtsim.tick.compiled.system import FIRST_COMMAND, REFUSED, clock, tell_of

_MAX_SEQ = 1 << 38  # times a cycle, it still fits a word


@exact
def _reject(t: Tick, r: Robot, cause: int) -> None:
    """Each code has its own allowance, so that one kind of error does not hide another."""
    c, now = r.controller, clock(t)
    r.counts.rejected += t.has_begun
    if now - c.errors_since >= 1.0:
        c.errors_since = now
        for code in range(len(c.errors)):
            c.errors[code] = 0
    c.errors[cause >> 4] += 1
    if c.errors[cause >> 4] <= ERRORS_PER_SECOND:
        t.event.number, t.event.size = r.refusal.number, r.refusal.size
        tell_of(t, r, REFUSED, cause)
        c.refused_until = t.events.head


@exact
def _judge(r: Robot, seq: int, was_sent_before_bye: bool) -> int:
    """Whether the controller may answer this packet now."""
    cause = bar(r)
    if cause == TAKEN:
        cause = lapse(r)
    if cause != TAKEN:
        return cause
    if r.controller.has_said_bye and not was_sent_before_bye:
        return refusals.AFTER_BYE
    r.refusal.number, r.refusal.size = seq, r.newest
    if not 0 <= seq <= r.newest:
        return refusals.UNSENT
    sent = r.sent[seq % len(r.sent)]
    if sent.successor != seq + 1:
        return refusals.TOO_OLD if seq <= r.newest - len(r.sent) else refusals.UNSENT
    if sent.fair_ticks < r.safety.fair_ticks - r.watchdog_ticks - ROUNDING:
        return refusals.TOO_OLD
    r.refusal.number = r.ack
    return refusals.ANSWERED if seq < r.ack else TAKEN


@exact
def _accept(t: Tick, r: Robot, seq: int, rows: int, round_trip: float, is_passive: bool) -> None:
    drive(t, r, rows, is_passive, seq != OWN or is_passive)
    r.counts.received += t.has_begun and seq != OWN
    if r.source == PORT and t.has_begun and seq > r.ack:
        add_sample(r.round_trip, round_trip)
    if r.source == PORT and not r.controller.has_commanded:
        r.controller.has_commanded = True
        tell_of(t, r, FIRST_COMMAND, 0)
    r.ack, r.ack_round_trip = max(seq, NONE), round_trip


@exact
def _post(r: Robot, seq: int, round_trip: float, is_passive: bool) -> None:
    way = r.network[0].command
    parcel = network.send(way)
    parcel.owner, parcel.seq, parcel.figure, parcel.is_passive = (
        r.controller.number,
        seq,
        round_trip,
        is_passive,
    )
    copy(parcel.payload, address_of(r.incoming), way.payload_bytes)


@exact
def _note_answer(r: Robot, seq: int) -> None:
    r.answers[r.answer_count % len(r.answers)] = seq
    r.answer_count += 1


@exact
def _pass_on(t: Tick, r: Robot, read_at: float) -> int:
    c, packet = r.controller, r.wire.decoder
    seq, is_delayed = packet.seq, has_network(t, r)
    is_lost = is_delayed and network.loses_next(r.network[0].command)
    if is_lost and seq == r.newest:
        return TAKEN
    cause = _judge(r, seq, False)
    if cause == TAKEN:
        cause = refusals.unpack(packet, r.incoming, r.refusal)
    if cause != TAKEN:
        c.owes_answer &= t.waits_for != LOCKSTEP  # there a rejected command counts as the answer
        return cause
    round_trip = read_at - r.sent[seq % len(r.sent)].wall_time
    if not is_delayed:
        _accept(t, r, seq, address_of(r.incoming), round_trip, False)
    elif not is_lost:
        _post(r, seq, round_trip, False)
    return TAKEN


@exact
def take_command(t: Tick, r: Robot, read_at: float) -> None:
    """The controller's command is in the decoder."""
    if 0 < r.wire.decoder.seq < _MAX_SEQ:
        r.wire.decoder.seq *= r.cycle
    c, seq = r.controller, r.wire.decoder.seq
    if c.has_commanded:
        c.max_unanswered = max(c.max_unanswered, c.unanswered)
    c.commands, c.unanswered, r.refusal.number = c.commands + 1, 0, seq
    r.counts.heard += not t.is_closed
    if t.is_closed:  # it moves nothing, but still counts for the verdict
        cause = refusals.unpack(r.wire.decoder, r.incoming, r.refusal)
        c.owes_answer &= cause == TAKEN or t.waits_for != LOCKSTEP
    elif (
        0 <= seq <= r.reset_at
    ):  # in lockstep it must not pass for the answer to the new episode's first packet
        cause = refusals.BEFORE_RESET
    else:
        is_overtaken = False
        if 0 <= seq <= r.newest:
            _note_answer(r, seq)
            sent = r.sent[seq % len(r.sent)]
            is_overtaken = sent.was_overtaken and sent.successor == seq + 1
        c.owes_answer &= seq != r.newest
        # Lockstep did not wait for such an answer, so the tick on which it is read must not matter.
        cause = refusals.OVERTAKEN if is_overtaken and t.waits_for == LOCKSTEP else _pass_on(t, r, read_at)
    if cause != TAKEN:
        _reject(t, r, cause)


@exact
def _obey(t: Tick, r: Robot, seq: int, rows: int, is_passive: bool) -> bool:
    """A command of another protocol answers no packet, so only safety can refuse it."""
    if seq == OWN and r.safety.mode == SAFE and (r.safety.is_latched or not is_passive):
        return False  # only the program ends a safe mode that its silence began
    if bar(r) == TAKEN:
        _accept(t, r, seq, rows, 0.0, is_passive)
        return True
    r.counts.latched += 1
    r.counts.rejected += t.has_begun
    return False


@exact
def offer(t: Tick, r: Robot, seq: int, is_passive: bool) -> bool:
    """Python has put a valid command in `incoming`. Return false if it is refused at once."""
    r.counts.heard += seq != OWN
    if seq >= 0:
        _note_answer(r, seq)
    if not has_network(t, r):
        return _obey(t, r, seq, address_of(r.incoming), is_passive)
    if not network.loses_next(r.network[0].command):
        _post(r, seq, 0.0, is_passive)
    return True


@exact
def prepare_step(t: Tick, r: Robot) -> None:
    """Take in what the network delivers, and let safety have the last word."""
    c = r.controller
    while len(r.network) and network.has_arrival(r.network[0].command):
        parcel = network.take(r.network[0].command)
        if r.source != PORT:
            if parcel.owner == c.number:  # else its program has left
                _obey(t, r, parcel.seq, parcel.payload, parcel.is_passive)
        elif parcel.owner == c.number and (t.waits_for == LOCKSTEP or not c.has_said_bye):
            cause = _judge(r, parcel.seq, True)
            if cause == TAKEN:
                _accept(t, r, parcel.seq, parcel.payload, parcel.figure, False)
            else:
                _reject(t, r, cause)
    # A successor that has only just said hello is not the one who fell silent.
    if check_command(t, r) and c.has_commanded:
        note_loss(r)
        c.has_timed_out = True
    for b in r.bridged:
        bridged.set_held_gains(r, b)
