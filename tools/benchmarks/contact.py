"""The error and the cost of each contact model, beside MuJoCo's."""

import argparse
import math
from typing import Any

import numpy as np
import scenes
from measuring import least_of, print_table, timed
from mujoco_scene import Mujoco
from scenes import MODELS
from stock_scenes import Scene, g1, solid_g1

from benchmarks import ticks
from benchmarks.scenes import driven_ticks
from benchmarks.ticks import Build, depth_of

G = scenes.G
SIMULATORS: dict[str, Build] = {
    **{f"`{name}`": lambda scene, name=name: scenes.simulate(**scene, contact=name) for name in MODELS},
    "MuJoCo": Mujoco,
    "MuJoCo, strict": lambda scene: Mujoco(scene, strict=True),
}


def on_slope(build: Build, item: Scene, friction: float, seconds: int, *slope: float) -> Any:
    sim = build({"object": [item], "ground": {"friction": friction}, "gravity": scenes.slope(*slope)})
    sim.step(1000 * seconds)
    return sim["it"]


def stand(sim: Any) -> Any:
    sim["it"].command(q=0.0, kp=500.0, kd=10.0)
    sim.step(5000)
    return sim


def walk(build: Build, friction: float = 1.0) -> tuple[Any, list[float]]:
    """20 s of the G1's policy: the simulation, and the time of each tick."""
    loop = ticks.walk(build(ticks.walking_g1() | {"ground": {"friction": friction}}))
    return loop.sim, driven_ticks(loop, 20.0)


def collapse(build: Build) -> list[float]:
    """The time of each tick, as the 29-joint G1 goes limp and lies on the floor."""
    sim = build(solid_g1())
    sim["it"].command(q=0.0, kp=0.0, kd=1.0)
    return [timed(sim.step) for _ in range(4000)]


def errors(build: Build) -> list[str]:
    creep = on_slope(build, scenes.BRICK, 0.5, 10, 20).position[0]
    x, y, _ = on_slope(build, scenes.BRICK, 0.5, 2, 35, 30).position
    slide = 2 * G * (math.sin(math.radians(35)) - 0.5 * math.cos(math.radians(35)))
    speed = on_slope(build, scenes.BALL, 1.0, 2, 20).velocity[0]
    sim = stand(build(g1()))
    sim.step(25_000)
    return [
        f"{abs(creep) * 1e3:.3f}",
        f"{100 * (math.hypot(x, y) / slide - 1):.2f}",
        f"{abs(math.degrees(math.atan2(y, x)) - 30):.2f}",
        f"{100 * abs(speed / (2 * 5 / 7 * G * math.sin(math.radians(20))) - 1):.2f}",
        f"{depth_of(sim) * 1e3:.3f}",
        f"{walk(build)[0]['it'].position[0]:.2f}",
    ]


def print_errors() -> None:
    head = ["Creep, mm", "Slide, %", "Off course, °", "Roll, %", "G1 sinks, mm", "G1 walks, m"]
    print_table(["", *head], [[name, *errors(build)] for name, build in SIMULATORS.items()])
    repairs = [
        [name, *(f"{walk(SIMULATORS[name], mu)[0].contact_repairs / 200:.2f}%" for mu in (1.0, 0.45))]
        for name in ("`one-step`", "`exact-search`")
    ]
    print_table(["Ticks repaired in the G1's walk", "Friction 1.0", "Friction 0.45"], repairs)


def print_costs() -> None:
    rows, builds = [], SIMULATORS.values()
    steps = [stand(build(g1())).step for build in builds]
    # The simulators take turns, so that a drift in the machine's speed meets them all.
    standing = least_of(lambda: [[timed(step) for _ in range(2000)] for step in steps], 7).mean(axis=1)
    walking = least_of(lambda: [walk(build)[1] for build in builds], 7)
    falling = least_of(lambda: [collapse(build) for build in builds], 15)
    for name, stands, walks, falls in zip(SIMULATORS, standing, walking, falling, strict=True):
        figures = stands, walks.mean(), np.percentile(walks, 99.9), falls.mean(), falls.max()
        rows.append([name, *(f"{figure:.1f}" for figure in figures)])
    print_table(["µs", "Standing", "Walking", "Walking, p99.9", "Falling", "Falling, worst"], rows)


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", choices=["errors", "costs"], help="default: both")
    table = parser.parse_args().table
    if table != "costs":
        print_errors()
    if table != "errors":
        print_costs()
