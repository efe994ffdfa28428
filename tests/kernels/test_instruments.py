"""Real sensors against their closed forms."""

import math

import numpy as np
import pytest
from pytest import approx
from scenes import DT, G, joint, link, robot_of, rotor, with_g1, with_robot
from scipy import stats

BRACKET = robot_of(
    link("base"), link("tool", 2.0, center=(0.1, 0, 0)), joint("bolt", "base", "tool", "fixed")
)


def with_imu(link="base", seed=0, **keys):
    return with_robot(rotor(), {"imu": [{"name": "imu", "link": link, **keys}]}, seed=seed)


def imu_history(sim, model, ticks):
    return np.array([(sim.step(), np.concatenate(model.imu("imu")))[1] for _ in range(ticks)])


def test_noise_is_white_and_normal_with_the_given_deviation():
    sim, model = with_imu(gyro_noise=0.01, accel_noise=0.2, orientation_noise=0.004)
    assert model.imu("imu").gyro == approx([0, 0, 0], abs=0)
    scaled = (imu_history(sim, model, 20_000)[:, 1:] - np.eye(9)[8] * G) / np.repeat([0.002, 0.01, 0.2], 3)
    assert scaled.mean(axis=0) == approx(0, abs=0.03)
    assert np.cov(np.hstack([scaled[1:], scaled[:-1]]).T) == approx(np.eye(18), abs=0.04)
    assert stats.kstest(scaled.ravel(), "norm").pvalue > 0.001


def test_the_seed_decides_the_noise():
    first, again, other = (imu_history(*with_imu(gyro_noise=0.01, seed=seed), 5) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first[:, 4:7] != other[:, 4:7]).all()


@pytest.mark.parametrize("rate", [1000, 100])
def test_a_bias_walks_with_the_root_of_time(rate):
    sim, model = with_imu(gyro_bias=[1, 2, 3], gyro_bias_walk=0.01, accel_bias_walk=0.3, rate=rate)
    assert model.imu("imu").gyro == approx([1, 2, 3])
    readings = np.array([(sim.step(250), np.concatenate(model.imu("imu")[1:]))[1] for _ in range(1000)])
    assert np.diff(readings, axis=0).std(axis=0) == approx(np.repeat([0.005, 0.15], 3), rel=0.08)


def test_an_imu_saturates_and_sits_askew():
    sim, model = with_imu(
        "wheel", gyro_range=3, accel_range=9, accel_bias=[0, 0.5, 0], mounting_error=[0, 0.02, 0]
    )
    model.dq = [10]
    assert model.imu("imu").orientation == approx([math.cos(0.01), 0, math.sin(0.01), 0])
    sim.step()
    assert model.imu("imu").gyro == approx([-10 * math.sin(0.02), 0, 3])
    assert model.imu("imu").accel == approx([-G * math.sin(0.02), 0.5, 9])


@pytest.mark.parametrize("delay", [0, 1, 2, 7])
@pytest.mark.parametrize("period", [1, 4])
def test_every_sensor_holds_and_delays_by_whole_ticks(delay, period):
    timing = {"rate": 1000 / period, "delay": delay * DT}
    sensors = [{"name": "slow", "link": "wheel", **timing}, {"name": "ideal", "link": "wheel"}]
    sim, model = with_robot(
        rotor(), {"encoder": [timing], "imu": sensors, "force_sensor": sensors, "odometry": sensors}
    )
    true, slow = [], []
    for tick in range(40):
        true.append(
            np.concatenate(
                [
                    model.q,
                    model.dq,
                    *model.imu("ideal"),
                    model.wrench("ideal"),
                    model.sensor("odometry.ideal"),
                ]
            )
        )
        slow.append(
            np.concatenate(
                [*model.encoders(), *model.imu("slow"), model.wrench("slow"), model.sensor("odometry.slow")]
            )
        )
        model.command(tau=tick + 1)
        sim.step()
    assert np.array(slow) == approx(
        np.array(true)[np.maximum(np.arange(40) - delay, 0) // period * period], abs=1e-12
    )


def test_an_encoder_counts_and_differences():
    sim, model = with_robot(
        rotor(), {"encoder": [{"resolution": 0.001, "offset": 0.0502, "velocity": "differenced"}]}
    )
    model.dq = [0.3]
    q, dq = np.array([(sim.step(), np.concatenate(model.encoders()))[1] for _ in range(1000)]).T
    assert q == approx(np.round(q, 3), abs=1e-12)
    assert q == approx(0.0502 + 0.3 * DT * np.arange(1, 1001), abs=0.0005001)
    assert set(np.round(dq, 9)) == {0, 1}
    assert dq.mean() == approx(0.3, abs=0.0011)


def test_the_velocity_filter_has_its_time_constant():
    sim, model = with_robot(rotor(), {"encoder": [{"velocity_filter": 0.02}]})
    model.command(tau=10)
    sim.step()
    model.command()
    sim.step(19)
    assert model.encoders().dq == approx([1 - math.exp(-1)])


def test_the_drive_believes_its_encoder():
    sim, model = with_robot(rotor(), {"encoder": [{"offset": 0.05}]})
    model.command(q=1, kp=20, kd=1)
    sim.step(2000)
    assert (model.encoders().q[0], model.q[0]) == approx((1, 0.95))


def test_a_force_sensor_has_its_own_frame_gain_and_offset():
    gain, offset = np.eye(6) + np.random.default_rng(0).normal(0, 0.1, (6, 6)), np.arange(6.0)
    sensor = {
        "name": "it",
        "link": "tool",
        "position": [0.3, 0, 0],
        "orientation": [0.5**0.5, 0.5**0.5, 0, 0],
    }
    sim, model = with_robot(BRACKET, {"force_sensor": [sensor | {"gain": gain, "offset": offset}]})
    sim.step()
    assert gain @ (model.wrench("it") + offset) == approx([0, -2 * G, 0, 0, 0, 0.2 * 2 * G], abs=1e-12)


def test_a_force_sensor_is_as_noisy_as_told():
    sim, model = with_robot(
        BRACKET, {"force_sensor": [{"name": "it", "link": "tool", "force_noise": 2, "torque_noise": 0.1}]}
    )
    readings = np.array([(sim.step(), model.wrench("it"))[1] for _ in range(10_000)])
    assert readings.std(axis=0) == approx(np.repeat([2, 0.1], 3), rel=0.03)


@pytest.mark.parametrize("flexible", [False, True])
def test_the_g1s_ankles_carry_the_weight_above_them(unitree, flexible):
    feet = ["left_ankle_roll_link", "right_ankle_roll_link"]
    keys = {"force_sensor": [{"name": foot, "link": foot} for foot in feet]}
    bush = {"linear_stiffness": [0, 0, 3e5], "linear_damping": [0, 0, 1e3]}
    keys["flex"] = [{"link": foot, **bush} for foot in feet if flexible]
    sim, g1 = with_g1(unitree, robot=keys, ground={})
    g1.command(q=0, kp=500, kd=100)
    sim.step(10_000)
    assert sum(g1.wrench(foot)[2] for foot in feet) == approx((g1.mass - 2 * 0.608) * G, abs=0.01)
