"""`rtsim.connect`, against the real server and a fake back end."""

import math
import subprocess
import sys
import threading

import numpy as np
import pytest
import zmq
from wire_support import DT, FakeBackend, FakeRobot, server, serving, wait_until

import rtsim
from rtsim.protocol.endpoints import choose_endpoint


def drive_until_active(robot):
    for sensors in robot:
        if sensors.mode == "active":
            return sensors
        robot.send(tau=1.0)
    raise AssertionError("the robot said bye")


def drop_without_bye(run):
    run.loop.sessions[0].say_bye = lambda: None


def test_the_client_loads_neither_numba_nor_the_simulator():
    code = "import rtsim, sys; rtsim.connect; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rtsim.protocol.client" in modules
    assert not [name for name in modules if name.startswith(("numba", "rtsim.sim", "rtsim.kernels", "scipy"))]


@pytest.mark.usefixtures("both_wires")
def test_a_whole_lockstep_run(monkeypatch):
    with serving(lockstep=True, duration=0.1) as run:
        monkeypatch.setenv("RTSIM_ENDPOINT", run.endpoint)
        with rtsim.connect(period=0.02) as robot:
            assert (robot.name, robot.simulated, robot.dt, robot.period) == ("bot", True, DT, 0.02)
            assert (robot.joints, robot.imus, robot.axes, robot.buttons) == (["j0", "j1"], ["imu"], [], [])
            assert np.array_equal([robot.lower, robot.upper, robot.effort], [[-1, -1], [2, 2], [50, 50]])
            seen = []
            for sensors in robot:
                seen.append(sensors)
                robot.send(q=[1, 2], kp=10, kd=np.array([0.5, 0, 0.25])[::2])
        assert run.join()["passed"]
    assert [sensors.seq for sensors in seen] == [0, 20, 40, 60, 80]
    assert (seen[0].imu.shape, seen[0].wrench.shape, seen[0].q.tolist()) == ((1, 10), (2, 6), [0, 0])
    assert seen[0].q.flags.writeable
    assert run.backend.robots[0].command.tolist() == [[0, 0], [1, 2], [0, 0], [10, 10], [0.5, 0.25]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kp": 1}, "without q"),
        ({"q": [0, math.nan]}, "NaN"),
        ({"tau": math.inf}, "infinity"),
        ({"tau": [1]}, "2 joints"),
        ({"dq": [[1, 2]]}, "2 joints"),
        ({"kd": -1}, "negative"),
        ({"q": 0, "kp": [1, -1]}, "negative"),
        ({"q": "up"}, "numbers"),
    ],
)
def test_send_refuses_a_bad_command(arguments, message):
    with serving(lockstep=True) as run, rtsim.connect(run.endpoint) as robot:
        next(robot)
        with pytest.raises(rtsim.Error, match=message):
            robot.send(**arguments)


def test_send_needs_a_packet_to_answer_and_an_open_connection():
    with serving(lockstep=True) as run:
        with rtsim.connect(run.endpoint) as robot, pytest.raises(rtsim.Error, match="read one"):
            robot.send(tau=0)
        with pytest.raises(rtsim.Error, match="closed"):
            robot.send(tau=0)
        assert run.join()["end_reason"] == "bye"


@pytest.mark.usefixtures("both_wires")
def test_a_refused_hello_raises():
    with serving(lockstep=True) as run:
        with pytest.raises(rtsim.Error, match="multiple of dt"):
            rtsim.connect(run.endpoint, period=0.0015)
        with rtsim.connect(run.endpoint), pytest.raises(rtsim.Error, match="busy"):
            rtsim.connect(run.endpoint)


@pytest.mark.parametrize("endpoint", ["", "7450", "tcp://127.0.0.1", "tcp://127.0.0.1:99999", "udp://x:1"])
def test_a_bad_endpoint_is_refused(endpoint):
    with pytest.raises(rtsim.Error, match="neither"):
        choose_endpoint(endpoint)


def test_the_endpoint_comes_from_the_argument_then_the_environment(monkeypatch):
    monkeypatch.delenv("RTSIM_ENDPOINT", raising=False)
    assert choose_endpoint(None) == "tcp://127.0.0.1:7450"
    monkeypatch.setenv("RTSIM_ENDPOINT", "ipc://a")
    assert (choose_endpoint(None), choose_endpoint("tcp://localhost:1")) == ("ipc://a", "tcp://127.0.0.1:1")


def test_connect_gives_up_after_its_timeout(tmp_path):
    with pytest.raises(rtsim.Error, match="does not answer"):
        rtsim.connect(f"ipc://{tmp_path}/s", timeout=0.2)


@pytest.mark.usefixtures("both_wires")
def test_the_controller_may_start_first(tmp_path, monkeypatch):
    endpoint, seen, tried, connect = f"ipc://{tmp_path}/s", [], [], zmq.Socket.connect
    monkeypatch.setattr(zmq.Socket, "connect", lambda self, to: (connect(self, to), tried.append(to))[0])

    def control():
        with rtsim.connect(endpoint, timeout=30) as robot:
            seen.append(next(robot).seq)

    thread = threading.Thread(target=control)
    thread.start()
    wait_until(lambda: endpoint in tried)
    with serving(endpoint=endpoint, lockstep=True):
        thread.join()
    assert seen == [0]


@pytest.mark.parametrize(("ticks", "speed"), [(500, 1), (30_000, 100)])
@pytest.mark.usefixtures("both_wires")
def test_the_next_packet_after_a_sleep_is_the_newest(ticks, speed):
    # 30,000 packets of this size overflow every queue and kernel buffer on the way.
    backend = FakeBackend(FakeRobot(joints=30))
    with serving(backend, speed=speed) as run, rtsim.connect(run.endpoint) as robot:
        drive_until_active(robot)
        wait_until(lambda: backend.steps > ticks)
        steps = backend.steps
        assert round(next(robot).time / DT) >= steps - 1


@pytest.mark.usefixtures("both_wires")
def test_a_silent_but_living_robot_is_waited_for():
    with serving(FakeBackend(FakeRobot("a"), FakeRobot("b")), lockstep=True) as run:
        other = run.peer(1)
        other.hello()
        late = threading.Timer(3.0, other.send, ["command"], {"seq": 0})
        with rtsim.connect(run.endpoint, timeout=2.0) as robot:
            next(robot)
            robot.send(tau=0)
            late.start()
            assert next(robot).seq == 1
        late.join()


@pytest.mark.usefixtures("both_wires")
def test_a_robot_that_dies_raises():
    with serving(lockstep=True) as run:
        drop_without_bye(run)
        robot = rtsim.connect(run.endpoint, timeout=1.5)
        next(robot)
    with robot, pytest.raises(rtsim.Error, match="without a bye"):
        next(robot)


@pytest.mark.usefixtures("both_wires")
def test_the_client_never_rearms_after_a_watchdog_trip(caplog):
    with serving(FakeBackend(FakeRobot(watchdog=0.5))) as run, rtsim.connect(run.endpoint) as robot:
        drive_until_active(robot)
        wait_until(lambda: run.loop.sessions[0].mode == "safe")
        while next(robot).mode != "safe":
            pass
        while not caplog.messages:
            robot.send(tau=1.0)
            assert next(robot).reason == "watchdog"
        assert "only a new hello" in caplog.text


@pytest.mark.parametrize("successor", ["fresh", "safe", "different"])
@pytest.mark.usefixtures("both_wires")
def test_after_a_lost_connection_only_the_same_robot_started_afresh_is_resumed(successor, tmp_path):
    endpoint = f"ipc://{tmp_path}/s"
    with serving(endpoint=endpoint, lockstep=True) as run:
        drop_without_bye(run)
        robot = rtsim.connect(endpoint, timeout=30)
        drive_until_active(robot)
    backend = FakeBackend(FakeRobot(joints=3 if successor == "different" else 2))
    with server(backend, endpoint=endpoint) as run, robot:
        run.start()
        if successor == "safe":
            with rtsim.connect(endpoint) as other:
                drive_until_active(other)
            wait_until(lambda: run.loop.sessions[0].mode == "safe")
        if successor == "fresh":
            assert drive_until_active(robot).episode == 1
        else:
            with pytest.raises(rtsim.Error, match="was lost"):
                next(robot)
            assert run.loop.sessions[0].mode != "active"
