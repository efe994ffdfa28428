"""The margins as one HTML page: a bar for each, and then each one's nearest failure."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rtsim.run.events import Event
from rtsim.run.recorded import recorded_units
from rtsim.run.reports import failures, plots
from rtsim.run.reports.html import Node, bullets, document, header, image, sections, table, tag
from rtsim.scene.units import Units, labelled
from rtsim.workflows.margin.rows import HEADS, MarginRow

_LEGEND = (
    "Green was survived, from the scene as it is on the left. The cross is the nearest failure, and a dot "
    "is a harsher value that was survived again."
)


def page(
    path: Path,
    scene: str,
    rows: Sequence[MarginRow],
    *,
    passed: bool,
    findings: Sequence[str],
    method: Sequence[str],
    warnings: Sequence[str],
) -> bytes:
    """The content of the page that will be at `path`."""
    headline, lack = f"{'Margins' if passed else 'FAILED'}: {scene}", failures.lack_of_plots()
    failed = [row for row in rows if row.failure]
    top = [*bullets([*findings, *_weakest(rows)]), *lack]
    for row in [row for row in failed if row.stress is None][:1]:
        top += failures.chain(row.failure.report) if row.failure else ()
    units = recorded_units(next((row.recording for row in failed if row.recording), None))
    parts = {
        "Margins": [*([] if lack else _bars(rows)), table(HEADS[:-1], map(_cells, rows))],
        "Warnings": bullets(warnings),
        "Nearest failures": [node for row in failed for node in _failure(row, path, None if lack else units)],
        "Method": [tag("p", text) for text in method],
    }
    return document(headline, header(headline, *top, passed=passed), *sections(parts))


def _by_stress(rows: Sequence[MarginRow]) -> list[list[MarginRow]]:
    """Those whose search has finished."""
    known = [row for row in rows if row.stress and row.margin]
    return [[row for row in known if row.name == name] for name in dict.fromkeys(row.name for row in known)]


def _weakest(rows: Sequence[MarginRow]) -> Iterator[str]:
    """A sentence for each margin, under the contact model that leaves the least of it."""
    for own in _by_stress(rows):
        row = min(
            own, key=lambda row: row.stress.sign * row.margin.survives if row.stress and row.margin else 0
        )
        name, contact, survives, fails, how, _ = row.cells()
        if row.failure is None:
            yield f"{name}: it survives {survives}, which is the limit of the search."
        else:
            yield f"{name}: it survives {survives}, and fails at {fails} under {contact}: {how}."


def _bars(rows: Sequence[MarginRow]) -> Iterator[Node]:
    svgs = [
        plots.margins(
            labelled(stress.name, stress.unit or "ratio"),
            stress.base,
            stress.limit,
            {
                row.contact: (
                    row.margin.survives,
                    row.failure.value if row.failure else None,
                    row.margin.survives_beyond,
                )
                for row in own
                if row.margin
            },
        )
        for own in _by_stress(rows)
        if (stress := own[0].stress)
    ]
    if svgs:
        yield image(svgs, "A bar for each margin of the table below")
        yield tag("p", _LEGEND, class_="quiet")


def _anchor(row: MarginRow) -> str:
    return f"{row.name}-{row.contact}"


def _cells(row: MarginRow) -> list[object]:
    name, contact, survives, fails, how, _ = row.cells()
    return [name, contact, survives, tag("a", fails, href=f"#{_anchor(row)}") if row.failure else fails, how]


def _failure(row: MarginRow, path: Path, units: Units | None) -> Iterator[Node]:
    """Without `units` there are no plots."""
    assert row.failure is not None
    report = row.recorded or row.failure.report
    yield tag("h3", f"{row.name} under {row.contact}: {row.cells()[3]}", id=_anchor(row))
    yield from failures.chain(row.failure.report)
    yield from failures.recording_of(report, path)
    if units is not None and (mark := failures.first_mark(report)):
        events = [Event(each["event"], each["time"], each["end"]) for each in report["chain"]]
        shown = failures.plots_around(mark, report["sim_time"], events, (), units)
        yield tag("details", tag("summary", "Plots of the seconds around it"), *shown)
