"""Any kp is stable, and ordinary gains keep the plain law."""

import math

import numpy as np
import pytest
from pytest import approx
from scenes import (
    DT,
    G,
    each_rigid_model,
    joint,
    limit,
    link,
    random_tree,
    robot_of,
    rotor,
    shape,
    with_robot,
)


@pytest.mark.parametrize("effort", [1e9, 10, 0.5])
@pytest.mark.parametrize(("kp", "kd"), [(1e5, 20), (1e5, 0), (5e3, 0.1), (1e9, 20)])
def test_a_light_link_settles_under_any_gain(kp, kd, effort):
    sim, wheel = with_robot(rotor(1e-3, "revolute", limit(effort=effort)))
    wheel.command(q=0.1, kp=kp, kd=kd)
    sim.step(3000)
    for _ in range(5):
        sim.step()
        assert (wheel.q, wheel.dq, wheel.tau) == (approx([0.1]), approx([0], abs=1e-7), approx([0], abs=1e-6))


def test_a_stiff_drive_sags_and_follows_as_its_gains_say():
    sim, wheel = with_robot(rotor(1e-3))
    for tick in range(200):
        wheel.command(tau=5, q=2 * tick * DT, dq=2, kp=1e5, kd=20)
        sim.step()
    assert wheel.q - 2 * sim.time == approx([5 / 1e5])


@pytest.mark.parametrize("rate", [10, 100, 300])
def test_ringing_that_the_tick_resolves_is_not_damped(rate):
    sim, wheel = with_robot(rotor(0.01), {"pose": {"j": 0.1}})
    wheel.command(q=0, kp=0.01 * rate**2)
    angles = np.array([(sim.step(), wheel.q[0])[1] for _ in range(3000)])
    assert np.abs(angles[-700:]).max() == approx(0.1, rel=0.02)
    crossings = np.flatnonzero(np.diff(np.sign(angles)))
    assert math.pi / (np.diff(crossings).mean() * DT) == approx(rate, rel=0.02)


@pytest.mark.parametrize("effort", [1e9, 150])
@pytest.mark.parametrize("seed", range(12))
def test_random_arms_come_to_rest_at_their_targets(seed, effort):
    rng = np.random.default_rng(seed)
    sim, arm = with_robot(random_tree(rng, 8, kinds=("revolute",), extra=limit(effort=effort)))
    target, kp = rng.uniform(-0.1, 0.1, 7), 10 ** rng.uniform(5, 7)
    arm.command(q=target, kp=kp, kd=20)
    sim.step(5000)
    assert arm.dq == approx(np.zeros(7), abs=1e-6)
    assert arm.tau == approx(kp * (target - arm.q), abs=1e-3)
    assert arm.forward_dynamics(arm.tau) == approx(np.zeros(7), abs=1e-2)


@each_rigid_model
def test_a_stiff_finger_presses_on_the_floor_with_its_effort(contact):
    finger = link("finger", 0.01, (1e-6,) * 3, shapes=shape('<sphere radius="0.01"/>'))
    slide = joint("j", "base", "finger", "prismatic", xyz=(0, 0, 0.011), extra=limit(effort=20))
    sim, robot = with_robot(robot_of(link("base"), finger, slide), ground={}, contact=contact)
    robot.command(q=-0.02, kp=1e6, kd=20)
    sim.step(2000)
    for _ in range(5):
        sim.step()
        assert robot.contact_force[2] == approx(20 + 0.01 * G, rel=1e-4)
