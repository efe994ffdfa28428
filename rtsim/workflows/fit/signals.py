"""A piece of a log on an even clock, smoothed alike in all its signals; and which pieces are held out."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.ndimage import correlate1d, minimum_filter1d

from rtsim.base.arrays import Array
from rtsim.workflows.logs.log import Commands, Log

PARTS, HELD_OUT = 12, (3, 7, 11)  # of all the logs' time
FINEST_STEP = 0.001  # s, of the even clock
SMOOTHING = 0.008  # s, the width of the Gaussian; the filter passes half the power at about 25 Hz
REACH = 6  # of the filter, in widths


class Span(NamedTuple):
    """A time without a gap in one of the logs."""

    log: int
    begin: float
    end: float

    def split(self, length: float) -> list["Span"]:
        """Into equal parts of about this length, if it is longer."""
        edges = np.linspace(
            self.begin, self.end, max(round((self.end - self.begin) / length), 1) + 1
        ).tolist()
        return [Span(self.log, edges[k], edges[k + 1]) for k in range(len(edges) - 1)]


def divided(logs: list[Log]) -> tuple[list[Span], list[Span]]:
    """What is fitted, and what is held out. Many short trials go whole to one side."""
    spans = [
        Span(index, float(log.time[max(rows.start, log.first_commanded)]), float(log.time[rows.stop - 1]))
        for index, log in enumerate(logs)
        for rows in log.stretches
        if rows.stop > log.first_commanded
    ]
    part, clock = sum(span.end - span.begin for span in spans) / PARTS, 0.0
    edges = [(k + side) * part for k in HELD_OUT for side in (0, 1)][:-1]
    sides: tuple[list[Span], list[Span]] = [], []
    for log, begin, end in spans:
        inner = [
            begin + edge - clock for edge in edges if end - begin > part and 0 < edge - clock < end - begin
        ]
        for first, last in zip([begin, *inner], [*inner, end], strict=True):
            if last > first:
                sides[int((clock + (first + last) / 2 - begin) / part) in HELD_OUT].append(
                    Span(log, first, last)
                )
        clock += end - begin
    return sides


def rows_of(log: Log, begin: float, end: float) -> slice:
    return slice(int(np.searchsorted(log.time, begin - 1e-9)), int(np.searchsorted(log.time, end + 1e-9)))


def mean_commands(commands: Commands, edges: Array) -> Array:
    """Between each edge and the next, so that a delay need not be a whole number of ticks."""
    first, last = np.searchsorted(commands.time, edges[[0, -1]], "right")
    times = np.concatenate([edges[:1], commands.time[first:last]])
    rows = commands.rows[np.maximum(np.arange(first - 1, last), 0)]
    integral = np.cumsum(rows[:-1] * np.diff(times)[:, None, None], axis=0)
    integral = np.concatenate([np.zeros_like(rows[:1]), integral])
    acting = np.searchsorted(times, edges, "right") - 1
    at_edges = integral[acting] + rows[acting] * (edges - times[acting])[:, None, None]
    return np.asarray(np.diff(at_edges, axis=0) / np.diff(edges)[:, None, None])


class Piece:
    """`fine` is its even clock. `time` has what is left of that after smoothing, a sample in each `width`."""

    def __init__(self, log: Log, span: Span, dt: float) -> None:
        self.log, self.step = log, dt * max(round(FINEST_STEP / dt), 1)
        self._stride = max(round(max(SMOOTHING, 0.7 * log.period) / self.step), 1)
        self.width, self._rows = self._stride * self.step, rows_of(log, span.begin, span.end)
        times = log.time[self._rows]
        count = math.floor((times[-1] - times[0]) / self.step + 1e-6) + 1 if len(times) > 3 else 0
        self.fine = (times[0] if count else 0.0) + self.step * np.arange(count)
        margin = (REACH + 1) * self._stride
        self._kept = slice(margin, max(count - margin, 0), self._stride)
        self.time = self.fine[self._kept]
        # Twice a Gaussian, less its square, leaves slow signals unchanged to the fourth order.
        at = np.arange(-REACH * self._stride, REACH * self._stride + 1) / self._stride
        narrow, wide = np.exp(-(at**2) / 2), np.exp(-(at**2) / 4)
        self._kernel = 2 * narrow / narrow.sum() - wide / wide.sum()

    def even(self, table: Array, later: float = 0.0) -> Array:
        """A table of the log on the clock `fine`, or this many seconds after it."""
        times, values = self.log.time[self._rows], table[self._rows]
        at = np.clip(self.fine + later, times[0], times[-1])
        rows = np.minimum(np.searchsorted(times, at - 1e-7), len(times) - 1)
        if np.abs(times[rows] - at).max() < 1e-7:
            return values[rows]
        if np.diff(times).min() > 0.7 * self.log.period:
            return np.asarray(CubicSpline(times, values)(at))
        rows = np.maximum(rows, 1)  # between stamps that nearly coincide, a spline would swing wide
        share = ((at - times[rows - 1]) / (times[rows] - times[rows - 1]))[:, None]
        return np.asarray(values[rows - 1] * (1 - share) + values[rows] * share)

    def filtered(self, signal: Array) -> Array:
        return np.asarray(correlate1d(signal, self._kernel, axis=0, mode="nearest"))

    def smooth(self, signal: Array) -> Array:
        """From the clock `fine` to `time`."""
        return self.filtered(signal)[self._kept]

    def rate(self, signal: Array) -> Array:
        return np.asarray(np.gradient(signal, self.step, axis=0))

    def derivatives(self, signal: Array) -> tuple[Array, Array, Array]:
        """The smooth signal with its first two derivatives."""
        smooth = self.filtered(signal)
        second = np.diff(smooth, 2, axis=0, prepend=smooth[:1], append=smooth[-1:]) / self.step**2
        return smooth[self._kept], self.rate(smooth)[self._kept], second[self._kept]


def throughout(holds: NDArray[np.bool_], samples: int) -> NDArray[np.bool_]:
    """Where it also holds for this many samples before and after."""
    return np.asarray(minimum_filter1d(holds, 2 * samples + 1, axis=0, mode="nearest"))


def windows(count: int, length: int, hop: int) -> Array:
    """A matrix that takes `count` samples to their means under overlapping Hann windows."""
    shape, starts = np.hanning(length + 2)[1:-1], np.arange(0, count - length + 1, hop)
    matrix = np.zeros((len(starts), count))
    matrix[np.arange(len(starts))[:, None], starts[:, None] + np.arange(length)] = shape / shape.sum()
    return matrix
