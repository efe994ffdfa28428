"""A model whose state is assigned reads, and goes on, as a fresh one does."""

import numpy as np
from pytest import approx
from scenes import BALL, G, each_model, joint, limit, link, robot_of, shape, with_robot

from rtsim.sim.model import STATE

BOX = shape('<box size="0.2 0.2 0.2"/>')
URDF = robot_of(
    link("body", shapes=BOX),
    link("arm", center=(0.05, 0, 0)),
    joint("j", "body", "arm", "revolute", (0, 1, 0), extra=limit(-0.01, 0.01)),
)
ROBOT = {
    "base": "floating",
    "position": [0, 0, 1],
    "imu": [{"name": "imu", "link": "body", "rate": 100}],
    "force_sensor": [{"name": "arm", "link": "arm"}],
    "drive": [{"lag": 0.01}],
}


def readings(robot):
    return np.concatenate([robot.contact_force, *robot.imu("imu"), robot.wrench("arm"), robot.tau, robot.dq])


def run(sim, robot):
    return np.array([readings(robot), *((sim.step(), readings(robot))[1] for _ in range(30))])


@each_model
def test_a_robot_that_is_put_back_at_its_landing_starts_afresh(contact):
    sim, robot = with_robot(URDF, ROBOT, ground={}, contact=contact)
    robot.command(tau=0.1)
    start = {name: getattr(robot, name) for name in STATE}
    fresh = run(sim, robot)
    while robot.contact_force[2] < 10 * G:
        sim.step()
    for name, value in start.items():
        setattr(robot, name, value)
    assert run(sim, robot) == approx(fresh, abs=1e-9)


def test_moving_one_model_leaves_the_forces_on_another():
    sim, robot = with_robot(URDF, ROBOT, ground={}, object=[{**BALL, "name": "ball", "position": [2, 0, 1]}])
    while robot.contact_force[2] < 10 * G:
        sim.step()
    force, wrench = robot.contact_force, robot.wrench("arm")
    sim["ball"].position = [3, 0, 1]
    assert np.array_equal(robot.contact_force, force) and np.array_equal(robot.wrench("arm"), wrench)
