"""Where a simulation's state lies, as follows from the roles of its records' fields."""

from typing import Any, cast, get_type_hints

import numpy as np

from rtsim.compiler.records import Table, table
from rtsim.kernels.roles import roles_of
from rtsim.kernels.world import World
from rtsim.sim.layout import TABLES, Layout

# The last tick's contacts are state as whole records. Each store has its count in the collider.
CONTACTS = {"manifold_store": "manifold_count", "point_store": "point_count"}


def state_fields(record: type) -> np.dtype[Any]:
    """The type of its records, with only those fields that hold state in the record itself."""
    whole: Any = table(record, 0).dtype
    layout: Any = {"names": [], "formats": [], "offsets": [], "itemsize": whole.itemsize}
    for name, hint in get_type_hints(record).items():
        kind = whole[name]
        if kind.names:
            kind = state_fields(hint)
        is_address = bool(kind.shape) and kind.base == np.intp
        if kind.names or (name in roles_of(record).state and not is_address):
            layout["names"].append(name)
            layout["formats"].append(kind)
            layout["offsets"].append(whole.fields[name][1])
    return cast(np.dtype[Any], np.dtype(layout))


def state_tables(layout: Layout) -> dict[str, Table]:
    """Views of all the state but the contacts. A table of records shows only the state's fields."""
    tables = {"world": layout.worlds.view(state_fields(World))}
    tables |= {name: layout.arrays[name] for name in roles_of(World).state if name in layout.arrays}
    for name, record in TABLES.items():
        if (kind := state_fields(record)).names:
            tables[name] = layout.arrays[name].view(kind)
    return {name: each for name, each in tables.items() if each.size}
