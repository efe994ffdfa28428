"""The policy runner, on a tiny network made here and on Unitree's."""

import math
import sys
import zipfile

import msgspec
import numpy as np
import onnx
import onnx.parser
import pytest
from controller_helpers import g1_scene_file, g1_settings, made_up_robot, packet
from in_process import Loop

import rtsim
from rtsim.controllers.policy import Config, Policy, load_network

# The actions are the first two observations plus the number of earlier calls.
COUNTER = """
<ir_version: 8, opset_import: ["" : 17]>
counter (float[1, 1] count_in, float[batch, 4] obs) => (float[1, 1] count_out, float[batch, 2] actions)
<float[4, 2] pick = {1, 0, 0, 1, 0, 0, 0, 0}, float one = {1}>
{
    picked = MatMul(obs, pick)
    actions = Add(picked, count_in)
    count_out = Add(count_in, one)
}
"""
SETTINGS = {
    "onnx": "counter.onnx",
    "state": {"count_in": "count_out"},
    "joints": ["knee", "hip"],
    "rest": [0.5, -0.5],
    "kp": [30, 40],
    "kd": 2,
    "action_scale": 0.1,
    "observation": [{"term": "dq", "scale": [1, 2]}, {"term": "q"}],
}
ROBOT = made_up_robot(["hip", "neck", "knee"])
REST = [-0.5, 0.3, 0.5]


@pytest.fixture
def build(tmp_path):
    onnx.save(onnx.parser.parse_model(COUNTER), tmp_path / "counter.onnx")
    (tmp_path / "text.onnx").write_text("not a model")
    zipfile.ZipFile(tmp_path / "motion.pt", "w").close()

    def build(robot=ROBOT, **changes):
        config = msgspec.convert(SETTINGS | changes, Config)
        return Policy(config, robot, load_network(config, tmp_path))

    return build


def test_it_drives_its_joints_by_name_at_once_and_holds_the_others(build):
    command = build().command(packet(REST, dq=1.0))
    assert command.q == pytest.approx([-0.3, 0.3, 0.6])
    assert command.kp == pytest.approx([40, 200, 30])
    assert command.kd == pytest.approx([2, 6, 2])


def test_it_infers_once_a_period_however_often_it_is_asked(build):
    policy = build()
    knee = [policy.command(packet(REST, tick * 0.001)).q[2] for tick in range(200)]
    assert knee == pytest.approx([0.5 + 0.1 * (tick // 20) for tick in range(200)])


def test_a_reset_clears_the_recurrent_state(build):
    policy = build()
    policy.command(packet(REST))
    assert policy.command(packet(REST, 0.02)).q[2] == pytest.approx(0.6)
    assert policy.command(packet(REST, episode=1)).q == pytest.approx(REST)


def test_far_from_rest_it_goes_there_gently_first(build):
    policy = build()
    knee = [policy.command(packet([-0.5, 0.3, 1.5], time)).q[2] for time in (0, 1, 1.999, 2.0, 2.02)]
    assert knee == pytest.approx([1.5, 1.0, 0.5, 0.5, 0.6], abs=1e-6)


def test_the_observation_is_the_scaled_terms_in_order():
    class Listener:
        observations = 20

        def forget(self):
            self.heard = None

        def infer(self, observation):
            self.heard = observation
            return np.array([3.0, 4.0])

    terms = [{"term": name} for name in ("gravity", "accel", "velocity", "q", "dq", "actions")]
    terms += [{"term": "gyro", "scale": 0.5}, {"term": "phase", "period": 0.24}]
    config = msgspec.convert(SETTINGS | {"observation": terms, "velocity": [0.7, 0.8, 0.9]}, Config)
    policy = Policy(config, ROBOT, network := Listener())
    policy.command(packet(REST))
    nose_down = (math.sqrt(0.5), 0, math.sqrt(0.5), 0, 2, 4, 6, 7, 8, 9)
    policy.command(packet([-0.4, 0.3, 0.7], 0.02, dq=5.0, imu=nose_down))
    expected = [1, 0, 0, 7, 8, 9, 0.7, 0.8, 0.9, 0.2, 0.1, 5, 5, 3, 4, 1, 2, 3, 0.5, math.sqrt(0.75)]
    assert network.heard == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"onnx": "absent.onnx"}, "absent.onnx: no such file"),
        ({"onnx": "text.onnx"}, "not a usable ONNX model"),
        ({"onnx": "motion.pt"}, "a file of PyTorch; export it"),
        ({"state": {}}, "`state` must pair every input.*count_in, obs"),
        ({"state": {"count_in": "h"}}, "no output named h"),
        ({"state": {"count_in": "actions"}}, "gives 1 actions, but `joints` has 2"),
        ({"observation": [{"term": "gyro"}]}, "takes 4 observations, but the terms add up to 3"),
        ({"joints": ["knee", "ankle"]}, "no joint named ankle"),
        ({"joints": ["knee", "knee"]}, "names a joint twice"),
        ({"kp": [1, 2, 3]}, "`kp` has 3 numbers; give one, or a list of 2"),
        ({"observation": [{"term": "gyro", "scale": [1, 2]}]}, "`scale` of `gyro` has 2 numbers"),
        ({"observation": [{"term": "phase"}]}, "missing required field `period`"),
    ],
)
def test_bad_settings_are_explained(build, changes, message):
    with pytest.raises((rtsim.Error, msgspec.ValidationError), match=message):
        build(**changes)


def test_an_imu_is_needed_only_by_the_terms_that_read_it():
    config = msgspec.convert(SETTINGS | {"observation": [{"term": "gyro"}]}, Config)
    blind = made_up_robot(ROBOT.joints, imus=())
    Policy(msgspec.convert(SETTINGS, Config), blind, None)
    with pytest.raises(rtsim.Error, match="has no IMU"):
        Policy(config, blind, None)


def test_an_action_that_is_not_finite_is_never_sent(build):
    with pytest.raises(rtsim.Error, match="not finite"):
        build().command(packet(REST, dq=math.nan))


def test_without_onnxruntime_it_names_the_extra(build, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(rtsim.Error, match=r"rtsim\[policy\]"):
        build()


def test_the_network_reproduces_unitrees_own_outputs(tmp_path, unitree):
    network = load_network(msgspec.toml.decode(g1_settings(unitree), type=Config), tmp_path)
    recorded = np.load(unitree / "g1" / "policy.npz")
    for observation, actions in zip(recorded["check_observations"], recorded["check_actions"], strict=True):
        assert network.infer(observation) == pytest.approx(actions.ravel(), abs=1e-4)


def test_the_g1_walks_off_from_straight_legs(tmp_path, unitree):
    config = msgspec.toml.decode(g1_settings(unitree), type=Config)
    network = load_network(config, tmp_path)
    loop = Loop(g1_scene_file(tmp_path, unitree), lambda robot: Policy(config, robot, network), config.period)
    loop.model.q = np.zeros(12)
    loop.run(6.0)
    assert loop.model.position[0] > 2.0
    assert loop.model.position[2] > 0.7
