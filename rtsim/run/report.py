"""The report of a finished run."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from rtsim.base.console import warnings_so_far
from rtsim.run.verdict import failures_of
from rtsim.sim.solves import SOLVE_OUTCOMES
from rtsim.tick.statistics import RobotStatistics, RunStatistics
from rtsim.tick.timing import End

Report = dict[str, Any]


def build_report(
    end: End, duration: float | None, statistics: RunStatistics, results: Mapping[str, object]
) -> Report:
    """`results` are the back end's keys; there are none if the run ended while it was loading."""
    results = dict(results)
    faults = cast(list[Report], results.pop("faults", []))
    ticks = statistics.ticks - statistics.earlier_ticks
    for robot in statistics.robots.values():
        faults = [*faults, *(robot.network.faults_that_acted(ticks) if robot.network else ())]
    failures = failures_of(end, duration, statistics, cast(list[str], results.pop("failures", [])))
    return {
        "passed": not failures,
        "end_reason": end.reason,
        "failures": failures,
        "chain": [],  # whoever knows the scene fills it in
        "warnings": warnings_so_far(),
        "ticks": statistics.ticks,
        "sim_time": statistics.sim_time,
        "wall_time": statistics.wall_time,
        "overruns": statistics.overruns,
        "lateness_us": statistics.lateness.microseconds(),
        "step_us": statistics.step.microseconds(),
        **_exchange_keys(RobotStatistics.total(statistics.robots.values())),
        "robots": {name: _robot_keys(robot) for name, robot in statistics.robots.items()},
        "faults": sorted(faults, key=lambda fault: (fault["time"], fault["index"])),
        "checks": statistics.checks.report() if statistics.checks else [],
        "interactions": dict(statistics.interactions),
        "contact_repairs": 0,
        "contact_solves": dict.fromkeys(SOLVE_OUTCOMES, 0),
        "models": {},
        "state_hash": None,
        **results,
    }


def add_failures(report: Report, sentences: Iterable[str]) -> None:
    """Fail a finished run for these too, if there are any."""
    report["failures"] += sentences
    report["passed"] = not report["failures"]


def _exchange_keys(robot: RobotStatistics) -> Report:
    return {
        "round_trip_us": robot.round_trip.microseconds(),
        "commands": {"received": robot.received, "rejected": robot.rejected, "late": robot.late},
        "watchdog_trips": robot.watchdog_trips,
        "limit_breaches": robot.limit_breaches,
    }


def _robot_keys(robot: RobotStatistics) -> Report:
    return {
        **_exchange_keys(robot),
        "transport": robot.transport,
        "events": robot.events,
        "fell_at": robot.fell_at,
        "link": robot.network.counts() if robot.network else None,
        **({"emulation": dict(robot.causes)} if robot.causes else {}),
    }
