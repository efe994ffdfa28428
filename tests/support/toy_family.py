"""A made-up family of robots on UDP. `toy` has lockstep, and `toy-free` has not."""

import os
import shlex
import socket
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtsim.base.settings import load_settings
from rtsim.hardware import Device, Emulation, Family
from rtsim.hardware.emulation import only_robot

HERE = Path(__file__).parent
REMOTE = {"buttons": ("halt", "go"), "stop_buttons": ("halt",), "rearm_buttons": ("go",)}
TOY = Family(
    device="toy_family:Board", emulation="toy_family:Toy", dt=0.01, gains={"safe_kd": 10.0}, **REMOTE
)
SERVO = Family(dt=0.01, position_only=True, gains={"hold_kp": 400.0, "hold_kd": 40.0})
ARM = Family(dt=0.0025, compensates_gravity=True)
FREE = Family(emulation="toy_family:FreeToy", dt=0.01)


class Toy(Emulation):
    """It answers b"hello" or b"peek" with q, dq and tau. It takes the five rows of a command, and b"bye"."""

    dt, has_lockstep = 0.01, True
    causes = {"cut": "were cut short", "odd": "were odd"}  # noqa: RUF012

    @classmethod
    def adapt(cls, address, scene):
        if address.config is None:
            return scene
        robot, armature = only_robot(scene), load_settings(address.config, dict)["armature"]
        joints = {joint.name: replace(joint, armature=armature) for joint in robot.joints}
        robot = replace(robot, joints=tuple(joints.values()), mechanism=robot.mechanism.with_joints(joints))
        return replace(scene, models=(robot,))

    def __init__(self, address, scene):
        host, port = address.interface.split(":")
        self.scene, self.place = scene, address.interface
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind((host, int(port)))
        self.socket.setblocking(False)
        self.descriptor = self.socket.fileno()

    def start(self):
        while self._take():
            pass
        self.peer, self.state, self.is_waiting = None, b"", True

    def send(self, sensed):
        self.state, self.is_waiting = np.concatenate(sensed.readings[:3]).tobytes(), True
        if self.peer:
            self.socket.sendto(self.state, self.peer)

    def _take(self):
        try:
            return self.socket.recvfrom(4096)
        except BlockingIOError:
            return None

    def receive(self):
        if (found := self._take()) is None:
            return False
        data, peer = found
        if data == b"hello":
            if peer != self.peer and self.state:
                self.peer = peer
                self.socket.sendto(self.state, peer)
        elif data == b"peek":
            self.socket.sendto(self.state, peer)
        elif data == b"bye":
            self.robot.let_go()
            self.is_waiting = False
        elif data == b"again":
            self.robot.command(self.last, is_own=True)
            self.is_waiting = False
        elif data == b"odd":
            self.robot.count("odd")
        elif len(data) != 40 * len(self.robot.description.joints):
            self.robot.reject("cut")
        else:
            self.last = np.frombuffer(data).reshape(5, -1)
            self.robot.command(self.last)
            self.is_waiting = False
        return True

    def close(self):
        self.socket.close()


class FreeToy(Toy):
    """While the file $STALLS holds a number above 0, it counts that down, and holds up an episode's loop."""

    has_lockstep = False

    def start(self):
        super().start()
        self._may_stall = "STALLS" in os.environ

    def tend(self):
        if self._may_stall and self.robot.time > 0:
            self._may_stall, path = False, Path(os.environ["STALLS"])
            if count := int(path.read_text()):
                path.write_text(str(count - 1))
                time.sleep(0.05)


class Board(Device):
    """Against a `Toy` in lockstep, each write is exactly one cycle of the robot."""

    dt, joints = 0.01, ("axle",)
    buttons, stop_buttons, rearm_buttons = REMOTE.values()

    def __init__(self, address):
        host, port = address.interface.split(":")
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.connect((host, int(port)))
        self.socket.settimeout(30)

    def read(self, state):
        self.socket.send(b"peek")
        if data := self.socket.recv(4096):
            state.q[0], state.dq[0], state.tau[0] = np.frombuffer(data)
        return bool(data)

    def write(self, command):
        self.socket.send(command.tobytes())

    def close(self):
        self.socket.close()


def free_interface():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return "{}:{}".format(*probe.getsockname())


def install(folder):
    """Lay out what pip would for a plugin. Return its PYTHONPATH."""
    metadata = folder / "toy_family-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: toy-family\nVersion: 1.0\n")
    points = "[rtsim.hardware]\ntoy = toy_family:TOY\ntoy-free = toy_family:FREE\n"
    points += "toy-servo = toy_family:SERVO\ntoy-arm = toy_family:ARM\n"
    (metadata / "entry_points.txt").write_text(points)
    return os.pathsep.join([str(folder), str(HERE)])


def program(interface, *arguments):
    return shlex.join([sys.executable, "-S", str(HERE / "toy_program.py"), interface, *arguments])
