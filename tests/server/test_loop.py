"""Deadlines, overruns and the watchdog, on a fake clock."""

import gc

import msgpack
import pytest
from scripted_loop import Script, always, stalling
from wire_support import DT, FakeBackend, FakeClock, FakeRobot, pack, server, serving, unpack, wait_until

from rtsim.base.errors import DivergenceError
from rtsim.tick.clock import Pacer
from rtsim.tick.timing import Overrun


def only_at_first(sensor):
    return [{"seq": sensor["seq"], "tau": pack(2, 2)}] if sensor["mode"] == "waiting" else []


def run_with_a_stall_each_second(**timing):
    clock = FakeClock()
    stalls = dict.fromkeys(range(500, 10_000, 1000), 0.005)
    with server(stalling(clock, stalls), clock=clock, duration=10.0, **timing) as run:
        return run.run()


def test_lost_time_is_caught_up_and_counted():
    report = run_with_a_stall_each_second()
    assert (report["ticks"], report["overruns"], report["passed"]) == (10_000, 50, True)
    assert report["wall_time"] == pytest.approx(10.0, abs=20e-6)
    assert report["lateness_us"]["p50"] == 0
    assert report["lateness_us"]["max"] == pytest.approx(4000)
    assert report["step_us"] == pytest.approx({"p50": 10, "p99": 10, "p999": 10, "max": 5000}, rel=2e-3)


def test_slip_gives_up_lost_time():
    report = run_with_a_stall_each_second(overrun=Overrun.SLIP)
    assert (report["ticks"], report["overruns"], report["passed"]) == (10_000, 10, True)
    assert report["wall_time"] == pytest.approx(10.05, abs=20e-6)
    assert report["lateness_us"]["max"] == 0


def test_abort_fails_at_the_first_overrun():
    report = run_with_a_stall_each_second(overrun=Overrun.ABORT)
    assert (report["ticks"], report["overruns"]) == (500, 1)
    assert (report["end_reason"], report["passed"]) == ("overrun", False)


@pytest.mark.parametrize("speed", [0.01, 0.5, 4.0])
def test_speed_scales_wall_time(speed):
    with server(FakeBackend(), clock=FakeClock(), duration=0.7, speed=speed) as run:
        report = run.run()
    assert (report["ticks"], report["overruns"]) == (700, 0)
    assert report["wall_time"] == pytest.approx(0.7 / speed)


def test_a_new_speed_and_a_resume_take_hold_at_once():
    pacer = Pacer(DT, 1.0, now=0.0)
    for _ in range(1999):
        pacer.advance()
    assert pacer.deadline == 2.0
    pacer.set_speed(2.0, now=2.0)
    assert pacer.deadline == pytest.approx(2.0005, abs=1e-12)
    pacer.advance()
    assert pacer.deadline == pytest.approx(2.001, abs=1e-12)
    pacer.restart(now=60.0)
    assert pacer.deadline == pytest.approx(60.0005, abs=1e-12)


def test_an_answer_on_time_acts_on_the_very_next_step():
    clock = FakeClock()
    with server(clock=clock, duration=0.05) as run:
        script = Script(run, clock, always)
        report = run.run()
    active = script.sensors[1:]
    assert len(active) == 49
    assert all(each["ack"] == unpack(each["tau"])[0] == each["seq"] - 1 for each in active)
    assert report["commands"] == {"received": 50, "rejected": 0, "late": 0}
    assert report["wall_time"] == pytest.approx(0.05)


def test_a_stall_of_the_simulator_is_not_blamed_on_the_controller():
    clock = FakeClock()
    with server(stalling(clock, {20: 0.15}, FakeRobot(watchdog=0.1)), clock=clock, duration=0.3) as run:
        # After the stall it first answers a packet from 150 ticks ago, as a real one would.
        def answer(sensor):
            seen = [each["seq"] for each in script.sensors if each["seq"] > sensor["ack"]]
            return [{"seq": seen[0]}, {"seq": seen[-1]}]

        script = Script(run, clock, answer)
        report = run.run()
    assert (report["passed"], report["watchdog_trips"], report["commands"]["rejected"]) == (True, 0, 0)
    assert report["overruns"] >= 150
    assert report["wall_time"] == pytest.approx(0.3, abs=20e-6)


def test_a_dead_controller_leaves_damping_one_tick_after_the_watchdog_time():
    clock = FakeClock()
    with server(FakeBackend(FakeRobot(watchdog=0.1)), clock=clock, duration=0.15) as run:
        script = Script(run, clock, only_at_first)
        report = run.run()
    before, after = script.sensors[100:102]
    assert (before["time"], before["mode"], unpack(before["tau"])) == (0.1, "active", [2, 2])
    assert (after["mode"], after["reason"]) == ("safe", "watchdog")
    assert unpack(after["tau"]) == [-3 * speed for speed in unpack(before["dq"])]
    assert (report["ticks"], report["watchdog_trips"], report["passed"]) == (150, 1, False)
    assert report["commands"]["late"] == 148


def test_a_loop_that_never_catches_up_still_notices_a_dead_controller():
    clock = FakeClock()
    backend = stalling(clock, {}, FakeRobot(watchdog=0.1), step_time=0.002)
    with server(backend, clock=clock, duration=0.15) as run:
        Script(run, clock, only_at_first)
        assert run.run()["watchdog_trips"] == 1


def test_answers_older_than_the_watchdog_are_rejected():
    clock = FakeClock()
    with server(FakeBackend(FakeRobot(watchdog=0.01)), clock=clock, duration=DT) as run:
        script = Script(
            run, clock, lambda sensor: {12: [{"seq": 1}], 13: [{"seq": 3}]}.get(sensor["seq"], [])
        )
        assert run.run()["ticks"] == 1
    assert [error["code"] for error in script.errors] == ["stale"]
    assert script.sensors[-1]["seq"] == 13


def test_errors_are_limited_in_rate_but_all_are_counted():
    clock = FakeClock()
    with server(clock=clock, duration=1.5) as run:
        script = Script(run, clock, lambda sensor: only_at_first(sensor) or [{"seq": -1}])
        report = run.run()
    assert (report["commands"]["rejected"], len(script.errors)) == (1499, 20)


def test_a_hello_without_a_command_keeps_others_out_only_for_a_while():
    clock = FakeClock()
    with server(FakeBackend(FakeRobot(watchdog=0.1)), clock=clock) as run:
        replies = []
        for delay in (0.0, 1.0, 1.5):
            clock.time += delay
            peer = run.peer()
            peer.send("hello", protocol=1)
            wait_until(lambda: run.ports[0].tend() or run.read_one())
            replies.append(peer.receive()["type"])
    assert replies == ["robot", "error", "robot"]


def test_a_controller_in_a_debugger_does_not_trip_the_watchdog_in_lockstep():
    clock = FakeClock()
    with serving(FakeBackend(FakeRobot(watchdog=0.1)), clock=clock, lockstep=True, duration=0.003) as run:
        peer = run.peer()
        peer.hello()
        for seq in range(3):
            peer.expect("sensor", seq=seq)
            resume = clock.time + 60
            wait_until(lambda: clock.time > resume)  # noqa: B023
            peer.send("command", seq=seq)
        assert run.join()["passed"]


def test_divergence_ends_the_run_on_that_tick():
    def diverge(steps):
        if steps == 8:
            raise DivergenceError("the crate diverged")

    with server(FakeBackend(on_step=diverge), lockstep=True) as run:
        report = run.run()
    assert (report["end_reason"], report["failures"]) == ("divergence", ["the crate diverged"])
    assert (run.backend.steps, report["passed"]) == (8, False)


def test_ticks_run_without_the_collector_and_leave_it_nothing():
    collecting = set()
    backend = FakeBackend(FakeRobot(), on_step=lambda steps: collecting.add(gc.isenabled()))
    with serving(backend, lockstep=True) as run:
        peer = run.peer()
        peer.hello()
        gc.collect()
        for seq in range(300):
            peer.expect("sensor", seq=seq)
            nan = {"type": "command", "seq": seq, "tau": pack(0, float("nan"))}
            peer.socket.send(
                [msgpack.packb({"type": "command", "seq": seq}), msgpack.packb(nan), b"?"][seq % 3]
            )
        assert gc.collect() < 100  # one cycle for each packet of any kind would be more
    assert collecting == {False}
    assert gc.isenabled()
