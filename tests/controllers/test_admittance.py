"""The hands follow a push as a damped mass would. Pinocchio says where they are."""

import dataclasses
import math

import msgspec
import numpy as np
import pytest
from controller_helpers import ROBOTS, assert_stands_still, link_frame, made_up_robot, rewound
from in_process import Loop

import rtsim
from rtsim.controllers.admittance import Admittance, Config

ARM, LEFT, RIGHT = ("arm", "tool"), ("guide", "left_hand"), ("guide", "right_hand")
GRIPPER_MASS = 0.96
TOP_SPEEDS = {"arm": [2, 2, 2.5, 2.5, 3, 3, 3, 0.2], "humanoid": 4}  # the arm's are those of its file


def start(scene, **keys):
    loop = Loop(rewound(scene), lambda robot: Admittance(Config(**keys), robot))
    loop.run(0.02)
    return loop


def centre(loop, link):
    return link_frame(loop.model, link).act(np.array([0, 0, -0.09 if link.endswith("hand") else 0.0]))


def velocity(loop, link, duration):
    before = centre(loop, link)
    loop.run(duration)
    return (centre(loop, link) - before) / duration


def assert_follows(loop, link, force, damping):
    loop.model.apply_force(force, link=link, position=None if link.endswith("hand") else [0, 0, 0])
    loop.run(0.6)
    predicted = np.array(force) / damping
    assert np.linalg.norm(velocity(loop, link, 0.4) - predicted) < 0.05 * np.linalg.norm(predicted)


@pytest.mark.parametrize(("scene", "link"), [ARM, LEFT])
@pytest.mark.parametrize(
    ("force", "damping"),
    [
        ([4, 0, 0], 40),
        ([0, -4, 0], 40),
        ([0, 0, 4], 40),
        ([-8, 0, 0], 100),
        ([0, 10, 0], 100),
        ([8, 8, -16], 200),
    ],
)
def test_a_steady_push_gives_the_speed_that_the_damping_predicts(scene, link, force, damping):
    assert_follows(start(scene, damping=damping), link, force, damping)


def test_it_follows_with_noise_delay_backlash_and_soft_ankles():
    loop = start("humanoid-realistic")
    loop.run(3.0)
    assert np.linalg.norm(velocity(loop, "right_hand", 0.4)) < 0.003
    assert_follows(loop, "right_hand", [2, -3, 2], 40)


def test_the_virtual_mass_sets_how_fast_the_speed_builds_up():
    mass, damping, force = 20.0, 40.0, 8.0
    loop = start("arm", mass=mass, damping=damping)
    loop.model.apply_force([0, force, 0], link="tool", position=[0, 0, 0])
    lag = (mass + GRIPPER_MASS) / damping
    mean = force / damping * (1 - lag * (1 - math.exp(-1 / lag)))
    assert velocity(loop, "tool", 1.0)[1] == pytest.approx(mean, rel=0.05)


def test_a_hand_that_is_let_go_stays_and_the_other_never_moves():
    loop = start("guide")
    other = centre(loop, "left_hand")
    assert_follows(loop, "right_hand", [0, -3, 3], 40)
    loop.model.apply_force([0, 0, 0], link="right_hand")
    loop.run(0.7)
    assert np.linalg.norm(velocity(loop, "right_hand", 0.3)) < 1e-3
    assert centre(loop, "left_hand") == pytest.approx(other, abs=2e-3)
    assert_stands_still(loop.model)


@pytest.mark.parametrize(("declared", "sinking"), [(0.5, 0.0), (0.0, 0.5 * 9.81 / 40)])
def test_a_tool_sinks_unless_its_mass_is_declared(declared, sinking):
    loop = start("arm", tool_mass=declared)
    loop.sim.start_fault("payload", link="tool", position=[0, 0, 0], mass=0.5)
    loop.run(0.7)
    assert velocity(loop, "tool", 0.3) == pytest.approx([0, 0, -sinking], abs=0.004)


def test_a_torque_turns_the_hand_only_if_that_is_asked_for():
    for angular_damping, spin in ((None, 0.0), (2.0, 0.5)):
        loop = start("arm", angular_damping=angular_damping)
        loop.model.apply_force([0, 0, 0], torque=[1, 0, 0], link="tool")
        loop.run(0.6)
        before = link_frame(loop.model, "tool")
        loop.run(0.4)
        after = link_frame(loop.model, "tool")
        turn = after.rotation @ before.rotation.T
        assert math.atan2(turn[2, 1], turn[1, 1]) / 0.4 == pytest.approx(spin, abs=0.025)
        assert after.translation == pytest.approx(before.translation, abs=0.003)


def test_the_speed_is_capped():
    loop = start("arm", max_speed=0.1)
    assert_follows(loop, "tool", [0, 20, 0], damping=200)


def test_the_hand_comes_to_rest_on_a_rigid_floor():
    loop = start("arm", mass=2, damping=10)
    loop.model.apply_force([0, 0, -5], link="tool", position=[0, 0, 0])
    loop.run(3.0)
    assert [loop.model.contact_force[2] for _ in loop.ticks(0.2)] == pytest.approx([5] * 200, abs=0.6)


def assert_keeps_within_bounds(loop, duration):
    model = loop.model
    hinges = [name.split("_")[-1] not in ("finger", "knee") for name in model.joint_names]
    elbows = [name.endswith("elbow") for name in model.joint_names]
    q, dq = np.array([(model.q, model.dq) for _ in loop.ticks(duration)]).transpose(1, 0, 2)
    assert np.minimum(q - model.lower, model.upper - q)[:, hinges].min() > 0.03
    assert np.abs(q[:, elbows]).min() > 0.28
    assert (np.abs(dq) < TOP_SPEEDS[model.name]).all()


@pytest.mark.parametrize(("scene", "link"), [ARM, RIGHT])
def test_at_full_stretch_it_stops_and_comes_back_at_once(scene, link):
    loop = start(scene)
    outward = np.array([15.0, 0, 5])
    loop.model.apply_force(outward, link=link)
    assert_keeps_within_bounds(loop, 3.0)
    assert np.linalg.norm(velocity(loop, link, 0.1)) < 0.05
    loop.model.apply_force(-outward, link=link)
    assert velocity(loop, link, 0.8) @ outward / np.linalg.norm(outward) < -0.1


@pytest.mark.parametrize(("scene", "link"), [ARM, LEFT])
def test_no_pushing_about_takes_a_joint_to_its_limit_or_past_its_speed(scene, link):
    loop = start(scene, damping=20)
    if scene == "arm":
        loop.model.position = [0, 0, 1]  # a blow from the floor would spin its joints
    for force in np.random.default_rng(0).uniform(-12, 12, (2, 3)):
        loop.model.apply_force(force, link=link)
        assert_keeps_within_bounds(loop, 1.2)


def test_the_order_of_the_joints_in_the_packets_does_not_matter(tmp_path):
    names = rewound("arm")["arm"].joint_names[::-1]
    text = (ROBOTS / "arm.toml").read_text().replace('"arm.urdf"', repr(str(ROBOTS / "arm.urdf")))
    (tmp_path / "scene.toml").write_text(f"{text}joints = {names}\n")
    assert_follows(start(tmp_path / "scene.toml"), "tool", [2, 2, 2], 40)


def test_it_names_what_the_robot_lacks():
    with pytest.raises(
        rtsim.Error, match="for the built-in arm: robot 'toy' has no joint named shoulder_yaw"
    ):
        Admittance(Config(), made_up_robot(["elbow"]))
    with pytest.raises(rtsim.Error, match="no force sensor named wrist"):
        Admittance(Config(), dataclasses.replace(start("arm").robot, force_sensors=[]))


@pytest.mark.parametrize("text", ["damping = 0", "mass = nan", "max_speed = 5", "mass = 2\ntool_mass = 1.5"])
def test_settings_that_would_be_unstable_are_refused(text):
    with pytest.raises(msgspec.ValidationError):
        msgspec.toml.decode(text, type=Config)
