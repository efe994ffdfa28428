"""--record, `rtsim replay` and `rtsim compare`, in real processes."""

import contextlib
import json
import os
import shlex
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from cli_support import ANSWER, FAKE, REAL, Command, is_running, python
from controller_helpers import g1_scene_file, g1_settings
from hardware_support import WheelBoard, bridge, install_plugin, write_robot
from lxml import html
from recording_support import record, rewrite, sled_scene, swing
from typer.testing import CliRunner
from wire_scenes import wheel_scene
from wire_support import FakeBackend, FakeRobot, wait_until

import rtsim
from rtsim.cli.app import app
from rtsim.recording import read

LINK = """
watchdog = 30.0
[robot.link]
sensor = { delay = 0.002, jitter = 0.002, loss = 0.1 }
command = { delay = 0.001, jitter = 0.002, loss = 0.1, reorder = 0.05 }
[[fault]]
kind = "command-loss"
start = 0.2
duration = 0.04
"""
# It remembers, so it answers alike only if it is given the very same packets.
INTEGRATOR = """
import rtsim
total = 0.0
with rtsim.connect(period=0.004) as robot:
    for sensors in robot:
        total += 1.0 - sensors.q[0] + sensors.time + sensors.ack
        robot.send(tau=1e-5 * total + {extra} * (sensors.time >= 0.3))
"""


@pytest.fixture
def rtsim_here(tmp_path, monkeypatch):
    """The command line in this process, which spares a start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *handling: None)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def test_a_real_time_g1_walk_with_link_faults_replays_in_an_empty_folder(tmp_path, unitree):
    home, empty = tmp_path / "home", tmp_path / "empty"
    (home / "g1").mkdir(parents=True)
    empty.mkdir()
    shutil.copy(unitree / "g1" / "g1_12dof.urdf", home / "g1")
    scene = g1_scene_file(home, home)
    scene.write_text(
        scene.read_text().replace("armature", "watchdog = 5.0\narmature") + LINK.split("\n", 2)[2]
    )
    (home / "policy.toml").write_text(g1_settings(unitree))
    walk, run = shlex.join([*REAL, "control", "policy", "--config", "policy.toml"]), Command(REAL, home)
    options = "--duration", "3", "--record", empty / "walk.mcap", "--report", "report.json"
    assert run("run", scene, "--controller", walk, *options).returncode == 0
    recorded = run.report()
    assert recorded["robots"]["g1"]["link"]["command"]["lost"] > 0
    assert recorded["models"]["g1"]["position"][0] > 0.3
    shutil.rmtree(home)
    again = Command(REAL, empty)
    assert again("replay", "walk.mcap", "--report", "report.json").returncode == 0
    assert (again.report()["state_hash"], again.report()["ticks"]) == (recorded["state_hash"], 3000)


@pytest.fixture(scope="module")
def lossy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lossy")
    run, options = (
        Command(REAL, folder),
        ("--duration", "0.6", "--record", "run.mcap", "--report", "report.json"),
    )
    assert (
        run("run", wheel_scene(folder, LINK), *python(INTEGRATOR.format(extra=0)), *options).returncode == 0
    )
    return folder / "run.mcap", run.report()


def test_a_real_time_run_over_a_poor_link_replays(lossy, rtsim_here, tmp_path):
    assert rtsim_here("replay", lossy[0], "--report", "report.json").exit_code == 0
    again = report_in(tmp_path)
    for key in ("state_hash", "models", "ticks", "commands", "end_reason", "faults"):
        assert again[key] == lossy[1][key]
    commands = read(lossy[0]).commands["wheel"]
    assert (
        commands["tick"][1:] - (commands["seq"][1:] - read(lossy[0]).sensors["wheel"]["seq"][0])
    ).min() >= 3


def test_the_same_controller_is_fed_to_the_same_commands_and_another_departs(lossy, rtsim_here, tmp_path):
    assert (
        rtsim_here(
            "replay", lossy[0], *python(INTEGRATOR.format(extra=0)), "--report", "report.json"
        ).exit_code
        == 0
    )
    feed = report_in(tmp_path)["feed"]
    assert feed["sent"] > feed["compared"] > feed["departed"] == 0
    result = rtsim_here("replay", lossy[0], *python(INTEGRATOR.format(extra=0.25)), "--report", "report.json")
    feed, run = report_in(tmp_path)["feed"], read(lossy[0])
    answered = (run.commands["wheel"]["seq"] - run.sensors["wheel"]["seq"][0]) * run.dt
    assert result.exit_code == 1
    assert (feed["first"]["time"], feed["first"]["signal"]) == (answered[answered >= 0.3][0], "tau.axle")
    assert feed["largest"]["tau"]["axle"] == pytest.approx(0.25)
    assert "exited with status 3" in rtsim_here("replay", lossy[0], *python("exit(3)")).output


def test_a_replay_on_another_machine_says_where_it_differs(lossy, rtsim_here, tmp_path):
    def elsewhere(name, data):
        if name != "manifest.json":
            return data
        return json.dumps(json.loads(data) | {"machine": "an abacus"}).encode()

    def nudge(topic, time, data):
        return data[:-1] + b"\x01" if (topic, time) == ("/state", 123_000_000) else data

    result = rtsim_here("replay", rewrite(lossy[0], tmp_path / "other.mcap", nudge, elsewhere))
    assert result.exit_code == 1
    assert "first differs at tick 123 " in result.output
    assert "on an abacus" in result.output


def test_a_failed_check_fails_again_on_its_tick_also_from_a_snapshot(rtsim_here, tmp_path):
    check = {"name": "late", "signal": "sled.position.z", "min": 1.0, "for": 1.2}
    recorded = record(sled_scene(tmp_path, check=[check]), tmp_path / "run.mcap", 2)
    for start in (0, 1):
        result, again = (
            rtsim_here("replay", "run.mcap", "--start", start, "--report", "report.json"),
            report_in(tmp_path),
        )
        assert (result.exit_code, again["end_reason"], again["replay"]["identical"]) == (1, "check", True)
        assert (again["checks"], again["failures"]) == (recorded["checks"], recorded["failures"][:1])


def test_ticks_reach_the_disk_unprompted_and_replay_after_kill_9_of_the_whole_run(tmp_path, rtsim_here):
    def is_written():
        with contextlib.suppress(rtsim.Error):
            return read(tmp_path / "run.mcap", reached - 0.0015).timing["time"].size

    clock = ANSWER.replace("robot.send(tau=0.1)", "robot.send(tau=0.1); print(sensors.time, flush=True)")
    options = *python(clock.replace('print("driving", flush=True)', "pass")), "--record", "run.mcap"
    with Command(REAL, tmp_path).started("run", wheel_scene(tmp_path, "watchdog = 30.0"), *options) as run:
        while (reached := float(run.stdout.readline())) < 1.2:
            pass
        run.send_signal(signal.SIGSTOP)  # how soon the recorder gets a processor is the machine's matter
        wait_until(is_written)
        children = list(map(int, Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()))
        for pid in (*children, run.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    result = rtsim_here("replay", "run.mcap", "--report", "report.json")
    assert (result.exit_code, "cut short" in result.output) == (1, True)
    assert report_in(tmp_path)["sim_time"] > reached - 0.0015


def test_a_recorder_that_outlives_its_run_finishes_the_file_and_ends(tmp_path):
    with Command(FAKE, tmp_path).started("run", "fake", *python(ANSWER), "--record", "run.mcap") as run:
        assert run.stdout.readline() == "driving\n"
        children = list(map(int, Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()))
    wait_until(lambda: not any(map(is_running, children)))
    content = (tmp_path / "run.mcap").read_bytes()
    assert content[:8] == content[-8:]
    assert read(tmp_path / "run.mcap").commands["bot"]["tau"][0].tolist() == [0.1, 0.1]


def test_hardware_is_recorded_with_its_scene(tmp_path, rtsim_here):
    scene, path = write_robot(tmp_path, ["axle"], "watchdog = 1.0", effort=2.5), tmp_path / "real.mcap"
    options = "--scene", scene, "--record", path, "--duration", "0.3", *python(ANSWER)
    plugin = install_plugin(tmp_path)
    with (
        WheelBoard() as board,
        bridge(tmp_path, "udp-wheel", "--interface", board.interface, *options, PYTHONPATH=plugin) as real,
    ):
        assert real.finish()["recording"]["lost"] == 0
    run = read(path)
    assert run.state == {}
    assert run.sensors["bot"]["time"][-1] >= 0.3 - 1e-9
    assert run.sensors["bot"]["tau"][-1] == pytest.approx([0.1])
    assert b"root/scene.toml" in path.read_bytes()
    with pytest.raises(rtsim.Error, match="real robot"):
        rtsim_here("replay", path)


class Played(FakeBackend):
    def __init__(self, dt, motion, **names):
        super().__init__(FakeRobot(joints=len(names)))
        self.dt, self._motion = dt, motion
        object.__setattr__(self.robots[0].description, "joints", tuple(names))
        self._phases = np.array(list(names.values()))
        self.robots[0].readings.q[:] = motion(self._phases)

    def step(self):
        self.steps += 1
        self.robots[0].readings.q[:] = self._motion(self.steps * self.dt + self._phases)


def test_compare_matches_joints_by_name_and_finds_the_delay(rtsim_here, tmp_path):
    odd = "<script>$\\x$"
    record(Played(0.002, lambda t: np.sin(10 * t), knee=0, **{odd: 1}, tail=2), tmp_path / "a.mcap", 3, swing)
    record(
        Played(0.004, lambda t: np.sin(10 * (t - 0.04)) + 0.01, **{odd: 1}, knee=0), tmp_path / "b.mcap", 2
    )
    assert (
        rtsim_here("compare", "a.mcap", "b.mcap", "--shift", "auto", "--report", "report.json").exit_code == 0
    )
    report = report_in(tmp_path)
    assert (report["shift"], report["end"], report["unmatched"]) == (0.04, pytest.approx(1.96), ["tail"])
    for joint in ("knee", odd):
        errors = report["joints"][joint]["q"]
        assert (errors["rms"], errors["max"]) == pytest.approx((0.01, 0.01))
    page = html.parse(tmp_path / "comparison.html")
    assert page.xpath("//h2/text()") == ["knee", odd]
    assert (len(page.xpath("//figure")), page.xpath("//script")) == (2, [])
    with pytest.raises(rtsim.Error, match="does not bring together"):
        rtsim_here("compare", "a.mcap", "b.mcap", "--shift", "9")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run scene.toml --record missing/run.mcap", "cannot write"),
        ("run scene.toml --record scene.toml", "would overwrite"),
        ("run scene.toml --record wheel.urdf --endpoint ipc://s", "would overwrite"),
        ("run scene.toml --record a --report a", "would overwrite"),
        ("run scene.toml --black-box 5", "go with --record"),
        ("run scene.toml --record a --record-cap nan", "finite"),
        ("run scene.toml --record a --black-box 0", "above 0"),
        ("replay scene.toml", "not a recording"),
        ("replay scene.toml --report scene.toml", "would overwrite"),
        ("replay a --start -1", "zero or more"),
        ("compare a b --shift soon", "or auto"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_touched(rtsim_here, tmp_path, words, cause):
    wheel_scene(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(rtsim.Error, match=cause):
        rtsim_here(*words.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
