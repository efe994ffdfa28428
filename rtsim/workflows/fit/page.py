"""The page of a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.run.reports.html import document, image, table, tag
from rtsim.run.reports.plots import Panel, line_plots
from rtsim.scene.units import labelled
from rtsim.workflows.fit.comparison import Curves
from rtsim.workflows.fit.result import error_rows, parameter_rows, tally

_MAX_PLOTTED = 40
_MAX_PIECES = 60
_TITLES = {
    "tau": "Torques along the measured motion",
    "q": "Positions, in rollouts that each start from a measured state",
    "position": "The root's position, in those rollouts",
    "orientation": "The root's turn away from the measured orientation",
}


def page(verdict: str, report: dict[str, Any], every: Sequence[Curves]) -> bytes:
    remarks = [tag("p", text) for text in (*report["failures"], *report["warnings"])]
    head = tag(
        "header",
        tag("h1", "A fit to a log"),
        tag("p", verdict),
        *remarks,
        class_="passed" if report["passed"] else "failed",
    )
    errors, numbers = error_rows(every), parameter_rows(report["parameters"], is_whole=True)
    body = [head, tag("h2", "Errors on the part that was not fitted"), table(errors[0], errors[1:])]
    for curves in every:
        figure = line_plots(_panels(curves), "s of the held-out parts, laid end to end")
        body += tag("h2", _TITLES[curves.signal]), image(figure, f"Measured and simulated {curves.signal}")
    body += tag("h2", "Parameters"), tag("p", tally(report["parameters"])[0]), table(numbers[0], numbers[1:])
    return document("rtsim fit", *body)


def _panels(curves: Curves) -> list[Panel]:
    pieces = curves.times[:_MAX_PIECES]
    starts = np.cumsum([0.0, *(each[-1] - each[0] for each in pieces)])
    time = np.concatenate([each - each[0] + start for each, start in zip(pieces, starts, strict=False)])
    breaks = np.cumsum([len(each) for each in pieces[:-1]], dtype=int)

    def line(values: Array) -> tuple[Array, Array]:
        return np.insert(time, breaks, time[breaks]), np.insert(values[: len(time)], breaks, np.nan)

    panels = []
    for column, name in enumerate(curves.names[:_MAX_PLOTTED]):
        measured, before, after = (each[:, column] for each in (curves.measured, *curves.simulated))
        title = labelled(name, curves.units[column])
        panels.append(
            Panel(title, {"before": line(before), "after": line(after), "measured": line(measured)})
        )
        panels.append(
            Panel(f"error of {title}", {"before": line(before - measured), "after": line(after - measured)})
        )
    return panels
