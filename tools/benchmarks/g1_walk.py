"""Walk the G1 for 20 s in real time, its policy answering every tick over ZeroMQ, beside a bare echo."""

import argparse
import shlex
import tempfile
import tomllib
from pathlib import Path

import scenes
from measuring import RTSIM, print_table
from stock_scenes import G1_POLICY, unitree

from benchmarks.loop import measure_echo, measure_rtsim, rows
from benchmarks.ticks import walking_g1

DURATION = 20.0


def walk(folder: Path, friction: float, options: list[str]) -> dict[str, float]:
    settings = tomllib.loads(G1_POLICY)
    settings |= {"onnx": unitree() / "g1" / "policy.onnx", "every_tick": True}
    config = scenes.write_scene(folder, **settings).rename(folder / "policy.toml")
    path = scenes.write_scene(folder, **walking_g1() | {"ground": {"friction": friction}})
    controller = shlex.join([*RTSIM, "control", "policy", "--config", str(config)])
    report = measure_rtsim(str(path), controller, DURATION, options)
    return rows(report, DURATION) | {
        "physics p50, µs": report["step_us"]["p50"],
        "forward, m": report["models"]["it"]["position"][0],
        "ticks repaired, %": 100 * report["contact_repairs"] / report["ticks"],
    }


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("options", nargs="*", help="after `--`, options for `rtsim run`")
    options = parser.parse_args().options
    with tempfile.TemporaryDirectory() as folder:
        grippy = walk(Path(folder), 1.0, options)
        echo = rows(measure_echo(round(DURATION / scenes.DT), scenes.DT), DURATION)
        slippery = walk(Path(folder), 0.45, options)
    columns = grippy, slippery, echo
    table = [
        [label, *(f"{each[label]:.2f}" if label in each else "" for each in columns)] for label in grippy
    ]
    print_table(["", "Friction 1.0", "Friction 0.45", "Bare echo"], table)
