"""The torques that carry the robot and put the centre of pressure where it restores the plan."""

import cmath
import math

import numpy as np

from .base import Array
from .body import ANKLE, Body, Posture, cross
from .estimator import Estimator
from .target import GRAVITY, Feet, Foot, Target, in_space, on_floor

CAPTURE_GAIN = 2.0  # the centre of pressure's shift per error of the capture point; it must exceed 1
SOLE_MARGIN = 0.01  # m that the centre of pressure keeps from the sole's edge


def torques(body: Body, target: Target, posture: Posture, pelvis: Array, estimate: Estimator) -> Array:
    """Feed-forward torques for all joints, which carry the robot and steer it back to the target."""
    lift, height = GRAVITY + float(target.acceleration[2]), float(target.com[2])
    if lift <= 0:
        return np.zeros_like(body.standing_pose)

    # Swinging a leg takes a moment about the centre of mass, which has to come from the floor too.
    hips, ankles = posture.origins[:, 0], posture.origins[:, ANKLE]
    swung = hips + body.swing_place * (ankles - hips)
    pushes = body.swing_mass * np.array([in_space(foot.acceleration) for foot in target.feet])
    for_swing = on_floor((posture.com[2] - swung[:, 2]) @ pushes) / (body.mass * lift)

    com = on_floor(target.com)
    planned = com - on_floor(target.acceleration) * height / lift + for_swing
    capture_error = estimate.error + estimate.velocity_error * math.sqrt(height / GRAVITY)
    shares, points = _distribute(body, target.feet, planned + CAPTURE_GAIN * capture_error)
    pressure = shares[0] * points[0] + shares[1] * points[1]

    # But for the swing, the floor's force passes through the centre of mass, so as not to spin the robot.
    felt = lift * in_space((com + estimate.error + for_swing - pressure) / height, 1.0)
    from_ankles = [
        in_space(point - foot.centre + cmath.rect(body.sole_ahead, foot.yaw), -body.ankle_height)
        for point, foot in zip(points, target.feet, strict=True)
    ]
    borne = body.mass * np.array(shares)[:, None, None]
    levers = posture.moments - borne * ((ankles + from_ankles)[:, None] - posture.origins)
    legs = cross(posture.axes, levers) @ felt
    swinging = cross(posture.axes, swung[:, None] - posture.origins) @ pushes[..., None]
    legs[:, :ANKLE] += swinging[:, :ANKLE, 0]

    tau: Array = body.holding @ (felt @ pelvis)
    tau[body.legs] = legs
    return tau


def _distribute(body: Body, feet: Feet, pressure: complex) -> tuple[list[float], list[complex]]:
    """Each foot's share of the force and its own centre of pressure, as near `pressure` as soles allow."""
    left, right = feet
    share = ((pressure - right.centre) / (left.centre - right.centre)).real
    share = min(max(share, 1 - right.max_load), left.max_load)
    offset = pressure - share * left.centre - (1 - share) * right.centre
    return [share, 1 - share], [foot.centre + _within_sole(body, foot, offset) for foot in feet]


def _within_sole(body: Body, foot: Foot, offset: complex) -> complex:
    facing = cmath.rect(1.0, foot.yaw)
    local = offset / facing
    length, width = (half - SOLE_MARGIN for half in body.sole_half_size)
    return facing * complex(min(max(local.real, -length), length), min(max(local.imag, -width), width))
