"""Reading the packets that a tick acts on itself, in a time that does not depend on their size.

It takes only plain ones: a small map with short ASCII texts and no nesting. Python reads whatever else comes.
"""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import load_byte
from rtsim.compiler.records import Array

OTHER, COMMAND, STOP, PING, BYE = range(5)
ABSENT = -1
_MAX_KEYS = 32
_NIL, _BOOLEAN, _INTEGER, _FLOAT, _TEXT, _LONG_TEXT, _BYTES, _UNREAD = range(8)


def text(word: str) -> int:
    """A msgpack string of up to seven letters, as the little-endian integer of its bytes."""
    return int.from_bytes(bytes([0xA0 + len(word)]) + word.encode(), "little", signed=True)


_TYPE, _SEQ, _ID, _ERROR = map(text, ("type", "seq", "id", "error"))
_COMMAND, _STOP, _PING, _BYE = map(text, ("command", "stop", "ping", "bye"))
_KEYS = (*map(text, ("tau", "q", "dq", "kp", "kd")), _TYPE, _SEQ, _ID, _ERROR)
_ROWS, _HAS_SEQ, _HAS_ID = 5, 1 << _KEYS.index(_SEQ), 1 << _KEYS.index(_ID)


class Row:
    at: int
    size: int  # or ABSENT


class Decoder:
    at: int
    end: int
    value: int  # the last integer or text, or the size of the last bytes, which end at `at`

    seq: int
    id: int
    has_error: bool
    rows: Array[Row]


@exact
def _skip(d: Decoder, size: int) -> bool:
    if size > d.end - d.at:
        return False
    d.at += size
    return True


@exact
def _read_unsigned(d: Decoder, size: int) -> bool:
    if not _skip(d, size):
        return False
    d.value = 0
    for at in range(d.at - size, d.at):
        d.value = d.value << 8 | load_byte(at)
    return True


@exact
def _read_text(d: Decoder, head: int, size: int) -> bool:
    if not _skip(d, size):
        return False
    d.value = head
    for place in range(size):
        letter = load_byte(d.at - size + place)
        if letter > 0x7F:
            return False
        if place < 7:  # a longer text differs from each known one in its head
            d.value |= letter << 8 * (place + 1)
    return True


@exact
def _read_item(d: Decoder) -> int:
    if not _read_unsigned(d, 1):
        return _UNREAD
    head = d.value
    if head <= 0x7F or head >= 0xE0:
        d.value = head if head <= 0x7F else head - 0x100
        return _INTEGER
    if 0xA0 <= head <= 0xBF:
        return _TEXT if _read_text(d, head, head - 0xA0) else _UNREAD
    if head == 0xD9:
        return _LONG_TEXT if _read_unsigned(d, 1) and _read_text(d, head, d.value) else _UNREAD
    if 0xC4 <= head <= 0xC6:
        return _BYTES if _read_unsigned(d, 1 << head - 0xC4) and _skip(d, d.value) else _UNREAD
    if 0xCC <= head <= 0xCF:
        return _INTEGER if _read_unsigned(d, 1 << head - 0xCC) and d.value >= 0 else _UNREAD
    if 0xD0 <= head <= 0xD3 and _read_unsigned(d, 1 << head - 0xD0):
        spare = 64 - (8 << head - 0xD0)
        d.value = d.value << spare >> spare
        return _INTEGER
    if head == 0xCA or head == 0xCB:
        return _FLOAT if _skip(d, 4 << head - 0xCA) else _UNREAD
    return _NIL if head == 0xC0 else _BOOLEAN if 0xC2 <= head <= 0xC3 else _UNREAD


@exact
def _read_key_count(d: Decoder) -> int:
    if not _read_unsigned(d, 1):
        return 0
    if 0x80 <= d.value <= 0x8F:
        return d.value - 0x80
    is_map = 0xDE <= d.value <= 0xDF and _read_unsigned(d, 2 << d.value - 0xDE)
    return d.value if is_map and d.value <= _MAX_KEYS else 0


@exact
def decode(d: Decoder, data: int, size: int) -> int:
    """Return the packet's kind. `seq`, `id` and `rows` then hold its keys."""
    d.at, d.end = data, data + size
    for row in d.rows:
        row.size = ABSENT
    seen, name, d.has_error = 0, 0, False
    for _ in range(_read_key_count(d)):
        if _read_item(d) != _TEXT:
            return OTHER
        key, place = d.value, 0
        while place < len(_KEYS) and _KEYS[place] != key:
            place += 1
        kind = _read_item(d)
        if kind == _UNREAD or seen >> place & 1:
            return OTHER
        if place == len(_KEYS):
            continue
        seen |= 1 << place
        if place < _ROWS and kind == _BYTES:
            d.rows[place].at, d.rows[place].size = d.at - d.value, d.value
        elif key == _TYPE and kind == _TEXT:
            name = d.value
        elif key == _SEQ and kind == _INTEGER:
            d.seq = d.value
        elif key == _ID and kind == _INTEGER:
            d.id = d.value
        elif key == _ERROR and _TEXT <= kind <= _LONG_TEXT:
            d.has_error = True
        elif kind != _NIL or not (place < _ROWS or key == _ERROR):
            return OTHER
    if d.at != d.end:
        return OTHER
    if name == _COMMAND and seen & _HAS_SEQ:
        return COMMAND
    if name == _PING and seen & _HAS_ID:
        return PING
    return STOP if name == _STOP else BYE if name == _BYE else OTHER
