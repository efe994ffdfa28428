"""Soak the built-in humanoid, with checks, pushes and a full recording, and hold the figures to their limits.

    python tools/benchmark.py soak real-time --duration 1800
    python tools/benchmark.py soak lockstep --duration 7200
    python tools/benchmark.py soak 10khz --duration 1800

The last is of the G1, held by a controller in C through shared memory. It keeps only the black box, and needs
RTSIM_UNITREE. Options after `--` go to `rtsim soak`.
"""

import argparse
import json
import math
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from measuring import RTSIM, parse_with_rest, print_table
from wire_parts import c_holder, guarded_g1

from benchmarks.loop import measure_empty
from rtsim.protocol.endpoints import ANY_FREE_PORT
from rtsim.scene.builtin import find_scene
from rtsim.workflows.soak.health import read_log

DT = 0.001
WARM_UP = 60.0
HOLD = """
import rtsim
with rtsim.connect(period=0.02) as robot:
    pose = None
    for sensors in robot:
        pose = sensors.q if pose is None else pose
        robot.send(q=pose, kp=2000.0, kd=50.0)
"""
# In lockstep the round trips take most of the time, so that controller answers only at 50 Hz.
CONTROLLERS = {"real-time": [*RTSIM, "control", "squat"], "lockstep": [sys.executable, "-c", HOLD]}
FAST = "--transport", "memory", "--push", "10"  # the G1 only holds its pose
CHECKS = """
[[check]]
signal = "humanoid.position.z"
min = 0.5
[[check]]
signal = "humanoid.tilt"
max = 0.8
[[check]]
signal = "humanoid.dq.*"
min = -30.0
max = 30.0
"""


def empty_loop(duration: float) -> int:
    return measure_empty(round(duration / DT), DT)["overruns"]


def checked_humanoid(folder: Path) -> Path:
    built_in, scene = find_scene("humanoid"), folder / "scene.toml"
    shutil.copy(built_in.with_suffix(".urdf"), folder)
    scene.write_text(built_in.read_text() + CHECKS)
    return scene


def soak(scene: Path, controller: str, duration: float, options: list[str]) -> tuple[dict, np.ndarray]:
    out = scene.parent / "soak"
    command = [*RTSIM, "soak", str(scene), f"--duration={duration}", f"--out={out}"]
    command += [f"--endpoint={ANY_FREE_PORT}", "--controller", controller]
    subprocess.run([*command, *options], check=False)
    if not (out / "report.json").exists():
        sys.exit(2)
    return json.loads((out / "report.json").read_text()), read_log(out / "health.csv")


def growth(log: np.ndarray, column: int) -> float:
    """From the end of the first minute to the highest point after it."""
    warm = log[log[:, 0] >= log[:1, 0] + WARM_UP, column]
    return float(warm.max() - warm[0]) if len(warm) else math.nan


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pace", choices=[*CONTROLLERS, "10khz"])
    parser.add_argument("--duration", type=float, required=True, help="simulated seconds")
    parser.add_argument(
        "--controller", help="a command, in place of squatting in real time and standing in lockstep"
    )
    parser.add_argument(
        "--together", action="store_true", help="run the empty loop during the soak, not after"
    )
    parser.add_argument("--keep", type=Path, help="a new folder for the reports and the recording")
    arguments, options = parse_with_rest(parser)
    lockstep, duration = arguments.pace == "lockstep", arguments.duration

    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as pool:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        beside = pool.submit(empty_loop, duration) if arguments.together and not lockstep else None
        if arguments.pace == "10khz":  # no empty loop, which would take a core or as long again
            scene, controller = guarded_g1(folder, 10_000), arguments.controller or c_holder(folder)
            (report, log), floor = soak(scene, controller, duration, [*FAST, *options]), None
        else:
            controller = arguments.controller or shlex.join(CONTROLLERS[arguments.pace])
            options += [f"--record={folder / 'soak.mcap'}", "--record-cap=500", *["--lockstep"] * lockstep]
            report, log = soak(checked_humanoid(folder), controller, duration, options)
            floor = 0 if lockstep else beside.result() if beside else empty_loop(duration)

    state = [value for model in report["models"].values() for part in model.values() for value in part]
    figures = [
        ("simulated, s", report["sim_time"], None),
        ("on the wall clock, s", report["wall_time"], None),
        ("failures", len(report["failures"]), 0),
        ("numbers of the final state that are not finite", state.count(None), 0),
        ("ticks lost from the recording", report["recording"]["lost"], 0),
        ("memory of rtsim at the end, MB", log[-1, 3] if len(log) else math.nan, None),
        ("its growth after the first minute, MB", growth(log, 3), 5),
        ("the controller's, MB", growth(log, 4), 5),
    ]
    if not lockstep:
        figures += [
            ("off the wall clock, ms", abs(report["wall_time"] - report["sim_time"]) * 1e3, 20),
            *[("overruns of the empty loop", floor, None)] * (floor is not None),
            ("overruns", report["overruns"], None if floor is None else floor + report["ticks"] // 1000),
            ("late commands", report["commands"]["late"], None),
        ]
    rows = [
        [
            label,
            f"{value:.6g}",
            *(("", "") if most is None else (str(most), "yes" if value <= most else "NO")),
        ]
        for label, value, most in figures
    ]
    print_table(["", "Measured", "At most", "Met"], rows)
    sys.exit(any(row[-1] == "NO" for row in rows))
