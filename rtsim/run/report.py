"""The verdict and the figures of a finished run."""

from collections.abc import Mapping
from typing import Any, cast

from rtsim.server.loop import End
from rtsim.sim.solves import SOLVE_OUTCOMES
from rtsim.tick.statistics import RobotStatistics, RunStatistics

Report = dict[str, Any]


def build_report(
    end: End, duration: float | None, statistics: RunStatistics, results: Mapping[str, object]
) -> Report:
    """`results` are the back end's keys; there are none if the run ended while it was loading."""
    failures = [] if end.failure is None else [end.failure]
    if duration is not None and end.reason not in ("duration", "overrun", "check"):
        failures.append(f"the run ended after {statistics.sim_time:g} s of its {duration:g} s")
    failures += [
        f"the watchdog of {name} tripped" + (f" {trips} times" if trips > 1 else "")
        for name, link in statistics.links.items()
        if (trips := link.watchdog_trips)
    ]
    results = dict(results)
    faults = cast(list[Report], results.pop("faults", []))
    ticks = statistics.ticks - statistics.earlier_ticks
    for link in statistics.links.values():
        failures += link.failures
        faults = [*faults, *(link.link.faults_that_acted(ticks) if link.link else ())]
    failures += cast(list[str], results.pop("failures", []))
    return {
        "passed": not failures,
        "end_reason": end.reason,
        "failures": failures,
        "ticks": statistics.ticks,
        "sim_time": statistics.sim_time,
        "wall_time": statistics.wall_time,
        "overruns": statistics.overruns,
        "lateness_us": statistics.lateness.microseconds(),
        "step_us": statistics.step.microseconds(),
        **_link_keys(RobotStatistics.total(statistics.links.values())),
        "robots": {name: _robot_keys(link) for name, link in statistics.links.items()},
        "faults": sorted(faults, key=lambda fault: (fault["time"], fault["index"])),
        "checks": statistics.checks.report() if statistics.checks else [],
        "interactions": dict(statistics.interactions),
        "contact_repairs": 0,
        "contact_solves": dict.fromkeys(SOLVE_OUTCOMES, 0),
        "models": {},
        "state_hash": None,
        **results,
    }


def _link_keys(link: RobotStatistics) -> Report:
    return {
        "round_trip_us": link.round_trip.microseconds(),
        "commands": {"received": link.received, "rejected": link.rejected, "late": link.late},
        "watchdog_trips": link.watchdog_trips,
        "limit_breaches": link.limit_breaches,
    }


def _robot_keys(link: RobotStatistics) -> Report:
    return {**_link_keys(link), "events": link.events, "link": link.link.counts() if link.link else None}
