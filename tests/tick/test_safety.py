"""Limits, the operator's stop and re-arm, and what a real robot's back end can rely on."""

import math

import numpy as np
import pytest
from cli_support import ANSWER, FAKE, Command, python
from hardware_support import write_robot
from scripted_loop import Script, always, stalling
from tick_twins import Guarded, LimitCheck
from wire_scenes import converse, sensors_in, serving_scene, wheel_scene
from wire_support import (
    DT,
    FakeBackend,
    FakeClock,
    FakeRobot,
    pack,
    server,
    serving,
    unpack,
    untimed_failures,
    wait_until,
)

import rtsim
from rtsim.base.errors import FileError
from rtsim.protocol import operator
from rtsim.protocol.robot import Limits
from rtsim.scene.loading import load_scene

NO_LIMITS = dict.fromkeys(("upper", "speed", "torque", "torque_rate"), np.full(2, np.inf)) | {
    "lower": np.full(2, -np.inf)
}
DAMPING = [[0, 0], [0, 0], [3, 3]]  # dq, kp and kd


def guarded(**limits):
    robot = FakeRobot(limits=Limits(**NO_LIMITS | limits))
    robot.readings.imu[:4] = 1, 0, 0, 0
    return robot, Guarded(robot, DT)


def answer(peer, **arrays):
    """In lockstep: answer the next sensor packet, and return it."""
    sensor = peer.expect("sensor")
    peer.send("command", seq=sensor["seq"], **arrays)
    return sensor


# Under a steady torque of 10, dq = 10 t and q = 5 t (t + dt).
@pytest.mark.parametrize(
    ("limits", "torque", "limit", "time", "value", "bound"),
    [
        ("position.axle = [-1, 0.012]", lambda t: 10, "position", 0.049, 5 * 0.049 * 0.05, 0.012),
        ("position_margin = 99.988", lambda t: -10, "position", 0.049, -5 * 0.049 * 0.05, -0.012),
        ("speed = 0.305", lambda t: -10, "speed", 0.031, -0.31, -0.305),
        ("torque.axle = 20.5", lambda t: 1000 * t, "commanded torque", 0.021, 21, 20.5),
        ("torque_rate = 900", lambda t: 50 + (t > 0.0095), "torque rate", 0.01, 1000, 900),
    ],
)
def test_a_breach_latches_safe_mode_and_fails_the_run(tmp_path, limits, torque, limit, time, value, bound):
    with serving_scene(
        wheel_scene(tmp_path, f"[robot.limits]\n{limits}"), lockstep=True, duration=0.06
    ) as run:
        heard = converse(run, lambda sensor: {"tau": pack(torque(sensor["time"]))})
        report = run.join()
    (event,) = report["robots"]["wheel"]["events"]
    expected = {
        "event": "limit",
        "limit": limit,
        "joint": "axle",
        "time": time,
        "value": value,
        "bound": bound,
    }
    assert event == pytest.approx(expected)
    assert (report["passed"], report["limit_breaches"], report["ticks"]) == (False, 1, 60)
    assert f"{limit} limit of axle" in report["failures"][0] and f"at {time:g} s" in report["failures"][0]
    last_active, *safe = sensors_in(heard)[round(time / DT) :]
    assert last_active["mode"] == "active"
    assert {(each["mode"], each["reason"], each["latched"]) for each in safe} == {("safe", "limit", True)}
    # The offending command never acted.
    assert unpack(safe[0]["tau"])[0] == pytest.approx(-2 * unpack(last_active["dq"])[0], rel=0.01)
    assert {each["code"] for each in heard if each["type"] == "error"} == {"latched"}


@pytest.mark.parametrize(
    ("keys", "breach"),
    [
        ("limits.speed = 0.05", "speed"),
        ("limits.torque = 0.1", "torque"),
        ("limits.position_margin = 1.9995", "position"),
        ("hold_kp = 0\nhold_kd = 0\nlimits = { speed = 0.05, position_margin = 1.9995 }", None),
        ("hold_kp = 0\nhold_kd = 0\nlimits.speed.held = 0.05", "speed"),
    ],
)
def test_a_held_joint_has_the_limits_too_and_a_loose_one_those_that_name_it(tmp_path, keys, breach):
    push = '[[fault]]\nkind = "push"\nlink = "held_link"\ntorque = [0, 0, -1]'
    scene = write_robot(tmp_path, ["held", "driven"], 'joints = ["driven"]', keys, push)
    with serving_scene(scene, lockstep=True, duration=0.03) as run:
        converse(run, lambda sensor: {})
        events = run.join()["robots"]["bot"]["events"]
    assert [(each["limit"], each["joint"]) for each in events] == ([(breach, "held")] if breach else [])


def test_limits_that_are_kept_change_nothing(tmp_path):
    reports = []
    for text in ("", "limits = { position_margin = 1, speed = 1, torque = 11, torque_rate = 1 }"):
        with serving_scene(wheel_scene(tmp_path, text), lockstep=True, duration=0.05) as run:
            converse(run, lambda sensor: {"tau": pack(10)})
            reports.append(run.join())
    assert reports[1]["passed"] and reports[0]["state_hash"] == reports[1]["state_hash"]


@pytest.mark.parametrize(("reading", "value"), [("tau", -6.0), ("q", math.nan), ("dq", math.nan)])
def test_a_measured_torque_and_a_nan_are_breaches(reading, value):
    robot, safety = guarded(torque=np.array([100.0, 5.0]))
    safety.offer(np.zeros((5, 2)))
    assert safety.tick() == "active"
    getattr(robot.readings, reading)[1] = value
    assert safety.tick() == "safe"
    assert np.isfinite(robot.command).all()


def test_a_torque_is_judged_as_the_drive_would_give_it():
    _, safety = guarded(torque=np.full(2, 55.0))
    safety.offer(np.array([[0, 0], [1, 1], [0, 0], [1000, 0], [0, 0]]))  # the effort is 50
    assert safety.tick() == "active"
    _, safety = guarded(torque=np.full(2, 45.0))
    safety.offer(np.array([[20, 0], [1, 1], [1, 0], [20, 0], [6, 0]]))
    assert safety.tick() == "safe"


def test_tilt_ignores_the_heading_and_bars_a_rearm_while_it_lasts():
    robot, safety = guarded(tilt=0.5)
    safety.offer(np.zeros((5, 2)))
    for pitch, mode in ((0.49, "active"), (0.51, "safe")):
        c, s, cy, sy = math.cos(pitch / 2), math.sin(pitch / 2), math.cos(1.2), math.sin(1.2)
        robot.readings.imu[:4] = cy * c, -sy * s, cy * s, sy * c
        assert safety.tick() == mode
    assert "tilted by 0.51" in safety.rearm()
    robot.readings.imu[:4] = 0.0  # a dead IMU
    assert "tilted" in safety.rearm()
    robot.readings.imu[:4] = 1, 0, 0, 0
    assert safety.rearm() is None and not safety.latched


@pytest.mark.parametrize(
    ("path", "mode"),
    [([1.5, 1.2, 0.9, 0.999], "active"), ([1.53], "safe"), ([1.2, 1.3], "safe"), ([0.9, 1.001], "safe")],
)
def test_after_a_rearm_a_stray_joint_may_only_come_back(path, mode):
    robot, safety = guarded(upper=np.ones(2))
    robot.readings.q[0] = 1.5
    safety.offer(np.zeros((5, 2)))
    assert safety.tick() == "safe"
    safety.rearm()
    safety.offer(np.zeros((5, 2)))
    for robot.readings.q[0] in path:
        assert safety.mode == "active"
        safety.tick()
    assert safety.mode == mode


@pytest.mark.parametrize("seed", range(40))
def test_the_limits_agree_with_their_twin_through_breaches_and_rearms(seed):
    draw = np.random.default_rng(seed)
    sizes = {"upper": 1.0, "speed": 4.0, "torque": 25.0, "torque_rate": 2e4}
    limits = {key: np.where(draw.random(2) < 0.7, size, np.inf) for key, size in sizes.items()}
    robot, safety = guarded(**limits, lower=-limits["upper"], tilt=2.0)
    twin, expected = LimitCheck(robot.description, robot.description.limits, robot.readings, DT), []
    for _ in range(200):
        for reading, spread in zip(robot.readings, (0.02, 1.5, 9.0, 0.01), strict=False):
            reading[:] = reading * (spread < 1) + draw.normal(0, spread, len(reading))
        robot.readings.q[0] += 0.03 * (seed % 3 - 1)
        if safety.latched and safety.rearm() is None:
            twin.restart(recovering=True)
        command = draw.normal(0, 1, (5, 2))
        twin.command[...] = command = np.vstack([3 * command[:3], abs(command[3:])])
        if safety.offer(command) and (breach := twin.breach()):
            expected.append(breach._asdict())
        safety.tick()
    found = [
        {key: each[key] for key in expected[0]}
        for each in safety.statistics.events
        if each["event"] == "limit"
    ]
    assert len(found) >= min(len(expected), 50) and found == [
        pytest.approx(each) for each in expected[: len(found)]
    ]


def test_only_an_operator_and_then_a_new_hello_end_a_stop():
    with serving(lockstep=True) as run:
        peer = run.peer()
        peer.hello()
        answer(peer, tau=pack(5, 5))
        sensor = peer.expect("sensor")
        assert operator.stop(run.endpoint).latched
        assert run.backend.robots[0].command[2:].tolist() == DAMPING
        peer.send("rearm")
        assert peer.expect("error")["code"] == "rearm"
        peer.hello()
        peer.send("command", seq=sensor["seq"])
        assert peer.expect("error")["code"] == "latched"
        sensor = peer.expect("sensor", mode="safe", reason="stop", latched=True)

        assert not operator.rearm(run.endpoint).latched
        peer.send("command", seq=sensor["seq"])
        assert "after a re-arm" in peer.expect("error")["message"]
        sensor = peer.expect("sensor", mode="safe")
        assert "latched" not in sensor
        peer.hello()
        peer.send("command", seq=sensor["seq"])
        assert peer.expect("sensor")["mode"] == "active"
        peer.send("bye")
        report = run.join()
    assert report["passed"]
    assert [each["event"] for each in report["robots"]["bot"]["events"]] == ["stop", "rearm"]


def test_a_stop_before_the_first_command_drives_nothing_and_starts_no_time():
    robot = FakeRobot(simulated=False)
    robot.command = None
    with serving(FakeBackend(robot)) as run:
        operator.stop(run.endpoint)
        peer = run.peer()
        peer.hello()
        assert {(each["mode"], each["time"]) for each in (answer(peer) for _ in range(20))} == {("safe", 0.0)}
    assert (robot.command, run.backend.steps) == (None, 0)


def test_a_real_robot_needs_a_rearm_after_a_bye_and_ends_in_damping():
    robot, modes, last_stepped = FakeRobot(simulated=False), [], []
    robot.set_mode = lambda *mode: modes.append(mode)
    with serving(FakeBackend(robot, on_step=lambda _: last_stepped.append(robot.command))) as run:
        first, second = run.peer(), run.peer()
        first.hello()
        first.drive_until("active")
        first.send("bye")
        first.expect("sensor", reason="bye", latched=True)
        second.hello()
        answer(second)
        assert second.expect("error")["code"] == "latched"
        operator.rearm(run.endpoint)
        second.hello()
        second.drive_until("active", tau=pack(1, 1))
    assert modes == [("active", ""), ("safe", "bye"), ("active", ""), ("safe", "end")]
    assert last_stepped[-1][2:].tolist() == DAMPING and not last_stepped[-1][0].any()


def test_a_back_ends_trouble_forces_safe_mode_and_bars_a_rearm():
    robot = FakeRobot(simulated=False)
    with serving(FakeBackend(robot)) as run:
        peer = run.peer()
        peer.hello()
        peer.drive_until("active")
        robot.trouble = "stale-state"
        peer.expect("sensor", mode="safe", reason="stale-state")
        with pytest.raises(rtsim.Error, match="stale-state"):
            operator.rearm(run.endpoint)
        robot.trouble = None
        assert not operator.rearm(run.endpoint).latched
        report = run.stop()
    assert not report["passed"] and "stale-state" in untimed_failures(report)[0]


def test_a_read_only_robot_shows_its_sensors_and_takes_no_command():
    robot = FakeRobot(simulated=False, read_only=True)
    robot.drive = None
    with serving(FakeBackend(robot)) as run:
        peer = run.peer()
        peer.hello()
        answer(peer, tau=pack(1, 1))
        assert peer.expect("error")["code"] == "read-only"
        assert peer.expect("sensor", mode="waiting")["time"] > 0
        assert untimed_failures(run.stop()) == []


@pytest.mark.parametrize(("stall", "trips"), [(0.05, 0), (0.15, 1)])
def test_a_real_robot_gets_no_burst_after_a_stall_and_its_watchdog_keeps_wall_time(stall, trips):
    clock, times = FakeClock(), []
    backend = stalling(clock, {20: stall}, FakeRobot(watchdog=0.1, simulated=False))
    step = backend.step
    backend.step = lambda: (times.append(clock.time), step())
    with server(backend, clock=clock, duration=0.2) as run:
        Script(run, clock, always)
        report = run.run()
    assert np.diff(times[:-1]).min() > 0.9 * DT  # the last step is the final damping
    assert (report["sim_time"], report["wall_time"]) == pytest.approx((0.2, 0.2), abs=1e-4)
    assert (report["ticks"], report["watchdog_trips"]) == (201 - round(stall / DT), trips)


def test_stop_and_rearm_on_the_command_line(tmp_path_factory):
    command = Command(FAKE, tmp_path_factory.mktemp("cli"))
    with serving(endpoint=command.endpoint) as run:
        safety = run.loop.sessions[0].safety
        assert (command("stop").returncode, safety.latched) == (0, True)
        assert (command("rearm").returncode, safety.latched) == (0, False)


def test_a_request_that_nobody_answers_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(operator, "PATIENCE", 0.1)
    with pytest.raises(rtsim.Error, match="no robot answers"):
        operator.stop(f"ipc://{tmp_path}/s")


@pytest.mark.parametrize("how", ["duration", "interrupt", "no controller"])
def test_the_back_end_is_closed_once_on_every_way_out(tmp_path_factory, how):
    command = Command(FAKE, tmp_path_factory.mktemp("cli"))
    if how == "interrupt":
        with command.started("run", "x", *python(ANSWER)) as process:
            wait_until(lambda: process.stdout.readline() == "driving\n")
            process.terminate()
            output = process.stdout.read()
    else:
        (broken := command.folder / "broken").write_bytes(b"\0")
        broken.chmod(0o755)
        controller = python(ANSWER) if how == "duration" else ["--controller", "./broken"]
        output = command("run", "x", "--duration", "0.01", *controller).stdout
    assert output.count("closed the back end") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("limits.speed.axel = 1", "limits.speed: no joint with a drive 'axel'"),
        ("limits.position.axle = [1, -1]", "position.axle: it leaves axle no room"),
        ("limits.position_margin = 101", "position_margin: it leaves axle no room"),
        ("limits.torque = 0", "limits.torque"),
        ("limits.tilt = 0.5", "IMU"),
        ("limits.tilt = 30", "limits.tilt"),
    ],
)
def test_bad_limits_are_refused_at_load(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        load_scene(wheel_scene(tmp_path, text))
