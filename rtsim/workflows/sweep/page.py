"""A sweep as one HTML page: its maps, and the runs that failed."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rtsim.base.console import warnings_so_far
from rtsim.run.report import Report
from rtsim.run.reports import failures
from rtsim.run.reports.html import Node, bullets, document, header, prose, sections, tag
from rtsim.workflows.sweep.chart import Cell, Chart

_PASS, _FAIL = (0xB7, 0xE4, 0xC2), (0xEE, 0x8A, 0x8A)
_CELL = "text-align: center; padding: .3rem .5rem; border: 1px solid #fff; white-space: nowrap"


class FailedRun(NamedTuple):
    number: str
    changes: str
    report: Report


def page(
    path: Path,
    scene: str,
    verdict: str,
    maps: Iterable[Chart],
    runs: Iterable[FailedRun],
    failed: int,
    *,
    passed: bool,
) -> bytes:
    """The content of the page that will be at `path`. `runs` are the first of the `failed` ones."""
    top, listed, shown = [tag("p", f"A sweep of {scene}", class_="quiet")], list[Node](), 0
    for shown, run in enumerate(runs, 1):
        if shown == 1:
            top += [tag("p", *prose(f"The first to fail is run {run.number}, with {run.changes}:"))]
            top += [*failures.chain(run.report), *failures.first_view_command(run.report)]
            if "recording" not in run.report:
                top.append(
                    tag("p", "With --record DIR, each failure can be opened in the view.", class_="quiet")
                )
        listed += _failure(run, path)
    if failed > shown:
        listed.append(tag("p", f"{failed - shown} more runs failed, which only --report lists."))
    drawn = [node for chart in maps for node in _titled(chart)]
    drawn.append(tag("p", "A fraction is the runs that passed, of all in its cell.", class_="quiet"))
    parts = {"Warnings": bullets(warnings_so_far()), "Which runs pass": drawn, "Failures": listed}
    return document(
        f"{verdict.partition(':')[0]}: {scene}", header(verdict, *top, passed=passed), *sections(parts)
    )


def _failure(run: FailedRun, path: Path) -> Iterator[Node]:
    yield tag("h3", *prose(f"Run {run.number}: {run.changes}"))
    yield from failures.chain(run.report)
    yield from bullets(f"Warning: {text}" for text in run.report["warnings"])
    yield from failures.recording_of(run.report, path)


def _titled(chart: Chart) -> Iterator[Node]:
    yield tag("h3", f"{chart.down} (down) and {chart.across}" if chart.across else chart.down)
    yield tag("div", _map(chart), class_="wide")


def _map(chart: Chart) -> Node:
    head = tag("tr", tag("th"), *(tag("th", label, style=_CELL) for label in chart.columns))
    rows = (tag("tr", tag("th", label, style=_CELL), *map(_cell, cells)) for label, cells in chart.rows)
    return tag("table", head, *rows)


def _cell(cell: Cell) -> Node:
    if not cell.runs:
        return tag("td", cell.text, style=_CELL)
    color = bytes(
        round(bad + (good - bad) * cell.passed / cell.runs) for good, bad in zip(_PASS, _FAIL, strict=True)
    )
    return tag("td", cell.text, style=f"{_CELL}; background: #{color.hex()}")
