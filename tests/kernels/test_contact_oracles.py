"""Rigid contact against dense solves on Pinocchio's mass matrix and Jacobians."""

import re

import numpy as np
import pytest
from controller_helpers import ROBOTS
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from oracle import Oracle, speeds
from pytest import approx
from scenes import DT, G, each_rigid_model, random_tree, shape, with_robot
from scipy.optimize import nnls

import rtsim

CONVERGED = {"gauss-seidel": {"sweeps": 100_000, "tolerance": 1e-11}}
RADIUS = 0.01
FEET = ["left_foot", "right_foot"]


@each_rigid_model
@pytest.mark.parametrize("name", ["biped", "humanoid"])
def test_sticking_feet_get_the_forces_of_the_constrained_solve(contact, name):
    built_in = rtsim.Simulation.from_file(name)[name]
    urdf = re.sub(r"<dynamics[^>]*>", "", (ROBOTS / f"{name}.urdf").read_text())
    keys = {"base": "floating", "position": built_in.position, "armature": 0.02}
    keys["force_sensor"] = [{"name": foot, "link": foot} for foot in FEET]
    sim, robot = with_robot(urdf, keys, ground={}, contact=contact, **CONVERGED)
    robot.q = built_in.q
    robot.command(q=built_in.q, kp=2000, kd=50)
    sim.step(200)

    rng = np.random.default_rng(0)
    in_arm = np.array([bool(re.search("shoulder|elbow|wrist", joint)) for joint in robot.joint_names])
    robot.velocity = robot.angular_velocity = [0, 0, 0]
    robot.dq = in_arm * rng.normal(0, 2, len(in_arm))  # the legs are still, so the Jacobians have no rate
    tau = robot.tau + rng.normal(0, 0.5, len(in_arm))
    oracle = Oracle(urdf, robot, armature=0.02)
    mass = oracle.mass_matrix
    jacobian = np.vstack([oracle.jacobian(foot, oracle.frame(foot)[1]) for foot in FEET])
    system = np.block([[mass, -jacobian.T], [jacobian, np.zeros((12, 12))]])
    solution = np.linalg.solve(system, np.concatenate([mass @ oracle.accelerations(tau), np.zeros(12)]))
    accelerations, wrenches = solution[:-12], solution[-12:].reshape(2, 6)

    robot.command(tau=tau)
    sim.step()
    assert (speeds(robot) - oracle.speeds) / DT == approx(accelerations, abs=0.02)
    assert robot.contact_force == approx(wrenches[:, 3:].sum(axis=0), abs=0.02)
    assert robot.wrench(FEET[0])[:3] - robot.wrench(FEET[1])[:3] == approx(
        wrenches[0, 3:] - wrenches[1, 3:], abs=0.05
    )
    assert abs(robot.contact_force[2] - robot.mass * G) > 0.5  # it was no mere equilibrium


def tree_about_to_land(rng, points, contact, ground):
    """A random tree with small balls that all just touch, and the Jacobians of their lowest points."""
    urdf = random_tree(rng, 5, kinds=["revolute", "prismatic"])
    keys = {"base": "floating", "position": [0, 0, 0.3], "armature": 0.01}
    bare = Oracle(urdf, with_robot(urdf, keys)[1])
    feet = [(f"l{rng.integers(5)}", np.array([*rng.normal(0, 0.2, 2), 0])) for _ in range(points)]
    for name, point in feet:
        rotation, position = bare.frame(name)
        ball = shape(
            f'<sphere radius="{RADIUS}"/>', rotation.T @ (point + np.array([0, 0, RADIUS]) - position)
        )
        urdf = urdf.replace(f'<link name="{name}">', f'<link name="{name}">{ball}')
    # So short a tick is an instant.
    sim, model = with_robot(urdf, keys, ground=ground, contact=contact, dt=1e-6, **CONVERGED)
    model.velocity, model.angular_velocity = [*rng.normal(0, 0.2, 2), -2], rng.normal(0, 1, 3)
    model.dq = rng.normal(0, 0.3, 4)
    oracle = Oracle(urdf, model, armature=0.01)
    return sim, model, oracle, np.array([oracle.jacobian(*foot)[3:] for foot in feet])


@each_rigid_model
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32))
def test_an_inelastic_impact_loses_the_energy_of_the_contact_inertia(contact, seed):
    sim, model, oracle, [jacobian] = tree_about_to_land(
        np.random.default_rng(seed), 1, contact, {"friction": 10}
    )
    inertia = np.linalg.inv(jacobian @ np.linalg.solve(oracle.mass_matrix, jacobian.T))
    velocity = jacobian @ oracle.speeds
    impulse = -inertia @ velocity
    assume(np.hypot(*impulse[:2]) < 9 * impulse[2] and velocity[2] < 0)
    sim.step()
    lost = oracle.kinetic_energy(oracle.speeds) - oracle.kinetic_energy(speeds(model))
    assert lost == approx(0.5 * velocity @ inertia @ velocity, rel=1e-3)
    assert model.contact_force * sim.dt == approx(impulse, abs=1e-3 * np.linalg.norm(impulse))


@each_rigid_model
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), points=st.integers(2, 6), restitution=st.sampled_from([0, 0.3, 0.8, 1]))
def test_simultaneous_impacts_solve_the_complementarity_problem(contact, seed, points, restitution):
    ground = {"friction": 0, "restitution": restitution}
    sim, model, oracle, jacobians = tree_about_to_land(np.random.default_rng(seed), points, contact, ground)
    normals = jacobians[:, 2]
    assume((normals @ oracle.speeds < -0.1).all())
    # 0 <= f, J M⁻¹ Jᵀ f + (1 + e) J v >= 0 and their product zero: the optimum of this least-squares problem.
    factor = np.linalg.cholesky(oracle.mass_matrix)
    impulses, _ = nnls(np.linalg.solve(factor, normals.T), -(1 + restitution) * factor.T @ oracle.speeds)
    sim.step()
    expected = oracle.speeds + np.linalg.solve(oracle.mass_matrix, normals.T @ impulses)
    assert speeds(model) == approx(expected, abs=2e-3)
