"""A comparison as a table, and as a page with its curves."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rtsim.base.console import say
from rtsim.run.files import write_file
from rtsim.run.reports.html import bullets, document, header, image, table, tag
from rtsim.run.reports.plots import Panel, line_plots
from rtsim.scene.units import labelled
from rtsim.workflows.compare.tracks import Comparison

UnitOf = Callable[[str, str], str]  # from a signal and a joint

_MAX_PLOTTED = 100


def _cells(result: Comparison, unit_of: UnitOf) -> tuple[list[str], list[list[str]]]:
    heads = ["joint", *(f"{signal} {key}" for signal in result.a for key in ("rms", "max"))]
    rows = [
        [joint, *(f"{each[key]:.3g}" for each in signals.values() for key in ("rms", "max"))]
        for joint, signals in result.errors().items()
    ]
    return [*heads, "units"], [
        [*row, ", ".join(unit_of(signal, row[0]) for signal in result.a)] for row in rows
    ]


def table_lines(result: Comparison, unit_of: UnitOf) -> list[str]:
    heads, rows = _cells(result, unit_of)
    width = max(len(row[0]) for row in (heads, *rows))
    return [
        f"{name:<{width}}" + "".join(f"{cell:>10}" for cell in cells) + f"  {units}"
        for name, *cells, units in (heads, *rows)
    ]


def write_page(
    result: Comparison,
    unit_of: UnitOf,
    title: str,
    labels: tuple[str, str],
    remarks: Sequence[str],
    path: Path,
    verdict: Sequence[str] = (),
) -> None:
    """A `verdict` is a line that begins with PASSED or FAILED, and its reasons."""
    first, second = labels
    top = (
        header(verdict[0], *bullets(verdict[1:]), passed=verdict[0].startswith("PASSED"))
        if verdict
        else tag("h1", title)
    )
    body = [top, *(tag("p", text) for text in remarks), table(*_cells(result, unit_of))]
    for column, joint in enumerate(result.joints[:_MAX_PLOTTED]):
        panels = []
        for signal in (signal for signal in ("q", "tau") if signal in result.a):
            a, b = result.a[signal][:, column], result.b[signal][:, column]
            unit = unit_of(signal, joint)
            panels.append(Panel(labelled(signal, unit), {first: (result.time, a), second: (result.time, b)}))
            panels.append(
                Panel(labelled(f"error in {signal} ({second} - {first})", unit), {"": (result.time, b - a)})
            )
        body += tag("h2", joint), image(line_plots(panels, "time, s"), f"Position and torque of {joint}")
    if len(result.joints) > _MAX_PLOTTED:
        body.append(tag("p", f"Only the first {_MAX_PLOTTED} joints are plotted."))
    write_file(document(title, *body), path)
    say(f"The plots are in {path}")
