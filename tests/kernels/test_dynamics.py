"""The articulated-body algorithm and the Delassus matrix, against Pinocchio."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from internals import delassus_of
from oracle import Oracle, speeds
from pytest import approx
from scenes import DT, limit, random_orientation, random_tree, rotor, with_g1, with_robot

seeds = st.integers(0, 2**32)


def scramble(model, rng, floating=True):
    model.q, model.dq = rng.uniform(-1, 1, len(model.q)), rng.normal(0, 2, len(model.q))
    model.orientation = random_orientation(rng)
    if floating:
        model.velocity, model.angular_velocity = rng.normal(0, 2, (2, 3))


def assert_close(ours, theirs, tolerance=1e-10):
    assert np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max()


@pytest.mark.parametrize("file", ["g1_12dof.urdf", "g1_29dof_rev_1_0.urdf"])
@pytest.mark.parametrize("base", ["fixed", "floating"])
def test_the_g1_accelerates_as_pinocchio_says(unitree, file, base):
    _, g1 = with_g1(unitree, file, {"base": base})
    oracle = Oracle((unitree / "g1" / file).read_text(), g1, base == "floating", armature=0.01)
    rng = np.random.default_rng(0)
    for _ in range(20):
        scramble(g1, rng, base == "floating")
        oracle.update()
        tau = rng.normal(0, 10, len(g1.q))
        assert_close(g1.forward_dynamics(tau), oracle.joint_accelerations(tau))


@settings(max_examples=40)
@given(st.floats(-7, 7) | st.floats(-1e7, 1e7))
def test_a_joint_turns_by_its_angle_however_far_it_has_gone(angle):
    _, wheel = with_robot(rotor(), {"imu": [{"name": "imu", "link": "wheel"}]})
    wheel.q = angle
    w, _, _, z = wheel.imu("imu").orientation
    turned = [w * w - z * z, 2 * w * z]
    assert turned == approx([np.cos(angle), np.sin(angle)], abs=2e-15 + 2 * np.spacing(abs(angle)), rel=0)


@settings(max_examples=40)
@given(seeds, st.integers(2, 25), st.booleans(), st.sampled_from([0.0, 0.03]))
def test_random_trees_accelerate_as_pinocchio_says(seed, count, floating, armature):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng, count)
    sim, model = with_robot(urdf, {"base": "floating" if floating else "fixed", "armature": armature})
    scramble(model, rng, floating)
    oracle, tau = Oracle(urdf, model, floating, armature), rng.normal(0, 3, len(model.q))
    assert_close(model.forward_dynamics(tau), oracle.joint_accelerations(tau))
    model.command(tau=tau)
    sim.step()
    assert_close((speeds(model, floating) - oracle.speeds) / DT, oracle.accelerations(tau))


def test_precision_does_not_fade_far_from_the_origin():
    rng = np.random.default_rng(1)
    _, model = with_robot(random_tree(rng, 12), {"base": "floating"})
    scramble(model, rng)
    near = model.forward_dynamics(1.0)
    model.position = [1e6, -1e6, 1e3]
    assert_close(model.forward_dynamics(1.0), near)


def assert_delassus_agrees(sim, model, oracle):
    sim.step()
    ours = delassus_of(sim)
    blocks = [
        oracle.jacobian(name, oracle.frame(name)[1] + at)
        for name, at in zip(ours.links, ours.origins, strict=True)
    ]
    jacobian = np.vstack([*blocks, np.eye(len(oracle.speeds))[6:][ours.joints]])
    assert_close(ours.matrix, jacobian @ np.linalg.solve(oracle.mass_matrix, jacobian.T))
    return ours


@settings(max_examples=20)
@given(seeds, st.integers(3, 8))
def test_the_delassus_matrix_of_a_random_tree(seed, count):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng, count, shapes=True, extra=limit() + '<dynamics friction="0.1"/>')
    sim, model = with_robot(urdf, {"base": "floating", "armature": 0.02}, ground={})
    scramble(model, rng)
    model.position = [3, -2, -0.1]  # half buried, so that several links touch
    ours = assert_delassus_agrees(sim, model, Oracle(urdf, model, armature=0.02))
    assert ours.links and len(ours.joints) == len(model.q)


def test_the_delassus_matrix_of_the_g1_with_an_elbow_on_its_limit(unitree):
    sim, g1 = with_g1(unitree, robot={"position": [0, 0, 0.79]}, ground={})
    elbow = g1.joint_names.index("left_elbow_joint")
    g1.q = np.eye(29)[elbow] * g1.upper
    oracle = Oracle((unitree / "g1" / "g1_29dof_rev_1_0.urdf").read_text(), g1, armature=0.01)
    ours = assert_delassus_agrees(sim, g1, oracle)
    assert (ours.links, ours.joints) == (["left_ankle_roll_link", "right_ankle_roll_link"], [elbow])


def test_a_tumbling_body_keeps_its_energy_and_angular_momentum():
    urdf = random_tree(np.random.default_rng(2), 1)
    sim, model = with_robot(urdf, {"base": "floating", "angular_velocity": [3, 5, -4]}, gravity=[0, 0, 0])
    oracle = Oracle(urdf, model)

    def invariants():
        oracle.update()
        momentum = oracle.mass_matrix @ oracle.speeds
        return oracle.kinetic_energy(oracle.speeds), momentum[3:] + np.cross(model.position, momentum[:3])

    energy, spin = invariants()
    sim.step(5000)
    assert invariants()[0] == approx(energy, rel=0.01)
    assert invariants()[1] == approx(spin, abs=0.02 * np.linalg.norm(spin))
