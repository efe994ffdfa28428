"""Uses of libraries whose other tests need oracles, which `make test-lowest` does not install."""

import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from rtsim.cli.app import app

MJCF = """<mujoco><worldbody><body name="ball"><freejoint/><geom size="0.1"/></body></worldbody></mujoco>"""
SCENE = """
[[object]]
name = "ball"
mjcf = "ball.xml"

[[check]]
signal = "ball.position.z"
max = 1.0
"""


@pytest.mark.parametrize("command", get_command(app).commands)
def test_each_command_has_help(command):
    result = CliRunner().invoke(app, [command, "--help"])
    assert result.exit_code == 0 and "Usage" in result.output


@pytest.mark.parametrize("arguments", [["run"], ["hardware", "unitree-g1", "--interface", "none"]])
def test_what_is_required_is_required(arguments):
    """Before 0.18, typer passes None instead with today's click."""
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 2 and "Missing" in result.output


def test_an_mjcf_model_is_run_recorded_and_plotted(tmp_path):
    (tmp_path / "ball.xml").write_text(MJCF)
    (tmp_path / "scene.toml").write_text(SCENE)
    run = ["run", "scene.toml", "--lockstep", "--duration=0.1", "--record=run.mcap", "--html=run.html"]
    done = subprocess.run([sys.executable, "-m", "rtsim", *run], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "image/svg" in (tmp_path / "run.html").read_text()
