"""The interaction channel, over real sockets."""

import contextlib
import dataclasses
import math
import socket
import threading
import time

import msgpack
import msgspec
import numpy as np
import pytest
import zmq
from interaction_support import served, stepped
from recording_support import replayed, sled_scene
from scenes import BRICK, G, write_scene
from wire_scenes import wheel_scene
from wire_support import PATIENCE, FakeBackend, FakeRobot, untimed_failures, wait_until

import rtsim
from rtsim.base import embedded
from rtsim.base.errors import UsageError
from rtsim.interaction import attach
from rtsim.protocol import keys
from rtsim.recording import read
from rtsim.scene.loading import load_scene
from rtsim.server.channel.service import Channel

REMOTE = 'watchdog = 600.0\n[robot.remote]\nbuttons = ["a", "stop"]'


def brick_scene(folder, **more):
    return write_scene(folder, object=[BRICK], ground={"friction": 0.5}, **more)


class Driver:
    """A controller in a thread, which keeps the packets that it saw."""

    def __init__(self, endpoint, timeout=PATIENCE):
        self.seen, self.error = [], None
        self._thread = threading.Thread(target=self._drive, args=(endpoint, timeout), daemon=True)
        self._thread.start()

    def _drive(self, endpoint, timeout):
        try:
            with rtsim.connect(endpoint, timeout=timeout) as robot:
                for sensors in robot:
                    self.seen.append(sensors)
                    robot.send(q=math.sin(3 * sensors.time), kp=20, kd=1)
        except rtsim.Error as error:
            self.error = error

    def sees(self, condition):
        wait_until(lambda: self.error or (self.seen and condition(self.seen[-1])))
        assert self.error is None


def test_a_viewer_gets_the_scene_without_its_files_and_sees_a_push(tmp_path):
    path = sled_scene(tmp_path)
    with (tmp_path / "robot.urdf").open("a") as file:
        file.write(f"<!-- {'many chunks ' * 60_000} -->")
    with served(path) as server:
        (tmp_path / "robot.urdf").unlink()
        run = server.attach()
        with embedded.reading_from(run._fetch_files()):
            links = load_scene(path).models[0].mechanism.links
        assert [link.name for link in links] == run.manifest.models[0].links
        frame = run.frame()
        assert (frame.robots["sled"].mode, frame.health.time) == ("waiting", 0.0)
        assert frame.robots["sled"].imu[0, 9] == pytest.approx(G)
        assert frame.world.models["sled"].positions[2] == pytest.approx([0.2, 0, 0.15])
    with served(brick_scene(tmp_path), paused=True) as server:
        run = server.attach()
        number = run.push("it", [10.0, 0, 0], duration=0.05)
        frame = stepped(run, 20)
        assert frame.faults == {number: "push"} and frame.world.loads[0].force == pytest.approx([10, 0, 0])
        assert server.backend.sim["it"].velocity[0] == pytest.approx((10 - 0.5 * G) * 0.02)
        assert (frame.health.ticks, frame.health.time) == (20, 0.02)
        assert not stepped(run, 40).faults
        assert server.stop()["interactions"] == {"push": 1, "step": 2}
        with pytest.raises(rtsim.Error, match="has ended"):
            run.frame()
        assert run.ended


@pytest.mark.parametrize("real", [False, True])
def test_a_plain_run_and_a_real_robot_can_only_be_watched_and_stopped(tmp_path, real):
    source = FakeBackend(FakeRobot("wheel", simulated=False)) if real else wheel_scene(tmp_path, REMOTE)
    with served(source, interactive=real) as server:
        run, driver = server.attach(), Driver(server.endpoint)
        driver.sees(lambda sensors: sensors.mode == "active")
        assert run.actions == {"stop"} and (run.frame().world is None) == real
        for call in (
            *(run.pause, run.resume, run.step, run.reset, run.rearm, run.remote),
            *(lambda: run.push("wheel", [1, 0, 0]), lambda: run.grab("wheel"), lambda: run.probe([0, 0, 1])),
            *(lambda: run.set_speed(2), lambda: run.gantry(1), lambda: run.start_fault("sensor-loss")),
        ):
            with pytest.raises(UsageError, match="real robot" if real else "--interactive"):
                call()
        run.stop()
        driver.sees(lambda sensors: (sensors.mode, sensors.reason, sensors.latched) == ("safe", "stop", True))
        assert server.stop()["interactions"] == {"stop": 1}


@pytest.mark.parametrize("lockstep", [False, True])
def test_a_pause_outlasts_the_watchdog_and_the_controllers_patience(tmp_path, lockstep):
    with served(wheel_scene(tmp_path, "watchdog = 1.0"), lockstep=lockstep) as server:
        run, began = server.attach(), time.perf_counter()
        driver = Driver(server.endpoint, timeout=1.2)
        driver.sees(lambda sensors: sensors.time > 0.01)
        run.pause()
        before = run.frame().health
        time.sleep(1.6)
        assert stepped(run, 3).health.ticks == before.ticks + 3
        run.resume()
        driver.sees(lambda sensors: sensors.time > before.time + 0.05)
        report, seconds = server.stop(), time.perf_counter() - began
    assert untimed_failures(report) == [] and driver.seen[-1].mode == "active"
    assert report["wall_time"] < seconds - 1.5


def test_a_real_robot_keeps_to_real_time_through_missed_ticks():
    with served(FakeBackend(FakeRobot(simulated=False))) as server:
        frame = server.attach().frame()
    earlier, later = (
        dataclasses.replace(frame, health=msgspec.structs.replace(frame.health, **health))
        for health in (
            {"clock": 10.0, "time": 1.0, "ticks": 900},
            {"clock": 12.0, "time": 3.0, "ticks": 2000},
        )
    )
    assert later.real_time_factor(earlier, 0.001) == 1.0


def test_a_lower_speed_slows_the_run(tmp_path):
    with served(brick_scene(tmp_path)) as server:
        run = server.attach()
        run.set_speed(0.05)
        first = run.frame()
        wait_until(lambda: run.frame().health.ticks >= first.health.ticks + 10)
        assert run.frame().real_time_factor(first, 0.001) < 0.07 and first.health.speed == 0.05


@pytest.mark.parametrize("lockstep", [False, True])
def test_a_reset_begins_an_episode_for_the_same_controller(tmp_path, lockstep):
    with served(wheel_scene(tmp_path, REMOTE), lockstep=lockstep) as server:
        run, driver = server.attach(), Driver(server.endpoint)
        driver.sees(lambda sensors: sensors.time > 0.05)
        hand = run.grab("wheel", link="disc")
        if not lockstep:
            run.stop()
        run.reset()
        driver.sees(lambda sensors: sensors.episode == 1 and sensors.time > 0.02)
        assert hand.reaction() is None and not run.frame().world.hands
        report = server.stop()
    first = next(sensors for sensors in driver.seen if sensors.episode == 1)
    assert (first.time, first.mode, first.q[0], first.ack) == (0.0, "waiting", 0.0, -1)
    assert (np.diff([sensors.seq for sensors in driver.seen]) > 0).all()
    assert report["passed"] and report["sim_time"] == pytest.approx(report["ticks"] * 0.001)
    assert report["sim_time"] > 0.07


def test_an_answer_from_before_a_reset_is_rejected(tmp_path):
    with served(wheel_scene(tmp_path, REMOTE)) as server:
        run, controller = server.attach(), server.raw(server.endpoint)
        controller.hello()
        old = controller.drive_until("active")
        run.pause()
        run.reset()
        controller.send("command", seq=old["seq"])
        assert "before a reset" in controller.expect("error")["message"]
        assert run.frame().robots["wheel"].mode == "waiting"


def test_the_remote_and_the_links_faults_reach_the_controller(tmp_path):
    with served(wheel_scene(tmp_path, REMOTE)) as server:
        run, driver = server.attach(), Driver(server.endpoint)
        driver.sees(lambda sensors: sensors.mode == "active")
        run.remote({"ly": 0.5}, ["a"])
        driver.sees(lambda sensors: sensors.buttons == 1 and sensors.axes.tolist() == [0, 0.5, 0, 0])
        number = run.start_fault("command-loss")
        driver.sees(lambda sensors: sensors.seq > sensors.ack + 100)
        frames = run.frame(), run.frame()
        assert frames[0].faults == {number: "command-loss"} and not frames[1].success_rate(frames[0])
        lost_until = run.frame().health.seq
        run.stop_fault(number)
        driver.sees(lambda sensors: sensors.ack > lost_until)
        run.remote(buttons=["stop"])
        run.remote()
        driver.sees(lambda sensors: sensors.latched and not sensors.axes.any())
        run.rearm()
        driver.sees(lambda sensors: not sensors.latched)


@pytest.mark.parametrize("how", ["silence", "bye", "cut"])
def test_a_peer_that_goes_lets_go(tmp_path, how):
    with served(wheel_scene(tmp_path, REMOTE), paused=True) as server:
        watcher, peer = server.attach(), server.raw()
        peer.send("hello", protocol=1, timeout=0.5 if how == "silence" else 600)
        peer.send("grab", model="wheel", link="disc", hand=77)
        peer.send("remote", axes={"lx": 1}, id=5)
        peer.expect("done", id=5)
        if how == "silence":
            assert peer.expect("released") == {"type": "released", "hand": 77, "reason": "silence"}
        else:
            assert watcher.frame().world.hands and watcher.frame().robots["wheel"].axes[0] == 1
            peer.send("bye") if how == "bye" else peer.socket.close()
        wait_until(lambda: not watcher.frame().world.hands and not watcher.frame().robots["wheel"].axes.any())


def test_a_run_with_every_interaction_replays_also_from_inside(tmp_path):
    robot = {"gantry": {}, "remote": {}, "watchdog": 600.0}
    crate = BRICK | {"position": [0.6, 0, 0.025]}
    path, file = sled_scene(tmp_path, robot, object=[crate], dt=0.004), tmp_path / "run.mcap"
    with served(path, record=file, paused=True, speed=20.0) as server:
        run, driver = server.attach(), Driver(server.endpoint)
        run.push("it", [0, 9, 0])  # before the first command
        run.resume()
        driver.sees(lambda sensors: sensors.time > 0.1)
        run.reset()
        driver.sees(lambda sensors: sensors.episode == 1 and sensors.time > 0)
        run.pause()
        start = run.frame().health.ticks * 0.004
        hand, probe = run.grab("sled", link="hand"), run.probe([0.8, 0, 0.02])
        run.gantry(0.1, duration=2.0)
        run.start_fault("command-loss", duration=0.1)
        run.start_fault("motor-weak", joints="yaw", strength=0.5, duration=0.1)
        gusts = run.start_fault("push", magnitude=5.0, duration=0.05, mean_interval=0.05)
        run.remote({"lx": 1.0})
        run.resume()
        for turn in range(10**6):
            hand.move([0.3, 0.1 * math.sin(0.1 * turn), 0.3], [1, 0, 0, 0.1], velocity=[0.1, 0, 0])
            probe.move([0.6 + 0.05 * math.cos(0.1 * turn), 0, 0.02])
            if hand.reaction().time > 2.2 + start:
                break
        run.stop_fault(gusts)
        probe.release()
        run.push("it", [3, 0, 0], torque=[0, 0, 0.5])
        run.pause()
        stepped(run, 30)
        report = server.stop()
    assert report["passed"], report["failures"]
    for begin in (None, report["sim_time"] - 1.1):
        again = replayed(file, begin)
        assert again.difference is None and again.backend.sim.state_hash == report["state_hash"]
    assert 0 < again.steps < again.tick
    recorded = read(file).interactions
    assert {each["type"] for each in recorded} == report["interactions"].keys()
    assert recorded[0] == {"type": "push", "model": "it", "force": [0, 9, 0], "time": 0.0} | {
        key: recorded[0][key] for key in ("torque", "duration") if key in recorded[0]
    }


def test_a_run_that_ends_right_after_a_reset_replays_to_its_start(tmp_path):
    with served(brick_scene(tmp_path), record=tmp_path / "run.mcap", paused=True) as server:
        run, untouched = server.attach(), server.backend.sim.state_hash
        run.push("it", [20, 0, 0])
        stepped(run, 10)
        run.reset()
        assert server.stop()["state_hash"] == untouched
    assert replayed(tmp_path / "run.mcap").backend.sim.state_hash == untouched


BAD = [
    (lambda run: run.push("ti", [1, 0, 0]), "the nearest is 'it'"),
    (lambda run: run.push("it", [1, 0]), "length 3"),
    (lambda run: run.push("it", [math.nan, 0, 0]), "force"),
    (lambda run: run.push("it", [1, 0, 0], link="lid"), "no link 'lid'"),
    (lambda run: run.push("it", [1, 0, 0], duration=0), "duration"),
    (lambda run: run.push("it", object()), "no value"),
    (lambda run: run.push("x" * 20_000), "16 KiB"),
    (lambda run: run.grab("it", link="lid"), "no link 'lid'"),
    (lambda run: run.grab("it", stiffness=-1), "stiffness"),
    (lambda run: run.probe([0, 0, math.inf]), "position"),
    (lambda run: run.gantry(0.1), "no robot with a gantry"),
    (lambda run: run.start_fault("gremlin"), "gremlin"),
    (lambda run: run.start_fault("payload", object="it", mas=1), "mass"),
    (lambda run: run.start_fault("friction", friction=1, self=1), "self"),
    (lambda run: run.stop_fault(3), "no fault has the number 3"),
    (lambda run: run.remote({"lx": 0.5}), "no robot"),
    (lambda run: run.stop("it"), "no robot 'it'"),
    (lambda run: run.set_speed(0), "speed"),
    (lambda run: run.step(0), "ticks"),
]


def test_bad_requests_are_refused_and_change_nothing(tmp_path):
    with served(brick_scene(tmp_path), paused=True) as server:
        run = server.attach()
        for call, cause in BAD:
            with pytest.raises(UsageError, match=cause):
                call(run)
        assert not server.loop.statistics.interactions
        hands = [run.grab("it") for _ in range(8)]
        with pytest.raises(UsageError, match="8 hands"):
            run.probe([0, 0, 1])
        hands[0].move([0, 0, 1], [0, 0, 0, 0])
        run.frame()
        with pytest.raises(UsageError, match="orientation cannot be zero"):
            hands[0].move([0, 0, 1])
        for _ in range(32):
            run.push("it", [0, 0, 1])
        with pytest.raises(UsageError, match="32 pushes"):
            run.push("it", [0, 0, 1])


def test_bad_packets_get_errors(tmp_path):
    with served(brick_scene(tmp_path)) as server:
        peer, owner = server.raw(), server.attach()
        owner.grab("it")

        def code(*frames):
            peer.socket.send_multipart(
                [each if type(each) is bytes else msgpack.packb(each) for each in frames]
            )
            return peer.expect("error")["code"]

        assert code({"type": "pause"}) == "no-hello"
        assert code({"type": "hello", "protocol": 9}) == "protocol"
        peer.send("hello", protocol=1)
        assert code(b"\xc1") == code({"type": "command", "seq": 0}) == code(b"a", b"b") == "malformed"
        assert code({"type": "push", "model": "it", "force": [math.nan, 0, 0]}) == "malformed"
        assert (
            code(b"\x82\xa4type\xabstart-fault\xa5fault\x81\xa1a" + b"\x91" * 15_000 + b"\0") == "malformed"
        )
        assert code(bytes(100_000)) == "too-large"
        assert code({"type": "move", "position": [0, 0, 9], "hand": 0}) == "no-hand"  # that is another's
        assert code({"type": "fetch", "file": 99}) == "invalid"
        for strange in (msgpack.ExtType(3, b""), b"\xff", {1: 2}, {(1, 2): 3}, msgpack.Timestamp(1)):
            assert (
                code({"type": "start-fault", "id": 1, "fault": {"kind": "push", "link": strange}})
                == "invalid"
            )
        assert server.stop()["interactions"] == {"grab": 1}


class SlowPort:
    """A flood without end, each of whose packets takes 50 µs."""

    endpoint, time, reads = "", 0.0, 0

    def now(self):
        return self.time

    def readable(self):
        return True

    def receive(self):
        self.time, self.reads = self.time + 50e-6, self.reads + 1


def test_a_flood_gets_a_fifth_of_the_time_and_stops_at_the_deadline():
    port = SlowPort()
    files = embedded.Files()
    channel = Channel(port, FakeBackend(), port, files, None, interactive=False, lockstep=False)
    for tick in range(1, 1001):
        port.time = tick * 0.001
        channel.serve(math.inf)
        assert port.time < tick * 0.001 + 400e-6
    assert port.reads * 50e-6 == pytest.approx(0.2, rel=0.02)
    port.time, port.reads = 5.0, 0
    channel.serve(until=5.0)
    assert port.reads == 1


def test_peers_that_flood_and_never_read_keep_nobody_out(tmp_path):
    with served(brick_scene(tmp_path)) as server:
        flooder = server.raw(rcvhwm=1)
        flooder.send("hello", protocol=1)
        for _ in range(900):
            flooder.socket.send(msgpack.packb({"type": "look"}), zmq.NOBLOCK)
        run = server.attach()
        ticks = run.frame().health.ticks
        wait_until(lambda: run.frame().health.ticks > ticks + 100)


def test_the_channel_admits_only_allowed_keys(tmp_path):
    robot, friend, stranger = (keys.make_keys(tmp_path / name) for name in ("robot", "friend", "stranger"))
    access = keys.Access(keys.read_secret(robot[1]), keys.read_allowed([friend[0]]))
    with served(wheel_scene(tmp_path), access=access) as server:
        assert server.attach(key=friend[1], robot_key=robot[0]).frame().robots["wheel"].mode == "waiting"
        with pytest.raises(UsageError, match="does not allow this key"):
            attach(server.channel.endpoint, timeout=PATIENCE, key=stranger[1], robot_key=robot[0])
        with pytest.raises(rtsim.Error, match=r"needs keys|no run answers"):
            attach(server.channel.endpoint, timeout=0.3)


@pytest.mark.parametrize("target", ["robot", "channel"])
def test_what_a_web_page_posts_is_not_taken_for_packets(target):
    """To ZeroMQ's oldest protocol, the P of POST is the length of a name, after which come the frames."""
    bodies = [msgpack.packb(each) for each in ({"type": "hello", "protocol": 1}, {"type": "stop"})]
    request = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".ljust(1 + ord("P"))
    request += b"".join(bytes([len(body) + 1, 0]) + body for body in bodies)
    with served(FakeBackend(FakeRobot(simulated=False))) as server:
        port = int((server.endpoint if target == "robot" else server.channel.endpoint).rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as browser:
            browser.sendall(request)
            with contextlib.suppress(ConnectionResetError):
                while answer := browser.recv(1000):
                    assert b"type" not in answer
        assert server.attach().frame().robots["bot"].mode == "waiting"
