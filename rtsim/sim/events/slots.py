"""The tables of faults: a slot for each of the scene's, and some for those that programs request."""

import itertools
from typing import Any

import msgspec
import numpy as np

from rtsim.base.errors import UsageError
from rtsim.compiler.records import Table, pointer_to, table
from rtsim.kernels import fault_records as k
from rtsim.kernels.devices import Corruption, Load
from rtsim.kernels.hand_records import LOADS_PER_HAND
from rtsim.kernels.world import NONE
from rtsim.scene.faults.kinds import KINDS
from rtsim.scene.models import Scene
from rtsim.scene.schedule import Window
from rtsim.sim.engine import Engine, Write, write
from rtsim.sim.event_facts import note_of
from rtsim.sim.events.windows import WindowQueue

NOTE_BYTES = 384  # for a fault's keys, without the names of the things that it acts on


def _note_size(scene: Scene) -> int:
    """A fault names a model, and one link or sensor or any of its joints."""
    targets = scene.fault_targets
    models, names = {**targets.robots, **targets.objects}, [""]
    for name, model in models.items():
        names += [name, *(link.name for link in model.mechanism.links)]
        names += model.sensors.by_name()
    joints = max((len(model.joints) for model in models.values()), default=0)
    return NOTE_BYTES + 2 * max(len(name.encode()) for name in names) + 3 * joints


class Slots:
    def __init__(self, engine: Engine, scene: Scene, own: list[WindowQueue], room: int) -> None:
        """The world points at these tables from now on, so no step may be running."""
        self._engine, self.own, self.room, count = engine, len(own), room, len(own) + room
        self.joints = sorted({joint.name for model in scene.models for joint in model.joints})
        readings = [each.first.readings for each in own] + [len(engine.arrays["measured"])] * room
        self.first_stuck = [0, *itertools.accumulate(readings)]
        self.stuck, self.notes = np.zeros(sum(readings)), np.zeros((room, _note_size(scene)), np.uint8)
        self.states, self._plans = table(k.FaultState, count), table(k.FaultPlan, count)
        self.states["number"] = NONE
        self.activity = np.zeros(k.FIRST_ROW + k.ROW_SIZE * count, np.int64)
        self.held: dict[int, WindowQueue] = {}  # by slot, until the next fault takes it

        faults, hands = engine.world["faults"], len(engine.arrays["hands"])
        self._tables = {
            "states": self.states,
            "plans": self._plans,
            "activity": self.activity,
            "slot_store": np.zeros(count, np.int64),
            "load_store": table(Load, LOADS_PER_HAND * hands + len(engine.arrays["bands"]) + count),
            "corruption_store": table(Corruption, sum(readings)),
            "joint_store": np.zeros(len(engine.arrays["joints"]), np.int64),
        }
        for name, array in self._tables.items():
            faults[name] = pointer_to(array)
        faults["own"], engine.arrays["loads"] = self.own, self._tables["load_store"]

    def free(self) -> list[int]:
        """A step may free more of them meanwhile, but never takes one."""
        return [self.own + at for at in np.flatnonzero(self.states["number"][self.own :] == NONE).tolist()]

    def put(self, slot: int, queue: WindowQueue, state: dict[str, Any]) -> list[Write]:
        """Once they are committed, `queue` has to be among those that are `held`."""
        tables = {"queue": queue.ring, "counters": queue.counters, "stuck_at": self._stuck_of(slot)}
        plan: dict[str, Any] = {key: pointer_to(array) for key, array in tables.items()}
        plan["kind"] = list(KINDS).index(queue.fault.kind)
        writes = [
            self._engine.write_record(self._plans, slot, plan),
            self._engine.write_record(self.states, slot, {"number": queue.number, "active": NONE} | state),
        ]
        if slot >= self.own:
            note, room = note_of(msgspec.to_builtins(queue.fault), self.joints), self.notes[slot - self.own]
            if len(note) > len(room):
                raise UsageError(f"the keys of this {queue.fault.kind} take more than {len(room)} bytes")
            writes.append((room.ctypes.data, note))
        return writes + (self._engine.use_motors() if queue.first.record["kind"][0] == k.STRENGTH else [])

    def put_at(
        self, slot: int, queue: WindowQueue, window: Window, active: int, stuck: list[float]
    ) -> list[Write]:
        """With times from the start of the run. It sets the fault's queue, so no step may be running."""
        queue.start_at(window)
        state = {"window": window.number, "begin": window.begin, "end": window.end, "active": active}
        room = self._stuck_of(slot)[: len(stuck)]
        return [*self.put(slot, queue, state | {"stuck_count": len(stuck)}), write(room, stuck)]

    def stop(self, number: int) -> list[Write]:
        """They do no harm if the fault ends before they are committed."""
        slots = np.flatnonzero(self.states["number"] == number).tolist()
        return [write(self.states["is_stopping"][slot : slot + 1], True) for slot in slots]

    def _stuck_of(self, slot: int) -> Table:
        return self.stuck[self.first_stuck[slot] : self.first_stuck[slot + 1]]
