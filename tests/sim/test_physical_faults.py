"""Faults of the robot and its world, the gantry, and snapshots."""

import numpy as np
import pytest
from pytest import approx
from scenes import BALL, BRICK, DT, G, joint, link, robot_of, rotor, simulate, with_object, with_robot

import rtsim

WEIGHTLESS = [0, 0, 0]
SENSED = {"imu": [{"name": "imu", "link": "wheel"}], "force_sensor": [{"name": "hub", "link": "wheel"}]}
LUMP = robot_of(link("body", 10.0, (0.1, 0.1, 0.1)))


def with_fault(**fault):
    return with_robot(rotor(), SENSED, fault=[fault])


def test_a_push_gives_its_impulse_on_the_right_ticks():
    push = {
        "kind": "push",
        "object": "it",
        "force": [2, 0, 0],
        "torque": [0, 0, 0.001],
        "start": 0.1,
        "duration": 0.05,
    }
    sim, ball = with_object(BALL, gravity=WEIGHTLESS, fault=[push], ground={"friction": 0})
    sim.step(100)
    assert ball.velocity == approx(0, abs=0)
    sim.step(900)
    assert ball.velocity == approx([0.1, 0, 0])
    assert ball.angular_velocity == approx([0, 0, 0.05])


def test_a_force_sensor_feels_a_push_and_a_payload():
    sim, wheel = with_robot(rotor(), SENSED)
    wheel.apply_force([0, 0, -5], link="wheel", position=[0, 0.2, 0])
    number = sim.start_fault("payload", link="wheel", mass=3, position=np.array([0.1, 0, 0]))
    sim.step()
    assert wheel.wrench("hub") == approx([0, 0, -4 * G - 5, -1, 0.3 * G, 0], abs=1e-9)
    assert wheel.forward_dynamics([1]) == approx([1 / (0.01 + 0.03)])
    sim.stop_fault(number)
    wheel.apply_force([0, 0, 0], link="wheel")
    sim.step()
    assert wheel.wrench("hub") == approx([0, 0, -G, 0, 0, 0], abs=1e-9)


def test_random_pushes_follow_the_seed_and_go_every_way():
    def kicks(seed):
        push = {"kind": "push", "magnitude": 1e4, "duration": DT, "mean_interval": 0.01}
        sim, lump = with_robot(LUMP, {"base": "floating"}, gravity=WEIGHTLESS, fault=[push], seed=seed)
        changes = np.diff([(sim.step(), lump.velocity)[1] for _ in range(5000)], axis=0)
        return changes[changes.any(axis=1)]

    first = kicks(1)
    assert len(first) == approx(5000 / 11, rel=0.15)
    assert np.linalg.norm(first, axis=1) == approx(1)
    assert first.mean(axis=0) == approx(0, abs=0.12)
    assert np.array_equal(first, kicks(1)) and not np.array_equal(first[:9], kicks(2)[:9])


@pytest.mark.parametrize("target", [{}, {"object": "it"}])
def test_friction_changes_for_a_while(target):
    ice = {"kind": "friction", "friction": 0.1, "start": 0.1, "duration": 0.2, **target}
    keys = {"pair": [{"materials": ["rubber", "rubber"], "friction": 0.8}], "fault": [ice]}
    sim, brick = with_object(
        {**BRICK, "velocity": [5, 0, 0], "material": "rubber"}, {"material": "rubber"}, **keys
    )
    sim.step(400)
    assert brick.velocity[0] == approx(5 - G * (0.8 * 0.2 + 0.1 * 0.2), rel=1e-5)


@pytest.mark.parametrize(
    ("keys", "speed"),
    [
        ({"kind": "motor-weak", "strength": 0.25}, 12.5),
        ({"kind": "motor-dead"}, 10),
        ({"kind": "motor-locked"}, 0),
    ],
)
def test_a_motor_fails_and_recovers(keys, speed):
    sim, wheel = with_fault(joints="j", start=0.1, duration=0.1, **keys)
    wheel.command(tau=1)
    sim.step(200)
    assert wheel.dq == approx([speed], abs=1e-8)
    sim.step(100)
    assert wheel.dq == approx([speed + 10], abs=1e-6)


def test_a_stuck_sensor_keeps_its_last_reading():
    sim, wheel = with_fault(kind="sensor-stuck", joints="*", channel="q", start=0.1, duration=0.1)
    wheel.dq = [1]
    sim.step(200)
    assert np.concatenate([wheel.q, *wheel.encoders()]) == approx([0.2, 0.1, 1])
    sim.step()
    assert wheel.encoders().q == approx([0.201])


@pytest.mark.parametrize("order", [1, -1])
def test_a_stuck_sensor_stays_stuck_whatever_else_befalls_it(order):
    faults = [
        {"kind": "sensor-stuck", "start": 0.01, "duration": 0.02},
        {"kind": "sensor-offset", "channel": "q", "value": 1, "duration": 0.02},
        {"kind": "sensor-spike", "channel": "q", "value": 5, "chance": 1, "start": 0.015, "duration": 0.01},
    ]
    sim, wheel = with_robot(rotor(), fault=[{"joints": "*", **fault} for fault in faults[::order]])
    for reading in [1] * 30 + [0] * 10:
        sim.step()
        assert wheel.encoders().q == approx([reading])


def test_offsets_add_up_and_do_not_build_up():
    sim, wheel = with_fault(kind="sensor-offset", force_sensor="hub", channel="torque", value=[1, 2, 3])
    sim.start_fault("sensor-offset", force_sensor="hub", channel="torque", value=10)
    sim.step(50)
    assert wheel.wrench("hub") == approx([0, 0, -G, 11, 12, 13])


def test_spikes_come_as_often_as_told():
    sim, wheel = with_fault(kind="sensor-spike", imu="imu", channel="gyro", value=5, chance=0.1)
    readings = np.array([(sim.step(), wheel.imu("imu").gyro)[1] for _ in range(5000)])
    assert set(readings.ravel()) == {-5, 0, 5}
    assert ((readings > 0).mean(), (readings < 0).mean()) == approx((0.05, 0.05), abs=0.007)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"kind": "push", "force": [1, 0, 0], "link": "weel"}, "no link 'weel'; the nearest is 'wheel'"),
        ({"kind": "push", "force": [1, 0, 0], "object": "box"}, "no object 'box'"),
        ({"kind": "push", "link": "wheel"}, "needs a force"),
        ({"kind": "payload", "mass": 1}, "fixed to the world"),
        ({"kind": "friction", "friction": 0.1}, "no ground"),
        ({"kind": "friction", "friction": 0.1, "robot": "it"}, "no collision shape"),
        ({"kind": "motor-dead", "joints": "knee"}, "no joint with a drive 'knee'"),
        ({"kind": "motor-ded", "joints": "j"}, "the nearest is 'motor-dead'"),
        ({"kind": "sensor-stuck"}, "exactly one of"),
        ({"kind": "sensor-stuck", "imu": "head"}, "no imu 'head'"),
        ({"kind": "sensor-stuck", "joints": "j", "channel": "gyro"}, "no channel 'gyro'"),
        ({"kind": "sensor-offset", "joints": "j", "value": 1}, "must be q or dq"),
        ({"kind": "sensor-spike", "joints": "j", "channel": "q", "value": [1, 2, 3]}, "one number"),
    ],
)
def test_a_fault_that_names_nothing_real_is_refused(fault, message):
    with pytest.raises(rtsim.Error, match=rf"fault\[0\].*{message}"):
        with_robot(rotor(), fault=[fault])
    with pytest.raises(rtsim.Error, match=f"start_fault.*{message}"):
        with_robot(rotor())[0].start_fault(**fault)


def test_python_refuses_what_it_cannot_do():
    sim, wheel = with_robot(rotor())
    for call, message in [
        (lambda: sim.start_fault("command-loss"), "acts on packets"),
        (lambda: sim.stop_fault(3), "no fault has the number 3"),
        (lambda: wheel.apply_force([np.nan, 0, 0], link="wheel"), "not a finite number"),
        (lambda: wheel.apply_force(object(), link="wheel"), "no value for a key"),
        (lambda: sim.restore(with_object(BALL)[0].snapshot()), "of another scene"),
        (lambda: sim.restore(b""), "takes what snapshot"),
        (lambda: rtsim.Snapshot.from_bytes(b"PK junk"), "not a snapshot"),
    ]:
        with pytest.raises(rtsim.Error, match=message):
            call()


def test_a_gantry_holds_lowers_and_lets_go():
    gantry = {"move": [{"time": 1, "lift": -0.2, "duration": 2}], "release": 5}
    sim, lump = with_robot(LUMP, {"base": "floating", "position": [1, 2, 3], "gantry": gantry})
    sim.step(1000)
    assert lump.position == approx([1, 2, 3], abs=1e-9)
    sim.step(1900)
    assert (lump.position[2], lump.velocity[2]) == approx((2.81, -0.1), abs=2e-4)
    sim.step(2100)
    assert lump.position == approx([1, 2, 2.8], abs=1e-6)
    sim.step(100)
    assert lump.velocity[2] == approx(-0.1 * G, abs=1e-5)


@pytest.mark.parametrize("center", [(0, 0, 0.2), (0.1, -0.05, 0.4)])
def test_by_default_the_band_holds_a_top_heavy_robot_upright(center):
    urdf = robot_of(link("body", 30.0, (1, 1, 1), center))
    sim, body = with_robot(urdf, {"base": "floating", "gantry": {}})
    body.angular_velocity = [0.02, 0.02, 0]
    for _ in range(300):
        sim.step(10)
        assert body.orientation[1:3] == approx([0, 0], abs=0.005)


def test_a_band_never_pushes_and_stays_stable_on_a_light_link():
    urdf = robot_of(
        link("body", 50.0, (1, 1, 1)),
        link("eye", 0.01, (1e-6,) * 3),
        joint("j", "body", "eye", xyz=(0, 0, 0.3), axis=(1, 0, 0)),
    )
    gantry = {"link": "eye", "position": [0, 0, 0.02], "lift": -0.5}
    sim, body = with_robot(urdf, {"base": "floating", "armature": 0.01, "gantry": gantry})
    sim.step(250)
    assert body.velocity[2] == approx(-0.25 * G)
    sim.step(5000)
    assert body.position == approx([0, 0, -0.5], abs=1e-6)


def test_a_snapshot_brings_back_contacts_and_faults():
    items = [BRICK, {**BALL, "name": "ball", "position": [0.02, 0, 0.2], "velocity": [0.1, 0, 0]}]
    keys = {
        "fault": [{"kind": "push", "object": "it", "magnitude": 30, "duration": 0.02, "mean_interval": 0.05}]
    }
    sim, fresh = (simulate(object=items, ground={}, **keys) for _ in range(2))
    sim.start_fault("payload", object="ball", mass=0.5, position=[0.01, 0, 0], duration=0.4)
    sim["ball"].apply_force([0, 0.1, 0])
    sim.step(300)
    snapshot = sim.snapshot()
    hashes = set()
    for each, saved in [
        (sim, None),
        (sim, snapshot),
        (fresh, rtsim.Snapshot.from_bytes(snapshot.to_bytes())),
    ]:
        if saved:
            each.restore(saved)
        each.step(200)
        each["ball"].apply_force([0.1, 0, 0])
        each.step(300)
        hashes.add((each.state_hash, each.time, each.contact_repairs))
        each.start_fault("friction", friction=0)
        each.start_fault("payload", object="it", mass=2)
        each.step(10)
    assert len(hashes) == 1
