"""The walker: its plan alone, then on the simulated robots."""

import cmath
import dataclasses
from collections import deque

import numpy as np
import pytest
from controller_helpers import assert_stands_still, heading, scene_file
from in_process import Loop

from rtsim.controllers.gait import Stride
from rtsim.controllers.walk import Config, Walk

both = pytest.mark.parametrize("name", ["humanoid", "biped"])


def walking(scene, loop=Loop, **settings):
    return loop(scene, lambda robot: Walk(Config(**settings), robot))


def planner(**settings):
    loop = walking("biped", **settings)
    loop.controller.start(loop.sense())
    return loop.controller


def test_the_plan_is_a_smooth_pendulum_whose_zmp_stays_on_the_stance_foot():
    walk = planner(steps=6, turn=0.2)
    targets = [walk.plan(time) for time in np.arange(0, 9, 0.002)]
    com, velocity, acceleration = (np.array([target[field] for target in targets]) for field in range(3))
    assert np.gradient(com, 0.002, axis=0) == pytest.approx(velocity, abs=0.005)
    assert np.cumsum(acceleration, axis=0) * 0.002 == pytest.approx(velocity, abs=0.02)
    single = [target for target in targets if any(foot.height > 0 for foot in target.feet)]
    assert len(single) * 0.002 == pytest.approx(7 * 0.75 * 0.7, abs=0.02)
    for target in single:
        zmp = target.com - target.acceleration * target.com[2] / 9.81
        stance = min(target.feet, key=lambda foot: foot.height)
        assert abs(complex(*zmp[:2]) - stance.centre) < 0.011
    left, right = targets[-1].feet
    assert complex(*com[-1, :2]) == pytest.approx((left.centre + right.centre) / 2, abs=1e-4)


def test_skipped_packets_do_not_change_the_plan():
    every, few = planner(), planner()
    for time in np.arange(0, 5, 0.004):
        every.plan(time)
    assert few.plan(5.0).com == pytest.approx(every.plan(5.0).com, abs=1e-12)


@both
@pytest.mark.parametrize(("length", "turn"), [(0.3, 0.0), (-0.2, 0.0), (0.0, -0.3), (0.2, 0.3)])
def test_it_walks_turns_and_stops_where_planned(name, length, turn):
    loop = walking(name, steps=5, step_length=length, turn=turn)
    loop.run(7.5)
    goal = sum(cmath.rect(length, turn * (step + 0.5)) for step in range(5))
    assert complex(*loop.model.position[:2]) == pytest.approx(goal, abs=0.1)
    assert heading(loop.model.orientation) == pytest.approx(5 * turn, abs=0.1)
    assert_stands_still(loop.model)


@pytest.mark.parametrize("contact", ["one-step", "exact-search", "gauss-seidel"])
def test_the_humanoid_walks_100_steps(tmp_path, contact):
    loop = walking(scene_file(tmp_path, "humanoid", contact=contact), steps=100)
    loop.run(74.0)
    assert np.linalg.norm(loop.model.position[:2]) == pytest.approx(20.0, rel=0.05)
    assert_stands_still(loop.model)


def test_it_can_be_stopped_and_sent_on_while_it_runs():
    loop = walking("humanoid")
    loop.run(1.0)
    loop.controller.stride = None
    loop.run(6.0)
    assert_stands_still(loop.model)
    stopped_at = loop.model.position[0]
    loop.controller.stride = Stride(-0.2, 0.0)
    loop.run(7.0)
    assert loop.model.position[0] < stopped_at - 0.6
    assert loop.model.position[2] > 0.8


class RoughLoop(Loop):
    """Noisy sensors, commands that come 12 ms late, and 40 ms without a packet three times a second."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.random = np.random.default_rng(0)
        self.in_flight = deque(maxlen=4)

    def exchange(self):
        if self.sim.time % 0.33 > 0.29:
            return
        clean = self.sense()
        noise = {"q": 3e-4, "dq": 0.05, "imu": [0] + [1e-3] * 3 + [0.01] * 3 + [0.1] * 3, "wrench": 3.0}
        noisy = {key: self.random.normal(getattr(clean, key), size) for key, size in noise.items()}
        self.in_flight.append(self.controller.command(dataclasses.replace(clean, **noisy)))
        self.model.command(**self.in_flight[0]._asdict())


@both
def test_it_walks_through_noise_delay_and_lost_packets(tmp_path, name):
    loop = walking(scene_file(tmp_path, name, friction=0.45), RoughLoop, steps=12)
    loop.run(12.0)
    assert loop.model.position[0] == pytest.approx(2.4, rel=0.1)
    assert loop.model.position[2] > 0.85


def test_after_a_reset_it_repeats_its_first_commands():
    loop = walking("humanoid")
    first = loop.sense()
    packets = [first, dataclasses.replace(first, time=1.4)]
    before = [loop.controller.command(packet) for packet in packets]
    loop.controller.command(dataclasses.replace(first, time=9.0))
    after = [loop.controller.command(dataclasses.replace(packet, episode=1)) for packet in packets]
    assert np.array_equal(before, after)
