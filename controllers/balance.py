"""Make the built-in humanoid or biped follow a plan for its centre of mass and feet, without falling.

Inverse kinematics gives the drives their targets, and the stabiliser their torques. The ankles are soft, so
that it is their torque and not their angle that counts.
"""

import math
from abc import abstractmethod
from typing import Annotated

import numpy as np
from msgspec import Meta

from .base import (
    KD_PER_KP,
    Array,
    Command,
    Controller,
    Description,
    Sensors,
    ease,
    find,
    first_imu,
    gentle_duration,
    holding_kp,
    rotation,
)
from .body import ANKLE, Body
from .estimator import Estimator
from .stabiliser import torques
from .target import Target, in_space, standing_feet

Period = Annotated[float, Meta(ge=1e-4, le=0.01)]
DEFAULT_PERIOD = 0.004  # a whole number of ticks at 250, 500, 1000 and 2000 Hz

LEG_KP = (800.0, 2000.0, 2000.0, 2000.0, 100.0, 100.0)
LEG_KD = (20.0, 60.0, 60.0, 60.0, 4.0, 4.0)
# The share of the centre of mass's error that the joint targets follow. At 0 the whole body tips with it
# and the free foot lands early; at 1 the legs' stiffness no longer helps to bring it back.
COMPLIANCE = 0.7
FALLEN_TILT = 0.8  # rad

_UPRIGHT = np.eye(3)


class Balancer(Controller):
    """The base of the controllers that balance. A subclass only plans the centre of mass and the feet."""

    def __init__(self, robot: Description) -> None:
        self.body = body = Body(robot)
        self._imu = first_imu(robot)
        self._foot_sensors = find(("left_foot", "right_foot"), robot.force_sensors, "force sensor", robot)
        self._lower, self._upper = robot.lower, robot.upper
        self._kp = holding_kp(robot)
        self._kd = KD_PER_KP * self._kp
        self._kp[body.legs], self._kd[body.legs] = LEG_KP, LEG_KD

        still = np.zeros(3)
        standing = Target(in_space(0j, body.standing_height), still, still, standing_feet(body))
        self._ready = body.standing_pose.copy()
        for _ in range(20):
            self._ready[body.legs] = self._leg_angles(standing, self._ready[body.legs])[0]

    @abstractmethod
    def plan(self, time: float) -> Target:
        """The target `time` seconds after the robot stood ready. At 0 it stands still over the origin."""

    def start(self, sensors: Sensors) -> None:
        self._start_offset = sensors.q - self._ready
        self._approach = gentle_duration(sensors.q, self._ready)
        self._estimator = Estimator(self.body)
        self._time = 0.0
        self._planned_legs = self._ready[self.body.legs]
        self._fallen = False

    def step(self, sensors: Sensors, time: float) -> Command:
        body, legs, imu = self.body, self.body.legs, sensors.imu[self._imu]
        tilt = rotation(imu[:4])
        self._fallen |= bool(tilt[2, 2] < math.cos(FALLEN_TILT))
        if self._fallen:
            nothing = np.zeros_like(self._kd)
            return Command(sensors.q, nothing, nothing, nothing, self._kd)

        target = self.plan(max(time - self._approach, 0.0))
        elapsed, self._time = time - self._time, time
        # The plan's heading stands in for the IMU's, which drifts and knows nothing of slipping feet.
        pelvis = _facing(target.heading - math.atan2(tilt[1, 0], tilt[0, 0])) @ tilt
        posture = body.posture(sensors.q[legs], pelvis)
        loads = sensors.wrench[self._foot_sensors, 2]
        self._estimator.update(target, posture, sensors.dq[legs], pelvis @ imu[4:7], loads, elapsed)

        done, speed, _ = ease(time, self._approach)
        q, dq = self._ready.copy(), -speed * self._start_offset
        planned, q[legs] = self._leg_angles(
            target, self._planned_legs, COMPLIANCE * done * self._estimator.error
        )
        if elapsed > 0:
            dq[legs] += (planned - self._planned_legs) / elapsed
        self._planned_legs = planned
        q = np.minimum(np.maximum(q + (1 - done) * self._start_offset, self._lower), self._upper)
        return Command(q, dq, torques(body, target, posture, pelvis, self._estimator), self._kp, self._kd)

    def _leg_angles(self, target: Target, guess: Array, shift: complex = 0j) -> tuple[Array, Array]:
        """The angles for the target, and for the same with the centre of mass shifted.

        Where the pelvis must be depends on the legs' own mass, which is taken from the `guess`. One such
        correction a cycle keeps up with a plan.
        """
        facing = _facing(target.heading, target.pitch)
        ankles = (target.ankles(self.body) - target.com) @ facing + self.body.posture(guess, _UPRIGHT).com
        yaws = [foot.yaw - target.heading for foot in target.feet]
        planned = self.body.leg_angles(ankles, yaws)
        shifted = self.body.leg_angles(ankles - in_space(shift) @ facing, yaws)
        planned[:, ANKLE] -= target.pitch
        shifted[:, ANKLE] -= target.pitch
        return planned, shifted


def _facing(yaw: float, pitch: float = 0.0) -> Array:
    cy, sy, cp, sp = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    return np.array([[cy * cp, -sy, cy * sp], [sy * cp, cy, sy * sp], [-sp, 0.0, cp]])
