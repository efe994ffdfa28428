"""Soaks of small scenes through the command line, and the arithmetic of their health."""

import json
import os
import pty
import shlex
import signal
from contextlib import suppress

import numpy as np
import pytest
from cli_support import REAL, Command, python
from lxml import etree
from pytest import approx
from scenes import BALL, write_scene
from typer.testing import CliRunner
from wire_scenes import wheel_scene
from wire_support import wait_until

from rtsim.cli.app import app
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.workflows.soak import episodes
from rtsim.workflows.soak.health import Tolerances, judge_health, read_log

# Each episode goes wrong in another way, and the last does not.
TROUBLED = """
import os, rtsim
with rtsim.connect(period=0.01) as robot, open("seen", "a", buffering=1) as seen:
    for sensors in robot:
        episode, late = sensors.episode, sensors.time > 0.195
        print(os.getpid(), episode, sensors.seq, sensors.time, file=seen)
        if late and episode == 2:
            os._exit(3)
        robot.send(tau=[10.0, -10.0, 0.0, 0.0][episode] * late)
"""
BOUNDS = """
limits = { position = { axle = [-0.05, 50.0] } }
[[check]]
signal = "wheel.dq.axle"
max = 1.005
"""


@pytest.fixture
def rtsim(tmp_path):
    return Command(REAL, tmp_path)


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def test_it_goes_on_after_each_kind_of_failure_and_keeps_what_replays(rtsim, tmp_path):
    scene = wheel_scene(tmp_path, BOUNDS)
    options = ["--lockstep", "--duration=3", "--out=night", "--dropout=0"]
    result = rtsim("soak", str(scene), *python(TROUBLED), *options)
    report = report_in(tmp_path / "night")
    assert (result.returncode, report["end_reason"], report["ticks"]) == (1, "duration", 3000)
    first, second, third, last = report["episodes"]
    assert [each["passed"] for each in report["episodes"]] == [False, False, False, True]
    assert (first["end_reason"], first["ticks"]) == ("check", 301)
    assert (second["end_reason"], second["ticks"]) == ("limit", 1300)
    assert third["failures"] == ["the controller exited with status 3"]
    assert last["start"] == approx(1.801)
    assert [text.partition(":")[0] for text in report["failures"]] == [f"episode {n}" for n in range(3)]
    assert (report["checks"][0]["episode"], report["limit_breaches"]) == (0, 1)

    pid, episode, seq, time = np.loadtxt(tmp_path / "seen").T
    resets = np.flatnonzero(np.diff(episode)) + 1
    assert episode[resets].tolist() == [1, 2, 3] and not time[resets].any()
    assert len(set(pid)) == 4 and seq[0] == 0 and (np.diff(seq) > 0).all()

    marks = report["recording"]["failures"]
    assert [mark["episode"] for mark in marks] == [0, 1, 2]
    page = etree.parse(tmp_path / "night" / "report.html", etree.HTMLParser())
    assert (
        rtsim(
            *shlex.split(page.xpath("string((//code[contains(., '--end')])[2])"))[1:], "--report=report.json"
        ).returncode
        == 1
    )
    again = rtsim.report()
    assert (again["state_hash"], again["replay"]["steps"]) == (second["state_hash"], 1300)
    assert again["failures"] == ["wheel went to safe mode (limit)"]
    assert set(first) - set(report) == {"episode", "seed", "start"}
    assert [text.partition(":")[0] for text in page.xpath("//h3/text()")] == [
        f"Episode {n}" for n in range(3)
    ]
    assert len(page.xpath("//figure[contains(@aria-label, 'wheel')]")) == 3
    assert etree.parse(tmp_path / "night" / "junit.xml").xpath("//testsuite/@failures") == ["2"]


def test_an_episode_repeats_from_its_seed(rtsim, tmp_path):
    push = {"kind": "push", "object": "it", "magnitude": 5.0, "duration": 0.1, "mean_interval": 0.1}
    scene = write_scene(tmp_path, object=[BALL], gravity=[0, 0, 0], fault=[push])
    options = [str(scene), "--lockstep", "--episode=0.5"]
    assert rtsim("soak", *options, "--duration=1.5", "--out=a", "--seed=4").returncode == 0
    *_, last = every = report_in(tmp_path / "a")["episodes"]
    assert len({each["state_hash"] for each in every}) == 3
    rtsim("soak", *options, "--duration=0.5", "--out=b", f"--seed={last['seed']}")
    assert report_in(tmp_path / "b")["state_hash"] == last["state_hash"]


LEAKING = """
import rtsim
kept = []
with rtsim.connect(period=0.05) as robot:
    for sensors in robot:
        kept.append(b"x" * 500_000)
        robot.send()
"""


def test_a_leak_is_found_while_a_bar_is_drawn_and_an_interrupt_writes_the_reports(rtsim, tmp_path):
    options = ["--out=night", "--warm-up=0.1", "--max-growth=5", "--max-slowdown=1e9", "--duration=3600"]
    scene, log = wheel_scene(tmp_path, "watchdog = 30.0"), tmp_path / "night" / "health.csv"
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    shown = []

    def has_enough_samples():
        with suppress(BlockingIOError):
            shown.append(os.read(screen, 1 << 16))
        return len(read_log(log)) > 35

    rtsim.environment["TERM"] = "xterm"
    with rtsim.started("soak", str(scene), *python(LEAKING), *options, stderr=terminal) as process:
        wait_until(has_enough_samples)
        process.terminate()
        assert process.wait() == 1
    os.close(screen), os.close(terminal)
    report = report_in(tmp_path / "night")
    assert report["end_reason"] == "interrupted"
    assert [(each["judged"], each["passed"]) for each in report["health"].values()] == [
        (True, True),
        (True, False),
        (True, True),
    ]
    assert "the memory of the controller grew" in report["failures"][-1]
    assert b"episode 0, 0 failed" in b"".join(shown) and b"left" in b"".join(shown)


def test_a_controller_that_never_drives_ends_the_soak(rtsim, tmp_path):
    waiting = ["--controller", "sleep 2", "--timeout=0.1"]
    assert rtsim("soak", str(wheel_scene(tmp_path)), *waiting, "--out=night").returncode == 1
    assert report_in(tmp_path / "night")["failures"] == [
        "episode 0: the controller sent no first command in 0.1 s"
    ]


def test_an_interrupt_while_it_loads_writes_the_reports(tmp_path, monkeypatch):
    def interrupted(*arguments):
        handlers[signal.SIGINT](signal.SIGINT, None)

    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr("rtsim.run.run.listen", interrupted)
    words = ["soak", str(write_scene(tmp_path, object=[BALL])), f"--out={tmp_path / 'night'}"]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 1
    assert report_in(tmp_path / "night")["failures"] == ["interrupted before the soak began"]
    assert b"interrupted before" in (tmp_path / "night" / "report.html").read_bytes()


def test_it_ends_at_its_most_failures(rtsim, tmp_path):
    scene = write_scene(tmp_path, object=[BALL], check=[{"signal": "it.position.z", "min": 0}])
    assert rtsim("soak", str(scene), "--lockstep", "--max-failures=2", "--out=night").returncode == 1
    report = report_in(tmp_path / "night")
    assert (report["end_reason"], len(report["episodes"])) == ("max-failures", 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "needs --controller"),
        (["--controller=true", "--out=."], "is not empty"),
        (["--push=nan"], "--push must be from 0"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(rtsim, tmp_path, options, cause):
    result = rtsim("soak", str(wheel_scene(tmp_path)), *options)
    assert result.returncode == 2 and cause in result.stderr
    assert not list(tmp_path.glob("soak-*"))


def test_disturbances_fit_the_robot_and_give_way_to_the_scenes_own(tmp_path):
    scene = load_scene(find_scene("humanoid"))
    push, *losses = episodes.disturbed(scene, episodes.disturbances(scene, None, None)).spec.fault
    assert push.magnitude == approx(0.981 * scene.models[0].mechanism.mass, rel=0.05)
    assert [(each.kind, each.duration) for each in losses] == [
        ("command-loss", approx(0.02)),
        ("sensor-loss", approx(0.02)),
    ]
    own = load_scene(
        wheel_scene(tmp_path, '[[fault]]\nkind = "sensor-loss"\nduration = 1\nmean_interval = 9')
    )
    assert episodes.disturbances(own, None, None) == []
    assert [(each["link"], each["magnitude"]) for each in episodes.disturbances(own, 3.0, None)] == [
        ("disc", 3)
    ]


SECONDS = np.arange(1000.0)
NOISE = np.random.default_rng(1).normal(size=1000)


@pytest.mark.parametrize(
    ("columns", "sick"),
    [
        ({}, []),
        ({"rtsim": 100 + 0.1 * SECONDS}, ["rtsim_memory"]),
        ({"rtsim": 100 + 5 * np.minimum(SECONDS, 60)}, []),
        ({"rtsim": 100 + 500 * (SECONDS > 990)}, []),
        ({"rtsim": 100 + 10 * (SECONDS // 100), "episode": SECONDS // 100}, ["rtsim_memory"]),
        ({"controller": 50 + SECONDS % 250, "episode": SECONDS // 250}, ["controller_memory"]),
        ({"controller": 50 + 100 * (SECONDS // 250), "episode": SECONDS // 250}, []),
        ({"round_trip": 200 + 0.5 * SECONDS + 30 * NOISE}, ["round_trip"]),
        ({"round_trip": 10 + 0.05 * SECONDS}, []),
    ],
)
def test_health_tells_a_trend_from_a_warm_up_or_a_swing(columns, sick):
    steady = {
        "episode": 0 * SECONDS,
        "rtsim": 100 + NOISE,
        "controller": 50 + NOISE,
        "round_trip": 200 + NOISE,
    }
    log = np.column_stack([SECONDS, SECONDS, *(steady | columns).values()])
    health, failures = judge_health(log, Tolerances(60, 50, 2))
    assert all(trend["judged"] for trend in health.values())
    assert [key for key, trend in health.items() if not trend["passed"]] == sick and len(failures) == len(
        sick
    )
    assert not any(trend["judged"] for trend in judge_health(log[:70], Tolerances(60, 50, 2))[0].values())
