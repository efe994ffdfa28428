"""Snapshots of earlier formats, brought up to date."""

from typing import Any

import numpy as np

from rtsim.sim.layout import Layout
from rtsim.sim.snapshot import FORMAT, Snapshot, Table

# Format 1 held whole records. Restoring takes the fields that are state, so only those need their new names.
RENAMED_TABLES = {"touch_store": "manifold_store"}
RENAMED_FIELDS = {
    "bodies": {"last_touch": "last_manifold"},
    "manifold_store": {"least_gap": "min_gap", "greatest_gap": "max_gap"},
}
_SAMPLED = ("encoders", "inertial_units", "load_cells")


def migrated(snapshot: Snapshot, layout: Layout) -> Snapshot:
    """`layout` is of the scene that it is restored into. One that does not fit may raise a LookupError."""
    if snapshot._facts["format"] == FORMAT:
        return snapshot
    tables = {RENAMED_TABLES.get(name, name): table.copy() for name, table in snapshot._tables.items()}
    for name in tables.keys() & RENAMED_FIELDS:
        fields = RENAMED_FIELDS[name]
        tables[name].dtype.names = tuple(fields.get(old, old) for old in tables[name].dtype.names or ())
    facts = snapshot._facts
    counters = {"tick": "i8", "repairs": "i8", "worst_residual": "f8"}
    tables["world"] = np.array([tuple(facts[name] for name in counters)], list(counters.items()))
    tables["solves"] = np.zeros_like(layout.arrays["solves"])  # they were not counted

    places = _places_of_readings(layout)
    for name in tables.keys() & {"truth", "measured"}:
        if len(tables[name]) != len(places):
            raise IndexError(name)
        tables[name][places] = tables[name].copy()
    samplings = [each for name in _SAMPLED if name in tables for each in tables[name]["sampling"]]
    structure: dict[str, Any] = {
        "floating": tables["trees"]["is_floating"].tolist() if "trees" in tables else [],
        "delays": [[int(places[each["first"]]), int(each["delay"])] for each in samplings],
    }
    return Snapshot(tables, facts | {"structure": structure, "format": FORMAT})


def _places_of_readings(layout: Layout) -> Table:
    """Where each of format 1's is now. It had all robots' IMUs, and then all their force sensors."""
    devices, places = layout.devices, list(range(2 * len(layout.arrays["q"])))
    for group in ("imu", "wrench"):
        for vector, table in zip(devices.vectors, devices.tables, strict=True):
            places += range(devices.size)[vector][table.groups()[group]]
    return np.array(places, np.intp)
