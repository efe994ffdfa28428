"""A comparison as a table, and as a page with its curves."""

from collections.abc import Sequence
from pathlib import Path

from rtsim.base.console import say
from rtsim.run.files import write_file
from rtsim.run.reports.html import document, image, table, tag
from rtsim.run.reports.plots import Panel, line_plots
from rtsim.workflows.compare.tracks import Comparison

_MAX_PLOTTED = 100


def _cells(result: Comparison) -> tuple[list[str], list[list[str]]]:
    heads = ["joint", *(f"{signal} {key}" for signal in result.a for key in ("rms", "max"))]
    rows = [
        [joint, *(f"{each[key]:.3g}" for each in signals.values() for key in ("rms", "max"))]
        for joint, signals in result.errors().items()
    ]
    return heads, rows


def table_lines(result: Comparison) -> list[str]:
    heads, rows = _cells(result)
    width = max(len(row[0]) for row in (heads, *rows))
    return [f"{name:<{width}}" + "".join(f"{cell:>10}" for cell in cells) for name, *cells in (heads, *rows)]


def write_page(
    result: Comparison, title: str, labels: tuple[str, str], remarks: Sequence[str], path: Path
) -> None:
    first, second = labels
    body = [tag("h1", title), *(tag("p", text) for text in remarks), table(*_cells(result))]
    for column, joint in enumerate(result.joints[:_MAX_PLOTTED]):
        panels = []
        for signal in (signal for signal in ("q", "tau") if signal in result.a):
            a, b = result.a[signal][:, column], result.b[signal][:, column]
            panels.append(Panel(signal, {first: (result.time, a), second: (result.time, b)}))
            panels.append(Panel(f"error in {signal}, {second} - {first}", {"": (result.time, b - a)}))
        body += tag("h2", joint), image(line_plots(panels, "s"), f"Position and torque of {joint}")
    if len(result.joints) > _MAX_PLOTTED:
        body.append(tag("p", f"Only the first {_MAX_PLOTTED} joints are plotted."))
    write_file(document(title, *body), path)
    say(f"The plots are in {path}")
