"""What a column of a CSV file holds, by its name."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rtsim.workflows.logs.log import VECTORS
from rtsim.workflows.logs.series import Key

TIME: Key = ("time", "")
_TIMES = {"time", "t", "timestamp", "time stamp", "stamp", "elapsed", "elapsed time", "seconds", "sec"}
_QUANTITIES = {
    "q": ("q", "qpos", "pos", "position", "positions", "angle"),
    "dq": ("dq", "qd", "qdot", "qvel", "vel", "velocity", "velocities", "speed"),
    "tau": ("tau", "torque", "torques", "effort"),
    "kp": ("kp",),
    "kd": ("kd",),
}
_QUANTITY_OF = {word: quantity for quantity, words in _QUANTITIES.items() for word in words}
_COMMANDED = {"command", "commanded", "cmd", "des", "desired", "target", "goal", "ref", "setpoint", "ff"}
_MEASURED = {"measured", "meas", "actual", "present", "est", "state", "states", "joint"}
_WORD = "|".join(sorted([*_QUANTITY_OF, *_COMMANDED, *_MEASURED - {"joint"}], key=len, reverse=True))
_BEFORE = re.compile(rf"((?:(?:{_WORD})(?:[\W_]+|(?=\d)))+)(.+?)\]?", re.I)
_AFTER = re.compile(rf"(?:/?joint_states/)?(.+?)((?:[\W_]+(?:{_WORD}))+)", re.I)
_UNIT = re.compile(r"(.+?)(?:\s*[(\[]\s*(\D*?)\s*[)\]]|[_ ](ms|us|ns|s|deg|rad|deg_s|rad_s|rpm|nm|mm))", re.I)


class Column(NamedTuple):
    key: Key
    unit: str = ""  # as the header spells it


def column_of(header: str, joints: Sequence[str]) -> Column | None:
    """None for a column that is of no use. `joints` are names to look for, and may be empty."""
    name = header.strip().lstrip("#%").strip()
    key = _key(name, joints, is_guessed=False)
    if key is None and (found := _UNIT.fullmatch(name)):
        key = _key(found[1], joints, is_guessed=True)
        if key is not None:
            return Column(key, found[2] or found[3] or "")
    key = key or _key(name, joints, is_guessed=True)
    return key and Column(key)


def _key(name: str, joints: Sequence[str], *, is_guessed: bool) -> Key | None:
    words = _words(name)
    if " ".join(words) in _TIMES:
        return TIME
    for quantity, parts in VECTORS.items():
        if words[:-1] == _words(quantity) and words[-1] in list(parts) and words[-1] not in joints:
            return quantity, words[-1]
    for joint in sorted(joints, key=len, reverse=True):
        spelled = re.escape(joint).replace("_", "[_ ]")
        for found in re.finditer(rf"(?<![^\W_]){spelled}(?![^\W_])", name, re.I):
            if meaning := _quantity(f"{name[: found.start()]} {name[found.end() :]}"):
                return meaning, joint
    if not is_guessed:
        return None
    # The documented form comes first, as a joint's own name may begin like a quantity.
    if exact := re.fullmatch(r"((?:command\.)?(?:q|dq|tau|kp|kd))\.(.+)", name):
        return _quantity(exact[1]) or "", exact[2]
    for pattern, (what, whose) in ((_BEFORE, (1, 2)), (_AFTER, (2, 1))):
        if (parted := pattern.fullmatch(name)) and (meaning := _quantity(parted[what])):
            return meaning, parted[whose]
    return None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _quantity(text: str) -> str | None:
    words = set(_words(text))
    named = words - _COMMANDED - _MEASURED
    if len(named) != 1 or (quantity := _QUANTITY_OF.get(named.pop())) is None:
        return None
    return f"command.{quantity}" if words & _COMMANDED or quantity in ("kp", "kd") else quantity
