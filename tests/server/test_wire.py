"""The protocol, as a raw pyzmq and msgpack controller sees it."""

import math
import threading

import msgpack
import pytest
import zmq
from wire_support import DT, FakeBackend, FakeRobot, pack, serving, unpack, untimed_failures, wait_until

from rtsim.base.errors import UsageError
from rtsim.server.port import Port


def command(seq=1, **keys):
    return [msgpack.packb({"type": "command", "seq": seq, **keys})]


def active_in_lockstep(run):
    """A controller that has answered packet 0 with a torque, and has read packet 1."""
    peer = run.peer()
    peer.hello()
    peer.send("command", seq=peer.expect("sensor")["seq"], tau=pack(1, 2))
    assert peer.expect("sensor")["seq"] == 1
    return peer


def test_handshake_describes_the_robot_and_the_first_packet_is_waiting():
    with serving(lockstep=True) as run:
        peer = run.peer()
        peer.send("hello", protocol=1, name="me", period=0.02, unknown={"keys": ["are ignored"]})
        assert peer.receive() == {
            "type": "robot",
            "protocol": 1,
            "name": "bot",
            "simulated": True,
            "dt": DT,
            "period": 0.02,
            "joints": ["j0", "j1"],
            "imus": ["imu"],
            "force_sensors": ["left", "right"],
            "axes": [],
            "buttons": [],
            "lower": pack(-1, -1),
            "upper": pack(2, 2),
            "effort": pack(50, 50),
            "ping": True,
            "sensors": [
                {"name": "imu", "kind": "imu", "first": 0, "size": 10},
                {"name": "left", "kind": "force_sensor", "first": 10, "size": 6},
                {"name": "right", "kind": "force_sensor", "first": 16, "size": 6},
            ],
        }
        assert peer.receive() == {
            "type": "sensor",
            "seq": 0,
            "time": 0.0,
            "episode": 0,
            "mode": "waiting",
            "reason": "",
            "ack": -1,
            "buttons": 0,
            "q": pack(0, 0),
            "dq": pack(0, 0),
            "tau": pack(0, 0),
            "imu": pack(*range(10)),
            "wrench": pack(*range(12)),
            "axes": b"",
            "sensors": pack(*range(10), *range(12)),
        }


def test_each_of_100_lockstep_starts_gets_seq_0():
    for _ in range(100):
        with serving(lockstep=True) as run:
            peer = run.peer()
            peer.hello()
            assert peer.receive()["seq"] == 0
            peer.send("bye")


@pytest.mark.parametrize("period_ticks", [1, 20])
def test_an_answer_acts_on_the_next_step_and_holds(period_ticks):
    with serving(lockstep=True, duration=0.1) as run:
        peer = run.peer()
        peer.hello(period=period_ticks * DT)
        for seq in range(0, 100, period_ticks):
            sensor = peer.receive()
            assert (sensor["seq"], sensor["time"]) == (seq, seq * DT)
            if seq:
                assert (sensor["mode"], sensor["ack"]) == ("active", seq - period_ticks)
                assert unpack(sensor["tau"]) == [seq - period_ticks, 1]
            peer.send("command", seq=seq, tau=pack(seq, 1))
        assert peer.receive() == {"type": "bye"}
        report = run.join()
    assert (report["passed"], report["end_reason"], report["ticks"]) == (True, "duration", 100)
    assert report["commands"] == {"received": 100 // period_ticks, "rejected": 0, "late": 0}


def test_the_last_answer_counts_though_a_bye_follows_it():
    with serving(lockstep=True, duration=0.02) as run:
        peer = run.peer()
        peer.hello(period=0.02)
        peer.send("command", seq=peer.receive()["seq"], tau=pack(1, 1))
        peer.send("bye")
        assert run.join()["passed"]
        assert run.backend.robots[0].readings.dq[0] == pytest.approx(0.02)


BAD_PACKETS = {
    "short array": (command(tau=pack(1)), "invalid"),
    "empty array": (command(tau=b""), "invalid"),
    "odd bytes": (command(tau=bytes(17)), "invalid"),
    "nan": (command(dq=pack(0, math.nan)), "invalid"),
    "infinity": (command(tau=pack(-math.inf, 0)), "invalid"),
    "negative kp": (command(q=pack(0, 0), kp=pack(1, -1)), "invalid"),
    "negative kd": (command(kd=pack(-1e-9, 0)), "invalid"),
    "kp without q": (command(kp=pack(1, 1)), "invalid"),
    "not yet sent": (command(seq=2), "unsent"),
    "negative seq": (command(seq=-1), "unsent"),
    "huge seq": (command(seq=2**64 - 1), "unsent"),
    "list for array": (command(tau=[1.0, 2.0]), "malformed"),
    "no seq": ([msgpack.packb({"type": "command"})], "malformed"),
    "unknown type": ([msgpack.packb({"type": "x" * 9000})], "malformed"),
    "not a map": ([msgpack.packb([1, 2])], "malformed"),
    "empty": ([b""], "malformed"),
    "garbage": ([b"\xc1\xff\x00"], "malformed"),
    "deep": ([b"\x81\xa1x" + b"\x91" * 500_000 + b"\x00"], "malformed"),
    "two frames": (command() * 2, "malformed"),
    "many frames": (command() * 100, "malformed"),
    "over 1 MiB": (command(padding=bytes(1 << 20)), "too-large"),
}


@pytest.mark.parametrize(("frames", "code"), BAD_PACKETS.values(), ids=BAD_PACKETS)
def test_a_rejected_packet_is_counted_changes_nothing_and_releases_the_tick(frames, code):
    with serving(lockstep=True) as run:
        peer = active_in_lockstep(run)
        peer.socket.send_multipart(frames)
        error, sensor = peer.receive(), peer.receive()
        assert (error["type"], error["code"]) == ("error", code)
        assert 0 < len(error["message"]) < 300
        assert (sensor["seq"], sensor["ack"], unpack(sensor["tau"])) == (2, 0, [1, 2])
        peer.send("command", seq=2, padding=bytes(1_000_000))
        assert peer.receive()["ack"] == 2
        assert run.stop()["commands"] == {"received": 2, "rejected": 1, "late": 0}


def test_an_answer_older_than_the_last_is_rejected():
    with serving(lockstep=True) as run:
        peer = active_in_lockstep(run)
        peer.send("command", seq=1)
        peer.expect("sensor")
        peer.send("command", seq=0)
        assert peer.receive()["code"] == "stale"


def test_a_second_answer_to_one_packet_does_not_release_another_tick():
    with serving(lockstep=True) as run:
        peer = active_in_lockstep(run)
        peer.send("command", seq=0)
        peer.send("ping", id=7)
        assert peer.receive() == {"type": "pong", "id": 7, "seq": 1}


def test_a_stranger_can_neither_drive_nor_release_nor_end_the_run():
    with serving(lockstep=True) as run:
        peer, stranger = active_in_lockstep(run), run.peer()
        stranger.send("bye")
        stranger.send("command", seq=1, tau=pack(9, 9))
        assert stranger.receive()["code"] == "not-in-control"
        assert stranger.hello()["code"] == "busy"
        stranger.close()
        peer.send("command", seq=1, tau=pack(3, 4))
        assert unpack(peer.expect("sensor", seq=2)["tau"]) == [3, 4]
        assert run.stop()["commands"]["rejected"] == 1


def test_rejected_answers_trip_the_watchdog_and_only_hello_with_a_command_rearms():
    with serving(FakeBackend(FakeRobot(watchdog=0.005, safe_kp=7.0)), lockstep=True) as run:
        peer = active_in_lockstep(run)
        for seq in range(2, 7):
            peer.socket.send(b"junk")
            sensor = peer.expect("sensor", seq=seq)
            assert sensor["mode"] == ("safe" if seq == 6 else "active")
            if seq == 5:
                held = unpack(sensor["q"])
        assert (sensor["reason"], sensor["ack"]) == ("watchdog", -1)
        assert run.backend.robots[0].command.tolist() == [[0, 0], held, [0, 0], [7, 7], [3, 3]]

        peer.send("command", seq=6)
        assert peer.receive()["code"] == "not-in-control"
        assert peer.receive()["mode"] == "safe"
        peer.hello()
        peer.socket.send(b"junk")
        assert peer.expect("sensor")["mode"] == "safe"
        peer.send("command", seq=0)
        assert peer.expect("error")["code"] == "stale"
        peer.send("command", seq=peer.expect("sensor")["seq"])
        assert peer.expect("sensor").items() >= {"mode": "active", "reason": ""}.items()
        report = run.stop()
    assert (report["watchdog_trips"], report["passed"]) == (1, False)


@pytest.mark.parametrize("period", [0.0015, 0.0001, 0, -0.02, math.nan, math.inf, 1e308, 0.1, 5])
def test_a_bad_period_is_refused_and_claims_nothing(period):
    with serving(FakeBackend(FakeRobot(watchdog=0.1)), lockstep=True) as run:
        assert run.peer().hello(period=period)["code"] == "period"
        assert run.peer().hello(period=0.099)["type"] == "robot"


def test_another_protocol_is_refused():
    with serving() as run:
        assert run.peer().hello(protocol=2)["code"] == "protocol"


@pytest.mark.parametrize("duration", [None, 5.0])
@pytest.mark.parametrize("leaving", ["bye", "disconnected"])
def test_the_controller_leaving_ends_a_lockstep_run(leaving, duration):
    with serving(lockstep=True, duration=duration) as run:
        peer = active_in_lockstep(run)
        peer.send("bye") if leaving == "bye" else peer.close()
        report = run.join()
    assert (report["end_reason"], report["ticks"]) == (leaving, 1)
    assert report["passed"] == (leaving == "bye" and duration is None)


def test_packets_flow_while_the_scene_stands_still():
    with serving() as run:
        peer = run.peer()
        peer.hello()
        peer.socket.send(b"junk")
        sensors = [peer.expect("sensor") for _ in range(20)]
        assert [each["seq"] - sensors[0]["seq"] for each in sensors] == list(range(20))
        assert {(each["time"], each["mode"]) for each in sensors} == {(0.0, "waiting")}
        report = run.stop()
    assert (run.backend.steps, report["ticks"], report["commands"]["rejected"]) == (0, 0, 0)


def test_bye_latches_safe_mode_and_frees_the_robot():
    with serving() as run:
        first, second = run.peer(), run.peer()
        first.hello()
        first.drive_until("active")
        assert second.hello()["code"] == "busy"
        first.send("bye")
        assert first.expect("sensor", mode="safe")["reason"] == "bye"
        assert second.hello()["type"] == "robot"
        assert second.expect("sensor")["mode"] == "safe"
        second.drive_until("active")
        second.send("bye")  # one that only stops answering has hung
        second.expect("sensor", mode="safe")
        assert run.stop()["passed"]


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
@pytest.mark.parametrize("options", [{}, {"routing_id": b"fixed"}])
def test_a_lost_connection_frees_the_robot_before_the_watchdog(transport, options, tmp_path):
    endpoint = "tcp://127.0.0.1:*" if transport == "tcp" else f"ipc://{tmp_path}/s"
    with serving(endpoint=endpoint) as run:
        for _ in range(3):
            peer = run.peer(**options)
            assert peer.hello()["type"] == "robot"
            peer.drive_until("active")
            peer.close()
            wait_until(lambda: run.loop.sessions[0].departure == "disconnected")
            steps = run.backend.steps
            wait_until(lambda: run.backend.steps > steps + 50)  # noqa: B023


def test_a_controller_that_timed_out_is_replaced():
    with serving(FakeBackend(FakeRobot(watchdog=0.5))) as run:
        first = run.peer()
        first.hello()
        first.drive_until("active")
        first.expect("sensor", mode="safe", reason="watchdog")
        assert run.peer().hello()["type"] == "robot"
        first.expect("error", code="replaced")


def test_time_starts_when_every_robot_has_had_a_command():
    backend = FakeBackend(FakeRobot("a"), FakeRobot("b", joints=0))
    with serving(backend) as run:
        a, b = run.peer(0), run.peer(1)
        a.hello()
        start = a.drive_until("active")["seq"]
        assert a.expect("sensor", seq=start + 30)["time"] == 0
        assert b.hello()["name"] == "b"
        assert b.drive_until("active")["time"] > 0
        report = run.stop()
    assert list(report["robots"]) == ["a", "b"]
    assert report["commands"]["late"] == sum(each["commands"]["late"] for each in report["robots"].values())


def test_two_robots_in_lockstep_with_their_own_periods():
    with serving(FakeBackend(FakeRobot("a"), FakeRobot("b")), lockstep=True, duration=0.02) as run:
        a, b = run.peer(0), run.peer(1)
        b.hello(period=0.005)
        a.hello()
        for seq in range(20):
            for peer in (b, a) if seq % 5 == 0 else (a,):
                assert peer.receive()["seq"] == seq
                peer.send("command", seq=seq)
        report = run.join()
    assert [each["commands"]["received"] for each in report["robots"].values()] == [20, 4]
    assert report["round_trip_us"]["p50"] > 0


@pytest.mark.parametrize("junk", [b"junk", msgpack.packb({"x": [None] * 1_000_000})], ids=["small", "large"])
def test_a_flood_and_a_peer_that_never_reads_stop_neither_loop_nor_controller(junk):
    with serving(duration=0.5) as run:
        peer, flooder = run.peer(), run.peer(linger=0, sndtimeo=10, sndhwm=10, rcvhwm=1)

        def flood():
            while run.report is None:
                try:
                    flooder.socket.send(junk)
                except zmq.Again:
                    continue

        thread = threading.Thread(target=flood)
        thread.start()
        try:
            peer.hello()
            acks = set()
            while (packet := peer.expect("sensor", "bye"))["type"] == "sensor":
                acks.add(packet["ack"])
                peer.send("command", seq=packet["seq"])
        finally:
            report = run.stop()
            thread.join()
    assert (report["ticks"], untimed_failures(report)) == (500, [])
    assert report["commands"]["rejected"] > 0
    assert len(acks) > 1


def test_an_address_in_use_is_refused_and_left_alone(tmp_path):
    for endpoint in ("tcp://127.0.0.1:*", f"ipc://{tmp_path}/s"):
        with serving(endpoint=endpoint) as run:
            with pytest.raises(UsageError, match="in use"):
                Port(run.endpoint)
            assert run.peer().hello()["type"] == "robot"
    assert not list(tmp_path.iterdir())


def test_an_ipc_address_never_replaces_a_file(tmp_path):
    (tmp_path / "notes").write_text("precious")
    with pytest.raises(UsageError, match="not a socket"):
        Port(f"ipc://{tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "precious"
