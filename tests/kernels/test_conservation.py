"""Spinning and swinging trees keep their energy and momentum, as Pinocchio measures them."""

from pathlib import Path

import numpy as np
import pytest
from oracle import Oracle
from pytest import approx
from scenes import G, each_model, joint, link, random_tree, robot_of, shape, with_robot

from rtsim.scene.builtin import builtin_folder

CASES = Path(__file__).with_name("cases")
GIMBAL = (CASES / "gimbal.urdf").read_text()
WEIGHTLESS = {"gravity": [0, 0, 0]}


def invariants(oracle, model):
    """The kinetic energy, the momentum, and the angular momentum about the centre of mass."""
    oracle.update()
    momentum = oracle.mass_matrix @ oracle.speeds
    spin = momentum[3:6] + np.cross(model.position - oracle.center_of_mass, momentum[:3])
    return oracle.kinetic_energy(oracle.speeds), momentum[:3], spin


def assert_conserves(sim, model, urdf, seconds, armature=0.0):
    oracle = Oracle(urdf, model, armature=armature)
    energy, momentum, spin = invariants(oracle, model)
    for _ in range(seconds):
        sim.step(1000)
        now = invariants(oracle, model)
        assert now[0] == approx(energy, rel=0.01)
        assert np.linalg.norm(now[1] - momentum) < 0.01 * np.sqrt(2 * energy * model.mass)
        assert np.linalg.norm(now[2] - spin) < 0.01 * np.linalg.norm(spin)


@pytest.mark.parametrize("speed", [314, 1000, 2000])
def test_a_flywheel_in_a_damped_gimbal_spins_on(speed):
    sim, gimbal = with_robot(GIMBAL)
    gimbal.dq = [0.1, 0, speed]
    sim.step(1000 if speed < 500 else 5000)
    assert gimbal.dq == approx([0, 0, speed], abs=0.01)


def test_an_undamped_gimbal_keeps_its_wobble():
    sim, gimbal = with_robot(GIMBAL.replace('damping="0.01"', 'damping="0"'))
    gimbal.dq = [0.1, 0, 314]
    sim.step(10_000)
    assert 7e-4 * gimbal.dq[0] ** 2 + 6e-4 * gimbal.dq[1] ** 2 == approx(7e-4 * 0.1**2, rel=0.01)


@each_model
def test_the_flywheel_spins_on_while_its_stand_rests_on_the_floor(contact):
    stand = link("base", 2.0, shapes=shape('<box size="0.2 0.2 0.1"/>'))
    urdf = GIMBAL.replace('<link name="base"/>', stand)
    sim, gimbal = with_robot(urdf, {"base": "floating", "position": [0, 0, 0.05]}, ground={}, contact=contact)
    gimbal.dq = [0.1, 0, 314]
    sim.step(2000)
    assert gimbal.dq == approx([0, 0, 314], abs=0.01)


def test_a_tumbling_baton_keeps_its_energy():
    urdf = (CASES / "baton.urdf").read_text()
    sim, baton = with_robot(urdf, {"base": "floating", "angular_velocity": [10, 30, 20]}, **WEIGHTLESS)
    baton.command(q=0, kp=1, kd=0.1)
    oracle = Oracle(urdf, baton)
    energy = invariants(oracle, baton)[0]
    sim.step(10_000)
    assert invariants(oracle, baton)[0] == approx(energy, rel=0.01)


@pytest.mark.parametrize("length", [0.3, 1.0])
def test_a_double_pendulum_swings_on_for_a_minute(length):
    rod = {"moments": (length**2 / 12, length**2 / 12, 1e-4), "center": (0, 0, -length / 2)}
    urdf = robot_of(
        *(link("base"), link("upper", **rod), link("lower", **rod)),
        joint("shoulder", "base", "upper", axis=(0, 1, 0)),
        joint("elbow", "upper", "lower", axis=(0, 1, 0), xyz=(0, 0, -length)),
    )
    sim, pendulum = with_robot(urdf, {"pose": {"shoulder": 2.0}})
    oracle = Oracle(urdf, pendulum, floating=False)

    def energy():
        """Positions are half a tick ahead of speeds, so the speeds before and after them are averaged."""
        oracle.update()
        sim.step()
        height = oracle.center_of_mass[2] + length
        return oracle.kinetic_energy((oracle.speeds + pendulum.dq) / 2) + 2 * G * height

    start = energy()
    sim.step(60_000)
    assert energy() == approx(start, rel=0.01)


def test_a_limp_quadruped_tumbles_on():
    urdf = (builtin_folder() / "quadruped.urdf").read_text()
    urdf = urdf.replace('"revolute"', '"continuous"').replace("<dynamics", "<no_dynamics")
    sim, robot = with_robot(urdf, {"base": "floating", "angular_velocity": [3, 3, 2.6]}, **WEIGHTLESS)
    assert_conserves(sim, robot, urdf, 10)


@pytest.mark.parametrize("seed", range(8))
def test_random_trees_tumble_on(seed):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng, 2 + seed, kinds=("continuous", "fixed"))
    sim, model = with_robot(urdf, {"base": "floating"}, **WEIGHTLESS)
    model.angular_velocity, model.dq = rng.normal(0, 3, 3), rng.normal(0, 2, len(model.dq))
    assert_conserves(sim, model, urdf, 10)
