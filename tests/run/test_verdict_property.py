"""A good controller, broken in a random way at a random tick, on the virtual clock."""

import itertools
import random
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest
import zmq
from wire_support import DT, FakeBackend, FakeClock, FakeRobot, pack

from rtsim.run.report import build_report
from rtsim.run.supervisor import Supervisor
from rtsim.server.connections import PeerConnection
from rtsim.server.loop import Loop
from rtsim.server.port import Port
from rtsim.tick.timing import Timing

NUMBERS = itertools.count()
# Each way to break, and the words of its first cause
BREAKS = {
    "crash": ["crashed"],
    "hang": ["hung", "watchdog", "sent no"],
    "disconnect": ["lost its connection", "disconnected"],
    "bye": ["said bye"],
    "stop": ["stopped the robot itself"],
    "operator": ["stopped by the operator"],
    "nan": ["invalid command"],
    "short": ["invalid command"],
    "negative-gain": ["invalid command"],
    "garbage": ["invalid command"],
    "future": ["invalid command"],
}
INVALID = {
    "nan": {"tau": pack(0.0, float("nan"))},
    "short": {"tau": pack(0.0)},
    "negative-gain": {"kd": pack(1.0, -1.0)},
    "garbage": {"seq": "now"},
    "future": {"seq": 10**9},
}


class Wire(Port):
    """The controller is at its far end, and answers each sensor packet when the loop next reads its clock."""

    def __init__(self, clock, period, how, when):
        self._socket, self._connection = zmq.Context.instance().socket(zmq.ROUTER), PeerConnection()
        self._socket.bind(address := f"inproc://{next(NUMBERS)}")
        self.handle, self.descriptor, self.is_mid_message = self._socket.underlying, -1, np.zeros(1, int)
        accounts = np.zeros((1, 7), int)
        self.connections = SimpleNamespace(accounts=accounts, account_of=lambda descriptor: accounts[0])
        self._peers = {name: zmq.Context.instance().socket(zmq.DEALER) for name in ("controller", "operator")}
        for peer in self._peers.values():
            peer.connect(address)
        self._clock, self._how, self._when, self._count, self._is_gone = clock, how, when, 0, False
        self._put(type="hello", protocol=1, period=period * DT)
        clock.now, self._delayed = self._now, []

    def _put(self, peer="controller", **packet):
        self._peers[peer].send(msgpack.packb(packet))

    def connection_of(self, message):
        return self._connection

    def tend(self):
        pass

    def close(self):
        for each in (self._socket, *self._peers.values()):
            each.close(linger=0)

    def _now(self):
        if self._delayed and self.loop.sessions[0].safety.latched:  # the operator's stop comes first
            self._answer(self._delayed.pop(), None)
        while self._connection.open and zmq.zmq_poll([(self._peers["controller"], 1)], 0):
            packet = msgpack.unpackb(self._peers["controller"].recv())
            self._clock.time += DT / 10
            if packet["type"] == "sensor" and not self._is_gone:
                self._answer(packet["seq"], self._how if self._count == self._when else None)
                self._count += 1
        return self._clock.time

    def _answer(self, seq, how):
        self._is_gone = how in ("crash", "hang", "disconnect", "bye")
        if how in ("crash", "bye"):
            self._put(type="bye", **({"error": "ValueError"} if how == "crash" else {}))
        if how in ("stop", "operator"):
            self._put(how.replace("stop", "controller"), type="stop")
        if how == "disconnect":
            self._connection.open = False
            self.loop.sessions[0].tend()  # over TCP, the next send would tell
        if how == "operator":
            self._delayed.append(seq)
        elif not self._is_gone:
            self._put(**{"type": "command", "seq": seq, "tau": pack(0.1, 0.2)} | INVALID.get(how, {}))


def verdict(ticks, period, lockstep, watchdog, how=None, when=None):
    backend, clock = FakeBackend(FakeRobot(watchdog=watchdog)), FakeClock()
    timing, interrupts = Timing(ticks * DT, lockstep), SimpleNamespace(received=False)
    supervisor = Supervisor(timing, clock, interrupts, None, None, timeout=0.2)
    with Wire(clock, period, how, when) as wire:
        loop = wire.loop = Loop(backend, [wire], timing, clock, supervisor)
        return build_report(loop.run(), timing.duration, loop.statistics, {})


@pytest.mark.parametrize("batch", range(4))
def test_of_a_thousand_broken_controllers_none_passes(batch):
    for seed in range(250 * batch, 250 * (batch + 1)):
        draw = random.Random(seed)
        period, packets = draw.choice([1, 1, 2, 5]), draw.randint(2, 30)
        run = (packets * period, period, draw.random() < 0.5, draw.choice([0.01, 0.1]))
        how, when = draw.choice(list(BREAKS)), draw.choice([draw.randrange(packets), packets - 1])
        report = verdict(*run, how, when)
        assert not report["passed"], (seed, run, how, when)
        causes = BREAKS[how] + ["no tick was run", "sent no first command"] * (when == 0)
        assert any(words in report["failures"][0] for words in causes), (seed, how, when, report["failures"])
        assert verdict(*run)["failures"] == [], (seed, run)


def test_a_long_watchdog_does_not_hide_a_hang():
    assert (
        "hung: it answered no packet from 0.05 s on" in verdict(150, 1, False, 5.0, "hang", 50)["failures"][0]
    )
