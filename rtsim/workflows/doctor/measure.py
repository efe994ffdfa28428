"""Measuring how well this machine keeps a rate, and how well a link answers at it."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import zmq

from rtsim.base.arrays import Array
from rtsim.protocol import packets
from rtsim.protocol.dealer import Dealer
from rtsim.tick.clock import SPIN_SECONDS, Clock, Pacer

RATES = (5000.0, 2000.0, 1000.0, 500.0, 250.0, 200.0, 100.0, 50.0, 20.0, 10.0)
MIN_SUCCESS = 0.99
LAST_ANSWER_SECONDS = 0.5

_PING_BYTES = 1200  # about a command for 30 joints
_EVENTS, _POLLIN = int(zmq.EVENTS), int(zmq.POLLIN)


@dataclass(frozen=True)
class Cycles:
    """Seconds, for each cycle of a paced exchange. A round trip with no answer is infinite."""

    lateness: Array
    round_trip: Array

    def success(self, rate: float) -> float:
        """The share of cycles whose answer would be in before the next was due."""
        return float(np.mean(self.lateness + self.round_trip <= 1 / rate))

    def supported_rate(self, measured_at: float) -> float | None:
        """No rate above the measured one is claimed, since it would load the link more."""
        rates = [measured_at, *(rate for rate in RATES if rate < measured_at)]
        return next((rate for rate in rates if self.success(rate) >= MIN_SUCCESS), None)


def measure_wake_ups(clock: Clock, rate: float, count: int) -> Array:
    """How late each tick of an empty loop starts, when it waits as the server's loop does."""
    lateness, pacer = np.zeros(count), Pacer(1 / rate, 1.0, clock.now())
    for index in range(count):
        clock.sleep(max(pacer.deadline - SPIN_SECONDS - clock.now(), 0.0), ())
        lateness[index] = clock.spin_until(pacer.deadline) - pacer.deadline
        pacer.advance()
    return lateness


def measure_link(dealer: Dealer, clock: Clock, rate: float, count: int) -> Cycles:
    """Ping at the rate. A ping takes no control, so it is harmless to a robot that is being driven."""
    socket, descriptors = dealer.socket, [cast(int, dealer.socket.get(zmq.FD))]
    sent_at, cycles = np.zeros(count), Cycles(np.zeros(count), np.full(count, np.inf))

    def read_until(deadline: float, last: int | None = None) -> None:
        while True:
            while cast(int, socket.get(_EVENTS)) & _POLLIN:
                answer = packets.decode_from_robot(socket.recv())
                if isinstance(answer, packets.Pong) and 0 <= answer.id < count:
                    cycles.round_trip[answer.id] = clock.now() - sent_at[answer.id]
                    if answer.id == last:
                        return
            if (rest := deadline - clock.now()) <= 0:
                return
            clock.sleep(rest, descriptors)

    ping, pacer = {"type": "ping", "id": 0, "padding": bytes(_PING_BYTES)}, Pacer(1 / rate, 1.0, clock.now())
    for index in range(count):
        read_until(pacer.deadline - SPIN_SECONDS)
        sent_at[index] = clock.spin_until(pacer.deadline)
        cycles.lateness[index] = sent_at[index] - pacer.deadline
        ping["id"] = index
        if socket.poll(0, zmq.POLLOUT):
            socket.send(packets.encode(ping))
        pacer.advance()
    read_until(clock.now() + LAST_ANSWER_SECONDS, last=count - 1)
    return cycles
