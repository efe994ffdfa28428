"""The joints' ranges as limits. A simulated joint cannot leave its range, but a real one can."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import UsageError
from rtsim.hardware.wiring import Wiring
from rtsim.protocol.robot import Limits
from rtsim.scene.description import loose_joints
from rtsim.scene.models import SceneModel

# A joint that leans on its hard stop reads a little past it, by its calibration and the stop's give.
_TURNING_TOLERANCE, _SLIDING_TOLERANCE = 0.1, 0.005  # rad and m
# A Go2 that lies down has its calves 0.09 rad past their range, and a breach makes a legged robot fall.
_TOLERANCES_IF_FLOATING = 2
_MAX_TOLERANCES_AT_START = 5  # any further out, its zero or the scene is wrong


class Ranges(NamedTuple):
    limits: Limits | None
    targets: Array  # the lowest and the highest that are passed on, in the order of `Wiring.order`


def unlimited(wiring: Wiring) -> Ranges:
    return Ranges(wiring.description.limits, np.outer([-math.inf, math.inf], np.ones(len(wiring.order))))


def enforce_ranges(wiring: Wiring, model: SceneModel, q: Array) -> Ranges:
    """Give each joint that [robot.limits] does not bound its range, widened to where it now rests, at `q`."""
    description, loose, free = wiring.description, loose_joints(model), np.full(len(q), math.inf)
    held = tuple(wiring.names[len(description.joints) :])
    limits = description.limits or Limits(-free, free, free, free, free, held=held)
    bounds, tolerances = np.array([limits.lower, limits.upper]), np.zeros(len(q))
    for index, joint in enumerate(wiring.joints):
        if joint is None or joint.name in loose:
            continue
        tolerance = tolerances[index] = (
            _SLIDING_TOLERANCE if joint.kind == "prismatic" else _TURNING_TOLERANCE
        )
        if np.isfinite(bounds[:, index]).any():
            continue
        if max(joint.lower - q[index], q[index] - joint.upper) > _MAX_TOLERANCES_AT_START * tolerance:
            raise UsageError(
                f"{joint.name} is at {q[index]:.3g}, far outside its range of {joint.lower:g} to "
                f"{joint.upper:g}; check its zero and its direction with --read-only, or move it by hand"
            )
        give = tolerance * (_TOLERANCES_IF_FLOATING if model.mechanism.floats else 1)
        bounds[0, index] = min(joint.lower - give, q[index] - tolerance / 2)
        bounds[1, index] = max(joint.upper + give, q[index] + tolerance / 2)
    if description.limits is None and not np.isfinite(bounds).any():
        return unlimited(wiring)
    # An arm's target is cut off just past the limit: a joint with no stop there then breaches it slowly, and
    # one with a stop leans on it. A legged robot's policy makes its torque with targets far out of range.
    reach = free if model.mechanism.floats else tolerances / 2
    return Ranges(replace(limits, lower=bounds[0], upper=bounds[1]), bounds + np.outer([-1, 1], reach))
