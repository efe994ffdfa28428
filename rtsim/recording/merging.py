"""Merging Python's notes into the tick's records, which are ahead of them."""

import math
import time
from collections import deque

from rtsim.recording.frames import INDEX, Kind
from rtsim.tick.ring import Ring

_STILL_SECONDS = 0.25


class Merger:
    """It leaves a tick in its ring until every note on it has come, or the whole run has stood still."""

    def __init__(self, ticks: Ring, notes: Ring) -> None:
        self._ticks, self._notes = ticks, notes
        self._settled: float = -1
        self._told = -1
        self._head, self._moved_at = 0, time.monotonic()
        self._waiting = deque[tuple[float, int, bytes]]()

    def read_notes(self, *, has_ended: bool) -> None:
        found, head = [], self._notes.head
        while self._notes.tail < head:
            for kind, index, payload in self._notes.take():
                if kind == Kind.SETTLED:
                    self._told = index
                else:  # a segment begins before its tick, and all else follows its tick
                    found.append(
                        (index + (-0.5 if kind == Kind.SEGMENT else 0.5), kind, INDEX.pack(index) + payload)
                    )
        self._waiting = deque(sorted([*self._waiting, *found], key=lambda note: note[0]))
        if (
            ticks_head := self._ticks.head
        ) != self._head:  # after the notes, so it has every tick that they settle
            self._head, self._moved_at = ticks_head, time.monotonic()
        is_still = has_ended or time.monotonic() - self._moved_at > _STILL_SECONDS
        self._settled = math.inf if is_still else self._told

    def take(self) -> list[tuple[int, bytes]]:
        """The next records in order, about 1 MiB of them; or none if there are no more for now."""
        records, notes = [], self._waiting
        for kind, index, payload in self._ticks.take(self._settled, self._head):
            while notes and notes[0][0] < index:
                records.append(notes.popleft()[1:])
            records.append((kind, payload))
        is_drained = not records
        while is_drained and notes and notes[0][0] <= self._settled + 0.5 and not self._awaits_tick(notes[0]):
            records.append(notes.popleft()[1:])
        return records

    def _awaits_tick(self, note: tuple[float, int, bytes]) -> bool:
        return note[1] == Kind.SEGMENT and note[0] > self._settled
