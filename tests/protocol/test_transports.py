"""What must be alike on both wires, with the real server: both clients, keys, safe mode and last words."""

import time
from pathlib import Path

import numpy as np
import pytest
from c_support import build_program, c_build, finished  # noqa: F401
from wire_scenes import serving_scene, wheel_scene
from wire_support import FakeBackend, FakeRobot, serving, wait_until

import rtsim
from rtsim.protocol import keys
from rtsim.run.access import access
from rtsim.server.port import Port

pytestmark = pytest.mark.parametrize("transport", ["zmq", "memory"])


def test_a_command_counts_though_its_hello_was_passed_over(transport, monkeypatch):
    """As it is when the controller has gone before the server comes to that hello."""
    with serving(lockstep=True) as run:
        with rtsim.connect(run.endpoint, transport=transport) as robot:
            packets = iter(robot)
            next(packets)
            robot.send(tau=1.0)
            next(packets)
            passed_over = []
            monkeypatch.setattr(Port, "connection_of", lambda port, message: passed_over.append(message))
            robot.resume()
            wait_until(lambda: passed_over)
            robot.send(tau=1.0)
            time.sleep(0.05)  # so that the tick reads the bye itself
        report = run.join()
    assert (report["commands"]["received"], report["commands"]["rejected"]) == (2, 0)


def test_a_command_never_overtakes_its_hello_nor_a_bye_the_command(transport):
    with serving(lockstep=True) as run:
        with rtsim.connect(run.endpoint, transport=transport) as robot:
            assert robot.transport == transport
            for count, sensors in enumerate(robot):
                assert sensors.seq == count
                robot.resume()
                robot.send(tau=1.0)
                if count == 49:
                    break
        report = run.join()
    assert (report["commands"]["received"], report["commands"]["rejected"]) == (50, 0)
    assert (report["end_reason"], report["robots"]["bot"]["transport"]) == ("bye", transport)


def test_resume_ends_a_safe_mode(transport):
    with (
        serving(FakeBackend(FakeRobot(watchdog=0.3))) as run,
        rtsim.connect(run.endpoint, transport=transport) as robot,
    ):
        while next(robot).mode != "active":
            robot.send(tau=0)
        while (sensors := next(robot)).mode != "safe":
            pass
        assert sensors.reason == "watchdog"
        robot.resume()
        while next(robot).mode != "active":
            robot.send(tau=0)
        assert robot.transport == transport


def test_a_crash_is_told_as_one_and_not_as_a_lost_connection(transport):
    with serving(lockstep=True) as run:
        with pytest.raises(ZeroDivisionError), rtsim.connect(run.endpoint, transport=transport) as robot:
            for sensors in robot:
                robot.send(tau=1 / (3 - sensors.seq))
        (failure,) = run.join()["failures"]
    assert "ZeroDivisionError" in failure


def test_keys_work_and_nothing_is_left_open(transport, tmp_path):
    def held():
        names = [str(path.readlink()) for path in Path("/proc/self/fd").iterdir() if path.exists()]
        return sum(name.startswith(("socket:", "/memfd:rtsim")) for name in names)

    for name in ("robot", "own"):
        keys.make_keys(tmp_path / name)
    files = {"key": tmp_path / "own.key_secret", "robot_key": tmp_path / "robot.key"}
    with serving(access=access(tmp_path / "robot.key_secret", [tmp_path / "own.key"], False)) as run:
        counts = []
        for _ in range(12):
            with rtsim.connect(run.endpoint, transport=transport, **files) as robot:
                assert (next(robot).mode, robot.transport) == ("waiting", transport)
                counts.append(held())
        wait_until(lambda: held() < counts[0])


@pytest.mark.parametrize("way", ["read", "try", "poll"])
def test_the_c_client_reads_a_scenes_sensor_as_python_does(transport, way, c_build, tmp_path):  # noqa: F811
    path = wheel_scene(tmp_path, '[[robot.odometry]]\nname = "rim"\nlink = "disc"\nposition = [1, 0, 0]')
    with serving_scene(path, lockstep=True, duration=0.05) as run:
        events = build_program(c_build, "events")
        status, lines, errors = finished(run.endpoint, events, way, "rim", "13", RTSIM_TRANSPORT=transport)
        assert (status, errors, lines[0]) == (0, "", f"{transport} rim:odometry:13")
        from_c = run.join()
    with serving_scene(path, lockstep=True, duration=0.05) as run:
        with rtsim.connect(run.endpoint, transport="zmq") as robot:
            for sensors in robot:
                robot.send(tau=sensors.seq)
        assert run.join()["state_hash"] == from_c["state_hash"]
    speed = sum(range(49)) * 0.001  # of a unit inertia, and so of a point at a unit radius
    assert sensors["rim"][7:] == pytest.approx([0, speed, 0, 0, 0, speed])
    assert np.array(lines[-2].split()[-13:], float) == pytest.approx(sensors["rim"], abs=1e-5)
