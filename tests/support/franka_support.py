"""An emulated Franka on a thread, and a bare client of its protocol."""

import ctypes
import itertools
import os
import re
import socket
import struct
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from vendor_clients import client_python

from rtsim.base.private import raise_loopback
from rtsim.hardware import Address
from rtsim.hardware.emulated import Emulated
from rtsim.hardware.franka.emulator import Emulator
from rtsim.hardware.franka.protocol import (
    ERRORS,
    STATE,
    Controller,
    Generator,
    Mode,
    MoveStatus,
    Request,
)
from rtsim.run.emulation import check_emulated
from rtsim.scene.builtin import builtin_folder
from rtsim.scene.loading import load_scene
from rtsim.server.loop import Loop
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.clock import SystemClock
from rtsim.tick.timing import End, Timing

PROGRAMS = Path(__file__).parent / "franka_programs"
PATIENCE = 60
SMOOTH = 'drive = [{ joints = "joint*", dry_friction = 0.0 }]'
OVER_THE_BLOCK = 0, 0.2, 0, -2.55, 0, 2.75, 0.885
AROUND_THE_BLOCK = 0, 0.3974, 0, -2.5261, 0, 2.9235, 0.7854
_NEW_NETWORK = 0x40000000
_numbers = itertools.count()


@contextmanager
def private_network():
    """For this thread and what it starts, since libfranka listens on every address. Only root gets one."""
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as shared:
        if libc.unshare(_NEW_NETWORK):
            yield
            return
        try:
            raise_loopback()
            yield
        finally:
            assert libc.setns(shared.fileno(), _NEW_NETWORK) == 0


@pytest.fixture(autouse=True, scope="module")
def apart():
    """For a file that imports it."""
    with private_network():
        yield


def new_host():
    """The ports are fixed, so each robot has an address of its own on loopback."""
    pid = os.getpid()
    return f"127.{1 + pid // 256 % 250}.{pid % 256}.{2 + next(_numbers) % 250}"


def write_scene(folder, keys="", tables="", pose=None):
    """The built-in scene, with more keys for its robot and more tables."""
    text = (builtin_folder() / "fr3.toml").read_text()
    if pose is not None:
        joints = ", ".join(f"joint{number} = {q}" for number, q in enumerate(pose, 1))
        text = re.sub("pose = .*", f"pose = {{ {joints}, finger_joint1 = 0.04 }}", text)
    text = text.replace('urdf = "fr3.urdf"', f"urdf = '{builtin_folder() / 'fr3.urdf'}'\n{keys}")
    path = folder / "scene.toml"
    path.write_text(f"{text}\n{tables}")
    return path


def fault(kind, **keys):
    return f'[[fault]]\nkind = "{kind}"\n' + "".join(f"{key} = {value!r}\n" for key, value in keys.items())


def program(client, name, *arguments):
    return [client_python(client), str(PROGRAMS / name), *map(str, arguments)]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class Franka:
    def __init__(self, scene, lockstep, config):
        self.host, self.is_over = new_host(), False
        address = Address("franka", self.host, config=config)
        self.emulator = Emulator(address, check_emulated(load_scene(scene), address, lockstep=lockstep))
        backend = SimulatedBackend(self.emulator.scene, lambda: None)
        self.sim, self.robot = backend.sim, Emulated(self.emulator, backend)
        self.loop = Loop(backend, [self.robot], Timing(lockstep=lockstep), SystemClock(), self._supervise)
        self.model, self.thread = self.robot.model, threading.Thread(target=self.loop.run)

    def stop(self):
        self.is_over = True
        self.thread.join()

    def _supervise(self, loop):
        return End("interrupted") if self.is_over else None

    @property
    def failures(self):
        return [each.sentence for each in self.robot.statistics.failures]

    def counts(self):
        return {cause: count for cause, count in self.robot.counts().items() if count}

    def run(self, client, name, *arguments):
        """What one of the programs prints."""
        command = program(client, name, self.host, *arguments)
        done = subprocess.run(command, capture_output=True, text=True, timeout=4 * PATIENCE)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@contextmanager
def emulated(scene=None, *, lockstep=True, config=None):
    franka = Franka(scene or builtin_folder() / "fr3.toml", lockstep, config)
    with closing(franka.emulator):
        franka.thread.start()
        try:
            yield franka
        finally:
            franka.stop()


def errors_of(state, field="reflex_reason"):
    return {name for name, place in ERRORS.items() if state[field][place]}


class Connection:
    """To either port. It packs its requests by itself, so that it can also pack wrong ones."""

    def __init__(self, host, port=1337, version=None):
        self._header, self._status = ("<III", "<B") if port == 1337 else ("<HII", "<H")
        self.tcp = socket.create_connection((host, port), PATIENCE)
        self.tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.udp = socket.socket(type=socket.SOCK_DGRAM)
        self.udp.bind((self.tcp.getsockname()[0], 0))
        self.udp.settimeout(PATIENCE)
        self._replies = self.tcp.makefile("rb")
        version = version or (10 if port == 1337 else 3)
        self.greeting = self.ask(0, "HH", version, self.udp.getsockname()[1]), self.data

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (self._replies, self.tcp, self.udp):
            each.close()

    def request(self, request, layout="", *values):
        body = struct.pack(f"<{layout}", *values)
        self.tcp.sendall(
            struct.pack(self._header, request, 7, struct.calcsize(self._header) + len(body)) + body
        )

    def reply(self):
        """The next one's status, or None if the robot has hung up."""
        try:
            header = self._replies.read(struct.calcsize(self._header))
        except ConnectionError:
            header = b""
        body = header and self._replies.read(struct.unpack(self._header, header)[2] - len(header))
        self.data = body[struct.calcsize(self._status) :]
        return struct.unpack_from(self._status, body)[0] if body else None

    def ask(self, *request):
        self.request(*request)
        return self.reply()

    def drain(self):
        self.udp.setblocking(False)
        try:
            while True:
                self.udp.recv(2048)
        except BlockingIOError:
            self.udp.settimeout(PATIENCE)


def command_packet(number, *, q=0.0, dq=0.0, pose=None, twist=0.0, elbow=None, tau=0.0, is_last=False):
    pose = np.zeros(16) if pose is None else np.ravel(pose, "F")
    numbers = *np.broadcast_to(q, 7), *np.broadcast_to(dq, 7), *pose, *np.broadcast_to(twist, 6)
    flags = *(elbow or (0, 0)), elbow is not None, is_last
    return struct.pack("<Q38d??7d?", number, *numbers, *flags, *np.broadcast_to(tau, 7), False)


class Client(Connection):
    def read(self):
        data, self.peer = self.udp.recvfrom(2048)
        self.state = np.frombuffer(data, STATE)[0]
        return self.state

    def fresh(self):
        self.drain()
        return self.read()

    def request_move(self, generator=Generator.NONE, controller=None):
        if controller is None:
            controller = Controller.EXTERNAL if generator == Generator.NONE else Controller.JOINT_IMPEDANCE
        return self.ask(Request.MOVE, "II6d?7d", controller, generator, *[1.0] * 6, False, *[0.0] * 7)

    def start(self, *modes):
        assert self.request_move(*modes) == MoveStatus.STARTED
        while self.fresh()["robot_mode"] != Mode.MOVE:
            pass
        return self.read()

    def answer(self, **command):
        """Return the state that follows the command."""
        number = int(self.state["message_id"])
        self.udp.sendto(command_packet(number, **command), self.peer)
        return self.read()

    def follow(self, commands):
        """Answer with each in turn, for as long as the motion lasts, and return the states."""
        states = []
        for command in commands:
            states.append(self.answer(**command))
            # On a busy machine the first may have crossed a new state.
            while len(states) == 1 and states[0]["robot_mode"] == Mode.MOVE and not self._has_begun():
                states[0] = self.answer(**command)
            if states[-1]["robot_mode"] != Mode.MOVE:
                break
        return np.array(states)

    def _has_begun(self):
        return self.state["control_command_success_rate"] > 0

    def recover(self):
        """From a reflex, which is also the reply to the Move. Return its errors."""
        errors = errors_of(self.state)
        assert self.state["robot_mode"] == Mode.REFLEX and self.reply() == MoveStatus.REFLEX
        assert self.ask(Request.RECOVER) == 0
        while self.fresh()["robot_mode"] != Mode.IDLE:
            pass
        return errors
