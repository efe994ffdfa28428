"""Which robot a state comes from, and which G1 a model is."""

from typing import Any, NamedTuple

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.hardware.unitree.robots import ALIASES, MODELS, UnitreeModel
from rtsim.mechanism.tree import Mechanism

SIMULATOR = 0  # the mode_machine that Unitree's SDK takes for one
_H1_2 = 6  # as the H1-2's controller in unitree_rl_mjlab requires
_LOCKED_WAIST = frozenset({13, 14})
_OF_23 = _LOCKED_WAIST | {20, 21, 27, 28}
_ARMS_ALONE = frozenset(range(15))
_NONE = frozenset[int]()


class Variant(NamedTuple):
    lacks: frozenset[int]  # slots
    efforts: tuple[float, float, float]  # of the joints in _TELLING, in Unitree's URDF files; 0 if absent


_TELLING = ("left_hip_pitch_joint", "left_hip_roll_joint", "left_wrist_pitch_joint")
# By mode_machine, from the README of unitree_ros's g1_description. The likeliest are first.
G1_VARIANTS = {
    5: Variant(_NONE, (88, 139, 5)),
    4: Variant(_OF_23, (88, 139, 0)),
    6: Variant(_LOCKED_WAIST, (88, 139, 5)),
    9: Variant(_ARMS_ALONE, (0, 0, 5)),
    10: Variant(_OF_23, (139, 139, 0)),
    11: Variant(_NONE, (139, 139, 5)),
    12: Variant(_LOCKED_WAIST, (139, 139, 5)),
    13: Variant(_NONE, (88, 139, 13.4)),
    14: Variant(_LOCKED_WAIST, (88, 139, 13.4)),
    15: Variant(_NONE, (139, 139, 13.4)),
    16: Variant(_LOCKED_WAIST, (139, 139, 13.4)),
    1: Variant(_OF_23, (88, 88, 0)),
    2: Variant(_NONE, (88, 88, 5)),
    3: Variant(_LOCKED_WAIST, (88, 88, 5)),
}


def slots_of(model: UnitreeModel, mode_machine: int) -> dict[str, int]:
    """The joints that this variant has. Only the G1 has variants."""
    if model.name != "g1" or mode_machine == SIMULATOR:
        return model.slots
    if mode_machine not in G1_VARIANTS:
        raise unknown_variant(mode_machine)
    lacks = G1_VARIANTS[mode_machine].lacks
    return {joint: slot for joint, slot in model.slots.items() if slot not in lacks}


def unknown_variant(mode_machine: int) -> UsageError:
    known = ", ".join(map(str, sorted(G1_VARIANTS)))
    return UsageError(
        f"mode_machine {mode_machine} is no G1 that rtsim knows ({known}), so its joints are unknown. If "
        "you are sure of them, set mode_machine in --config to a known one with the same joints"
    )


def variant_of(model: UnitreeModel, mechanism: Mechanism) -> int:
    """The mode_machine of a robot's model, by its joints and their efforts.

    A part of a G1, such as its legs, is taken for a part of one with 29 joints.
    """
    if model.name != "g1":
        return _H1_2 if model.is_hg else SIMULATOR
    efforts = {joint.name: joint.effort for joint in mechanism.joints if not joint.passive}
    lacks = frozenset(slot for joint, slot in model.slots.items() if joint not in efforts)
    if all(variant.lacks != lacks for variant in G1_VARIANTS.values()):
        lacks = _NONE

    def agreement(number: int) -> int:
        pairs = zip(_TELLING, G1_VARIANTS[number].efforts, strict=True)
        return sum(efforts.get(joint) == effort for joint, effort in pairs)

    return max((number for number, each in G1_VARIANTS.items() if each.lacks == lacks), key=agreement)


def _twin_of(model: UnitreeModel) -> UnitreeModel:
    (twin,) = (each for each in MODELS.values() if each.state is model.state and each is not model)
    return twin


def other_kind_of(model: UnitreeModel, mechanism: Mechanism) -> str | None:
    """The kind that a scene's model is, if not this one. A G1's legs have the same names as an H1-2's."""
    names = {ALIASES.get(link.joint.name, link.joint.name) for link in mechanism.links if link.joint}
    twin = _twin_of(model)
    own, others = set(model.slots), set(twin.slots)
    return twin.name if names & (others - own) and not names & (own - others) else None


def _slots_with(motors: Any, *members: str) -> set[int]:
    return {slot for slot, motor in enumerate(motors) if any(np.any(motor[name]) for name in members)}


def doubt_about(model: UnitreeModel, slots: set[int], motors: Any, *, is_local: bool) -> str | None:
    """Why these motor states may not be of this kind of robot, which has motors in `slots`.

    Two kinds share each message, and no field names them. But a slot without a motor is all zeros.
    """
    twin = _twin_of(model)
    of_twin = set(twin.slots.values())
    live = _slots_with(motors, "temperature", "q", "dq", "tau_est") & (of_twin | set(model.slots.values()))
    if _slots_with(motors, "temperature"):
        # A waist that is locked may still have its motors.
        may_be_live = _LOCKED_WAIST if set(model.slots.values()) - slots == _LOCKED_WAIST else _NONE
        if missing := slots - live:
            return f"it has no motor in the slots {sorted(missing)}"
        extra = live - slots - may_be_live
        return f"it also has motors in the slots {sorted(extra)}" if extra else None
    if not is_local:
        return "it reports no motor's temperature"
    # A simulator's joint may read exactly zero, so only the other kind's own pattern is evidence.
    fits = [live <= each and max(each) in live for each in (slots, of_twin)]
    return f"its motors are in the slots of a {twin.name}" if fits == [False, True] else None
