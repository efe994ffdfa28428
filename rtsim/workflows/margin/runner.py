"""The searches of `rtsim margin`, and their table."""

import contextlib
import time
from pathlib import Path

from rtsim.base.console import say, warnings_so_far
from rtsim.run.files import each_by_itself, write_file, write_report
from rtsim.run.report import Report
from rtsim.run.reports.account import printable
from rtsim.workflows.batch.jobs import has_verdict
from rtsim.workflows.batch.runner import Batch, Job, RunRequest, recordings_folder
from rtsim.workflows.batch.terminal import columns
from rtsim.workflows.batch.variants import Changes, describe
from rtsim.workflows.margin.page import page
from rtsim.workflows.margin.plan import MarginPlan
from rtsim.workflows.margin.rows import HEADS, MarginRow, amount
from rtsim.workflows.margin.search import Failure, Margin, search
from rtsim.workflows.sweep.runner import last_words

_ASSUMPTION = (
    "Each search tries six values up to its limit, and bisects below the first that fails. It assumes that "
    "nothing fails between two values that were survived; `rtsim sweep` can look closer."
)


class Searches:
    def __init__(self, plan: MarginPlan, tolerance: float, folder: Path, lockstep: bool) -> None:
        self._lockstep = lockstep
        self._plan, self._tolerance, self._folder = plan, tolerance, folder
        self.bases = {contact: MarginRow(contact, None) for contact in plan.contacts}
        self.rows = [MarginRow(contact, stress) for stress in plan.stresses for contact in plan.contacts]
        self._runs = self._done = 0

    def status(self) -> tuple[int, int, str]:
        return self._done, len(self.rows), f"{self._done} of {len(self.rows)} margins, {self._runs} runs"

    def changes(self, row: MarginRow, own: Changes) -> Changes:
        # A key of the search goes last, also if --set gave it, so that no later table undoes it.
        return {k: v for k, v in self._plan.changes.items() if k not in own} | {"contact": row.contact} | own

    def _request(self, row: MarginRow, own: Changes, recording: Path | None = None) -> RunRequest:
        self._runs += 1
        changes = self.changes(row, own)
        return RunRequest(f"{'recorded ' if recording else ''}{describe(changes)}", changes, recording)

    def base(self, row: MarginRow) -> Job:
        report = yield self._request(row, {})
        if not has_verdict(report):
            row.remark = report["failures"][0]
            return
        row.margin = Margin(0.0, None if report["passed"] else Failure(0.0, "", {}, report))
        yield from self._record(row)

    def search(self, row: MarginRow) -> Job:
        base = self.bases[row.contact]
        if row.stress is not None and base.margin is not None and base.failure is None:
            steps = search(row.stress, self._tolerance)
            try:
                own = next(steps)
                while has_verdict(report := (yield self._request(row, own))):
                    own = steps.send(report)
                row.remark = report["failures"][0]
            except StopIteration as stop:
                row.margin = stop.value
            yield from self._record(row)
        self._done += 1

    def _record(self, row: MarginRow) -> Job:
        """Recording every run would slow them all, so the nearest failure is made once more."""
        if (failure := row.failure) is None:
            return
        path = self._folder / f"{row.name}-{row.contact}.mcap"
        report = yield self._request(row, failure.changes, path)
        row.recording, row.recorded = str(path) if "recording" in report else None, report
        if not has_verdict(report):
            row.remark = f"it could not be recorded: {report['failures'][0]}"
        elif not self._lockstep:
            row.remark = "its nearest failure did not come again, so it is near the edge" * report["passed"]
        elif report["state_hash"] != failure.report["state_hash"]:
            row.remark = "the run did not repeat, so the controller depends on the clock or on chance"


def run_margins(
    batch: Batch, plan: MarginPlan, tolerance: float, record: Path | None, html: Path | None
) -> int:
    """Make the searches, print their table, and return the exit status."""
    batch.check_outputs(report=batch.options.report, html=html)
    batch.open_journal([plan.changes, plan.contacts, [each.meaning for each in plan.stresses]])
    folder = record or Path(time.strftime("margin-%Y%m%d-%H%M%S"))
    recordings_folder(folder, is_resumed=len(batch.journal) > 0)
    searches = Searches(plan, tolerance, folder, batch.lockstep)
    try:
        batch.run(
            [map(searches.base, searches.bases.values()), map(searches.search, searches.rows)],
            searches.status,
        )
    finally:
        with contextlib.suppress(OSError):
            if record is None:
                folder.rmdir()  # if nothing failed
    sound = [name for name, row in searches.bases.items() if row.margin and not row.failure]
    rows = [row for row in searches.bases.values() if row.contact not in sound]
    rows += [row for row in searches.rows if row.contact in sound]
    passed = batch.trouble is None and all(row.stress and row.margin for row in rows)
    findings = _findings(rows, batch.trouble)
    method = [plan.surviving, *(f"  {each.name}: {each.meaning}" for each in plan.stresses), _ASSUMPTION]
    with each_by_itself() as attempt:
        if batch.options.report is not None:
            margins = [_entry(row, searches) for row in rows]
            report = {"passed": passed, "surviving": plan.surviving, "margins": margins}
            attempt(write_report, report, batch.options.report)
        lines = [columns([HEADS, *(row.cells() for row in rows)]), "", *findings]
        if words := next(filter(None, (last_words(row.failure.report) for row in rows if row.failure)), ""):
            lines += ["A controller wrote:", words]
        say(printable("\n".join([*lines, *method])))
        if html is not None:
            texts = {"findings": findings, "method": method, "warnings": warnings_so_far()}
            attempt(write_file, page(html, batch.options.scene, rows, passed=passed, **texts), html)
    return 0 if passed else 1


def _entry(row: MarginRow, searches: Searches) -> Report:
    failure, margin, stress = row.failure, row.margin if row.stress else None, row.stress
    return {
        "name": row.name,
        "contact": row.contact,
        "limit": stress and stress.limit,
        "survives": margin and margin.survives,
        "fails": failure.value if failure and stress else None,
        "survives_beyond": margin.survives_beyond if margin else [],
        "run": failure and {"set": searches.changes(row, failure.changes), **failure.report},
        "recording": row.recording,
        "remark": row.remark,
    }


def _findings(rows: list[MarginRow], trouble: str | None) -> list[str]:
    lines = []
    for row in rows:
        if row.stress is None and row.failure is not None:
            why = row.failure.report["failures"][0]
            lines.append(
                f"FAILED: under {row.contact} the base case already fails, so it has no margins: {why}"
            )
        if row.stress and row.margin and row.margin.survives_beyond:
            values = ", ".join(amount(row.stress, value) for value in row.margin.survives_beyond)
            lines.append(f"{row.name} under {row.contact} is not monotonic: it also survives {values}.")
        if row.remark:
            lines.append(f"{row.name} under {row.contact}: {row.remark}.")
    if trouble is not None:
        lines.append(f"FAILED: the search did not finish: {trouble}")
    return lines
