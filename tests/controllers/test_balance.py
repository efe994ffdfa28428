"""The model and the stabiliser, and the two controllers that stay in one place: squat and jump."""

import dataclasses

import numpy as np
import pinocchio
import pytest
from controller_helpers import ROBOTS, assert_stands_still, made_up_robot, scene_file
from in_process import Loop
from scipy.spatial.transform import Rotation

import rtsim
from rtsim.controllers import jump, squat, stabiliser
from rtsim.controllers.body import ANKLE, Body

both = pytest.mark.parametrize("name", ["humanoid", "biped"])


def squatting(name, **settings):
    return Loop(name, lambda robot: squat.Squat(squat.Config(**settings), robot))


@both
def test_the_model_agrees_with_pinocchio_whatever_the_joint_order(name):
    oracle = pinocchio.buildModelFromUrdf(str(ROBOTS / f"{name}.urdf"), pinocchio.JointModelFreeFlyer())
    data = oracle.createData()
    body = Body(made_up_robot(list(oracle.names[2:])[::-1]))
    random = np.random.default_rng(1)
    q, pelvis = body.standing_pose.copy(), Rotation.random(None, random)
    q[body.legs] = random.uniform(-1, 1, (2, 6))
    posture = body.posture(q[body.legs], pelvis.as_matrix())

    state = np.concatenate([np.zeros(3), pelvis.as_quat(), q[::-1]])
    assert posture.com == pytest.approx(pinocchio.centerOfMass(oracle, data, state), abs=1e-12)
    ankle = data.oMi[oracle.getJointId("right_ankle_roll")].translation
    assert posture.origins[1, ANKLE] == pytest.approx(ankle, abs=1e-12)
    weight = pinocchio.computeGeneralizedGravity(oracle, data, state)[6:][::-1]
    assert np.cross(posture.axes, posture.moments)[..., 2] * 9.81 == pytest.approx(weight[body.legs])


def test_inverse_kinematics_puts_level_feet_where_they_are_wanted():
    body = squatting("humanoid").controller.body
    ankles, yaws = np.array([[0.15, 0.2, -0.7], [-0.2, -0.05, -0.6]]), np.array([0.3, -0.5])
    posture = body.posture(body.leg_angles(ankles, yaws), np.eye(3))
    assert posture.origins[:, ANKLE] == pytest.approx(ankles)
    assert posture.axes[:, 5] == pytest.approx(np.c_[np.cos(yaws), np.sin(yaws), [0, 0]])
    assert np.isfinite(body.leg_angles(10 * ankles, yaws)).all()


def test_what_the_robot_lacks_is_named():
    robot = squatting("humanoid").robot
    for changes, message in [
        ({"joints": [j for j in robot.joints if j != "left_knee"]}, "no joint named left_knee;"),
        ({"joints": ["shoulder"]}, "for the built-in humanoid or biped"),
        ({"joints": [*robot.joints, "tail"]}, "humanoid has no joint named tail"),
        ({"imus": []}, "has no IMU"),
        ({"force_sensors": ["left_foot"]}, "no force sensor named right_foot"),
    ]:
        with pytest.raises(rtsim.Error, match=message):
            squat.Squat(squat.Config(), dataclasses.replace(robot, **changes))


@both
def test_it_squats_and_shifts_its_weight_to_each_foot(name):
    loop = squatting(name, rounds=1)
    model = loop.model
    heights, loads = zip(
        *[(model.position[2], model.wrench("left_foot")[2]) for _ in loop.ticks(9.0)], strict=True
    )
    assert 0.15 < max(heights) - min(heights) < 0.2
    shares = np.array(loads[3000:]) / (model.mass * 9.81)
    assert shares.min() < 0.2 and shares.max() > 0.8
    assert_stands_still(model)


def test_fast_squats_load_the_floor_as_planned():
    loop = squatting("humanoid", squat_times=[1.25, 1.0], sway=0.0, rounds=1)
    lift = np.array([loop.model.contact_force[2] / loop.model.mass - 9.81 for _ in loop.ticks(4.0)])
    peak = 10 / np.sqrt(3) * 0.15 / 0.5**2  # of a minimum-jerk move, 0.15 m in 0.5 s
    smooth = lift[400:].reshape(-1, 20).mean(axis=1)
    assert (smooth.min(), smooth.max()) == pytest.approx((-peak, peak), rel=0.15)
    assert_stands_still(loop.model)


def test_a_full_sway_puts_the_weight_on_one_foot():
    loop = squatting("humanoid", squat_times=[], sway=0.1, sway_time=2.0)
    loop.run(3.2)
    assert loop.model.wrench("left_foot")[2] > 0.9 * loop.model.mass * 9.81


def shove(velocity):
    """Stand, take a push at the pelvis that lasts 0.1 s, and go on for 4 s."""
    loop = squatting("humanoid", rounds=0)
    loop.run(0.5)
    for _ in loop.ticks(0.1):
        loop.model.velocity = loop.model.velocity + np.array(velocity) / 100
    loop.run(4.0)
    return loop


@pytest.mark.parametrize("velocity", [(0.25, 0, 0), (-0.25, 0, 0), (0, 0.35, 0)])
def test_it_recovers_from_a_push(velocity):
    assert_stands_still(shove(velocity).model)


def test_without_the_stabiliser_the_same_push_fells_it(monkeypatch):
    monkeypatch.setattr(stabiliser, "CAPTURE_GAIN", 0.0)
    assert shove((0.25, 0, 0)).model.position[2] < 0.5


def test_once_fallen_it_only_damps():
    loop = shove((2.0, 0, 0))
    command = loop.controller.command(loop.sense())
    assert not command.kp.any() and not command.tau.any() and command.kd.all()


def test_it_starts_gently_from_straight_legs_and_raised_arms():
    loop = squatting("humanoid", rounds=0)
    loop.model.q = np.array([-1.0 * ("shoulder_pitch" in joint) for joint in loop.robot.joints])
    loop.model.position = np.array([0, 0, 0.91])
    assert loop.controller.command(loop.sense()).q == pytest.approx(loop.model.q)
    assert max(np.abs(loop.model.dq).max() for _ in loop.ticks(4.0)) < 1.5
    assert_stands_still(loop.model)


def assert_jumps(scene, height, jumps=1):
    loop = Loop(scene, lambda robot: jump.Jump(jump.Config(height=height, jumps=jumps), robot))
    airborne = sum(loop.model.contact_force[2] == 0 for _ in loop.ticks(1.5 + 3.5 * jumps)) * loop.sim.dt
    assert airborne == pytest.approx(jumps * np.sqrt(8 * height / 9.81), rel=0.25)
    assert_stands_still(loop.model)


@pytest.mark.parametrize("vertices", [4, 5, 8, 16, 64])
def test_it_jumps_and_lands_on_any_sole(tmp_path, vertices):
    assert_jumps(scene_file(tmp_path, "humanoid", vertices=vertices), jump.Config().height)


@both
def test_it_makes_its_highest_jump_twice(name):
    assert_jumps(name, 0.15, jumps=2)
