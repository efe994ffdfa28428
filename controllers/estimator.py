"""How far the centre of mass is from its plan, by the encoders, the IMU and the feet's force sensors."""

import math

import numpy as np

from .base import Array
from .body import ANKLE, Body, Posture, cross
from .target import Target, on_floor

FILTER_TIME = 0.012  # s, against impact spikes in the forces and noise in the velocity
MIN_LOAD = 1.0  # N, so that the plan decides while the sensors feel nothing


class Estimator:
    """Tracks the centre of mass's `error` and `velocity_error` on the floor, as complex numbers.

    It assumes that the feet that bear weight are where the plan has them, so it never tries to undo a slip.
    """

    def __init__(self, body: Body) -> None:
        self._body = body
        self._loads = np.zeros(2)
        self.error = 0j
        self.velocity_error = 0j

    def update(
        self, target: Target, posture: Posture, leg_speeds: Array, spin: Array, loads: Array, elapsed: float
    ) -> None:
        """`spin` is the pelvis's angular velocity in the plan's axes; `loads` the feet's upward forces."""
        fresh = 1 - math.exp(-elapsed / FILTER_TIME)
        self._loads += fresh * (np.maximum(loads, 0.0) - self._loads)
        trust = (self._loads + MIN_LOAD) * [foot.max_load for foot in target.feet]
        error = velocity_error = 0j  # in the air there is nothing to measure from
        if total := trust.sum():
            trust /= total
            ankles = posture.origins[:, ANKLE]
            from_ankles = posture.com - trust @ ankles
            # The centre of mass moves against the ankles as each joint turns, and as the whole body does.
            to_ankles = trust[:, None, None] * (ankles[:, None] - posture.origins)
            by_joint = cross(posture.axes, posture.moments / self._body.mass - to_ankles)
            velocity = leg_speeds.ravel() @ by_joint.reshape(12, 3) + cross(spin, from_ankles)
            error = on_floor(trust @ target.ankles(self._body) + from_ankles - target.com)
            velocity_error = on_floor(velocity - target.velocity)
        self.error += fresh * (error - self.error)
        self.velocity_error += fresh * (velocity_error - self.velocity_error)
