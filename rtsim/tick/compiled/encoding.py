"""Sensor frames, and the packets that a tick sends itself."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import copy, load_word, store_byte, store_float, store_word
from rtsim.protocol import memory
from rtsim.tick.compiled.decoding import text
from rtsim.tick.compiled.records import ACTIVE, NONE, Robot, Tick
from rtsim.tick.compiled.spans import gather

REASON_STRIDE = 8 + memory.REASON_BYTES
SCALARS_BYTES = 128 + REASON_STRIDE  # room for all of a sensor packet but its arrays
_SCALARS = 7
_MODES = text("waiting"), text("active"), text("safe")
_SEQ, _TIME, _EPISODE, _MODE, _REASON = map(text, ("seq", "time", "episode", "mode", "reason"))
_ACK, _BUTTONS, _LATCHED, _TYPE, _PONG, _ID = map(text, ("ack", "buttons", "latched", "type", "pong", "id"))


@exact
def fill_frame(t: Tick, r: Robot, frame: int) -> None:
    s = r.safety
    store_word(frame + 8 * memory.SEQ, t.seq // r.cycle)
    store_float(frame + 8 * memory.TIME, t.tick * t.dt)
    store_word(frame + 8 * memory.EPISODE, t.episode)
    store_word(frame + 8 * memory.ACK, r.ack // r.cycle if s.mode == ACTIVE else NONE)
    store_word(frame + 8 * memory.BUTTONS, r.buttons)
    store_word(frame + 8 * memory.MODE, s.mode)
    store_word(frame + 8 * memory.LATCHED, s.is_latched)
    copy(frame + 8 * memory.REASON_SIZE, t.reasons + s.reason * REASON_STRIDE, REASON_STRIDE)
    gather(r.readings, frame + 8 * memory.READINGS)


@exact
def _put_text(at: int, word: int) -> int:
    """Each of these returns where the next item goes."""
    store_word(at, word)
    return at + 1 + (word & 0x1F)


@exact
def _put_number(at: int, head: int, size: int, bits: int) -> int:
    store_byte(at, head)
    for place in range(size):
        store_byte(at + size - place, bits >> 8 * place & 0xFF)
    return at + 1 + size


@exact
def _put_integer(at: int, key: int, value: int) -> int:
    at = _put_text(at, key)
    if -32 <= value < 128:
        return _put_number(at, value & 0xFF, 0, 0)
    return _put_number(at, 0xD3 if value < 0 else 0xCF, 8, value)


@exact
def encode_sensor(r: Robot, frame: int) -> int:
    """Return the size of the packet, which is then at `sensor_packet`."""
    wire, source = r.wire, frame + 8 * memory.READINGS
    packet = wire.sensor_packet
    for index, span in enumerate(r.readings):
        copy(packet + wire.array_places[index], source, span.count * span.size)
        source += span.count * span.size
    at = _put_integer(packet + wire.arrays_end, _SEQ, load_word(frame + 8 * memory.SEQ))
    at = _put_number(_put_text(at, _TIME), 0xCB, 8, load_word(frame + 8 * memory.TIME))
    at = _put_integer(at, _EPISODE, load_word(frame + 8 * memory.EPISODE))
    at = _put_integer(at, _ACK, load_word(frame + 8 * memory.ACK))
    at = _put_integer(at, _BUTTONS, load_word(frame + 8 * memory.BUTTONS))
    at = _put_text(_put_text(at, _MODE), _MODES[load_word(frame + 8 * memory.MODE)])
    size, is_latched = load_word(frame + 8 * memory.REASON_SIZE), load_word(frame + 8 * memory.LATCHED)
    at = _put_number(_put_text(at, _REASON), 0xD9, 1, size)
    copy(at, frame + 8 * memory.REASON, size)
    at += size
    if is_latched:
        at = _put_number(_put_text(at, _LATCHED), 0xC3, 0, 0)
    _put_number(packet, 0xDE, 2, 1 + len(r.readings) + _SCALARS + is_latched)
    return at - packet


@exact
def encode_pong(packet: int, number: int, seq: int) -> int:
    at = _put_text(_put_text(_put_number(packet, 0x83, 0, 0), _TYPE), _PONG)
    return _put_integer(_put_integer(at, _ID, number), _SEQ, seq) - packet
