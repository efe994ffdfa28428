"""Walk the G1 in real time through the bridge, and time the bridge beside a bare DDS loop.

    python tools/benchmark.py bridge FOLDER
    python tools/benchmark.py bridge FOLDER --joints 29 -- --priority 50

The chain is `rtsim control policy`, `rtsim hardware`, DDS on loopback, and `rtsim run --as unitree-g1`.
FOLDER holds Unitree's g1_12dof.urdf and g1_29dof_rev_1_0.urdf, and its walking policy as policy.onnx.
Options after `--` go to the bridge.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from measuring import RTSIM, parse_with_rest
from stock_scenes import G1_URDFS, write_g1

from rtsim.hardware import dds
from rtsim.hardware.unitree import messages, robots

SPIN_SECONDS = 150e-6


@contextmanager
def running(*arguments: object) -> Iterator["subprocess.Popen[str]"]:
    command = [*RTSIM, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            notes = []
            for line in process.stderr:
                notes.append(line)
                if line.startswith("rtsim: serving"):
                    break
            else:
                sys.exit("".join(notes))
            yield process
        finally:
            process.terminate()
            process.communicate()


def walk(scene: Path, settings: Path, domain: int, seconds: float, options: list[str]) -> list[Any]:
    """The reports of the simulator and of the bridge."""
    reports = scene.with_name("simulator.json"), scene.with_name("bridge.json")
    wire = ["--interface", "lo", "--domain", domain]
    bridge = ["--scene", scene, "--endpoint", "tcp://127.0.0.1:*", "--report", reports[1], *options]
    bridge += ["--controller", shlex.join([*RTSIM, "control", "policy", "--config", str(settings)])]
    with (
        running(
            "run", scene, "--as", "unitree-g1", *wire, "--duration", seconds, "--report", reports[0]
        ) as sim,
        running("hardware", "unitree-g1", *wire, *bridge, "--duration", seconds),
    ):
        sim.wait(seconds + 60)
    return [json.loads(report.read_text()) for report in reports]


def bare_cycle(scene: Path, domain: int, cycles: int) -> list[float]:
    """The floor, in microseconds: take a state and write a ready-made command, with no decoding or checks."""
    participant = dds.Participant("lo", domain)
    with running("run", scene, "--as", "unitree-g1", "--interface", "lo", "--domain", domain):
        states = dds.Subscription(participant, robots.STATE_TOPIC, messages.HG_STATE)
        commands = dds.Publication(participant, robots.COMMAND_TOPIC, messages.HG_COMMAND)
        message = messages.Message(messages.HG_COMMAND)
        message.fields["mode_machine"] = 5
        command, work = message.encode(), []
        dds.wait_for(states.take, 10)
        start = time.perf_counter()
        for cycle in range(cycles):
            deadline = start + cycle * robots.STATE_INTERVAL
            time.sleep(max(0.0, deadline - SPIN_SECONDS - time.perf_counter()))
            while (began := time.perf_counter()) < deadline:
                pass
            states.take()
            commands.write(command)
            work.append(1e6 * (time.perf_counter() - began))
    return list(np.percentile(work, [50, 99]))


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path)
    parser.add_argument("--joints", type=int, choices=G1_URDFS, action="append", help="default: both")
    parser.add_argument("--duration", type=float, default=20.0)
    parser.add_argument("--domain", type=int, default=42)
    arguments, options = parse_with_rest(parser)
    with tempfile.TemporaryDirectory() as folder:
        for joints in arguments.joints or G1_URDFS:
            scene, settings = write_g1(Path(folder), arguments.folder, joints)
            simulator, bridge = walk(scene, settings, arguments.domain, arguments.duration, options)
            x, _, z = simulator["models"]["g1"]["position"]
            work = bridge["step_us"]
            print(f"{joints} joints: {x:.2f} m forward in {simulator['sim_time']:g} s, pelvis at {z:.3f} m")
            print(f"  {bridge['ticks'] / bridge['wall_time']:.1f} Hz, {bridge['overruns']} overruns")
            print(f"  work in a cycle: {work['p50']:.0f} us median, {work['p99']:.0f} us p99")
            for event in bridge["robots"]["g1"]["events"]:
                print(f"  safe mode at {event['time']:.3f} s: {event['event']}")
        median, p99 = bare_cycle(scene, arguments.domain, 2500)
    print(f"bare DDS: {median:.0f} us median, {p99:.0f} us p99")
    print(f"the bridge: {work['p50'] / median:.1f} times that, or {work['p50'] - median:.0f} us more")
