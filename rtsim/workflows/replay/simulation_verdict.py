"""The report of a recording that is simulated again."""

import time

from rtsim.base.console import note_compiling
from rtsim.base.signals import Interrupts
from rtsim.recording.plan import machine, version
from rtsim.recording.reader import Reader, end_event, ends_early
from rtsim.recording.revisions import PHYSICS_REVISION, describe_changes
from rtsim.run.coverage import untested
from rtsim.run.recollection import Recollection
from rtsim.run.report import Report, build_report
from rtsim.run.summary import reasons
from rtsim.tick.statistics import RunStatistics
from rtsim.tick.timing import End
from rtsim.workflows.replay.simulate import Replay

_MAX_LISTED = 10
# What a replay has no controller or clock to find out again.
_AS_RECORDED = ("commands", "watchdog_trips", "limit_breaches", "robots", "faults", "interactions")


def simulate_again(
    reader: Reader, start: float | None, end: float | None, interrupts: Interrupts
) -> tuple[Report, list[str]]:
    """Return the report, and the lines that say it to a person."""
    run = Replay(reader, start, note_compiling, end)
    began = time.perf_counter()
    finished = run.run(lambda: not interrupts.received or run.backend is None)
    assert run.backend is not None
    dt, recorded = reader.manifest.dt, run.recorded_report or {}
    # The report is of one episode, so a soak's totals do not belong in it.
    recorded = next(
        (each for each in recorded.get("episodes", ()) if each["episode"] == run.episode), recorded
    )
    statistics = RunStatistics(run.tick, run.tick * dt, time.perf_counter() - began)
    same, otherwise = run.difference is None, "check" if run.check_failure else "end-of-recording"
    reason = str(recorded.get("end_reason", otherwise)) if same else "difference"
    report = build_report(End(reason if finished else "interrupted"), None, statistics, run.backend.results())
    if run.backend.checks is not None:
        report["checks"] = run.backend.checks.report()
    # The recorded verdict knows of the controller, which a replay does not have.
    of_the_run = list(run.recorded_report["failures"]) if same and run.recorded_report else run.failures
    if same and run.recorded_report:
        report["chain"] = run.recorded_report.get("chain", [])
    elif of_the_run:
        past = Recollection(reader, run.backend.scene.spec, run.first_index, run.index)
        report["chain"] = past.chain(of_the_run)
    if same and not of_the_run and end is not None and (last := end_event(reader)):
        failed_at = last.get("failed_at")
        if failed_at is not None and failed_at <= end:
            of_the_run, chain = last["report"]["failures"][:1], last["report"].get("chain", [])
            report["chain"] = chain[: next((n for n, each in enumerate(chain, 1) if each["failure"]), 0)]
    found = [
        each
        for each in (*run.findings, run.check_failure)
        if each and not any(each in old for old in of_the_run)
    ]
    failures = [*of_the_run, *found]
    if same:
        report |= {key: recorded[key] for key in _AS_RECORDED if key in recorded}
        for own, old in zip(report["checks"], recorded.get("checks", ()), strict=False):
            own |= {"skipped": own["skipped"] and not old["judged"]} | old
    else:
        failures.insert(0, _describe_difference(reader, run))
    if finished and same and run.recorded_report is None and (end is None or run.index < round(end / dt)):
        failures.append(ends_early(reader, run.index * dt))
    elif not failures and run.recorded_report is not None and "episodes" not in run.recorded_report:
        failures += untested(report, ())
    if run.missing:
        failures.append(f"the recording lacks {run.missing} ticks, so the replay went on from a snapshot")
    if not finished:
        failures.append("interrupted before the end of the recording")
    report["failures"] = failures = list(dict.fromkeys(failures))
    report["passed"] = not failures
    span = run.first_index * dt, run.index * dt
    report["replay"] = {
        "identical": same,
        "difference": run.difference and run.difference._asdict(),
        "start": span[0],
        "end": span[1],
        "steps": run.steps,
    }
    verdict = "IDENTICAL to the recording" if same else "DIFFERENT from the recording"
    if same and failures and not (of_the_run or found):
        verdict += " as far as it goes, but FAILED"
    lines = [verdict + (", which FAILED" if same and (of_the_run or found) else "")]
    lines += reasons(report)[:_MAX_LISTED]
    lines += [f"  - and {len(failures) - _MAX_LISTED} more"] * (len(failures) > _MAX_LISTED)
    lines.append(f"  {'replayed':<14}{span[0]:.3f} to {span[1]:.3f} s, {run.steps} ticks")
    lines.append(f"  {'state hash':<14}{report['state_hash']}")
    return report, lines


def _describe_difference(reader: Reader, run: Replay) -> str:
    difference, manifest = run.difference, reader.manifest
    assert difference is not None
    episode = f" of episode {difference.episode}" if difference.episode else ""
    text = (
        f"it first differs at tick {difference.tick}{episode} ({difference.time:.9g} s): {difference.signal}"
    )
    if difference.recorded is not None:
        text += f" was {difference.recorded!r} and is now {difference.replayed!r}"
    if manifest.physics != PHYSICS_REVISION:
        text += f"; {describe_changes(manifest.physics)}"
    then, now = f"rtsim {manifest.version} on {manifest.machine}", f"rtsim {version()} on {machine()}"
    return text if then == now else f"{text}; it was recorded by {then}, and this is {now}"
