"""Faults, the gantry's moves and hands. They begin and end in a stage of the step, without Python.

The step may run on a thread of its own. All methods belong to one other thread, and only `restore`, `state`
and `report` need the step to stand still.

Changes. Each operation of `Events`, `Hands` and `Gantry` is one call of `engine.commit(writes)`, a function
that a server may replace. Between two ticks it must copy each `(address, bytes)`, in order, then call
`step(worlds, SETTLE)`, which advances nothing, and return the tick. No write depends on the tick on which
it was prepared: the stage counts times from the commit, and finds a grabbed link's pose and mass then. So the
same call on that tick, through the default commit, gives the same bits.

Windows. Those of a fault that recurs are drawn ahead, for `windows.HORIZON` ticks. `replenish` tops them up.
If a queue does starve, `step` returns the ticks that are left, and goes on exactly after `replenish`.

Checkpoints. Copy the views of `live_state` between two ticks. Given those bytes, joined, and `describe()`,
`rtsim.sim.event_facts.facts_from` returns what `state` would have, in any process. One description serves a
whole run, for only `push` changes it, and only a `Simulation` calls that.

What acts. `activity` holds 64-bit words: a counter that rises whenever a fault begins or ends, the number of
faults that act, and for each of those, by number, three more: its number, its window's number, and its kind's
place in `KINDS`. After a step they describe that step.

Addresses. The views and `activity` stay where they are, through `restore` too. They have room for MAX_FAULTS
requested faults at a time. More make them move under the default commit, and are refused under any other.
"""

from typing import Any

import msgspec
import numpy as np

from rtsim.base.arrays import raw
from rtsim.base.errors import UsageError
from rtsim.compiler.loading import announcing_compilation
from rtsim.compiler.records import Table, pointer_to
from rtsim.kernels.fault_records import CHANGES
from rtsim.kernels.world import NONE
from rtsim.scene.faults.kinds import FaultSpec, report_faults
from rtsim.scene.faults.physical import PhysicalFault, Push
from rtsim.scene.models import Scene
from rtsim.scene.schedule import NEVER, Schedule, Window
from rtsim.sim.engine import Engine, Write, write
from rtsim.sim.event_facts import Description, facts_from
from rtsim.sim.events.effects import Effects
from rtsim.sim.events.gantry import hang_gantries
from rtsim.sim.events.hands import Hands
from rtsim.sim.events.requests import requested_fault
from rtsim.sim.events.slots import Slots
from rtsim.sim.events.windows import WindowQueue

MAX_FAULTS = 32  # that a running server's peers have started and that have not ended


class Events:
    def __init__(self, engine: Engine, scene: Scene) -> None:
        self._engine, self._scene = engine, scene
        self._effects = Effects(engine, scene.spec.seed)
        self.hands = Hands(engine)
        self.gantries, self._ordered = hang_gantries(engine)
        self._next_number = np.array([len(scene.spec.fault)], np.int64)
        self._held_pushes: dict[str, int] = {}  # by model and link: the fault that `push` began
        self._unchanged = {
            "surfaces": engine.arrays["surfaces"].copy(),
            "friction": engine.arrays["joints"]["friction"].copy(),
        }
        for name, values in self._unchanged.items():
            engine.world["faults"][name] = pointer_to(values)
        with announcing_compilation(engine.on_compile):
            self._own = [
                self._plan(number, fault)
                for number, fault in enumerate(scene.spec.fault)
                if isinstance(fault, PhysicalFault)
            ]
            slots = self._slots = Slots(engine, scene, self._own, MAX_FAULTS)
            slots.held = dict(enumerate(self._own))
            writes = [each for held in slots.held.items() for each in slots.put(*held, {"origin": NONE})]
            if self._own or self.gantries:
                engine.commit_now(writes + engine.call_for_events)

    def _plan(self, number: int, fault: PhysicalFault) -> WindowQueue:
        return WindowQueue(self._engine, self._effects, fault, self._schedule(number, fault))

    def _schedule(self, number: int, fault: PhysicalFault) -> Schedule:
        return Schedule(fault, self._engine.dt, self._scene.spec.seed, number)

    def request(self, keys: dict[str, Any]) -> int:
        fault = requested_fault("start_fault", self._scene, keys)
        if not isinstance(fault, PhysicalFault):
            raise UsageError(f"start_fault: {fault.kind} acts on packets, and a Simulation has none")
        return self.start(fault)

    def push(self, keys: dict[str, Any]) -> None:
        push = requested_fault("apply_force", self._scene, keys | {"kind": "push"})
        assert isinstance(push, Push)
        where = repr((push.robot or push.object, push.link))
        self._held_pushes[where] = self.start(push, self._held_pushes.get(where))

    @property
    def next_number(self) -> int:
        return int(self._next_number[0])

    def take_number(self) -> int:
        """For a fault that is carried out elsewhere."""
        self._engine.commit([write(self._next_number, self.next_number + 1)])
        return self.next_number - 1

    def start(self, fault: PhysicalFault, replaced: int | None = None) -> int:
        """Its times count from the commit, which also stops the fault `replaced`. Returns its number."""
        if not self._slots.free():
            self._restore(self.state(), 2 * self._slots.room)
        slots, queue = self._slots, self._plan(self.next_number, fault)
        slot = slots.free()[0]
        writes = [] if replaced is None else slots.stop(replaced)
        writes += [*slots.put(slot, queue, {"origin": NONE}), write(self._next_number, queue.number + 1)]
        self._engine.commit(writes + self._engine.call_for_events)
        slots.held[slot] = queue
        return queue.number

    def stop(self, number: int) -> bool:
        """Returns whether there has been such a fault."""
        if not 0 <= number < self.next_number:
            return False
        writes = self._slots.stop(number)
        self._engine.commit(writes and writes + self._engine.call_for_events)
        return True

    def replenish(self) -> None:
        for queue in self._slots.held.values():
            queue.replenish()

    @property
    def requested(self) -> int:
        """How many faults that are not the scene's have yet to end."""
        return self._slots.room - len(self._slots.free())

    @property
    def activity(self) -> Table:
        return self._slots.activity

    def acting(self) -> list[tuple[int, str]]:
        active = self._slots.states["active"].tolist()
        return sorted(
            (each.number, each.fault.kind) for slot, each in self._slots.held.items() if active[slot] != NONE
        )

    def report(self) -> list[dict[str, object]]:
        """Of the scene's own faults."""
        scheduled = []
        for queue, state in zip(self._own, self._slots.states, strict=False):
            schedule = self._schedule(queue.number, queue.fault)
            schedule.window = Window(int(state["window"]), int(state["begin"]), int(state["end"]))
            scheduled.append((queue.fault, schedule))
        return report_faults(scheduled, int(self._engine.world["tick"]))

    def _live(self) -> dict[str, Table]:
        slots, hands, worlds = self._slots, self.hands, self._engine.worlds
        return (
            {key: worlds[key] for key in ("next_event", "plan_motors")}
            | {"next_number": self._next_number, "ordered": self._ordered}
            | {"states": slots.states, "stuck": slots.stuck, "notes": slots.notes}
            | {"hands": hands.records, "goals": hands.goals, "felt": hands.felt}
        )

    def live_state(self) -> list[Table]:
        return [np.asarray(raw(each)) for each in self._live().values() if each.size]

    def describe(self) -> Description:
        slots, tables = self._slots, {name: (each.dtype, each.shape) for name, each in self._live().items()}
        names = slots.joints, list(self.gantries), dict(self._held_pushes)
        return Description(tables, self._engine.dt, slots.own, slots.first_stuck, *names)

    def state(self) -> dict[str, Any]:
        """As plain values."""
        return facts_from(b"".join(view.data for view in self.live_state()), self.describe())

    def restore(self, state: dict[str, Any]) -> None:
        """The records must be restored already, without any fault's changes. Their kinematics come after."""
        self._restore(state, len(state["faults"]) - len(self._own))

    def _restore(self, state: dict[str, Any], room: int) -> None:
        engine, old = self._engine, self._slots  # the world points into the old ones until the commit
        if room > old.room and engine.commit is not engine.commit_now:
            raise UsageError(f"the limit is {old.room} pushes and faults at a time")
        if room > old.room:
            self._slots = Slots(engine, self._scene, self._own, room)
            self.activity[CHANGES] = old.activity[CHANGES]
        self._next_number[0], self._held_pushes = state["next_number"], dict(state["held_pushes"])
        for name, gantry in self.gantries.items():
            gantry.restore(state["gantries"][name])
        # A motor's fault that has ended leaves the stage on, which rounds otherwise.
        writes = engine.use_motors(state["uses_motors"]) + self.hands.restore(state["hands"])
        self._slots.states["number"], self._slots.held = NONE, {}
        for slot, saved in enumerate(state["faults"]):
            writes += self._restore_fault(slot, saved)
        if state["faults"] or state["hands"] or engine.world["faults"]["stage"]:
            writes += [write(engine.worlds["faults"]["was_restored"], True), *engine.call_for_events]
        engine.commit_now(writes)

    def _restore_fault(self, slot: int, saved: dict[str, Any]) -> list[Write]:
        window, active, stuck = Window(*saved["window"]), saved["active"], saved["stuck_at"]
        if "keys" in saved:
            fault: Any = msgspec.convert(saved["keys"], FaultSpec)
            queue = self._plan(saved["number"], fault)
        else:
            queue = self._own[slot]
            # A fault whose times the scene has changed since goes by the new ones.
            if window.begin != NEVER and not (schedule := self._schedule(queue.number, queue.fault)).has(
                window
            ):
                schedule.is_active(int(self._engine.world["tick"]) - 1)
                window, active, stuck = schedule.window, NONE, []
            if stuck and len(stuck) != queue.first.readings:  # it has other channels now, so it sticks afresh
                active, stuck = NONE, []
        self._slots.held[slot] = queue
        return self._slots.put_at(slot, queue, window, active, stuck)
