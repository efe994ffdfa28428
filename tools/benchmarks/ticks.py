"""Ticks beside MuJoCo's, with what each simulator got right."""

import argparse
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import internals
import msgspec
import numpy as np
import scenes
from in_process import Loop, play
from measuring import least_of, parse_repeats, print_table, timed
from mujoco_scene import VERSION, Mujoco
from stock_scenes import G1_POLICY, Scene, boxes_over_a_bin, built_in, g1, solid_g1, unitree

from rtsim.controllers import policy, trot
from rtsim.controllers.base import Array, Command, Controller, Description, Sensors

Build = Callable[[Scene], Any]
SIMULATORS: dict[str, Build] = {
    "rtsim": lambda scene: scenes.simulate(**scene),
    VERSION: Mujoco,
    "MuJoCo, strict": lambda scene: Mujoco(scene, strict=True),
}


class Case(NamedTuple):
    scene: Callable[[], Scene]
    drive: Callable[[Any], Loop] | None
    seconds: float
    outcome: str
    # From each model's position after every period of the controller
    measure: Callable[[dict[str, Array]], float]


class Stand(Controller):
    def __init__(self, kp: float, kd: float) -> None:
        self._gains = np.array(kp), np.array(kd)

    def start(self, sensors: Sensors) -> None:
        self._pose = sensors.q

    def step(self, sensors: Sensors, time: float) -> Command:
        return Command(self._pose, 0 * self._pose, 0 * self._pose, *self._gains)


def standing(kp: float, kd: float) -> Callable[[Any], Loop]:
    return lambda sim: Loop(sim, lambda robot: Stand(kp, kd), 0.02)


def g1_policy() -> policy.Config:
    return msgspec.toml.decode(G1_POLICY, type=policy.Config)


def walking_g1() -> Scene:
    pose = dict(zip(g1_policy().joints, g1_policy().rest, strict=True))
    return g1("g1_12dof.urdf", pose=pose, imu=[{"name": "imu", "link": "pelvis"}])


def walk(sim: Any) -> Loop:
    def build(robot: Description) -> Controller:
        return policy.Policy(g1_policy(), robot, policy.load_network(g1_policy(), unitree() / "g1"))

    return Loop(sim, build, g1_policy().period)


def _moved_at_the_end(places: Array) -> float:
    """Millimetres, in the last fifth of the run."""
    return 1e3 * float(np.linalg.norm(places[-1] - places[-len(places) // 5]))


def _forward(name: str) -> Callable[[dict[str, Array]], float]:
    return lambda places: places[name][-1, 0]


CASES = {
    "Standing G1": Case(g1, standing(500, 10), 5, "m high", lambda places: places["it"][-1, 2]),
    "Walking G1": Case(walking_g1, walk, 10, "m walked", _forward("it")),
    "Quadruped": Case(
        lambda: built_in("quadruped"),
        lambda sim: Loop(sim, lambda robot: trot.Trot(trot.Config(), robot)),
        5,
        "m trotted",
        _forward("quadruped"),
    ),
    "Arm grasping": Case(
        lambda: built_in("grasp"),
        lambda sim: play("grasp", sim),
        10,
        "mm of creep in 2 s",
        lambda places: _moved_at_the_end(places["can"]),
    ),
    "100 boxes": Case(
        lambda: built_in("boxes"),
        standing(1000, 30),
        1,
        "mm that a box moved",
        lambda places: 1e3 * np.linalg.norm(places["box1"][-1] - [-1.5, -0.9, 0.1]),
    ),
    "Cart": Case(lambda: built_in("cart"), lambda sim: play("cart", sim), 14, "m pushed", _forward("cart")),
    "Falling G1": Case(solid_g1, standing(0, 1), 4, "m high", lambda places: places["it"][-1, 2]),
    **{
        f"{count} boxes into a bin": Case(
            functools.partial(boxes_over_a_bin, count),
            None,
            3,
            "mm of creep in 0.6 s",
            lambda places: max(map(_moved_at_the_end, places.values())),
        )
        for count in (12, 20)
    },
}


IDLE_PERIOD = 20  # ticks between two looks at a scene that has no controller


def depth_of(sim: Any) -> float:
    return sim.depth if isinstance(sim, Mujoco) else internals.depth(sim)


def rehearse(case: Case, build: Build) -> tuple[Callable[[], list[float]], float, float]:
    """Run it under its controller. Return a timed replay, the deepest overlap in mm, and the outcome.

    The replay gives the same commands with no controller, which would spoil the processor's caches.
    """
    sim = build(case.scene())
    loop, commands, depths = case.drive(sim) if case.drive else None, [], []
    period = loop.ticks_in_period if loop else IDLE_PERIOD
    places: dict[str, list[Array]] = {name: [] for name in sim if name != "arm"}
    for _ in range(round(case.seconds / sim.dt) // period):
        commands.append(loop.controller.command(loop.sense())._asdict() if loop else {})
        if loop:
            loop.model.command(**commands[-1])
        for _ in range(period):
            sim.step()
            depths.append(depth_of(sim))
        for name, track in places.items():
            track.append(sim[name].position)

    def replay() -> list[float]:
        again, times = build(case.scene()), []
        for command in commands:
            if loop:
                again[loop.model.name].command(**command)
            times += [timed(again.step) for _ in range(period)]
        assert all(np.array_equal(again[name].position, track[-1]) for name, track in places.items())
        return times

    return replay, 1e3 * max(depths), case.measure({name: np.array(track) for name, track in places.items()})


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", metavar="WORD", help="the scenes whose name has this word")
    repeats, word, rows = parse_repeats(parser), parser.parse_args().only.lower(), []
    for name, case in CASES.items():
        if word not in name.lower():
            continue
        replays, depths, outcomes = zip(
            *(rehearse(case, build) for build in SIMULATORS.values()), strict=True
        )
        times = least_of(lambda replays=replays: [replay() for replay in replays], repeats)
        for i, simulator in enumerate(SIMULATORS):
            figures = *np.percentile(times[i], [50, 99.9, 100]), times[i].mean()
            ratio = f"{times[i].mean() / times[0].mean():.2f}" if i else ""
            accuracy = f"{depths[i]:.3f}", f"{outcomes[i]:.3f} {case.outcome}"
            rows.append(
                ["" if i else name, simulator, *(f"{each:.1f}" for each in figures), ratio, *accuracy]
            )
    head = [
        "p50, µs",
        "p99.9, µs",
        "Worst, µs",
        "Mean, µs",
        "Times rtsim's mean",
        "Deepest overlap, mm",
        "Outcome",
    ]
    print_table(["Scene", "Simulator", *head], rows)
