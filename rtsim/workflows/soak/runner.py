"""A soak from start to reports: one episode after another, on the same ports and into one recording."""

import gc
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from rtsim.base.console import note
from rtsim.base.embedded import Files
from rtsim.base.errors import Error, UsageError
from rtsim.base.signals import Interrupts
from rtsim.hardware.family import emulation_class
from rtsim.run.coverage import untested
from rtsim.run.emulation import source_for
from rtsim.run.options import RunOptions
from rtsim.run.report import Report, add_failures, build_report
from rtsim.run.reports.account import Account, Episode, explain
from rtsim.run.run import ENDED_BY_CONTROLLER, Run
from rtsim.run.source import Source, source_of
from rtsim.run.vendor import Vendor
from rtsim.scene.models import Scene
from rtsim.server.loop import Loop
from rtsim.workflows.soak import episodes
from rtsim.workflows.soak.health import Tolerances, judge_health, read_log
from rtsim.workflows.soak.monitor import Monitor, Sample
from rtsim.workflows.soak.totals import Totals
from rtsim.workflows.soak.watch import Sampler

AFTERMATH_SECONDS = 1.0  # for which an episode goes on after a fall or a safe mode


@dataclass(frozen=True)
class SoakPlan:
    folder: Path
    seed: int
    push: float | None
    dropout: float | None
    episode: float  # its longest, in simulated seconds
    max_failures: int
    tolerances: Tolerances


class Soak:
    """One `Run`, served for one episode after another."""

    def __init__(
        self, scene: Scene, files: Files, plan: SoakPlan, options: RunOptions, vendor: Vendor | None = None
    ) -> None:
        watchdog = None if vendor is None else emulation_class(vendor.address.kind).watchdog
        self._added = episodes.disturbances(scene, plan.push, plan.dropout, watchdog)
        self._scene = episodes.disturbed(scene, self._added)
        self._plan, self._options = plan, options
        self._totals = Totals()
        self._interrupts = Interrupts()
        self._own_faults = scene.spec.fault  # what the soak adds is random, and need not come

        def open_source() -> Source:
            source = source_for(self._scene, vendor, lockstep=options.timing.lockstep)
            return replace(source, files=files, require_testable=lambda duration: None)

        self._run = Run(open_source, options, self._interrupts)
        self._began_at = time.monotonic()

    def execute(self, on_verdict: Callable[[Report], None]) -> Report:
        """Return the report of a soak that started; raise if it could not."""
        totals, report = self._totals, self._soak()
        account = Account.of(self._options.outputs.title, report, totals.statistics, totals.episodes)
        self._options.outputs.write(account, on_verdict)
        return report

    def _soak(self) -> Report:
        options, log = self._options, self._plan.folder / "health.csv"
        with self._run.assembled(options.recording) as is_ready:
            if not is_ready:
                return self._totals.report("interrupted", ["interrupted before the soak began"])
            self._announce_plan()
            with Monitor(log, options.timing.duration) as monitor:
                reason, failures = self._run_episodes(monitor)
            health, sickness = judge_health(read_log(log), self._plan.tolerances)
            if monitor.has_failed:
                sickness.append(f"memory and round trips were not logged to the end, in {log}")
            report = self._totals.report(reason, failures + sickness) | {"health": health}
            if report["passed"]:
                add_failures(report, untested(report, self._own_faults))
            assert self._run.recorder is not None
            self._run.recorder.finish(report, marks_failure=False)
        return report

    def _announce_plan(self) -> None:
        for table in self._added:
            note(episodes.describe(table))
        note(f"the seed is {self._plan.seed}, and the evidence goes to {self._plan.folder}")

    def _run_episodes(self, monitor: Monitor) -> tuple[str, list[str]]:
        """Return why the soak ended, and what that adds to the failures."""
        duration, totals, dt = self._options.timing.duration, self._totals, self._scene.spec.dt
        last_tick = math.inf if duration is None else max(math.ceil(duration / dt - 1e-6), 1)
        reason, failures = None, []
        while reason is None:
            left = (last_tick - totals.statistics.ticks) * dt
            try:
                report = self._run_episode(monitor, min(left, max(self._plan.episode, dt)))
            except Error as error:
                reason, failures = "error", [str(error)]
                break
            if report is None:
                reason = "interrupted"
                break
            for failure in report["failures"]:
                note(f"episode {report['episode']} (seed {report['seed']}): {failure}")
            if totals.statistics.ticks >= last_tick:
                return "duration", []
            if self._interrupts.received:
                reason = "interrupted"
            elif not report["ticks"]:
                reason = report["end_reason"]
            elif totals.failed >= self._plan.max_failures:
                reason = "max-failures"
            gc.collect()  # the loop runs without the collector
        if duration is not None:
            failures.append(f"the soak ended after {totals.statistics.sim_time:g} s of its {duration:g} s")
        return reason, failures

    def _run_episode(self, monitor: Monitor, seconds: float) -> Report | None:
        plan, totals = self._plan, self._totals
        number, start = len(totals.episodes), totals.statistics.sim_time
        assert self._run.backend.scene is not None  # as an emulation has changed it
        scene = episodes.for_episode(self._run.backend.scene, plan.seed, number)
        backend = source_of(scene).load()

        def prepare(loop: Loop, pid: int | None) -> None:
            first = Sample(0.0, start, 0.0, number, totals.failed, pid or 0)
            interval = plan.tolerances.seconds_between_samples
            loop.supervisors.append(
                Sampler(lambda: time.monotonic() - self._began_at, monitor, first, interval)
            )

        timing = replace(
            self._options.timing,
            duration=seconds if seconds < math.inf else None,
            aftermath=AFTERMATH_SECONDS,
        )
        end, statistics = self._run.serve(backend, timing, prepare)
        if end.reason == "interrupted" and number and not statistics.ticks:
            return None  # between two episodes
        report = build_report(end, None, statistics, backend.results())
        if end.reason in ENDED_BY_CONTROLLER and report["passed"]:
            add_failures(report, [f"the controller left at {statistics.sim_time:g} s"])
        report = {"episode": number, "seed": scene.spec.seed, "start": start, **report}
        traces = backend.checks.traces() if backend.checks else []
        episode = Episode(report, start, scene.spec, traces, list(statistics.notes))
        report["chain"] = explain(end, statistics, [episode])
        if statistics.ticks and not report["passed"] and self._run.recorder is not None:
            self._run.recorder.mark_unless_marked(report)
        totals.add(episode, statistics)
        return report


def empty_folder(folder: Path) -> Path:
    """Make the folder for a soak's evidence."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise UsageError(f"--out: {folder} is not empty, and a soak overwrites no evidence")
    except OSError as error:
        raise UsageError(f"--out: cannot use {folder}: {error.strerror}") from None
    return folder
