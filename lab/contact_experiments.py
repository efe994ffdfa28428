"""The contact experiments on their built-in scenes. Tests check what they measure, and tools plot it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import internals
import numpy as np
import oracle
import scenes
from in_process import Loop
from scenes import DT, G
from stock_scenes import Scene, built_in

from rtsim.base.settings import load_settings
from rtsim.controllers.base import Array
from rtsim.controllers.hold import Hold
from rtsim.controllers.squat import Squat
from rtsim.controllers.walk import Walk

LOADS = [2.0, 3.0, 4.0, 5.0, 6.0, 7.0]  # kg on the floor; the block is the first
ANKLE_HEIGHT, FOOT_CENTER, TOES = 0.07, 0.03, 0.15  # m, from the foot's origin
FOOT_WEIGHT = 0.9 * G  # it hangs below the sensor


def driven(scene: Scene, kind: Any, settings: str, **options: float) -> Loop:
    """The scene under a built-in controller class, set up from lab/settings/."""
    path = Path(__file__).parent / "settings" / f"{settings}.toml"
    config = load_settings(path, sys.modules[kind.__module__].Config)
    return Loop(scenes.simulate(**scene), lambda robot: kind(config, robot), **options)


def trace(sim: Any, seconds: float, read: Callable[[], Any]) -> tuple[Array, Array]:
    """The time and `read()` after each tick of a simulation or a Loop."""
    if isinstance(sim, Loop):
        samples = [(now, read()) for now in sim.ticks(seconds)]
    else:
        samples = []
        for _ in range(round(seconds / sim.dt)):
            sim.step()
            samples.append((sim.time, read()))
    times, values = zip(*samples, strict=True)
    return np.array(times), np.array(values).T


def ball_heights(**changes: object) -> tuple[Array, Array]:
    sim = scenes.simulate(**built_in("bounce", **changes))
    return trace(sim, 1.5, lambda: sim["ball"].position[2] - 0.05)


def brick_motion(contact: str) -> tuple[Array, Array]:
    sim = scenes.simulate(**built_in("ramp", contact=contact))
    brick = sim["brick"]
    return trace(sim, 1.5, lambda: (brick.position[0], brick.velocity[0], -brick.contact_force[0]))


def pull_test(contact: str, friction: float, load: float) -> tuple[Array, Array, float]:
    """Time, the floor's friction, and the drive's pull on the last tick before the block slipped."""
    ground = {"friction": friction, "kinetic_friction": friction * 7 / 9}
    loop = driven(built_in("pull", contact=contact, ground=ground), Hold, "pull", period=DT)
    rig = loop.model

    def exchange() -> None:
        command = loop.controller.command(loop.sense())._replace(tau=[0, (load - LOADS[0]) * G])
        rig.command(**command._asdict())

    loop.exchange = exchange
    time, (force, speed, friction_force) = trace(
        loop, 1.6, lambda: (rig.tau[0], rig.dq[0], rig.contact_force[0])
    )
    return time, -friction_force, force[np.argmax(speed > 1e-4) - 1]


def corner_forces(depth: float) -> tuple[Array, Array, Array]:
    """Time, the floor's force, and how many corners touch it, in five steps."""
    loop = driven(built_in("false-impacts", **{"linearized-penalty": {"depth": depth}}), Walk, "steps")
    time, (force, corners) = trace(
        loop, 6.5, lambda: (loop.model.contact_force[2], (internals.gaps(loop.sim) <= 0).sum())
    )
    return time, force, corners


def fall(rule: bool) -> tuple[Array, Array, int]:
    loop = driven(built_in("toes", **{"exact-search": {"center_of_pressure": rule}}), Hold, "toes", period=DT)
    sim, robot = loop.sim, loop.model

    def read() -> tuple[float, ...]:
        forward, _, up, _, pitch, _ = robot.wrench("left_foot")
        loaded = (internals.normal_forces(sim) > 0).sum()
        center = (FOOT_CENTER * FOOT_WEIGHT - pitch - ANKLE_HEIGHT * forward) / (up + FOOT_WEIGHT)
        return center, robot.contact_force[2], loaded, internals.states_tested(sim)

    return *trace(loop, 1.6, read), sim.contact_repairs


def against_mechanics(scene: Scene, settings: str, seconds: float) -> tuple[Array, Array, Array, Array]:
    """Time, the floor's force, m (g + a) from Pinocchio's centre of mass, and the feet's force sensors."""
    loop = driven(scene, Squat, settings)
    robot = loop.model
    peer = oracle.Oracle(scene["robot"][0]["urdf"].read_text(), robot)

    def read() -> Array:
        peer.update()
        feet = robot.wrench("left_foot")[:3], robot.wrench("right_foot")[:3]
        return np.concatenate([robot.contact_force, peer.center_of_mass, *feet])

    time, values = trace(loop, seconds, read)
    acceleration = np.diff(values[3:6], 2) / DT**2
    expected = robot.mass * (acceleration + np.array([[0], [0], [G]]))
    return time[2:], values[:3, 2:], expected, values[6:, 2:]
