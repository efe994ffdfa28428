"""A sweep, from its plan to its report."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import msgspec

from rtsim.base.console import note, say, warnings_so_far
from rtsim.base.errors import Error, UsageError
from rtsim.run.files import each_by_itself, write_file
from rtsim.run.reports.account import printable
from rtsim.workflows.batch.axes import grid, parse_axes, sampled
from rtsim.workflows.batch.runner import Batch, Job, RunRequest, recordings_folder
from rtsim.workflows.batch.terminal import columns
from rtsim.workflows.batch.values import MAX_RUNS
from rtsim.workflows.batch.variants import Changes, describe
from rtsim.workflows.fit.draws import drawn
from rtsim.workflows.sweep.chart import Chart, charts
from rtsim.workflows.sweep.page import FailedRun, page

_TERMINAL_COLUMNS, _PAGE_COLUMNS = 10, 40
_TERMINAL_FAILURES, _PAGE_FAILURES = 10, 1000


def run_sweep(
    batch: Batch,
    sets: Sequence[str],
    samples: int | None,
    seed: int,
    html: Path | None,
    record: Path | None,
    fit: Path | None = None,
) -> int:
    """Make the runs, print their map, and return the exit status. `fit` is a report to draw robots from."""
    if samples is not None and samples > MAX_RUNS:
        raise UsageError(f"--samples is past the limit of {MAX_RUNS:,} runs")
    axes, options = parse_axes(sets, batch.variants), batch.options
    runs = shown = grid(axes) if samples is None else sampled(axes, samples, seed)
    if fit is not None:  # a drawn robot has too many keys to show
        runs = [
            robot | run for robot, run in zip(drawn(fit, batch.variants, len(runs), seed), runs, strict=True)
        ]
        shown = [run | {"robot": number} for number, run in enumerate(shown)]
    batch.check(runs)
    batch.check_outputs(report=options.report, html=html)
    batch.open_journal((axes, samples, seed, fit and runs[0]))
    if record is not None:
        recordings_folder(record, is_resumed=len(batch.journal) > 0)
    length = "each until its controller ends" if options.duration is None else f"of {options.duration:g} s"
    note(f"{len(runs)} run{'s' * (len(runs) > 1)} {length}")

    verdicts: dict[int, bool] = {}
    failed: list[int] = []

    def job(number: int) -> Job:
        report = yield RunRequest(str(number), runs[number], record and record / f"run-{number}.mcap")
        verdicts[number] = report["passed"]
        failed.extend([] if report["passed"] else [number])

    def status() -> tuple[int, int, str]:
        return len(verdicts), len(runs), f"{len(verdicts)} of {len(runs)} runs made, {len(failed)} failed"

    batch.run([map(job, range(len(runs)))], status)
    passed = batch.trouble is None and not failed
    verdict = f"{'PASSED' if passed else 'FAILED'}: {len(verdicts) - len(failed)} of {len(runs)} runs passed"
    if batch.trouble is not None:
        verdict += f", and {len(runs) - len(verdicts)} were not made: {batch.trouble}"
    failed.sort()
    failures = [
        (str(number), describe(shown[number]), batch.journal[str(number)]["failures"][0])
        for number in failed[:_PAGE_FAILURES]
    ]
    with each_by_itself() as attempt:
        if options.report is not None:
            attempt(_write_report, options.report, batch, runs, sorted(verdicts), passed)
        say(printable(_drawn(next(charts(shown, verdicts, _TERMINAL_COLUMNS)))))
        say(printable("\n".join([verdict, *_failure_lines(batch, failures, len(failed))])))
        if html is not None:
            maps = charts(shown, verdicts, _PAGE_COLUMNS)
            listed = (FailedRun(number, changes, batch.journal[number]) for number, changes, _ in failures)
            content = page(html, options.scene, verdict, maps, listed, len(failed), passed=passed)
            attempt(write_file, content, html)
    return 0 if passed else 1


def _drawn(chart: Chart) -> str:
    rows = [[chart.down, *chart.columns], *([label, *(c.text for c in cells)] for label, cells in chart.rows)]
    indent = max(len(row[0]) for row in rows) + 2
    return (f"{' ' * indent}{chart.across}\n" if chart.across else "") + columns(rows) + "\n"


def _failure_lines(batch: Batch, failures: Sequence[tuple[str, str, str]], count: int) -> list[str]:
    lines = [f"  - run {number}, {changes}: {why}" for number, changes, why in failures[:_TERMINAL_FAILURES]]
    if count > len(lines):
        lines.append(f"  and {count - len(lines)} more")
    for number, _, _ in failures[:_TERMINAL_FAILURES]:
        if words := last_words(batch.journal[number]):
            return [*lines, f"The controller of run {number} wrote:", words]
    return lines


def last_words(report: dict[str, object]) -> str:
    """Of a controller that ended or hung, where they may say why."""
    if report["end_reason"] in ("check", "duration", "fall") and "the controller" not in str(
        report["failures"]
    ):
        return ""
    return textwrap.indent(str(report.get("controller_output", "")).rstrip(), "  ")


def _write_report(
    path: Path, batch: Batch, runs: Sequence[Changes], numbers: Sequence[int], passed: bool
) -> None:
    """A run on each line, so that they need not all be in memory."""
    encode = msgspec.json.encode
    try:
        with path.open("wb") as file:
            head = encode(passed), len(runs), encode(warnings_so_far())
            file.write(b'{"passed": %b, "planned": %d, "warnings": %b, "runs": [' % head)
            for number in numbers:
                run = {"set": runs[number], **batch.journal[str(number)]}
                file.write((b"\n" if number == numbers[0] else b",\n") + encode(run))
            file.write(b"\n]}\n")
    except OSError as error:
        raise Error(f"cannot write the report {path}: {error.strerror}") from None
