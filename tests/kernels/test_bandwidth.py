"""A sensor's bandwidth against the closed forms of two equal lags."""

import math

import numpy as np
import pytest
from pytest import approx
from scenes import DT, G, link, robot_of, rotor, shape, with_robot, write_scene
from scipy.optimize import brentq

import rtsim

POLE = brentq(lambda pole: abs(1 / (1 + 2j * math.pi / pole) ** 2) - 0.5**0.5, 1, 100)  # rad/s for each Hz
BALL = robot_of(link("ball", shapes=shape('<sphere radius="0.05"/>')))


def with_every_kind(**keys):
    sensors = {
        kind: [{"name": kind, "link": "wheel", **keys}] for kind in ("imu", "force_sensor", "odometry")
    }
    return with_robot(rotor(), sensors | {"encoder": [keys]})


def spins(model):
    return [model.encoders().dq[0], model.sensor("imu")[6], model.sensor("odometry")[12]]


def test_every_kind_answers_a_step_as_the_closed_form_does():
    sim, model = with_every_kind(bandwidth=20)
    model.command(tau=0.01 / DT)  # 1 rad/s within one tick
    model.apply_force([0, 0, 5], link="wheel")
    for tick in range(1, 60):
        sim.step()
        model.command()
        phase = 20 * POLE * tick * DT
        share = 1 - (1 + phase) * math.exp(-phase)
        assert spins(model) == approx([share] * 3, abs=1e-9)
        assert model.sensor("force_sensor")[2] == approx(5 * share - G, abs=1e-9)


def test_at_its_bandwidth_a_sine_keeps_half_its_power():
    sim, model = with_every_kind(bandwidth=10)
    true, sensed = [], []
    for tick in range(600):
        model.command(tau=math.cos(2 * math.pi * 10 * tick * DT))
        sim.step()
        true.append(model.dq[0]), sensed.append(spins(model))
    assert np.var(sensed[300:], axis=0) == approx(np.var(true[300:]) / 2, rel=1e-3)


def impact_peaks(dt):
    """Of a ball that lands at 2 m/s, in no gravity: without a bandwidth, and with 50 Hz."""
    imus = [{"name": "raw", "link": "ball"}, {"name": "slow", "link": "ball", "bandwidth": 50}]
    ball = {"base": "floating", "position": [0, 0, 0.07], "velocity": [0, 0, -2], "imu": imus}
    sim, model = with_robot(BALL, ball, dt=dt, ground={}, gravity=[0, 0, 0])
    steps = range(round(0.05 / dt))
    return np.max(
        [(sim.step(), [model.imu(name).accel[2] for name in ("raw", "slow")])[1] for _ in steps], axis=0
    )


def test_an_impacts_peak_no_longer_depends_on_dt():
    (raw, slow), (finer_raw, finer_slow) = impact_peaks(1e-3), impact_peaks(1e-4)
    assert finer_raw == approx(10 * raw, rel=0.01)
    assert slow == approx(2 * 50 * POLE / math.e, rel=0.03)
    assert finer_slow == approx(2 * 50 * POLE / math.e, rel=0.001)


def test_an_orientation_lags_evenly_through_many_turns():
    """The true quaternion changes its sign once in each."""
    sim, model = with_every_kind(bandwidth=30)
    model.dq = [10.0]
    sim.step(200)
    for _ in range(1500):
        sim.step()
        half = (model.q[0] - 10 * (2 / (30 * POLE) - DT / 2)) / 2
        expected = np.array([math.cos(half), 0, 0, math.sin(half)]) * np.sign(math.cos(half))
        assert model.imu("imu").orientation == approx(expected, abs=2e-4)
        assert model.sensor("odometry")[3:7].tolist() == model.imu("imu").orientation.tolist()


def test_it_acts_in_every_tick_ahead_of_the_rate_the_delay_and_the_noise():
    def history(**keys):
        sim, model = with_robot(rotor(), {"imu": [{"name": "imu", "link": "wheel", **keys}]})
        model.command(tau=1.0)
        return np.array([(model.imu("imu").gyro[2], sim.step())[0] for _ in range(40)])

    filtered, ticks = history(bandwidth=20), np.maximum(np.arange(40) - 3, 0) // 5 * 5
    assert history(bandwidth=20, rate=200, delay=0.003).tolist() == filtered[ticks].tolist()
    assert history(bandwidth=20, gyro_noise=1) - filtered == approx(history(gyro_noise=1) - history())


def test_an_assigned_state_is_read_at_once():
    sim, model = with_every_kind(bandwidth=1)
    sim.step(5)
    model.dq = [3.0]
    assert spins(model) == approx([3.0] * 3)


def test_a_bandwidth_that_a_snapshot_lacked_begins_from_the_state_that_it_holds():
    def scene(**keys):
        odometry = [
            {"name": "it", "link": "wheel", **keys},
            {"name": "other", "link": "wheel", "bandwidth": 5},
        ]
        return with_robot(rotor(), {"odometry": odometry})

    (old, wheel), (new, same) = scene(), scene(bandwidth=1)
    wheel.command(tau=0.1)
    old.step(100)
    new.restore(old.snapshot())
    old.step(), new.step()
    assert same.sensor("it")[12] == approx(wheel.dq[0])
    assert same.sensor("other").tolist() == wheel.sensor("other").tolist()


def test_a_bandwidth_that_the_tick_cannot_resolve_is_warned_of(tmp_path):
    robot = {"name": "it", "urdf": "robot.urdf", "encoder": [{"bandwidth": 600}]}
    with pytest.warns(rtsim.ModelWarning, match=r"encoder\[0\].bandwidth.*500 Hz"):
        rtsim.Simulation.from_file(write_scene(tmp_path, rotor(), robot=[robot]))
