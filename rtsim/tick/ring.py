"""A queue in shared memory, from one thread or process to another. Neither ever waits for the other."""

import math
import mmap
import os
import resource
import struct
from collections.abc import Iterator

import numpy as np

from rtsim.protocol.fence import fence
from rtsim.tick.compiled.codes import PADDING, PREFIX

_HEAD, _TAIL, _SAVED = 0, 8, 9  # words; each side writes a cache line of its own
_START = 128
_PREFIX = struct.Struct("=qq")
_MAX_TAKEN = 1 << 20  # at once, so that room is given back steadily
_MAPPED_NOW = mmap.MAP_SHARED | mmap.MAP_POPULATE  # and not page by page, in some tick


def shared_memory(size: int) -> int:
    """Create memory, and return its descriptor. It has no name, so no crash leaves it behind."""
    descriptor = os.memfd_create("rtsim-ring")
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    os.ftruncate(descriptor, size if limit == resource.RLIM_INFINITY else max(min(size, limit), 2 * _START))
    return descriptor


def _padded(size: int) -> int:
    return PREFIX + -(-size // PREFIX) * PREFIX


class Ring:
    """Records for one writer and one reader. `head` and `tail` count bytes put and taken.

    Without a descriptor, it has `size` bytes of its own. `compiled/spans.py` has the tick's way to write.
    """

    def __init__(self, descriptor: int = -1, size: int = 0) -> None:
        memory = memoryview(mmap.mmap(descriptor, size, _MAPPED_NOW))
        self.size = (len(memory) - _START) // PREFIX * PREFIX
        self._words, self._bytes = memory[:_START].cast("Q"), memory[_START:]

    def places(self) -> dict[str, int]:
        """The fields of the compiled writer."""
        base = np.frombuffer(self._words, np.uint8).ctypes.data
        return {
            "head_at": base + 8 * _HEAD,
            "tail_at": base + 8 * _TAIL,
            "data": base + _START,
            "size": self.size,
        }

    @property
    def head(self) -> int:
        return self._words[_HEAD]

    @property
    def tail(self) -> int:
        return self._words[_TAIL]

    @property
    def is_half_full(self) -> bool:
        return 2 * (self._words[_HEAD] - self._words[_TAIL]) > self.size

    @property
    def saved(self) -> int:
        """How many ticks the reader has written out."""
        return self._words[_SAVED]

    @saved.setter
    def saved(self, ticks: int) -> None:
        self._words[_SAVED] = ticks

    def put(self, kind: int, index: int, payload: bytes) -> bool:
        """Append a record, or return false if there is no room for it."""
        head, length = self.head, _padded(len(payload))
        start = head % self.size
        padding = self.size - start if start + length > self.size else 0
        if head + padding + length - self.tail > self.size:
            return False
        fence()
        if padding:
            _PREFIX.pack_into(self._bytes, start, PADDING | (padding - PREFIX) << 8, 0)
            start = 0
        _PREFIX.pack_into(self._bytes, start, kind | len(payload) << 8, index)
        self._bytes[start + PREFIX : start + PREFIX + len(payload)] = payload
        fence()
        self._words[_HEAD] = head + padding + length
        return True

    def take(self, last_index: float = math.inf, head: int | None = None) -> Iterator[tuple[int, int, bytes]]:
        """Yield the kind, index and bytes of the oldest records, up to that index, that head and about 1 MiB.

        Their room is freed after the last.
        """
        tail, data, ring_size = self.tail, self._bytes, self.size
        end = min(self.head if head is None else head, tail + _MAX_TAKEN)
        if tail == end:
            return
        fence()
        try:
            while tail < end:
                start = tail % ring_size + PREFIX
                word, index = _PREFIX.unpack_from(data, start - PREFIX)
                kind, size = word & 0xFF, word >> 8
                if kind != PADDING and index > last_index:
                    break
                tail += _padded(size)
                if kind != PADDING:
                    yield kind, index, data[start : start + size].tobytes()
        finally:
            fence()
            self._words[_TAIL] = tail
