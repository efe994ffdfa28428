"""A simulation as raw bytes, which cost the loop only a copy. `interaction/decoding.py` reads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rtsim.base.arrays import raw
from rtsim.interaction.decoding import HAND_HEAD
from rtsim.kernels.hand_records import LOADS_PER_HAND
from rtsim.sim.engine import Engine
from rtsim.sim.events.hands import Hands
from rtsim.tick.copying import Part, Rows, Table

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


def last_contacts(engine: Engine) -> list[Rows]:
    """The manifolds and the points of the last step."""
    collider, tick = engine.worlds["collider"], engine.worlds["tick"]
    return [
        Rows(engine.arrays[f"{kind}_store"], collider[f"{kind}_count"], tick)
        for kind in ("manifold", "point")
    ]


class Capture:
    """`sources` are copied between two ticks, and `parts` makes a frame's world of the copies."""

    def __init__(self, engine: Engine, hands: Hands) -> None:
        arrays, self._hands = engine.arrays, hands
        bodies, load_count = arrays["bodies"], engine.worlds["loads"][:, -2]  # the shape of that array
        compact = self._compact = np.zeros(len(bodies), [(name, bodies.dtype[name]) for name in _BODY])
        self.sources: list[Part] = [engine.worlds["tick"], arrays["q"], arrays["dq"], arrays["trees"]]
        self.sources += *last_contacts(engine), Rows(arrays["loads"], load_count)
        self.sources += hands.records, hands.goals, hands.felt, *(bodies[name] for name in _BODY)
        tables = {"touches": arrays["manifold_store"], "points": arrays["point_store"]}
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

    def parts(self, copies: Sequence[Table]) -> list[Any]:
        tick, q, dq, trees, manifolds, points, loads, records, goals, felt, *bodies = copies
        for name, values in zip(_BODY, bodies, strict=True):
            self._compact[name] = values
        hands = [
            HAND_HEAD.pack(records[slot]["body"], records[slot]["link"], records[slot]["ball"]["rounding"])
            + goals[slot, :3].tobytes()
            + felt[slot, :9].tobytes()
            for slot in self._hands.slots
        ]
        tables = q, dq, trees, self._compact, manifolds, points, loads[LOADS_PER_HAND * len(hands) :]
        return [tick.tobytes(), *map(raw, tables), b"".join(hands)]
