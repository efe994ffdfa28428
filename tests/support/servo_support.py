"""Emulated servos behind the real loop and a real pseudo-terminal, on a clock that only the test advances."""

import math
import os
import select
from contextlib import ExitStack, closing, contextmanager
from unittest.mock import patch

import numpy as np
import serial
from hardware_support import write_robot
from wire_support import FakeClock

from rtsim.hardware import Address, State
from rtsim.hardware.emulated import Emulated
from rtsim.hardware.family import device_class, emulation_class
from rtsim.hardware.servos import line
from rtsim.scene.loading import load_scene
from rtsim.server.loop import Loop
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.timing import Timing

STEP = math.tau / 4096
TWO = 'servo = [{ joint = "a", id = 1 }, { joint = "b", id = 2, reverse = true, zero = 0.5 }]'


def wheels(folder, *keys, joints=("a", "b"), inertia=0.01):
    scene, urdf = write_robot(folder, joints, *keys), folder / "robot.urdf"
    urdf.write_text(urdf.read_text().replace('".1"', f'"{inertia}"'))
    return scene


def loaded(folder, torque, *keys):
    """Wheel a has this steady torque on it, as an arm's joint has from its weight."""
    push = f'[[fault]]\nkind = "push"\nlink = "a_link"\ntorque = [0, 0, {torque}]\nstart = 0\nduration = 100'
    return wheels(folder, *keys, push)


# Joint, origin, axis, range, mass and centre of mass, rounded from TheRobotStudio's SO-101 at its zero
SO_101 = [
    ("shoulder_pan", "0.039 0 0.062", "0 0 -1", (-1.92, 1.92), 0.100, "0.031 0 0.025"),
    ("shoulder_lift", "0.030 0 0.054", "0 1 0", (-1.75, 1.75), 0.103, "0.008 0 0.090"),
    ("elbow_flex", "0.028 0 0.113", "0 1 0", (-1.69, 1.69), 0.104, "0.098 0 0.003"),
    ("wrist_flex", "0.135 0 0.005", "0 1 0", (-1.66, 1.66), 0.079, "0.039 0 0"),
    ("wrist_roll", "0.061 0 0", "-1 0 0", (-2.74, 2.84), 0.087, "0.025 0 0"),
    ("gripper", "0.023 0 0.020", "0 -1 0", (-0.17, 1.75), 0.012, "0.030 0 0"),
]


def so_101(folder, *keys):
    parts, parent = ['<link name="base"/>'], "base"
    for name, origin, axis, (lower, upper), mass, center in SO_101:
        parts.append(
            f'<link name="{name}_link"><inertial><origin xyz="{center}"/><mass value="{mass}"/>'
            '<inertia ixx="5e-5" iyy="5e-5" izz="5e-5" ixy="0" ixz="0" iyz="0"/></inertial></link>'
            f'<joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{name}_link"/>'
            f'<origin xyz="{origin}"/><axis xyz="{axis}"/>'
            f'<limit lower="{lower}" upper="{upper}" effort="10" velocity="10"/></joint>'
        )
        parent = f"{name}_link"
    (folder / "so101.urdf").write_text(f'<robot name="so101">{"".join(parts)}</robot>')
    (folder / "so101.toml").write_text("\n".join(['[[robot]]\nname = "arm"\nurdf = "so101.urdf"', *keys, ""]))
    return folder / "so101.toml"


def address_of(kind, folder, config, name="servos.toml"):
    if config is not None:
        (folder / name).write_text(config)
    return Address(kind, str(folder / "tty"), None, None if config is None else folder / name)


class Bench:
    def __init__(self, kind, scene, config, stack):
        self.address, self._stack = address_of(kind, scene.parent, config), stack
        self.clock, opener = FakeClock(), emulation_class(kind)
        self.emulation = opener(self.address, opener.adapt(self.address, load_scene(scene)))
        stack.callback(self.emulation.close)
        backend = SimulatedBackend(self.emulation.scene, lambda: None)
        self.robot = Emulated(self.emulation, backend)
        self.model, self._port = self.robot.model, None
        stack.enter_context(patch.object(line, "monotonic", self._now))
        self.loop = Loop(backend, [self.robot], Timing(), self.clock, lambda loop: None)

        def read_in_time(port, size=1):
            """Whoever waits for a reply lets the time pass that it takes."""
            for _ in range(30):
                if select.select([port], [], [], 0)[0]:
                    return os.read(port.fileno(), size)
                self.run(0.001)
            return b""

        stack.enter_context(patch.object(serial.Serial, "read", read_in_time))

    def _now(self):
        self.clock.time += 50e-6
        return self.clock.time

    def run(self, seconds):
        loop = self.loop
        end, loop.core.t.calls_each_tick = loop.seq + round(seconds / self.robot.dt), True
        while loop.seq < end:
            assert not loop.core.run()
            loop.core.plan_ahead()
            loop.attend()
            loop.core.t.next_tend = math.inf

    @property
    def servos(self):
        return self.emulation.servos

    @property
    def counts(self):
        return {cause: count for cause, count in self.robot.counts().items() if count}

    @property
    def failures(self):
        return [failure.kind for failure in self.robot.statistics.failures]

    def send(self, data, seconds=0.005):
        """Return what has come back in that time."""
        if self._port is None:
            self._port = os.open(self.address.interface, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
            self._stack.callback(self.hang_up)
        os.write(self._port, data)
        self.run(seconds)
        try:
            return os.read(self._port, 1 << 16)
        except BlockingIOError:
            return b""

    def hang_up(self):
        if self._port is not None:
            os.close(self._port)
            self._port = None

    def device(self, config=None, watchdog=1.0):
        """The bridge's device, with the same --config unless it is given another."""
        address = self.address
        if config is not None:
            address = address_of(address.kind, address.config.parent, config, "bridge.toml")
        return Driven(self, self._stack.enter_context(closing(device_class(address.kind)(address))), watchdog)


class Driven:
    def __init__(self, bench, device, watchdog):
        self.bench, self.device, self.state = bench, device, State(device)
        device.claim(watchdog)
        self.read()

    def read(self):
        assert any(self.device.read(self.state) for _ in range(20))
        return self.state

    def drive(self, seconds=0.0, tau=0.0, q=0.0, kp=0.0, kd=0.0):
        """In cycles of 10 ms of the simulation's time, and at least one."""
        rows = np.array([np.full(len(self.state.q), row, float) for row in (tau, q, 0.0, kp, kd)])
        for _ in range(max(round(seconds / 0.01), 1)):
            due = self.bench.clock.time + 0.01
            self.device.write(rows)
            self.bench.run(max(due - 0.004 - self.bench.clock.time, 0.002))
            self.read()
        return self.state


@contextmanager
def bench(kind, scene, config=None):
    with ExitStack() as stack:
        yield Bench(kind, scene, config, stack)
