"""A robot's ZeroMQ socket, through libzmq's own functions. Nothing here blocks."""

from errno import EHOSTUNREACH, EINTR

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import call, call_for_word, copy, load_byte
from rtsim.tick.compiled.codes import (
    DONE,
    DONE_BYTES,
    FRAMES_PER_READ,
    FRAMING_BYTES,
    HANDED,
    HANDED_BYTES,
    HAS_MORE_FRAMES,
    IS_ORDERED,
    ORDERED,
    TAKEN_BYTES,
)
from rtsim.tick.compiled.records import Robot, Tick, Wire
from rtsim.tick.compiled.shared import give_notice
from rtsim.tick.compiled.spans import commit, is_half_full
from rtsim.tick.compiled.system import PACKET, begin_event, describe

MESSAGE_BYTES = 64  # of a zmq_msg_t
_DONTWAIT, _SNDMORE, _SRCFD = 1, 2, 2
# What one connection may have waiting for Python
_MAX_HANDED, _MAX_HANDED_BYTES = 512, 2 << 20
NOTHING, DISCARDED, RECEIVED = range(3)


@exact
def is_controller(r: Robot, peer: int, size: int) -> bool:
    is_same = r.controller.number != 0 and size == r.wire.peer_size
    for place in range(size if is_same else 0):
        is_same &= load_byte(peer + place) == load_byte(r.wire.peer + place)
    return is_same


@exact
def _send_frame(t: Tick, wire: Wire, data: int, size: int, flags: int) -> int:
    """Return the error's number, or zero."""
    while call(t.system.zmq_send, (wire.socket, data, size, flags)) < 0:
        error = call(t.system.zmq_errno, (0,))
        if error != EINTR:
            return error
    return 0


@exact
def send(t: Tick, r: Robot, peer: int, peer_size: int, data: int, size: int) -> bool:
    """Return false if the peer is gone. One that has stopped reading just misses the packet."""
    error = _send_frame(t, r.wire, peer, peer_size, _DONTWAIT | _SNDMORE)
    if not error:
        error = _send_frame(t, r.wire, data, size, _DONTWAIT)
    if not error and r.wire.memory.address and is_controller(r, peer, peer_size):
        give_notice(t, r.wire.memory)
    return error != EHOSTUNREACH


@exact
def _receive_frame(t: Tick, wire: Wire, message: int) -> bool:
    while call(t.system.zmq_msg_recv, (message, wire.socket, _DONTWAIT)) < 0:
        if call(t.system.zmq_errno, (0,)) != EINTR:
            return False
    wire.is_mid_message[0] = call(t.system.zmq_msg_more, (message,))
    return True


@exact
def data_of(t: Tick, message: int) -> tuple[int, int]:
    return call_for_word(t.system.zmq_msg_data, message), call_for_word(t.system.zmq_msg_size, message)


@exact
def _descriptor(t: Tick, wire: Wire) -> int:
    return call(t.system.zmq_msg_get, (wire.message, _SRCFD))


@exact
def account_of(t: Tick, wire: Wire) -> int:
    """The row of the connection that the last message came by."""
    return _descriptor(t, wire) % len(wire.accounts)


@exact
def receive(t: Tick, wire: Wire) -> int:
    """Take a message into `sender` and `message`, or discard some surplus frames of the last one."""
    if wire.is_mid_message[0]:
        for _ in range(FRAMES_PER_READ):
            if not (_receive_frame(t, wire, wire.message) and wire.is_mid_message[0]):
                break
        return DISCARDED
    if not (_receive_frame(t, wire, wire.sender) and _receive_frame(t, wire, wire.message)):
        return NOTHING
    wire.accounts[account_of(t, wire), TAKEN_BYTES] += data_of(t, wire.message)[1] + FRAMING_BYTES
    return RECEIVED


@exact
def hand_over(t: Tick, r: Robot, read_at: float, marks: int, may_fill: bool) -> bool:
    """Give Python the last message, without a copy of its bytes. Return false if too many wait for it."""
    wire, event = r.wire, t.event
    account, size = wire.accounts[account_of(t, wire)], data_of(t, wire.message)[1]
    if (
        account[HANDED] - account[DONE] >= _MAX_HANDED
        or account[HANDED_BYTES] - account[DONE_BYTES] > _MAX_HANDED_BYTES
    ):
        return False
    if is_half_full(t.events) and not may_fill:
        return False
    peer, peer_size = data_of(t, wire.sender)
    describe(t, r, marks | HAS_MORE_FRAMES * wire.is_mid_message[0])
    event.bound = r.stops
    event.number, event.size, event.value = _descriptor(t, wire), size, read_at
    target = begin_event(t, PACKET, MESSAGE_BYTES + peer_size)
    if target:
        copy(target, wire.message, MESSAGE_BYTES)
        copy(target + MESSAGE_BYTES, peer, peer_size)
        call(t.system.zmq_msg_init, (wire.message,))  # Python closes it
        account[HANDED] += 1
        account[ORDERED] += marks & IS_ORDERED != 0
        account[HANDED_BYTES] += size
        commit(t.events)
    return True
