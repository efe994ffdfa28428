"""The view's controls and its guard, over a real websocket to a real run."""

import http.client
import socket
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from interaction_support import served
from recording_support import SLED, record, sled_scene, swing
from scenes import BRICK, write_scene
from view_support import dial, in_thread, visiting
from viser.infra import WebsockServer
from websockets.exceptions import InvalidStatus
from wire_support import PATIENCE, FakeBackend, FakeRobot, wait_until

import rtsim
from rtsim.base.errors import UsageError
from rtsim.scene.loading import load_scene
from rtsim.sim.events.requests import requested_fault
from rtsim.view.bookmarks import Bookmarks
from rtsim.view.live import watch
from rtsim.view.serve import _open_recording, play
from rtsim.view.wording import sentence

HOSTILE = "<img src=x onerror=alert(1)>"


@contextmanager
def viewed(source, **options):
    with served(source, **options) as server, in_thread(partial(watch, server.attach())) as address:
        run = server.attach()
        run.robot_endpoint = server.endpoint
        yield run, address


def test_only_its_own_page_gets_in(tmp_path):
    def get(path="/sesame", **headers):
        connection = http.client.HTTPConnection(host)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            return response.status, response.headers

    with viewed(write_scene(tmp_path, object=[BRICK], ground={}), paused=True) as (_, address):
        host = urlsplit(address).netloc
        port = int(host.partition(":")[2])
        for origin in (
            None,
            "null",
            "http://example.test",
            f"http://127.0.0.1:{port + 1}",
            f"http://{host}.test",
        ):
            with pytest.raises(InvalidStatus, match="403"):
                dial(address, origin)
        dial(address, f"http://{host}").close()
        status, headers = get()
        assert status == 200
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert get(Host="localhost:9")[0] == 200  # through a tunnel
        assert get(Host=f"rebound.test:{port}")[0] == 403
        assert get("/sesame?websocket=ws://example.test")[0] == 403
        assert get("/sesame/")[0] == get(f"/sesame?websocket=ws://{host}/sesame")[0] == 200  # on a reload
        assert get(f"/sesame?websocket=ws://example.test&x=?websocket=ws://{host}/sesame")[0] == 403
        for path in ("/", "/sesam", "/sesame2", "/index.html", "/sesame/../index.html", "/?sesame"):
            assert get(path)[0] == 403
            with pytest.raises(InvalidStatus, match="403"):
                dial(f"http://{host}{path}", f"http://{host}")


def test_a_request_to_share_opens_no_tunnel(tmp_path, monkeypatch):
    tunnels = []
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *arguments: tunnels.append(arguments))
    with (
        viewed(write_scene(tmp_path, object=[BRICK]), paused=True) as (_, address),
        visiting(address) as page,
    ):
        page.send("ShareUrlRequest")
        page.set("Time", "Step")
        page.sees("0.001 s")
    assert not tunnels


def test_a_body_is_dragged_turned_and_probed_and_let_go_with_the_page(tmp_path):
    brick = BRICK | {"position": [3.0, -2.0, 1.0]}
    with viewed(write_scene(tmp_path, object=[brick], gravity=[0, 0, 0]), speed=3.0) as (run, address):

        def arrives(position, orientation=(1, 0, 0, 0)):
            def is_there():
                it = run.frame().world.models["it"]
                return np.allclose(
                    [*it.positions[0], *it.orientations[0]], [*position, *orientation], atol=2e-3
                )

            wait_until(is_there)

        with visiting(address) as page:
            wait_until(lambda: page.draggable)
            (name,) = page.draggable
            # The page's origin is under the body.
            ends = {"start_position": [0, 0, 1], "end_position": [0.5, 0, 1]}
            ends |= {"start_screen_pos": [0, 0], "end_screen_pos": [0, 0], "instance_index": 0}
            drag = partial(page.send, "SceneNodeDragMessage", name=name, button="left", modifier=None, **ends)
            drag(phase="start")
            arrives([3.5, -2, 1])
            drag(phase="end")
            wait_until(lambda: not run.frame().world.hands)

            page.set("Six-axis handle")
            wait_until(lambda: "/world/handle" in page.nodes)
            turned = [0.8, 0.0, 0.0, 0.6]
            page.send(
                "TransformControlsUpdateMessage", name="/world/handle", wxyz=turned, position=[3.5, -1.8, 1]
            )
            arrives([3.5, -1.8, 1], turned)

            page.set("Probe")
            wait_until(lambda: "/world/probe" in page.nodes)
            page.send(
                "TransformControlsUpdateMessage", name="/world/probe", wxyz=turned, position=[3.5, -1.8, 1]
            )
            wait_until(lambda: [hand.model for hand in run.frame().world.hands] == ["it", "it"])
        wait_until(lambda: not run.frame().world.hands)


def test_the_panel_operates_the_run_and_names_stay_text(tmp_path):
    scene = sled_scene(tmp_path, {"name": HOSTILE, "remote": {}, "gantry": {"lift": -0.3}, "watchdog": 1e6})
    with (
        viewed(scene) as (run, address),
        visiting(address) as page,
        rtsim.connect(run.robot_endpoint) as controller,
    ):

        def robot():
            return run.frame().robots[HOSTILE]

        next(iter(controller))
        controller.send(kd=1.0)
        page.sees("active")
        page.set("lx", -0.5)
        wait_until(lambda: robot().axes[0] == -0.5)
        page.set("Let go")
        wait_until(lambda: not robot().axes.any())
        page.sees("flat")
        page.set("Gantry, m", 0.4)
        page.sees("in the air")

        page.set("Time", "Pause")
        page.sees("paused")
        for number, kind in enumerate(page["Kind"]["options"]):  # each example is a valid fault
            page.set("Kind", kind)
            page.set("Speed", ("0.25x", "0.5x")[number % 2])
            wait_until(lambda: run.frame().health.speed == (0.25, 0.5)[number % 2])  # noqa: B023
            page.set("Start the fault")
            if kind != "push":  # it comes at random times
                wait_until(lambda: kind in run.frame().faults.values())  # noqa: B023
        assert len(set(run.frame().faults.values()) - {"push"}) == 10
        page.set("End all faults")
        wait_until(lambda: not run.frame().faults)
        for keys, refusal in (
            (HOSTILE, "Line 1 of the keys cannot be read"),
            (f'joints = "{HOSTILE}?"\nvalue = 1', "onerror=alert(1)&gt;?"),
        ):
            page.set("Keys", keys)
            page.set("Start the fault")
            page.sees(refusal)
        assert "&lt;img" in page.html and "<img" not in page.html

        assert run.frame().health.paused
        page.set("Time", "Run")
        wait_until(lambda: not run.frame().health.paused)

        page.set("Stop")
        page.sees("safe (stop)")
        page.set("Re-arm")
        wait_until(lambda: not robot().latched)
        page.set("Time", "Reset")
        page.sees("episode 1")


def test_a_real_robot_can_only_be_watched_and_stopped():
    backend = FakeBackend(FakeRobot(simulated=False, axes=("lx",)))
    with viewed(backend) as (run, address), visiting(address) as page:
        page.sees("no model to draw")
        assert not page.labels & {"Time", "Speed", "Push", "Probe", "lx", "Start the fault"}
        page.set("Stop")
        page.sees("safe (stop)")
        assert run.frame().robots["bot"].latched and "Re-arm" not in page.labels
        page.set("Plot", "Clear")
        wait_until(lambda: not any("series" in each for each in list(page.controls.values())))
        assert "no model to draw" in page.html  # an action clears only the last refusal


def test_a_replay_seeks_steps_and_plays(tmp_path):
    record(sled_scene(tmp_path), tmp_path / "run.mcap", 1.5)
    with in_thread(partial(play, tmp_path / "run.mcap", 0.25)) as address, visiting(address) as page:
        page.sees("0.250 s")
        assert (page["Recording, s"]["min"], page["Recording, s"]["max"]) == (0.0, 1.5)
        page.set("Recording, s", 1.234)
        page.sees("1.234 s")
        page.set("One tick", "Back")
        page.sees("1.233 s")
        page.set("Play")
        page.sees("1.500 s")


def test_a_page_that_comes_while_the_server_is_being_built_waits(tmp_path, monkeypatch):
    start = WebsockServer.start
    monkeypatch.setattr(WebsockServer, "start", lambda server: (start(server), time.sleep(0.5)))
    scene = write_scene(tmp_path, object=[BRICK], ground={})
    with viewed(scene) as (_, address), visiting(address) as visitor:
        assert visitor.controls


def test_a_fall_of_a_later_episode_is_shown_too_though_the_verdict_has_only_the_first(tmp_path):
    robot = {"name": "sled", "urdf": "robot.urdf", "base": "floating", "watchdog": 9.0}
    scene, recording = write_scene(tmp_path, SLED, robot=[robot]), tmp_path / "run.mcap"  # with no ground
    with (
        viewed(scene, record=recording, paused=True) as (run, address),
        visiting(address) as page,
        rtsim.connect(run.robot_endpoint) as controller,
    ):
        for episode in (0, 1):
            run.resume()
            next(each for each in controller if each.episode == episode)
            controller.send(kd=1.0)
            page.sees("sled: active, but it has fallen")
            run.reset()
            page.sees(f"of episode {episode + 1}")
            page.sees("The run failed in episode 0: sled fell")
    with in_thread(partial(play, recording, None)) as address, visiting(address) as page:
        falls = [each for each in page["Go to"]["options"] if "sled fell" in each]
        assert [each.partition(":")[0][-9:] for each in falls] == ["episode 0", "episode 1"]
        page.set("Go to", falls[1])
        page.sees("but the episode has failed")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"kind": "payload", "mass": -1}, "its mass must be a number that is above 0."),
        ({"kind": "payload", "mass": "heavy"}, "its mass must be a number."),
        ({"kind": "payload"}, "it lacks the key mass."),
        ({"kind": "payload", "mas": 1}, "it has no key 'mas'; the nearest is 'mass'"),
        ({"kind": "payload", "mass": 1, "link": "hul"}, "there is no link 'hul'"),
        ({"kind": "push", "force": [1, 2]}, "its force must be a list in square brackets, of length 3."),
        ({"kind": "push"}, "it needs a force, a magnitude or a torque."),
        (
            {"kind": "motor-weak", "joints": "yaw", "strength": 2},
            "its strength must be a number that is below 1.",
        ),
    ],
)
def test_a_refusal_becomes_a_sentence(tmp_path, keys, words):
    with pytest.raises(UsageError) as refusal:
        requested_fault("start-fault", load_scene(sled_scene(tmp_path)), keys)
    assert sentence(str(refusal.value)).startswith(f"The fault was refused, because {words}")


@pytest.mark.parametrize("name", ["format-1", "hardware-1", "interactions-1"])
def test_a_recording_of_the_release_has_its_verdict_and_its_marks(name):
    reader, world, _, _, timeline = _open_recording(Path(__file__).parents[1] / "released" / f"{name}.mcap")
    bookmarks, whole = Bookmarks(reader, world, timeline), rtsim.recording.read(reader.path)
    assert bookmarks.story.headline.startswith("PASSED" if whole.events[-1]["report"]["passed"] else "FAILED")
    times = [each["time"] for each in whole.events if each["event"] in ("fault", "safe", "failure")]
    times += [each["time"] for each in whole.interactions if each["type"] in ("push", "grab")]
    assert {round(each / whole.dt) for each in times} <= {each.at for each in bookmarks.all}
    assert times or name != "interactions-1"


def test_a_request_that_is_given_up_logs_no_error(tmp_path, caplog):
    """As by a browser that is closed while the view starts."""
    with viewed(write_scene(tmp_path, object=[BRICK]), paused=True) as (_, address):
        place = urlsplit(address)
        for words in ("", "GET /sesame HTTP/1.1\r\n"):
            with socket.create_connection((place.hostname, place.port), PATIENCE) as connection:
                connection.sendall(words.encode())
                connection.shutdown(socket.SHUT_WR)
                with suppress(ConnectionResetError):
                    assert not connection.recv(1)  # the view has dealt with it
        with visiting(address):
            assert not [each for each in caplog.records if each.exc_info]


def test_the_file_of_one_failure_shows_what_led_to_it(tmp_path):
    push = {"kind": "push", "force": [5, 0, 0], "start": 0.02, "duration": 0.01}
    scene = sled_scene(tmp_path, fault=[push])
    report = record(
        scene, tmp_path / "run.mcap", 2.5, lambda seq, n: swing(seq, n) if seq < 50 else None, black_box=0.2
    )
    reader, world, _, _, timeline = _open_recording(Path(report["recording"]["failures"][0]["file"]))
    story = Bookmarks(reader, world, timeline).story
    assert story.headline == "FAILED (this file ends before its run did)"
    assert [each.text for each in story.steps] == [
        "a push of 5 N on sled's hull for 0.01 s",
        "the watchdog of sled tripped: no valid command reached it for 0.1 s, since the controller sent none",
        "sled went to safe mode (watchdog)",
    ]
