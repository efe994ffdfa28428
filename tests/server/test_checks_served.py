"""Checks in the server's loop, over real sockets."""

import pytest
from cli_support import ANSWER, python
from hardware_support import WheelBoard, bridge, install_plugin, write_robot
from pytest import approx
from wire_scenes import converse, serving_scene, wheel_scene
from wire_support import FakeClock, server

from rtsim.scene.loading import load_scene
from rtsim.server.simulated import SimulatedBackend

TORQUE = {"tau": b"\0\0\0\0\0\0\xf0\x3f"}  # 1.0


def check(signal, **keys):
    return f'[[check]]\nsignal = "{signal}"\n' + "".join(f"{key} = {value}\n" for key, value in keys.items())


def run_wheel(folder, text, duration=0.5, **hello):
    with serving_scene(wheel_scene(folder, text), lockstep=True, duration=duration) as run:
        converse(run, lambda packet: TORQUE, **hello)
        return run.join()


@pytest.mark.parametrize("duration", [0.5, 0.101])
def test_a_failed_check_ends_the_run_on_its_tick(tmp_path, duration):
    others = check("wheel.tau.axle", max=1) + check("wheel.q.axle", max=0, start=9)
    report = run_wheel(tmp_path, check("wheel.dq.*", max=0.1005) + others, duration)
    assert (report["passed"], report["end_reason"], report["ticks"]) == (False, "check", 101)
    failed, passed, unjudged = report["checks"]
    assert (failed["passed"], failed["signal"]) == (False, "wheel.dq.axle")
    assert (failed["time"], failed["value"]) == approx((0.101, 0.101))
    assert report["failures"] == [failed["failure"]]
    assert (passed["passed"], passed["judged"], passed["time"]) == (True, True, None)
    assert (unjudged["passed"], unjudged["judged"]) == (True, False)


@pytest.mark.parametrize("kind", ["command-loss", "sensor-loss"])
@pytest.mark.parametrize("period", [1, 4])
def test_lost_packets_lower_the_success_rate(tmp_path, kind, period):
    fault = f'[[fault]]\nkind = "{kind}"\nstart = 0.2\nduration = 0.06\n'
    report = run_wheel(tmp_path, fault + check("wheel.command_success", min=0.9), period=period / 1000)
    (result,) = report["checks"]
    assert (result["time"], result["value"]) == approx((0.2 + 11 * period / 1000, 0.89))


def test_the_success_rate_recovers_and_a_clean_exchange_keeps_it_whole(tmp_path):
    fault = '[[fault]]\nkind = "command-loss"\nstart = 0.2\nduration = 0.05\n'
    whole = [check("wheel.command_success", min=1, **when) for when in ({"until": 0.2}, {"start": 0.35})]
    report = run_wheel(tmp_path, fault + "".join(whole) + check("timing.lateness", max=-1))
    assert report["passed"]
    assert [each["judged"] for each in report["checks"]] == [True, True, False]


@pytest.mark.parametrize("signal", ["wheel.round_trip", "timing.step"])
def test_durations_are_measured_in_lockstep_too(tmp_path, signal):
    (result,) = run_wheel(tmp_path, check(signal, max=0))["checks"]
    assert 0 < result["value"] < 60


@pytest.mark.parametrize(("signal", "tick", "value"), [("lateness", 21, 0.0045), ("overruns", 20, 1)])
def test_a_stall_fails_a_check_on_timing(tmp_path, signal, tick, value):
    path = tmp_path / "scene.toml"
    path.write_text(check(f"timing.{signal}", max=0.001))
    backend, clock = SimulatedBackend(load_scene(path), lambda: None), FakeClock()
    step, steps = backend.step, []

    def stalling_step():
        steps.append(step())
        clock.time += 0.0055 * (len(steps) == 20)

    backend.step, backend.physics = stalling_step, None
    with server(backend, clock=clock, duration=1.0) as run:
        report = run.run()
    assert (report["ticks"], report["checks"][0]["value"]) == (tick, approx(value))


def test_a_check_on_a_real_robots_sensor_ends_the_run_in_damping(tmp_path):
    checks = check("bot.dq.axle", max=0.2), check("bot.position.z", min=9)
    scene = write_robot(tmp_path, ["axle"], "watchdog = 5.0", *checks)
    with WheelBoard() as board:
        options = ["--interface", board.interface, "--scene", scene, *python(ANSWER)]
        with bridge(tmp_path, "udp-wheel", *options, PYTHONPATH=install_plugin(tmp_path)) as served:
            report = served.finish()
    assert (report["end_reason"], served.process.returncode) == ("check", 1)
    assert [(each["passed"], each["judged"]) for each in report["checks"]] == [(False, True), (True, False)]
    assert "not checked here: bot.position.z" in served.output()
    assert board.command == (0, 0, 0, 0, 2)
