"""What the robot's controller makes of its sensors: link-side torques, external forces, and collisions."""

import math

import numpy as np

from rtsim.base.arrays import Array
from rtsim.hardware.franka.arm import Arm
from rtsim.hardware.franka.dynamics import Dynamics, excess, solve_gram
from rtsim.hardware.franka.generators import DT

# Franka publishes none of these four.
_SMOOTHING = 1 - math.exp(-2 * math.pi * 30 * DT)  # a low pass of 30 Hz
_SINGULAR = 1e-6  # det(J J')
_SPEED_SLACK = 0.05  # between a commanded speed at its limit and the measured one
_SLIDING = 0.01  # the speed at which a joint's dry friction is taken to be whole
_MAX_TIP_SPEED = 3.0
_AT_LIMIT = 1e-6  # the physics stops a joint at its limits, and never goes past them


class Sensing:
    """`contact` and `collision` have a flag for each joint, and then six for the wrench."""

    def __init__(self, arm: Arm, dynamics: Dynamics) -> None:
        self._arm, self._dynamics = arm, dynamics
        self.armature, self._damping, self._friction = (
            np.array([getattr(joint, key) for joint in arm.joints])
            for key in ("armature", "damping", "friction")
        )
        self.q, self.dq, self.tau, self.tau_rate, self.external = np.zeros((5, 7))
        self.wrench = np.zeros(6)
        self.contact, self.collision = np.zeros((2, 13), bool)
        self._is_first = True

    def update(self, q: Array, dq: Array, drive: Array, mount: Array) -> None:
        """`drive` is the drives' torque, which does not carry the robot's weight. `mount` places frame K."""
        dynamics = self._dynamics
        ddq = np.zeros(7) if self._is_first else (dq - self.dq) / DT
        dynamics.place(q)
        friction = self._damping * dq + self._friction * np.tanh(dq / _SLIDING)
        tau = drive - self.armature * ddq - friction + dynamics.own_weight()
        expected = dynamics.torques(dq, ddq, with_gravity=True)
        self.external = self.external + _SMOOTHING * (tau - expected - self.external)
        self.tau_rate = np.zeros(7) if self._is_first else (tau - self.tau) / DT
        self.q, self.dq, self.tau, self._is_first = q, dq, tau, False
        self.frame = dynamics.pose(mount)
        self.jacobian = dynamics.jacobian(self.frame)
        wrench, determinant = solve_gram(self.jacobian, self.jacobian.dot(self.external))
        self.wrench = wrench if determinant > _SINGULAR else np.zeros(6)

    def errors(self, thresholds: Array) -> list[str]:
        """Those that would end a motion now, given the thresholds of contact and of collision."""
        position, speed, torque = excess(self._arm, self.q, self.dq, self.tau)
        flags = np.abs(np.concatenate([self.external, self.wrench])) > thresholds
        self.contact, self.collision = flags[0], flags[1]
        tip_speed, collision = math.hypot(*self.jacobian.dot(self.dq).tolist()[:3]), flags[1].tolist()
        found = {
            "joint_position_limits_violation": position > -_AT_LIMIT,
            "joint_velocity_violation": speed > _SPEED_SLACK,
            "cartesian_velocity_violation": tip_speed > _MAX_TIP_SPEED + _SPEED_SLACK,
            "joint_reflex": any(collision[:7]),
            "cartesian_reflex": any(collision[7:]),
            "tau_J_range_violation": torque > -_AT_LIMIT,
        }
        return [name for name, is_so in found.items() if is_so]
