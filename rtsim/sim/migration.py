"""Snapshots of earlier formats, brought up to date."""

from typing import Any

import numpy as np

from rtsim.kernels.world import ROWS_PER_JOINT
from rtsim.mechanism.tree import Link, Mechanism
from rtsim.scene.models import Scene
from rtsim.sim.layout import Layout, fingerprint
from rtsim.sim.snapshot import FORMAT, Snapshot, Table, assign

# Format 1 held whole records. Restoring takes the fields that are state, so only those need their new names.
RENAMED_TABLES = {"touch_store": "manifold_store"}
RENAMED_FIELDS = {
    "bodies": {"last_touch": "last_manifold"},
    "manifold_store": {"least_gap": "min_gap", "greatest_gap": "max_gap"},
}
_SAMPLED = ("encoders", "inertial_units", "load_cells")


class Migration:
    """Into one scene, whose `state` must be as it was loaded.

    Format 1 has nothing of the tendons, welds and sensors of MJCF files. Tendons follow from their joints,
    and the rest begins as it was loaded.
    """

    def __init__(self, scene: Scene, layout: Layout, state: dict[str, Table]) -> None:
        self._scene, self._layout = scene, layout
        self._loaded = {name: table.copy() for name, table in state.items()}

    def applied(self, snapshot: Snapshot) -> Snapshot:
        """One that does not fit may raise a LookupError."""
        layout, facts = self._layout, snapshot._facts
        if facts["format"] == FORMAT:
            return snapshot
        if facts["scene"] != fingerprint(self._scene, _links_without_tendons):
            raise KeyError("scene")
        tables = {RENAMED_TABLES.get(name, name): table.copy() for name, table in snapshot._tables.items()}
        for name in tables.keys() & RENAMED_FIELDS:
            fields = RENAMED_FIELDS[name]
            tables[name].dtype.names = tuple(fields.get(old, old) for old in tables[name].dtype.names or ())
        counters = {"tick": "i8", "repairs": "i8", "worst_residual": "f8"}
        tables["world"] = np.array([tuple(facts[name] for name in counters)], list(counters.items()))
        tables["solves"] = np.zeros_like(layout.arrays["solves"])  # they were not counted

        places = self._places(len(tables.get("row_impulses", ())))
        bodies, joints = places["bodies"], _renumbered(tables["bodies"]["joint"], places["joints"])
        if not np.array_equal(joints, layout.arrays["bodies"]["joint"][bodies]):
            raise KeyError("joints")
        for name in tables.keys() & places.keys() & self._loaded.keys():
            tables[name] = self._spread(name, tables[name], places[name])
        for name in tables.keys() & {"truth", "measured"}:
            self._place_tendons(tables[name], places["joints"])
        for key in ("body", "other"):
            tables["manifold_store"][key] = _renumbered(tables["manifold_store"][key], bodies)
        hands = [
            [slot, fields | {"body": int(_renumbered(fields["body"], bodies))}, *rest]
            for slot, fields, *rest in facts["events"]["hands"]
        ]

        samplings = [each for name in _SAMPLED if name in tables for each in tables[name]["sampling"]]
        structure: dict[str, Any] = {
            "floating": tables["trees"]["is_floating"].tolist() if "trees" in tables else [],
            "delays": [[int(places["truth"][each["first"]]), int(each["delay"])] for each in samplings],
            "joints": [list(tree.joints) for tree in layout.trees],
        }
        facts = facts | {"scene": layout.fingerprint, "events": facts["events"] | {"hands": hands}}
        return Snapshot(tables, facts | {"structure": structure, "format": FORMAT})

    def _places(self, rows: int) -> dict[str, Table]:
        """Where each of format 1's entries is now, by table. It had this many `rows` of impulses."""
        layout, arrays = self._layout, self._layout.arrays
        slides = [tree.joints[name] for tree in layout.trees for name in tree.model.mechanism.tendon_joints]
        joints = np.setdiff1d(np.arange(len(arrays["q"])), slides)
        bodies = np.flatnonzero(~np.isin(arrays["bodies"]["joint"], slides))
        impulses = (ROWS_PER_JOINT * joints[:, None] + np.arange(ROWS_PER_JOINT)).ravel()
        of_loops = np.arange(ROWS_PER_JOINT * len(arrays["q"]), len(arrays["row_impulses"]))
        if any(loop.stands_for for tree in layout.trees for loop in tree.model.mechanism.loops):
            of_loops = np.full(max(rows - len(impulses), 0), -1)  # a first guess, which the new loops outdate
        readings = np.concatenate([joints, len(arrays["q"]) + joints, self._places_of_sensors()])
        return {
            **dict.fromkeys(("commands", "tau", "joints", "motors"), joints),
            **dict.fromkeys(("truth", "measured"), readings),
            "bodies": bodies,
            "dofs": np.flatnonzero(np.isin(arrays["dofs"]["body"], bodies)),
            "row_impulses": np.concatenate([impulses, of_loops]),
        }

    def _places_of_sensors(self) -> Table:
        """Format 1 had all robots' IMUs, and then all their force sensors, but only those of the scene."""
        places: list[int] = []
        for kind in ("imu", "force_sensor"):
            for tree in self._layout.trees:
                for sensor in getattr(tree.model.spec, kind, ()):
                    if (kind, sensor.name) not in tree.model.file_sensors:
                        places += self._layout.devices.readings_of(tree, kind, sensor.name)
        return np.array(places, np.intp)

    def _spread(self, name: str, old: Table, places: Table) -> Table:
        """The table at its present size. An entry whose place is -1 is dropped."""
        if old.shape[-1] != len(places):
            raise IndexError(name)
        table = np.zeros(self._loaded[name].shape, old.dtype)
        assign(table, self._loaded[name])
        table[..., places[places >= 0]] = old[..., places >= 0]
        return table

    def _place_tendons(self, readings: Table, known: Table) -> None:
        count = len(self._layout.arrays["q"])
        state = readings[: 2 * count].reshape(2, count)
        followed = state.copy()
        for tree in self._layout.trees:
            tree.follow(*followed)
        followed[:, known] = state[:, known]
        state[...] = followed


def _renumbered(indices: Any, places: Table) -> Table:
    """A negative index stands for none, and stays."""
    renumbered = np.array(indices)
    renumbered[renumbered >= 0] = places[renumbered[renumbered >= 0]]
    return renumbered


def _links_without_tendons(mechanism: Mechanism) -> list[Link]:
    slides = mechanism.tendon_joints
    return [link for link in mechanism.links if not (link.joint and link.joint.name in slides)]
