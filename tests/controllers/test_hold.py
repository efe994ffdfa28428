"""The hold controller, and through it the rules for starting that all controllers share."""

import importlib
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from controller_helpers import g1_scene_file, made_up_robot, packet
from in_process import Loop

import rtsim
from rtsim import controllers
from rtsim.controllers.hold import Config, Hold

ARM = made_up_robot(["shoulder", "elbow"])


def test_controllers_load_neither_the_simulator_nor_onnxruntime():
    imports = "; ".join(f"import rtsim.controllers.{name}" for name in controllers.NAMES)
    code = f"import sys; {imports}; print({{'numba', 'rtsim.sim', 'onnxruntime'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", controllers.NAMES)
def test_an_unknown_key_is_refused(name):
    module = importlib.import_module(f"rtsim.controllers.{name}")
    with pytest.raises(msgspec.ValidationError, match="typo"):
        msgspec.toml.decode("typo = 1", type=module.Config)


@pytest.mark.parametrize("text", ["kp = -1", "kd = nan", "kp = { elbow = inf }", "pose = { elbow = nan }"])
def test_a_bad_number_is_refused(text):
    with pytest.raises(msgspec.ValidationError):
        msgspec.toml.decode(text, type=Config)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (Config(pose={"wrist": 0.0}), "no joint named wrist; it has shoulder, elbow"),
        (Config(kp={"wrist": 1.0}), "no joint named wrist"),
        (Config(pose={"elbow": 3.0}), "elbow = 3 is outside the joint's range, -2 to 2"),
    ],
)
def test_a_config_that_does_not_fit_the_robot_is_explained(config, message):
    with pytest.raises(rtsim.Error, match=message):
        Hold(config, ARM)


def test_it_moves_gently_from_the_measured_pose():
    hold = Hold(Config(pose={"elbow": 1.2}), ARM)
    targets = np.array([hold.command(packet([0.4, 0.2], time)).q for time in np.arange(7.0, 10.0, 0.01)])
    assert targets[0] == pytest.approx([0.4, 0.2])
    assert targets[-1] == pytest.approx([0.4, 1.2])
    assert np.abs(np.diff(targets, axis=0)).max() / 0.01 < 1.0


@pytest.mark.parametrize("change", [{"episode": 1}, {"mode": "safe"}, {"mode": "waiting"}])
def test_it_starts_afresh_after_a_reset_and_while_the_robot_is_not_following(change):
    hold = Hold(Config(pose={"elbow": 1.2}), ARM)
    hold.command(packet([0.4, 0.2]))
    assert hold.command(packet([-1.0, -1.0], 5.0)).q == pytest.approx([0.4, 1.2])
    assert hold.command(packet([-1.0, -1.0], 5.1, **change)).q == pytest.approx([-1.0, -1.0])


def test_gains_follow_the_effort_unless_given():
    robot = made_up_robot("abcde", effort=np.array([2.0, 1e6, np.inf, 0.0, 2.0]))
    command = Hold(Config(kp={"e": 7.0}), robot).command(packet(np.zeros(5)))
    assert command.kp == pytest.approx([20, 1000, 100, 100, 7])
    assert command.kd == pytest.approx(0.03 * command.kp)
    assert Hold(Config(kd=1.5), robot).command(packet(np.zeros(5))).kd == pytest.approx([1.5] * 5)


def assert_default_gains_keep_it_standing(scene):
    loop = Loop(scene, lambda robot: Hold(Config(), robot), period=0.02)
    model, start = loop.model, loop.model.position
    loop.run(8.0)
    assert model.position == pytest.approx(start, abs=0.04)
    assert np.linalg.norm(model.velocity) < 0.01


@pytest.mark.parametrize("name", ["humanoid", "biped"])
def test_default_gains_keep_a_built_in_robot_standing(name):
    assert_default_gains_keep_it_standing(name)


def test_default_gains_keep_the_g1_standing(tmp_path, unitree):
    assert_default_gains_keep_it_standing(g1_scene_file(tmp_path, unitree))
