"""Measure how soon a damping command is on Unitree's wire after each kind of failure.

    python tools/benchmark.py damping --rounds 3

A controller holds the simulated Go2 through the bridge, on loopback. This program listens to rt/lowcmd, sends
a signal, and waits for the first command that is nothing but damping.
"""

import argparse
import signal
import subprocess
import tempfile
import time

from measuring import RTSIM, count

from benchmarks.bridge import running
from rtsim.hardware import dds
from rtsim.hardware.unitree import messages, robots
from rtsim.protocol.robot import COMMAND_ROWS

ALLOWED = 0.1 + 2 * robots.STATE_INTERVAL  # the default watchdog time, and two cycles
FAILURES = {
    "controller killed": ("controller", signal.SIGKILL),
    "robot's state stopped": ("robot", signal.SIGSTOP),
    "bridge killed": ("bridge", signal.SIGKILL),
    "bridge hung": ("bridge", signal.SIGSTOP),
    "bridge interrupted": ("bridge", signal.SIGINT),
}


class Tap:
    def __init__(self, domain: int) -> None:
        self._commands = dds.Subscription(
            dds.Participant("lo", domain), robots.COMMAND_TOPIC, messages.GO_COMMAND
        )
        self._message = messages.Message(messages.GO_COMMAND)
        self._indices = self._message.motor_indices("motor_cmd", COMMAND_ROWS, range(12))

    def wait(self, *, for_damping: bool) -> None:
        self._commands.take()
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            if (data := self._commands.take()) and self._message.decode(data):
                rows = self._message.floats[self._indices]
                if (not rows[:-1].any() and rows[-1].all()) == for_damping:
                    return
            time.sleep(100e-6)
        raise TimeoutError(f"no {'damping' if for_damping else 'driving'} command came")


def measure(tap: Tap, domain: int, victim: str, number: int) -> float:
    wire = "--interface", "lo", "--domain", domain
    with (
        tempfile.TemporaryDirectory() as folder,
        running("run", "quadruped", "--as", "unitree-go2", *wire) as robot,
        running("hardware", "unitree-go2", *wire, "--endpoint", f"ipc://{folder}/s") as bridge,
        subprocess.Popen(
            [*RTSIM, "control", "hold", "--endpoint", f"ipc://{folder}/s"], stderr=subprocess.DEVNULL
        ) as controller,
    ):
        process = {"robot": robot, "bridge": bridge, "controller": controller}[victim]
        try:
            tap.wait(for_damping=False)
            time.sleep(0.3)
            tap.wait(for_damping=False)
            began = time.perf_counter()
            process.send_signal(number)
            tap.wait(for_damping=True)
            return time.perf_counter() - began
        finally:
            process.send_signal(signal.SIGCONT)
            controller.kill()


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=count, default=3)
    parser.add_argument("--domain", type=int, default=42)
    arguments = parser.parse_args()
    tap = Tap(arguments.domain)
    print(f"Milliseconds to damping; the watchdog time and two cycles are {1e3 * ALLOWED:g}.")
    for name, failure in FAILURES.items():
        delays = [measure(tap, arguments.domain, *failure) for _ in range(arguments.rounds)]
        print(f"{name:<24}" + "".join(f"{1e3 * delay:8.1f}" for delay in sorted(delays)), flush=True)
