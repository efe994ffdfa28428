"""One built-in controller drives each family's bridge, on that family's own emulation.

Each family has its cases in a file case_FAMILY.py beside this one. What the bridge reports is held against
the simulation's true state. A mistake that both directions share cancels out here: only the tests with a
vendor's own client can find it.
"""

import importlib
import time
from pathlib import Path

import numpy as np
import pytest
from conformance_support import chain
from wire_support import PATIENCE, untimed_failures

import rtsim
from rtsim.controllers import hold
from rtsim.hardware.family import BUILT_IN, family_of
from rtsim.interaction import attach
from rtsim.protocol import operator
from rtsim.scene.description import describe
from rtsim.scene.loading import load_scene

FILES = sorted(Path(__file__).parent.glob("case_*.py"))
CASES = [case for file in FILES for case in importlib.import_module(file.stem).CASES]


@pytest.mark.parametrize("kind", BUILT_IN)
def test_each_kind_with_both_directions_has_a_case(kind):
    family = family_of(kind)
    assert kind in {case.kind for case in CASES} or not (family.device and family.emulation)


class Driver:
    def __init__(self, case, robot, simulation):
        self._case, self._robot, self._simulation = case, robot, simulation

    def true_q(self):
        run, name = self._simulation, self._robot.name
        joints = next(model.joints for model in run.manifest.models if model.name == name)
        return np.asarray(run.frame().world.models[name].q)[[joints.index(j) for j in self._robot.joints]]

    def move(self, pose, torque=0.0):
        """Until the robot rests where the gains and the torque on its first joint put it."""
        case, robot = self._case, self._robot
        config = hold.Config(pose=dict(zip(robot.joints, pose.tolist(), strict=True)), kp=case.kp, kd=case.kd)
        controller, tau = hold.Hold(config, robot), torque * (np.arange(len(pose)) == 0)
        deadline, there_since = time.monotonic() + PATIENCE, None
        for sensors in robot:
            command = controller.command(sensors)
            self.last = command._replace(tau=tau)._asdict()
            robot.send(**self.last)
            expected = pose + tau / command.kp
            assert not sensors.latched, sensors.reason
            assert time.monotonic() < deadline, f"it is at {sensors.q}, not {expected}"
            is_there = sensors.mode == "active" and np.allclose(sensors.q, expected, 0, case.tolerance)
            there_since = (there_since or sensors.time) if is_there else None
            if there_since and sensors.time > there_since + 0.1:
                assert self.true_q() == pytest.approx(expected, abs=2 * case.tolerance)
                return

    def await_packet(self, **values):
        deadline = time.monotonic() + PATIENCE
        for sensors in self._robot:
            assert time.monotonic() < deadline
            if all(getattr(sensors, key) == value for key, value in values.items()):
                return sensors
        raise AssertionError("the bridge has ended")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.kind)
def test_the_bridge_drives_the_emulation(case, tmp_path):
    with chain(case, tmp_path) as made, attach(made.channel, timeout=PATIENCE) as simulation:
        scene, endpoint = describe(load_scene(made.scene).models[0]), made.bridge.endpoint
        with rtsim.connect(endpoint, timeout=PATIENCE) as robot:
            assert (robot.name, robot.simulated) == (scene.name, False)
            for key in ("joints", "lower", "upper"):
                assert list(getattr(robot, key)) == list(getattr(scene, key)), key
            assert np.all((robot.effort > 0) & (robot.effort <= scene.effort))
            assert {row.name for row in scene.sensors} <= set(robot.sensors)

            driver = Driver(case, robot, simulation)
            start = driver.true_q()
            for _ in range(5):
                sensors = next(robot)
                assert (sensors.mode, sensors.time) == ("waiting", 0)
                assert sensors.q == pytest.approx(start, abs=case.tolerance)
            for imu in sensors.imu[: len(scene.imus)]:
                assert np.linalg.norm(imu[:4]) == pytest.approx(1, abs=1e-3)
                assert np.linalg.norm(imu[7:]) == pytest.approx(9.81, abs=1e-2)

            pose = np.clip(start + np.linspace(case.reach, -case.reach, len(start)), robot.lower, robot.upper)
            driver.move(pose)
            operator.stop(endpoint)
            assert driver.await_packet(latched=True).reason == "stop"
            operator.rearm(endpoint)
            robot.resume()
            driver.await_packet(latched=False)
            driver.move(start, case.torque or 0.0)

            made.bridge.process.terminate()
            for _ in robot:
                robot.send(**driver.last)
        bridge, emulation = made.bridge.finish(), made.emulation.stop()
    assert [each["event"] for each in bridge["robots"][scene.name]["events"]] == ["stop", "rearm"]
    assert untimed_failures(bridge) == untimed_failures(emulation) == []
