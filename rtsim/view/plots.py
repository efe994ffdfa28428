"""Plots of the signals that the user chooses, over the last seconds. Each unit has a plot of its own."""

import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import viser
from viser import uplot

from rtsim.base.errors import UsageError
from rtsim.scene.units import labelled
from rtsim.view.inputs import Inputs, assign
from rtsim.view.moment import Moment
from rtsim.view.signals import Plottable, Read, owners, signals_of
from rtsim.view.world import PosedScene

SECONDS = 5.0
_MAX_MOMENTS = 1000
_COLOURS = (
    *("#1e6eeb", "#e1642d", "#00a55a", "#b03fc4", "#c9a100", "#555a66"),
    *("#00a3b5", "#d1265f", "#7a9a01", "#8c564b", "#1b2a80", "#f08bc0"),
)
_NONE = ("",)


class _Curve(NamedTuple):
    signal: str
    unit: str
    series: uplot.Series
    read: Read
    values: deque[float]


class Plots:
    def __init__(self, gui: viser.GuiApi, inputs: Inputs, world: PosedScene) -> None:
        self._gui, self._world = gui, world
        self._ghost: PosedScene | None = None
        self._moments = deque[Moment](maxlen=_MAX_MOMENTS)
        self._chosen: dict[str, tuple[str, str]] = {}  # by the whole name: the owner, and the rest
        self._curves: list[_Curve] = []
        self._plots: dict[str, viser.GuiUplotHandle] = {}
        self._is_stale = False
        self._owner = gui.add_dropdown("Signals of", owners(world))
        self._signals = signals_of(world, self._owner.value)
        self._signal = gui.add_dropdown("Signal", list(self._signals) or _NONE)
        buttons = gui.add_button_group("Plot", ("Add", "Remove", "Clear"))
        self._plotted = gui.add_dropdown("To remove", _NONE)
        self._folder = gui.add_folder(None)  # last, since it grows
        inputs.changed(self._owner, self._list_signals)
        inputs.chosen(buttons, Add=self._add, Remove=self._remove, Clear=self._clear)
        loads = [name for name in self._signals if name.startswith("wrench.") and name.endswith("force.z")]
        others = [name for name in self._signals if name == "contact_force.z"] or list(self._signals)
        for name in loads[:2] or others[:1]:
            assign(self._signal, name)
            self._add()

    def compare_with(self, ghost: PosedScene) -> None:
        """Each signal that a moment's ghost has too gets a second, dashed curve."""
        self._ghost = ghost
        self._rebuild()

    def _list_signals(self) -> None:
        self._signals = signals_of(self._world, self._owner.value)
        self._signal.options = tuple(self._signals) or _NONE

    def _add(self) -> None:
        name = f"{self._owner.value}.{self._signal.value}"
        if name not in self._chosen and len(self._chosen) == len(_COLOURS):
            raise UsageError(f"the plots hold {len(_COLOURS)} signals. Remove one to add another")
        if self._signal.value in self._signals:
            self._chosen[name] = self._owner.value, self._signal.value
            self._rebuild()
            assign(self._plotted, name)

    def _remove(self) -> None:
        self._chosen.pop(self._plotted.value, None)
        self._rebuild()

    def _clear(self) -> None:
        self._chosen.clear()
        self._rebuild()

    def _of_ghost(self, owner: str, rest: str) -> Plottable | None:
        if self._ghost is None:
            return None
        own, theirs = ([robot.name for robot in each.manifest.robots] for each in (self._world, self._ghost))
        # A real robot often goes by another name than its model.
        return signals_of(self._ghost, theirs[0] if own == [owner] and len(theirs) == 1 else owner).get(rest)

    def _rebuild(self) -> None:
        self._curves = []
        for (name, (owner, rest)), colour in zip(self._chosen.items(), _COLOURS, strict=False):
            read, unit = signals_of(self._world, owner)[rest]
            lines = [(uplot.Series(label=labelled(name, unit), stroke=colour, width=1.5), read)]
            if ghost := self._of_ghost(owner, rest):
                series = uplot.Series(
                    label=labelled(f"{name} (ghost)", unit), stroke=colour, width=1.5, dash=(5.0, 4.0)
                )
                lines.append((series, _from_ghost(ghost.read)))
            for series, each in lines:
                self._curves.append(
                    _Curve(name, unit, series, each, deque(map(each, self._moments), _MAX_MOMENTS))
                )
        for plot in self._plots.values():
            plot.remove()
        with self._folder:
            self._plots = {
                unit: self._plot_of(unit) for unit in dict.fromkeys(each.unit for each in self._curves)
            }
        self._plotted.options = tuple(self._chosen) or _NONE

    def _plot_of(self, unit: str) -> viser.GuiUplotHandle:
        return self._gui.add_uplot(
            self._data(unit),
            (uplot.Series(label="s"), *(each.series for each in self._curves if each.unit == unit)),
            scales={"x": uplot.Scale(time=False, range=(-SECONDS, 0.0))},
            axes=(uplot.Axis(size=26), uplot.Axis(size=52, label=unit, labelSize=16)),
            height=120,
            padding=(8, 12, 0, 0),
        )

    def _data(self, unit: str) -> tuple[np.ndarray, ...]:
        times = np.array([moment.time for moment in self._moments] or [0.0])
        values = (np.array(each.values or [math.nan]) for each in self._curves if each.unit == unit)
        return times - times[-1], *values

    def restart(self, moments: Iterable[Moment]) -> None:
        """Replace the history, as after a jump in a replay."""
        self._moments.clear()
        for curve in self._curves:
            curve.values.clear()
        for moment in moments:
            self.add(moment)

    def add(self, moment: Moment) -> None:
        """Append a moment. One that is earlier than the last, or of another episode, starts afresh."""
        if self._moments:
            last = self._moments[-1]
            if (moment.episode, moment.time) == (last.episode, last.time):
                return
            if moment.episode != last.episode or moment.time < last.time:
                self.restart(())
        self._moments.append(moment)
        for curve in self._curves:
            curve.values.append(curve.read(moment))
        while self._moments[0].time < moment.time - SECONDS:
            self._moments.popleft()
            for curve in self._curves:
                curve.values.popleft()
        self._is_stale = True

    def draw(self) -> None:
        for unit, plot in self._plots.items() if self._is_stale else ():
            plot.data = self._data(unit)
        self._is_stale = False


def _from_ghost(read: Read) -> Read:
    return lambda moment: math.nan if moment.ghost is None else read(moment.ghost)
