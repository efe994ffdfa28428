"""Reading a robot's wire. Commands, stops, byes and pings act here, and the rest goes to Python."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import acquire
from rtsim.tick.compiled import decoding, sockets
from rtsim.tick.compiled.codes import DONE, HANDED, HAS_STOPPED, IS_ORDERED, ORDERED, ORDERED_DONE
from rtsim.tick.compiled.commands import take_command
from rtsim.tick.compiled.control import take_bye
from rtsim.tick.compiled.encoding import encode_pong
from rtsim.tick.compiled.records import BYE, CALLER, CRASH, FOREIGN, Robot, Tick
from rtsim.tick.compiled.safety import stop
from rtsim.tick.compiled.shared import read_frame
from rtsim.tick.compiled.system import READ, call_python, clock

MAX_PACKET_BYTES = 1 << 20


@exact
def read_memory(t: Tick, r: Robot) -> bool:
    if not read_frame(r):
        return False
    take_command(t, r, clock(t))
    return True


@exact
def read_bye(t: Tick, r: Robot, reason: int) -> None:
    """A command may still wait for its hello, which is passed over once its connection has closed."""
    r.wire.memory.hellos = 1 << 62
    read_memory(t, r)
    take_bye(t, r, reason)


@exact
def _take_packet(t: Tick, r: Robot) -> None:
    wire, read_at = r.wire, clock(t)
    peer, peer_size = sockets.data_of(t, wire.sender)
    is_controller = sockets.is_controller(r, peer, peer_size)
    if is_controller:
        read_memory(t, r)  # a command that it wrote before this packet
    data, size = sockets.data_of(t, wire.message)
    is_plain = size <= MAX_PACKET_BYTES and not wire.is_mid_message[0]
    kind = decoding.decode(wire.decoder, data, size) if is_plain else decoding.OTHER
    account = wire.accounts[sockets.account_of(t, wire)]
    is_next = account[ORDERED] == account[ORDERED_DONE]  # a peer's packets act in their order
    if kind == decoding.COMMAND and is_controller and is_next:
        take_command(t, r, read_at)
        return
    # A pong follows the errors that its peer has earned.
    owes_error = is_controller and acquire(t.events.tail_at) < r.controller.refused_until
    if kind == decoding.PING and account[HANDED] == account[DONE] and not (owes_error or t.is_closed):
        size = encode_pong(wire.scratch, wire.decoder.id, r.newest // r.cycle)
        sockets.send(t, r, peer, peer_size, wire.scratch, size)
        return
    stops = kind == decoding.STOP and not t.is_closed
    marks = IS_ORDERED * (kind != decoding.PING) | HAS_STOPPED * stops
    if not sockets.hand_over(t, r, read_at, marks, is_controller):
        r.counts.rejected += t.has_begun
    # What damps the robot does so at once. Python answers it, and notes the blame.
    if stops:
        stop(t, r)
    elif kind == decoding.BYE and is_controller and is_next:
        read_bye(t, r, CRASH if wire.decoder.has_error else BYE)


@exact
def read_one(t: Tick, r: Robot) -> bool:
    """Act on one packet, if one is waiting."""
    if r.source == CALLER:
        return False
    if r.source == FOREIGN:
        return call_python(t, READ, r.number) > 0
    if read_memory(t, r):
        return True
    found = sockets.receive(t, r.wire)
    if found == sockets.RECEIVED:
        _take_packet(t, r)
    return found != sockets.NOTHING


@exact
def read_round(t: Tick) -> bool:
    found = False
    for r in t.robots:
        found |= read_one(t, r)
    return found
