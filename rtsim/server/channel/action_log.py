"""The actions since the last step, which the recorder takes before the next."""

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
        self._entries: dict[object, packets.Action] = {}
        self._serial = 0

    def __bool__(self) -> bool:
        return bool(self._entries)

    def require_room(self) -> None:
        if len(self._entries) >= MAX_ENTRIES:
            raise PacketError("busy", f"the limit is {MAX_ENTRIES} actions between two steps")

    def add(self, action: packets.Action) -> None:
        """Of a run of moves or of sticks, only the last is ever in force on a step."""
        name = packets.name_of(type(action))
        self.counts[name] += 1
        self._serial += 1
        key: object = self._serial
        if isinstance(action, packets.Move):
            key = name, action.hand
            if action.orientation is None and isinstance(last := self._entries.get(key), packets.Move):
                action.orientation = last.orientation
        elif isinstance(action, packets.Grab | packets.Probe | packets.Release):
            self._entries.pop(("move", action.hand), None)
        elif not isinstance(action, packets.Physical):
            key = name, getattr(action, "robot", None)
        action.id = 0
        self._entries.pop(key, None)
        self._entries[key] = action

    def hand_to(self, recorder: "Recorder | None") -> None:
        """As JSON, in which every number keeps all its bits."""
        if recorder is not None:
            recorder.interactions([_encode(action) for action in self._entries.values()])
        self._entries.clear()
