"""Taking a simulation's state, and putting it back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.scene.models import Scene
from rtsim.sim.engine import Engine
from rtsim.sim.events import Events
from rtsim.sim.layout import TABLES, Layout
from rtsim.sim.layout.state import CONTACTS, state_tables
from rtsim.sim.migration import Migration
from rtsim.sim.model import Model
from rtsim.sim.parameters import Parameters
from rtsim.sim.snapshot import Snapshot, StateLayout, Table, assign

_OPTIONAL = {"filters", "filtered"}  # an edit of the scene may have added or removed a bandwidth


def _bytes_of(table: Table) -> Table:
    return table.reshape(-1).view(np.uint8)


def state_views(engine: Engine) -> list[Table]:
    """The tables that hold state, as contiguous bytes that stay at their addresses. See `StateLayout`."""
    return [_bytes_of(table) for table in state_tables(engine.layout).values()]


def _structure(layout: Layout) -> dict[str, Any]:
    """What an edit of the scene must keep, for a snapshot to go on in it."""
    arrays, sampled = layout.arrays, ("encoders", "inertial_units", "load_cells", "channels")
    samplings = [each for name in sampled for each in arrays[name]["sampling"]]
    delays = [[int(each["first"]), int(each["delay"])] for each in samplings]
    joints = [list(tree.joints) for tree in layout.trees]
    return {"floating": arrays["trees"]["is_floating"].tolist(), "delays": delays, "joints": joints}


class StateKeeper:
    """It must be made before any fault acts, so it makes the `events` and the `models` itself.

    `views` and `layout` are for a loop that copies the state on its own; see `StateLayout`.
    """

    def __init__(self, engine: Engine, scene: Scene) -> None:
        self._engine, arrays = engine, engine.arrays
        self._tables, self._parameters = state_tables(engine.layout), Parameters(arrays)
        self.views = state_views(engine)
        self.layout = StateLayout(
            {name: (table.dtype, table.shape) for name, table in self._tables.items()},
            arrays["manifold_store"].dtype,
            arrays["point_store"].dtype,
            {
                "scene": engine.layout.fingerprint,
                "structure": _structure(engine.layout),
                "starts": self._parameters.starts,
            },
        )
        # The records as they were loaded: with no fault's changes, such as a payload on a force sensor, and
        # nothing left of a divergence
        records = [
            _bytes_of(arrays[name]) for name in TABLES if name in self._tables or name == "force_sensors"
        ]
        self._loaded = [(each, each.copy()) for each in records]
        self._loaded_world = self._tables["world"].copy()
        self._migration = Migration(scene, engine.layout, self._tables)
        self.events = Events(engine, scene)
        self.models: Mapping[str, Model] = {
            model.spec.name: Model(engine, self.events, index) for index, model in enumerate(scene.models)
        }

    def facts(self, events: dict[str, Any]) -> dict[str, Any]:
        """The state that is kept as plain values, given that of the events."""
        commanded = [name for name, model in self.models.items() if model._was_commanded]
        return {"events": events, "commanded": commanded}

    def take(self, facts: dict[str, Any]) -> Snapshot:
        """`facts` are plain values, which `put_back` returns."""
        contacts = b"".join(_bytes_of(table).data for table in self._engine.last_contacts().values())
        return self.layout.snapshot(
            b"".join(view.data for view in self.views), contacts, facts | self.facts(self.events.state())
        )

    def _fitted(self, snapshot: Snapshot) -> Snapshot:
        """Bring it up to date, or refuse it before anything has changed."""
        if not isinstance(snapshot, Snapshot):
            raise UsageError(f"restore takes what snapshot() returns, not a {type(snapshot).__name__}")
        another, own = "this snapshot is of another scene", self.layout.scene
        try:
            snapshot = self._migration.applied(snapshot)
            tables, facts = snapshot._tables, snapshot._facts
            fits = facts["scene"] == own["scene"]
            fits &= all(len(tables[store]) <= self._engine.arrays[store].shape[1] for store in CONTACTS)
            fits &= all(
                tables[name].shape == self._tables[name].shape for name in self._tables.keys() - _OPTIONAL
            )
            if fits and facts["structure"] != own["structure"]:
                raise UsageError(
                    f"{another}: its fixed models or its sensors' delays differ, or its joints' order"
                )
        except LookupError:
            fits = False
        if not fits:
            raise UsageError(another)
        return snapshot

    def _place_contacts(self) -> None:
        """Format 1 did not keep where their bodies were. Where they are now is off by one tick's motion."""
        manifolds, arrays = self._engine.last_contacts()["manifold_store"], self._engine.arrays
        bodies = arrays["bodies"][manifolds["body"]]
        manifolds["origin"] = arrays["trees"]["position"][bodies["tree"]] + bodies["position"]

    def put_back(self, snapshot: Snapshot) -> dict[str, Any]:
        """Returns the facts that it was taken with."""
        snapshot = self._fitted(snapshot)
        tables, facts = snapshot._tables, snapshot._facts
        for records, loaded in self._loaded:
            records[...] = loaded
        assign(self._tables["world"], self._loaded_world)
        for name, target in self._tables.items():
            if name in tables and tables[name].shape == target.shape:
                assign(target, tables[name])
        for store, count in CONTACTS.items():
            self._engine.world["collider"][count] = len(tables[store])
        for store, target in self._engine.last_contacts().items():
            _bytes_of(target)[...] = 0
            assign(target, tables[store])
        self._parameters.reinstate(facts.get("starts"))
        self._engine.masses_changed()  # the bodies' poses follow from the state, and the events read them
        if "origin" not in (tables["manifold_store"].dtype.names or ()):
            self._place_contacts()
        self.events.restore(facts["events"])
        self._engine.masses_changed()
        for name, model in self.models.items():
            model._was_commanded = name in facts["commanded"]
            model._set_holding_gains()
        return facts


def assemble(engine: Engine, scene: Scene) -> tuple[Events, Mapping[str, Model], StateKeeper]:
    """The parts of a simulation that hold state."""
    keeper = StateKeeper(engine, scene)
    return keeper.events, keeper.models, keeper
