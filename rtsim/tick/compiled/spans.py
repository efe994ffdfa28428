"""Copying scattered memory into one piece, and into a ring that another thread or process empties."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import acquire, copy, load_word, release, store_word
from rtsim.compiler.records import Array
from rtsim.tick.compiled.codes import PADDING, PREFIX


class Span:
    """`count` items of `size` bytes, `stride` apart."""

    source: int
    size: int
    stride: int
    count: int
    count_at: int  # if set, the address of the count
    turn_at: int  # if set, the address of a tick. While that is even, the items are `turn_bytes` further on.
    turn_bytes: int


class Ring:
    """The writing end of `tick/ring.py`."""

    head_at: int
    tail_at: int
    data: int
    size: int
    head: int  # with the record that is being written


@exact
def _count(span: Span) -> int:
    return load_word(span.count_at) if span.count_at else span.count


@exact
def size_of(spans: Array[Span]) -> int:
    size = 0
    for span in spans:
        size += _count(span) * span.size
    return size


@exact
def gather(spans: Array[Span], target: int) -> None:
    for span in spans:
        source, count = span.source, _count(span)
        if span.turn_at and not load_word(span.turn_at) & 1:
            source += span.turn_bytes
        if span.stride == span.size:
            copy(target, source, count * span.size)
        else:
            for item in range(count):
                copy(target + item * span.size, source + item * span.stride, span.size)
        target += count * span.size


@exact
def backlog(ring: Ring) -> int:
    """The bytes that the reader has yet to take."""
    return ring.head - acquire(ring.tail_at)


@exact
def is_half_full(ring: Ring) -> bool:
    return 2 * backlog(ring) > ring.size


@exact
def reserve(ring: Ring, kind: int, index: int, size: int) -> int:
    """Where to write a record before `commit`, or zero if there is no room."""
    length, start = PREFIX + (size + PREFIX - 1) // PREFIX * PREFIX, ring.head % ring.size
    padding = ring.size - start if start + length > ring.size else 0
    if backlog(ring) + padding + length > ring.size:
        return 0
    if padding:
        store_word(ring.data + start, PADDING | (padding - PREFIX) << 8)
        start = 0
    store_word(ring.data + start, kind | size << 8)
    store_word(ring.data + start + 8, index)
    ring.head += padding + length
    return ring.data + start + PREFIX


@exact
def commit(ring: Ring) -> None:
    release(ring.head_at, ring.head)


@exact
def put(ring: Ring, kind: int, index: int, spans: Array[Span]) -> bool:
    target = reserve(ring, kind, index, size_of(spans))
    if target:
        gather(spans, target)
        commit(ring)
    return target != 0
