"""A fault's windows, drawn ahead of the step that takes them."""

import numpy as np

from rtsim.base.values import ORIGIN
from rtsim.compiler.records import pointer_to, table
from rtsim.kernels.fault_records import DRAWN, TAKEN, Occurrence
from rtsim.scene.faults.effects import PhysicalEffect, Wrench
from rtsim.scene.faults.physical import PhysicalFault
from rtsim.scene.schedule import NEVER, Schedule, Window
from rtsim.sim.engine import Engine
from rtsim.sim.events.effects import Effects, LaidOut

HORIZON = 2500  # ticks that a full queue lasts: a quarter of a second at 10 kHz


def _without_force(effect: PhysicalEffect) -> PhysicalEffect:
    return effect._replace(force=ORIGIN) if isinstance(effect, Wrench) else effect


class WindowQueue:
    """Python writes and the stage of faults reads, each on its own thread if need be."""

    def __init__(self, engine: Engine, effects: Effects, fault: PhysicalFault, schedule: Schedule) -> None:
        self.fault, self.number, self._effects, self._schedule = fault, schedule.index, effects, schedule
        self._usual = _without_force(fault.effect(schedule))
        self.first = effects.lay_out(self._usual, self.number)
        # With the window that is in force, and the one that ends the series
        self.ring, self.counters = table(Occurrence, schedule.most_in(HORIZON) + 2), np.zeros(2, np.int64)
        self._laid_out = [self.first] * len(self.ring)  # keeps what the ring points at
        self.ring["effect"] = pointer_to(self.first.record)
        self._publish = None if fault.mean_interval is None else engine.publish_windows
        self.start_at(schedule.first)

    def start_at(self, window: Window) -> None:
        """Only while no step can read the queue."""
        self._schedule.window = window
        self._put()
        self.counters[TAKEN], self.counters[DRAWN] = window.number, self._draw(window.number)

    def replenish(self) -> None:
        if self._publish is not None and (last := self._schedule.window).begin < NEVER:
            taken = self._publish(self.counters, last.number + 1)
            self._publish(self.counters, self._draw(taken))

    def _draw(self, taken: int) -> int:
        """Returns how many windows have been drawn in all."""
        schedule = self._schedule
        while schedule.window.begin < NEVER and schedule.window.number + 1 < taken + len(self.ring):
            schedule.advance()
            self._put()
        return schedule.window.number + 1

    def _put(self) -> None:
        number, begin, end = self._schedule.window
        at, effect = number % len(self.ring), self.fault.effect(self._schedule)
        entry, laid_out = self.ring[at], self._lay_out(_without_force(effect))
        entry["begin"], entry["end"] = begin, end
        if isinstance(effect, Wrench):
            entry["force"] = effect.force
        if laid_out is not self._laid_out[at]:
            entry["effect"], self._laid_out[at] = pointer_to(laid_out.record), laid_out

    def _lay_out(self, effect: PhysicalEffect) -> LaidOut:
        is_alike = type(effect) is type(self._usual)
        if is_alike and effect == self._usual:
            return self.first
        laid_out = self._effects.lay_out(effect, self.number)
        if not is_alike or laid_out.readings > self.first.readings:  # room and stages follow from the first
            raise TypeError(f"{self.fault.kind} must keep its type of effect, and corrupt no more readings")
        return laid_out
