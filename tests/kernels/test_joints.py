"""Drives, limits, armature, damping and dry friction, against closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from internals import half_changes
from pytest import approx
from scenes import DT, G, each_model, joint, limit, link, random_tree, robot_of, rotor, with_robot


def lift(mass=2.0, extra=""):
    """A carriage on a vertical rail."""
    rail = joint("j", "base", "car", "prismatic", extra=extra or limit())
    return robot_of(link("base"), link("car", mass), rail)


@pytest.mark.parametrize("armature", [0.0, 0.03, {"j": 0.03}])
def test_armature_adds_to_the_inertia(armature):
    sim, model = with_robot(rotor(0.01), {"armature": armature})
    model.command(tau=2)
    sim.step(1000)
    assert model.dq == approx(50 if armature else 200)
    assert model.q == approx(model.dq * (1 + DT) / 2)  # and a continuous joint is not wrapped


def test_the_drive_adds_its_three_terms():
    sim, model = with_robot(rotor(1.0))
    model.q, model.dq = [0.1], [0.2]
    model.command(tau=1, q=0.5, dq=-1, kp=20, kd=3)
    sim.step()
    assert model.tau == approx(1 + 20 * 0.4 + 3 * (-1 - model.dq))
    assert model.dq == approx(0.2 + model.tau * DT)


def step_response(ticks_between_commands):
    sim, model = with_robot(rotor(0.01))
    angles = []
    for tick in range(500):
        if tick % ticks_between_commands == 0:
            model.command(q=1, kp=20, kd=0.5)
        sim.step()
        angles.append(model.q[0])
    return angles


def test_gains_act_on_every_tick_whatever_the_rate_of_commands():
    time, decay, frequency = DT * np.arange(1, 501), 25, math.sqrt(2000 - 25**2)
    swing = np.cos(frequency * time) + decay / frequency * np.sin(frequency * time)
    assert step_response(20) == step_response(1)
    assert step_response(20) == approx(1 - np.exp(-decay * time) * swing, abs=0.015)


def test_stiff_gains_on_a_light_link_are_stable():
    sim, model = with_robot(rotor(1e-6))
    model.command(q=1, kp=5000, kd=50)
    sim.step(1000)
    assert model.q == approx(1)


def test_a_spring_sags_by_its_load():
    sim, model = with_robot(lift(2.0))
    model.command(q=0, kp=1000, kd=100)
    sim.step(3000)
    assert (model.q[0], model.tau[0]) == approx((-2 * G / 1000, 2 * G))


@pytest.mark.parametrize("command", [{"tau": 100}, {"q": 90, "kp": 1e4, "kd": 10}, {"dq": 500, "kd": 1e3}])
def test_a_saturated_drive_delivers_exactly_its_effort(command):
    sim, model = with_robot(rotor(0.1, "revolute", limit(effort=3)))
    model.command(**command)
    sim.step(200)
    assert (model.tau[0], model.dq[0]) == approx((3, 6))


def test_damping_alone_cannot_hold_more_than_the_effort():
    sim, model = with_robot(lift(2.0, limit(effort=5)))
    model.command(kd=1e6)
    sim.step(100)
    assert model.dq == approx((2.5 - G) * 0.1)


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_no_drive_of_a_flailing_tree_exceeds_its_effort(seed):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng, 6, kinds=["revolute"], extra=limit(effort=4))
    (sim, model), (_, twin) = (with_robot(urdf, {"armature": 0.01}) for _ in range(2))
    for _ in range(10):
        count = len(model.q)
        model.command(q=rng.normal(size=count), kp=rng.uniform(0, 100, count), kd=rng.uniform(0, 50, count))
        for _ in range(20):
            twin.q, before = model.q, model.dq
            sim.step()
            twin.dq = before + half_changes(sim)
            free = twin.forward_dynamics(0)
            mobility = np.array([twin.forward_dynamics(unit) - free for unit in np.eye(count)])
            assert np.abs(model.tau).max() <= 4
            assert np.linalg.solve(mobility, (model.dq - before) / DT - free) == approx(model.tau, abs=1e-6)


@each_model
@pytest.mark.parametrize("side", [-1, 1])
def test_a_limit_stops_a_joint_dead_and_lets_it_go(contact, side):
    sim, model = with_robot(rotor(0.01, "revolute", limit(-0.5, 0.5)), contact=contact)
    model.command(tau=50 * side)
    for _ in range(100):
        sim.step()
        assert abs(model.q[0]) < 0.5 + 1e-6
    assert (model.q[0], model.dq[0]) == approx((0.5 * side, 0), abs=1e-6)
    model.command(tau=-0.1 * side)
    sim.step(100)
    assert model.dq == approx(-side, rel=1e-4)


def test_a_joint_that_starts_beyond_its_limit_returns_gently():
    sim, model = with_robot(rotor(0.01, "revolute", limit(-0.5, 0.5)))
    model.command(kd=0.5)
    model.q = [0.8]
    for _ in range(600):
        sim.step()
        assert abs(model.dq[0]) < 1.001
    assert model.q == approx(0.5, abs=0.02)


def test_viscous_damping_decays_exponentially():
    sim, model = with_robot(rotor(0.1, extra='<dynamics damping="0.2"/>'))
    model.dq = [10]
    sim.step(1000)
    assert model.dq == approx(10 * math.exp(-2), rel=0.003)
    assert model.tau == 0  # it is no part of the drive


@each_model
def test_dry_friction_holds_slips_and_stops(contact):
    sim, model = with_robot(rotor(0.1, extra='<dynamics friction="0.5"/>'), contact=contact)
    model.command(tau=0.499)
    sim.step(10_000)
    assert model.q == approx(0, abs=1e-6)
    model.command(tau=-0.7)
    sim.step(1000)
    assert model.dq == approx(-2)
    model.command()
    sim.step(1000)
    assert model.dq == approx(0, abs=1e-8)
    assert model.q == approx(-1 - 0.4, abs=1e-3)


@pytest.mark.parametrize(("gains", "sag"), [((1000, 100), 2 * G / 1000), ((0, 0), G * 2 * (2 + DT) / 2)])
def test_a_joint_left_out_is_held_where_it_stood_or_is_passive(gains, sag):
    rail, axle = joint("rail", "base", "car", "prismatic", extra=limit()), joint("axle", "car", "wheel")
    urdf = robot_of(link("base"), link("car"), link("wheel"), rail, axle)
    keys = {"joints": ["axle"], "pose": {"rail": 0.3}, "hold_kp": gains[0], "hold_kd": gains[1]}
    sim, model = with_robot(urdf, {**keys, "imu": [{"name": "imu", "link": "car"}]})
    assert model.joint_names == ["axle"]
    model.command(tau=0.01)
    speed = height = 0.0
    for _ in range(2000):
        sim.step()
        speed += (model.imu("imu").accel[2] - G) * DT
        height += speed * DT
    assert height == approx(-sag)
    assert model.dq == approx(2)
