"""Real drives and flexible links against their closed forms."""

import math

import numpy as np
import pytest
from pytest import approx
from scenes import DT, G, joint, limit, link, robot_of, rotor, with_robot

import rtsim

ARM = robot_of(
    link("base"),
    link("arm", 2.0, center=(0.25, 0, 0)),
    joint("j", "base", "arm", "revolute", (0, 1, 0), extra=limit(effort=50)),
)


def wheel_with(inertia=0.01, **drive):
    return with_robot(rotor(inertia), {"drive": [drive]})


def history(sim, ticks, read):
    return np.array([(sim.step(), read())[1] for _ in range(ticks)])


def test_the_rotor_weighs_with_the_square_of_the_ratio():
    sim, wheel = wheel_with(gear_ratio=20, rotor_inertia=1e-4, peak_torque=0.5)
    wheel.command(tau=100)
    sim.step(100)
    assert wheel.effort == approx([10])
    assert wheel.dq == approx([10 / (0.01 + 0.04) * 0.1])


def test_viscous_and_dry_friction_set_the_steady_speed():
    sim, wheel = wheel_with(viscous_friction=0.2, dry_friction=0.5)
    wheel.command(tau=1.5)
    sim.step(2000)
    assert wheel.dq == approx([5.0], rel=1e-9)
    wheel.command()
    sim.step(1000)
    assert wheel.dq == approx([0], abs=1e-12)


@pytest.mark.parametrize("direction", [-1, 1])
def test_a_loaded_joint_sticks_until_its_breakaway_torque(direction):
    sim, arm = with_robot(ARM, {"drive": [{"dry_friction": 1.0}]})
    weight = 2 * G * 0.25
    for share in np.linspace(0, 0.999, 20):
        arm.command(tau=direction * share - weight)
        sim.step(500)
    assert arm.q == approx([0], abs=1e-8)
    arm.command(tau=direction * 1.001 - weight)
    sim.step(100)
    assert arm.dq == approx([direction * 0.001 / (0.01 + 2 * 0.25**2) * 0.1], rel=1e-3)


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("inertia", [0.01, 1e-5])
def test_speed_eats_the_torque(direction, inertia):
    sim, wheel = wheel_with(inertia, gear_ratio=10, peak_torque=2, corner_speed=100, no_load_speed=300)
    wheel.command(tau=direction * 100)
    torques, speeds = history(sim, 500, lambda: (wheel.tau[0], wheel.dq[0])).T * direction
    assert speeds[-1] == approx(30, rel=1e-9)
    assert speeds.max() < 30 * (1 + 1e-9)
    assert torques == approx(np.minimum(20, 30 - speeds), abs=1e-9)
    wheel.command(tau=-direction * 100)
    sim.step()
    assert inertia < 0.01 or wheel.tau == approx([-direction * 20])


def test_the_current_lags_by_its_time_constant():
    sim, wheel = wheel_with(lag=0.01, peak_torque=5)
    wheel.command(tau=50)
    assert history(sim, 50, lambda: wheel.tau[0]) == approx(5 * -np.expm1(-np.arange(1, 51) * DT / 0.01))


def test_the_rotor_crosses_the_play_alone_and_then_shares_its_momentum():
    sim, wheel = wheel_with(rotor_inertia=0.03, backlash=0.02)
    wheel.command(tau=0.06)
    sim.step(98)  # half the play takes 0.1 s at 2 rad/s²
    assert wheel.q == approx([0], abs=1e-12)
    assert wheel.encoders().dq == approx([0.196])
    sim.step(402)
    assert wheel.dq == approx([0.06 * 0.5 / 0.04], rel=1e-6)
    assert wheel.encoders().q - wheel.q == approx([0.01])
    wheel.command(tau=-0.06)
    sim.step(1000)
    assert wheel.dq == approx([-0.06 * 0.5 / 0.04], rel=1e-6)
    assert wheel.encoders().q - wheel.q == approx([-0.01])


def test_a_held_link_sags_through_the_play_and_rests():
    sim, arm = with_robot(ARM, {"drive": [{"rotor_inertia": 0.02, "backlash": 0.004}]})
    arm.command(q=0, kp=1000, kd=20)
    sim.step(2000)
    assert arm.q == approx([2 * G * 0.25 / 1000 + 0.002], abs=1e-6)
    assert arm.dq == approx([0], abs=1e-9)


def test_a_motor_heats_and_then_derates():
    drive = {"peak_torque": 10, "rated_torque": 4, "thermal_time": 2, "dry_friction": 100}
    sim, wheel = wheel_with(**drive)
    wheel.command(tau=4)
    sim.step(2000)
    assert wheel.temperature == approx([25 + 55 * (1 - math.exp(-1))])
    wheel.command(tau=10)
    sim.step(20_000)
    # 25 + 55 (torque / 4)² = temperature, and torque = 10 (120 - temperature) / 40
    torque = max(np.roots([55 / 16, 4, -95]))
    assert wheel.tau == approx([torque])
    assert wheel.temperature == approx([120 - 4 * torque])


def test_later_tables_override_earlier_ones_key_by_key():
    names = ["left_knee", "right_knee", "hip[0]"]
    urdf = robot_of(link("base"), *(link(name) + joint(name, "base", name) for name in names))
    drives = [{"gear_ratio": 10, "peak_torque": 1}, {"joints": "*_knee", "gear_ratio": 20}]
    _, robot = with_robot(urdf, {"drive": [*drives, {"joints": ["right*", "hip[0]"], "peak_torque": 3}]})
    assert robot.effort == approx([20, 60, 30])


@pytest.mark.parametrize(
    ("flex", "signal", "rate"),
    [
        ({"linear_stiffness": [0, 0, 8000]}, lambda imu: imu.accel[2] - G, math.sqrt(8000 / 2)),
        ({"angular_stiffness": [0, 500, 0]}, lambda imu: imu.gyro[1], math.sqrt(500 / (0.01 + 2 * 0.25**2))),
        (
            {"angular_stiffness": [0, 500, 0], "position": [0.15, 0, 0]},
            lambda imu: imu.gyro[1],
            math.sqrt(500 / (0.01 + 2 * 0.1**2)),
        ),
    ],
)
def test_a_bush_rings_at_its_natural_frequency(flex, signal, rate):
    keys = {"flex": [{"link": "arm", **flex}], "imu": [{"name": "imu", "link": "arm"}]}
    sim, arm = with_robot(ARM, keys | {"drive": [{"dry_friction": 1000}]})
    assert arm.joint_names == ["j"]
    crossings = np.flatnonzero(np.diff(np.sign(history(sim, 3000, lambda: signal(arm.imu("imu"))))))
    assert math.pi / (np.diff(crossings).mean() * DT) == approx(rate, rel=0.003)


def test_a_damped_bush_settles_at_its_load():
    flex = {"link": "arm", "angular_stiffness": [100, 500, 0], "angular_damping": [1, 8, 0]}
    sensors = {"imu": [{"name": "imu", "link": "arm"}], "force_sensor": [{"name": "it", "link": "arm"}]}
    sim, arm = with_robot(ARM, {"flex": [flex], "drive": [{"dry_friction": 1000}], **sensors})
    sim.step(2000)
    assert 2 * math.asin(arm.imu("imu").orientation[2]) == approx(2 * G * 0.25 / 500, rel=1e-4)
    assert np.linalg.norm(arm.wrench("it")[:3]) == approx(2 * G)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"drive": [{"joints": "knee*", "lag": 1}]}, r"drive\[0\].joints: no joint with a drive 'knee\*'"),
        ({"drive": [{"gear_ratio": 5}]}, "nothing to convert"),
        ({"drive": [{"backlash": 0.1}]}, "backlash needs a rotor"),
        ({"drive": [{"no_load_speed": 5}]}, "give peak_torque"),
        ({"drive": [{"peak_torque": 1, "corner_speed": 5}]}, "needs a no_load_speed above it"),
        ({"drive": [{"thermal_time": 5}]}, "needs a rated_torque"),
        ({"drive": [{"peak_torque": 1, "rated_torque": 1, "max_temperature": 70}]}, "must rise"),
        ({"encoder": [{"joints": "k"}]}, r"encoder\[0\].joints: no joint"),
        ({"encoder": [{"resolution": 4096}]}, "the size of one count"),
        ({"encoder": [{"delay": 11}]}, "limit of 10000 ticks"),
        ({"flex": [{"link": "base", "linear_stiffness": [1, 0, 0]}]}, "no parent to flex against"),
        ({"flex": [{"link": "wheel"}]}, "needs a linear_stiffness"),
        ({"flex": [{"link": "wheel", "linear_damping": [1, 0, 0]}]}, "x has no stiffness"),
        ({"force_sensor": [{"name": "f", "link": "wheel", "gain": np.ones((6, 6))}]}, "full rank"),
        ({"gantry": {}}, "the robot is fixed"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, message):
    with pytest.raises(rtsim.Error, match=message):
        with_robot(rotor(), keys)
