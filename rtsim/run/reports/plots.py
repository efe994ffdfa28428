"""The figures of a page, as SVG. They need the extra `plots`."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtsim.base.arrays import Array
from rtsim.base.extras import import_extra
from rtsim.run.reports.account import Event, printable

_WIDTH = 10.0  # inches
_COLUMNS_OF_PIXELS = 400
_LONGEST_LABEL = 60
_RED, _AMBER, _BLUE = "#c62828", "#e69500", "#2b6cb0"
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#edf0f4",
    "lines.linewidth": 1.2,
}


class Panel(NamedTuple):
    title: str
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]]  # times and values, by label
    bounds: Sequence[float] = ()
    floor: float | None = None  # a value that the axis must show


def require_plots() -> Any:
    """Raise unless the extra `plots` is installed."""
    return import_extra("matplotlib", "plots", "plotting")


@contextmanager
def _drawing(rows: int, columns: int, height: float, svg: io.BytesIO, **options: Any) -> Iterator[list[Any]]:
    matplotlib = require_plots()
    from matplotlib.figure import Figure

    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's own settings could ask for LaTeX
        matplotlib.rcParams.update(_STYLE)
        warnings.simplefilter("ignore")  # of glyphs that it lacks, though the browser draws the text
        figure = Figure(figsize=(_WIDTH, height), layout="constrained")
        yield list(figure.subplots(rows, columns, squeeze=False, **options).flat)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})


def _label(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…")


def _thinned(times: Array, values: Array) -> tuple[Array, Array]:
    """The least and the most of each column of pixels, so that no spike is lost."""
    size = len(values) // _COLUMNS_OF_PIXELS
    if size <= 2:
        return times, values
    whole = len(values) // size * size
    groups, starts = values[:whole].reshape(-1, size), np.arange(0, whole, size)
    least = np.where(np.isnan(groups), np.inf, groups).argmin(axis=1)
    most = np.where(np.isnan(groups), -np.inf, groups).argmax(axis=1)
    kept = np.unique([*(starts + least), *(starts + most), *range(whole - 1, len(values))])
    return times[kept], values[kept]


def line_plots(
    panels: Sequence[Panel], x_label: str, moment: float | None = None, spans: Sequence[Event] = ()
) -> bytes:
    """Two panels in a row. A red line marks the `moment`, and `spans` are shaded."""
    columns, svg = min(len(panels), 2), io.BytesIO()
    rows = -(-len(panels) // columns)
    with _drawing(rows, columns, 0.3 + 1.9 * rows, svg, sharex=True) as every:
        for axes, panel in zip(every, panels, strict=False):
            axes.set_title(_label(panel.title))
            axes.tick_params(labelbottom=True)
            drawn = [axes.plot(*_thinned(*map(np.asarray, line)))[0] for line in panel.lines.values()]
            if any(panel.lines):
                # Among several lines the emptiest corner may be the one that shows the failure.
                place = "upper left" if moment is not None and len(drawn) > 1 else "best"
                axes.legend(drawn, list(map(_label, panel.lines)), fontsize=8, loc=place, framealpha=0.7)
            if panel.floor is not None:
                axes.axhline(panel.floor, linewidth=0)
            for bound in panel.bounds:
                axes.axhline(bound, color=_RED, linestyle="--", linewidth=1)
        limits = every[0].get_xlim()
        for axes in every[: len(panels)]:
            for span in spans:
                axes.axvspan(span.begin, span.end, color=_AMBER, alpha=0.18, linewidth=0.5)
            if moment is not None:
                axes.axvline(moment, color=_RED, linewidth=1)
        every[0].set_xlim(limits)
        for axes in every[: len(panels)][-columns:]:
            axes.set_xlabel(x_label)
        for axes in every[len(panels) :]:
            axes.remove()
    return svg.getvalue()


def histograms(bins: Mapping[str, tuple[Sequence[float], Sequence[int]]]) -> bytes:
    """By title, the edges in microseconds and the counts between them."""
    svg = io.BytesIO()
    with _drawing(1, len(bins), 2.3, svg) as every:
        for axes, (title, (edges, counts)) in zip(every, bins.items(), strict=True):
            axes.stairs(counts, edges, fill=True, color=_BLUE)
            axes.set(title=title, xscale="log", yscale="log", xlabel="µs", ylim=(0.5, 2 * max(counts)))
            axes.set_xlim(10 ** np.floor(np.log10(edges[0])), 10 ** np.ceil(np.log10(edges[-1])))
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:g}")
            axes.minorticks_off()
        every[0].set_ylabel("count")
    return svg.getvalue()


def timeline(lanes: Mapping[str, Sequence[Event]], alarming: Sequence[str], duration: float) -> bytes:
    svg = io.BytesIO()
    with _drawing(1, 1, 0.7 + 0.3 * len(lanes), svg) as (axes,):
        grain = duration / (2 * _COLUMNS_OF_PIXELS)
        for row, (kind, events) in enumerate(lanes.items()):
            cells = {(round(each.begin / grain), round((each.end - each.begin) / grain)) for each in events}
            bars = [(begin * grain, length * grain) for begin, length in sorted(cells)]
            axes.broken_barh(
                bars, (row - 0.3, 0.6), color=_RED if kind in alarming else _AMBER, linewidth=1.5
            )
        axes.set_yticks(range(len(lanes)), list(map(_label, lanes)))
        axes.set(xlim=(-duration / 100, duration * 1.01), ylim=(len(lanes) - 0.5, -0.5), xlabel="simulated s")
    return svg.getvalue()
