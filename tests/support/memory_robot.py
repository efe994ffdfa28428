"""A scripted robot with shared memory, written from docs/packets.md, for what no real one does."""

import array
import fcntl
import mmap
import os
import socket
from contextlib import ExitStack, contextmanager

import msgpack
import numpy as np
import zmq
from wire_support import PATIENCE, pack, wait_until

NOTICES, ROBOT_SLEEPS, CONTROLLER_SLEEPS, SENSOR_AT, READINGS_AT, COMMAND_AT = 8, 9, 16, 24, 49, 128
WELCOME = {
    "type": "robot",
    "protocol": 1,
    "name": "r",
    "simulated": True,
    "dt": 0.001,
    "period": 0.001,
    "ping": True,
    "joints": ["a", "b"],
    "imus": ["imu"],
    "force_sensors": ["foot"],
    "axes": ["lx"],
    "buttons": [],
    "sensors": [
        {"name": "far", "kind": "rays", "first": 3, "size": 2},
        {"name": "sole", "kind": "contact_sensor", "first": 0, "size": 3},
    ],
    **dict.fromkeys(("lower", "upper", "effort"), pack(0, 0)),
}
SIZES = {"q": 2, "dq": 2, "tau": 2, "imu": 10, "wrench": 6, "axes": 1, "sensors": 5}
COUNT = sum(SIZES.values())


def sensor_packet(seq):
    """Its readings count up from `seq`, as those of a frame do."""
    arrays = np.split(seq + np.arange(COUNT, dtype=float), np.cumsum(list(SIZES.values())))
    head = {"type": "sensor", "seq": seq, "time": 0.5, "episode": 3, "mode": "safe", "reason": "stop"}
    head |= {"ack": -1, "buttons": 5, "latched": True}
    return head | {key: values.tobytes() for key, values in zip(SIZES, arrays, strict=False)}


class MemoryRobot:
    def __init__(self, stack):
        self._stack = stack
        self.router = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.ROUTER))
        self.router.linger, self.router.rcvtimeo = 0, int(1000 * PATIENCE)
        self.endpoint = f"tcp://127.0.0.1:{self.router.bind_to_random_port('tcp://127.0.0.1')}"
        self.words = None

    def receive(self):
        self._peer, data = self.router.recv_multipart()
        return msgpack.unpackb(data)

    def send(self, packet):
        self.router.send_multipart([self._peer, msgpack.packb(packet)])

    def notify(self, packet):
        self.send(packet)
        self.words[NOTICES] += 1
        self.ring()

    def welcome(self, magic=b"rtsimSM1", size=4096, count=COUNT, seals=fcntl.F_SEAL_SHRINK, delivers=True):
        token = self.receive()["memory"]
        self.bell = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        self.bell.connect(f"\0rtsim-memory-{token}")
        descriptor = os.memfd_create("mock", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC)
        self._stack.callback(os.close, descriptor)
        os.ftruncate(descriptor, size)
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, seals)
        self.words = np.frombuffer(mmap.mmap(descriptor, size), np.int64)
        self.words[:3] = int.from_bytes(magic, "little"), count, COMMAND_AT
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))]
        self.bell.sendmsg([b"\0"], rights if delivers else [])
        self.send(WELCOME | {"transport": "memory"})

    def begin_frame(self, seq):
        self.words[SENSOR_AT] += 1
        self.words[SENSOR_AT + 1 : SENSOR_AT + 9] = seq, np.float64(0.5).view(np.int64), 3, -1, 5, 2, 1, 4
        self.words[SENSOR_AT + 9] = int.from_bytes(b"stop....", "little")

    def end_frame(self, seq):
        self.words.view(float)[READINGS_AT : READINGS_AT + COUNT] = seq + np.arange(COUNT)
        self.words[SENSOR_AT] += 1

    def publish(self, seq):
        self.begin_frame(seq)
        self.end_frame(seq)
        self.ring()

    def ring(self):
        """Whether or not the controller sleeps, since this robot has no fence."""
        self.bell.send(b"\0")

    def answer_pings(self, seq):
        while self.router.poll(0):
            if (packet := self.receive())["type"] == "ping":
                self.notify({"type": "pong", "id": packet["id"], "seq": seq})

    def command(self, seq):
        """Wait for the answer to `seq`, and return its HELLOS, GIVEN and rows."""

        def answered():
            self.answer_pings(seq)
            counter = self.words[COMMAND_AT]
            return counter and counter % 2 == 0 and self.words[COMMAND_AT + 1] == seq

        wait_until(answered)
        rows = self.words.view(float)[COMMAND_AT + 4 : COMMAND_AT + 14].reshape(5, 2)
        return *self.words[COMMAND_AT + 2 : COMMAND_AT + 4].tolist(), rows.tolist()


@contextmanager
def memory_robot():
    with ExitStack() as stack:
        yield MemoryRobot(stack)
