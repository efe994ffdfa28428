"""The conventions of IMUs and force sensors."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Oracle
from pytest import approx
from scenes import G, each_model, joint, link, random_tree, robot_of, shape, slope, with_robot
from scipy.spatial.transform import Rotation

HALF = math.sqrt(0.5)
CUBE = shape('<box size="0.2 0.2 0.2"/>')


def cube_with_imu(imu=None, ground=None, **robot):
    imu = {"name": "imu", "link": "base", **(imu or {})}
    robot = {"base": "floating", "position": [0, 0, 0.1], "imu": [imu], **robot}
    return with_robot(robot_of(link("base", shapes=CUBE)), robot, ground=ground or {})


def test_a_yaw_of_90_degrees_reads_w_first():
    sim, model = cube_with_imu(angular_velocity=[0, 0, math.pi / 2], ground={"friction": 0})
    sim.step(1000)
    assert model.imu("imu").orientation == approx([HALF, 0, 0, HALF], abs=1e-9)


def test_a_steady_speed_reads_as_rest():
    sim, model = cube_with_imu(velocity=[1, 0, 0], ground={"friction": 0})
    sim.step(500)
    assert model.velocity[0] == approx(1)
    assert model.imu("imu").accel == approx([0, 0, G], abs=1e-6)


@pytest.mark.parametrize("ticks", [0, 500])
def test_lying_pitched_forward_reads_minus_g_on_x(ticks):
    sim, model = cube_with_imu(orientation=[HALF, 0, HALF, 0])
    sim.step(ticks)
    assert model.imu("imu").accel == approx([-G, 0, 0], abs=1e-6)


def test_free_fall_reads_zero():
    sim, model = cube_with_imu(position=[0, 0, 10], velocity=[1, 2, 3], angular_velocity=[3, 1, 2])
    sim.step(100)
    assert model.imu("imu").accel == approx(0, abs=1e-9)


def test_an_offset_and_turned_imu_on_a_turntable():
    arm = joint("arm", "table", "tip", "fixed", xyz=(0.2, 0, 0))
    urdf = robot_of(link("base"), link("table"), link("tip"), joint("j", "base", "table"), arm)
    rolled = {"name": "imu", "link": "tip", "position": [0.3, 0, 0], "orientation": [HALF, HALF, 0, 0]}
    sim, model = with_robot(urdf, {"imu": [rolled]})
    model.dq = [4]
    sim.step(300)
    assert model.imu("imu").gyro == approx([0, 4, 0])
    assert model.imu("imu").accel == approx([-(4**2) * 0.5, G, 0], abs=1e-9)


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_an_imu_on_any_link_turns_as_pinocchio_says(seed):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng, 7)
    sim, model = with_robot(urdf, {"base": "floating", "imu": [{"name": "imu", "link": "l6"}]})
    model.dq, model.angular_velocity = rng.normal(size=len(model.q)), rng.normal(size=3)
    sim.step(100)
    oracle, reading = Oracle(urdf, model), model.imu("imu")
    rotation, position = oracle.frame("l6")
    assert Rotation.from_quat(reading.orientation, scalar_first=True).as_matrix() == approx(rotation)
    assert rotation @ reading.gyro == approx(oracle.jacobian("l6", position)[:3] @ oracle.speeds)


@pytest.mark.parametrize("ticks", [0, 10])
def test_a_sensor_reads_what_its_link_exerts_on_the_parent_in_the_links_frame(ticks):
    mount = joint("mount", "base", "tool", "fixed", xyz=(1, 2, 3), rpy=(math.pi / 2, 0, 0))
    urdf = robot_of(link("base"), link("tool", 2.0, center=(0.3, 0, 0)), mount)
    sim, model = with_robot(urdf, {"force_sensor": [{"name": "wrist", "link": "tool"}]})
    sim.step(ticks)
    assert model.wrench("wrist") == approx([0, -2 * G, 0, 0, 0, -0.3 * 2 * G], abs=1e-9)


def test_a_sensor_feels_the_drive_and_the_spin_of_what_it_carries():
    urdf = robot_of(link("base"), link("arm", 2.0, center=(0.5, 0, 0)), joint("j", "base", "arm"))
    sim, model = with_robot(urdf, {"force_sensor": [{"name": "hub", "link": "arm"}]}, gravity=[0, 0, 0])
    model.dq = [3]
    model.command(tau=0.51)  # 1 rad/s²
    sim.step()
    assert model.wrench("hub") == approx([2 * 0.5 * 3**2, -2 * 0.5, 0, 0, 0, -0.51], abs=1e-9)


@each_model
def test_a_foot_sensor_carries_all_but_the_foot(contact):
    sole, ankle = shape('<box size="0.4 0.4 0.02"/>'), joint("a", "body", "foot", "fixed", xyz=(0, 0, -0.2))
    urdf = robot_of(link("body", 9.0), link("foot", 1.0, shapes=sole), ankle)
    robot = {"base": "floating", "position": [0, 0, 0.21], "force_sensor": [{"name": "f", "link": "foot"}]}
    sim, model = with_robot(urdf, robot, ground={}, gravity=slope(10), contact=contact)
    sim.step(20_000)
    force = -9 * np.array(slope(10))
    assert model.contact_force == approx(-10 * np.array(slope(10)), abs=1e-3)
    assert model.wrench("f") == approx([*force, *np.cross([0, 0, 0.2], force)], abs=0.05)
