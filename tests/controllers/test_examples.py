"""Each built-in scene under its controller ends as docs/performance.md says."""

import json
import math
import shlex
import subprocess
import sys

import numpy as np
import pinocchio
import pytest
from controller_helpers import ROBOTS, heading
from in_process import Loop, play
from scipy.spatial.transform import Rotation

from rtsim.controllers import hold, trot

G = 9.81
FOOT_MASS, HAND_MASS = 0.9, 0.4
TOES = 0.15  # m ahead of where the ankles start


def finish(loop, rest=1.0):
    loop.run(loop.controller.duration + rest - loop.sim.time)
    return loop.model


def on_feet(humanoid):
    """The floor's force on both soles, which lie level."""
    return humanoid.wrench("left_foot")[:3] + humanoid.wrench("right_foot")[:3] + [0, 0, 2 * FOOT_MASS * G]


def pitch(model):
    return Rotation.from_quat(model.orientation, scalar_first=True).as_rotvec()[1]


def kinematics(humanoid):
    """By Pinocchio: the centre of mass, and a function from a link to its frame."""
    model = pinocchio.buildModelFromUrdf(str(ROBOTS / "humanoid.urdf"), pinocchio.JointModelFreeFlyer())
    data, angles = model.createData(), dict(zip(humanoid.joint_names, humanoid.q, strict=True))
    q = np.r_[humanoid.position, np.roll(humanoid.orientation, -1), [angles[j] for j in model.names[2:]]]
    pinocchio.framesForwardKinematics(model, data, q)
    return pinocchio.centerOfMass(model, data, q).copy(), lambda link: data.oMf[model.getFrameId(link)].copy()


def on_hand(humanoid, side):
    turned = kinematics(humanoid)[1](f"{side}_hand").rotation @ humanoid.wrench(f"{side}_wrist")[:3]
    return turned + np.array([0, 0, HAND_MASS * G])


def assert_still_on_its_feet(humanoid, ankles=(0.0, 0.07), slip=1e-3):
    frame = kinematics(humanoid)[1]
    for foot, y in (("left_foot", 0.1), ("right_foot", -0.1)):
        assert frame(foot).translation == pytest.approx([ankles[0], y, ankles[1]], abs=slip)
    assert np.linalg.norm(humanoid.velocity) < 5e-3


def test_the_table_holds_up_a_humanoid_that_leans_past_its_toes():
    loop = play("lean")
    humanoid = finish(loop)
    hand = on_hand(humanoid, "left")
    assert kinematics(humanoid)[0][0] > TOES + 0.02
    assert hand[2] == pytest.approx(100, abs=15)
    assert hand + on_feet(humanoid) == pytest.approx([0, 0, humanoid.mass * G], abs=0.5)
    assert loop.sim["table"].position == pytest.approx([0.75, 0, 0], abs=1e-4)
    assert_still_on_its_feet(humanoid)


def test_the_carton_falls_and_slides():
    loop = play("topple")
    carton = loop.sim["carton"]
    assert_still_on_its_feet(finish(loop))
    assert pitch(carton) == pytest.approx(math.pi / 2, abs=1e-3)
    assert carton.position[2] == pytest.approx(0.73, abs=2e-4)
    without_sliding = 0.68 + 0.03 + 0.15
    assert 0.002 < carton.position[0] - without_sliding < 0.05
    assert np.linalg.norm(carton.velocity) < 1e-5


def test_the_cart_is_pushed_tipped_and_dropped():
    loop = play("cart")
    cart, box = loop.sim["cart"], loop.sim["box"]
    loop.run(3.0)
    assert box.position - cart.position == pytest.approx([0.78, 0, 0.3], abs=1e-3)
    loop.run(4.0)
    assert cart.position[0] - 0.42 == pytest.approx(0.42, abs=0.02)  # as far as the hands go
    assert box.position - cart.position == pytest.approx([0.78, 0, 0.3], abs=0.02)
    assert (box.position - cart.position)[2] == pytest.approx(0.3, abs=1e-3)
    slope = max(pitch(cart) for _ in loop.ticks(3.5))
    assert math.atan(0.25) < slope < 0.4
    assert_still_on_its_feet(finish(loop), ankles=(0.4, 0.07), slip=5e-3)
    assert (cart.position[2], pitch(cart)) == pytest.approx((0, 0), abs=1e-3)
    assert box.position[2] == pytest.approx(0.1, abs=1e-3)


def test_the_seat_sags_by_the_weight_that_the_feet_do_not_bear():
    loop = play("sit")
    humanoid = finish(loop)
    on_seat = humanoid.mass * G - on_feet(humanoid)[2]
    assert on_seat > 0.7 * humanoid.mass * G
    assert 5000 * loop.sim["seat"].q[0] == pytest.approx(on_seat + 1.0 * G, rel=0.005)
    assert_still_on_its_feet(humanoid)


def test_the_feet_answer_the_push_on_the_pillar_and_the_hand_slides_at_a_tenth_of_it():
    loop = play("pillar")
    loop.run(4.8)
    hand = on_hand(loop.model, "right")
    assert hand[0] == pytest.approx(-50, abs=5)
    assert hand + on_feet(loop.model) == pytest.approx([0, 0, loop.model.mass * G], abs=1.0)
    loop.run(1.0)
    sliding = loop.sim["pillar"].contact_force
    assert math.hypot(*sliding[1:]) / sliding[0] == pytest.approx(0.1, rel=0.01)
    assert sliding[2] < 0
    assert_still_on_its_feet(finish(loop))


@pytest.mark.parametrize(("name", "mass", "height"), [("lift", 8.4, 0.2), ("lift-heavy", 23.4, 0.18)])
def test_the_crate_is_lifted_and_the_sensors_weigh_it(name, mass, height):
    loop = play(name)
    humanoid = finish(loop)
    assert loop.sim["crate"].position[2] - 0.52 == pytest.approx(height, abs=0.005)
    assert on_feet(humanoid)[2] == pytest.approx((humanoid.mass + mass) * G, rel=0.002)
    assert (on_hand(humanoid, "left") + on_hand(humanoid, "right"))[2] == pytest.approx(-mass * G, rel=0.005)
    assert_still_on_its_feet(humanoid)


def test_the_can_is_picked_up_and_does_not_creep():
    loop = play("grasp")
    arm, can = finish(loop), loop.sim["can"]
    assert can.position == pytest.approx([0.5, -0.2, 0.2575], abs=1e-3)
    assert arm.q[-1] == pytest.approx(0.033, abs=1e-4)
    held = can.position
    loop.sim.step(60_000)  # the motion is over, so the last command is the same as any later one
    assert np.linalg.norm(can.position - held) < 1e-5
    assert can.contact_force == pytest.approx([0, 0, 0.35 * G], abs=1e-3)


def test_the_humanoid_climbs_the_stairs():
    loop = play("stairs")
    humanoid = finish(loop)
    assert_still_on_its_feet(humanoid, ankles=(0.85, 0.45 + 0.07), slip=5e-3)
    assert loop.sim["stairs"].contact_force[2] == pytest.approx(-humanoid.mass * G, rel=0.005)


def test_the_quadruped_crosses_rough_ground():
    loop = Loop("rough", lambda robot: trot.Trot(trot.Config(duration=8.0), robot))
    robot = loop.model
    loop.run(1.0)
    heights = [robot.position[2] for _ in loop.ticks(9.0)]
    assert 0.32 < min(heights) < max(heights) - 0.02
    assert robot.position[:2] == pytest.approx([4.0, 0.0], abs=0.3)
    assert heading(robot.orientation) == pytest.approx(0, abs=0.1)
    assert loop.sim["field"].contact_force[2] == pytest.approx(-robot.mass * G, rel=0.02)


def test_the_humanoid_stands_among_boxes_that_stay_put():
    loop = Loop("boxes", lambda robot: hold.Hold(hold.Config(), robot))
    boxes = [loop.sim[name] for name in loop.sim if name != "humanoid"]
    start = np.array([box.position for box in boxes])
    loop.run(2.0)
    assert len(boxes) == 100
    assert np.array([box.position for box in boxes]) == pytest.approx(start, abs=1e-6)
    assert [box.contact_force[2] for box in boxes] == pytest.approx([G] * 100)
    assert loop.model.position[2] == pytest.approx(0.86, abs=0.005)


def test_the_documented_command_plays_a_motion(tmp_path):
    rtsim = [sys.executable, "-m", "rtsim"]
    command = [*rtsim, "run", "grasp", "--controller", shlex.join([*rtsim, "control", "grasp"])]
    command += ["--lockstep", "--duration", "4.5", "--report", "report.json", "--endpoint", "ipc://robot"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["models"]["can"]["position"][2] == pytest.approx(0.2575, abs=0.002)
