"""What a height scan of 187 points, and other sensors of the surroundings, add to a step on rough ground.

The quadruped trots, and its commands are then played again with each sensor, so that only steps are timed.
"""

import argparse
import functools

import numpy as np
import scenes
from in_process import Loop
from measuring import least_of, parse_repeats, print_table, timed
from stock_scenes import built_in

from rtsim.controllers.trot import Config, Trot

SECONDS = 5
SCAN = {"name": "scan", "link": "trunk", "size": [1.6, 1.0], "cell": 0.1, "rate": 50}
AROUND = [[np.cos(angle), np.sin(angle), -0.15] for angle in np.radians(range(360))]
SENSORS = {
    "None": {},
    "A scan of 187 points at 50 Hz": {"height_scan": [SCAN]},
    "The same with noise": {"height_scan": [SCAN | {"height_noise": 0.01}]},
    "The same without noise, in every tick": {"height_scan": [SCAN | {"rate": 1000}]},
    "360 rays at 10 Hz": {
        "rays": [{"name": "it", "link": "trunk", "directions": AROUND, "range": 8, "rate": 10}]
    },
}


def replay(sensors: dict[str, object], commands: list[dict[str, object]], period: int) -> list[float]:
    """The time of each period's steps. They are one call, so that Python's share does not thin the ratio."""
    scene = built_in("rough")
    scene["robot"][0] |= sensors
    sim, times = scenes.simulate(**scene), []
    for command in commands:
        sim["quadruped"].command(**command)
        times.append(timed(functools.partial(sim.step, period)) / period)
    return times


def main(parser: argparse.ArgumentParser) -> None:
    repeats, commands = parse_repeats(parser), []
    loop = Loop(scenes.simulate(**built_in("rough")), lambda robot: Trot(Config(), robot))
    while loop.sim.time < SECONDS:
        commands.append(loop.controller.command(loop.sense())._asdict())
        loop.model.command(**commands[-1])
        loop.sim.step(loop.ticks_in_period)
    assert loop.model.position[0] > 1, "the quadruped did not trot"
    times = least_of(
        lambda: [replay(each, commands, loop.ticks_in_period) for each in SENSORS.values()], repeats
    )
    means = times.mean(axis=1)
    rows = [
        [name, f"{mean:.2f}", f"{mean / means[0] - 1:+.1%}"]
        for name, mean in zip(SENSORS, means, strict=True)
    ]
    print_table(["Sensor", "Mean step, µs", "Added"], rows)
