"""The actions of the latest ticks, until the recorder takes them."""

from collections import Counter

import msgspec

from rtsim.interaction import packets
from rtsim.protocol.packets import PacketError
from rtsim.server.recorder import Recorder

MAX_ENTRIES = 1000  # only a run that stands still gathers more than a few

_encode = msgspec.json.Encoder().encode


class ActionLog:
    def __init__(self) -> None:
        self.counts = Counter[str]()  # of the whole run, by type
        self._entries: dict[tuple[int, object], packets.Action] = {}  # by the tick, and what replaces it
        self._serial = 0

    def require_room(self, tick: int) -> None:
        if len(self._entries) >= MAX_ENTRIES and sum(at == tick for at, _ in self._entries) >= MAX_ENTRIES:
            raise PacketError("busy", f"the limit is {MAX_ENTRIES} actions between two steps")

    def add(self, action: packets.Action, tick: int) -> None:
        """It came before the step from this tick. Of a run of moves or of sticks, only the last acts."""
        name = packets.name_of(type(action))
        self.counts[name] += 1
        self._serial += 1
        key: object = self._serial
        if isinstance(action, packets.Move):
            key = name, action.hand
            if action.orientation is None and isinstance(
                last := self._entries.get((tick, key)), packets.Move
            ):
                action.orientation = last.orientation
        elif isinstance(action, packets.Grab | packets.Probe | packets.Release):
            self._entries.pop((tick, ("move", action.hand)), None)
        elif not isinstance(action, packets.Physical):
            key = name, getattr(action, "robot", None)
        action.id = 0
        self._entries.pop((tick, key), None)
        self._entries[tick, key] = action

    def hand_to(self, recorder: Recorder | None, before: float) -> None:
        """Those of earlier ticks, as JSON, in which every number keeps all its bits."""
        for key in [key for key in self._entries if key[0] < before]:
            action = self._entries.pop(key)
            if recorder is not None:
                recorder.interaction(key[0], _encode(action))
