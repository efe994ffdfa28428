"""Robots for the bridge to drive, all on loopback or a pseudo-terminal, and ways to start the commands."""

import itertools
import json
import os
import socket
import struct
import subprocess
import threading
import time
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from cli_support import REAL, is_running
from wire_support import PATIENCE, wait_until

from rtsim.hardware import Address, dds
from rtsim.hardware.unitree import robots
from rtsim.hardware.unitree.messages import Message
from rtsim.hardware.unitree.switcher import SwitcherServer
from rtsim.protocol.robot import COMMAND_ROWS

PLUGIN = Path(__file__).parents[1] / "plugin"
_DOMAINS = itertools.count(os.getpid() * 7)


def new_domain():
    """Never 0, a real robot's. Above 100, DDS's ports are among those that the system hands out."""
    return 1 + next(_DOMAINS) % 100


def address(robot, config=None):
    return Address(f"unitree-{robot.model.name}", "lo", robot.domain, config)


def take_over(made, tau=0.0, q=0.5, kp=30.0, kd=1.0):
    made.drive(np.array([[value] * 2 for value in (tau, q, 0.0, kp, kd)]))
    made.set_mode("active", "")


def on_loopback(domain):
    return ["--interface", "lo", "--domain", str(domain)]


def write_robot(folder, joints, *keys, effort=50.0, name="scene.toml"):
    """A scene with a fixed base and a balanced wheel on each joint."""
    inertial = (
        '<inertial><mass value="1"/><inertia ixx=".1" iyy=".1" izz=".1" ixy="0" ixz="0" iyz="0"/></inertial>'
    )
    wheels = "".join(
        f'<link name="{joint}_link">{inertial}</link><joint name="{joint}" type="revolute">'
        f'<parent link="base"/><child link="{joint}_link"/><axis xyz="0 0 1"/>'
        f'<limit lower="-2" upper="3" effort="{effort}" velocity="30"/></joint>'
        for joint in joints
    )
    (folder / "robot.urdf").write_text(
        f'<robot name="bot"><link name="base">{inertial}</link>{wheels}</robot>'
    )
    (folder / name).write_text("\n".join(['[[robot]]\nname = "bot"\nurdf = "robot.urdf"', *keys, ""]))
    return folder / name


IMU = 'imu = [{ name = "chest", link = "base" }]'


def install_plugin(folder):
    """Lay out what pip would install from the plugin's pyproject.toml. Return its PYTHONPATH."""
    project = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]
    metadata = folder / "udp_wheel-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    lines = [
        line
        for group, points in project["entry-points"].items()
        for line in (f"[{group}]", *(f"{name} = {value}" for name, value in points.items()))
    ]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    return os.pathsep.join([str(folder), str(PLUGIN)])


class Started:
    """A command that has said that it is serving."""

    def __init__(self, folder, name, arguments, environment):
        self._log, self._report = folder / f"{name}.log", folder / f"{name}.json"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*REAL, *map(str, arguments), "--report", self._report],
                stdout=log,
                stderr=log,
                env=os.environ | environment,
            )
        self.children = []

    def await_serving(self):
        while "rtsim: serving" not in self.output():  # a first compilation can take minutes
            assert self.process.poll() is None, self.output()
            time.sleep(0.02)
        pid = self.process.pid
        self.children = [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def output(self):
        return self._log.read_text()

    def finish(self):
        self.process.wait(PATIENCE)
        assert "Traceback" not in self.output(), self.output()
        return json.loads(self._report.read_text())

    def stop(self):
        self.process.terminate()
        return self.finish()


@contextmanager
def started(folder, name, *arguments, **environment):
    command = Started(folder, name, arguments, environment)
    try:
        command.await_serving()
        yield command
    finally:
        command.process.kill()
        command.process.wait()
        wait_until(lambda: not any(map(is_running, command.children)))


@contextmanager
def bridge(folder, kind, *arguments, **environment):
    endpoint = f"ipc://{folder}/bridge"
    with started(
        folder, "bridge", "hardware", kind, "--endpoint", endpoint, *arguments, **environment
    ) as made:
        made.endpoint = endpoint
        yield made


class Cycling:
    def __enter__(self):
        self._stop = False
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stop = True
        self._thread.join()

    def _run(self):
        while not self._stop:
            self.cycle()


class StandIn(Cycling):
    """A Unitree robot that never moves, and keeps each command that it hears."""

    def __init__(self, kind):
        self.domain, self.model = new_domain(), robots.MODELS[kind]
        participant = dds.Participant("lo", self.domain)
        self.state = Message(self.model.state)
        self.state.fields["imu_state"]["quaternion"][0] = 1.0
        self.motors = self.state.fields["motor_state"]
        slots = np.array(list(self.model.slots.values()))
        self.motors["q"][slots], self.motors["temperature"][slots] = 0.01 * slots, 30
        if self.model.is_hg:
            self.state.fields["mode_machine"] = 5
        self.switcher = SwitcherServer(participant)
        self.is_publishing = self.is_ticking = self.is_answering = True
        self.spoil = lambda data: data
        self.heard, self._heard = [], Message(self.model.command)
        self._states = dds.Publication(participant, robots.STATE_TOPIC, self.model.state)
        self._commands = dds.Subscription(participant, robots.COMMAND_TOPIC, self.model.command, 5000)

    def listen(self):
        while (data := self._commands.take()) is not None:
            self.heard.append(data)

    def cycle(self):
        self.listen()
        if self.is_publishing:
            self.state.fields["tick"] += 2 * self.is_ticking
            self._states.write(self.spoil(self.state.encode()))
        if self.is_answering:
            self.switcher.serve_one()
        time.sleep(0.002)

    def press(self, bits=0, lx=0.0, ly=0.0, rx=0.0, ry=0.0):
        self.state.fields["wireless_remote"][:24] = list(struct.pack("<2xH5f", bits, lx, rx, ry, 0.0, ly))

    def command(self, index=-1):
        message = self._heard
        assert message.decode(self.heard[index]) and message.has_valid_crc()
        return message.fields

    def rows(self, index=-1):
        """tau, q, dq, kp and kd by slot."""
        return np.array([self.command(index)["motor_cmd"][row] for row in COMMAND_ROWS])

    def is_damped(self, index=-1):
        if not self.heard:
            return False
        rows, slots = self.rows(index), list(self.model.slots.values())
        return not rows[:4].any() and (rows[4, slots] > 0).all()

    def is_driven(self):
        return bool(self.heard) and not self.is_damped()


class WheelBoard(Cycling):
    """What the plugin talks to. Its time passes with each request for the state."""

    def __init__(self):
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.socket.settimeout(0.02)
        self.interface = "{}:{}".format(*self.socket.getsockname())
        self.command, self.q, self.dq = None, 0.0, 0.0

    def __exit__(self, *exception):
        super().__exit__()
        self.socket.close()

    def cycle(self):
        with suppress(TimeoutError):
            data, sender = self.socket.recvfrom(64)
            if data:
                self.command = struct.unpack("<5d", data)
                return
            tau, q, dq, kp, kd = self.command or [0.0] * 5
            tau += kp * (q - self.q) + kd * (dq - self.dq)
            self.dq += 0.005 * tau / 0.1
            self.q += 0.005 * self.dq
            self.socket.sendto(struct.pack("<3d", self.q, self.dq, tau), sender)
