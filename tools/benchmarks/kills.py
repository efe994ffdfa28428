"""Kill a controller again and again, on each wire, and see from the recording when the robot was damped.

The controllers are forked, drive one joint for a random time, and get SIGKILL. It exits 1 unless each kill
ends in damping within the watchdog's time from the last command, and leaves no descriptor behind. That time
leaves out, as the watchdog does, the ticks in which the simulator catches up after a stall of its own.
"""

import argparse
import multiprocessing
import random
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from measuring import count, print_table
from scenes import DT, joint, link, robot_of, write_scene

import rtsim
from benchmarks.bridge import running
from rtsim.protocol import operator
from rtsim.protocol.dealer import Dealer
from rtsim.protocol.packets import Status
from rtsim.recording import read

WATCHDOG, SAFE_KD = 0.03, 2.0


def drive(endpoint: str, wire: str, number: int, is_driving) -> None:
    with rtsim.connect(endpoint, transport=wire) as robot:
        for sensors in robot:
            if sensors.mode == "active" and robot.transport == wire:
                is_driving.set()
            robot.send(tau=1e-4 * number)


def measure(folder: Path, wire: str, kills: int) -> list[object]:
    model, context = (
        robot_of(link("base"), link("arm", 1.0), joint("axle", "base", "arm")),
        multiprocessing.get_context("fork"),
    )
    keys = {"name": "it", "urdf": "robot.urdf", "watchdog": WATCHDOG, "safe_kd": SAFE_KD}
    scene, endpoint, path = (
        write_scene(folder, model, robot=[keys]),
        f"ipc://{folder}/s",
        folder / f"{wire}.mcap",
    )
    with (
        running("run", scene, "--endpoint", endpoint, "--record", path) as server,
        closing(Dealer(endpoint, None)) as dealer,
    ):
        descriptors = []
        for number in range(1, kills + 1):
            is_driving = context.Event()
            controller = context.Process(target=drive, args=(endpoint, wire, number, is_driving))
            controller.start()
            assert is_driving.wait(60)
            time.sleep(random.uniform(0.0, 0.01))
            controller.kill()
            controller.join()
            time.sleep(WATCHDOG)
            while operator.ask(dealer, Status(), endpoint).mode != "safe":
                pass
            descriptors.append(psutil.Process(server.pid).num_fds())
        server.terminate()
        server.wait()
    run = read(path)
    commands = run.commands["it"]
    numbers, is_damping = np.round(1e4 * commands["tau"][:, 0]), commands["kd"][:, 0] == SAFE_KD
    lasts = [np.flatnonzero(numbers == number)[-1] for number in range(1, kills + 1)]
    delays = np.array([commands["time"][last + 1] - commands["time"][last] for last in lasts])
    spans = [np.searchsorted(run.timing["tick"], commands["tick"][last : last + 2]) for last in lasts]
    counted = max(run.timing["fair_share"][first + 1 : end].sum() + 1 for first, end in spans) * DT
    damped, leaked = (
        int(is_damping[np.array(lasts) + 1].sum()),
        min(descriptors[-20:]) - min(descriptors[:20]),
    )
    return [
        wire,
        kills,
        damped,
        *(round(1e3 * each, 3) for each in (np.median(delays), delays.max(), counted)),
        leaked,
    ]


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kills", type=count, default=1000)
    kills = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(Path(folder), wire, kills) for wire in ("zmq", "memory")]
    print(f"The watchdog's time is {1e3 * WATCHDOG:g} ms.")
    times = "Median, ms", "Longest, ms", "Longest without stalls, ms"
    print_table(["Wire", "Kills", "Damped", *times, "Descriptors leaked"], rows)
    sys.exit(
        any(
            damped < kills or longest > 1e3 * WATCHDOG or leaked > 0
            for _, _, damped, _, _, longest, leaked in rows
        )
    )
