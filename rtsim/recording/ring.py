"""A queue in shared memory, from one process to another. Neither ever waits for the other."""

import mmap
import os
import resource
import struct
import sys
import tempfile
from collections.abc import Iterator

_HEAD, _TAIL, _SAVED = 0, 8, 9  # words; each process writes a cache line of its own
_START = 128
_PREFIX = struct.Struct("=II")
_MAX_TAKEN = 1 << 20  # at once, so that room is given back steadily


def shared_memory(size: int) -> int:
    """Create memory, and return its descriptor. It has no name, so no crash leaves it behind."""
    if sys.platform == "linux":
        descriptor = os.memfd_create("rtsim-ring")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    os.ftruncate(descriptor, size if limit == resource.RLIM_INFINITY else max(min(size, limit), 2 * _START))
    return descriptor


class Ring:
    """A queue of records for one writer and one reader. `head` and `tail` count bytes put and taken."""

    def __init__(self, descriptor: int) -> None:
        # Every page is mapped now, not in some tick.
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
        memory = memoryview(mmap.mmap(descriptor, 0, flags))
        self._words, self._bytes = memory[:_START].cast("Q"), memory[_START:]
        self.size = len(self._bytes)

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

    def put(self, kind: int, payload: bytes) -> bool:
        """Append a record, or return false if there is no room for it."""
        words, record = self._words, _PREFIX.pack(kind, len(payload)) + payload
        head, length = words[_HEAD], len(record)
        if head + length - words[_TAIL] > self.size:
            return False
        start = head % self.size
        if start + length <= self.size:
            self._bytes[start : start + length] = record
        else:
            fitting = self.size - start
            self._bytes[start:], self._bytes[: length - fitting] = record[:fitting], record[fitting:]
        words[_HEAD] = head + length
        return True

    def take(self, head: int) -> Iterator[tuple[int, bytes]]:
        """Yield the oldest records before `head`, up to about 1 MiB. Their room is freed after the last."""
        tail = self._words[_TAIL]
        end = min(head, tail + _MAX_TAKEN)
        while tail < end:
            kind, length = _PREFIX.unpack(self._copy(tail, _PREFIX.size))
            payload = self._copy(tail + _PREFIX.size, length)
            tail += _PREFIX.size + length
            yield kind, payload
        self._words[_TAIL] = tail

    def _copy(self, position: int, length: int) -> bytes:
        start = position % self.size
        if (beyond := start + length - self.size) > 0:
            return bytes(self._bytes[start:]) + bytes(self._bytes[:beyond])
        return bytes(self._bytes[start : start + length])
