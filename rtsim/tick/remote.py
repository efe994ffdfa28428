"""A simulated operator, who moves the remote as the scene says."""

from rtsim.base.arrays import Array
from rtsim.scene.remote import RemoteSpec, listed
from rtsim.scene.schedule import ticks


class ScriptedRemote:
    def __init__(self, spec: RemoteSpec, dt: float, axes: Array) -> None:
        """`axes` is written in place."""
        self._spec = spec
        self._dt = dt
        self._axes = axes
        self._events = sorted(spec.event, key=lambda event: event.time)
        self._ticks = [ticks(event.time, dt) for event in self._events]
        self._next = 0
        self._ramps: dict[int, tuple[int, int, float, float]] = {}  # by axis: begin, end, from, to
        self._held_until: dict[int, int] = {}  # by button

    def advance(self, tick: int) -> int:
        """Move the axes to where they are at this tick, and return the buttons."""
        if self._ramps:
            self._follow_ramps(tick)
        while self._next < len(self._ticks) and self._ticks[self._next] <= tick:
            self._start_next_event(tick)
        if not self._held_until:
            return 0
        self._held_until = {button: end for button, end in self._held_until.items() if end > tick}
        return sum(1 << button for button in self._held_until)

    def _start_next_event(self, tick: int) -> None:
        event, begin = self._events[self._next], self._ticks[self._next]
        self._next += 1
        for name, value in event.axes.items():
            axis = self._spec.axes.index(name)
            self._ramps[axis] = (begin, begin + ticks(event.ramp, self._dt), float(self._axes[axis]), value)
        self._follow_ramps(tick)
        for button in map(self._spec.buttons.index, listed(event.press)):
            end = tick + max(ticks(event.hold, self._dt), 1)
            self._held_until[button] = max(end, self._held_until.get(button, 0))

    def _follow_ramps(self, tick: int) -> None:
        for axis, (begin, end, start, goal) in list(self._ramps.items()):
            if tick < end:
                self._axes[axis] = start + (goal - start) * (tick - begin) / (end - begin)
            else:
                self._axes[axis] = goal
                del self._ramps[axis]
