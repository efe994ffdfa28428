"""`rtsim sweep`, with real processes."""

import json
import signal

import psutil
import pytest
from cli_support import LONGEST_RUN, python
from lxml import html
from scenes import BRICK, slope, write_scene
from sweep_support import DRIVEN, Project, listening, wait_for

PUSH = {"kind": "push", "force": [20.0, 0, 0]}
GRID = ["--set", "ground.friction=0.2,0.3,0.4", "--set", "robot.sled.armature=0.5"]
SWEEP = ["sweep", "scene.toml", *DRIVEN, "--duration=0.2", "--report=report.json"]


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write_sled(fault=[PUSH])
    yield project
    wait_for(lambda: not project.processes())


@pytest.fixture(scope="module")
def singles(tmp_path_factory):
    """The grid's reports, each from `rtsim run` on a scene file of its own."""
    project, reports = Project(tmp_path_factory.mktemp("singles")), []
    for friction in (0.2, 0.3, 0.4):
        project.write_sled({"armature": 0.5}, ground={"friction": friction}, fault=[PUSH])
        assert project("run", *SWEEP[1:], "--lockstep").returncode == 0
        reports.append({"set": {"ground.friction": friction, "robot.sled.armature": 0.5}, **project.report()})
    assert len({report["state_hash"] for report in reports}) == 3
    return reports


def assert_same(runs, singles):
    assert [run.keys() for run in runs] == [single.keys() for single in singles]
    for key in ("set", "state_hash", "passed", "ticks", "models", "commands", "faults"):
        assert [run[key] for run in runs] == [single[key] for single in singles]


def test_an_interrupted_sweep_goes_on_and_equals_single_runs_though_a_simulator_dies(project, singles):
    project.gate.touch()
    with project.started(*SWEEP, *GRID, "--workers=1") as sweep:
        wait_for(lambda: len(project.starts()) == 2 and project.kept() == 1)
        assert listening(project.processes()) == {"127.0.0.1"}
        psutil.Process(project.starts()[1]).parent().kill()
        wait_for(lambda: len(project.starts()) == 3)
        sweep.send_signal(signal.SIGINT)
        out, err = sweep.communicate(timeout=LONGEST_RUN)
    assert sweep.returncode == 1
    assert "2 were not made: interrupted" in out and "Traceback" not in err
    assert not project.processes()
    assert project.report()["passed"] is False
    assert_same(project.report()["runs"], singles[:1])

    project.gate.unlink()
    (journal,) = project.folder.glob("*.partial")
    journal.write_bytes(journal.read_bytes() + b'["1",{"passed":tr')  # as a power cut leaves it
    result = project(*SWEEP, *GRID, "--workers=2", "--resume")
    assert result.returncode == 0, result.stderr
    assert len(project.starts()) == 5
    assert_same(project.report()["runs"], singles)
    assert not journal.exists() and not project.processes()


ATTACHING = """
import sys, rtsim
from rtsim.interaction import attach
with rtsim.connect(period=0.002) as robot, attach() as run:
    for sensors in robot:
        if sensors.time == 0:
            assert "sled" in run.frame().world.models and "push" in run.actions
        robot.send(q=0.0, kp=int(sys.argv[1].removeprefix("--kp=")), kd=60.0)
"""


def test_masses_gains_and_arguments_are_swept_with_a_controller_that_attaches(project):
    (project.folder / "controller.py").write_text(ATTACHING)
    project.write_sled()
    sets = [
        "robot.sled.body.slider.mass_scale=2",
        "robot.sled.drive.lift.kp_scale=0.5",
        "controller.kp=1000..2000:2",
    ]
    command = [*DRIVEN[:1], DRIVEN[1] + " --kp={kp}", "--duration=2", "--report=report.json", "--workers=1"]
    result = project("sweep", "scene.toml", *command, "--interactive", *(f"--set={each}" for each in sets))
    assert result.returncode == 0, result.stdout + result.stderr
    sags = [run["models"]["sled"]["q"][0] for run in project.report()["runs"]]
    assert sags == pytest.approx([-2 * 9.81 / (0.5 * kp) for kp in (1000, 2000)], rel=1e-3)


def test_a_cluster_needs_no_shared_disk_and_may_lose_a_worker(project, singles):
    project.gate.touch()
    with (
        project.cluster(workers=2) as (address, _, workers),
        project.started(*SWEEP, *GRID, "--scheduler", address) as sweep,
    ):
        wait_for(project.starts)
        for name in ("scene.toml", "robot.urdf", "controller.py", "gains.py"):
            (project.folder / name).unlink()
        wait_for(lambda: len(project.starts()) == 3)  # each worker is held in a run
        assert listening(project.processes()) == {"127.0.0.1"}
        victim, survivor = workers
        orphans = psutil.Process(victim.pid).children(recursive=True)
        assert {each.pid for each in orphans} & set(project.starts()[1:])
        victim.kill()
        wait_for(lambda: not set(orphans) & set(project.processes()))
        project.gate.unlink()
        _, err = sweep.communicate(timeout=LONGEST_RUN)
        assert sweep.returncode == 0, err
        assert not psutil.Process(survivor.pid).children()
    assert_same(project.report()["runs"], singles)


@pytest.mark.parametrize("stopped", ["simulator", "worker"])
def test_nothing_waits_for_ever_on_a_stopped_process(project, stopped):
    project.gate.touch()
    with (
        project.cluster(workers=1) as (address, _, (worker,)),
        project.started(*SWEEP, *GRID, "--timeout=4", "--scheduler", address) as sweep,
    ):
        wait_for(lambda: len(project.starts()) == 2)
        victim = (
            psutil.Process(worker.pid)
            if stopped == "worker"
            else psutil.Process(project.starts()[1]).parent()
        )
        victim.suspend()
        project.gate.unlink()
        out, _ = sweep.communicate(timeout=LONGEST_RUN)
    assert sweep.returncode == (stopped == "worker"), out
    assert ("no worker left that answers" in out) == (stopped == "worker")


def test_a_killed_sweep_keeps_its_results_and_leaves_no_process(project):
    project.gate.touch()
    with project.started(*SWEEP, *GRID, "--workers=1") as sweep:
        wait_for(lambda: len(project.starts()) == 2 and project.kept() == 1)
        assert len(project.processes()) >= 3
        sweep.kill()
    wait_for(lambda: not project.processes())
    assert project.kept() == 1


def test_a_controller_that_hangs_or_crashes_fails_only_its_own_run(project):
    code = """
import rtsim, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
with rtsim.connect() as robot:
    for sensors in robot:
        if sensors.time > 0.05 and robot.name == "hangs":
            time.sleep(1000)
        if sensors.time > 0.05 and robot.name == "crashes":
            raise SystemExit("its last words")
        robot.send(tau=0.0)
"""
    options = ["--set", "robot.0.name=hangs,crashes,works", "--timeout=5", "--workers=2"]
    result = project("sweep", "scene.toml", *python(code), *SWEEP[-2:], *options)
    hangs, crashes, works = project.report()["runs"]
    assert result.returncode == 1
    assert (hangs["passed"], hangs["end_reason"], hangs["ticks"]) == (False, "timeout", 51)
    assert not crashes["passed"] and "its last words" in crashes["controller_output"]
    assert "its last words" in result.stdout
    assert works["passed"] and works["ticks"] == 200
    assert not project.processes()


def test_a_run_with_no_tick_fails_and_so_does_one_with_a_check_that_was_never_judged(project):
    project.write_sled(check=[{"name": "late", "signal": "sled.position.z", "min": 9.0, "start": 5.0}])
    code = """
import rtsim
with rtsim.connect() as robot:
    for _ in zip(range(5 if robot.dt == 0.001 else 0), robot):
        robot.send(tau=0.0)
"""
    options = ["--set", "dt=0.001,0.002", "--workers=1", "--report=report.json"]
    result = project("sweep", "scene.toml", *python(code), *options)
    brief, idle = project.report()["runs"]
    assert "the check 'late' was never judged" in brief["failures"][0]
    assert result.returncode == 1 and idle["failures"][0].startswith("no tick was run")


def test_the_map_shows_where_a_brick_slides_and_a_failure_replays(project):
    check = {"name": "<b>stays</b>", "signal": "it.position.x", "max": 0.001}
    write_scene(project.folder, ground={}, object=[BRICK], check=[check])
    gravity = ",".join(json.dumps(slope(degrees)) for degrees in (10, 20))  # tangents 0.18 and 0.36
    options = ["--set", "ground.friction=0.1..0.5:3", "--set", f"gravity={gravity}", "--workers=1"]
    options += ["--html=map.html", "--record=failed", "--duration=0.2", "--report=report.json"]
    result = project("sweep", "scene.toml", *options)
    expected = [["0.1", "FAIL", "FAIL"], ["0.3", "pass", "FAIL"], ["0.5", "pass", "pass"]]
    assert result.returncode == 1
    assert [line.split() for line in result.stdout.splitlines()[2:5]] == expected
    page = html.parse(project.folder / "map.html")
    assert [[cell.text for cell in row] for row in page.xpath("//div//tr")[1:]] == expected
    assert not page.xpath("//b") and "<b>stays</b>" in page.getroot().text_content()

    runs = project.report()["runs"]
    recordings = {f"failed/{path.name}" for path in (project.folder / "failed").iterdir()}
    assert recordings == {run["recording"]["files"][0] for run in runs if not run["passed"]}
    assert "IDENTICAL" in project("replay", "failed/run-3.mcap", "--report=report.json").stdout
    assert project.report()["state_hash"] == runs[3]["state_hash"]


def test_a_wrong_value_is_refused_before_anything_runs(project):
    result = project(*SWEEP, "--set", "contact=one-step,gauss-siedel")
    assert result.returncode == 2 and "the nearest is 'gauss-seidel'" in result.stderr
    assert not project.starts() and not list(project.folder.glob("*.partial"))
    assert not (project.folder / "report.json").exists()
