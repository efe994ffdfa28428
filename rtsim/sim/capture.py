"""A simulation as raw bytes, which cost the loop only a copy. `interaction/decoding.py` reads them."""

from typing import Any

import numpy as np

from rtsim.base.arrays import raw
from rtsim.interaction.decoding import HAND_HEAD
from rtsim.kernels.hand_records import LOADS_PER_HAND
from rtsim.sim.engine import Engine
from rtsim.sim.events.hands import Hands

_BODY = ("rotation", "position", "center", "twist", "mass")
_FIELDS = {  # the channel calls contact manifolds "touches"
    "trees": ("position",),
    "touches": ("body", "other", "frame", "first_point", "end_point"),
    "points": ("position", "link", "other_link", "impulse", "velocity"),
    "loads": ("body", "link", "point", "wrench", "hook", "hook_speed", "start", "stiffness"),
}


def _described(dtype: np.dtype[Any], names: tuple[str, ...]) -> dict[str, Any]:
    """What np.dtype needs to find these fields again."""
    formats = [f"{dtype[name].shape or ''}{dtype[name].base.str}" for name in names]
    assert dtype.fields is not None
    offsets = [dtype.fields[name][1] for name in names]
    return {"names": list(names), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}


class Capture:
    def __init__(self, engine: Engine, hands: Hands) -> None:
        arrays = self._arrays = engine.arrays
        self._world, self._hands = engine.world, hands
        bodies = arrays["bodies"]
        compact = np.zeros(len(bodies), [(name, bodies.dtype[name]) for name in _BODY])
        self._copies = [(compact[name], bodies[name]) for name in _BODY]
        self._fixed = [raw(array) for array in (arrays["q"], arrays["dq"], arrays["trees"], compact)]
        tables = {"touches": arrays["manifold_store"], "points": arrays["point_store"]}
        self._stores = [[raw(row) for row in store] for store in tables.values()]
        self._sizes = [store.itemsize for store in tables.values()]
        tables |= {"trees": arrays["trees"], "loads": arrays["loads"]}
        members = [
            (tree.first_body, tree.members[link.name])
            for tree in engine.layout.trees
            for link in tree.model.mechanism.links
        ]
        self.layout = {
            "records": {name: _described(tables[name].dtype, fields) for name, fields in _FIELDS.items()}
            | {"bodies": _described(compact.dtype, _BODY)},
            "model_of_body": bodies["tree"].tolist(),
            "body_of_link": [first + member.body for first, member in members],
            "link_rotations": np.array([member.frame.rotation for _, member in members]).tobytes(),
            "link_positions": np.array([member.frame.position for _, member in members]).tobytes(),
        }

    def parts(self) -> list[Any]:
        """They are views, and hold until the next step."""
        for copy, source in self._copies:
            copy[...] = source
        tick, collider, slots = int(self._world["tick"]), self._world["collider"], self._hands.slots
        counts = int(collider["manifold_count"]), int(collider["point_count"])
        contacts = [
            store[~tick & 1][: count * size]
            for store, count, size in zip(self._stores, counts, self._sizes, strict=True)
        ]
        records = self._hands.records
        hands = [
            HAND_HEAD.pack(records[slot]["body"], records[slot]["link"], records[slot]["ball"]["rounding"])
            + hand.goal[:3].tobytes()
            + hand.felt[:9].tobytes()
            for slot, hand in slots.items()
        ]
        load_count = self._world["loads"][-2]  # the shape of that array
        loads = raw(self._arrays["loads"][LOADS_PER_HAND * len(slots) : load_count])
        return [tick.to_bytes(8, "little"), *self._fixed, *contacts, loads, b"".join(hands)]
