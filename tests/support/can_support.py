"""Emulated CAN drives that a test steps, and a program's end of their pseudo-terminal."""

import math
import os
import time
from contextlib import contextmanager, suppress

from hardware_support import Cycling, write_robot

from rtsim.hardware import Address
from rtsim.hardware.emulated import Emulated
from rtsim.hardware.mit_can.emulator import Emulator
from rtsim.scene.loading import load_scene
from rtsim.server.loop import Loop
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.clock import SystemClock
from rtsim.tick.timing import Timing


class Drives(Cycling):
    """Two wheels of 0.1 kg m², `a` and `b`. The test steps them, or within `with` a thread does."""

    def __init__(self, folder, kind, config, keys, interface):
        self.path, self.scene = folder / "can", write_robot(folder, ["a", "b"], *keys, effort=10)
        (folder / "drives.toml").write_text(config)
        self.address = Address(kind, interface or f"slcan:{self.path}", config=folder / "drives.toml")
        self.emulation = Emulator(self.address, Emulator.adapt(self.address, load_scene(self.scene)))
        backend = SimulatedBackend(self.emulation.scene, lambda: None)
        self.robot = Emulated(self.emulation, backend)
        self.model = self.robot.model
        self._loop = Loop(backend, [self.robot], Timing(lockstep=True), SystemClock(), lambda loop: None)

    def tick(self, count=1):
        for _ in range(count):
            while self.robot.read_one():
                pass
            t = self._loop.core.t
            t.calls_each_tick, t.next_tend = True, math.inf
            self._loop.core.run()
            self._loop.attend()
            self._loop.core.plan_ahead()
            self.robot.refresh()

    def cycle(self):
        self.tick()
        time.sleep(0.001)

    @property
    def command(self):
        """In force: tau, q, dq, kp and kd, each by joint."""
        return [list(row) for row in self.robot.safety.state()["command"]]

    @property
    def counts(self):
        return {cause: count for cause, count in self.robot.counts().items() if count}

    @property
    def failures(self):
        return [str(failure) for failure in self.robot.statistics.failures]


@contextmanager
def drives(folder, kind="damiao", config="", keys=("watchdog = 4",), interface=None):
    made = Drives(folder, kind, config, keys, interface)
    try:
        yield made
    finally:
        made.emulation.close()


class Program:
    """It writes slcan's lines by hand, so that nothing of rtsim's is on its side."""

    def __init__(self, bus):
        self._bus, self._file = bus, os.open(bus.path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)

    def write(self, data):
        os.write(self._file, data)

    def ask(self, *lines):
        """Send these, and return the replies."""
        self.write("".join(line.replace(" ", "") + "\r" for line in lines).encode())
        received = b""
        for _ in range(3):
            time.sleep(0.002)
            self._bus.tick()
            with suppress(BlockingIOError):
                received += os.read(self._file, 65536)
        return received.decode().split()

    def close(self):
        os.close(self._file)
