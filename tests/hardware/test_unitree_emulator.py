"""The simulator in a Unitree robot's place, and whole chains from a controller through the bridge to it."""

import json
import math
import os
import subprocess
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from c_support import c_build  # noqa: F401
from cli_support import LONGEST_RUN, REAL
from hardware_support import IMU, Cycling, StandIn, new_domain, write_robot
from scipy.spatial.transform import Rotation
from stock_scenes import write_g1
from wire_support import server

from rtsim.base.errors import FileError, UsageError
from rtsim.hardware import Address, guard
from rtsim.hardware.bridge import Bridge
from rtsim.hardware.emulated import Emulated as EmulatedRobot
from rtsim.hardware.unitree import dds, switcher
from rtsim.hardware.unitree.emulator import Emulator, adapt, require_no_robot
from rtsim.hardware.unitree.messages import Message
from rtsim.hardware.unitree.robots import MODELS
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.server.loop import Loop
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.clock import SystemClock
from rtsim.tick.timing import Timing


class Emulated(Cycling):
    """Stepped by the test, or by a thread within `with`. DDS delivers at once within a process."""

    def __init__(self, scene, kind, **options):
        self.domain, self.model = new_domain(), MODELS[kind]
        self.participant = dds.Participant("lo", self.domain)
        emulation = Emulator(Address(kind, "lo", self.domain, **options), load_scene(scene))
        self.backend = SimulatedBackend(emulation.scene, lambda: None)
        self.emulator = EmulatedRobot(emulation, self.backend)
        self._loop = Loop(
            self.backend, [self.emulator], Timing(lockstep=True), SystemClock(), lambda loop: None
        )

    def tick(self, count=2):
        for _ in range(count):
            self.emulator.read_one()
            t = self._loop.core.t
            t.calls_each_tick, t.next_tend = True, math.inf
            self._loop.core.run()
            self._loop.attend()
            self._loop.core.plan_ahead()
            self.emulator.refresh()

    def cycle(self):
        self.emulator.tend()
        self.tick()
        time.sleep(0.002)


class Program:
    """What a program on the vendor's SDK sees and sends."""

    def __init__(self, robot):
        self._robot, model = robot, robot.model
        self._states = dds.Subscription(robot.participant, "rt/lowstate", model.state)
        self._commands = dds.Publication(robot.participant, "rt/lowcmd", model.command)
        self._state, self.command = Message(model.state), Message(model.command)
        self.motors = self.command.fields["motor_cmd"]
        self.motors["mode"] = 1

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
    built_in, scene = find_scene("quadruped"), tmp_path / "go2.toml"
    urdf = json.dumps(str(built_in.with_suffix(".urdf")))
    scene.write_text(built_in.read_text().replace('"quadruped.urdf"', f"{urdf}\nwatchdog = 60.0"))
    trot, direct = [c_build / "trot", "--speed", "0.3"], SimulatedBackend(load_scene(scene), lambda: None)
    drive_in_lockstep(direct, trot, 4.0)
    with chained(scene, "unitree-go2", monkeypatch) as (robot, bridge):
        drive_in_lockstep(bridge, trot, 4.0)
    here, there = (each.results()["models"]["quadruped"]["position"] for each in (direct, robot.backend))
    assert here[0] > 0.5 and here[2] > 0.25
    assert there == pytest.approx(here, abs=0.1)
