"""Time each tick of the built-in scenes under their controllers."""

import argparse

import numpy as np
from in_process import Loop, play
from measuring import least_of, print_table, timed

from rtsim.controllers import MOTIONS
from rtsim.controllers.base import Array
from rtsim.controllers.trot import Config, Trot

TICK = 1000.0  # µs
HEAD = ["p50", "p99.9", "Worst", "Mean share of 1 ms"]


def figures(times: Array) -> list[str]:
    return [
        *(f"{value:.0f} µs" for value in np.percentile(times, [50, 99.9, 100])),
        f"{times.mean() / TICK:.0%}",
    ]


def driven_ticks(loop: Loop, seconds: float) -> list[float]:
    """The physics alone: the controller answers between the timed calls."""
    times = []
    for tick in range(round(seconds / loop.sim.dt)):
        if tick % loop.ticks_in_period == 0:
            loop.exchange()
        times.append(timed(loop.sim.step))
    return times


def scene_row(name: str) -> list[str]:
    def run() -> list[float]:
        if name not in MOTIONS:
            return driven_ticks(Loop(name, lambda robot: Trot(Config(), robot)), 6.0)
        loop = play(name)
        return driven_ticks(loop, loop.controller.duration + 1.0)

    return [f"`{name}`", *figures(least_of(run))]


def main(parser: argparse.ArgumentParser) -> None:
    known = [*MOTIONS, "quadruped", "rough"]
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args().names or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no scene named {', '.join(unknown)}")
    print_table(["Scene", *HEAD], map(scene_row, names))
