"""The fixture `rtsim_run`, which pytest finds by the installed entry point."""

import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx
from wire_scenes import wheel_scene

PROGRAM = """
import rtsim
with rtsim.connect(period=0.01) as robot:
    for sensors in robot:
        robot.send(tau=2.0)
"""


def spin(robot, sensors):
    return {"tau": [2.0] * len(robot.joints)}


def test_a_function_and_a_program_drive_alike(rtsim_run, tmp_path):
    scene = wheel_scene(tmp_path, "link = { command = { delay = 0.003 } }")
    called = rtsim_run(scene, spin, duration=0.5, period=0.01)
    started = rtsim_run(scene, [sys.executable, "-c", PROGRAM], duration=0.5)
    assert called["models"]["wheel"]["q"] == approx([0.25], rel=0.01)
    assert called["state_hash"] == started["state_hash"]


def test_a_failed_check_fails_the_test_and_names_the_evidence(rtsim_run, tmp_path):
    scene = wheel_scene(tmp_path, '[[check]]\nname = "slow"\nsignal = "wheel.dq.axle"\nmax = 0.101')
    with pytest.raises(pytest.fail.Exception, match=r"^the check 'slow' failed at 0\.051 s") as caught:
        rtsim_run(scene, spin, duration=1)
    folder = Path(str(caught.value).rpartition(" are in ")[2])
    assert {each.name for each in folder.iterdir()} == {"report.html", "report.json", "run.mcap"}


def test_the_functions_own_exception_reaches_the_test(rtsim_run, tmp_path):
    with pytest.raises(ZeroDivisionError):
        rtsim_run(wheel_scene(tmp_path), lambda robot, sensors: {"tau": 1 / (sensors.seq - 5)}, duration=1)


def test_a_bad_scene_or_a_stuck_run_fails_with_its_cause(rtsim_run, tmp_path):
    with pytest.raises(pytest.fail.Exception, match="unknown key 'watchdg'"):
        rtsim_run(wheel_scene(tmp_path, "watchdg = 1"), spin, duration=1)
    with pytest.raises(pytest.fail.Exception, match=r"did not finish in 0\.5 s"):
        rtsim_run(wheel_scene(tmp_path), duration=1, timeout=0.5, check=False)


def test_a_project_that_does_not_use_it_loads_next_to_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test():\n"
        "    ours = {name for name in sys.modules if name.partition('.')[0] in ('rtsim', 'numba', 'zmq')}\n"
        "    assert ours == {'rtsim', 'rtsim.base', 'rtsim.base.errors'} | {\n"
        "        'rtsim.testing', 'rtsim.testing.plugin'}\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-Werror"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
