"""What the flaws of hardware add to a step of the walking humanoid, each alone and all together.

Every variant is driven by the walker, and its commands are then played again, so that only steps are timed.
"""

import argparse
from collections.abc import Callable

import numpy as np
import scenes
from in_process import Loop
from measuring import least_of, print_table, timed
from stock_scenes import Scene, built_in

from rtsim.controllers.walk import Config, Walk

CYCLES, TICKS_IN_CYCLE = 1250, 4
PARTS = {
    "Drives": ["drive"],
    "Encoders, IMU and force sensors": ["encoder", "imu", "force_sensor"],
    "Ankle bushes (four more joints)": ["flex"],
}
EVENTS = [
    {"kind": "push", "magnitude": 20, "duration": 0.05, "mean_interval": 1.0},
    {"kind": "sensor-spike", "imu": "imu", "channel": "accel", "value": 1.0},
]


def variants() -> dict[str, Scene]:
    real = built_in("humanoid-realistic")["robot"][0]

    def having(keys: list[str]) -> Scene:
        scene = built_in("humanoid")
        scene["robot"][0] |= {key: real[key] for key in keys}
        return scene

    everything = having([key for keys in PARTS.values() for key in keys])
    everything["robot"][0]["gantry"] = {"lift": -0.5, "length": 5.0}
    alone = {name: having(keys) for name, keys in PARTS.items()}
    return {"Ideal": having([]), **alone, "All these, a gantry and faults": everything | {"fault": EVENTS}}


def recorded_walk(scene: Scene) -> Callable[[], list[float]]:
    loop, commands = Loop(scenes.simulate(**scene), lambda robot: Walk(Config(), robot)), []
    for _ in range(CYCLES):
        commands.append(loop.controller.command(loop.sense())._asdict())
        loop.model.command(**commands[-1])
        loop.sim.step(TICKS_IN_CYCLE)
    assert loop.model.position[2] > 0.8, "the humanoid fell"

    def replay() -> list[float]:
        sim, times = scenes.simulate(**scene), []
        for command in commands:
            sim["humanoid"].command(**command)
            times += [timed(sim.step) for _ in range(TICKS_IN_CYCLE)]
        return times

    return replay


def main(parser: argparse.ArgumentParser) -> None:
    parser.parse_args()
    walks = {name: recorded_walk(scene) for name, scene in variants().items()}
    times = least_of(lambda: [walk() for walk in walks.values()], 7)
    figures = np.column_stack([np.median(times, axis=1), times.mean(axis=1)])
    rows = [
        [name, *(f"{own:.1f} ({own / ideal - 1:+.0%})" for own, ideal in zip(row, figures[0], strict=True))]
        for name, row in zip(walks, figures, strict=True)
    ]
    print_table(["", "Median, µs", "Mean, µs"], rows)
