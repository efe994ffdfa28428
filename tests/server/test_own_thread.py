"""A simulation in real time, whose tick has a thread of its own."""

import ctypes
import threading

import pytest
from wire_scenes import serving_scene, wheel_scene
from wire_support import PEERS, pack, unpack, wait_until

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


@pytest.mark.parametrize("wire", PEERS)
def test_commands_and_a_stop_act_while_the_housekeeping_hangs(tmp_path, wire):
    hangs, goes_on = threading.Event(), threading.Event()
    with serving_scene(wheel_scene(tmp_path, "watchdog = 30.0")) as run:
        peer, operator = run.peer(wire=wire), run.peer()
        peer.hello()
        operator.send("status")
        operator.expect("state")
        run.loop.supervisors.append(lambda loop: hangs.set() or (goes_on.wait() and None))
        try:
            assert hangs.wait(30)
            assert unpack(peer.drive_until("active", tau=pack(3))["tau"]) == [3]
            operator.send("rearm")
            operator.send("stop")
            assert peer.expect("sensor", mode="safe")["reason"] == "stop"
        finally:
            goes_on.set()
        operator.expect("state")
        assert operator.expect("state")["latched"]  # the earlier re-arm has not undone it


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
