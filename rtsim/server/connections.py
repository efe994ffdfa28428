"""The connections under a ZeroMQ socket, which ZeroMQ itself neither bounds nor lets anyone cut."""

import contextlib
import fcntl
import itertools
import os
import socket
import struct
import termios
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import zmq
from numpy.typing import NDArray

from rtsim.tick.compiled.codes import DONE_BYTES, TAKEN_BYTES

_ACCOUNTS = 1 << 16
_EVENTS_PER_REFRESH = 256
_POLLIN = int(zmq.POLLIN)
_INTEGER = struct.Struct("i")
_TCP_BYTES_RECEIVED = struct.Struct("128xQ")  # in tcp_info
_SO_PEEK_OFF, _FULL_METER = 42, 2**31 - 1


@dataclass(eq=False, slots=True)
class PeerConnection:
    """One accepted connection. The system reuses descriptors, so a number alone would not identify it."""

    descriptor: int = -1
    number: int = 0  # in the order of their coming
    opened_at: float = field(default_factory=time.monotonic)
    open: bool = True
    held: int = 0  # bytes that ZeroMQ has read from it, and not yet handed over
    counted: int = 0
    taken: int | None = None

    def measure(self, end: socket.socket, taken: int) -> None:
        """Add what ZeroMQ has read since the last time. `taken` is all that it has handed over."""
        self.held -= 0 if self.taken is None else taken - self.taken
        self.taken = taken
        if end.family == socket.AF_UNIX:
            # These count nothing, but each read takes its length off the offset for peeking, which is unused.
            left = end.getsockopt(socket.SOL_SOCKET, _SO_PEEK_OFF)
            end.setsockopt(socket.SOL_SOCKET, _SO_PEEK_OFF, _FULL_METER)
            count = self.counted + (_FULL_METER - left if left >= 0 else 0)
        else:
            info = end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_BYTES_RECEIVED.size)
            (unread,) = _INTEGER.unpack(fcntl.ioctl(end, termios.FIONREAD, bytes(_INTEGER.size)))
            count = _TCP_BYTES_RECEIVED.unpack(info)[0] - unread
        self.held, self.counted = max(0, self.held + count - self.counted), count


class Connections:
    def __init__(self, router: "zmq.Socket[bytes]", family: socket.AddressFamily) -> None:
        self._spare, self._end = socket.socket(family), socket.socket(family)
        router.monitor("inproc://events", zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._events = router.context.socket(zmq.PAIR)
        self._events.rcvhwm = 0  # a full queue would block ZeroMQ's own thread
        self._events.connect("inproc://events")
        self.descriptor = cast(int, self._events.get(zmq.FD))
        self.by_descriptor: dict[int, PeerConnection] = {}
        self.newcomers: dict[int, PeerConnection] = {}  # those not yet admitted, the oldest first
        self.accepted = 0
        # By descriptor, with the columns of `tick/compiled/codes.py`. Only the rows in use take up memory.
        self.accounts = np.zeros((_ACCOUNTS, DONE_BYTES + 1), np.int64)

    def account_of(self, descriptor: int) -> NDArray[np.int64]:
        account: NDArray[np.int64] = self.accounts[descriptor % _ACCOUNTS]
        return account

    def measure(self, connection: PeerConnection, end: socket.socket) -> None:
        connection.measure(end, int(self.account_of(connection.descriptor)[TAKEN_BYTES]))

    def refresh(self) -> bool:
        """Note who has come and gone. Return false if that was too many for one call."""
        for _ in range(_EVENTS_PER_REFRESH):
            if not zmq.zmq_poll([(self._events, _POLLIN)], 0):
                return True
            event, descriptor = struct.unpack("=HI", self._events.recv_multipart()[0])
            self.newcomers.pop(descriptor, None)
            if gone := self.by_descriptor.pop(descriptor, None):
                gone.open = False
            if event == zmq.EVENT_ACCEPTED:
                self.accepted += 1
                connection = PeerConnection(descriptor, self.accepted)
                self.by_descriptor[descriptor] = self.newcomers[descriptor] = connection
        return False

    def in_turn(self, count: int) -> list[PeerConnection]:
        """Those that have waited longest for a turn."""
        chosen = list(itertools.islice(self.by_descriptor.values(), count))
        for each in chosen:
            self.by_descriptor[each.descriptor] = self.by_descriptor.pop(each.descriptor)
        return chosen

    def ends(self, connections: list[PeerConnection]) -> Iterator[tuple[PeerConnection, socket.socket]]:
        """Lend the sockets of those that are still open, one at a time.

        ZeroMQ's thread may close a descriptor at any moment, and its number may go to any file. It tells of
        that first, so a copy is the right socket if nothing has been told once the copy is made.
        """
        try:
            for connection in connections:
                try:
                    os.dup2(connection.descriptor, self._end.fileno(), inheritable=False)
                except OSError:
                    continue
                if not self.refresh():
                    return
                if self.by_descriptor.get(connection.descriptor) is connection:
                    yield connection, self._end
        finally:
            if connections:
                os.dup2(self._spare.fileno(), self._end.fileno(), inheritable=False)

    def close(self) -> None:
        self._events.close(linger=0)
        self._end.close()
        self._spare.close()


def cut(end: socket.socket, last_words: bytes = b"") -> None:
    with contextlib.suppress(OSError):
        if last_words:
            end.send(last_words, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
        else:  # a reset, or a sender that waits for room would go on waiting
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
