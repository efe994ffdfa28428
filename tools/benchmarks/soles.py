"""The cost of a tick in the humanoid's jump on soles of 4 to 64 vertices, one-step against exact."""

import argparse
import sys
from collections.abc import Callable

import numpy as np
import scenes
from in_process import Loop
from measuring import least_of, print_table, timed
from stock_scenes import built_in

from rtsim.controllers.base import Array
from rtsim.controllers.jump import Config, Jump

VERTICES = [4, 8, 16, 32, 64]
CONTACTS = ["one-step", "exact-search"]
CYCLES, TICKS_IN_CYCLE = 875, 4


def recorded_jump(contact: str, vertices: int) -> Callable[[], list[float]]:
    """The jump's commands are recorded and played again, so that the controller leaves the caches alone."""
    scene = built_in("jump", contact=contact)
    for sole in scene["robot"][0]["sole"]:
        sole["vertices"] = vertices
    loop, commands = Loop(scenes.simulate(**scene), lambda robot: Jump(Config(), robot)), []
    for _ in range(CYCLES):
        commands.append(loop.controller.command(loop.sense())._asdict())
        loop.model.command(**commands[-1])
        loop.sim.step(TICKS_IN_CYCLE)
    if loop.model.position[2] < 0.8:
        sys.exit(f"The humanoid fell under {contact} on {vertices} vertices.")

    def replay() -> list[float]:
        sim, times = scenes.simulate(**scene), []
        for command in commands:
            sim["humanoid"].command(**command)
            times += [timed(sim.step) for _ in range(TICKS_IN_CYCLE)]
        assert sim.state_hash == loop.sim.state_hash
        return times

    return replay


def measure() -> dict[str, Array]:
    """For each model, a row of tick times for each sole."""
    jumps = [[recorded_jump(contact, count) for count in VERTICES] for contact in CONTACTS]
    least = least_of(lambda: [[replay() for replay in row] for row in jumps], 7)
    times = dict(zip(CONTACTS, least, strict=True))
    columns = [column for t in times.values() for column in (t.mean(axis=1), np.percentile(t, 99.9, axis=1))]
    rows = [[count, *(f"{column[i]:.1f}" for column in columns)] for i, count in enumerate(VERTICES)]
    rows.append(["64 against 4", *(f"{column[-1] / column[0]:.2f}x" for column in columns)])
    head = [f"`{contact}` {figure}, µs" for contact in CONTACTS for figure in ("mean", "p99.9")]
    print_table(["Vertices", *head], rows)
    return times


def main(parser: argparse.ArgumentParser) -> None:
    parser.parse_args()
    measure()
