"""However a real robot's run goes wrong, damping is what reaches its wire. Real processes and signals."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from cli_support import ANSWER, REAL, Command, is_running
from hardware_support import IMU, StandIn, bridge, new_domain, on_loopback, write_robot
from wire_support import Peer, pack, wait_until

from rtsim.protocol import operator

WATCHDOG = 0.8  # long enough for a busy machine; tools/benchmark.py damping measures the delays
JOINTS = ["FL_hip_joint", "RR_calf_joint"]


@contextmanager
def go2(folder, *options, keys=()):
    scene = write_robot(folder, JOINTS, f"watchdog = {WATCHDOG}", IMU, *keys)
    with (
        StandIn("unitree-go2") as robot,
        bridge(folder, "unitree-go2", *on_loopback(robot.domain), "--scene", scene, *options) as server,
    ):
        yield robot, server


@contextmanager
def driving(robot, server):
    environment = os.environ | {"RTSIM_ENDPOINT": server.endpoint}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", ANSWER], env=environment, **quiet) as controller:
        try:
            wait_until(robot.is_driven)
            yield controller
        finally:
            controller.kill()


def damped_for_good(robot, since=0):
    kinds = [robot.is_damped(index) for index in range(since, len(robot.heard))]
    return kinds[-1] and kinds == sorted(kinds)


def events(report):
    return [event["event"] for event in report["robots"]["bot"]["events"]]


def test_a_killed_controller_and_a_silent_robot_are_damped_until_an_operator_rearms(tmp_path):
    with go2(tmp_path) as (robot, server):
        assert not robot.heard
        with driving(robot, server) as controller:
            controller.kill()
            wait_until(robot.is_damped)
        assert damped_for_good(robot)

        operator.rearm(server.endpoint)
        with driving(robot, server):
            since, robot.is_publishing = len(robot.heard), False
            wait_until(robot.is_damped)
            with pytest.raises(Exception, match="stale-state"):
                operator.rearm(server.endpoint)
            robot.is_publishing, count = True, len(robot.heard)
            wait_until(lambda: len(robot.heard) > count + 50)
        report = server.stop()
        assert damped_for_good(robot, since)
    assert events(report) == ["watchdog", "rearm", "stale-state"] and not report["passed"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_in_damping(tmp_path, number):
    with go2(tmp_path) as (robot, server), driving(robot, server):
        (guard,) = server.children
        if number != signal.SIGKILL:
            os.kill(guard, number)  # as a service manager does
        server.process.send_signal(number)
        wait_until(lambda: not is_running(guard) and robot.is_damped())
        assert damped_for_good(robot)
        assert ("its guard has damped" in server.output()) == (number == signal.SIGKILL)
        assert number == signal.SIGKILL or server.finish()["passed"]


def test_the_guard_damps_a_hung_bridge_which_then_stays_safe(tmp_path):
    with go2(tmp_path) as (robot, server), driving(robot, server):
        server.process.send_signal(signal.SIGSTOP)
        wait_until(robot.is_damped)
        server.process.send_signal(signal.SIGCONT)
        count = len(robot.heard)
        wait_until(lambda: len(robot.heard) > count + 100)
        report = server.stop()
        # It may have been stopped in the middle of sending one.
        assert sum(not robot.is_damped(index) for index in range(count, len(robot.heard))) <= 1
        assert robot.is_damped()
    assert "bridge-stalled" in events(report) and not report["passed"]


def test_without_its_guard_the_bridge_damps_and_ends(tmp_path):
    with go2(tmp_path) as (robot, server), driving(robot, server):
        os.kill(server.children[0], signal.SIGKILL)
        assert "guard process has ended" in server.finish()["failures"][0]
        assert damped_for_good(robot)


def test_the_remote_stops_and_rearms_and_a_limit_damps(tmp_path):
    with go2(tmp_path, keys=["limits = { speed = 5.0 }"]) as (robot, server):
        with closing(Peer(server.endpoint)) as peer:
            peer.hello()
            peer.drive_until("active", tau=pack(1, 2))
            robot.press(1 << 3, ly=0.5)  # Select
            sensor = peer.drive_until("safe", tau=pack(1, 2))
            assert (sensor["reason"], sensor["buttons"], sensor["axes"]) == ("stop", 8, pack(0, 0.5, 0, 0))
            wait_until(robot.is_damped)
            robot.press(1 << 1 | 1 << 2)  # L1 and Start
            peer.expect("sensor", buttons=6)
            peer.hello()
            peer.drive_until("active", tau=pack(1, 2))
            wait_until(robot.is_driven)
            robot.motors["dq"][3] = 6.0
            assert peer.drive_until("safe", tau=pack(1, 2))["reason"] == "limit"
            wait_until(robot.is_damped)
            robot.motors["dq"][3] = 0.0
        assert events(server.stop()) == ["stop", "rearm", "limit"]


def test_read_only_shows_the_sensors_and_sends_nothing_even_beside_the_motion_service(tmp_path):
    with StandIn("unitree-go2") as robot:
        robot.switcher.service = "normal"
        with bridge(tmp_path, "unitree-go2", *on_loopback(robot.domain), "--read-only") as server:
            with closing(Peer(server.endpoint)) as peer:
                assert len(peer.hello()["joints"]) == 12
                peer.send("command", seq=peer.expect("sensor")["seq"], tau=pack(*[1] * 12))
                assert peer.expect("error")["code"] == "read-only"
            assert server.stop()["hardware"]["commands"] == 0
            assert ["FL_hip_joint", "0.030", "0.000", "0.000", "30.000", "0.000"] in map(
                str.split, server.output().splitlines()
            )
    assert not robot.heard and not server.children


def test_a_bridge_that_is_killed_before_the_first_command_sends_nothing(tmp_path):
    with go2(tmp_path) as (robot, server):
        server.process.kill()
        wait_until(lambda: not is_running(server.children[0]))
        tick = int(robot.state.fields["tick"])
        wait_until(lambda: robot.state.fields["tick"] > tick + 50)  # it has listened for 25 more cycles
        assert not robot.heard


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("hardware unitree-g1 --domain {domain} --endpoint ipc://s", "--interface"),
        ("hardware unitree-g1 --interface lo --domain {domain}", "--endpoint"),
        ("hardware unitree-g1 --interface lo --endpoint ipc://s --read-only", "--domain is missing"),
        ("hardware unitree-g2 --interface lo --endpoint ipc://s", "no kind of robot 'unitree-g2'"),
        ("run humanoid --as unitree-g1 --domain {domain}", "never guessed"),
        ("run humanoid --as unitree-go2 --interface lo --domain {domain}", "the go2 has no joint"),
        ("run humanoid --interface lo", "go with --as"),
    ],
)
def test_a_wrong_command_line_is_refused(tmp_path, words, cause):
    result = Command(REAL, tmp_path)(*shlex.split(words.format(domain=new_domain())))
    assert result.returncode == 2 and cause in result.stderr
