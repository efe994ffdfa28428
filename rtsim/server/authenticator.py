"""Admitting only the allowed keys. It answers ZeroMQ's questions (ZAP, RFC 27) with no thread of its own."""

import zmq
from zmq.utils import z85

_REQUESTS_PER_TURN = 16


class Authenticator:
    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", allowed: frozenset[bytes]) -> None:
        self._allowed = {z85.decode(key) for key in allowed}
        self._socket = context.socket(zmq.REP)
        self._socket.bind("inproc://zeromq.zap.01")

    def answer(self) -> None:
        for _ in range(_REQUESTS_PER_TURN):
            if not self._socket.poll(0):
                return
            version, number, _, _, _, mechanism, *credentials = self._socket.recv_multipart()
            admitted = mechanism == b"CURVE" and credentials[0] in self._allowed
            self._socket.send_multipart([version, number, b"200" if admitted else b"400", b"", b"", b""])

    def close(self) -> None:
        self._socket.close(linger=0)
