"""A copy of all that changes in a simulation."""

import io
import json
import zipfile
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from rtsim.base.errors import UsageError

if TYPE_CHECKING:  # the recorder's process stores snapshots, and has no use for Numba
    from rtsim.sim.engine import Engine

Table = NDArray[Any]

FORMAT = 2
TABLES = (
    *("truth", "measured", "waiting", "tau", "commands", "row_impulses", "solves"),
    *(
        "trees",
        "bodies",
        "dofs",
        "joints",
        "motors",
        "force_sensors",
        "encoders",
        "inertial_units",
        "load_cells",
    ),
)
COUNTERS = ("tick", "repairs", "worst_residual", "unconverged_streak")
CONTACTS = {"manifold_store": "manifold_count", "point_store": "point_count"}
MAX_BYTES = 1 << 30

# What format 1 called the tables and fields that have other names now.
RENAMED_TABLES = {"touch_store": "manifold_store"}
RENAMED_FIELDS = {
    "trees": {"first_touch": "first_manifold", "first_other_touch": "first_other_manifold"},
    "bodies": {"last_touch": "last_manifold", "knock": "speculative_margin"},
    "joints": {"most": "max_torque", "least": "min_torque", "grip": "friction_state"},
    "manifold_store": {"least_gap": "min_gap", "greatest_gap": "max_gap"},
}
DROPPED_FIELDS = {
    "bodies": ("bias_wrench",),
    "dofs": ("impulse",),
}  # scratch, which each tick works out again
# State that older snapshots lack. It starts from zero, and not from what the simulation last held.
ADDED_FIELDS = {"dofs": ("expected_change", "expected_reaction"), "joints": ("inertia",)}


@dataclass(frozen=True)
class Snapshot:
    """From `Simulation.snapshot`, for `Simulation.restore`."""

    _tables: dict[str, Table]
    _facts: dict[str, Any]

    def to_bytes(self) -> bytes:
        """A NumPy archive whose fields go by name."""
        file, tables = io.BytesIO(), dict[str, Any](self._tables)
        np.savez_compressed(file, facts=json.dumps(self._facts | {"format": FORMAT}), **tables)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
                raise UsageError("this snapshot is past the limit of 1 GiB")
            tables = dict(np.load(io.BytesIO(data)))
            facts = json.loads(str(tables.pop("facts")))
            if facts["format"] > FORMAT:
                raise UsageError("this snapshot was taken by a later version of rtsim")
            if facts["format"] == 1:
                tables, facts = _from_format_1(tables), facts | {"unconverged_streak": 0}
        except UsageError:
            raise
        except (ValueError, KeyError, TypeError, OSError, zipfile.BadZipFile) as error:
            raise UsageError(f"not a snapshot: {error}") from None
        return cls(tables, facts)


def _from_format_1(tables: dict[str, Table]) -> dict[str, Table]:
    tables = {RENAMED_TABLES.get(name, name): table for name, table in tables.items()}
    for name in tables.keys() & RENAMED_FIELDS:
        fields = RENAMED_FIELDS[name]
        tables[name].dtype.names = tuple(fields.get(old, old) for old in tables[name].dtype.names or ())
    for name in tables.keys() & DROPPED_FIELDS:
        names = tables[name].dtype.names or ()
        tables[name] = tables[name][[field for field in names if field not in DROPPED_FIELDS[name]]]
    return tables | {"solves": np.zeros(4, np.int64)}  # they were not counted


def _copy(table: Table) -> Table:
    """As bytes: NumPy would copy records field by field."""
    return np.frombuffer(bytearray(table.view(np.uint8).data), table.dtype).reshape(table.shape)


def _assign(target: Table, source: Table) -> None:
    """Fields that point at other tables stay, as the source may be from another process."""
    if target.dtype.names is None:
        target[...] = source
        return
    for name in target.dtype.names:
        kind = target.dtype[name]
        if name in (source.dtype.names or ()) and not (kind.shape and kind.base == np.intp):
            _assign(target[name], source[name])


def take(engine: "Engine", facts: dict[str, Any]) -> Snapshot:
    world, arrays = engine.world, engine.arrays
    tables = {name: _copy(arrays[name]) for name in TABLES if arrays[name].size}
    for store, count in CONTACTS.items():
        tables[store] = _copy(arrays[store][(world["tick"] - 1) % 2, : world["collider"][count]])
    counters = {name: world[name].item() for name in COUNTERS}
    return Snapshot(tables, facts | counters | {"scene": engine.layout.fingerprint})


def _fits(tables: dict[str, Table], arrays: dict[str, Table]) -> bool:
    has_room = all(len(tables[store]) <= arrays[store].shape[1] for store in CONTACTS)
    return has_room and all(
        len(tables.get(name, ())) == len(arrays[name]) or not arrays[name].size for name in TABLES
    )


def put_back(engine: "Engine", snapshot: Snapshot) -> dict[str, Any]:
    """Returns the facts that it was taken with."""
    if not isinstance(snapshot, Snapshot):
        raise UsageError(f"restore takes what snapshot() returns, not a {type(snapshot).__name__}")
    world, arrays, tables, facts = engine.world, engine.arrays, snapshot._tables, snapshot._facts
    if facts["scene"] != engine.layout.fingerprint or not _fits(tables, arrays):
        raise UsageError("this snapshot is of another scene")
    for name in COUNTERS:
        world[name] = facts[name]
    for name, fields in ADDED_FIELDS.items():
        for field in fields:
            arrays[name][field] = 0
    for name in tables.keys() & TABLES:
        _assign(arrays[name], tables[name])
    for store, count in CONTACTS.items():
        world["collider"][count] = len(tables[store])
        _assign(arrays[store][(world["tick"] - 1) % 2, : len(tables[store])], tables[store])
    return facts
