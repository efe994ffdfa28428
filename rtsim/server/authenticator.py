"""Admitting the allowed keys or, without keys, the owner. It answers ZeroMQ's questions (ZAP, RFC 27).

A question does not say which connection it is about. So it waits until each connection that came before it
has been found to be the owner's, or is gone: no one else ever finishes a handshake. There is no thread, which
would take the interpreter from a tick.
"""

import itertools
import math
import socket
import struct
import time
from collections import deque
from typing import cast

import zmq
from zmq.utils import z85

from rtsim.protocol import packets
from rtsim.protocol.keys import Access
from rtsim.server.connections import Connections, PeerConnection, cut
from rtsim.server.users import Users, owners

_PER_TURN = 8
_GREETING_SECONDS = 0.2  # until a peer has surely greeted, and so can be told why it is refused
_POLLIN = int(zmq.POLLIN)
_READY = b"\x04\x1c\x05READY\x0bSocket-Type\x00\x00\x00\x06ROUTER"  # ends a handshake (ZMTP, RFC 23)
_LONG_FRAME = struct.Struct("!BQ")


class Authenticator:
    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", access: Access, connections: Connections):
        self._allowed = None if access.secret is None else {z85.decode(key) for key in access.allowed}
        self._users = Users() if access.secret is None and not access.insecure else None
        self._owners = owners()
        self._connections = connections
        self._socket = context.socket(zmq.ROUTER)
        self._socket.bind("inproc://zeromq.zap.01")
        self.descriptor, self.is_idle = cast(int, self._socket.get(zmq.FD)), False
        self._fresh: list[list[bytes]] = []
        self._waiting = deque[tuple[int, list[bytes]]]()  # each with the last connection that it may be about

    def answer(self) -> None:
        connections = self._connections
        while len(self._fresh) < _PER_TURN and zmq.zmq_poll([(self._socket, _POLLIN)], 0):
            self._fresh.append(self._socket.recv_multipart())
        is_current = connections.refresh()
        self.is_idle = is_current and not (self._fresh or self._waiting)
        if not is_current:
            return
        while self._fresh:
            self._waiting.append((connections.accepted, self._fresh.pop(0)))
        newcomers = connections.newcomers.values()
        for connection, end in connections.ends(list(itertools.islice(newcomers, _PER_TURN))):
            self._judge(connection, end)
        oldest = next((each.number for each in newcomers), math.inf)
        for _ in range(2 * _PER_TURN):
            if not self._waiting or self._waiting[0][0] >= oldest:
                return
            self._reply(*self._waiting.popleft()[1])

    def close(self) -> None:
        self._socket.close(linger=0)
        if self._users is not None:
            self._users.close()

    def _judge(self, connection: PeerConnection, end: socket.socket) -> None:
        if self._users is None or (user := self._users.of_peer(end)) in self._owners:
            self._connections.measure(connection, end)
            del self._connections.newcomers[connection.descriptor]
        elif time.monotonic() - connection.opened_at > _GREETING_SECONDS:
            refusal = packets.encode(packets.Refusal("user", _why_not(user)))
            cut(end, _READY + _LONG_FRAME.pack(2, len(refusal)) + refusal)

    def _reply(self, asker: bytes, *question: bytes) -> None:
        _, version, number, _, _, _, mechanism, *credentials = question
        admitted = self._allowed is None or (mechanism == b"CURVE" and credentials[0] in self._allowed)
        self._socket.send_multipart(
            [asker, b"", version, number, b"200" if admitted else b"400", b"", b"", b""]
        )


def _why_not(user: int | None) -> str:
    if user is None:
        return (
            "only the user who started it may connect, and the system does not say who you are; "
            "start it on an ipc:// address, or with --key and --allow"
        )
    return (
        f"only the user who started it may connect, and you are user {user}; "
        "its owner can admit you with --key and --allow"
    )
