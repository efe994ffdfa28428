"""The keyframe controller and its model, away from any object."""

from dataclasses import replace

import msgspec
import numpy as np
import pinocchio
import pytest
from controller_helpers import ROBOTS, made_up_robot
from in_process import Loop
from scipy.spatial.transform import Rotation

import rtsim
from rtsim import controllers
from rtsim.controllers.keyframes import Config, Keyframes
from rtsim.controllers.linkage import Linkage


def playing(keyframes, robot="humanoid"):
    config = msgspec.toml.decode(f'robot = "{robot}"\nkeyframe = [{keyframes}]', type=Config)
    return Loop(robot, lambda description: Keyframes(config, description))


class Oracle:
    """Pinocchio on a built-in robot whose root is at the origin."""

    def __init__(self, name, joints, q):
        self.model = pinocchio.buildModelFromUrdf(str(ROBOTS / f"{name}.urdf"))
        self.data = self.model.createData()
        self.order = [self.model.getJointId(joint) - 1 for joint in joints]
        self.q = np.zeros(self.model.nq)
        self.q[self.order] = q
        pinocchio.framesForwardKinematics(self.model, self.data, self.q)

    def frame(self, link):
        return self.data.oMf[self.model.getFrameId(link, pinocchio.BODY)]


@pytest.mark.parametrize("name", ["humanoid", "quadruped", "arm"])
def test_the_linkage_agrees_with_pinocchio(name):
    model = Linkage(name)
    q = np.random.default_rng(0).uniform(model.lower, model.upper)
    oracle, placement = Oracle(name, model.joints, q), model.place(np.zeros(3), np.eye(3), q)
    for index, link in enumerate(model.links):
        assert placement.origins[index] == pytest.approx(oracle.frame(link).translation)
        assert placement.rotations[index] == pytest.approx(oracle.frame(link).rotation)
    holding = 9.81 * model.masses @ model.jacobians(placement)[0][:, 6:, 2]
    expected = pinocchio.computeGeneralizedGravity(oracle.model, oracle.data, oracle.q)[oracle.order]
    assert holding == pytest.approx(expected, abs=1e-9)
    assert model.joints == rtsim.Simulation.from_file(name)[name].joint_names


def test_the_arm_puts_its_tool_where_a_keyframe_says():
    loop = playing("{ time = 1.5, at.tool = [0.4, 0.3, 0.5], turn.tool = [0.3, 2.0, 0.5] }", "arm")
    loop.run(2.0)
    tool = Oracle("arm", loop.model.joint_names, loop.model.q).frame("tool")
    assert tool.translation == pytest.approx([0.4, 0.3, 0.5], abs=1e-3)
    assert tool.rotation == pytest.approx(Rotation.from_euler("xyz", [0.3, 2.0, 0.5]).as_matrix(), abs=2e-3)


def test_the_humanoid_steps_and_reaches_with_its_weight_where_a_keyframe_says():
    loop = playing("""
        { time = 1.0, height = 0.82, over = [0.03, -0.09] },
        { time = 0.8, at.left_foot = [0.2, 0.12, 0.02] },
        { time = 1.2, over = [0.115, 0.01], at.hands = [0.45, 0.25, 1.1] },
    """)
    loop.run(3.8)
    model = loop.model
    oracle = Oracle("humanoid", model.joint_names, model.q)
    root = Rotation.from_quat(model.orientation, scalar_first=True)
    for link, centre, wanted in [
        ("left_foot", (0.03, 0, -0.05), (0.2, 0.12, 0.02)),
        ("right_foot", (0.03, 0, -0.05), (0.03, -0.1, 0.02)),
        ("right_hand", (0, 0, -0.09), (0.45, -0.25, 1.1)),
    ]:
        place = model.position + root.apply(oracle.frame(link).act(np.array(centre)))
        assert place == pytest.approx(wanted, abs=3e-3)
    assert model.wrench("left_foot")[2] == pytest.approx(model.wrench("right_foot")[2], abs=25)


def test_it_starts_from_the_measured_pose_whatever_the_order_of_joints():
    loop = playing("{ time = 0.5, pose.elbow = 1.4 }", "arm")
    robot, sensors = loop.robot, loop.sense()
    mirrored = {key: getattr(robot, key)[::-1] for key in ("joints", "lower", "upper", "effort")}
    config = msgspec.toml.decode('robot = "arm"\nkeyframe = [{ time = 0.5, pose.elbow = 1.4 }]', type=Config)
    backwards = Keyframes(config, replace(robot, **mirrored))
    bent = 0.5 * sensors.q
    assert loop.controller.command(replace(sensors, q=bent)).q == pytest.approx(bent)
    for time in (0.0, 0.1, 1.9, 9.0):
        usual = loop.controller.command(replace(sensors, q=bent, time=time))
        other = backwards.command(replace(sensors, q=bent[::-1], time=time))
        assert np.array(other)[:, ::-1] == pytest.approx(np.array(usual))
    assert usual.q[robot.joints.index("elbow")] == pytest.approx(1.4)


def test_a_humanoid_that_has_fallen_is_only_damped():
    loop = playing("{ time = 0.2 }")
    assert loop.controller.command(loop.sense()).kp.all()
    lying = np.array([[0.7, 0, 0.7, 0, 0, 0, 0, 0, 0, 0]])
    command = loop.controller.command(replace(loop.sense(), time=0.1, imu=lying))
    assert not command.kp.any() and not command.tau.any() and command.kd.all()


@pytest.mark.parametrize(
    ("robot", "keys", "message"),
    [
        ("arm", "at.tool = [2, 0, 0.3]", r"keyframe\[1\]: the robot cannot reach at.tool"),
        ("arm", "at.base = [1, 0, 0]", "cannot reach at.base"),
        ("arm", "at.hand = [0.5, 0, 0.3]", "no link named hand"),
        ("arm", "pose.knee = 0", "no joint named knee"),
        ("arm", "pose.elbow = 3", "elbow = 3 is outside the joint's range"),
        ("arm", "force.tool = [0, 0, -900]", "more than the effort of"),
        ("arm", "height = 1", "`height` cannot act"),
        ("arm", "over = [0, 0]", "`over` is for a robot that stands"),
        ("humanoid", "over = [0.2, 0]", "outside the feet"),
        ("humanoid", "at.left_foot = [0.2, 0.1, 0.02]", "left_foot bears weight"),
        ("humanoid", "height = 1.0", "cannot reach"),
    ],
)
def test_a_motion_that_cannot_be_made_is_refused_before_it_starts(robot, keys, message):
    with pytest.raises(rtsim.Error, match=message):
        playing(f"{{ time = 0.1 }}, {{ time = 1.0, {keys} }}", robot)


@pytest.mark.parametrize(
    "keyframes", ["", "{ time = 0 }", "{ time = 60 }," * 3, "{ time = 1, height = nan }"]
)
def test_bad_settings_are_refused(keyframes):
    with pytest.raises(msgspec.ValidationError):
        playing(keyframes)


def test_another_robot_is_refused():
    config = msgspec.toml.decode("keyframe = [{ time = 1 }]", type=Config)
    with pytest.raises(rtsim.Error, match="for the built-in humanoid: robot 'toy' has no joint"):
        Keyframes(config, made_up_robot(["elbow"]))


def test_every_motion_is_listed_and_has_its_scene():
    shipped = {path.stem for path in controllers.motion_file("lean").parent.iterdir()}
    assert shipped == set(controllers.MOTIONS)
    assert shipped <= {path.stem for path in ROBOTS.glob("*.toml")} - set(controllers.NAMES)
