"""A scene's checks and limits in a `Simulation`, where the same tick judges them as in a run."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from rtsim.base.arrays import Array
from rtsim.base.errors import CheckError, LimitError, UsageError
from rtsim.protocol.robot import Description
from rtsim.sim.engine import Engine
from rtsim.sim.model import Model
from rtsim.tick.checks.judge import Checks
from rtsim.tick.compiled import records
from rtsim.tick.core import Core, event_of
from rtsim.tick.robot import Physics, Robot
from rtsim.tick.safety import Safety, state_without_history
from rtsim.tick.statistics import RobotStatistics


class DrivenModel(Robot):
    """A robot of a simulation, whose drives the tick sets itself."""

    drives: Array

    def __init__(self, model: Model, description: Description) -> None:
        self.description, self.drives = description, model._command
        self.readings, self.with_held = model._readings, model._with_held

    def drive(self, command: Array) -> None:
        self.drives[...] = command


class Guard:
    """`limited` are the robots that have limits. Their commands go through here, and no watchdog runs."""

    def __init__(
        self,
        engine: Engine,
        physics: Physics,
        models: Mapping[str, Model],
        limited: list[Description],
        checks: Checks | None,
    ) -> None:
        self._tick, self._physics, self._models, self.checks = (
            engine.worlds["tick"].data,
            physics,
            models,
            checks,
        )
        robots = [DrivenModel(models[each.name], replace(each, watchdog=math.inf)) for each in limited]
        self._core = Core(engine.dt, robots, physics, checks)
        self._safeties = {
            each.name: Safety(self._core, n, RobotStatistics()) for n, each in enumerate(limited)
        }
        for name in self._safeties:
            models[name]._put_in_force = partial(self._command, name)

    def _command(self, name: str, command: Array) -> None:
        if not self._safeties[name].offer(command):
            raise LimitError(
                f"{name} is in safe mode ({self._safeties[name].reason}) until `rearm` is called"
            )

    def step(self, ticks: int) -> None:
        core, t, breaches = self._core, self._core.t, list[str]()
        t.tick, t.ticks_to_go, t.end = self._tick[0], ticks, records.GOING_ON
        while not core.run() and t.needs_python and not (breaches := self._events()):
            self._physics.plan_ahead()
        breaches += self._events() if t.end else ()
        if t.end == records.BY_PLANT:
            raise self._physics.failure(t.end_code)
        if t.end == records.BY_CHECK and self.checks is not None:
            raise CheckError("; ".join([self.checks.failure(t.tick), *breaches]))
        if breaches:
            raise LimitError("; ".join(breaches))

    def _events(self) -> list[str]:
        safeties, events = (
            list(self._safeties.values()),
            [(kind, event_of(data)) for kind, _, data in self._core.events()],
        )
        return [sentence for kind, event in events if (sentence := safeties[event.robot].note(kind, event))]

    def rearm(self, name: str) -> None:
        if name in self._safeties and (refusal := self._safeties[name].rearm()):
            raise UsageError(refusal)
        self._events()

    def state(self) -> dict[str, Any]:
        """Its facts for a snapshot."""
        safety = {name: each.state() for name, each in self._safeties.items()}
        return {"checks": "" if self.checks is None else self.checks.snapshot().hex(), "safety": safety}

    def restore(self, facts: dict[str, Any]) -> None:
        if self.checks is not None:
            self.checks.restore(bytes.fromhex(facts["checks"]))
        for name, safety in self._safeties.items():
            model = self._models[name]
            plain = state_without_history(model._command if model._was_commanded else None)
            safety.restore(facts.get("safety", {}).get(name, plain), self._tick[0])
