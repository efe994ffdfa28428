"""A fake back end, a fake clock, and a raw controller that shares no code with the product."""

import mmap
import os
import secrets
import socket
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import msgpack
import numpy as np
import pytest
import zmq

from rtsim.protocol.endpoints import ANY_FREE_PORT
from rtsim.protocol.keys import Access
from rtsim.protocol.robot import Description, Readings
from rtsim.run.report import build_report
from rtsim.server.backend import Backend
from rtsim.server.loop import Loop
from rtsim.server.port import Port
from rtsim.tick.clock import SystemClock
from rtsim.tick.compiled import requests
from rtsim.tick.robot import Robot
from rtsim.tick.timing import End, Timing

DT = 0.001
PATIENCE = 30.0  # seconds; reached only by a test that fails


def pack(*numbers):
    return np.array(numbers, "<f8").tobytes()


def unpack(data):
    return np.frombuffer(data, "<f8").tolist()


def untimed_failures(report):
    """A loop that shares a noisy machine, and its interpreter lock, with the test need not keep up."""
    return [each for each in report["failures"] if not each.startswith("real time was not held")]


def wait_until(condition, patience=PATIENCE, interval=0.002):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(interval)
    return found


def skip_without_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("loopback has no IPv6 address")


class FakeRobot(Robot):
    """Joints of unit inertia under the drive's law."""

    def __init__(self, name="bot", watchdog=600.0, joints=2, safe_kp=0.0, simulated=True, **more):
        self.description = Description(
            name=name,
            simulated=simulated,
            joints=tuple(f"j{index}" for index in range(joints)),
            imus=("imu",),
            force_sensors=("left", "right"),
            lower=np.full(joints, -1.0),
            upper=np.full(joints, 2.0),
            effort=np.full(joints, 50.0),
            watchdog=watchdog,
            safe_kp=np.full(joints, safe_kp),
            safe_kd=np.full(joints, 3.0),
            **more,
        )
        axes = np.zeros(len(self.description.axes))
        sensors = np.r_[:10.0, :12.0]
        self.readings = Readings(*np.zeros((3, joints)), sensors[:10], sensors[10:], axes, sensors)
        self.command = np.zeros((5, joints))

    def drive(self, command):
        self.command = command.copy()

    def step(self):
        tau, q, dq, kp, kd = self.command
        state = self.readings
        state.tau[:] = tau + kp * (q - state.q) + kd * (dq - state.dq)
        state.dq[:] += DT * state.tau
        state.q[:] += DT * state.dq


class FakeBackend(Backend):
    dt = DT

    def __init__(self, *robots, on_step=lambda steps: None):
        self.robots = robots
        self.on_step = on_step
        self.steps = 0

    def step(self):
        for robot in self.robots:
            robot.step()
        self.steps += 1
        self.on_step(self.steps)

    def results(self):
        return {"state_hash": b"".join(robot.readings.q.tobytes() for robot in self.robots).hex()}


class FakeClock:
    """Time passes only by waiting or by `time +=`. `on_wait` plays whatever happens between ticks."""

    def __init__(self):
        self.time = 100.0
        self.on_wait = lambda: None

    def now(self):
        return self.time

    def sleep(self, seconds, wake_on):
        self.time += max(seconds, 1e-9)
        return False

    def spin_until(self, deadline):
        if self.time < deadline:
            self.on_wait()
            self.time = max(self.time, deadline)
        return self.time


class Peer:
    def __init__(self, endpoint, **options):
        self.context = zmq.Context()
        self.socket = self.context.socket(zmq.DEALER)
        for name, value in {"linger": 1000, "rcvtimeo": int(PATIENCE * 1000), **options}.items():
            setattr(self.socket, name, value)
        self.socket.connect(endpoint)

    def close(self):
        self.socket.close()
        self.context.term()

    def send(self, type, **keys):
        self.socket.send(msgpack.packb({**keys, "type": type}))

    def receive(self):
        return msgpack.unpackb(self.socket.recv())

    def expect(self, *types, **keys):
        """Skip to the first packet of one of these types that has these values."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            packet = self.receive()
            if packet["type"] in types and keys.items() <= packet.items():
                return packet
        raise AssertionError(f"no {types} with {keys}")

    def hello(self, **keys):
        self.send("hello", **{"protocol": 1, **keys})
        return self.expect("robot", "error")

    def drive_until(self, mode, **arrays):
        """Answer every sensor packet until one shows this mode."""
        deadline = time.monotonic() + PATIENCE
        while (sensor := self.expect("sensor"))["mode"] != mode:
            assert time.monotonic() < deadline, f"never {mode}"
            self.send("command", seq=sensor["seq"], **arrays)
        return sensor


class MemoryPeer(Peer):
    """The same over shared memory, from docs/packets.md. What a frame cannot hold goes as a packet."""

    ROWS = ("tau", "q", "dq", "kp", "kd")

    def __init__(self, endpoint, **options):
        super().__init__(endpoint, **options)
        self.token, self.listener = secrets.token_hex(16), socket.socket(socket.AF_UNIX)
        self.listener.bind(b"\0rtsim-memory-" + self.token.encode())
        self.listener.listen()
        self.words = self.doorbell = None
        self._hellos = self._seen = self._notices = 0

    def close(self):
        super().close()
        self.listener.close()
        if self.doorbell is not None:
            self.doorbell.close()
            os.close(self.descriptor)

    def send(self, type, **keys):
        self._hellos += type == "hello"
        rows = {key: value for key, value in keys.items() if key != "seq"}
        fits = type == "command" and self.words is not None and isinstance(keys["seq"], int)
        if not (fits and all(len(row) == 8 * self._joints for row in rows.values())):
            return super().send(type, **keys | ({"memory": self.token} if type == "hello" else {}))
        frame = self.words[self.words[2] :]
        frame[0] += 1
        frame[1:4] = keys["seq"], self._hellos, sum(1 << self.ROWS.index(name) for name in rows)
        for name, row in rows.items():
            frame[4 + self.ROWS.index(name) * self._joints :][: self._joints] = np.frombuffer(row, np.int64)
        frame[0] += 1
        with suppress(OSError):
            self.doorbell.send(b"!", socket.MSG_DONTWAIT)

    def receive(self):
        deadline = time.monotonic() + PATIENCE
        while self.words is not None and self._notices >= self.words[8]:
            frame = self.words[24:][: 25 + self.words[1]].copy()
            if frame[0] != self._seen and frame[0] % 2 == 0 and self.words[24] == frame[0]:
                self._seen = frame[0]
                return self._sensor(frame)
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.0001)
        self._notices += self.words is not None
        packet = super().receive()
        if packet["type"] == "robot" and self.words is None:
            assert packet["transport"] == "memory"
            self.doorbell, self._robot, self._joints = (
                self.listener.accept()[0],
                packet,
                len(packet["joints"]),
            )
            (self.descriptor,) = socket.recv_fds(self.doorbell, 1, 1)[1]
            self.words = np.frombuffer(mmap.mmap(self.descriptor, 0), np.int64)
        return packet

    def _sensor(self, frame):
        _, seq, _, episode, ack, buttons, mode, latched, size = frame[:9].tolist()
        robot = self._robot
        sizes = [self._joints] * 3 + [
            10 * len(robot["imus"]),
            6 * len(robot["force_sensors"]),
            len(robot["axes"]),
        ]
        parts = (part.tobytes() for part in np.split(frame[25:], np.cumsum(sizes)))
        return {
            **{"type": "sensor", "seq": seq, "time": frame.view(float)[2], "episode": episode, "ack": ack},
            **{
                "buttons": buttons,
                "mode": ("waiting", "active", "safe")[mode],
                **({"latched": True} if latched else {}),
            },
            "reason": frame[9:25].tobytes()[:size].decode(),
            **dict(zip(("q", "dq", "tau", "imu", "wrench", "axes", "sensors"), parts, strict=True)),
        }


PEERS = {"zmq": Peer, "memory": MemoryPeer}


class Server:
    """A loop and its ports. `start` runs it in a thread; `run` runs it here."""

    def __init__(self, stack, backend, endpoint, clock, timing, access):
        self._stack = stack
        self._timing = timing
        self._stop = False
        self._thread = threading.Thread(target=self.run)
        self.backend = backend
        self.ports = [stack.enter_context(Port(endpoint, access)) for _ in backend.robots]
        self.endpoint = self.ports[0].endpoint if self.ports else None
        self.loop = Loop(backend, self.ports, timing, clock, self._supervise)
        self.report = None

    def _supervise(self, loop):
        return End("interrupted") if self._stop else None

    def peer(self, robot=0, wire="zmq", **options):
        peer = PEERS[wire](self.ports[robot].endpoint, **options)
        self._stack.callback(peer.close)
        return peer

    def run(self):
        end = self.loop.run()
        self.report = build_report(end, self._timing.duration, self.loop.statistics, self.backend.results())
        return self.report

    def start(self):
        self._thread.start()
        return self

    def join(self):
        self._thread.join(PATIENCE)
        assert self.report is not None, "the run has not ended"
        return self.report

    def read_one(self):
        """What the loop does with one packet, for a test that has the loop's thread."""
        found = self.loop.core.request(requests.READ)
        self.loop.attend()
        return found

    def stop(self):
        self._stop = True
        return self.join() if self._thread.ident else None


@contextmanager
def server(backend=None, *, endpoint=ANY_FREE_PORT, clock=None, access=None, **timing):
    with ExitStack() as stack:
        made = Server(
            stack,
            backend or FakeBackend(FakeRobot()),
            endpoint,
            clock or SystemClock(),
            Timing(**timing),
            access or Access(),
        )
        try:
            yield made
        finally:
            made.stop()


@contextmanager
def serving(backend=None, **options):
    with server(backend, **options) as made:
        yield made.start()
