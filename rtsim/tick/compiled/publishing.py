"""A robot's readings on their way out, over the simulated network and whichever wire it has."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import copy, load_word
from rtsim.protocol import memory
from rtsim.tick.compiled import network
from rtsim.tick.compiled.control import note_loss
from rtsim.tick.compiled.encoding import encode_sensor, fill_frame
from rtsim.tick.compiled.records import FOREIGN, LOCKSTEP, PORT, Robot, Tick
from rtsim.tick.compiled.shared import write_frame
from rtsim.tick.compiled.sockets import send
from rtsim.tick.compiled.system import SEND, call_python, clock


@exact
def has_network(t: Tick, r: Robot) -> bool:
    """It acts from the first command."""
    return t.has_begun and len(r.network) > 0


@exact
def _deliver(t: Tick, r: Robot, frame: int, fair_ticks: float) -> None:
    if r.source == FOREIGN:
        if frame != r.frame:
            copy(r.frame, frame, r.frame_bytes)
        call_python(t, SEND, r.number)
        return
    c, wire, seq = r.controller, r.wire, load_word(frame + 8 * memory.SEQ) * r.cycle
    # A controller may well ignore a packet that a newer one has overtaken, so no answer is owed.
    is_in_order = seq >= r.newest
    if c.is_open:
        sent = r.sent[seq % len(r.sent)]
        r.newest, r.sent_at = max(r.newest, seq), clock(t)
        sent.successor, sent.wall_time, sent.fair_ticks = seq + 1, r.sent_at, fair_ticks
        sent.was_overtaken = not is_in_order
        if not wire.memory.address:
            c.is_open = send(t, r, wire.peer, wire.peer_size, wire.sensor_packet, encode_sensor(r, frame))
            note_loss(r)
        elif is_in_order:
            write_frame(t, r, frame)
        r.counts.late += is_in_order and c.owes_answer and t.has_begun and not c.has_said_bye
    c.owes_answer |= is_in_order
    c.unanswered += is_in_order


@exact
def publish(t: Tick, r: Robot) -> None:
    """Send what is due. Lockstep repeats the call within a tick, for a new controller or a next packet."""
    c, is_delayed = r.controller, has_network(t, r)
    if is_delayed:
        network.advance(r.network[0].sensor, t.tick)
        network.advance(r.network[0].command, t.tick)
    if not c.number:
        return
    if t.seq >= c.next_seq and t.seq % r.cycle == 0:
        c.next_seq = t.seq + c.period
        r.counts.periods += t.has_begun and r.source == PORT
        if not is_delayed:
            fill_frame(t, r, r.frame)
            _deliver(t, r, r.frame, r.safety.fair_ticks)
        elif not network.loses_next(r.network[0].sensor):
            parcel = network.send(r.network[0].sensor)
            parcel.owner, parcel.figure = c.connection, r.safety.fair_ticks
            fill_frame(t, r, parcel.payload)
    # Lockstep hands over one packet at a time, so that a controller never has a choice of them.
    while is_delayed and network.has_arrival(r.network[0].sensor):
        if t.waits_for == LOCKSTEP and c.owes_answer:
            return
        parcel = network.take(r.network[0].sensor)
        if parcel.owner == c.connection:
            _deliver(t, r, parcel.payload, parcel.figure)
