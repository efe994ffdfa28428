"""Measure what the link, the limits and the remote add to the server's work in a tick.

The built-in humanoid is served in lockstep, with no physics and through a stand-in for the socket.
"""

import argparse
import tempfile
import time
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

from rtsim import Simulation
from rtsim.protocol import packets
from rtsim.scene.loading import load_scene
from rtsim.server.connections import PeerConnection
from rtsim.server.loop import Loop, Timing
from rtsim.server.port import Message, Port
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.clock import SystemClock

SECONDS, ROUNDS = 0.5, 25  # the fastest of many short rounds is the one that nothing disturbed
PARTS = {
    "link": """
        [robot.link]
        sensor = { delay = 0.002, jitter = 0.002, loss = 0.01, burst = 0.003, reorder = 0.01 }
        command = { delay = 0.002, jitter = 0.002, loss = 0.01, reorder = 0.01 }""",
    "limits": """
        [robot.limits]
        position_margin = -0.1
        speed = 50
        torque = 1000
        torque_rate = 1e9
        tilt = 3.0""",
    "remote": """
        [[robot.remote.event]]
        time = 0.0
        axes.ly = 1.0
        ramp = 100.0""",
}


class AnsweringPort(Port):
    """It says hello, then answers each sensor packet at once with the same command."""

    endpoint, descriptor = "", -1

    def __init__(self, pose: "np.typing.NDArray[np.float64]") -> None:
        gains = {"kp": np.full_like(pose, 2000.0).tobytes(), "kd": np.full_like(pose, 20.0).tobytes()}
        self._command = packets.Command(0, q=pose.tobytes(), **gains)
        self._waiting = [packets.encode(packets.Hello(packets.PROTOCOL))]
        self._connection = PeerConnection()

    def readable(self) -> bool:
        return bool(self._waiting)

    def receive(self) -> Message:
        frame: Any = SimpleNamespace(buffer=self._waiting.pop(0))
        return Message(b"peer", frame, True)

    def send(self, peer: bytes, data: bytes) -> bool:
        if isinstance(packet := packets.decode_from_robot(data), packets.Sensor):
            self._command.seq = packet.seq
            self._waiting.append(packets.encode(self._command))
        return True

    def connection_of(self, message: Message) -> PeerConnection:
        return self._connection

    def tend(self) -> None:
        pass


def microseconds_per_tick(path: Path) -> float:
    backend = SimulatedBackend(load_scene(path), lambda: None)
    port = AnsweringPort(backend.robots[0].readings.q)
    loop = Loop(backend, [port], Timing(SECONDS, lockstep=True), SystemClock(), lambda loop: None)
    start = time.thread_time()
    end = loop.run()
    assert (end.reason, loop.sessions[0].mode) == ("duration", "active")
    return (time.thread_time() - start) / loop.statistics.ticks * 1e6


def main(parser: argparse.ArgumentParser) -> None:
    parser.parse_args()
    robots = Path(str(files("rtsim.robots")))
    scene = (
        (robots / "humanoid.toml").read_text().replace('"humanoid.urdf"', repr(str(robots / "humanoid.urdf")))
    )
    cases = {"nothing": "", **PARTS, "all three": "".join(PARTS.values())}
    times: dict[str, list[float]] = {name: [] for name in cases}
    with tempfile.TemporaryDirectory() as folder, patch.object(Simulation, "step", lambda sim: None):
        path = Path(folder, "scene.toml")
        for _ in range(ROUNDS):
            for name, text in cases.items():
                path.write_text(scene + text)
                times[name].append(microseconds_per_tick(path))
    base = min(times["nothing"])
    for name, each in times.items():
        print(f"{name:12}{min(each):8.1f} us a tick{min(each) - base:+8.1f} us{min(each) / base:8.2f}x")
