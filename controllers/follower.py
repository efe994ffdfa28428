"""The force on a hand, and the joint motion that gives the hand a desired velocity."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import lsq_linear

from .base import Array, Command, Description, find
from .body import cross
from .linkage import Linkage
from .rig import Measured, Rig
from .target import GRAVITY

SPEED_SHARE, MAX_SPEED = 0.6, 2.5  # of a joint's top speed, to leave room for a jolt; rad/s
MARGIN = 0.1  # rad that a joint keeps from its limits
MIN_BEND = 0.35  # rad that an elbow keeps from straight
BRAKING = 0.15  # s: a joint moves no faster than would take it to the end of its range in this time
LEASH = 0.1  # rad that a target may be from its joint, so that a blocked limb stores no motion for later
# In the least squares, a joint's 1 rad/s weighs as much as the hand's 0.015 m/s. That tames singular poses,
# and on a lever of 0.2 m takes 0.6% of the hand's speed.
JOINT_WEIGHT = 0.015  # m
HOMING = 0.2  # m of the hand's travel in which spare joints go most of the way back to their ready pose


class Wrist:
    """A force sensor in the frame of its link, and the weight of all that it carries."""

    def __init__(self, model: Linkage, robot: Description, sensor: str, link: str) -> None:
        self._sensor = int(find([sensor], robot.force_sensors, "force sensor", robot)[0])
        self._link = model.links.index(link)
        own_joint = np.flatnonzero(model.moved_by[self._link])[-1]
        self._masses = model.masses * model.moved_by[:, own_joint]

    def load(self, link: int, mass: float) -> None:
        """Count a point mass at this link's centre as part of what the sensor carries."""
        self._masses[link] += mass

    def felt(self, measured: Measured, about: Array) -> tuple[Array, Array]:
        """The external force with the carried weight taken out, and its torque about a point."""
        placement = measured.placement
        force, torque = measured.wrench[self._sensor].reshape(2, 3) @ placement.rotations[self._link].T
        torque += cross(placement.origins[self._link] - about, force)
        torque += cross(self._masses @ (placement.centres - about), np.array([0.0, 0.0, GRAVITY]))
        force[2] += GRAVITY * self._masses.sum()
        return force, torque


class Follower:
    """Moves joint targets so that the hand approaches a desired velocity with a lag, like a damped mass.

    It remembers the velocity that the joints could really give, so nothing builds up against a limit.
    """

    def __init__(self, rig: Rig, joints: Sequence[int], lag: float) -> None:
        self.joints = np.array(joints)
        self._lag = lag
        self._speed = np.minimum(SPEED_SHARE * rig.model.top_speed[self.joints], MAX_SPEED)
        self._ready = rig.ready[self.joints]
        self._lower, self._upper = rig.lower[self.joints] + MARGIN, rig.upper[self.joints] - MARGIN
        elbow = [rig.model.joints[joint].endswith("elbow") for joint in joints].index(True)
        if self._ready[elbow] > 0:
            self._lower[elbow] = MIN_BEND
        else:
            self._upper[elbow] = -MIN_BEND

    def start(self, pose: Array) -> None:
        self._q = pose[self.joints]
        self._dq = np.zeros_like(self._q)
        self._velocity: Array | float = 0.0

    def follow(
        self, measured: Measured, command: Command, task: Array, desired: Array, elapsed: float
    ) -> None:
        """Write this limb's part of `command`, for a `desired` velocity in m/s.

        `task` is the transposed Jacobian: a row for each of the robot's joints, and a column for each entry
        of `desired`.
        """
        q, jacobian = measured.q[self.joints], task[self.joints].T
        self._q = np.clip(self._q + elapsed * self._dq, q - LEASH, q + LEASH)

        # Homing is in proportion to the hand's speed, so a limb that is left alone stays still.
        homing = (self._ready - self._q) * np.linalg.norm(desired[:3]) / HOMING
        fresh = 1 - math.exp(-elapsed / self._lag)
        velocity = self._velocity + fresh * (desired - self._velocity)
        matrix = np.vstack([jacobian, JOINT_WEIGHT * np.eye(len(q))])
        wanted = np.concatenate([velocity, JOINT_WEIGHT * (self._dq + fresh * (homing - self._dq))])
        min_dq = np.clip((self._lower - self._q) / BRAKING, -self._speed, 0.0)
        max_dq = np.clip((self._upper - self._q) / BRAKING, 0.0, self._speed)
        dq = np.linalg.solve(matrix.T @ matrix, wanted @ matrix)
        if (dq < min_dq).any() or (dq > max_dq).any():
            dq = lsq_linear(matrix, wanted, (min_dq, max_dq), method="bvls").x
        self._dq, self._velocity = dq, jacobian @ dq

        # The spring is worked out here. In the drive, a target that moves in stairs would shake the hand in
        # step with the packets, and the sensor would take the hand's own inertia for a steady push.
        command.tau[self.joints] += command.kp[self.joints] * (self._q - q)
        command.q[self.joints], command.dq[self.joints], command.kp[self.joints] = self._q, dq, 0.0


def dead_zone(vector: Array, threshold: float) -> Array:
    """A dead zone: zero up to the threshold, and the whole vector from twice that."""
    size = float(np.linalg.norm(vector))
    return vector if size >= 2 * threshold else vector * max(size / threshold - 1, 0.0)


def clip_norm(vector: Array, size: float) -> Array:
    """The vector, shortened to this length if it is longer."""
    return vector * (size / max(float(np.linalg.norm(vector)), size))
