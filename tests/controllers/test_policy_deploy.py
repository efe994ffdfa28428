"""A made-up deploy.yaml, in the form that unitree_rl_lab exports."""

import math
import sys

import msgspec
import pytest
from policy_helpers import ROBOT, Listener, sensed

import rtsim
from rtsim.controllers.policy import Config, Policy, expand
from rtsim.workflows.control import control

# The motors are neck, a gap, knee and hip. The policy's joints are hip, neck and knee.
DEPLOY = {"file": "deploy.yaml", "motors": ["neck", "", "knee", "hip"]}
YAML = """
joint_ids_map: [3, 0, 2]
step_dt: 0.01
stiffness: [10.0, 0.0, 20.0, 30.0]
damping: [1.0, 0.0, 2.0, 3.0]
default_joint_pos: [-0.5, 0.3, 0.5]
commands:
  base_velocity:
    ranges: {lin_vel_x: [-0.5, 0.6], lin_vel_y: [-0.3, 0.3], ang_vel_z: [-0.2, 0.2], heading: null}
actions:
  JointPositionAction:
    clip: [[-.inf, .inf], [-1.0, 1.0], [-9.0, 9.0]]
    joint_names: [.*]
    scale: [0.1, 1.0, 0.5]
    offset: [0.0, 0.0, 1.0]
    joint_ids: !!python/object/apply:builtins.slice [null, null, null]
observations:
  base_ang_vel: {params: {}, clip: !!python/tuple [-2, 2], scale: [2.0, 2.0, 2.0], history_length: 2}
  velocity_commands: {params: {command_name: base_velocity}, clip: null, scale: null, history_length: 2}
  joint_pos_rel: {params: {asset_cfg: {joint_ids: [2]}}, clip: null, scale: [10.0], history_length: 2}
"""
WANTED = [0.6, 0, 0.2]


@pytest.fixture
def walk(tmp_path):
    def walk(text=YAML, size=14, keys=None, **deploy):
        (tmp_path / "deploy.yaml").write_text(text)
        keys = {"onnx": "policy.onnx", "velocity": [0.5, 0, 0], "deploy": DEPLOY | deploy} | (keys or {})
        network = Listener(size, [1.0, 2.0, 3.0])
        policy = Policy(msgspec.convert(expand(keys, tmp_path), Config), ROBOT, network)
        policy.steer(1, 0, 1)
        policy.command(sensed())
        return policy.command(sensed(0.01, q=[-0.5, 0.3, 0.6])), network.heard

    return walk


def test_gains_follow_the_motors_and_all_else_the_policy(walk):
    command, heard = walk()
    assert (command.kp.tolist(), command.kd.tolist()) == ([30, 10, 20], [3, 1, 2])
    assert command.q == pytest.approx([0.1, 1.0, 2.5])
    assert heard == pytest.approx([2, 4, 4, 2, 4, 4, *WANTED, *WANTED, 0, 1])


def test_its_switches_stack_by_frame_and_scale_first(walk):
    text = YAML.replace("observations:", "observations:\n  use_gym_history: true\n  scale_first: true")
    assert walk(text)[1] == pytest.approx([2, 2, 2, *WANTED, 0, 2, 2, 2, *WANTED, 1])


def test_the_phase_the_scan_and_terms_of_the_users_own(walk):
    text = YAML + "  gait_phase: {params: {period: 0.08}}\n  height_scan: {params: {sensor_cfg: {name: s}}}\n"
    text += "  height_command: {params: {low: 1}, scale: [2.0]}\n"
    terms = {"base_ang_vel": {"sensor": "pelvis"}, "height_command": {"term": "constant", "value": [0.7]}}
    heard = walk(text, 23, terms=terms)[1]
    assert heard[:3] == [4, 4, 4]
    assert heard[14:] == pytest.approx([math.sqrt(0.5)] * 2 + [-0.5, 0.5, 1.5, 2.5, 3.5, 4.5, 1.4])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("base_ang_vel", "motion_command", "motion_command is none of .* `deploy.terms.motion_command`"),
        ("params: {}", "params: {frame: torso}", "parameter frame of the observation base_ang_vel"),
        ("{joint_ids: [2]}", "{joint_names: [knee]}", "parameter asset_cfg"),
        ("observations:", "observations:\n  reversed: true", "unknown switch reversed"),
        ("step_dt", "action_delay: 2\nstep_dt", "unknown field `action_delay`"),
        ("JointPositionAction", "JointVelocityAction", "must be JointPositionAction"),
        ("[null, null, null]", "[0, 2, null]", "a slice of the joints"),
        ("!!python/object/apply:builtins.slice [null, null, null]", "[2, 1, 0]", "all joints in order"),
        ("builtins.slice [null, null, null]", "builtins.abs [1]", "not valid YAML"),
        ("[3, 0, 2]", "[4, 0, 2]", "must each cover the motors"),
        ("[3, 0, 2]", "[3, 0, 2", "not valid YAML.*line 2"),
    ],
)
def test_what_is_not_understood_is_refused(walk, old, new, message):
    with pytest.raises(rtsim.Error, match=f"deploy.yaml: .*{message}"):
        walk(YAML.replace(old, new))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"motors": ["hip"]}, "gains for 4 motors, but `motors` has 1"),
        ({"file": "absent.yaml"}, "cannot read it"),
        ({"terms": {"gyro": {}}}, "no observation gyro"),
        ({"keys": {"kp": 5}}, "already gives kp"),
        ({"keys": {"deploy": "deploy.yaml"}}, "a table with `file` and `motors`"),
    ],
)
def test_a_bad_table_is_explained(walk, changes, message):
    with pytest.raises(rtsim.Error, match=message):
        walk(**changes)


def test_without_pyyaml_it_names_the_extra(walk, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    with pytest.raises(rtsim.Error, match=r"rtsim\[policy\]"):
        walk()


def test_the_command_reads_it_beside_the_config_and_refuses_a_speed_outside_its_range(tmp_path):
    (tmp_path / "deploy.yaml").write_text(YAML)
    config = "onnx = 'policy.onnx'\nvelocity = [1, 0, 0]\n[deploy]\nfile = 'deploy.yaml'\n"
    (tmp_path / "policy.toml").write_text(f"{config}motors = {DEPLOY['motors']}")
    with pytest.raises(rtsim.Error, match=r"policy.toml: velocity is outside the policy's range"):
        control("policy", tmp_path / "policy.toml", f"ipc://{tmp_path}/r", None, None)
