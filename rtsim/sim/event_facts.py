"""The state of faults, hands and gantries as plain values, from a copy of their memory. It needs no Numba."""

import math
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from rtsim.scene.schedule import Window, later

Table = NDArray[Any]

_NONE = -1
_LENGTH_BYTES = 4  # before a note
_SPRING = ("point", "frame", "stiffness", "damping", "angular_stiffness", "angular_damping", "max_force")


class Description(NamedTuple):
    """What `facts_from` needs beside the bytes."""

    tables: dict[str, tuple[np.dtype[Any], tuple[int, ...]]]  # in the order of their bytes
    dt: float
    own: int  # how many slots hold the scene's faults
    first_stuck: list[int]  # for each slot
    joints: list[str]  # notes refer to them by their place here
    gantries: list[str]
    held_pushes: dict[str, int]


def note_of(keys: dict[str, Any], joints: list[str]) -> bytes:
    """The keys of a requested fault, for the room that its slot has in the live state."""
    if keys.get("joints"):
        keys = keys | {"joints": [joints.index(name) for name in keys["joints"]]}
    packed = msgspec.msgpack.encode(keys)
    return len(packed).to_bytes(_LENGTH_BYTES, "little") + packed


def _keys(note: bytes, origin: int, description: Description) -> dict[str, Any]:
    """With times from the start of the run."""
    length = int.from_bytes(note[:_LENGTH_BYTES], "little")
    keys: dict[str, Any] = msgspec.msgpack.decode(note[_LENGTH_BYTES:][:length])
    if keys.get("joints"):
        keys["joints"] = [description.joints[index] for index in keys["joints"]]
    times = (key for key in ("start", "until") if keys[key] is not None)
    return keys | {key: later(keys[key], origin, description.dt) for key in times}


def _faults(tables: dict[str, Table], description: Description) -> list[dict[str, Any]]:
    faults = []
    for slot in np.flatnonzero(tables["states"]["number"] != _NONE).tolist():
        state = tables["states"][slot]
        fault = {
            "number": int(state["number"]),
            "window": Window(int(state["window"]), int(state["begin"]), int(state["end"])),
            "active": int(state["active"]),
            "stuck_at": tables["stuck"][description.first_stuck[slot] :][: state["stuck_count"]].tolist(),
        }
        if slot >= description.own:
            note = tables["notes"][slot - description.own].tobytes()
            fault["keys"] = _keys(note, int(state["origin"]), description)
        faults.append(fault)
    return sorted(faults, key=lambda fault: fault["number"])


def _hand_fields(hand: Any) -> dict[str, Any]:
    if not hand["is_probe"]:
        return {key: hand[key].tolist() for key in ("body", "link", *_SPRING)}
    ball = {key: hand["ball"][key].tolist() for key in ("rounding", "rotation")}
    spring = {key: hand[key].tolist() for key in ("stiffness", "max_force")}
    return {"is_probe": True, "ball": ball, **spring, "body": _NONE, "link": _NONE}


def _hands(tables: dict[str, Table]) -> list[Any]:
    hands, goals, felt = tables["hands"], tables["goals"], tables["felt"]
    return [
        [slot, _hand_fields(hands[slot]), goals[slot].tolist(), felt[slot].tolist()]
        for slot in np.argsort(hands["first_load"]).tolist()
        if hands["first_load"][slot] != _NONE
    ]


def corners_in(ordered: Table) -> list[tuple[int, float]] | None:
    """Of a gantry's last move, or None while it follows the scene."""
    corners = list(zip(ordered["tick"].tolist(), ordered["lift"].tolist(), strict=True))
    return None if corners[0][0] == _NONE else corners


def facts_from(data: bytes, description: Description) -> dict[str, Any]:
    """`data` are the views of `Events.live_state`, joined. The scene's faults are known by their number."""
    tables, offset = {}, 0
    for name, (dtype, shape) in description.tables.items():
        tables[name] = np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)
        offset += tables[name].nbytes
    if offset != len(data):
        raise ValueError(f"the state of events has {len(data)} bytes, and its description {offset}")
    if tables["next_event"][0] < 0:
        raise ValueError("the state of events was copied before a commit had been settled")
    return {
        "faults": _faults(tables, description),
        "next_number": int(tables["next_number"][0]),
        "held_pushes": dict(description.held_pushes),
        "hands": _hands(tables),
        "gantries": dict(zip(description.gantries, map(corners_in, tables["ordered"]), strict=True)),
        "uses_motors": bool(tables["plan_motors"][0]),
    }
