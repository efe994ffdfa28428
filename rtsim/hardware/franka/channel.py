"""The sockets of one service: requests over TCP, and states and commands over UDP. Nothing blocks."""

import select
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from rtsim.hardware.franka.protocol import INCOMPATIBLE, SUCCESS, Service

_MAX_DATAGRAM = 2048
# As libfranka's own, so that a program whose machine has gone frees the robot
_KEEPALIVE = {socket.TCP_KEEPIDLE: 1, socket.TCP_KEEPCNT: 3, socket.TCP_KEEPINTVL: 1}


class Call(NamedTuple):
    """A request, which may be answered much later."""

    request: int
    number: int
    values: tuple[Any, ...]


class Channel:
    """It serves one program at a time. `refuse` is told the cause of whatever it turns away."""

    def __init__(
        self, service: Service, host: str, poller: select.epoll, refuse: Callable[[str], None]
    ) -> None:
        self._service, self._poller, self._refuse = service, poller, refuse
        self._listener = socket.create_server((host, service.port))
        self._watch(self._listener)
        self._stream: socket.socket | None = None
        self._datagrams: socket.socket | None = None
        self._unread = b""
        self.has_lost_program = False  # until its owner has dealt with that

    def _watch(self, opened: socket.socket) -> socket.socket:
        opened.setblocking(False)
        self._poller.register(opened, select.EPOLLIN)
        return opened

    @property
    def is_connected(self) -> bool:
        return self._datagrams is not None

    def read(self, ready: set[int]) -> bytes | None:
        """One datagram, given the descriptors that are readable."""
        if self._datagrams is not None and self._datagrams.fileno() in ready:
            with suppress(OSError):  # a dead program's port answers with an error
                return self._datagrams.recv(_MAX_DATAGRAM)
        return None

    def serve(self, ready: set[int]) -> Call | None:
        """Take in a part of a request, or else a new connection."""
        if self._stream is not None and self._stream.fileno() in ready:
            return self._read_request(self._stream)
        if self._listener.fileno() in ready:
            with suppress(OSError):
                self._admit(self._listener.accept()[0])
        return None

    def _admit(self, stream: socket.socket) -> None:
        if self.is_connected:
            stream.close()
            self._refuse("busy")
            return
        self.hang_up()  # on one that has not said who it is
        self._stream = self._watch(stream)
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in (*_KEEPALIVE.items(), (socket.TCP_NODELAY, 1)):
            stream.setsockopt(socket.IPPROTO_TCP, option, value)

    def _read_request(self, stream: socket.socket) -> Call | None:
        header = self._service.header
        if not self._fill(stream, header.size):
            return None
        request, number, size = header.unpack_from(self._unread)
        body = self._service.bodies.get(request)
        if body is None or size != header.size + body.size or (request == 0) == self.is_connected:
            self.hang_up()  # there is no telling where the next request begins
            self._refuse("malformed")
            return None
        if not self._fill(stream, size):
            return None
        call, self._unread = Call(request, number, body.unpack_from(self._unread, header.size)), b""
        if request != 0:
            return call
        self._greet(stream, call)
        return None

    def _fill(self, stream: socket.socket, size: int) -> bool:
        if len(self._unread) >= size:
            return True
        try:
            data = stream.recv(size - len(self._unread))
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            if self._unread:
                self._refuse("malformed")
            self.hang_up()
        self._unread += data
        return len(self._unread) == size

    def _greet(self, stream: socket.socket, call: Call) -> None:
        (version, port), own = call.values, self._service.version
        self.answer(call, SUCCESS if version == own else INCOMPATIBLE, struct.pack("<H", own))
        if version != own:
            self.hang_up()
            self._refuse("version")
            return
        try:
            self._datagrams = self._watch(socket.socket(type=socket.SOCK_DGRAM))
            self._datagrams.bind((stream.getsockname()[0], 0))
            self._datagrams.connect((stream.getpeername()[0], port))  # so no one else is heard
        except OSError:
            self.hang_up()

    def answer(self, call: Call, status: int, data: bytes = b"") -> None:
        """A program that leaves its answers unread until the buffer is full is cut off."""
        service = self._service
        body = service.status.pack(status) + data
        packet = service.header.pack(call.request, call.number, service.header.size + len(body)) + body
        with suppress(OSError):
            if self._stream is None or self._stream.send(packet) == len(packet):
                return
        self.hang_up()

    def publish(self, state: bytes) -> None:
        if self._datagrams is not None:
            with suppress(OSError):
                self._datagrams.send(state)

    def hang_up(self) -> None:
        self.has_lost_program |= self.is_connected
        for each in (self._stream, self._datagrams):
            if each is not None:
                self._poller.unregister(each)
                each.close()
        self._stream, self._datagrams, self._unread = None, None, b""

    def close(self) -> None:
        self.hang_up()
        self._listener.close()
