"""The programs in examples/ run, and what they print makes physical sense."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import rtsim

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def numbers_from(tmp_path):
    def run(name):
        done = subprocess.run([sys.executable, EXAMPLES / name], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [[float(each) for each in re.findall(r"\d+\.?\d*", line)] for line in done.stdout.splitlines()]

    return run


def test_step_a_scene(numbers_from):
    (floor, weight), *pushes = numbers_from("step_a_scene.py")
    assert floor == pytest.approx(weight, rel=0.01)
    weak, middle, strong = (sway for _, sway in pushes)
    assert 0 < weak < middle < strong < 100


def test_tune_gains(numbers_from):
    (soft, soft_sag), (stiff, stiff_sag) = numbers_from("tune_gains.py")
    assert soft_sag > 10
    assert soft * soft_sag == pytest.approx(stiff * stiff_sag, rel=0.2)  # each is the torque of gravity


def test_read_a_recording(numbers_from):
    (depth,), (left, _), (right, _) = numbers_from("read_a_recording.py")
    assert 0.15 <= depth < 0.25  # the centre of mass sinks by 0.15 m, and the pelvis further
    assert left > 20
    assert left == pytest.approx(right, rel=0.05)


def test_pick_up_a_cube(numbers_from):
    (squeeze,), (miss, checks) = numbers_from("pick_up_a_cube.py")
    assert squeeze == pytest.approx(1000 * (0.025 - 0.01) / 2, rel=0.1)  # two fingers share the drive
    assert miss < 3
    assert checks == 2


def test_an_arm_that_leaves_the_cube_fails_that_scene():
    pose = {"q": [0, 0.4, 0, 1.6, 0, 1.14, 0, 0.04], "kp": 1000.0, "kd": 30.0}
    report = rtsim.run_scene(EXAMPLES / "pick_up_a_cube.toml", lambda *_: pose, duration=0.2, period=0.05)
    assert "the cube lies on the shelf" in report["failures"][0]


def test_swing_a_joint(rtsim_run):
    report = rtsim_run("arm", [sys.executable, EXAMPLES / "swing_a_joint.py"], duration=1)
    start = rtsim.Simulation.from_file("arm")["arm"].q[0]
    assert report["models"]["arm"]["q"][0] - start == pytest.approx(0.6, abs=0.03)  # after half a period


def test_every_example_has_a_test():
    assert [each.name for each in EXAMPLES.glob("*.py") if f"test_{each.stem}" not in globals()] == []
