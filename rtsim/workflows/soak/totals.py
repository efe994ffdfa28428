"""The episodes of a soak, added up to one report with a run's keys."""

from rtsim.run.report import Report, build_report
from rtsim.run.reports.account import Episode
from rtsim.sim.solves import SOLVE_OUTCOMES
from rtsim.tick.statistics import RobotStatistics, RunStatistics
from rtsim.tick.timing import End


class Totals:
    def __init__(self) -> None:
        self.statistics = RunStatistics()
        self.episodes: list[Episode] = []
        self.failed = 0

    def add(self, episode: Episode, statistics: RunStatistics) -> None:
        self.episodes.append(episode)
        self.failed += not episode.report["passed"]
        total = self.statistics
        total.ticks += statistics.ticks
        total.sim_time += statistics.sim_time
        total.wall_time += statistics.wall_time
        total.overruns += statistics.overruns
        total.lateness.include(statistics.lateness)
        total.step.include(statistics.step)
        for name, link in statistics.robots.items():
            total.robots[name] = RobotStatistics.total([total.robots.get(name, RobotStatistics()), link])

    def report(self, reason: str, more_failures: list[str]) -> Report:
        reports = [episode.report for episode in self.episodes]
        last = reports[-1] if reports else {}
        failures = [f"episode {each['episode']}: {text}" for each in reports for text in each["failures"]]
        failures += more_failures
        return build_report(End(reason), None, self.statistics, {}) | {
            "passed": not failures,
            "failures": failures,
            "chain": [_in_soak(entry, each["episode"]) for each in reports for entry in each["chain"]],
            "faults": [fault | {"episode": each["episode"]} for each in reports for fault in each["faults"]],
            "checks": [_first_failure(reports, index) for index in range(len(last.get("checks", ())))],
            "contact_repairs": sum(each["contact_repairs"] for each in reports),
            "contact_residual": max((each["contact_residual"] for each in reports), default=0.0),
            "contact_solves": {
                outcome: sum(each["contact_solves"][outcome] for each in reports)
                for outcome in SOLVE_OUTCOMES
            },
            "models": last.get("models", {}),
            "state_hash": last.get("state_hash"),
            "episodes": reports,
        }


def _in_soak(entry: Report, episode: int) -> Report:
    return entry | {
        "episode": episode,
        "failure": entry["failure"] and f"episode {episode}: {entry['failure']}",
    }


def _first_failure(reports: list[Report], index: int) -> Report:
    checks = [each["checks"][index] | {"episode": each["episode"]} for each in reports]
    passed = checks[0] | {"episode": None, "judged": any(check["judged"] for check in checks)}
    first: Report = next((check for check in checks if not check["passed"]), passed)
    return first
