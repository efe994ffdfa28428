"""Mimic joints, closed loops, joint springs, self-collision, and grasps."""

import math
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scenes import (
    G,
    each_model,
    each_rigid_model,
    joint,
    limit,
    link,
    robot_of,
    rotor,
    shape,
    simulate,
    with_robot,
)

WEIGHTLESS = [0, 0, 0]
Y = (0, 1, 0)
GEARS = robot_of(
    link("base"),
    link("small", moments=(0.01,) * 3),
    link("large", moments=(0.08,) * 3),
    joint("drive", "base", "small"),
    joint("output", "base", "large", extra='<mimic joint="drive" multiplier="-0.5" offset="0.2"/>'),
)
# Two cranks of 0.3 m and a coupler, which the loop makes a parallelogram: a pendulum.
PARALLELOGRAM = robot_of(
    link("base"),
    *(link(crank, 1.0, (0.002,) * 3, (0, 0, -0.15)) for crank in ("left", "right")),
    link("coupler", 2.0, center=(0.2, 0, 0)),
    joint("a", "base", "left", axis=Y),
    joint("b", "left", "coupler", axis=Y, xyz=(0, 0, -0.3)),
    joint("c", "base", "right", axis=Y, xyz=(0.4, 0, 0)),
)
LOOP = {"loop": [{"links": ["coupler", "right"], "points": [[0.4, 0, 0], [0, 0, -0.3]]}]}
LOOP_INERTIA, LOOP_MOMENT = 2 * (0.002 + 0.15**2) + 2 * 0.3**2, G * (2 * 0.15 + 2 * 0.3)
PAD = shape('<box size="0.01 0.06 0.06"/>')
GRIPPER = robot_of(
    link("palm"),
    *(link(side, 0.05, (1e-5,) * 3, shapes=PAD) for side in ("left", "right")),
    joint("grip", "palm", "left", "prismatic", (1, 0, 0), (-0.04, 0, 0), extra=limit(0, 0.04)),
    joint(
        "other",
        "palm",
        "right",
        "prismatic",
        (-1, 0, 0),
        (0.04, 0, 0),
        extra=limit() + '<mimic joint="grip"/>',
    ),
)


@each_model
def test_a_follower_is_a_load_on_its_leader(contact):
    sim, gears = with_robot(GEARS, contact=contact)
    assert gears.joint_names == ["drive"]
    assert gears.forward_dynamics([0.3]) == approx([0.3 / (0.01 + 0.08 / 4)], rel=1e-10)
    gears.q, gears.dq = [1.0], [2.0]
    gears.command(tau=0.3)
    sim.step(1000)
    assert gears.dq == approx([12.0], abs=1e-4)
    leader, follower = sim._engine.arrays["q"]
    assert follower == approx(0.2 - leader / 2, abs=1e-7)


def test_the_forward_dynamics_of_a_moving_loop():
    _, linkage = with_robot(PARALLELOGRAM, LOOP)
    linkage.q, linkage.dq = [0.7, -0.7, 0.7], [3, -3, 3]
    expected = (1.5 - LOOP_MOMENT * math.sin(0.7)) / LOOP_INERTIA
    assert linkage.forward_dynamics([1.5, 0, 0]) == approx([expected, -expected, expected], rel=1e-9)


@each_model
def test_a_parallelogram_swings_as_a_pendulum(contact):
    sim, linkage = with_robot(PARALLELOGRAM, LOOP, contact=contact)
    linkage.q = [0.05, -0.05, 0.05]
    sim.step(round(2000 * math.pi * math.sqrt(LOOP_INERTIA / LOOP_MOMENT) * 2.25))
    assert linkage.q == approx(0, abs=3e-4)
    assert linkage.dq == approx(
        np.array([-1, 1, -1]) * 0.05 * math.sqrt(LOOP_MOMENT / LOOP_INERTIA), rel=0.002
    )


def test_a_force_sensor_feels_a_loop():
    sensors = [{"name": name, "link": name} for name in ("left", "right")]
    sim, linkage = with_robot(PARALLELOGRAM, {**LOOP, "force_sensor": sensors})
    sim.step(10)
    assert linkage.wrench("left") == approx([0, 0, -2 * G, 0, 0, 0], abs=1e-6)
    assert linkage.wrench("right") == approx([0, 0, -2 * G, 0, 0, 0], abs=1e-6)


@pytest.mark.parametrize("stiffness", [4.0, 1e7])
def test_a_joint_spring_keeps_its_energy_however_stiff(stiffness):
    sim, wheel = with_robot(rotor(0.01), {"stiffness": stiffness})
    wheel.q, angles = [0.1], []
    for _ in range(3142):
        sim.step()
        angles.append(wheel.q[0])
    assert np.ptp(angles[-700:]) == approx(np.ptp(angles[:700]), rel=0.01)
    assert stiffness > 4 or angles[-1] == approx(0.1, rel=0.001)  # ten periods


@each_rigid_model
@pytest.mark.parametrize(
    "can", [{"cylinder": [0.033, 0.12]}, {"box": [0.066, 0.05, 0.12]}], ids=["can", "box"]
)
def test_what_is_gripped_does_not_creep(contact, can):
    gripper = {"name": "hand", "urdf": "robot.urdf", "pose": {"grip": 0.002}}
    gripper["force_sensor"] = [{"name": side, "link": side} for side in ("left", "right")]
    item = {"name": "can", **can, "mass": 0.35, "friction": 0.5, "position": [0, 0.003, 0]}
    sim = simulate(GRIPPER, robot=[gripper], object=[item], contact=contact)
    sim["hand"].command(tau=10)  # 5 N on each pad, which hold 5 N
    sim.step(60_000)
    assert sim["can"].position == approx(item["position"], abs=1e-5)
    assert sim["hand"].contact_force == approx([0, 0, -0.35 * G], abs=1e-4)
    assert sim["hand"].wrench("left")[2] + sim["hand"].wrench("right")[2] == approx(-0.45 * G, abs=1e-4)


def test_a_weak_grip_lets_the_can_slip():
    gripper = {"name": "hand", "urdf": "robot.urdf", "pose": {"grip": 0.002}}
    sim = simulate(
        GRIPPER, robot=[gripper], object=[{"name": "can", "cylinder": [0.033, 0.5], "friction": 0.5}]
    )
    sim["hand"].command(tau=10)
    sim.step(100)
    assert sim["can"].velocity[2] == approx((5 - G) * 0.1, rel=1e-3)


@pytest.mark.parametrize(("self_collision", "closed"), [(True, 0.035), (False, 0.04)])
def test_fingers_meet_only_with_self_collision(self_collision, closed):
    sim, hand = with_robot(GRIPPER, {"self_collision": self_collision})
    hand.command(tau=5)
    sim.step(300)
    assert hand.q == approx([closed], abs=1e-6)
    assert hand.contact_force == approx(0, abs=1e-9)


def test_self_collision_skips_neighbours_and_what_overlaps_at_rest():
    def ball(name):
        return link(name, shapes=shape('<sphere radius="0.05"/>'))

    urdf = robot_of(
        *map(ball, ("base", "near", "inside")),
        link("carriage", 0.1),
        joint("across", "base", "carriage", "prismatic", Y, extra=limit()),
        joint("through", "carriage", "near", "prismatic", (1, 0, 0), (-0.3, 0, 0), extra=limit()),
        joint("out", "base", "inside", "prismatic", (0, 0, 1), (-0.3, 0, 0.05), extra=limit()),
    )
    sim, robot = with_robot(urdf, {"self_collision": True}, gravity=WEIGHTLESS)
    robot.dq = [0, 1, 0]
    sim.step(600)
    assert robot.q == approx([0, 0.6, 0], abs=1e-9)


@each_model
def test_a_head_on_two_rods_of_unequal_length_comes_to_rest_on_its_stop(contact):
    model = Path(__file__).with_name("cases") / "double-rod.xml"
    sim = simulate(robot=[{"name": "it", "mjcf": model}], contact=contact)
    sim.step(3000)
    assert sim["it"].q[0] == approx(1.2, abs=1e-4)
    assert sim["it"].dq == approx(np.zeros(4), abs=1e-4)
