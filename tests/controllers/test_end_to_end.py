"""The built-in controllers in a process of their own, in lockstep with `rtsim run`."""

import json
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest
from controller_helpers import g1_scene_file, g1_settings

RTSIM = str(Path(sysconfig.get_path("scripts")) / "rtsim")


def run(folder, scene, controller, settings, duration):
    config, report = folder / "controller.toml", folder / "report.json"
    config.write_text(settings)
    command = [RTSIM, "run", str(scene), "--lockstep", "--duration", str(duration), "--report", str(report)]
    command += ["--endpoint", "ipc://robot"]  # relative, since a socket's path must be short
    command += ["--controller", shlex.join([RTSIM, "control", controller, "--config", str(config)])]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stdout + result.stderr
    outcome = json.loads(report.read_text())
    assert outcome["commands"]["rejected"] == outcome["watchdog_trips"] == 0
    return outcome


@pytest.mark.parametrize("friction", [1.0, 0.45])
def test_the_g1_walks_as_far_as_it_should(tmp_path, unitree, friction):
    report = run(tmp_path, g1_scene_file(tmp_path, unitree, friction), "policy", g1_settings(unitree), 20)
    forward, _, height = report["models"]["g1"]["position"]
    assert forward == pytest.approx(9.1, rel=0.05)
    assert height == pytest.approx(0.771, abs=0.015)
    assert report["contact_repairs"] < 0.03 * report["ticks"]


def test_answering_every_tick_changes_nothing_but_the_number_of_commands(tmp_path, unitree):
    scene, settings = g1_scene_file(tmp_path, unitree), g1_settings(unitree)
    seldom = run(tmp_path, scene, "policy", settings, 1)
    often = run(tmp_path, scene, "policy", f"every_tick = true\n{settings}", 1)
    assert often["state_hash"] == seldom["state_hash"]
    assert often["commands"]["received"] > 19 * seldom["commands"]["received"]


def test_the_humanoid_walks_and_stops(tmp_path):
    report = run(tmp_path, "humanoid", "walk", "steps = 8", 9)
    assert report["models"]["humanoid"]["position"] == pytest.approx([1.6, 0.0, 0.864], abs=0.05)


@pytest.mark.parametrize(
    ("controller", "duration", "height"), [("hold", 0.5, 0.86), ("squat", 1.5, 0.69), ("jump", 1.9, 0.94)]
)
def test_the_others_run_on_their_defaults(tmp_path, controller, duration, height):
    report = run(tmp_path, "humanoid", controller, "", duration)
    assert report["models"]["humanoid"]["position"][2] == pytest.approx(height, abs=0.02)
