"""The operator's requests to a robot: stop, re-arm, and what state it is in."""

import time
from contextlib import closing

from rtsim.base.errors import Error
from rtsim.protocol import packets
from rtsim.protocol.dealer import Dealer, KeyFile, client_keys

PATIENCE = 5.0  # s
_POLL_MS = 50


def ask(dealer: Dealer, request: packets.Request, endpoint: str) -> packets.State:
    """Send an operator's request, and return the robot's state.

    Raises rtsim.Error if the robot refuses, or does not answer.
    """
    dealer.socket.send(packets.encode(request))
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        if not dealer.socket.poll(_POLL_MS):
            dealer.was_disconnected()  # raises for a wrong key
            continue
        answer = packets.decode_from_robot(dealer.socket.recv())
        if isinstance(answer, packets.State):
            return answer
        if isinstance(answer, packets.Refusal):
            raise Error(f"the robot at {endpoint} refuses: {answer.message}")
    raise Error(f"no robot answers at {endpoint} (waited {PATIENCE:g} s)")


def stop(endpoint: str, key: KeyFile = None, robot_key: KeyFile = None) -> packets.State:
    """Connect, latch the robot in safe mode, and return its state."""
    with closing(Dealer(endpoint, client_keys(key, robot_key))) as dealer:
        return ask(dealer, packets.Stop(), endpoint)


def rearm(endpoint: str, key: KeyFile = None, robot_key: KeyFile = None) -> packets.State:
    """Connect, release the latch of safe mode, and return the robot's state."""
    with closing(Dealer(endpoint, client_keys(key, robot_key))) as dealer:
        return ask(dealer, packets.Rearm(), endpoint)
