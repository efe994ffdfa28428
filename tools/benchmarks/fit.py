"""Fit logs whose truth is known: an arm in MuJoCo over many seeds, its speed and growth, and a walking G1.

`seeds` and `speed` use the arm of lab/fit_logs.py. `g1` needs RTSIM_UNITREE.
"""

import argparse
import json
import os
import shlex
import subprocess
import tempfile
import time
import tomllib
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import fit_logs
import numpy as np
import scenes
from measuring import RTSIM, count, print_table
from stock_scenes import G1_POLICY, unitree

from benchmarks.ticks import walking_g1

COLUMNS = {"torques and commands": "none", "commands alone": "tau", "torques alone": "command"}


def seeds(folder: Path, number: int) -> None:
    """Logs of 20 s. The error on new commands needs the delay, which torques alone cannot show."""
    scene, found = fit_logs.arm_scene(folder), defaultdict(list)
    for seed in range(number):
        tables, truth = fit_logs.arm_log(folder, seed, 20.0), fit_logs.hidden(seed)
        before = fit_logs.error_on_new_commands(scene, seed, 4.0)
        for name, without in COLUMNS.items():
            report = fit_logs.fitted(scene, fit_logs.write_arm_log(folder, tables, without))
            within = fit_logs.within_intervals(report, truth)
            found[name, "inside"] += within.values()
            found[name, "hidden"] += [is_within for key, is_within in within.items() if key in truth]
            if delay := report["parameters"].get("robot.arm.link.command.delay"):
                found[name, "delay"].append(1e3 * delay["value"])
                found[name, "fall"].append(
                    before / fit_logs.error_on_new_commands(folder / "fitted.toml", seed, 4.0)
                )
    rows = []
    for name in COLUMNS:
        *counted, fall, delay = (found[name, key] for key in ("inside", "hidden", "fall", "delay"))
        rows.append([name, *(f"{np.mean(each):.1%} of {len(each)}" for each in counted), "", ""])
        if fall:
            rows[-1][3:] = f"{min(fall):.0f}, {np.median(fall):.0f}", f"{min(delay):g} to {max(delay):g}"
    heads = ["Within the 95% intervals", "Of those that the model has wrong"]
    heads += ["Fall of the error on new commands: least, median", "Delay, ms"]
    print_table([f"{number} seeds", *heads], rows)


def _cost(*arguments: object) -> list[str]:
    """Of a whole command: its seconds, its seconds of CPU, and its peak of memory in MB."""
    began, process = (
        time.perf_counter(),
        subprocess.Popen([*RTSIM, *map(str, arguments)], stdout=subprocess.DEVNULL),
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"rtsim {arguments[0]} failed")
    return [
        f"{time.perf_counter() - began:.1f}",
        f"{usage.ru_utime + usage.ru_stime:.1f}",
        f"{usage.ru_maxrss / 1e3:.0f}",
    ]


def speed(folder: Path, lengths: list[float]) -> None:
    scene, rows = fit_logs.arm_scene(folder), []
    for seconds in lengths:
        # In a process of its own, since a child's peak of memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            log = pool.submit(_write_log, folder, seconds).result()
        numbers = seconds / scenes.DT * (1 + 7 * 8) * 8 / 1e6
        rows.append(
            [f"{seconds:g}", f"{numbers:.0f}", *_cost("fit", scene, log, "--out", folder / "fitted.toml")]
        )
    print_table(["Log, s", "Its arrays, MB", "rtsim fit, s", "CPU, s", "Peak memory, MB"], rows)


def _write_log(folder: Path, seconds: float) -> Path:
    return fit_logs.write_arm_log(folder, fit_logs.arm_log(folder, 0, seconds))


def g1(folder: Path) -> None:
    """It walks for 10 s with 3 kg on its back, and with friction and noise that the fit is not told of."""
    settings = tomllib.loads(G1_POLICY) | {"onnx": unitree() / "g1" / "policy.onnx"}
    config = scenes.write_scene(folder, **settings).rename(folder / "policy.toml")
    real = walking_g1() | {
        "fault": [{"kind": "payload", "mass": 3.0, "link": "torso_link", "position": [-0.05, 0, 0.2]}]
    }
    real["robot"][0]["imu"][0] |= {"gyro_noise": 0.003, "accel_noise": 0.03, "orientation_noise": 2e-4}
    real["robot"][0] |= {
        "encoder": [{"resolution": 1e-4}],
        "torque_sensor": [{"noise": 0.2}],
        "drive": [{"dry_friction": 0.3}],
    }
    run = ["--lockstep", "--duration=10", "--endpoint=tcp://127.0.0.1:*", "--record", folder / "run.mcap"]
    controller = shlex.join([*RTSIM, "control", "policy", "--config", str(config)])
    _cost("run", scenes.write_scene(folder, **real), *run, "--controller", controller)
    outputs = "--out", folder / "fitted.toml", "--report", folder / "fit.json"
    cost = _cost("fit", scenes.write_scene(folder, **walking_g1()), folder / "run.mcap", *outputs)
    report = json.loads((folder / "fit.json").read_text())
    ((key, payload),) = (each for each in report["parameters"].items() if each[0].endswith(".payload"))
    errors = (f"{report[key]:.3g}" for key in ("error_before", "error_after"))
    heads = "Parameter", "Found, kg", "95% interval", "Error before, N m", "After", "s", "CPU, s", "MB"
    print_table(heads, [[key, payload["value"], payload["interval"], *errors, *cost]])


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", choices=["seeds", "speed", "g1"])
    parser.add_argument("--seeds", type=count, default=20)
    parser.add_argument(
        "--seconds", type=float, nargs="+", default=[6.0, 60.0, 600.0], help="of the logs for `speed`"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.case == "seeds":
            seeds(Path(name), options.seeds)
        elif options.case == "speed":
            speed(Path(name), options.seconds)
        else:
            g1(Path(name))
