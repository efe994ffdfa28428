"""What the bridge puts on Unitree's wire, heard by a stand-in for the robot."""

import math
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from hardware_support import IMU, StandIn, address, new_domain, take_over, write_robot
from tick_twins import Guarded
from wire_support import wait_until

from rtsim.base.errors import FileError, ModelWarning, UsageError
from rtsim.hardware import Address, State, bridge, dds, guard
from rtsim.hardware.bridge import Bridge
from rtsim.hardware.unitree import device
from rtsim.hardware.unitree.device import Unitree
from rtsim.hardware.unitree.messages import Message
from rtsim.hardware.wiring import Wiring
from rtsim.scene.loading import load_scene


def model_of(folder, joints, *keys):
    return load_scene(write_robot(folder, joints, *keys)).models[0]


def read(unitree):
    state = State(unitree)
    wait_until(lambda: unitree.read(state))
    return state


@pytest.fixture
def g1():
    with StandIn("unitree-g1") as robot:
        yield robot


@pytest.mark.parametrize(
    ("kind", "count", "slots"),
    [
        ("unitree-g1", 29, {"left_knee": 3, "waist_yaw": 12, "left_elbow": 18, "right_wrist_yaw": 28}),
        ("unitree-h1-2", 27, {"left_hip_yaw": 0, "torso": 12, "left_elbow": 16, "right_wrist_yaw": 26}),
        ("unitree-go2", 12, {"FR_hip": 0, "FL_thigh": 4, "RR_calf": 8, "RL_hip": 9}),
        ("unitree-h1", 19, {"right_hip_roll": 0, "torso": 6, "left_ankle": 10, "left_elbow": 19}),
    ],
)
def test_each_joint_is_in_the_vendors_slot(kind, count, slots):
    with StandIn(kind) as robot:
        unitree = Unitree(address(robot))
        unitree.claim(0.1)
        state, command = read(unitree), np.arange(1.0, 5 * count + 1).reshape(5, count)
        wait_until(lambda: unitree.write(command) or robot.heard)
    assert len(unitree.joints) == count
    message = robot.command()
    for joint, slot in slots.items():
        index = unitree.joints.index(f"{joint}_joint")
        assert state.q[index] == pytest.approx(0.01 * slot)
        assert robot.rows()[:, slot].tolist() == command[:, index].tolist()
    modes = message["motor_cmd"]["mode"].tolist()
    if kind == "unitree-h1":
        assert modes == [10] * 9 + [0] + [1] * 10
    else:
        assert modes == [1] * count + [0] * (len(modes) - count)
    if robot.model.is_hg:
        assert (message["mode_pr"], message["mode_machine"]) == (0, 5)
    else:
        assert (*message["head"], message["level_flag"], message["bms_cmd"]["off"]) == (0xFE, 0xEF, 0xFF, 0)


def test_a_g1_with_fewer_joints_offers_only_those(tmp_path):
    robot = StandIn("unitree-g1")
    robot.state.fields["mode_machine"] = 4
    with robot:
        unitree = Unitree(address(robot))
    assert len(unitree.joints) == 23
    with pytest.raises(FileError, match="has no joint 'waist_roll_joint'"):
        Wiring("unitree-g1", unitree, model_of(tmp_path, ["waist_roll_joint"]), False)


def test_a_scene_keeps_its_own_names_and_is_told_of_sensors_that_are_lacking(g1, tmp_path):
    sensor = 'force_sensor = [{ name = "palm", link = "finger_link" }]'
    model = model_of(
        tmp_path, ["finger", "left_elbow_pitch_joint"], 'joints = ["left_elbow_pitch_joint"]', sensor
    )
    with pytest.warns(ModelWarning, match="lacks these sensors of the scene: palm"):
        wiring = Wiring("unitree-g1", Unitree(address(g1)), model, False)
    assert (wiring.description.joints, wiring.order[0]) == (("left_elbow_pitch_joint",), 18)
    assert len(wiring.held) == 28


def test_the_remote_feeds_axes_and_buttons(g1):
    unitree = Unitree(address(g1))
    state = State(unitree)
    g1.press(1 << 8 | 1 << 2, lx=0.25, ly=-0.5, rx=7.0, ry=math.nan)
    wait_until(lambda: unitree.read(state) and state.buttons)
    assert [name for bit, name in enumerate(unitree.buttons) if state.buttons >> bit & 1] == ["Start", "A"]
    assert dict(zip(unitree.axes, state.axes, strict=True)) == {"lx": 0.25, "ly": -0.5, "rx": 1.0, "ry": 0.0}


def test_it_refuses_an_active_motion_service_and_never_releases_it(g1):
    g1.switcher.service = "ai"
    with pytest.raises(UsageError, match="motion service 'ai' is active"):
        Bridge(address(g1))
    assert g1.switcher.service == "ai" and not g1.heard


def test_on_a_network_it_refuses_a_robot_that_does_not_say(g1, tmp_path, monkeypatch):
    g1.is_answering = False
    monkeypatch.setattr(device, "_SECONDS_TO_ANSWER", 0.1)
    with pytest.warns(UserWarning, match="does not say"):
        Unitree(address(g1)).claim(0.1)
    monkeypatch.setattr(device, "LOOPBACK", "another")  # DDS itself stays on loopback
    with pytest.raises(UsageError, match="assume_released"):
        Unitree(address(g1)).claim(0.1)
    (tmp_path / "g1.toml").write_text("assume_released = true")
    Unitree(address(g1, tmp_path / "g1.toml")).claim(0.1)


def test_it_refuses_a_robot_that_another_program_drives(g1, monkeypatch):
    monkeypatch.setattr(device, "_SECONDS_OF_LISTENING", 30.0)
    rival = dds.Publication(dds.Participant("lo", g1.domain), "rt/lowcmd", g1.model.command)
    g1.spoil = lambda state: rival.write(Message(g1.model.command).encode()) and state
    with pytest.raises(UsageError, match="another program is sending"):
        Unitree(address(g1)).claim(0.1)


def test_a_missing_robot_and_a_wrong_crc_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "_SECONDS_TO_DISCOVER", 0.05)
    with pytest.raises(UsageError, match="no g1 publishes rt/lowstate on lo"):
        Unitree(Address("unitree-g1", "lo", new_domain()))
    robot = StandIn("unitree-g1")
    robot.spoil = lambda data: data[:-4] + bytes(4)
    monkeypatch.setattr(device, "wait_for", lambda condition, seconds: robot.cycle() or condition())
    with pytest.raises(UsageError, match="wrong CRC"):
        Unitree(address(robot))
    (tmp_path / "g1.toml").write_text("check_crc = false")
    assert Unitree(address(robot, tmp_path / "g1.toml")).counts()["bad_crc"] == 1


@contextmanager
def by_hand(folder, monkeypatch, *keys):
    """A bridge whose cycles, and whose clock, the test runs. DDS delivers at once within a process."""
    joints = ["right_knee_joint", "left_knee_joint", "waist_yaw_joint"]
    model = model_of(folder, joints, 'joints = ["right_knee_joint", "left_knee_joint"]', IMU, *keys)
    with (robot := StandIn("unitree-g1")):
        made = Bridge(address(robot), model)
    # An hour ahead, so that the real guard never finds the stamp old.
    clock = SimpleNamespace(now=time.monotonic() + 3600)
    monkeypatch.setattr(bridge, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(guard, "_STILL_SECONDS", 0.01)

    def cycle(seconds=made.dt):
        clock.now += seconds
        robot.cycle()
        made.step()
        robot.listen()

    with closing(made):
        cycle()
        yield made, robot, cycle


def test_nothing_is_sent_before_the_first_command_and_then_the_rest_is_held(tmp_path, monkeypatch):
    gains = "hold_kp = { waist_yaw_joint = 300.0 }", "safe_kd = { left_knee_joint = 5.0 }"
    with by_hand(tmp_path, monkeypatch, *gains) as (made, robot, cycle):
        assert made.readings.q == pytest.approx([0.09, 0.03])
        with pytest.raises(UsageError, match="another rtsim hardware"):
            Bridge(address(robot))
        robot.is_publishing = False
        cycle(1.0)
        assert made.trouble == "stale-state"
        robot.is_publishing, robot.motors["q"][12] = True, 0.25
        cycle()
        assert made.trouble is None and not robot.heard

        take_over(made)
        robot.motors["q"][12] = 0.3
        cycle()
        assert robot.rows()[:, [9, 3]].T.tolist() == [[0, 0.5, 0, 30, 1]] * 2
        assert robot.rows()[:, 12].tolist() == [0, 0.25, 0, 300, 2]
        assert robot.rows()[:, 18] == pytest.approx([0, 0.18, 0, 100, 2])

        made.set_mode("safe", "bye")
        cycle()
        assert robot.is_damped() and robot.rows()[4, [3, 9, 12]].tolist() == [5, 8, 8]
        take_over(made)
        cycle()
        assert robot.rows()[1, 12] == pytest.approx(0.3)  # where it has sunk to


def test_the_limits_watch_held_joints_also_those_that_the_model_lacks(tmp_path, monkeypatch):
    limits = "limits = { speed = 5.0, position.waist_yaw_joint = [-1, 1] }"
    with by_hand(tmp_path, monkeypatch, limits) as (made, robot, cycle):
        for row, slot, joint in (("q", 12, "waist_yaw_joint"), ("dq", 18, "left_elbow_joint")):
            safety = Guarded(made, made.dt)
            safety.offer(np.zeros((5, 2)))
            for robot.motors[row][slot] in (0.9, 6.0, 0.0):
                cycle()
                safety.tick()
            assert [(each["joint"], each["value"]) for each in safety.statistics.events] == [(joint, 6.0)]
            assert robot.is_damped()


def test_the_scenes_effort_limits_the_torque_of_any_command(tmp_path, monkeypatch):
    with by_hand(tmp_path, monkeypatch) as (made, robot, cycle):
        robot.motors["dq"] = 2.0
        for command, expected in [
            ({"tau": -80.0, "kp": 0.0}, -50),
            ({"q": 3.0}, 50),
            ({"q": 1e300, "kp": 1e300}, 50),
        ]:
            take_over(made, **command)
            cycle()
            tau, q, dq, kp, kd = robot.rows()[:, 3].astype(float)
            assert tau + kp * (q - 0.03) + kd * (dq - 2.0) == pytest.approx(expected)


@pytest.mark.parametrize("fault", ["silent", "frozen", "crc", "nan"])
def test_a_robot_without_good_state_is_damped_at_the_watchdog_time(tmp_path, monkeypatch, fault):
    with by_hand(tmp_path, monkeypatch, "safe_kp = { left_knee_joint = 7.0 }") as (made, robot, cycle):
        take_over(made)
        cycle()
        robot.is_publishing, robot.is_ticking = fault != "silent", fault != "frozen"
        robot.spoil = lambda data: data[:-4] + bytes(4) if fault == "crc" else data
        robot.motors["dq"][20] = math.nan if fault == "nan" else 0.0
        for _ in range(49):
            cycle()
        assert made.trouble is None and robot.rows()[3, 9] == 30
        cycle()
        assert made.trouble == "stale-state" and robot.rows()[:, 9].tolist() == [0, 0, 0, 0, 8]
        assert robot.rows()[:, 3] == pytest.approx([0, 0.03, 0, 7, 8])

        robot.is_publishing = robot.is_ticking = True
        robot.spoil, robot.motors["dq"], robot.motors["q"][3] = (lambda data: data), 0.0, 1.0
        cycle()
        assert made.trouble is None
        assert robot.rows()[:, 3].tolist() == [0, 1, 0, 7, 8]  # no snap back, and no return to the command
