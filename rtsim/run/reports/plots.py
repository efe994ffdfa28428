"""The figures of a page, as SVG. They need the extra `plots`."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtsim.base.arrays import Array
from rtsim.base.extras import import_extra
from rtsim.run.events import Event
from rtsim.run.reports.account import printable

_PAGE_WIDTH, _PANEL_WIDTH, _PANEL_HEIGHT, _LINE_HEIGHT = 10.0, 3.7, 2.1, 0.17  # inches
_NOISE = 1e-6  # of a value
_COLUMNS_OF_PIXELS = 400
_USUAL, _HEADROOM = 95, 3.0  # the percentile of values that are no peak, and the axis in units of that
_LONGEST_LABEL, _TITLE_COLUMNS = 52, 44
_RED, _AMBER, _BLUE, _GREEN = "#c62828", "#e69500", "#2b6cb0", "#1a7f37"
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
    title: str  # with the unit that all its lines share, as in "knee, rad"
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]]  # times and values, by label
    bounds: Sequence[float] = ()
    floor: float | None = None  # a value that the axis must show
    cuts_peaks: bool = False  # so that an impact does not flatten all else


def require_plots() -> Any:
    """Raise unless the extra `plots` is installed."""
    return import_extra("matplotlib", "plots", "plotting")


@contextmanager
def _drawing(width: float, height: float, svg: io.BytesIO) -> Iterator[Any]:
    matplotlib = require_plots()
    from matplotlib.figure import Figure

    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's own settings could ask for LaTeX
        matplotlib.rcParams.update(_STYLE)
        warnings.simplefilter("ignore")  # of glyphs that it lacks, though the browser draws the text
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure.subplots()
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
) -> list[bytes]:
    """An SVG for each panel, over the same times. A red line marks the `moment`, and `spans` are shaded."""
    times = [np.asarray(line[0]) for panel in panels for line in panel.lines.values()]
    ends = [float(end) for each in times if each.size for end in (each.min(), each.max())] or [0.0]
    margin = (max(ends) - min(ends)) / 40 or 1e-3
    limits = min(ends) - margin, max(ends) + margin
    return [_line_plot(panel, x_label, limits, moment, spans) for panel in panels]


def _line_plot(
    panel: Panel, x_label: str, limits: tuple[float, float], moment: float | None, spans: Sequence[Event]
) -> bytes:
    svg, labels = io.BytesIO(), list(map(_label, panel.lines)) if any(panel.lines) else []
    columns = max(1, min(len(labels), _LONGEST_LABEL // (max(map(len, labels), default=0) + 6)))
    title = textwrap.wrap(printable(panel.title), _TITLE_COLUMNS, max_lines=3, placeholder="…")
    lines = len(title[1:]) + -(-len(labels) // columns)
    with _drawing(_PANEL_WIDTH, _PANEL_HEIGHT + lines * _LINE_HEIGHT, svg) as axes:
        axes.set(title="\n".join(title), xlabel=x_label, xlim=limits)
        drawn = [axes.plot(*_thinned(*map(np.asarray, line)))[0] for line in panel.lines.values()]
        if labels:  # below the axes, where it covers no curve
            options = {"fontsize": 8, "frameon": False, "borderpad": 0, "handlelength": 1.2}
            axes.figure.legend(drawn, labels, loc="outside lower center", ncols=columns, **options)
        if panel.floor is not None:
            axes.axhline(panel.floor, linewidth=0)
        for bound in panel.bounds:
            axes.axhline(bound, color=_RED, linestyle="--", linewidth=1)
        low, high = axes.get_ylim()
        if high - low < _NOISE * abs(high):  # or rounding would look like motion
            axes.set_ylim(low - abs(high) / 100, high + abs(high) / 100)
        if panel.cuts_peaks:
            _cut_peaks(axes, panel)
        for span in spans:
            axes.axvspan(span.begin, span.end, color=_AMBER, alpha=0.18, linewidth=0.5)
        if moment is not None:
            axes.axvline(moment, color=_RED, linewidth=1)
    return svg.getvalue()


def _cut_peaks(axes: Any, panel: Panel) -> None:
    sizes = np.abs(np.nan_to_num([values for _, values in panel.lines.values()])).max(axis=0)
    limit, (low, high) = _HEADROOM * np.percentile(sizes, _USUAL), axes.get_ylim()
    if 0 < 2 * limit < sizes.max():
        axes.set_ylim(max(low, -limit), min(high, limit))
        axes.set_xlabel(f"{axes.get_xlabel()}\nPeaks of up to {sizes.max():.6g} are cut off.")


def histograms(bins: Mapping[str, tuple[Sequence[float], Sequence[int]]]) -> list[bytes]:
    """By title, the edges in microseconds and the counts between them."""
    svgs = [io.BytesIO() for _ in bins]
    for svg, (title, (edges, counts)) in zip(svgs, bins.items(), strict=True):
        with _drawing(_PANEL_WIDTH, _PANEL_HEIGHT, svg) as axes:
            axes.stairs(counts, edges, fill=True, color=_BLUE)
            axes.set(title=title, xscale="log", yscale="log", xlabel="µs", ylabel="count")
            axes.set_xlim(10 ** np.floor(np.log10(edges[0])), 10 ** np.ceil(np.log10(edges[-1])))
            axes.set_ylim(0.5, 2 * max(counts))
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:g}")
            axes.minorticks_off()
    return [svg.getvalue() for svg in svgs]


def margins(
    title: str, base: float, limit: float, rows: Mapping[str, tuple[float, float | None, Sequence[float]]]
) -> bytes:
    """Each row has the value that was survived, the one that failed, and harsher ones that were survived."""
    svg = io.BytesIO()
    with _drawing(_PANEL_WIDTH, 0.75 + 0.3 * len(rows), svg) as axes:
        for row, (survives, fails, beyond) in enumerate(rows.values()):
            axes.barh(row, survives - base, 0.6, left=base, color=_GREEN)
            if fails is not None:
                axes.barh(row, limit - fails, 0.6, left=fails, color=_RED, alpha=0.15)
                axes.plot(fails, row, "x", color=_RED, markeredgewidth=2, clip_on=False)
            axes.plot(beyond, [row] * len(beyond), "o", color=_GREEN, markersize=4, clip_on=False)
        axes.set_yticks(range(len(rows)), list(map(_label, rows)))
        axes.set(title=title, xlim=(base, limit), ylim=(len(rows) - 0.5, -0.5))
    return svg.getvalue()


def timeline(lanes: Mapping[str, Sequence[Event]], alarming: Sequence[str], duration: float) -> bytes:
    svg = io.BytesIO()
    with _drawing(_PAGE_WIDTH, 0.7 + 0.3 * len(lanes), svg) as axes:
        grain = duration / (2 * _COLUMNS_OF_PIXELS)
        for row, (kind, events) in enumerate(lanes.items()):
            cells = {(round(each.begin / grain), round((each.end - each.begin) / grain)) for each in events}
            bars = [(begin * grain, length * grain) for begin, length in sorted(cells)]
            axes.broken_barh(
                bars, (row - 0.3, 0.6), color=_RED if kind in alarming else _AMBER, linewidth=1.5
            )
        axes.set_yticks(range(len(lanes)), list(map(_label, lanes)))
        axes.set(xlim=(-duration / 100, duration * 1.01), ylim=(len(lanes) - 0.5, -0.5))
        axes.set_xlabel("time of the whole run, s")
    return svg.getvalue()
