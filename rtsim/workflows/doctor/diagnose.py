"""The doctor's examination, verdict and advice."""

import os
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.console import note, say
from rtsim.protocol import operator, packets
from rtsim.protocol.dealer import Dealer, client_keys
from rtsim.protocol.endpoints import (
    ENDPOINT_VARIABLE,
    TRANSPORT_VARIABLE,
    choose_endpoint,
    choose_transport,
    is_local,
)
from rtsim.protocol.fence import HAS_FENCE
from rtsim.run.files import check_writable, write_report
from rtsim.run.report import Report
from rtsim.tick.clock import SystemClock
from rtsim.tick.realtime import RealTime
from rtsim.workflows.doctor import measure
from rtsim.workflows.doctor.echo import local_echo
from rtsim.workflows.doctor.measure import MIN_SUCCESS, Cycles
from rtsim.workflows.doctor.memory_link import local_controller, measure_memory

_DEFAULT_RATE = 1000.0
_MIN_CYCLES = 10
_OF_A_WIRE = ("supported_rate", "success_rate", "lost", "round_trip_us")
_WIRES = {"zmq": "ZeroMQ", "memory": "shared memory"}
_GOVERNOR = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")


def examine(
    endpoint: str | None,
    key_files: tuple[Path | None, Path | None],
    rate: float | None,
    duration: float,
    real_time: RealTime,
    report_file: Path | None,
) -> int:
    """Return 0 if the rate is supported, else 1."""
    if report_file is not None:
        check_writable(report_file)
    clock, robot, transport = SystemClock(), None, choose_transport(None)
    with ExitStack() as stack:
        if endpoint is None and not os.environ.get(ENDPOINT_VARIABLE):
            endpoint = stack.enter_context(local_echo())
            dealer = stack.enter_context(closing(Dealer(endpoint, None)))
            measure.measure_link(dealer, clock, _DEFAULT_RATE, _MIN_CYCLES)  # connecting is not timed
        else:
            endpoint = choose_endpoint(endpoint)
            dealer = stack.enter_context(closing(Dealer(endpoint, client_keys(*key_files))))
            robot = operator.ask(dealer, packets.Status(), endpoint)
        rate = rate or (min(1 / robot.dt, 10_000.0) if robot else _DEFAULT_RATE)
        count = max(round(duration * rate), _MIN_CYCLES)
        # Before the real-time settings, which a child would inherit
        shared = stack.enter_context(local_controller(clock)) if is_local(endpoint) and HAS_FENCE else None
        for refusal in real_time.apply():
            note(refusal)
        note(f"measuring for {(3 if shared else 2) * count / rate:g} s at {rate:g} Hz; nothing will move")
        wake_ups = measure.measure_wake_ups(clock, rate, count)
        wires = {"zmq": measure.measure_link(dealer, clock, rate, count)}
        if shared is not None:
            wires["memory"] = measure_memory(shared, clock, rate, count)
    report = compare_wires(wake_ups, wires, transport, rate, robot, real_time, is_local(endpoint))
    if report_file is not None:
        write_report(report, report_file)
    say(_summarize(report, f"{robot.name} at {endpoint}" if robot else "a second process on this machine"))
    return 0 if report["passed"] else 1


def compare_wires(
    wake_ups: Array,
    wires: dict[str, Cycles],
    transport: str,
    rate: float,
    robot: packets.State | None,
    real_time: RealTime,
    local: bool,
) -> Report:
    """The report on the transport that a controller would get, with the figures of each."""
    reports = {name: diagnose(wake_ups, each, rate, robot, real_time, local) for name, each in wires.items()}
    transport = transport if transport in wires else "zmq"
    report = reports[transport]
    figures = {name: {key: each[key] for key in _OF_A_WIRE} for name, each in reports.items()}
    through_memory = reports.get("memory", report)["supported_rate"]
    if (through_memory or 0) > (report["supported_rate"] or 0):
        report["advice"].insert(
            0,
            f"Shared memory supports {through_memory:g} Hz: give the controller {TRANSPORT_VARIABLE}=memory",
        )
    return report | {"transport": transport, "transports": figures}


def diagnose(
    wake_ups: Array,
    cycles: Cycles,
    rate: float,
    robot: packets.State | None,
    real_time: RealTime,
    local: bool,
) -> Report:
    """The doctor's report, with its advice."""
    answered = cycles.round_trip[np.isfinite(cycles.round_trip)]
    lost, supported = len(cycles.round_trip) - len(answered), cycles.supported_rate(rate)
    longest = float(np.max(cycles.lateness + np.where(np.isfinite(cycles.round_trip), cycles.round_trip, 0)))
    advice = []
    if max(np.quantile(each, MIN_SUCCESS) for each in (wake_ups, cycles.lateness)) > 0.25 / rate:
        advice += _scheduling_advice(real_time)
    if lost:
        advice.append(
            f"{lost} pings got no answer: check the cable, and that the robot's server kept running"
        )
    if len(answered) and np.quantile(answered, MIN_SUCCESS) > 0.5 / rate:
        advice.append(
            "The round trip takes over half a cycle: "
            + (
                "leave a core free for each process, and try an ipc:// endpoint"
                if local
                else "use a cable, with no Wi-Fi or VPN between the machines"
            )
        )
    if supported is not None and supported < rate:
        advice.append(
            f"Or have the controller ask for period={1 / supported:g}; the gains still act on every tick"
        )
    if robot is not None and longest > robot.watchdog / 2:
        advice.append(
            f"The slowest cycle took {longest:.3f} s, against a watchdog of {robot.watchdog:g} s: "
            "cure the stalls before you drive"
        )
    return {
        "passed": supported == rate and (robot is None or longest < robot.watchdog),
        "rate": rate,
        "supported_rate": supported,
        "success_rate": cycles.success(rate),
        "cycles": len(cycles.round_trip),
        "lost": lost,
        "lateness_us": _microseconds(wake_ups),
        "round_trip_us": _microseconds(answered),
        "advice": advice,
    }


def _scheduling_advice(real_time: RealTime) -> list[str]:
    advice = ["The loop wakes late: close other busy programs"]
    if real_time.priority is None:
        advice.append("Try --priority 50 --lock-memory, here and on the run")
    else:
        advice.append("Give the loop a core of its own (isolcpus and --cpu), or use a PREEMPT_RT kernel")
    if _GOVERNOR.is_file() and _GOVERNOR.read_text().strip() != "performance":
        advice.append("Set the CPU's frequency governor to performance")
    return advice


def _microseconds(seconds: Array) -> dict[str, float]:
    ranks = {"p50": 50, "p99": 99, "p999": 99.9, "max": 100}
    return {
        key: round(float(np.percentile(seconds, rank)) * 1e6, 1) if len(seconds) else 0.0
        for key, rank in ranks.items()
    }


def _summarize(report: Report, other_end: str) -> str:
    supported, spread = report["supported_rate"], "{p50:.1f} us median, {p99:.1f} p99, {max:.1f} max"
    verdict = f"this supports {supported:g} Hz" if supported else "this supports no useful rate"
    lines = [
        f"{'PASSED' if report['passed'] else 'FAILED'}: {verdict}, measured at {report['rate']:g} Hz "
        f"through {_WIRES[report['transport']]}",
        f"  link to       {other_end}",
        f"  wake-up       {spread.format(**report['lateness_us'])}",
        *(
            f"  round trip    {spread.format(**wire['round_trip_us'])} through {_WIRES[name]}, "
            f"{wire['success_rate']:.2%} in time"
            for name, wire in report["transports"].items()
        ),
        f"  success rate  {report['success_rate']:.2%} of {report['cycles']} cycles answered before the next "
        f"({MIN_SUCCESS:.0%} is needed)",
    ]
    return "\n".join([*lines, *(f"  - {sentence}" for sentence in report["advice"])])
