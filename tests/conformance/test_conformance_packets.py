"""One suite for the packets. A controller must not be able to tell a bridge from the simulator by them."""

import math
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
from hardware_support import IMU, WheelBoard, bridge, install_plugin, started, write_robot
from wire_support import PEERS, Peer, pack, unpack

import rtsim
from rtsim.protocol import operator

WATCHDOG = 1.0  # long enough for a busy machine
KEYS = f"watchdog = {WATCHDOG}", "safe_kd = 0.5"


@pytest.fixture(scope="module", params=["simulator", "udp-wheel"])
def served(request, tmp_path_factory):
    kind, folder = request.param, tmp_path_factory.mktemp("robot")
    with ExitStack() as stack:
        if kind == "simulator":
            joints, imus = ["b", "a"], ["chest"]
            scene, endpoint = write_robot(folder, joints, *KEYS, IMU), f"ipc://{folder}/s"
            server = stack.enter_context(started(folder, "run", "run", scene, "--endpoint", endpoint))
        else:
            joints, imus, wire = ["axle"], [], ["--interface", stack.enter_context(WheelBoard()).interface]
            scene, plugin = write_robot(folder, joints, *KEYS, effort=2.5), install_plugin(folder)
            server = stack.enter_context(bridge(folder, kind, *wire, "--scene", scene, PYTHONPATH=plugin))
            endpoint = server.endpoint
        # What can be seen only once is noted here, so that the tests can run in any order.
        with closing(Peer(endpoint)) as peer:
            peer.hello()
            waiting = [peer.expect("sensor") for _ in range(5)]
        yield SimpleNamespace(kind=kind, endpoint=endpoint, joints=joints, imus=imus, waiting=waiting)

        with closing(Peer(endpoint)) as peer:
            admit(peer)
            server.process.terminate()
            peer.expect("bye")
        assert server.finish()["end_reason"] == "interrupted"


def admit(peer):
    while (answer := peer.hello())["type"] == "error":  # until the server has seen the last peer leave
        assert answer["code"] == "busy"
    return answer


@pytest.fixture(params=PEERS)
def wire(request):
    return request.param


@pytest.fixture
def peer(served, wire):
    operator.rearm(served.endpoint)
    with closing(PEERS[wire](served.endpoint)) as peer:
        peer.robot = admit(peer)
        peer.all = lambda value: pack(*[value] * len(served.joints))
        yield peer
        peer.send("bye")
        peer.send("ping", id=1)
        peer.expect("pong")


def newest(peer):
    sensor = peer.expect("sensor")
    while peer.socket.poll(0):
        sensor = peer.expect("sensor")
    return sensor


def test_the_robot_packet_describes_the_scenes_robot(served, peer):
    robot, count = peer.robot, len(served.joints)
    assert (robot["protocol"], robot["name"], robot["simulated"]) == (1, "bot", served.kind == "simulator")
    assert (robot["joints"], robot["imus"], robot["force_sensors"]) == (served.joints, served.imus, [])
    assert (unpack(robot["lower"]), unpack(robot["upper"])) == ([-2.0] * count, [3.0] * count)
    assert unpack(robot["effort"]) == [50.0 if served.kind == "simulator" else 2.5] * count
    assert robot["period"] == robot["dt"] > 0

    sensor = peer.expect("sensor")
    sizes = {"q": count, "dq": count, "tau": count, "imu": 10 * len(served.imus), "wrench": 0}
    for key, size in (sizes | {"axes": len(robot["axes"])}).items():
        assert len(unpack(sensor[key])) == size and np.isfinite(unpack(sensor[key])).all()
    assert (sensor["buttons"], sensor["episode"]) == (0, 0)
    if served.imus:
        assert unpack(sensor["imu"]) == pytest.approx([1, 0, 0, 0, 0, 0, 0, 0, 0, 9.81], abs=1e-5)


def test_until_the_first_command_packets_flow_and_nothing_moves(served):
    for before, sensor in zip(served.waiting, served.waiting[1:], strict=False):
        assert (sensor["mode"], sensor["reason"], sensor["time"], sensor["ack"]) == ("waiting", "", 0, -1)
        assert sensor["seq"] > before["seq"]
        assert not any(unpack(sensor["q"]) + unpack(sensor["dq"]) + unpack(sensor["tau"]))


def test_each_joint_goes_to_its_own_target_and_a_torque_shifts_it(served, peer):
    count = len(served.joints)
    target, tau = np.linspace(0.1, -0.1, count), np.linspace(-0.5, 1.0, count)
    gains = {"kp": peer.all(20.0), "kd": peer.all(2.5)}
    first = peer.drive_until("active", q=pack(*target), tau=pack(*tau), **gains)
    answered = first["seq"] - 1
    while True:
        sensor = newest(peer)
        assert sensor["mode"] == "active" and 0 <= sensor["ack"] <= answered
        assert sensor["time"] - first["time"] == pytest.approx(
            (sensor["seq"] - first["seq"]) * peer.robot["dt"]
        )
        assert sensor["time"] - first["time"] < 20
        at_rest = np.abs(unpack(sensor["dq"])).max() < 0.05
        if at_rest and np.allclose(unpack(sensor["q"]), target + tau / 20, atol=0.004):
            break
        peer.send("command", seq=(answered := sensor["seq"]), q=pack(*target), tau=pack(*tau), **gains)


def test_a_bad_packet_gets_its_error_and_changes_nothing(peer):
    sensor = peer.expect("sensor")
    seq = sensor["seq"]
    for code, keys in [
        ("invalid", {"seq": seq, "tau": peer.all(0.0) + pack(0.0)}),
        ("invalid", {"seq": seq, "tau": peer.all(math.nan)}),
        ("invalid", {"seq": seq, "kd": peer.all(-1.0)}),
        ("invalid", {"seq": seq, "kp": peer.all(1.0)}),
        ("unsent", {"seq": seq + 10**9}),
        ("malformed", {"seq": "one"}),
    ]:
        peer.send("command", **keys)
        assert peer.expect("error")["code"] == code
    after = peer.expect("sensor")
    assert (after["mode"], after["ack"]) == (sensor["mode"], -1)


def test_one_controller_drives_at_a_time(served, peer):
    sensor = peer.drive_until("active", kd=peer.all(0.5))
    with closing(Peer(served.endpoint)) as other:
        assert other.hello()["code"] == "busy"
        other.send("command", seq=sensor["seq"], tau=peer.all(1.0))
        assert other.expect("error")["code"] == "not-in-control"


def test_a_period_is_kept_or_refused(peer):
    dt = peer.robot["dt"]
    assert peer.hello(period=1.5 * dt)["code"] == "period"
    assert peer.hello(period=2 * WATCHDOG)["code"] == "period"
    assert peer.hello(protocol=2)["code"] == "protocol"
    assert peer.hello(period=3 * dt)["period"] == pytest.approx(3 * dt)
    peer.expect("sensor")  # in memory, this one may be from before the hello
    seqs = [peer.expect("sensor")["seq"] for _ in range(8)]
    while np.diff(seqs).min() > 3 and len(seqs) < 500:  # a bridge on a busy machine skips cycles
        seqs.append(peer.expect("sensor")["seq"])
    assert np.diff(seqs).min() == 3


def test_silence_ends_in_safe_mode_and_no_mere_command_ends_that(served, peer):
    peer.drive_until("active", kd=peer.all(0.5))
    last = newest(peer)
    peer.send("command", seq=last["seq"], kd=peer.all(0.5))
    safe = peer.expect("sensor", mode="safe")
    assert (safe["reason"], safe["ack"]) == ("watchdog", -1)
    assert safe["time"] - last["time"] >= WATCHDOG - 1e-9
    peer.send("command", seq=safe["seq"], kd=peer.all(0.5))
    assert peer.expect("error")["code"] == ("not-in-control" if served.kind == "simulator" else "latched")


@pytest.mark.parametrize("reason", ["bye", "stop"])
def test_a_bye_or_a_stop_ends_in_safe_mode(served, peer, reason):
    peer.drive_until("active", kd=peer.all(0.5))
    peer.send("bye") if reason == "bye" else operator.stop(served.endpoint)
    assert peer.expect("sensor", mode="safe")["reason"] == reason


def test_the_python_client_drives_it(served, wire):
    operator.rearm(served.endpoint)
    with rtsim.connect(served.endpoint, period=0.04, transport=wire) as robot:
        for sensors in robot:
            if sensors.mode == "active":
                break
            robot.send(q=sensors.q, kp=1.0, kd=0.5)
        assert list(robot.joints) == served.joints and sensors.ack >= 0 and robot.transport == wire
        operator.stop(served.endpoint)  # so that the next test's re-arm cannot overtake the bye
