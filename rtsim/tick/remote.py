"""A simulated operator, who moves the remote as the scene says."""

import numpy as np

from rtsim.base.arrays import Array
from rtsim.compiler.records import table
from rtsim.scene.remote import RemoteSpec, listed
from rtsim.scene.schedule import ticks
from rtsim.tick.compiled.remote import Cue, Ramp, Remote
from rtsim.tick.mirror import Write, new, writes_to


class ScriptedRemote:
    def __init__(self, spec: RemoteSpec, dt: float, axes: Array) -> None:
        """The tick writes `axes` in place."""
        cues = []
        for event in sorted(spec.event, key=lambda event: event.time):
            tick, ramp, hold = ticks(event.time, dt), ticks(event.ramp, dt), max(ticks(event.hold, dt), 1)
            cues += [(tick, ramp, False, spec.axes.index(name), goal) for name, goal in event.axes.items()]
            cues += [(tick, hold, True, spec.buttons.index(name), 0.0) for name in listed(event.press)]
        records = table(Cue, len(cues))
        records[...] = cues
        self.record = new(
            Remote,
            cues=records,
            axes=axes,
            ramps=table(Ramp, len(axes)),
            pressed_until=np.zeros(len(spec.buttons), np.int64),
            held_axes=np.zeros(len(axes)),
        )

    def hold(self, axes: dict[int, float], buttons: int) -> list[Write]:
        """What is held overrides the scene's events."""
        values = np.array([axes.get(axis, 0.0) for axis in range(len(self.record.axes))])
        mask = sum(1 << axis for axis in axes)
        return writes_to(self.record, held_axes=values, held_mask=mask, held_buttons=buttons)
