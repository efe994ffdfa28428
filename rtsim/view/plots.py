"""A plot of the signals that the user chooses, over the last seconds."""

from collections import deque
from collections.abc import Iterable

import numpy as np
import viser
from viser import uplot

from rtsim.view.inputs import Inputs, assign
from rtsim.view.moment import Moment
from rtsim.view.signals import Read, owners, signals_of
from rtsim.view.world import PosedScene

SECONDS = 5.0
_MAX_MOMENTS = 1000
_COLOURS = ("#1e6eeb", "#e1642d", "#00a55a", "#b03fc4", "#c9a100", "#555a66")


class Plots:
    def __init__(self, gui: viser.GuiApi, inputs: Inputs, world: PosedScene) -> None:
        self._world = world
        self._moments = deque[Moment](maxlen=_MAX_MOMENTS)
        self._chosen: dict[str, tuple[Read, deque[float]]] = {}
        self._is_stale = False
        self._plot = gui.add_uplot(
            (np.zeros(1), np.zeros(1)),
            (uplot.Series(), uplot.Series()),
            scales={"x": uplot.Scale(time=False, range=(-SECONDS, 0.0))},
            axes=(uplot.Axis(size=30), uplot.Axis(size=62)),
            height=140,
            padding=(8, 12, 0, 0),
        )
        self._owner = gui.add_dropdown("Signals of", owners(world))
        self._signals = signals_of(world, self._owner.value)
        self._signal = gui.add_dropdown("Signal", list(self._signals) or [""])
        inputs.changed(self._owner, self._list_signals)
        inputs.chosen(gui.add_button_group("Plot", ("Add", "Clear")), Add=self._add, Clear=self._clear)
        loads = [name for name in self._signals if name.startswith("wrench.") and name.endswith("force.z")]
        others = [name for name in self._signals if name == "contact_force.z"] or list(self._signals)
        for name in loads[:2] or others[:1]:
            assign(self._signal, name)
            self._add()

    def _list_signals(self) -> None:
        self._signals = signals_of(self._world, self._owner.value)
        self._signal.options = tuple(self._signals) or ("",)

    def _add(self) -> None:
        if read := self._signals.get(self._signal.value):
            name = f"{self._owner.value}.{self._signal.value}"
            self._chosen[name] = read, deque(map(read, self._moments), _MAX_MOMENTS)
            self._chosen = dict(list(self._chosen.items())[-len(_COLOURS) :])
            self._rename()

    def _clear(self) -> None:
        self._chosen = {}
        self._plot.visible = False

    def _rename(self) -> None:
        pairs = zip(self._chosen, _COLOURS, strict=False)
        lines = (uplot.Series(label=name, stroke=colour, width=1.5) for name, colour in pairs)
        self._plot.series = (uplot.Series(label="s"), *lines)
        self._plot.visible = self._is_stale = True
        self.draw()

    def restart(self, moments: Iterable[Moment]) -> None:
        """Replace the history, as after a jump in a replay."""
        self._moments.clear()
        for _, values in self._chosen.values():
            values.clear()
        for moment in moments:
            self.add(moment)

    def add(self, moment: Moment) -> None:
        """Append a moment. One that is earlier than the last starts the plot afresh."""
        if self._moments and moment.time <= self._moments[-1].time:
            if moment.time == self._moments[-1].time:
                return
            self.restart(())
        self._moments.append(moment)
        for read, values in self._chosen.values():
            values.append(read(moment))
        while self._moments[0].time < moment.time - SECONDS:
            self._moments.popleft()
            for _, values in self._chosen.values():
                values.popleft()
        self._is_stale = True

    def draw(self) -> None:
        if self._is_stale and self._chosen:
            times = np.array([moment.time for moment in self._moments])
            self._plot.data = (times - times[-1:], *(np.array(values) for _, values in self._chosen.values()))
            self._is_stale = False
