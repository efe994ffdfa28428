"""Taking a simulation's state, and putting it back."""

from collections.abc import Mapping
from typing import Any

from rtsim.scene.models import Scene
from rtsim.sim.engine import Engine
from rtsim.sim.events import Events
from rtsim.sim.model import Model
from rtsim.sim.parameters import Parameters
from rtsim.sim.snapshot import Snapshot, put_back, take


class StateKeeper:
    def __init__(
        self, engine: Engine, parameters: Parameters, events: Events, models: Mapping[str, Model]
    ) -> None:
        self._engine, self._parameters, self._events, self._models = engine, parameters, events, models

    def take(self, facts: dict[str, Any]) -> Snapshot:
        """`facts` are plain values, which `put_back` returns."""
        commanded = [name for name, model in self._models.items() if model._was_commanded]
        own = {"events": self._events.state(), "commanded": commanded, "starts": self._parameters.starts}
        return take(self._engine, facts | own)

    def put_back(self, snapshot: Snapshot) -> dict[str, Any]:
        if isinstance(snapshot, Snapshot):
            self._parameters.require_fitting(snapshot)
        facts = put_back(self._engine, snapshot)
        self._parameters.reinstate(facts.get("starts"))
        self._events.restore(facts["events"])
        if self._parameters.alter_kinematics(snapshot):
            self._engine.masses_changed()
        for name, model in self._models.items():
            model._was_commanded = name in facts["commanded"]
            model._set_holding_gains()
        return facts


def assemble(engine: Engine, scene: Scene) -> tuple[Events, dict[str, Model], StateKeeper]:
    """The parts of a simulation that hold state, in the order in which they must be made."""
    parameters = Parameters(engine)
    events = Events(engine, scene)
    models = {model.spec.name: Model(engine, events, index) for index, model in enumerate(scene.models)}
    return events, models, StateKeeper(engine, parameters, events, models)
