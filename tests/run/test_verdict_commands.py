"""Runs that must not pass, through each command, and the sentence that names the cause."""

import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from cli_support import REAL, Command
from wire_support import wait_until

import rtsim
from rtsim.protocol import operator
from rtsim.recording import read

CASES = Path(__file__).with_name("cases")
CAUSES = {
    "crashes": r"the controller of \S+ crashed at [\d.]+ s: RuntimeError: a bug in the controller",
    "fails-at-the-end": "the controller exited with status 1",
    "fails-late": "the controller exited with status 1",
    "killed": r"the controller was ended by signal 9",
    "vanishes": r"the controller of \S+ lost its connection at [\d.]+ s, with no bye",
    "leaves": r"the controller of \S+ said bye at [\d.]+ s, and no other took over",
    "nan": r"the controller of \S+ sent an invalid command at [\d.]+ s: tau holds a NaN",
    "stops": r"the controller of \S+ stopped the robot itself at",
    "hangs": r"the controller sent no answer in 3 s",
    "mute": r"the controller sent no first command in 3 s",
}
REPORT = ("--report", "report.json")


def faulty(mode):
    return "--controller", f"{sys.executable} faulty.py {mode}"


@pytest.fixture
def cli(tmp_path):
    shutil.copytree(CASES, tmp_path, dirs_exist_ok=True)
    # A busy machine must not trip the watchdog first.
    scene = tmp_path / "pendulum.toml"
    scene.write_text(scene.read_text().replace('urdf"\n', 'urdf"\nwatchdog = 19.0\n').replace('"p.q', '"*.q'))
    return Command(REAL, tmp_path)


def add(cli, text, scene="pendulum.toml"):
    with (cli.folder / scene).open("a") as file:
        file.write(f"\n{text}\n")


def first_failure(cli, result):
    report = cli.report()
    assert (result.returncode, report["passed"]) == (1, False)
    assert report["failures"][0] in result.stdout
    return report["failures"][0]


@pytest.mark.parametrize("mode", ["crashes", "killed", "leaves", "hangs"])
def test_a_run_in_real_time_names_what_its_controller_did(cli, mode):
    duration = [] if mode == "hangs" else ["--duration=2"]
    result = cli(
        "run", "pendulum.toml", *faulty(mode), *duration, "--timeout=3", "--record=run.mcap", *REPORT
    )
    assert re.match(CAUSES[mode], first_failure(cli, result))
    if mode == "leaves":  # it is certain only at the end, but a replay of a span knows when it was
        assert "said bye" in cli("replay", "run.mcap", "--end=0.2").stdout


def test_a_sweep_names_what_each_controller_did(cli):
    names = ",".join(["good", *CAUSES])
    options = "--duration=0.3", "--timeout=3", f"--set=robot.0.name={names}", "--workers=2"
    assert cli("sweep", "pendulum.toml", *faulty("by-name"), *options, *REPORT).returncode == 1
    good, *others = cli.report()["runs"]
    assert good["passed"] and good["warnings"] == []
    assert "had not exited" in cli.report()["warnings"][0]  # a thread of the one that crashes lives on
    for (mode, cause), run in zip(CAUSES.items(), others, strict=True):
        assert re.match(cause, run["failures"][0]), mode


def test_a_soak_names_what_the_controller_did_in_each_episode(cli):
    modes = ["good", "fails-at-the-end", "nan", "stops", "vanishes"]
    options = "--lockstep", "--episode=0.2", "--duration=5", "--max-failures=4", "--out=night"
    result = cli("soak", "pendulum.toml", *faulty(f"by-episode:{','.join(modes)}"), *options, *REPORT)
    good, *others = cli.report()["episodes"]
    assert result.returncode == 1 and good["passed"]
    for mode, episode in zip(modes[1:], others, strict=True):
        assert re.match(CAUSES[mode], episode["failures"][0]), mode
    assert "growth        skipped" in result.stdout
    assert (cli.folder / "night" / "junit.xml").read_text().count("too few samples") == 3


def test_a_margin_has_no_base_under_a_controller_that_fails_at_the_end(cli):
    options = "--duration=0.1", "--search=delay", "--contact=one-step"
    result = cli("margin", "pendulum.toml", *faulty("fails-at-the-end"), *options)
    assert result.returncode == 1 and CAUSES["fails-at-the-end"] in result.stdout


def test_pytest_and_python_get_the_same_verdict(cli, rtsim_run, monkeypatch):
    monkeypatch.chdir(cli.folder)
    with pytest.raises(pytest.fail.Exception, match=CAUSES["nan"]):
        rtsim_run(cli.folder / "pendulum.toml", faulty("nan")[1], duration=0.2)
    report = rtsim.run_scene("pendulum.toml", faulty("stops")[1], duration=0.2, report="report.json")
    assert re.match(CAUSES["stops"], report["failures"][0])
    assert cli.report() == report
    with pytest.raises(rtsim.Error, match="no such file"):
        rtsim.run_scene("absent", duration=1, report="report.json")
    assert not (cli.folder / "report.json").exists()


def test_a_crash_in_another_terminal_fails_the_run(cli):
    with cli.started("run", "pendulum.toml", "--duration=2", *REPORT) as run:
        with pytest.raises(ZeroDivisionError), rtsim.connect(cli.endpoint) as robot:
            for sensors in robot:
                robot.send(q=0.0, kp=100.0 / (sensors.time < 0.05), kd=2.0)
        assert run.wait() == 1
    assert "crashed at" in cli.report()["failures"][0]
    assert cli.report()["robots"]["p"]["events"][0]["event"] == "crash"


@pytest.mark.parametrize(("answers", "cause"), [(0, "no tick was run"), (50, "hung: .* from 0.05 s on")])
def test_a_signal_does_not_turn_a_hang_into_a_pass(cli, answers, cause):
    with (
        cli.started("run", "pendulum.toml", "--lockstep", *REPORT) as run,
        rtsim.connect(cli.endpoint) as robot,
    ):
        for _ in range(answers):
            next(robot), robot.send(tau=0.0)
        next(robot)
        run.send_signal(signal.SIGTERM)
        assert run.wait() == 1
    assert re.search(cause, cli.report()["failures"][0])


def test_the_end_of_a_trajectory_is_a_crash_unless_it_is_caught(cli):
    with cli.started("run", "pendulum.toml", "--lockstep", *REPORT) as run:
        with pytest.raises(StopIteration), rtsim.connect(cli.endpoint) as robot:
            trajectory = iter([0.0, 0.1])
            for _ in robot:
                robot.send(q=next(trajectory), kp=1.0)
        assert run.wait() == 1
    assert "crashed at 0.002 s: StopIteration" in cli.report()["failures"][0]


def test_a_run_of_nothing_does_not_pass(cli):
    result = cli("run", "pendulum.toml", "--controller=true", *REPORT)
    assert first_failure(cli, result).startswith("no tick was run: the controller's program ended")
    (cli.folder / "empty.toml").write_text("")
    result = cli("run", "empty.toml", "--duration=1")
    assert result.returncode == 2 and "would test nothing" in result.stderr


@pytest.mark.parametrize(
    ("command", "table", "cause"),
    [
        (["run"], '[[check]]\nsignal = "p.dq.axle"\nmax = 9\nstart = 2', "could not fail before 2 s"),
        (["soak"], '[[check]]\nsignal = "p.dq.axle"\nmax = 9\nfor = 1', "could not fail before 1.001 s"),
        (["margin"], '[[check]]\nsignal = "p.tilt"\nmax = 1', "root of p is fixed"),
        (["run"], '[[check]]\nsignal = "p.command_success"\nmin = 0', "admit every value"),
        (["sweep", "--set=seed=1,2"], '[[fault]]\nkind = "command-loss"\nstart = 1', "would never begin"),
    ],
)
def test_what_could_not_be_tested_is_refused_at_the_start(cli, command, table, cause):
    add(cli, table)
    result = cli(*command, "pendulum.toml", "--duration=1", *faulty("good"))
    assert result.returncode == 2 and cause in result.stderr


def test_what_was_not_tested_fails_a_run_without_a_duration(cli):
    add(cli, '[[check]]\nsignal = "p.dq.axle"\nmax = 99\nfor = 1\n[[fault]]\nkind = "sensor-loss"\nstart = 1')
    assert cli("run", "pendulum.toml", "--lockstep", *faulty("leaves"), *REPORT).returncode == 1
    assert cli.report()["failures"] == [
        "the check 'p.dq.axle' was never judged with the controller in control",
        "the sensor-loss fault, fault[0], never began",
    ]


def test_a_check_that_cannot_apply_is_skipped_everywhere(cli, rtsim_run):
    add(cli, '[[check]]\nsignal = "timing.lateness"\nmax = 0.001')
    options = "--lockstep", "--junit=junit.xml", "--html=page.html"
    result = cli("run", "pendulum.toml", *faulty("leaves"), *options, *REPORT)
    assert result.returncode == 0 and "1 passed, 1 skipped" in result.stdout
    assert [check["skipped"] for check in cli.report()["checks"]] == [False, True]
    assert "timing.lateness" in cli.report()["warnings"][0]
    assert "<skipped" in (cli.folder / "junit.xml").read_text()
    assert ">skipped</td>" in (cli.folder / "page.html").read_text()
    with pytest.warns(UserWarning, match="skipped the check 'timing.lateness'"):
        rtsim_run(cli.folder / "pendulum.toml", lambda robot, sensors: {"tau": 0.0}, duration=0.01)


def test_a_sweep_fails_a_robot_that_lies_on_the_floor(cli):
    options = "--controller=rtsim control walk", "--duration=6", "--set=ground.friction=0.005,1"
    assert cli("sweep", "humanoid", *options, *REPORT).returncode == 1
    icy, dry = cli.report()["runs"]
    assert dry["passed"] and icy["failures"][0].startswith("humanoid fell at")


def test_a_margin_sees_a_fall_whatever_other_checks_there_are(cli):
    options = "--search=push=60", "--contact=one-step", "--duration=4", "--tolerance=0.3"
    result = cli("margin", "pole.toml", *faulty("good"), *options, *REPORT)
    (push,) = cli.report()["margins"]
    assert push["survives"] < push["fails"] <= 7.5 and "a fall at" in result.stdout
    replayed = cli("replay", push["recording"])
    assert replayed.returncode == 1 and "p fell at" in replayed.stdout


def test_a_run_that_cannot_keep_up_says_what_to_do(cli):
    result = cli("run", "pendulum.toml", *faulty("good"), "--speed=1000", "--duration=1", *REPORT)
    assert re.match("real time was not held: .* use --lockstep", first_failure(cli, result))


def test_a_recording_that_ends_before_its_run_is_no_pass(cli):
    options = "--lockstep", "--duration=0.3", "--record=run.mcap"
    assert cli("run", "pendulum.toml", *faulty("fails-at-the-end"), *options).returncode == 1
    whole = cli("replay", "run.mcap")
    assert whole.returncode == 1 and "exited with status 1" in whole.stdout
    with cli.started("run", "pendulum.toml", *faulty("good"), "--record=killed.mcap") as run:
        wait_until(
            lambda: (cli.folder / "killed.mcap").exists() and _ticks_in(cli.folder / "killed.mcap") > 100
        )
        run.kill()
    wait_until(lambda: not (cli.folder / ".killed.mcap.lock").exists())
    for feeding in ((), faulty("good")):
        result = cli("replay", "killed.mcap", *feeding)
        assert result.returncode == 1 and "before its run did" in result.stdout
    assert cli("replay", "killed.mcap", "--end=0.05").returncode == 0


def _ticks_in(path):
    try:
        return len(read(path).timing["tick"])
    except rtsim.Error:
        return 0


RESUMER = """
import sys, rtsim
with rtsim.connect() as robot:
    gain, was_latched = 100.0, False
    for sensors in robot:
        if was_latched and not sensors.latched:
            robot.resume()
            gain = 50.0
            if sys.argv[1] == "silent":
                was_latched = False
                continue
        was_latched = sensors.latched
        if not (sensors.latched and sys.argv[1] == "silent"):
            robot.send(q=0.0, kp=gain, kd=2.0)
        open(f"{sensors.mode}-{gain:g}", "w").close()
"""


@pytest.mark.parametrize("while_latched", ["answers", "silent"])
def test_an_unchanged_controller_passes_a_replay_with_a_stop_and_a_rearm(cli, while_latched):
    (cli.folder / "resumer.py").write_text(RESUMER)
    controller = "--controller", f"{sys.executable} resumer.py {while_latched}"
    with cli.started("run", "pendulum.toml", *controller, "--speed=0.1", "--record=run.mcap") as run:
        wait_until((cli.folder / "active-100").exists)
        operator.stop(cli.endpoint)
        wait_until((cli.folder / "safe-100").exists)
        operator.rearm(cli.endpoint)
        wait_until((cli.folder / "active-50").exists)
        run.terminate()
        assert run.wait() == 0
    result = cli("replay", "run.mcap", *controller)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("mode", ["hangs", "fails-at-the-end"])
def test_a_fed_controller_gets_the_same_verdict(cli, mode):
    options = "--lockstep", "--duration=0.1", "--record=run.mcap"
    assert cli("run", "pendulum.toml", *faulty("good"), *options).returncode == 0
    result = cli("replay", "run.mcap", *faulty(mode), "--timeout=3")
    assert result.returncode == 1 and CAUSES[mode] in result.stdout
