"""The doctor's verdicts, on made-up timings, and its measurements, whatever this machine's are."""

from contextlib import closing

import numpy as np
import pytest
from cli_support import REAL, Command
from wire_support import FakeClock, serving

from rtsim.protocol.dealer import Dealer
from rtsim.protocol.packets import State
from rtsim.tick.clock import SystemClock
from rtsim.tick.realtime import RealTime
from rtsim.workflows.doctor import measure
from rtsim.workflows.doctor.diagnose import compare_wires, diagnose

ROBOT = State("bot", 0.001, 0.1, "waiting", "", False)


def timings(usual, unusual=0.0, count=0):
    return np.array([unusual] * count + [usual] * (1000 - count))


@pytest.mark.parametrize(
    ("lateness", "round_trip", "passed", "supported", "success", "advice"),
    [
        (timings(0), timings(6e-4, 2e-3, 10), True, 1000, 0.99, "cable"),
        (timings(0), timings(3e-4, 3e-3, 11), False, 250, 0.989, "period=0.004"),
        (timings(0, 1e-3, 50), timings(3e-4), False, 500, 0.95, "--priority"),
        (timings(0), timings(3e-4, np.inf, 20), False, None, 0.98, "20 pings got no answer"),
        (timings(0, 0.2, 1), timings(3e-4), False, 1000, 0.999, "watchdog of 0.1 s"),
        (timings(0), timings(np.inf), False, None, 0.0, "1000 pings"),
        (timings(0), timings(3e-4), True, 1000, 1.0, None),
    ],
)
def test_the_verdict_and_the_advice(lateness, round_trip, passed, supported, success, advice):
    report = diagnose(lateness, measure.Cycles(lateness, round_trip), 1000.0, ROBOT, RealTime(), local=False)
    assert (report["passed"], report["supported_rate"], report["success_rate"]) == (
        passed,
        supported,
        success,
    )
    assert advice in " ".join(report["advice"]) if advice else not report["advice"]


@pytest.mark.parametrize(
    ("asked", "measured", "judged", "advised"),
    [("zmq", 2, "zmq", True), ("memory", 2, "memory", False), ("memory", 1, "zmq", False)],
)
def test_the_verdict_is_on_the_wire_that_a_controller_would_get(asked, measured, judged, advised):
    wires = [
        ("zmq", measure.Cycles(timings(0), timings(15e-5))),
        ("memory", measure.Cycles(timings(0), timings(2e-5))),
    ]
    report = compare_wires(timings(0), dict(wires[:measured]), asked, 10_000.0, None, RealTime(), True)
    assert (report["transport"], report["passed"]) == (judged, judged == "memory")
    assert [wire["supported_rate"] for wire in report["transports"].values()] == [5000, 10_000][:measured]
    assert any("RTSIM_TRANSPORT=memory" in sentence for sentence in report["advice"]) == advised


def test_a_late_wake_up_is_measured_against_its_own_deadline():
    clock, waits = FakeClock(), iter(range(100))
    clock.on_wait = lambda: setattr(clock, "time", clock.time + 0.00265 * (next(waits) == 2))
    assert measure.measure_wake_ups(clock, 1000, 6) == pytest.approx(
        [0, 0, 0.0025, 0.0015, 0.0005, 0], abs=1e-8
    )


def test_measuring_a_link_leaves_its_controller_in_force():
    with serving() as run, closing(Dealer(run.endpoint, None)) as dealer:
        peer = run.peer()
        peer.hello()
        peer.drive_until("active")
        cycles = measure.measure_link(dealer, SystemClock(), 500, 100)
        assert np.isfinite(cycles.round_trip).any() and cycles.round_trip.min() > 0
        assert run.peer().hello()["code"] == "busy"
        assert run.stop()["commands"]["rejected"] == 0


@pytest.mark.parametrize("with_robot", [True, False])
def test_the_command_reports_and_moves_nothing(tmp_path_factory, with_robot):
    command = Command(REAL, tmp_path_factory.mktemp("cli"))
    if not with_robot:
        del command.environment["RTSIM_ENDPOINT"]
    with serving(endpoint=command.endpoint) as run:
        result = command("doctor", "--duration", "0.1", "--report", "report.json")
    report = command.report()
    assert (result.returncode, report["rate"], report["cycles"]) == (not report["passed"], 1000, 100)
    assert report["round_trip_us"]["p50"] > 0
    assert report["transports"]["memory"]["round_trip_us"]["p50"] > 0 and "shared memory" in result.stdout
    assert ("bot at" in result.stdout, run.backend.steps) == (with_robot, 0)
