"""The simulator in a Unitree robot's place, and whole chains from a controller through the bridge to it."""

import json
import math
import os
import subprocess
from contextlib import closing, contextmanager

import numpy as np
import pytest
from c_support import c_build  # noqa: F401
from cli_support import LONGEST_RUN, REAL
from cyclonedds.idl import types
from cyclonedds.pub import DataWriter
from cyclonedds.topic import Topic
from dds_support import Stepped, closed_participants, cyclone_peer  # noqa: F401
from hardware_support import IMU, StandIn, write_robot
from scipy.spatial.transform import Rotation
from stock_scenes import write_g1
from wire_support import server, wait_until

from rtsim.base import console
from rtsim.base.errors import FileError, UsageError
from rtsim.hardware import Address, dds, guard
from rtsim.hardware.bridge import Bridge
from rtsim.hardware.unitree import messages, switcher
from rtsim.hardware.unitree.emulator import adapt, require_no_robot
from rtsim.hardware.unitree.messages import Message
from rtsim.hardware.unitree.robots import MODELS
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.server.simulated import SimulatedBackend


class Emulated(Stepped):
    def __init__(self, scene, kind, **options):
        super().__init__(scene, kind, **options)
        self.model = MODELS[kind]


class Program:
    """What a program on the vendor's SDK sees and sends."""

    def __init__(self, robot):
        self._robot, model = robot, robot.model
        self._states = dds.Subscription(robot.participant, "rt/lowstate", model.state)
        self._commands = dds.Publication(robot.participant, "rt/lowcmd", model.command)
        self._state, self.command = Message(model.state), Message(model.command)
        self.motors = self.command.fields["motor_cmd"]
        self.motors["mode"] = 1
        if model.is_hg:
            self.command.fields["mode_machine"] = 5

    def listen(self, topic, kind):
        """Return what gives the newest message of another topic."""
        subscription, message = dds.Subscription(self._robot.participant, topic, kind), Message(kind)
        self._robot.emulator.tend()

        def newest():
            assert message.decode(subscription.take())
            return message.fields

        return newest

    def after(self, ticks=2):
        self._robot.tick(ticks)
        data = self._states.take()
        if data is None:
            return None
        assert self._state.decode(data) and self._state.has_valid_crc()
        return self._state.fields

    def send(self, spoil=lambda data: data, **slots):
        for name, values in slots.items():
            for slot, value in values.items():
                self.motors[name][slot] = value
        self._commands.write(spoil(self.command.encode()))
        return self.after()["motor_state"]["tau_est"]


def emulated(folder, kind, joints, *keys, **options):
    robot = Emulated(write_robot(folder, joints, IMU, *keys), kind, **options)
    return robot, Program(robot)


def quadruped(folder, *keys):
    built_in, scene = find_scene("quadruped"), folder / "go2.toml"
    lines = [json.dumps(str(built_in.with_suffix(".urdf"))), "watchdog = 60.0", *keys]
    scene.write_text(built_in.read_text().replace('"quadruped.urdf"', "\n".join(lines)))
    return scene


def test_the_state_has_a_running_tick_the_imu_and_zeros_for_missing_joints(tmp_path):
    turn = Rotation.from_euler("ZYX", [0.3, -0.2, 0.1])
    keys = f"orientation = {turn.as_quat(scalar_first=True).tolist()}", "pose = { left_knee_joint = 0.5 }"
    _, program = emulated(tmp_path, "unitree-g1", ["left_knee_joint"], *keys)
    ticks = [int(program.after()["tick"]) for _ in range(3)]
    assert ticks[0] > 0 and np.diff(ticks).tolist() == [2, 2]
    state = program.after()
    assert state["motor_state"]["q"].tolist() == [0, 0, 0, 0.5] + [0] * 31
    assert state["mode_machine"] == 5 and state["wireless_remote"].any()
    assert state["imu_state"]["rpy"] == pytest.approx([0.1, -0.2, 0.3])
    assert state["imu_state"]["accelerometer"] == pytest.approx(turn.inv().apply([0, 0, 9.81]), abs=1e-5)


def test_joints_that_the_scene_would_hold_are_on_the_wire(tmp_path):
    joints = ["left_knee_joint", "waist_yaw_joint", "finger"]
    _, program = emulated(tmp_path, "unitree-g1", joints, 'joints = ["left_knee_joint"]')
    assert program.send(tau={3: 1.0, 12: -2.0, 13: 3.0})[[3, 12, 13]].tolist() == [1, -2, 0]


def test_bad_commands_are_rejected_and_named(tmp_path):
    robot, program = emulated(tmp_path, "unitree-g1", ["left_knee_joint"])
    assert program.send(tau={3: 1.0})[3] == 1
    assert program.send(lambda data: data[:-4] + bytes(4), tau={3: 2.0})[3] == 1
    assert program.send(tau={3: math.nan})[3] == 1
    assert program.send(tau={3: 2.0}, kd={3: -1.0})[3] == 1
    assert program.send(mode={3: 0})[3] == 0
    assert robot.emulator.statistics.rejected == 3
    invalid, crc = robot.emulator.remarks()
    assert crc.startswith("1 commands") and "--ignore-crc" in crc and invalid.startswith("2 commands")

    _, program = emulated(tmp_path, "unitree-g1", ["left_knee_joint"], ignore_crc=True)
    assert program.send(lambda data: data[:-4] + bytes(4), tau={3: 2.0})[3] == 2


def test_it_reports_the_models_variant_and_obeys_no_other(tmp_path):
    joints = [joint for joint, slot in MODELS["unitree-g1"].slots.items() if slot not in (13, 14)]
    robot, program = emulated(tmp_path, "unitree-g1", joints)
    state = program.after()
    assert state["mode_machine"] == 6
    assert np.flatnonzero(state["motor_state"]["temperature"][:, 0] == 0).tolist() == [13, 14, *range(29, 35)]
    assert program.send(tau={3: 1.0})[3] == 0
    assert robot.emulator.remarks() == ["1 commands were rejected for another mode_machine than the state's"]
    program.command.fields["mode_machine"] = 6
    assert program.send()[3] == 1

    (tmp_path / "g1.toml").write_text("mode_machine = 15")
    _, program = emulated(tmp_path, "unitree-g1", joints[:1], config=tmp_path / "g1.toml")
    assert program.after()["mode_machine"] == 15


def test_an_h1_2_obeys_no_program_that_leaves_out_its_mode_machine(tmp_path):
    _, program = emulated(tmp_path, "unitree-h1-2", ["left_knee_joint"])
    assert program.after()["mode_machine"] == 6
    for number, tau in ((0, 0), (6, 1)):
        program.command.fields["mode_machine"] = number
        assert program.send(tau={3: 1.0})[3] == tau


def test_a_go2_reports_its_feet_its_place_its_battery_and_its_remote(tmp_path):
    remote = (
        'remote = { buttons = ["A"], event = [{ time = 0.0, press = "A", hold = 9, axes = { ry = 0.5 } }] }'
    )
    scene = quadruped(tmp_path, remote, 'contact_sensor = [{ name = "toe", link = "FL_calf" }]')
    robot = Emulated(scene, "unitree-go2")
    program, model = Program(robot), robot.backend.sim["quadruped"]
    sport = program.listen("rt/sportmodestate", messages.SPORT_STATE)
    controller = program.listen("rt/wirelesscontroller", messages.WIRELESS_CONTROLLER)
    program.motors["q"][:12], program.motors["kp"], program.motors["kd"] = [0, 0.8, -1.6] * 4, 80, 3
    program.motors["q"][[1, 2, 4]] = 0.9, -1.57, 0.95  # so that no two feet carry the same
    program.send()
    state = program.after(20)
    assert sport()["velocity"] == pytest.approx(model.velocity, abs=0.02) and model.velocity[2] < -0.03
    state = program.after(1500)
    forces = [np.linalg.norm(model.link(f"{leg}_calf").contact_force) for leg in ("FR", "FL", "RR", "RL")]
    assert state["foot_force"] == pytest.approx(forces, abs=0.6) and len(set(state["foot_force"])) == 4
    assert state["foot_force"].sum() == pytest.approx(9.81 * model.mass, rel=0.1)
    assert sport()["position"] == pytest.approx(model.position, abs=1e-4)
    assert state["bms_state"]["soc"] == 100 and controller().tolist() == (0, 0, 0, 0.5, 1 << 8)


def test_a_g1_reports_its_second_imu_its_battery_and_its_motors_heat(tmp_path):
    drive = (
        "drive = [{ rated_torque = 1.0, thermal_time = 0.1, rated_temperature = 60, max_temperature = 900 }]"
    )
    scene = write_robot(tmp_path, ["torso"], IMU, drive, "watchdog = 9.0", "orientation = [0.8, 0.6, 0, 0]")
    urdf = tmp_path / "robot.urdf"
    urdf.write_text(urdf.read_text().replace('name="torso"', 'name="waist_yaw_joint"'))
    robot = Emulated(scene, "unitree-g1")
    program, model = Program(robot), robot.backend.sim["bot"]
    second = program.listen("rt/secondary_imu", messages.HG_IMU)
    battery = program.listen("rt/lf/bmsstate", messages.HG_BATTERY)
    assert program.after()["motor_state"]["temperature"][12].tolist() == [25, 25]
    program.send(tau={12: 1.0})
    program.after(98)
    robot.emulator.tend()
    imu, q = second().copy(), model.q[0]
    turn = Rotation.from_quat([0.6, 0, 0, 0.8]) * Rotation.from_euler("z", q)
    assert q == pytest.approx(0.05, abs=0.005) and imu["gyroscope"] == pytest.approx([0, 0, 1], abs=0.03)
    assert imu["quaternion"] == pytest.approx(turn.as_quat(scalar_first=True), abs=1e-3)
    assert imu["accelerometer"] == pytest.approx(turn.inv().apply([0, 0, 9.81]), abs=0.02)
    assert battery()["soc"] == 100
    assert program.after()["motor_state"]["temperature"][12] == pytest.approx(60 - 35 / math.e, abs=1)

    two = 'imu = [{ name = "a", link = "base" }, { name = "b", link = "base", gyro_bias = [0, 2, 0] }]'
    program = Program(Emulated(write_robot(tmp_path, ["waist_yaw_joint"], two), "unitree-g1"))
    second = program.listen("rt/secondary_imu", messages.HG_IMU)
    program.send()
    assert second()["gyroscope"].tolist() == [0, 2, 0]


@pytest.mark.parametrize("topic", ["rt/lowcmd", "rt/api/motion_switcher/request"])
def test_a_peer_whose_types_come_from_another_cyclonedds_is_named(tmp_path, monkeypatch, topic):
    """On cyclonedds 11, the SDK's uint8 is another type than the robot's byte."""
    robot, _ = emulated(tmp_path, "unitree-go2", ["FL_hip_joint"])
    monkeypatch.setattr(console, "_warnings", {})
    robot.cycle()
    assert console.warnings_so_far() == []
    monkeypatch.setitem(dds._NUMBERS, "u1", types.uint8)
    peer = cyclone_peer(robot.domain)
    fields = {"header": switcher._RequestHeader, "parameter": str, "binary": types.sequence[types.uint8]}
    kind = dds._idl_type(messages.GO_COMMAND) if topic == "rt/lowcmd" else switcher._api("Request", **fields)
    writer = DataWriter(peer, Topic(peer, topic, kind))
    wait_until(lambda: robot.cycle() or console.warnings_so_far())
    assert f"{topic} does not match" in console.warnings_so_far()[0]
    assert "0.10.2" in console.warnings_so_far()[0] and not writer.get_matched_subscriptions()


def test_the_go_familys_sentinels_are_no_targets(tmp_path):
    _, program = emulated(tmp_path, "unitree-go2", ["FL_hip_joint"])
    assert program.send(q={3: 2.146e9}, kp={3: 10}, dq={3: 16000.0}, kd={3: 1}, tau={3: 0.5})[3] == 0.5


def test_ab_mode_is_not_mistaken_for_joint_angles(tmp_path):
    robot, program = emulated(tmp_path, "unitree-g1", ["left_knee_joint", "left_ankle_pitch_joint"])
    program.command.fields["mode_pr"] = 1
    assert program.send(tau={3: 1.0, 4: 1.0})[[3, 4]].tolist() == [1, 0]
    assert "AB mode" in robot.emulator.remarks()[0]


def test_silence_trips_the_watchdog_unless_the_program_left_by_damping(tmp_path):
    robot, program = emulated(tmp_path, "unitree-go2", ["FL_hip_joint"])
    program.send(kd={3: 8.0})
    program.after(300)
    assert robot.emulator.mode == "active"
    program.send(tau={3: 1.0})
    assert program.after(110)["motor_state"]["tau_est"][3] < 0
    assert (robot.emulator.mode, robot.emulator.statistics.watchdog_trips) == ("safe", 1)
    program.send()
    assert robot.emulator.mode == "active"


def test_the_scenes_remote_and_link_act_on_the_wire(tmp_path):
    keys = (
        'remote = { buttons = ["A", "Start"], event = [{ time = 0.01, press = "Start", hold = 0.01 },'
        '{ time = 0.03, press = "A", axes = { ly = 0.5, rx = -0.25 } }] }',
        "link = { command = { delay = 0.005 } }",
    )
    _, program = emulated(tmp_path, "unitree-g1", ["left_knee_joint"], *keys)
    program.send()
    assert program.send(tau={3: 1.0})[3] == 0
    state = program.after(10)
    assert state["motor_state"]["tau_est"][3] == 1 and state["wireless_remote"][2:4].tolist() == [4, 0]
    assert program.after(10)["wireless_remote"][2:4].tolist() == [0, 0]
    remote = program.after(10)["wireless_remote"]
    assert (remote[2:4].tolist(), remote[4:24].view("<f4").tolist()) == ([0, 1], [0, -0.25, 0, 0, 0.5])


def test_the_motion_switcher_answers_and_a_selected_service_keeps_commands_out(tmp_path):
    robot, program = emulated(tmp_path, "unitree-go2", ["FL_hip_joint"])
    client = switcher.SwitcherClient(robot.participant)
    with robot:
        assert client.call(1001, "{}", 30) == (0, '{"form":"0","name":""}')
        assert (client.call(1, "", 30), client.call(77, "", 30)) == ((0, "1.0.0.1"), (3203, ""))
        assert client.call(1002, "[", 30) == (3204, "")
        client.call(1002, '{"name": "normal"}', 30)
        assert client.active_service(30) == "normal"
    assert program.send(tau={3: 1.0})[3] == 0
    with robot:
        client.call(1003, "{}", 30)
        assert client.active_service(30) == ""
    assert program.send()[3] == 1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ((), "has an IMU"),
        ((IMU, 'remote = { event = [{ time = 1.0, press = "stop" }] }'), "no g1 button 'stop'"),
    ],
)
def test_a_scene_that_cannot_be_that_robot_is_refused(tmp_path, keys, cause):
    with pytest.raises(FileError, match=cause):
        adapt(load_scene(write_robot(tmp_path, ["left_knee_joint"], *keys)), MODELS["unitree-g1"])


def test_it_never_speaks_beside_a_robot_or_on_a_guessed_wire(monkeypatch):
    monkeypatch.setattr("rtsim.hardware.unitree.emulator._SECONDS_OF_LISTENING", 30.0)
    with StandIn("unitree-go2") as robot, pytest.raises(UsageError, match="already"):
        require_no_robot(dds.Participant("lo", robot.domain))
    for interface, domain, cause in [("", 1, "no network interface"), ("lo", 233, "from 0 to 232")]:
        with pytest.raises(UsageError, match=cause):
            dds.Participant(interface, domain)


@contextmanager
def chained(scene, kind, monkeypatch):
    """The bridge, DDS and the emulator, stepping in turn, so that a busy machine changes nothing.

    As in real time, a command acts a cycle after the state that it answers.
    """
    monkeypatch.setattr(guard, "_MAX_SETTLING_SECONDS", 0.0)
    with (robot := Emulated(scene, kind)):
        bridge = Bridge(Address(kind, "lo", robot.domain), load_scene(scene).models[0])
    step = bridge.step
    bridge.step = lambda: (robot.tick(), step())
    with closing(bridge):
        yield robot, bridge


def drive_in_lockstep(backend, command, seconds):
    with server(backend, lockstep=True, duration=seconds) as serving:
        environment = os.environ | {"RTSIM_ENDPOINT": serving.endpoint}
        with subprocess.Popen(command, env=environment) as controller:
            try:
                serving.start()
                assert controller.wait(LONGEST_RUN) == 0
            finally:
                controller.kill()
        assert serving.join()["failures"] == []


@pytest.mark.parametrize(("joints", "seconds", "forward"), [(12, 20.0, 9.1), (29, 5.0, 2.4)])
def test_the_g1_policy_walks_through_the_bridge(unitree, tmp_path, monkeypatch, joints, seconds, forward):
    scene, settings = write_g1(tmp_path, unitree / "g1", joints, watchdog=60.0)
    with chained(scene, "unitree-g1", monkeypatch) as (robot, bridge):
        drive_in_lockstep(bridge, [*REAL, "control", "policy", "--config", settings], seconds)
    x, _, z = robot.backend.results()["models"]["g1"]["position"]
    assert x == pytest.approx(forward, rel=0.1) and z > 0.7


def test_one_c_binary_trots_the_quadruped_directly_and_through_the_bridge(c_build, tmp_path, monkeypatch):  # noqa: F811
    scene = quadruped(tmp_path)
    trot, direct = [c_build / "trot", "--speed", "0.3"], SimulatedBackend(load_scene(scene), lambda: None)
    drive_in_lockstep(direct, trot, 4.0)
    with chained(scene, "unitree-go2", monkeypatch) as (robot, bridge):
        drive_in_lockstep(bridge, trot, 4.0)
    here, there = (each.results()["models"]["quadruped"]["position"] for each in (direct, robot.backend))
    assert here[0] > 0.5 and here[2] > 0.25
    assert there == pytest.approx(here, abs=0.1)
