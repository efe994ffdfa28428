"""The socket of a program that connects to a robot, with its keys."""

import logging
import os
import struct
from pathlib import Path

import zmq

from rtsim.base.errors import UsageError
from rtsim.protocol import keys
from rtsim.protocol.endpoints import is_ipv6

KeyFile = str | os.PathLike[str] | None

_FAILED_HANDSHAKES = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)
_CUTS_TO_BLAME_KEYS = 3  # a robot that ends in the middle of a handshake cuts one too


def client_keys(key: KeyFile, robot_key: KeyFile) -> tuple[bytes, bytes] | None:
    """Read the client's secret key and the robot's public key, from these files or the environment's."""
    key = key or os.environ.get(keys.KEY_VARIABLE)
    robot_key = robot_key or os.environ.get(keys.ROBOT_KEY_VARIABLE)
    if key and robot_key:
        return keys.read_secret(Path(key)), keys.read_public(Path(robot_key))
    if key or robot_key:
        raise UsageError(
            f"one's own secret key (${keys.KEY_VARIABLE}) and the robot's public key "
            f"(${keys.ROBOT_KEY_VARIABLE}) go together, and only one is given"
        )
    return None


class Dealer:
    """A client's DEALER socket, with a monitor that tells a lost connection from a refused key."""

    def __init__(self, endpoint: str, pair: tuple[bytes, bytes] | None) -> None:
        self._endpoint = endpoint
        self._has_keys = pair is not None
        self._cuts = 0
        # A context of its own, since only ending a context waits for the last packet to leave.
        self._context = zmq.Context()
        self.socket = self._context.socket(zmq.DEALER)
        self.socket.ipv6 = is_ipv6(endpoint)
        self.socket.reconnect_ivl = 20
        self.socket.handshake_ivl = 0  # a robot admits nobody while it loads
        self._events = self.socket.get_monitor_socket(
            zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED | _FAILED_HANDSHAKES
        )
        if pair is not None:
            self.socket.curve_secretkey, self.socket.curve_serverkey = pair
            self.socket.curve_publickey = zmq.curve_public(pair[0])
        try:
            self.socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise UsageError(f"cannot connect to {endpoint}: {error.strerror}") from None

    def was_disconnected(self) -> bool:
        """Whether a connection has ended since the last call. Raises if the keys are at fault."""
        disconnected = False
        while self._events.poll(0):
            (event,) = struct.unpack_from("=H", self._events.recv_multipart()[0])
            if event == zmq.EVENT_DISCONNECTED:
                disconnected = True
            elif event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._cuts = 0
            else:
                self._on_failed_handshake(event)
        return disconnected

    def close(self, linger_ms: int = 0) -> None:
        if not self.socket.closed:
            self.socket.disable_monitor()
            self._events.close(linger=0)
            self.socket.close(linger=linger_ms)
            self._context.term()

    def _on_failed_handshake(self, event: int) -> None:
        robot = f"the robot at {self._endpoint}"
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            raise UsageError(f"{robot} does not allow this key; give its public file to the robot's --allow")
        self._cuts += 1
        certain = event == zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
        if self._has_keys and (certain or self._cuts >= _CUTS_TO_BLAME_KEYS):
            raise UsageError(f"{robot} has another key than the one given, or none")
        advice = f"set {keys.KEY_VARIABLE} and {keys.ROBOT_KEY_VARIABLE}"
        if certain:
            raise UsageError(f"{robot} needs keys: {advice}")
        if self._cuts == _CUTS_TO_BLAME_KEYS:  # a tunnel with no robot behind it yet looks the same
            logging.getLogger("rtsim").warning("%s cuts the connection; if it has keys, %s", robot, advice)
