"""The view as users start it."""

import os
import socket
import sys

import pytest
from browser import interrupt, serving, view_process
from cli_support import FAKE, Command, is_running
from hardware_support import WheelBoard, install_plugin, write_robot
from interaction_support import served, stepped
from scenes import BRICK, write_scene
from view_support import visiting
from wire_support import PATIENCE, wait_until

from rtsim.base.errors import FileError, UsageError
from rtsim.run.viewer import listener


def test_views_come_and_go_and_none_outlives_a_killed_run(tmp_path):
    endpoint = f"ipc://{tmp_path}/s"
    run = (
        "run",
        "arm",
        "--view",
        "--endpoint",
        endpoint,
        "--controller",
        "rtsim control hold",
        "--speed",
        "0.05",
    )
    with serving(*run, "--record", tmp_path / "run.mcap") as (process, address):
        own = view_process(process)
        with serving("view", "--endpoint", endpoint) as (attached, other):
            with visiting(address) as first, visiting(other) as second:
                second.sees("active")
                second.set("Time", "Pause")
                first.sees("paused")
            process.kill()
            said = attached.communicate(timeout=PATIENCE)[1]
        assert attached.returncode == 1 and "was lost" in said and "Traceback" not in said
        wait_until(lambda: not is_running(own.pid))


def test_a_real_robot_is_drawn_and_stopped_and_its_recording_shown(tmp_path):
    scene, recording = write_robot(tmp_path, ["axle"]), tmp_path / "run.mcap"
    environment = os.environ | {"PYTHONPATH": install_plugin(tmp_path)}
    with WheelBoard() as board:
        command = [
            "hardware",
            "udp-wheel",
            "--interface",
            board.interface,
            "--endpoint",
            f"ipc://{tmp_path}/s",
        ]
        command += ["--scene", scene, "--read-only", "--view", "--record", recording]
        with serving(*command, env=environment) as (process, address):
            with visiting(address) as page:
                assert "no model" not in page.html and not page.labels & {"Push", "Time"}
                page.set("Stop")
                page.sees("safe (")
            assert "Traceback" not in interrupt(process)
    with serving("replay", recording, "--view") as (process, address):
        with visiting(address) as page:
            assert "no model" not in page.html and "Play" in page.labels
        assert "Traceback" not in interrupt(process) and process.returncode == 0


def test_the_view_of_a_run_that_ctrl_c_ended_outlasts_its_replay(tmp_path):
    recording = tmp_path / "run.mcap"
    with served(write_scene(tmp_path, object=[BRICK]), paused=True, record=recording) as server:
        stepped(server.attach(), 5)
        assert server.stop()["end_reason"] == "interrupted"
    with serving("replay", recording, "--view") as (process, address):
        assert any("Ctrl-C ends the view" in line for line in process.stderr)
        with visiting(address) as page:
            assert page["Recording, s"]["max"] == 0.005
        assert "IDENTICAL" in interrupt(process) and process.returncode == 0


def test_a_busy_port_is_refused_before_the_run_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        result = Command(FAKE, tmp_path)("run", "any", "--view", "--port", str(port))
    assert result.returncode == 2 and f"port {port}" in result.stderr and "loading" not in result.stderr


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "viser", None)
    with pytest.raises(FileError, match=r"pip install .*\[view\]"):
        listener(True, 0)


def test_a_view_of_no_run_cannot_start(tmp_path):
    result = Command(FAKE, tmp_path)("view", "--port", "0", "--endpoint", f"ipc://{tmp_path}/none")
    assert (result.returncode, "no run answers" in result.stderr) == (2, True)


def test_a_port_without_a_view_is_refused():
    with pytest.raises(UsageError, match="goes with --view"):
        listener(False, 0)
