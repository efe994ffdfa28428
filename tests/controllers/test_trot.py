"""The quadruped's trot, against the simulator in one process."""

import math
from dataclasses import replace

import numpy as np
import pytest
from controller_helpers import heading, made_up_robot
from in_process import Loop

import rtsim
from rtsim.controllers.trot import Config, Trot


def trotting(period=0.004, **settings):
    return Loop("quadruped", lambda robot: Trot(Config(**settings), robot), period)


def tilt(model):
    return 2 * math.hypot(*model.orientation[1:3])


def assert_stands(loop):
    before = loop.model.q
    loop.run(0.3)
    assert loop.model.q == pytest.approx(before, abs=0.02)
    assert loop.model.position[2] == pytest.approx(0.329, abs=0.005)
    assert tilt(loop.model) < 0.02


@pytest.mark.parametrize("velocity", [(0.5, 0, 0), (1.0, 0, 0), (-0.6, 0.3, 0)])
def test_it_goes_as_far_as_asked_and_stops(velocity):
    loop = trotting(velocity=velocity, duration=3.0)
    assert max(tilt(loop.model) for _ in loop.ticks(5.0)) < 0.2
    assert loop.model.position[:2] == pytest.approx(3.0 * np.array(velocity[:2]), abs=0.2)
    assert heading(loop.model.orientation) == pytest.approx(0, abs=0.05)
    assert_stands(loop)


def test_diagonal_legs_swing_together():
    loop = trotting()
    loop.run(1.0)
    knees = np.array([loop.model.q[2::3] for _ in loop.ticks(0.8)])
    lifted = {tuple(np.flatnonzero(row)) for row in knees < -1.85}
    assert {(0, 3), (1, 2)} <= lifted  # front left with rear right, and front right with rear left
    assert lifted <= {(0, 3), (1, 2), (0,), (1,), (2,), (3,), ()}


def test_it_is_steered_round_half_a_circle_at_a_slow_period():
    loop = trotting(period=0.01, velocity=(0, 0, 0))
    assert_stands(loop)
    loop.controller.velocity = (0.5, 0.0, 1.0)
    loop.run(math.pi)
    loop.controller.velocity = (0.0, 0.0, 0.0)
    loop.run(1.5)
    assert abs(heading(loop.model.orientation)) == pytest.approx(math.pi, abs=0.08)
    assert loop.model.position[:2] == pytest.approx([0.0, 1.0], abs=0.15)
    assert_stands(loop)


def test_it_takes_a_shove_from_the_side():
    loop = trotting()
    loop.run(1.0)
    loop.model.velocity = loop.model.velocity + np.array([0, 0.6, 0])
    loop.run(2.0)
    assert tilt(loop.model) < 0.1
    assert loop.model.position[0] > 1.1


def test_it_starts_from_the_measured_pose_and_gives_up_on_its_back():
    loop = trotting()
    crouched = replace(loop.sense(), q=np.tile([0.1, 1.2, -2.4], 4))
    assert loop.controller.command(crouched).q == pytest.approx(crouched.q)
    later = loop.controller.command(replace(crouched, time=0.1))
    assert later.q == pytest.approx(crouched.q, abs=0.01)
    upside_down = loop.controller.command(replace(crouched, time=0.2, imu=np.eye(10)[1:2]))
    assert not upside_down.kp.any() and not upside_down.tau.any() and upside_down.kd.all()


def test_another_robot_is_refused():
    with pytest.raises(rtsim.Error, match="no joint named FL_hip_joint"):
        Trot(Config(), made_up_robot(["elbow"]))
