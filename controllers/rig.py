"""The built-in arm, or the built-in humanoid standing still, as a base for controllers that move its limbs.

Arrays over the joints are in the model's order here, whatever the order of the packets.
"""

import math
from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from .balance import FALLEN_TILT
from .base import (
    KD_PER_KP,
    Array,
    Command,
    Controller,
    Description,
    Sensors,
    ease,
    first_imu,
    gentle_duration,
    holding_kp,
    rotation,
)
from .body import Hinges
from .linkage import Linkage, Placement
from .script import FEET
from .target import GRAVITY
from .whole_body import SOLE_DEPTH, UP, joint_torques

# Nothing corrects the balance, so the legs and the waist must be much stiffer than gravity's pull.
STANCE_KP_PER_EFFORT, STANCE_KP_MAX = 20.0, 3000.0
MAX_ELAPSED = 0.05  # s; the targets do not leap to make up for a longer gap between packets

_YAW = Hinges(UP)


class Measured(NamedTuple):
    """The robot now. Axes are level and face the way of the root link, and the origin is that link's."""

    q: Array
    placement: Placement
    moves: Array  # (links, joints, 3): how each link's centre moves with each joint
    turns: Array
    wrench: Array
    pushes: Array  # (links, 3): `move` writes the forces that it feels here, for the legs to bear


class Rig(Controller):
    """Compensates gravity, brings the robot to the pose `ready`, and from then on calls `move`."""

    def __init__(self, model: Linkage, robot: Description, ready: dict[str, float]) -> None:
        self.model = model
        self._places = model.places(robot, "controller")
        self._order = self._places.argsort()
        self._imu = first_imu(robot) if model.floats else None
        self._feet = [model.links.index(foot) for foot in FEET] if model.floats else []
        self.ready = self.pose(model.rest_pose, ready)
        self.lower = np.maximum(model.lower, robot.lower[self._places])
        self.upper = np.minimum(model.upper, robot.upper[self._places])

        self._weights = GRAVITY * model.masses[:, None] * UP
        waist = [name.startswith("waist") for name in model.joints]
        self._stance = np.logical_or(model.moved_by[self._feet].any(axis=0), waist)
        stiff = np.minimum(STANCE_KP_PER_EFFORT * robot.effort, STANCE_KP_MAX)
        self._kp = np.where(self._stance, stiff[self._places], holding_kp(robot)[self._places])
        self._kd = KD_PER_KP * self._kp

    def pose(self, base: Array, changes: dict[str, float]) -> Array:
        """The pose `base`, with these joints changed by name."""
        return np.array([changes.get(name, q) for name, q in zip(self.model.joints, base, strict=True)])

    @abstractmethod
    def begin(self, q: Array) -> Array:
        """Forget the past. Return the pose at which `move` takes over a robot that is now at `q`."""

    @abstractmethod
    def move(self, measured: Measured, command: Command, time: float, elapsed: float) -> None:
        """Change, in place, a command that holds that pose. `time` counts from the arrival there."""

    def start(self, sensors: Sensors) -> None:
        self._from = sensors.q[self._places]
        self._to = self.begin(self._from)
        self._approach = gentle_duration(self._from, self._to)
        self._time = 0.0
        self._fallen = False

    def step(self, sensors: Sensors, time: float) -> Command:
        model, q, root = self.model, sensors.q[self._places], np.eye(3)
        if self._imu is not None:
            root = rotation(sensors.imu[self._imu, :4])
            root = _YAW.turn(np.arctan2(-root[1, 0], root[0, 0])) @ root
            self._fallen |= bool(root[2, 2] < math.cos(FALLEN_TILT))
        if self._fallen:
            nothing = np.zeros_like(self._kd)
            return Command(sensors.q, nothing, nothing, nothing, self._kd[self._order])

        placement = model.place(np.zeros(3), root, q)
        moves, turns = model.jacobians(placement)
        measured = Measured(
            q, placement, moves[:, 6:], turns[:, 6:], sensors.wrench, np.zeros_like(self._weights)
        )
        done, speed, _ = ease(time, self._approach)
        travel, tau = self._to - self._from, np.zeros_like(q)
        command = Command(self._from + done * travel, speed * travel, tau, self._kp.copy(), self._kd.copy())
        elapsed, self._time = min(time - self._time, MAX_ELAPSED), time
        if time >= self._approach:
            self.move(measured, command, time - self._approach, elapsed)
        tau += self._bearing(placement, (moves, turns), measured.pushes)
        return Command(*(row[self._order] for row in command))

    def _bearing(self, placement: Placement, jacobians: tuple[Array, Array], pushes: Array) -> Array:
        """The torques against gravity and, so that the body does not sway, in the legs against the pushes.

        An arm that did the same would push back at a wall with all that it felt of it, and chatter.
        """
        if not self._feet:
            return joint_torques(placement, jacobians, self._weights, np.zeros(2), [])
        loads, centres = self._weights - pushes, placement.centres
        heights = centres[:, 2] - centres[self._feet[0], 2] + SOLE_DEPTH
        support = (loads[:, 2] @ centres - heights @ loads)[:2] / max(loads[:, 2].sum(), 1.0)
        pushing: Array = np.einsum("lmi,li->m", jacobians[0][:, 6:], pushes)
        return joint_torques(placement, jacobians, loads, support, self._feet) + pushing * ~self._stance
