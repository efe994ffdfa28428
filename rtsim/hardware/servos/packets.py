"""Packets in a stream of bytes. Both makers number their common instructions alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

PING, READ, WRITE, REG_WRITE, ACTION, SYNC_READ, SYNC_WRITE = 1, 2, 3, 4, 5, 0x82, 0x83
BULK_READ = 0x92  # Dynamixel's alone
READS = PING, READ, SYNC_READ, BULK_READ
BROADCAST = 0xFE
BITS_PER_BYTE = 10


class Packet(NamedTuple):
    id: int
    code: int  # the instruction; in a Feetech servo's reply, its error
    parameters: bytes
    size: int  # on the wire


class Framing(ABC):
    """One protocol's way to wrap a packet."""

    header: bytes
    prefix: int  # bytes up to the end of the length
    width: int  # bytes in an address, and in a count of bytes

    @abstractmethod
    def size_of(self, prefix: bytes) -> int | None:
        """Of the whole frame, or None if no frame begins so."""

    @abstractmethod
    def decode(self, frame: bytes) -> Packet | None:
        """None for a wrong checksum."""

    @abstractmethod
    def encode(self, servo: int, code: int, parameters: bytes = b"") -> bytes: ...

    @abstractmethod
    def reply(self, servo: int, error: int, data: bytes = b"") -> bytes: ...


class Splitter:
    """Finds the packets in a stream, and names the cause for what is none. It keeps at most one frame."""

    def __init__(self, framing: Framing) -> None:
        self._framing, self.rest = framing, b""
        self._is_lost = False  # the bytes up to the next packet belong to one that has been counted

    def split(self, data: bytes) -> Iterator[Packet | str]:
        framing = self._framing
        self.rest += data
        while self.rest:
            rest = self.rest
            if not rest.startswith(framing.header[: len(rest)]):
                start = rest.find(framing.header[0], 1)
                yield from self._skip("noise", start if start > 0 else len(rest))
            elif len(rest) < framing.prefix:
                return
            elif (size := framing.size_of(rest[: framing.prefix])) is None:
                yield from self._skip("noise", 1)
            elif len(rest) < size:
                return
            elif (packet := framing.decode(rest[:size])) is None:
                self._is_lost = False
                yield from self._skip("bad_checksum", len(framing.header))
            else:
                self.rest, self._is_lost = rest[size:], False
                yield packet

    def _skip(self, cause: str, count: int) -> Iterator[str]:
        self.rest, was_lost, self._is_lost = self.rest[count:], self._is_lost, True
        if not was_lost:
            yield cause

    def cut(self) -> bool:
        """The line has gone quiet. Return whether that was in the middle of a frame."""
        was_cut, self.rest, self._is_lost = bool(self.rest), b"", False
        return was_cut
