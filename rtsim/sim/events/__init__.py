"""Faults, the gantry's moves and hands. The compiled loop stops at each tick on which one begins or ends."""

from typing import Any

import msgspec

from rtsim.base.errors import UsageError
from rtsim.kernels.world import NONE
from rtsim.scene.faults.effects import MotorStrength, PhysicalEffect, SensorError
from rtsim.scene.faults.kinds import FaultSpec, report_faults
from rtsim.scene.faults.physical import PhysicalFault, Push
from rtsim.scene.models import Scene
from rtsim.scene.schedule import NEVER, Schedule, Window
from rtsim.sim.engine import Engine
from rtsim.sim.events.effects import Effects, Scheduled
from rtsim.sim.events.gantry import Gantry
from rtsim.sim.events.hands import Hands
from rtsim.sim.events.requests import requested_fault


class Events:
    def __init__(self, engine: Engine, scene: Scene) -> None:
        self._engine, self._scene = engine, scene
        self._effects = Effects(engine, scene.spec.seed)
        self.hands = Hands(engine)
        self.gantries = {
            tree.model.spec.name: Gantry(engine, tree, gantry)
            for tree in engine.layout.trees
            if (gantry := getattr(tree.model.spec, "gantry", None))
        }
        self._faults: dict[int, Scheduled] = {}
        self._next_number = len(scene.spec.fault)
        self._held_pushes: dict[str, int] = {}  # by model and link: the fault that `push` began
        for number, fault in enumerate(scene.spec.fault):
            if isinstance(fault, PhysicalFault):
                self._add(number, fault)
        self.act()

    def _add(self, number: int, fault: PhysicalFault) -> Scheduled:
        schedule = Schedule(fault, self._engine.dt, self._scene.spec.seed, number)
        self._faults[number] = Scheduled(fault, schedule)
        if isinstance(fault.effect(schedule), MotorStrength):
            self._engine.use_motors()
        return self._faults[number]

    def request(self, keys: dict[str, Any]) -> int:
        fault = requested_fault("start_fault", self._scene, keys, self._engine.time)
        if not isinstance(fault, PhysicalFault):
            raise UsageError(f"start_fault: {fault.kind} acts on packets, and a Simulation has none")
        return self.start(fault)

    def push(self, keys: dict[str, Any]) -> None:
        push = requested_fault("apply_force", self._scene, keys | {"kind": "push"}, self._engine.time)
        assert isinstance(push, Push)
        where = repr((push.robot or push.object, push.link))
        self.stop(self._held_pushes.get(where, NONE))
        self._held_pushes[where] = self.start(push)

    def take_number(self) -> int:
        self._next_number += 1
        return self._next_number - 1

    def start(self, fault: PhysicalFault) -> int:
        self._add(number := self.take_number(), fault)
        self.act()
        return number

    @property
    def requested(self) -> int:
        """How many faults that are not the scene's have yet to end."""
        return sum(number >= len(self._scene.spec.fault) for number in self._faults)

    def acting(self) -> list[tuple[int, str]]:
        return [
            (number, each.fault.kind) for number, each in self._faults.items() if each.active_window != NONE
        ]

    def stop(self, number: int) -> bool:
        """Returns whether there has been such a fault."""
        if number in self._faults:
            self._faults[number].schedule.stop(int(self._engine.world["tick"]))
            self.act()
        return 0 <= number < self._next_number

    def act(self) -> None:
        tick, changed, upcoming = int(self._engine.world["tick"]), [], [NEVER]
        for number, each in list(self._faults.items()):
            is_active = each.schedule.is_active(tick)
            window = each.schedule.window
            if each.active_window != (window.number if is_active else NONE):
                each.active_window = window.number if is_active else NONE
                changed.append(effect := each.effect)
                if isinstance(effect, SensorError) and effect.how == "stuck":
                    each.stuck_at = self._engine.arrays["measured"][
                        self._effects.readings_of(effect)
                    ].tolist()
            upcoming.append(window.end if is_active else window.begin)
            if window.begin == NEVER and number >= len(self._scene.spec.fault):
                del self._faults[number]
        self._apply(changed, min(upcoming))

    def _apply(self, changed: list[PhysicalEffect] | None, next_event: int) -> None:
        """With None, everything counts as changed."""
        effects, tick = self._effects, int(self._engine.world["tick"])
        active = [each for each in self._faults.values() if each.active_window != NONE]
        bands = [gantry.load(tick) for gantry in self.gantries.values()]
        effects.set_loads(active, self.hands.loads() + [band for band, _ in bands if band])
        effects.update(changed, active)
        self._engine.world["next_event"] = min([next_event, *(until for _, until in bands)])

    def report(self) -> list[dict[str, object]]:
        """Of the scene's own faults."""
        own = len(self._scene.spec.fault)
        scheduled = [(each.fault, each.schedule) for number, each in self._faults.items() if number < own]
        return report_faults(scheduled, int(self._engine.world["tick"]))

    def state(self) -> dict[str, Any]:
        """As plain values. The scene's own faults are known by their number."""
        faults = [
            {
                "number": number,
                "window": each.schedule.window,
                "active": each.active_window,
                "stuck_at": each.stuck_at,
            }
            | ({"keys": msgspec.to_builtins(each.fault)} if number >= len(self._scene.spec.fault) else {})
            for number, each in self._faults.items()
        ]
        return {
            "faults": faults,
            "next_number": self._next_number,
            "held_pushes": dict(self._held_pushes),
            "hands": self.hands.state(),
            "gantries": {name: gantry.state() for name, gantry in self.gantries.items()},
            "uses_motors": bool(self._engine.world["plan_motors"]),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """The kernels' records must be restored already."""
        self._faults, self._next_number = {}, state["next_number"]
        self._held_pushes = dict(state["held_pushes"])
        self.hands.restore(state["hands"])
        for name, gantry in self.gantries.items():
            gantry.restore(state["gantries"][name])
        # A motor's fault that has ended leaves the stage on, which rounds otherwise.
        self._engine.use_motors(state["uses_motors"])
        for saved in state["faults"]:
            number = saved["number"]
            fault: Any = (
                msgspec.convert(saved["keys"], FaultSpec)
                if "keys" in saved
                else self._scene.spec.fault[number]
            )
            each = self._add(number, fault)
            window = Window(*saved["window"])
            # A fault whose times the scene has changed since goes by the new ones.
            if "keys" in saved or window.begin == NEVER or each.schedule.has(window):
                each.schedule.window = window
                each.active_window, each.stuck_at = saved["active"], saved["stuck_at"]
        self._apply(None, 0)  # the next step looks at the schedules again
