"""The compiled decoder against the msgpack library, on a million mutated packets."""

import ctypes
import mmap
import random

import msgpack
import numba
import numpy as np
from wire_support import FakeRobot, pack

from rtsim.compiler.jit import EXACT_OPTIONS
from rtsim.compiler.machine import copy
from rtsim.compiler.records import Array, numba_type
from rtsim.protocol import packets
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.tick.compiled import decoding, requests
from rtsim.tick.core import Core
from rtsim.tick.mirror import memory_of, new, several

PACKETS, BATCH, ROOM = 1_000_000, 50_000, 128
SEEDS = [
    {"type": "command", "seq": 3, "q": pack(1, 2), "kp": pack(3, 4)},
    {"seq": 2**40, "tau": b"\1", "dq": None, "note": "hi", "x": 1.5, "type": "command"},
    {"type": "command", "seq": -(2**31), "kd": b"", "id": 300, "ok": True},
    {"type": "command", "seq": 2**63 - 1},
    {"type": "ping", "id": -200, "padding": bytes(5)},
    {"type": "stop"},
    {"type": "bye", "error": "ZeroDivisionError: division by zero"},
    {"error": None, "type": "bye"},
    {"type": "hello", "protocol": 1, "extra": [1, {"a": None}]},
]
HEADS = np.array(
    [0x00, 0x7F, 0x80, 0x82, 0x91, 0xA0, 0xA1, 0xA3, 0xA7, 0xBF, *range(0xC0, 0xE1), 0xFF], np.uint8
)


@numba.njit(**EXACT_OPTIONS, boundscheck=True)
def decode_all(decoders, data, sizes, places, found):
    """Each packet is read twice: ending at a page that cannot be read, and beginning after one."""
    d = decoders[0]
    for index, size in enumerate(sizes):
        for at in (places[0], places[1] - size):
            copy(at, data.ctypes.data + index * ROOM, size)
            found[index, 0] = decoding.decode(d, at, size)
            found[index, 1], found[index, 2] = d.seq, d.has_error if found[index, 0] == decoding.BYE else d.id
            for number, row in enumerate(d.rows):
                found[index, 3 + 2 * number], found[index, 4 + 2 * number] = row.at - at, row.size


def fenced_page():
    memory = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.uint8)
    start = memory.ctypes.data + mmap.PAGESIZE
    for page in (start - mmap.PAGESIZE, start + mmap.PAGESIZE):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return memory, np.array([start, start + mmap.PAGESIZE])


def mutated(draw):
    """Bytes are overwritten, dropped and doubled, and packets cut short or lengthened."""
    seeds = [msgpack.packb(each) for each in SEEDS]
    seeds += [b"\xde\0" + bytes([each[0] - 0x80]) + each[1:] for each in seeds]
    choice = draw.integers(len(seeds), size=BATCH)
    data = np.array([list(each.ljust(ROOM, b"\0")) for each in seeds], np.uint8)[choice]
    sizes, rows, columns = np.array([len(each) for each in seeds])[choice], np.arange(BATCH), np.arange(ROOM)
    for share in (1.0, 0.3, 0.1):
        at, how = (draw.random(BATCH) * sizes).astype(int), draw.integers(8, size=BATCH)
        how[draw.random(BATCH) > share] = -1
        for kind, values in enumerate((draw.choice(HEADS, BATCH), draw.integers(256, size=BATCH))):
            chosen = (how == kind) | (how == kind + 2)
            data[rows[chosen], at[chosen]] = values[chosen]
        data[rows[how == 4], at[how == 4]] ^= 1 << draw.integers(8, size=BATCH, dtype=np.uint8)[how == 4]
        for kind, shift in ((5, 1), (6, -1)):
            chosen = how == kind
            source = np.minimum(columns + shift * (columns > at[chosen, None]), ROOM - 1)
            data[chosen], sizes[chosen] = np.take_along_axis(data[chosen], source, 1), sizes[chosen] - shift
        sizes = np.maximum(np.where(how == 7, at + 2, sizes), 1)
    return data, sizes


def plain(packet, found):
    kind, seq, number, *rows = found
    if kind == decoding.BYE:  # the tick needs to know only whether there is an error
        return packets.Bye(str(msgpack.unpackb(packet)["error"]) if number else None)
    if kind != decoding.COMMAND:
        return packets.Stop() if kind == decoding.STOP else packets.Ping(number)
    spans = zip(rows[::2], rows[1::2], strict=True)
    return packets.Command(
        seq, *(None if size == decoding.ABSENT else packet[at : at + size] for at, size in spans)
    )


def test_a_million_mutated_packets_are_read_as_msgpack_reads_them_or_left_to_python():
    decoder, (_memory, places) = new(decoding.Decoder, rows=several(decoding.Row, 5)), fenced_page()
    decoders, draw, taken = (
        memory_of(decoder).view(f"V{len(memory_of(decoder))}"),
        np.random.default_rng(1),
        0,
    )
    words = numba.int64[::1]
    run = decode_all.compile(
        (numba_type(Array[decoding.Decoder]), numba.uint8[:, ::1], words, words, numba.int64[:, ::1])
    )
    for _ in range(PACKETS // BATCH):
        (data, sizes), found = mutated(draw), np.zeros((BATCH, 13), np.int64)
        run(decoders, data, sizes, places, found)
        read = np.flatnonzero(found[:, 0] != decoding.OTHER)
        taken += len(read)
        for packet, row in {data[i, : sizes[i]].tobytes(): i for i in read.tolist()}.items():
            ours, theirs = plain(packet, found[row].tolist()), msgpack.unpackb(packet)
            assert theirs["type"] == ours.__struct_config__.tag, packet
            assert all(theirs.get(key) == getattr(ours, key) for key in ours.__struct_fields__), packet
            assert ours == packets.decode_from_controller(packet), packet
    assert 0.1 * PACKETS < taken < 0.9 * PACKETS


def test_every_plain_command_is_taken_without_python():
    core, draw = Core(1.0, [FakeRobot()], None, None), random.Random(2)
    for _ in range(500):
        seq = draw.choice([1, -1]) * draw.getrandbits(draw.randint(1, 63))
        keys = [
            (row, bytes(draw.choice([0, 16, 300, 70_000]))) for row in COMMAND_ROWS if draw.random() < 0.5
        ]
        keys += [("type", "command"), ("seq", seq)]
        draw.shuffle(keys)
        assert core.request(requests.DECODE, data=msgpack.packb(dict(keys))) == decoding.COMMAND
        assert core.records[0].wire.decoder.seq == seq
