"""What a policy's network is given: each term, the history, clipping, and a user's functions."""

import dataclasses
import math

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from policy_helpers import KINDS, ROBOT, listening, sensed
from scipy.spatial.transform import Rotation

import rtsim
from rtsim.controllers.base import SetupError

HALF = math.sqrt(0.75)
GYRO, DQ, SCAN = {"term": "gyro"}, {"term": "dq"}, {"term": "height_scan"}
PHASE = {"term": "phase", "period": 0.24}  # 30 degrees in each period of the policy
KNEE_SPEED = {"term": "dq", "pick": [0]}


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (GYRO, [1, 2, 3]),
        (GYRO | {"sensor": "pelvis"}, [4, 5, 6]),
        ({"term": "base_velocity"}, [7, 8, 9]),
        ({"term": "sensor", "sensor": "base", "pick": [12, 2]}, [12, 2]),
        ({"term": "constant", "value": [0.7, 1]}, [0.7, 1]),
        ({"term": "q", "joints": ["neck", "hip"]}, [0.3, 0]),
        (DQ | {"joints": ["hip", "neck", "knee"]}, [5, 5, 5]),
        (SCAN | {"offset": 1.5, "clip": [-1, 2], "scale": 5}, [-5, -2.5, 2.5, 7.5, 10, 10]),
        (SCAN | {"clip": [1, 7], "scale": 2, "scale_first": True}, [1, 2, 4, 6, 7, 7]),
        (SCAN | {"grid": [3, 2], "fastest": "y"}, [0, 3, 1, 4, 2, 5]),
        (PHASE, [0.5, HALF]),
        (PHASE | {"legs": [0, 0.5], "layout": "cos-sin"}, [HALF, -HALF, 0.5, -0.5]),
        (PHASE | {"legs": [0, 0.25, 0.5, 0.75], "layout": "sin"}, [0.5, HALF, -0.5, -HALF]),
        (PHASE | {"standing": [-1, 0]}, [0.5, HALF]),
        (PHASE | {"standing": [-1, 0], "standing_below": 0.1}, [-1, 0]),
    ],
)
def test_each_term_reads_what_the_manual_says(term, expected):
    policy, network = listening(len(expected), [term], velocity=[0, 0, 0.05])
    policy.command(sensed())
    policy.command(sensed(0.02, dq=5.0))
    assert network.heard == pytest.approx(expected)


def test_euler_angles_are_roll_pitch_and_yaw():
    policy, network = listening(3, [{"term": "euler", "sensor": "pelvis"}])
    for step, turn in enumerate(Rotation.from_quat(np.random.default_rng(0).normal(size=(20, 4)))):
        policy.command(sensed(0.02 * step, pelvis=[*turn.as_quat(scalar_first=True), *[0] * 6]))
        assert network.heard == pytest.approx(turn.as_euler("xyz"))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(["term", "frame"]),
    st.sampled_from(["oldest", "newest"]),
    st.sampled_from(["repeat", "zeros"]),
    st.integers(1, 5),
    st.lists(st.integers(1, 99), min_size=1, max_size=8),
)
def test_the_history_is_laid_out_as_asked_and_starts_afresh(by, first, fill, length, speeds):
    history = {"by": by, "first": first, "fill": fill, "length": length}
    policy, network = listening(
        3 * length, [DQ | {"scale": [1, 2]}, KNEE_SPEED | {"scale": -1}], history=history
    )
    for episode in range(2):
        for step, speed in enumerate(speeds):
            for late in (0.0, 0.01):  # a packet between two inferences adds no frame
                policy.command(sensed(0.02 * step + late, dq=speed, episode=episode))
            past = ([speeds[0] if fill == "repeat" else 0] * length + speeds[: step + 1])[-length:]
            past = past if first == "oldest" else past[::-1]
            by_term = [value for each in past for value in (each, 2 * each)] + [-each for each in past]
            by_frame = [value for each in past for value in (each, 2 * each, -each)]
            assert network.heard == (by_term if by == "term" else by_frame)


def test_a_term_may_have_a_history_of_its_own():
    policy, network = listening(6, [KNEE_SPEED | {"history": 3}, GYRO])
    for step in range(4):
        policy.command(sensed(0.02 * step, dq=10 + step))
    assert network.heard == [11, 12, 13, 1, 2, 3]


@pytest.mark.parametrize(
    ("keys", "targets", "heard"),
    [
        ({}, [3.5, 3.5], [3, 4, 30]),
        ({"clip_observation": 3.5}, [3.5, 3.5], [3, 3.5, 3.5]),
        ({"clip_actions": 3.25}, [3.5, 2.75], [3, 3.25, 30]),
        ({"clip_targets": "range"}, [2, 2], [3, 4, 30]),
        ({"clip_targets": {"min": [4, 0], "max": [5, 1]}}, [4, 1], [3, 4, 30]),
        ({"action_offset": [1, 2]}, [4, 6], [3, 4, 30]),
    ],
)
def test_each_clip_acts_at_its_own_stage(keys, targets, heard):
    policy, network = listening(3, [{"term": "actions"}, KNEE_SPEED | {"scale": 10}], **keys)
    policy.command(sensed())
    assert policy.command(sensed(0.02, dq=3)).q[[2, 0]] == pytest.approx(targets)
    assert network.heard == heard


def test_the_sticks_cannot_leave_the_policys_range():
    bounds = {"min": [-0.5, -0.1, -1], "max": [0.6, 0.1, 1]}
    policy, network = listening(3, [{"term": "velocity"}], velocity=[0.5, 0, 0], clip_velocity=bounds)
    policy.steer(1, -1, 1)
    policy.command(sensed())
    assert network.heard == [0.6, -0.1, 0.5]


def test_an_infinite_reading_never_reaches_the_network():
    policy, network = listening(5, [GYRO, DQ])
    with pytest.raises(rtsim.Error, match="the term dq is not finite"):
        policy.command(sensed(dq=math.inf))
    assert network.heard is None


@pytest.mark.parametrize(
    ("size", "keys", "hint"),
    [
        (55, {}, r"add up to 11 \(gyro 3, dq 2, height_scan 6\). What would fit: a `history` of length 5"),
        (11, {"history": {"by": "frame", "length": 2}}, r"gyro 3 x 2.* fit: no `history`"),
        (14, {}, "fit: with base_velocity or gravity or velocity"),
        (5, {}, "fit: without height_scan"),
        (15, {}, "fit: with a phase for two `legs`"),
        (56, {}, "a `history` of length 4, with base_velocity"),
        (101, {}, "fit: 90 more values"),
    ],
)
def test_a_wrong_size_says_what_would_fit_before_any_command(size, keys, hint):
    policy, _ = listening(size, [GYRO, DQ, SCAN], **keys)
    with pytest.raises(SetupError, match=hint):
        policy.command(sensed(q=[1, 1, 1]))  # far from rest, where it would not infer for seconds


@pytest.mark.parametrize(
    ("term", "keys", "message"),
    [
        (GYRO | {"sensor": "base"}, {}, "no IMU named base; it has torso, pelvis"),
        ({"term": "base_velocity", "sensor": "scan"}, {}, "no odometry named scan"),
        ({"term": "sensor", "sensor": "lidar"}, {}, "no sensor named lidar"),
        (GYRO | {"pick": [3]}, {}, "its values are 0 to 2"),
        (GYRO | {"clip": [1, -1]}, {}, "low below high"),
        (GYRO | {"period": 1}, {}, "unknown field `period`"),
        (SCAN | {"scale": [1, 2]}, {}, "has 2 numbers; give one, or a list of 6"),
        (SCAN | {"fastest": "y"}, {}, "needs `grid`"),
        (SCAN | {"grid": [2, 2]}, {}, "scan has 6 points"),
        (PHASE | {"standing": [0, 0, 0]}, {}, "a list of 2"),
        (GYRO, {"history": {"length": 2}}, "missing required field `by`"),
        (GYRO | {"history": 3}, {"history": {"by": "frame", "length": 2}}, "every term has the `length`"),
        (GYRO, {"clip_targets": {"min": [0, 2], "max": 1}}, "above its `max`"),
        (GYRO, {"velocity": [2, 0, 0], "clip_velocity": {"min": -1, "max": 1}}, "outside the policy's range"),
    ],
)
def test_bad_terms_are_explained(term, keys, message):
    with pytest.raises((rtsim.Error, msgspec.ValidationError), match=message):
        listening(3, [term], **keys)[0].command(sensed())


@pytest.mark.parametrize(
    ("kinds", "message"),
    [({}, r"add a \[\[robot.odometry\]\]"), (KINDS | {"ball": "odometry"}, "give the term a `sensor`")],
)
def test_the_bases_velocity_is_never_guessed(kinds, message):
    with pytest.raises(rtsim.Error, match=message):
        listening(3, [{"term": "base_velocity"}], dataclasses.replace(ROBOT, sensors=kinds))


@pytest.fixture
def with_function(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "unused")  # so that sys.path is put back

    def build(body, size=1, top="", **keys):
        (tmp_path / "terms.py").write_text(f"{top}\ndef mine(now):\n    {body}\n")
        term = {"term": "function", "file": "terms.py", "name": "mine"} | keys
        return listening(size, [term], folder=tmp_path)

    return build


def test_a_function_sees_the_moment_and_the_modules_beside_it(with_function, tmp_path):
    (tmp_path / "beside_the_terms.py").write_text("HEIGHT = 2")
    body = "return [now.time, *now.q, now.dq[0], now.actions[1], now.packet.sensors['base'][HEIGHT]]"
    policy, network = with_function(body, 6, "from beside_the_terms import HEIGHT", scale=10)
    policy.command(sensed(7.0))
    policy.command(sensed(7.02, q=[-0.4, 0, 0.7], dq=5))
    assert network.heard == pytest.approx([0.2, 2, 1, 50, 40, 20])


def test_a_functions_memory_counts_only_this_episodes_inferences(with_function):
    policy, network = with_function("now.memory['n'] = now.memory.get('n', 0) + 1; return now.memory['n']")
    for episode in range(2):
        for tick in range(41):
            policy.command(sensed(0.001 * tick, episode=episode))
        assert network.heard == [3]


@pytest.mark.parametrize(
    ("body", "keys", "message"),
    [
        ("return 1 / 0", {}, "terms.py, line 3: ZeroDivisionError"),
        ("return (", {}, "SyntaxError.*line 3"),
        ("pass", {}, "must return a number or an array of them, not None"),
        ("return [1, now.q]", {}, "must return a number"),
        ("now.actions[0] = 1", {}, "read-only"),
        ("return [0] * (1 + (now.time > 0))", {}, "has 2 values at 0.020 s, and had 1"),
        ("return 1", {"name": "other"}, "no function other; it has mine"),
        ("return 1", {"file": "absent.py"}, "no such Python file"),
    ],
)
def test_a_bad_function_is_explained(with_function, body, keys, message):
    with pytest.raises(rtsim.Error, match=message):
        policy, _ = with_function(body, **keys)
        policy.command(sensed())
        policy.command(sensed(0.02))
