"""A sweep as one HTML page: its maps, and the runs that failed."""

from collections.abc import Iterable, Sequence

from rtsim.run.reports.html import Node, document, table, tag
from rtsim.workflows.sweep.chart import Cell, Chart

_PASS, _FAIL = (0xB7, 0xE4, 0xC2), (0xEE, 0x8A, 0x8A)
_CELL = "text-align: center; padding: .3rem .5rem; border: 1px solid #fff; overflow-wrap: normal"


def page(
    title: str, verdict: str, passed: bool, maps: Iterable[Chart], failures: Sequence[Sequence[str]]
) -> bytes:
    """The page's content."""
    body = [tag("header", tag("h1", title), tag("p", verdict), class_="passed" if passed else "failed")]
    for chart in maps:
        body += [tag("h2", f"{chart.down} (down) and {chart.across}" if chart.across else chart.down)]
        body += [tag("div", _map(chart), style="overflow-x: auto")]
    body += [tag("p", "A fraction is the runs that passed, of all in its cell.", class_="quiet")]
    if failures:
        body += [tag("h2", "Failures"), table(["Run", "Set", "Why"], failures)]
    return document(title, *body)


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
