"""A robot's socket: whole packets in and out, without ever blocking."""

import contextlib
import errno
import socket
from pathlib import Path
from typing import NamedTuple, Self, cast

import numpy as np
import zmq

from rtsim.base.errors import UsageError
from rtsim.protocol.endpoints import is_ipv6, is_local
from rtsim.protocol.keys import Access
from rtsim.protocol.packets import MAX_PACKET_BYTES
from rtsim.server.authenticator import Authenticator
from rtsim.server.connections import Connections, PeerConnection, cut
from rtsim.tick.compiled.codes import FRAMES_PER_READ, FRAMING_BYTES, TAKEN_BYTES

# ZeroMQ can enforce a size only by cutting the connection. Up to this size, just the packet is dropped.
_DISCONNECT_BYTES = 8 * MAX_PACKET_BYTES
# It keeps any number of frames until their message is whole, so what it holds is measured from outside.
_HELD_BYTES = _DISCONNECT_BYTES + MAX_PACKET_BYTES
_MEASURED_PER_TURN = 16
_QUEUED_PACKETS_PER_PEER = 32
_BYE_LINGER_MS = 250
_HANDSHAKE_MS = 600_000  # nobody is admitted while the physics compiles
# Plain integers: pyzmq's enums cost microseconds in every operation.
_POLLIN, _SRCFD = int(zmq.POLLIN), int(zmq.SRCFD)
_NOBLOCK, _NOBLOCK_MORE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)


class Message(NamedTuple):
    peer: bytes
    data: memoryview
    single: bool  # false if more frames followed
    descriptor: int  # of its connection


class Port:
    """Its owner calls `tend` every 20 ms or so: only that lets a new peer in.

    A robot's port is read and written by the tick, and any other through the methods here.
    """

    def __init__(
        self,
        endpoint: str,
        access: Access = Access(),  # noqa: B008
        *,
        option: str = "--endpoint",
        backlog: int = 1000,
    ) -> None:
        """`option` is what the user chose the address with; `backlog`, the packets kept for a slow peer."""
        if not (is_local(endpoint) or access.secret or access.insecure):
            raise UsageError(
                f"anyone who can reach {endpoint} could drive the robot; give --key and --allow "
                "(see `rtsim keygen`), or accept that with --insecure"
            )
        self._file = _free_ipc_file(endpoint, option)
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.ROUTER)
        self._socket.router_mandatory = True  # so that a send tells of a peer that is gone
        self._socket.maxmsgsize = _DISCONNECT_BYTES
        self._socket.rcvhwm = _QUEUED_PACKETS_PER_PEER
        self._socket.sndhwm = backlog
        self._socket.ipv6 = is_ipv6(endpoint)
        self.connections = Connections(self._socket, _family(endpoint))
        # Also without keys: a domain turns off ZeroMQ's old protocols, as which a web page's POST can pass.
        self._socket.zap_domain = b"rtsim"
        self._socket.zap_enforce_domain = True  # with no authenticator, admit nobody
        self._socket.handshake_ivl = _HANDSHAKE_MS
        self._authenticator = Authenticator(self._context, access, self.connections)
        if access.secret is not None:
            self._socket.curve_secretkey = access.secret
            self._socket.curve_server = True
        self._inbox = [(self._socket, _POLLIN)]
        self.is_mid_message, self.handle = np.zeros(1, np.int64), self._socket.underlying
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            self._file = None
            self.close()
            if error.errno == errno.EADDRINUSE:
                raise _in_use(endpoint, option) from None
            raise UsageError(f"cannot listen on {endpoint}: {error.strerror}") from None
        self.endpoint = self._socket.get_string(zmq.LAST_ENDPOINT)
        # Edge-triggered: it is safe to sleep on only right after `readable` has said no.
        self.descriptor = cast(int, self._socket.get(zmq.FD))
        self.doorbells = self.connections.descriptor, self._authenticator.descriptor

    @property
    def is_quiet(self) -> bool:
        """Right after `tend`: whether nobody is on the way in, until one of `doorbells` turns readable."""
        return not self.connections.newcomers and self._authenticator.is_idle

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def readable(self) -> bool:
        return bool(zmq.zmq_poll(self._inbox, 0))

    def receive(self) -> Message | None:
        """Read, once `readable` has said yes. None means that only surplus frames were discarded."""
        if self.is_mid_message[0]:
            self._discard_frames()
            return None
        peer = self._socket.recv(_NOBLOCK)
        frame = self._socket.recv(_NOBLOCK, copy=False)
        self.is_mid_message[0], descriptor = frame.more, frame.get(_SRCFD)
        self.connections.account_of(descriptor)[TAKEN_BYTES] += len(frame) + FRAMING_BYTES
        return Message(peer, frame.buffer, not frame.more, descriptor)

    def send(self, peer: bytes, data: bytes) -> bool:
        """Return false if the peer is gone. One that has stopped reading just misses the packet."""
        try:
            self._socket.send(peer, _NOBLOCK_MORE)
            self._socket.send(data, _NOBLOCK)
        except zmq.ZMQError as error:
            if error.errno not in (errno.EAGAIN, errno.EHOSTUNREACH):
                raise
            return error.errno == errno.EAGAIN
        return True

    def connection_of(self, message: Message) -> PeerConnection | None:
        """The connection that a message came by, unless it has closed since."""
        self.connections.refresh()
        return self.connections.by_descriptor.get(message.descriptor)

    def tend(self) -> None:
        """Note who has come and gone, admit or refuse those who wait, and cut off whoever sends too much."""
        self._authenticator.answer()
        for connection, end in self.connections.ends(self.connections.in_turn(_MEASURED_PER_TURN)):
            self.connections.measure(connection, end)
            if connection.held > _HELD_BYTES:
                cut(end)

    def close(self) -> None:
        if self._socket.closed:
            return
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._file.unlink()
        self._socket.disable_monitor()
        self.connections.close()
        self._socket.close(linger=_BYE_LINGER_MS)
        self._authenticator.close()
        self._context.term()

    def _discard_frames(self) -> None:
        for _ in range(FRAMES_PER_READ):
            self.is_mid_message[0] = self._socket.recv(_NOBLOCK, copy=False).more
            if not self.is_mid_message[0]:
                return


def _family(endpoint: str) -> socket.AddressFamily:
    if endpoint.startswith("ipc://"):
        return socket.AF_UNIX
    return socket.AF_INET6 if is_ipv6(endpoint) else socket.AF_INET


def _in_use(endpoint: str, option: str) -> UsageError:
    return UsageError(f"the address {endpoint} is in use; end the other run, or choose another {option}")


def _free_ipc_file(endpoint: str, option: str) -> Path | None:
    """The file that an ipc address names. ZeroMQ would replace whatever is there, live socket or not."""
    name = endpoint.removeprefix("ipc://")
    if name == endpoint or name.startswith(("@", "*")):
        return None
    path = Path(name)
    try:
        if path.exists() and not path.is_socket():
            raise UsageError(f"cannot listen on {endpoint}: {path} exists and is not a socket")
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1.0)
            probe.connect(name)
    except (FileNotFoundError, ConnectionRefusedError):
        return path.absolute()
    except OSError as error:
        raise UsageError(f"cannot listen on {endpoint}: {error.strerror or error}") from None
    raise _in_use(endpoint, option)
