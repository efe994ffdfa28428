"""Keyframes, and the smooth paths between them that say what is wanted of the robot at each instant."""

from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from scipy.spatial.transform import Rotation

import rtsim

from .base import Array, Number, ease
from .linkage import Linkage, Placement

Vector = tuple[Number, Number, Number]

SAMPLE_TIME = 0.025  # s
FEET = ("left_foot", "right_foot")
FOOT_CLEARANCE = 0.04  # m above the higher end of a step
MIRROR = np.array([1.0, -1.0, 1.0])


class Keyframe(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """What has changed `time` seconds after the keyframe before. All else stays."""

    time: Annotated[float, Meta(ge=0.1, le=60)]
    over: tuple[Number, Number] | None = None
    height: Number | None = None
    at: dict[str, Vector] = {}
    turn: dict[str, Vector] = {}
    force: dict[str, Vector] = {}
    pose: dict[str, Number] = {}


@dataclass
class Goal:
    """What is wanted at one instant. Links are given by their numbers."""

    pose: Array
    height: float
    at: dict[int, Array] = field(default_factory=dict)
    turn: dict[int, Array] = field(default_factory=dict)
    force: dict[int, Array] = field(default_factory=dict)


def samples(keyframe: Keyframe) -> Array:
    """The fractions of the keyframe's time at which the path is sampled, up to 1."""
    return np.linspace(0.0, 1.0, round(keyframe.time / SAMPLE_TIME) + 1)[1:]


def support_path(keyframes: list[Keyframe], start: Array) -> Array:
    """Where the feet bear the weight at each sample, the first being `start`."""
    path = [start]
    for keyframe in keyframes:
        before = path[-1]
        after = before if keyframe.over is None else np.array(keyframe.over)
        path += [before + s * (after - before) for s in samples(keyframe)]
    return np.array(path)


def goals(model: Linkage, keyframe: Keyframe, before: Goal, placement: Placement) -> list[Goal]:
    """The goal at each sample from one keyframe to the next.

    A link that is named for the first time starts where it is.
    """
    at, force = (_by_link(model, table, MIRROR) for table in (keyframe.at, keyframe.force))
    turn = _by_link(model, keyframe.turn, -MIRROR)
    if keyframe.height is not None and (not model.floats or 0 in at | before.at):
        raise rtsim.Error(f"`height` cannot act, since {model.links[0]} is fixed or placed by `at`")
    if keyframe.over is not None and not model.floats:
        raise rtsim.Error("`over` is for a robot that stands on feet")
    pose = before.pose.copy()
    for name, value in keyframe.pose.items():
        joint = _index("joint", name, model.joints)
        if not model.lower[joint] <= value <= model.upper[joint]:
            raise rtsim.Error(
                f"{name} = {value:g} is outside the joint's range, "
                f"{model.lower[joint]:g} to {model.upper[joint]:g}"
            )
        pose[joint] = value
    rise = 0.0 if keyframe.height is None else keyframe.height - before.height

    fractions = samples(keyframe)
    done = np.array([ease(s, 1.0)[0] for s in fractions])
    path = [
        Goal(
            before.pose + d * (pose - before.pose),
            before.height + d * rise,
            dict(before.at),
            dict(before.turn),
            dict(before.force),
        )
        for d in done
    ]
    for link, end in at.items():
        start = before.at.get(link, placement.centres[link])
        for goal, s, d in zip(path, fractions, done, strict=True):
            goal.at[link] = _step(start, end, s) if model.links[link] in FEET else start + d * (end - start)
    for link, angles in turn.items():
        first = Rotation.from_matrix(before.turn.get(link, placement.rotations[link]))
        change = (Rotation.from_euler("xyz", angles) * first.inv()).as_rotvec()
        matrices = (Rotation.from_rotvec(done[:, None] * change) * first).as_matrix()
        for goal, matrix in zip(path, matrices, strict=True):
            goal.turn[link] = matrix
    for link, end in force.items():
        start = before.force.get(link, np.zeros(3))
        for goal, d in zip(path, done, strict=True):
            goal.force[link] = start + d * (end - start)
    return path


def _step(start: Array, end: Array, s: float) -> Array:
    """A foot rises before it travels, so as to clear the edge of a stair."""
    top = max(start[2], end[2]) + FOOT_CLEARANCE
    place: Array = start + ease(s - 0.23, 0.7)[0] * (end - start)
    place[2] = start[2] + ease(s, 0.5)[0] * (top - start[2]) + ease(s - 0.55, 0.45)[0] * (end[2] - top)
    return place


def _by_link(model: Linkage, table: dict[str, Vector], mirror: Array) -> dict[int, Array]:
    """`hands` is the left hand, and its mirror image for the right."""
    values = {name: np.array(value) for name, value in table.items()}
    if "left_hand" in model.links and (both := values.pop("hands", None)) is not None:
        values = {"left_hand": both, "right_hand": mirror * both} | values
    return {_index("link", name, model.links): value for name, value in values.items()}


def _index(kind: str, name: str, names: list[str]) -> int:
    if name not in names:
        raise rtsim.Error(f"there is no {kind} named {name}; there are {', '.join(names)}")
    return names.index(name)
