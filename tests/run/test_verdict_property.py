"""A good controller, broken in a random way at a random tick, on the virtual clock and an in-memory port."""

import random
from collections import deque
from types import SimpleNamespace

import msgpack
import pytest
from wire_support import DT, FakeBackend, FakeClock, FakeRobot, pack

from rtsim.run.report import build_report
from rtsim.run.supervisor import Supervisor
from rtsim.server.connections import PeerConnection
from rtsim.server.loop import Loop, Timing
from rtsim.server.port import Message, Port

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
    """The controller is at its far end, and answers each sensor packet as it is sent."""

    descriptor = -1

    def __init__(self, clock, period, how, when):
        self._clock, self._inbox, self._connection = clock, deque(), PeerConnection()
        self._how, self._when, self._count, self._is_gone = how, when, 0, False
        self._put(type="hello", protocol=1, period=period * DT)

    def _put(self, peer=b"controller", **packet):
        self._inbox.append(Message(peer, SimpleNamespace(buffer=msgpack.packb(packet)), True))

    def readable(self):
        return bool(self._inbox)

    def receive(self):
        return self._inbox.popleft()

    def connection_of(self, message):
        return self._connection

    def tend(self):
        pass

    def send(self, peer, data):
        packet = msgpack.unpackb(data)
        self._clock.time += DT / 10
        if packet["type"] == "sensor" and not self._is_gone:
            self._answer(packet["seq"], self._how if self._count == self._when else None)
            self._count += 1
        return self._connection.open

    def _answer(self, seq, how):
        self._is_gone = how in ("crash", "hang", "disconnect", "bye")
        if how in ("crash", "bye"):
            self._put(type="bye", **({"error": "ValueError"} if how == "crash" else {}))
        if how in ("stop", "operator"):
            self._put(how.replace("stop", "controller").encode(), type="stop")
        if how == "disconnect":
            self._connection.open = False
        if not self._is_gone:
            self._put(**{"type": "command", "seq": seq, "tau": pack(0.1, 0.2)} | INVALID.get(how, {}))


def verdict(ticks, period, lockstep, watchdog, how=None, when=None):
    backend, clock = FakeBackend(FakeRobot(watchdog=watchdog)), FakeClock()
    timing, interrupts = Timing(ticks * DT, lockstep), SimpleNamespace(received=False)
    supervisor = Supervisor(timing, clock, interrupts, None, None, timeout=0.2)
    loop = Loop(backend, [Wire(clock, period, how, when)], timing, clock, supervisor)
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
