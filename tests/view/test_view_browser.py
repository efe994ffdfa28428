"""The view and the pages as a user meets them: in a real browser, with real clicks. All share one browser."""

import io
import json
import os
import re
import select
import shlex
import sys
import threading
from urllib.parse import unquote, urlsplit

import numpy as np
import psutil
import pytest
from browser import PARTS, chromium, interrupt, open_view, serving, view_process
from cli_support import is_running
from hardware_support import new_domain, on_loopback, started
from page_support import User, needs_chromium, read_report
from PIL import Image
from recording_support import record, run_episode, sled_scene
from scenes import joint, link, robot_of, shape, write_scene
from sweep_support import DRIVEN, Project
from view_support import in_thread, visiting
from wire_support import PATIENCE, FakeBackend, FakeRobot, wait_until

import rtsim.recording
from rtsim.base import embedded
from rtsim.interaction import attach
from rtsim.recording.settings import RecordingSettings
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.server.recorder import Recorder
from rtsim.view.serve import play

pytestmark = needs_chromium

TOWER = robot_of(
    link("tower", 19.0, shapes=shape('<box size="0.3 0.3 1.0"/>')),
    link("wheel", 0.5),
    link("drawer", 0.5),
    joint("spin", "tower", "wheel"),
    joint("slide", "tower", "drawer", "prismatic", extra='<limit lower="-1" upper="1" effort="30"/>'),
)
CARTON = {"name": "carton", "box": [0.2, 0.2, 0.2], "mass": 0.5, "position": [1.0, 0, 0.1]}
CONTROLS = ("Stop", "Pause", "Reset", "Re-arm")
DELAY = "robot.sled.link.command.delay"
TRIP = "the watchdog of sled tripped: no valid command reached it for 0.1 s, over a link that delays commands"
# In one call, since the plots can move between two.
BOXES_OF_PLOTS = """() => [...document.querySelectorAll(".uplot")].map(plot =>
    [".u-over", ".u-legend"].map(part => plot.querySelector(part).getBoundingClientRect().toJSON()))"""
IS_IN_SIGHT = """selector => {
    const element = document.querySelector(selector), box = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(box.x + 5, box.y + 5));
}"""


def tower_scene(folder, x=0.0):
    robot = {
        "name": "bot",
        "urdf": "robot.urdf",
        "base": "floating",
        "position": [x, 0, 0.5],
        "watchdog": 1.5,
    }
    robot |= {
        "gantry": {"lift": -0.9},
        "height_scan": [{"name": "scan", "link": "tower", "size": [2.0, 0.0], "cell": 1.0}],
        "rays": [{"name": "eye", "link": "tower", "directions": [[0, 2, -2], [0, 0, 1]], "range": 3.0}],
        "odometry": [{"name": "odometry", "link": "tower"}],
    }
    return write_scene(folder, TOWER, dt=0.005, ground={}, robot=[robot], object=[CARTON])


@pytest.fixture(scope="module")
def browser():
    with chromium(1366, 620) as page:
        yield page


@pytest.fixture
def user(browser):
    browser.set_viewport_size({"width": 1366, "height": 620})
    yield User(browser)
    browser.goto("about:blank")


def test_a_failure_is_made_in_the_view_and_explained_by_the_page_and_the_replay(user, tmp_path):
    endpoint, page = f"ipc://{tmp_path}/s", user.page
    hold = shlex.join([sys.executable, "-m", "rtsim", "control", "hold"])
    options = ["--endpoint", endpoint, "--controller", hold, "--record=run.mcap", "--html=run.html"]
    command = ["run", tower_scene(tmp_path), "--view", *options, "--report=run.json"]
    with serving(*command, cwd=tmp_path) as (process, address), attach(endpoint, timeout=60) as run:
        open_view(page, address, 0.1, draws=False)
        assert page.title() == "scene (bot) - rtsim"
        user.sees("bot: active", ".rtsim-status")
        places = user.places(*CONTROLS)
        sensors_are_drawn(user)
        plots_can_be_read(user)
        touch_follows_the_body(user, run)
        user.tab("Operate")
        gantry = page.locator("[data-dock-area] .mantine-NumberInput-input:visible")
        gantry.fill("-0.8")
        wait_until(lambda: run.frame().robots["bot"].lift > -0.85)
        user.press("Reset")
        user.sees("of episode 1", ".rtsim-status")
        wait_until(lambda: gantry.input_value() == "-0.9")

        user.tab("Touch")
        user.choose("Body", "bot")
        user.field("For, s").fill("0.6")
        wait_until(lambda: force_of(user).input_value() == "30")
        force_of(user).fill("120")
        user.press("Push")
        user.sees("bot fell", ".rtsim-story")
        user.press("Stop")
        user.sees(re.compile("bot was stopped.*Re-arm lets.*Reset starts"), ".rtsim-advice")
        assert user.places(*CONTROLS) == places
        user.press("Re-arm")
        user.sees("bot has fallen. Press Reset")
        user.sees("bot: active, but it has fallen", ".rtsim-status")
        assert not page.locator(".rtsim-status .rtsim-good").count()
        a_fault_trips_the_watchdog(user)
        assert user.places(*CONTROLS) == places
        stop_stays_in_sight(user, places[0])

        said = interrupt(process)
        user.sees("FAILED (ended: interrupted)", ".rtsim-story")
        user.sees("bot fell", ".rtsim-story")
        looks_ended(user, "The run has ended.")
    assert "Traceback" not in said

    report = json.loads((tmp_path / "run.json").read_text())
    header, texts = read_report(page, tmp_path / "run.html")
    chain = [
        r"^FAILED",
        r"s of episode 1\s+a push of 120 N on bot's tower for 0.6 s, by hand",
        rf"{report['robots']['bot']['fell_at']:.3f} s of episode 1\s+bot fell",
        r"bot was stopped.*bot was re-armed.*a command-loss fault on bot for 1000 s, by hand",
        r"the watchdog of bot tripped: no valid command reached it for 1.5 s, during a command-loss fault",
    ]
    assert re.search(".*".join(chain), header, re.DOTALL), header
    assert "Why: no valid command" in page.inner_text("body")
    assert "watchdog" not in page.locator("p", has_text="Before it").last.inner_text()
    assert {"bot: fastest joints, rad/s", "bot: fastest joints, m/s", "bot: largest efforts, N"} <= set(texts)
    the_replay_opens_at_the_failure(user, tmp_path, page.inner_text("header code"), report)


def sensors_are_drawn(user):
    def points(name):
        return np.reshape(user.node(f"/world/{name}")["points"], (-1, 3))

    wait_until(
        lambda: len(points("hits")) == 4
    )  # the last of the scan is on the carton; one ray hits nothing
    assert points("hits") == pytest.approx(
        np.array([[-1, 0, 0], [0, 0, 0], [1, 0, 0.2], [0, 0.5, 0]]), abs=0.01
    )
    assert points("rays") == pytest.approx(np.array([[0, 0, 0.5], [0, 0.5, 0]]), abs=0.01)
    start, end = points("odometry_z")
    assert start == pytest.approx([0, 0, 0.5], abs=0.01) and end[2] > 0.6
    user.tab("Show")
    user.field("Scans, rays, odometry").click()
    wait_until(lambda: not user.node("/world/hits")["visible"])
    user.tab("Watch")


def plotted(user):
    """The curves of each plot."""
    each = (
        "plots => plots.map(plot => [...plot.querySelectorAll('.u-label')].slice(1).map(e => e.textContent))"
    )
    return user.page.locator(".uplot").evaluate_all(each)


def plots_can_be_read(user):
    for name in ("q.spin", "q.slide", "position.x", "position.y", "position.z", "tilt"):
        user.choose("Signal", name)
        user.press("Add")
    lengths = ["bot.q.slide", "bot.position.x", "bot.position.y", "bot.position.z"]
    wait_until(
        lambda: (
            plotted(user)
            == [
                ["bot.contact_force.z, N"],
                [f"{each}, rad" for each in ("bot.q.spin", "bot.tilt")],
                [f"{each}, m" for each in lengths],
            ]
        )
    )
    boxes = user.page.evaluate(BOXES_OF_PLOTS)
    assert boxes
    for curves, legend in boxes:
        assert legend["y"] >= curves["y"] + curves["height"]
    user.choose("To remove", "bot.q.spin")
    user.press("Remove")
    wait_until(lambda: sum(map(len, plotted(user))) == 6 and ["bot.tilt, rad"] in plotted(user))
    user.page.get_by_role("tab", name="Watch").scroll_into_view_if_needed()
    user.button("Pause").scroll_into_view_if_needed()


def force_of(user):
    """Along y."""
    return user.page.locator("[data-dock-area] .mantine-NumberInput-input:visible").nth(1)


def touch_follows_the_body(user, run):
    def held():
        return [hand.model for hand in run.frame().world.hands]

    user.tab("Touch")
    assert force_of(user).input_value() == "30"
    user.field("Six-axis handle").click()
    wait_until(lambda: held() == ["bot"])
    user.choose("Body", "carton")
    wait_until(lambda: held() == ["carton"] and force_of(user).input_value() == "0.8")
    user.field("Six-axis handle").click()
    wait_until(lambda: not held())
    user.press("Push")
    user.sees("Pushed carton with 0.8 N for 0.1 s.")
    user.field("For, s").fill("0")
    user.press("Push")
    user.sees("The push was refused, because its duration must be a number that is above 0.")


def a_fault_trips_the_watchdog(user):
    keys = user.page.locator("textarea:visible")
    user.tab("Faults")
    keys.fill("start = 1000\nduration = 0.5")
    user.press("Start the fault")
    user.sees("Started a command-loss fault for 0.5 s.")
    user.sees(re.compile(r"for 0.5 s, by hand: armed, next at 1\d\d\d"), "[data-dock-area]")
    keys.fill('robot = "bot"\nduration = 1000')
    user.press("Start the fault")
    user.sees("acting: command-loss", ".rtsim-status")
    user.sees("during a command-loss fault", ".rtsim-story")
    user.sees(
        "bot got no command in time, so it is in safe mode. It stays so until a controller connects anew."
    )
    user.press("End all faults")
    user.sees("No fault is acting")


def stop_stays_in_sight(user, place):
    for x, y in ((1354, 7), (1340, 36), (1200, 36)):  # where viser would fold its panel away
        user.page.mouse.click(x, y)
    user.tab("Watch")
    user.page.locator(".uplot").last.scroll_into_view_if_needed()
    stop = ".mantine-Paper-root:has(.rtsim-banner):not(:has([role=tab])) button"

    def is_in_sight():
        wait_until(lambda: user.places("Stop") == [place])
        return all(user.page.evaluate(IS_IN_SIGHT, each) for each in (stop, ".rtsim-status b"))

    for width, height in ((1366, 620), (1100, 620), (390, 800)):
        user.page.set_viewport_size({"width": width, "height": height})
        assert is_in_sight()
    fold = user.field("Show the panel")
    fold.click()
    user.button("Pause").wait_for(state="hidden")
    assert is_in_sight() and fold.bounding_box()["y"] > 740
    sheet = user.page.locator(".mantine-Paper-root:has(.rtsim-fold)").bounding_box()
    for x in (sheet["x"] + 20, 370):  # where viser has its own fold, and its settings
        user.page.mouse.click(x, sheet["y"] + 3)
    fold.click()
    user.button("Pause").wait_for()
    assert is_in_sight()
    user.page.set_viewport_size({"width": 1366, "height": 620})


def looks_ended(user, words):
    user.sees(words, ".rtsim-status")
    user.page.wait_for_function(
        "button => getComputedStyle(button).pointerEvents == 'none'",
        arg=user.button("Stop").element_handle(),
        polling=50,
    )
    assert "active" not in user.page.inner_text(".rtsim-status")


def the_replay_opens_at_the_failure(user, folder, command, report):
    page, other = user.page, folder / "other"
    other.mkdir()
    record(
        tower_scene(other, x=-2.0), other / "ghost.mcap", 0.1, law=lambda seq, joints: np.zeros((5, joints))
    )
    page.set_viewport_size({"width": 1366, "height": 620})
    tripped, fell = (
        next(each for each in report["chain"] if each["event"] == kind) for kind in ("watchdog", "fall bot")
    )
    with serving(*shlex.split(command)[1:], "--ghost=other/ghost.mcap", cwd=folder) as (process, address):
        open_view(page, address, 0.1, draws=False)
        user.sees(f"{fell['time']:.3f} s of episode 1", ".rtsim-status")
        user.sees("bot: active, but the episode has failed", ".rtsim-status")
        user.sees("FAILED (ended: interrupted)", ".rtsim-story")
        user.sees("ghost.mcap lacks this moment")
        marks = page.locator(".mantine-Slider-markLabel")
        assert set(marks.all_inner_texts()) >= {"✖", "↺", "▲"}

        user.press("Previous")
        user.sees("At this moment: a push of 120 N on bot's tower")
        user.sees("acting: push", ".rtsim-status")
        user.choose("Go to", re.compile("the watchdog of bot tripped"))
        user.sees(f"{tripped['time']:.3f} s of episode 1", ".rtsim-status")
        user.sees("bot: safe (watchdog)", ".rtsim-status")
        marks.get_by_text("↺").click()
        user.sees("0.000 s of episode 1", ".rtsim-status")

        user.field("Exactly, s").fill("0.05")
        user.sees("0.050 s of episode 0", ".rtsim-status")
        user.sees("bot: active", ".rtsim-status .rtsim-good")
        places = sorted(
            np.reshape(user.node("/world/ghost1")["batched_positions"], (-1, 3)).round(2).tolist()
        )
        assert places == [[-2, 0, 0.5], [1, 0, 0.1]] and user.node("/world/ghost1")["visible"]
        assert plotted(user) == [["bot.contact_force.z, N", "bot.contact_force.z (ghost), N"]]
        user.field("Ghost").click()
        wait_until(lambda: not user.node("/world/ghost1")["visible"])
        assert "Traceback" not in interrupt(process)
        user.sees("The view was closed.")
    actions = [each["type"] for each in rtsim.recording.read(folder / "run.mcap").interactions]
    assert actions.count("stop") == 1 and actions.count("push") == 2


def test_a_real_robot_is_watched_and_stopped_through_a_bridge_that_is_then_killed(user, tmp_path):
    built_in, scene, place = find_scene("quadruped"), tmp_path / "go2.toml", on_loopback(new_domain())
    urdf = json.dumps(str(built_in.with_suffix(".urdf")))
    scene.write_text(built_in.read_text().replace('"quadruped.urdf"', f"{urdf}\nwatchdog = 60.0"))
    bridge = ["hardware", "unitree-go2", *place, "--scene", scene, "--read-only"]
    with (
        started(tmp_path, "robot", "run", scene, "--as", "unitree-go2", *place),
        serving(*bridge, "--endpoint", f"ipc://{tmp_path}/s", "--view") as (process, address),
    ):
        view = view_process(process)
        open_view(user.page, address, 0.1, draws=False)
        user.sees("quadruped: waiting", ".rtsim-status")
        assert user.page.title() == "quadruped - rtsim"
        heights = np.array(user.page.evaluate(PARTS))[2::3]
        assert heights.max() == pytest.approx(0.329, abs=0.02)  # the trunk, on legs that its encoders bend
        assert plotted(user) == [["quadruped.q.FL_hip_joint, rad"]]
        assert user.page.get_by_role("tab").all_inner_texts() == ["Watch", "Show"]
        assert not user.button("Pause").count() and not user.button("Re-arm").count()
        user.press("Stop")
        user.sees("quadruped: safe (stop)", ".rtsim-status")
        user.sees("support the robot, run `rtsim rearm`, and start the controller again")
        process.kill()
        user.sees("No verdict: the connection to the run was lost.")
        looks_ended(user, "The run is gone.")
        wait_until(lambda: not is_running(view.pid))


def test_a_real_robots_ghost_is_laid_over_a_replay_whose_first_request_was_given_up(user, tmp_path, caplog):
    page, orientation = user.page, [0.6, 0, 0, 0.8]
    scene = sled_scene(tmp_path, {"name": "bot", "position": [3, 1, 0.05], "orientation": orientation})
    record(scene, tmp_path / "simulated.mcap", 0.01)
    real = FakeBackend(FakeRobot(simulated=False))
    real.robots[0].readings.imu[:4] = 1, 0, 0, 0
    with embedded.collecting() as files:
        load_scene(scene)
    with Recorder(RecordingSettings(tmp_path / "real.mcap"), real, files, lockstep=True) as recorder:
        recorder.finish(run_episode(real, recorder, 0.05))
    has_asked, has_given_up = threading.Event(), threading.Event()

    def serve_late(listener, *rest):
        select.select([listener], [], [], PATIENCE)
        has_asked.set()
        has_given_up.wait(PATIENCE)
        play(tmp_path / "simulated.mcap", None, listener, *rest, ghost=tmp_path / "real.mcap")

    with in_thread(serve_late) as address:
        page.evaluate("address => { location = address }", address)
        assert has_asked.wait(PATIENCE)
        page.goto("about:blank")
        has_given_up.set()
        open_view(page, address, 0.1, draws=False)
        user.sees("real.mcap is violet and dashed.")
        wait_until(lambda: page.evaluate("'/world/ghost1' in window.__viserSceneTree.getState()"))
        wait_until(lambda: any(user.node("/world/ghost1")["batched_positions"]))
        ghost = user.node("/world/ghost1")
        assert ghost["batched_positions"] == pytest.approx([3, 1, 0.05], abs=1e-3)
        assert ghost["batched_wxyzs"] == pytest.approx(orientation, abs=1e-6)
        a_signal_past_the_limit_is_refused_until_one_is_removed(user, address)
    assert not [each for each in caplog.records if each.exc_info]


def a_signal_past_the_limit_is_refused_until_one_is_removed(user, address):
    def shown():
        return {each.partition(",")[0] for plot in plotted(user) for each in plot if "ghost" not in each}

    with visiting(address) as other:  # all pages share the plots, and its clicks take no time
        *names, last = other["Signal"]["options"][:12]  # one more is there from the start
        for name in names:
            other.set("Signal", name)
            other.set("Plot", "Add")
            wait_until(lambda: other["To remove"]["value"] == f"bot.{name}")  # noqa: B023
    twelve = {f"bot.{name}" for name in (*names, "wrench.wrist.force.z")}
    wait_until(lambda: shown() == twelve)
    user.choose("Signal", last)
    user.press("Add")
    user.sees("The plots hold 12 signals. Remove one to add another.")
    assert shown() == twelve
    user.choose("To remove", f"bot.{names[0]}")
    user.press("Remove")
    wait_until(lambda: shown() == twelve - {f"bot.{names[0]}"})
    user.press("Add")
    wait_until(lambda: shown() == twelve - {f"bot.{names[0]}"} | {f"bot.{last}"})


def test_a_sweep_shows_the_trip_behind_a_failed_check_and_its_recording_can_be_compared(user, tmp_path):
    """The slider sinks once the watchdog has tripped, and that fails its check."""
    project, page = Project(tmp_path), user.page
    project.write_sled(check=[{"name": "stays up", "signal": "sled.q.lift", "min": -0.03}])
    options = ["--duration=1", "--workers=1", "--record=failed runs", "--html=sweep.html"]
    assert project("sweep", "scene.toml", *DRIVEN, "--set", f"{DELAY}=0,0.15", *options).returncode == 1
    header, _ = read_report(page, project.folder / "sweep.html")
    chain = [
        "^FAILED: 1 of 2",
        "the link of sled delays commands by 0.15 s",
        TRIP,
        "the check 'stays up' failed",
    ]
    assert re.search(".*".join(chain), header, re.DOTALL), header
    assert re.search(r"rtsim replay 'failed runs/run-1.mcap' --view --start 0\.\d+", header)
    assert "so the watchdog of 0.1 s will trip" in page.inner_text("section:has(h2:text('Warnings'))")
    recording = unquote(urlsplit(page.get_by_role("link").evaluate("link => link.href")).path)
    assert recording == str(project.folder / "failed runs" / "run-1.mcap")

    assert "m, m/s, N" in project("compare", recording, recording, "--html=compare.html").stdout
    _, texts = read_report(page, project.folder / "compare.html", leads_with_verdict=False)
    assert {"q, m", "tau, N", "error in q (B - A), m"} <= set(texts)
    assert page.get_by_role("cell", name="m, m/s, N").count() == 1


def blue_pixels(page):
    """Drawing takes long, so it is on only for this picture."""
    page.evaluate("window.drawsNothing = false")
    page.evaluate("new Promise(requestAnimationFrame)")
    page.evaluate("window.drawsNothing = true")
    canvas = Image.open(io.BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 360, "height": 480})))
    red, _, blue = np.moveaxis(np.array(canvas.convert("RGB"), int), 2, 0)
    return (blue - red > 60).sum()


def test_a_browser_sees_the_demo_move_and_pushes_it(user, tmp_path):
    page, requests, errors = user.page, [], []
    page.set_viewport_size({"width": 720, "height": 480})
    page.context.on("request", lambda request: requests.append(request.url))
    page.on("websocket", lambda websocket: requests.append(websocket.url))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    # At this speed the watchdog allows a starved controller a second, and the browser gets its share.
    demo = ("demo", "--view", "--speed", "0.1", "--record", tmp_path / "run.mcap")
    with serving(*demo, env=os.environ | {"RTSIM_ENDPOINT": ""}) as (process, address):
        view = view_process(process)
        assert view.nice() > psutil.Process(process.pid).nice()
        assert {each.laddr.ip for each in view.net_connections()} == {"127.0.0.1"}
        open_view(page, address, sharpness=0.3, draws=False)
        moved = f"then => ({PARTS})().some((now, i) => Math.abs(now - then[i]) > 0.005)"
        page.wait_for_function(moved, arg=page.evaluate(PARTS), polling=100)
        wait_until(lambda: blue_pixels(page) > 1000)  # the robot's chest, hands and feet
        user.tab("Touch")
        user.field("For, s").fill("1000")  # so that the page is sure to show it
        user.press("Push")
        user.sees("acting: push")
        with page.expect_websocket():
            assert page.reload(wait_until="commit").status == 200
        page.evaluate("window.drawsNothing = true")
        user.sees("acting: push")
        page.goto("about:blank")  # or it would complain of the lost connection
        assert "Traceback" not in interrupt(process)
    assert not is_running(view.pid) and not errors
    places = {urlsplit(url.removeprefix("blob:")).netloc for url in requests if not url.startswith("data:")}
    assert places == {urlsplit(address).netloc}
    (push,) = rtsim.recording.read(tmp_path / "run.mcap").interactions
    assert (push["type"], push["model"], push["link"]) == ("push", "humanoid", "pelvis")
    assert np.array_equal(push["force"], [0, 70, 0])
