"""Nothing that restarts, and no error on the way to damping, may move a real robot or leave it driven."""

import os
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from bench_device import Bench, bridged, scene_of
from c_support import c_build  # noqa: F401
from hardware_support import StandIn, address, take_over, write_robot
from scripted_loop import Script
from wire_support import FakeBackend, FakeClock, FakeRobot, server, serving, wait_until

import rtsim
from rtsim.controllers import hold
from rtsim.hardware import Device, State, guard
from rtsim.hardware.bridge import Bridge
from rtsim.hardware.unitree import device, robots
from rtsim.protocol import operator
from rtsim.scene.loading import load_scene
from rtsim.server.session import Session


def real(**keys):
    return FakeBackend(FakeRobot(simulated=False, **keys))


def test_a_running_controller_does_not_drive_a_bridge_that_has_restarted(tmp_path, monkeypatch):
    monkeypatch.setattr(Session, "say_bye", lambda session: None)  # as if it were killed
    endpoint = f"ipc://{tmp_path}/s"
    with serving(real(), endpoint=endpoint):
        robot = rtsim.connect(endpoint, timeout=30)
        while next(robot).mode != "active":
            robot.send(tau=1.0)
        operator.stop(endpoint)
    with robot, serving(real(), endpoint=endpoint) as run, pytest.raises(rtsim.Error, match="real robot"):
        for _ in robot:
            assert run.backend.steps == 0
            robot.send(tau=1.0)


@pytest.mark.parametrize("language", ["python", "c"])
def test_a_rearm_alone_does_not_move_a_real_robot(request, tmp_path, language):
    backend = real(joints=12, buttons=("stop", "rearm"), stop_buttons=("stop",), rearm_buttons=("rearm",))
    (robot,) = backend.robots
    robot.description.__dict__["joints"] = tuple(robots.MODELS["unitree-go2"].slots)
    robot.readings.imu[:4] = 1, 0, 0, 0
    backend.on_step = lambda steps: setattr(robot, "buttons", 0 if steps < 20 else 1 if steps < 40 else 2)
    with serving(backend, lockstep=True, duration=0.1) as run:
        if language == "c":
            subprocess.run(
                [request.getfixturevalue("c_build") / "trot", "--endpoint", run.endpoint], check=True
            )
        else:
            hold.run(hold.Config(), run.endpoint, tmp_path)
        assert [each["event"] for each in run.join()["robots"]["bot"]["events"]] == ["stop", "rearm"]
        assert run.loop.sessions[0].mode == "safe"


def test_a_first_command_that_has_waited_out_a_stall_of_the_bridge_is_stale():
    backend, clock = real(watchdog=0.1), FakeClock()
    with server(backend, clock=clock, duration=0.01) as run:

        def answer(sensor):
            if len(script.sensors) == 1:
                clock.time += 60.0  # Ctrl-Z
                return []
            return [{"seq": script.sensors[-1 if script.errors else 0]["seq"]}]

        script = Script(run, clock, answer)
        run.run()
    assert [error["code"] for error in script.errors] == ["stale"] and backend.steps >= 10


def test_a_robot_that_has_restarted_ends_the_run_but_a_late_state_does_not(monkeypatch):
    monkeypatch.setattr(device, "_SECONDS_TO_RESTART", 30.0)
    with (robot := StandIn("unitree-go2")):
        unitree = device.Unitree(address(robot))

    def read_at(tick):
        robot.state.fields["tick"] = tick
        robot.cycle()
        return unitree.read(State(unitree))

    assert read_at(9000) and read_at(8998)
    monkeypatch.setattr(device, "_SECONDS_TO_RESTART", 0.0)
    assert read_at(12000)
    with pytest.raises(rtsim.Error, match="has restarted"):
        read_at(10)


class Flaky(Device):
    """It cannot be read at all, and its first writes fail."""

    dt, joints = 0.001, ("a",)

    def __init__(self, on_write):
        self.tries, self.written, self.is_released, self._on_write = 0, [], False, on_write

    def read(self, state):
        raise OSError("no answer")

    def write(self, command):
        self.tries += 1
        if self.tries <= 3:
            raise rtsim.Error("the bus is busy")
        self.written.append(command[:, 0].tolist())
        self._on_write()

    def release(self):
        self.is_released = True


@pytest.mark.parametrize("bridge", ["hung", "dead"])
def test_the_guard_damps_through_errors(monkeypatch, bridge):
    guards_end, bridges_end = os.pipe()
    with os.fdopen(guards_end) as stdin, os.fdopen(bridges_end, "w") as alive:
        monkeypatch.setattr("sys.stdin", stdin)
        flaky = Flaky(alive.close)
        if bridge == "dead":
            alive.close()
        gains = guard.Gains(np.array([5.0]), np.array([2.0]))
        guard._guard(flaky, guard.Orders(None, 0.01, gains, gains), [time.monotonic()], 0, lambda: None)
    assert flaky.is_released and {tuple(each) for each in flaky.written} == {(0, 0, 0, 0, 2)}


def test_the_guard_parks_an_arm_whose_bridge_has_died(tmp_path, monkeypatch):
    with bridged(Bench(parks=True), scene_of(tmp_path, "hold_kp = { a = 7.0 }")) as made:
        orders, arm = made._orders, Bench({"q": [0.5, 1.0]})
        arm.release = lambda: arm.set.append("released")
        with Path(os.devnull).open() as ended:
            monkeypatch.setattr("sys.stdin", ended)
            guard._guard(arm, orders, [time.monotonic()], 0, lambda: None)
    assert orders.address.is_guard and arm.set == ["released"]
    assert (arm.last("a"), arm.last("b")) == ([0, 0.5, 0, 7, 2], [0, 1, 0, 100, 2])


def test_the_guard_keeps_out_of_a_slow_release(tmp_path, monkeypatch):
    model = load_scene(write_robot(tmp_path, ["FL_hip_joint", "FR_hip_joint"], "watchdog = 0.2")).models[0]
    monkeypatch.setattr(guard, "_STILL_SECONDS", 0.01)
    counts = []

    def release(unitree):
        for seconds in (0.15, 0.25):
            time.sleep(seconds)
            counts.append(len(robot.heard))

    monkeypatch.setattr(device.Unitree, "release", release)
    with StandIn("unitree-go2") as robot, closing(Bridge(address(robot), model)) as made:
        take_over(made)
        wait_until(lambda: made.step() or robot.heard)
    assert counts[0] == counts[1] and robot.is_damped()
