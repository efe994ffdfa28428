"""A simulation in real time, whose tick has a thread of its own."""

import ctypes
import threading
from contextlib import contextmanager

import pytest
from wire_scenes import serving_scene, wheel_scene
from wire_support import PEERS, pack, unpack, wait_until

from rtsim.tick.compiled.codes import HANDED
from rtsim.tick.mirror import address

HOLDING_THE_GIL = ctypes.PyDLL(None)  # its functions run without letting go of it


def test_ticks_faults_checks_and_the_watchdog_go_on_while_python_stands_still(tmp_path):
    text = """watchdog = 0.2
        [[fault]]
        kind = "push"
        link = "disc"
        torque = [0, 0, 1]
        duration = 0.002
        mean_interval = 0.004
        [[check]]
        signal = "wheel.dq.axle"
        max = 100
    """
    with serving_scene(wheel_scene(tmp_path, text)) as run:
        peer, t = run.peer(), run.loop.core.t
        peer.hello()
        peer.drive_until("active", tau=pack(1))
        before, after = t.steps, ctypes.c_int64()
        HOLDING_THE_GIL.usleep(600_000)
        HOLDING_THE_GIL.memcpy(ctypes.byref(after), ctypes.c_void_p(address(t, "steps")), 8)
        mode = run.loop.sessions[0].mode
        report = run.stop()
    assert after.value - before > 400 and mode == "safe"
    assert (
        report["watchdog_trips"] == 1 and report["checks"][0]["judged"] and report["faults"][0]["count"] > 30
    )


@contextmanager
def hanging(run):
    """The housekeeping."""
    hangs, goes_on = threading.Event(), threading.Event()
    run.loop.supervisors.append(lambda loop: hangs.set() or (goes_on.wait() and None))
    try:
        assert hangs.wait(30)
        yield
    finally:
        goes_on.set()


def operator_of(run):
    operator = run.peer()
    operator.send("status")
    operator.expect("state")
    return operator


@pytest.mark.parametrize("wire", PEERS)
@pytest.mark.parametrize("last_words", [{}, {"error": "ZeroDivisionError: division by zero"}])
def test_commands_pings_and_a_bye_act_while_the_housekeeping_hangs(tmp_path, wire, last_words):
    with serving_scene(wheel_scene(tmp_path, "watchdog = 60.0")) as run:
        peer, operator = run.peer(wire=wire), operator_of(run)
        peer.hello()
        with hanging(run):
            operator.send("status")
            peer.drive_until("active")
            for seq in (0, peer.expect("sensor")["seq"]):  # the first is refused, so the pong has to wait
                peer.send("command", seq=seq, tau=pack(3))
                wait_until(lambda: run.loop.sessions[0].record.counts.rejected)
                peer.send("ping", id=seq)
            assert unpack(peer.expect("sensor", ack=seq)["tau"]) == [3]
            peer.send("bye", **last_words)
            assert peer.expect("sensor", mode="safe")["reason"] == ("crash" if last_words else "bye")
        assert peer.expect("error", "pong")["type"] == "error"


@pytest.mark.parametrize("stopper", [0, 1])
def test_a_stop_acts_at_once_and_no_earlier_rearm_undoes_it(tmp_path, stopper):
    with serving_scene(wheel_scene(tmp_path, "watchdog = 60.0")) as run:
        peer, operators = run.peer(), [operator_of(run), operator_of(run)]
        peer.hello()
        peer.drive_until("active")
        handed = run.ports[0].connections.accounts[:, HANDED]
        with hanging(run):
            before = handed.sum()
            operators[0].send("status")
            operators[0].send("rearm")
            wait_until(lambda: handed.sum() == before + 2)
            operators[stopper].send("stop")
            assert peer.expect("sensor", mode="safe")["reason"] == "stop"
        assert "stopped again" in operators[0].expect("error")["message"]
        assert operators[stopper].expect("state")["latched"]
        operators[0].send("rearm")
        assert not operators[0].expect("state")["latched"]


def test_a_flood_from_another_peer_is_bounded_and_counted_and_the_controller_drives_on(tmp_path):
    with serving_scene(wheel_scene(tmp_path, "watchdog = 30.0")) as run:
        peer, other = run.peer(), run.peer()
        peer.hello()
        peer.drive_until("active")
        for _ in range(3000):
            other.socket.send(b"?")
        sensor = peer.expect("sensor")
        peer.send("command", seq=sensor["seq"], tau=pack(2))
        peer.expect("sensor", ack=sensor["seq"])
        wait_until(lambda: run.loop.statistics.robots["wheel"].rejected == 3000)
