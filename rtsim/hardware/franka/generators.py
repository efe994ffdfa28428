"""The motion generators: they check a program's commands, and turn them into a path for the joints.

Derivatives are taken by backward Euler, and a lost command is made up at constant acceleration.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from rtsim.base.arrays import Array
from rtsim.hardware.franka.arm import ELBOW_FLIP, Arm
from rtsim.hardware.franka.dynamics import (
    Chain,
    displaced,
    displacement,
    excess,
    is_pose,
    peak,
    solve_gram,
    speed_limits,
)
from rtsim.hardware.franka.protocol import Command

DT = 0.001
MAX_ACCELERATION, MAX_JERK = 10.0, 5000.0  # of a joint, and of the elbow
# Speed, acceleration and jerk, of translation and of rotation
_CARTESIAN_LIMITS = (3.0, 2.5), (9.0, 17.0), (4500.0, 8500.0)
_CAUSES = ("velocity_limits_violation", "velocity_discontinuity", "acceleration_discontinuity")
# The state has single precision, so a program that limits its rates by it is off by this much.
_ROUNDING = 2.4e-7
_POSITION_SLACK = _ROUNDING / DT ** np.arange(1, 4)
_VELOCITY_SLACK = _POSITION_SLACK * DT
# Franka publishes no tolerances for the start and the end, so these are estimates.
_START_TOLERANCE, _END_SPEED = 0.01, 0.03
_ELBOW = np.eye(7)[2:3]  # its row of a Jacobian
_SINGULAR = 1e-3  # the Jacobian's smallest singular value


class Reflex(Exception):
    """Its arguments are names of `protocol.ERRORS`."""


def elbow_of(q: Array) -> tuple[float, float]:
    return q[2], 1.0 if q[3] > ELBOW_FLIP else -1.0


def _raise_for(breaches: list[bool], prefix: str) -> None:
    if any(breaches):
        raise Reflex(*(prefix + cause for cause, is_so in zip(_CAUSES, breaches, strict=True) if is_so))


class Trajectory:
    """What the joints are to follow, and the end effector's pose as commanded."""

    def __init__(self, arm: Arm, q: Array, mount: Array) -> None:
        self.arm, self.chain, self.mount = arm, Chain(arm), mount
        self.q, self.dq, self.ddq = q, np.zeros(7), np.zeros(7)
        self.twist = np.zeros(6)
        self.jump(q, self.dq)

    def jump(self, q: Array, dq: Array) -> None:
        self.advance(q, dq, np.zeros(7))
        self.follow_joints()
        self.twist_rate = np.zeros(6)

    def advance(self, q: Array, dq: Array, ddq: Array) -> None:
        self.q, self.dq, self.ddq = q, dq, ddq
        self.chain.place(q)
        self.pose = self.chain.pose(self.mount)
        self.jacobian = self.chain.jacobian(self.pose)

    def follow_joints(self) -> None:
        twist = self.jacobian.dot(self.dq)
        self.commanded_pose, self.twist, self.twist_rate = self.pose, twist, (twist - self.twist) / DT

    @property
    def is_at_rest(self) -> bool:
        return not (np.count_nonzero(self.dq) or np.count_nonzero(self.ddq))

    @property
    def is_singular(self) -> bool:
        return bool(np.linalg.svd(self.jacobian, compute_uv=False)[-1] < _SINGULAR)

    def approach(self, dq: Array) -> None:
        """One cycle toward this velocity, at the highest acceleration."""
        dq = np.clip(dq, self.dq - MAX_ACCELERATION * DT, self.dq + MAX_ACCELERATION * DT)
        q = np.clip(self.q + dq * DT, np.minimum(self.arm.lower, self.q), np.maximum(self.arm.upper, self.q))
        self.advance(q, dq, (dq - self.dq) / DT)
        self.follow_joints()

    def step(self, dq: Array, slack: Array, prefix: str) -> None:
        """One cycle at this velocity. Raises if that breaches a limit."""
        q, ddq = self.q + dq * DT, (dq - self.dq) / DT
        if excess(self.arm, q, dq)[0] > 0:
            raise Reflex(f"{prefix}position_limits_violation")
        breaches = [
            excess(self.arm, self.q, dq)[1] > slack[0],
            peak(ddq) > MAX_ACCELERATION + slack[1],
            peak(ddq - self.ddq) / DT > MAX_JERK + slack[2],
        ]
        _raise_for(breaches, prefix)
        self.advance(q, dq, ddq)


class MotionGenerator(ABC):
    prefix = "joint_motion_generator_"
    is_periodic = True  # whether a command is due in each cycle

    def __init__(self, path: Trajectory) -> None:
        self.path = path

    def begin(self, command: Command, q: Array) -> None:
        """Take the first command. The arm is measured at `q`."""
        self.step(command)

    @abstractmethod
    def step(self, command: Command | None) -> None: ...

    def finish(self) -> None:
        if peak(self.path.dq) > _END_SPEED:
            _raise_for([False, True, True], self.prefix)


class JointVelocities(MotionGenerator):
    slack = _VELOCITY_SLACK

    def velocity_of(self, command: Command) -> Array:
        return command.dq

    def step(self, command: Command | None) -> None:
        path = self.path
        dq = path.dq + path.ddq * DT if command is None else self.velocity_of(command)
        path.step(dq, self.slack, self.prefix)
        path.follow_joints()


class JointPositions(JointVelocities):
    slack = _POSITION_SLACK

    def velocity_of(self, command: Command) -> Array:
        dq: Array = (command.q - self.path.q) / DT
        return dq

    def begin(self, command: Command, q: Array) -> None:
        if min(peak(command.q - start) for start in (q, self.path.q)) > _START_TOLERANCE:
            raise Reflex("joint_position_motion_generator_start_pose_invalid")
        self.path.jump(command.q, np.zeros(7))


class JointTargets(MotionGenerator):
    """The asynchronous kind: a program sends targets when it likes, and the robot plans its way there."""

    is_periodic = False

    def __init__(self, path: Trajectory, speeds: Array) -> None:
        super().__init__(path)
        self._speeds, self._target = speeds, path.q

    def step(self, command: Command | None) -> None:
        path, arm = self.path, self.path.arm
        if command is not None and not command.is_last:
            if excess(arm, command.q, path.dq)[0] > 0:
                raise Reflex(f"{self.prefix}position_limits_violation")
            self._target = command.q
        gap = self._target - path.q
        stoppable = np.minimum(np.sqrt(MAX_ACCELERATION * np.abs(gap)), np.abs(gap) / (10 * DT))
        allowed = np.minimum(self._speeds, 0.9 * speed_limits(arm, path.q, gap))
        path.approach(np.sign(gap) * np.minimum(stoppable, allowed))

    def finish(self) -> None:
        """It may end at any speed."""


class Twists(MotionGenerator):
    """Without a commanded elbow, the joints move as little as they can."""

    prefix, slack = "cartesian_motion_generator_", _VELOCITY_SLACK
    _has_elbow = False

    def twist_of(self, command: Command) -> Array:
        return command.twist

    def begin(self, command: Command, q: Array) -> None:
        self._start_at(self.path.pose, command)
        self.step(command)

    def _start_at(self, pose: Array, command: Command) -> None:
        path, elbow = self.path, command.elbow[0] if command.has_elbow else None
        if elbow is not None:
            if command.elbow[1] != elbow_of(path.q)[1]:
                raise Reflex("start_elbow_sign_inconsistent")
            if abs(elbow - path.q[2]) > _START_TOLERANCE:
                raise Reflex(f"{self.prefix}start_elbow_invalid")
        for _ in range(3):
            path.jump(path.q + self._joint_step(pose, elbow), np.zeros(7))

    def _joint_step(self, pose: Array, elbow: float | None) -> Array:
        """One step of Newton's method. What it misses is of second order, and the next cycle makes up."""
        path = self.path
        jacobian, error = path.jacobian, displacement(path.pose, pose)
        if elbow is not None:
            jacobian, error = np.concatenate([jacobian, _ELBOW]), np.concatenate([error, [elbow - path.q[2]]])
        step: Array = solve_gram(jacobian, error)[0].dot(jacobian)
        return step

    def step(self, command: Command | None) -> None:
        path = self.path
        twist = path.twist + path.twist_rate * DT if command is None else self.twist_of(command)
        rate = (twist - path.twist) / DT
        derivatives = twist.tolist(), rate.tolist(), ((rate - path.twist_rate) / DT).tolist()
        breaches = [
            max(math.hypot(*each[:3]) - linear, math.hypot(*each[3:]) - angular) > slack
            for each, (linear, angular), slack in zip(derivatives, _CARTESIAN_LIMITS, self.slack, strict=True)
        ]
        _raise_for(breaches, self.prefix)
        pose = displaced(path.commanded_pose, twist * DT)
        # The inverse kinematics magnifies the rounding.
        step = self._joint_step(pose, self._elbow(command))
        path.step(step / DT, 4 * self.slack, f"{self.prefix}joint_")
        path.commanded_pose, path.twist, path.twist_rate = pose, twist, rate

    def _elbow(self, command: Command | None) -> float | None:
        path = self.path
        if command is None:
            return path.q[2] + (path.dq[2] + path.ddq[2] * DT) * DT if self._has_elbow else None
        self._has_elbow = command.has_elbow
        if not command.has_elbow:
            return None
        if command.elbow[1] != elbow_of(path.q)[1]:
            raise Reflex(f"{self.prefix}elbow_sign_inconsistent")
        if not path.arm.lower[2] <= command.elbow[0] <= path.arm.upper[2]:
            raise Reflex(f"{self.prefix}elbow_limit_violation")
        return float(command.elbow[0])


class Poses(Twists):
    slack = _POSITION_SLACK

    def twist_of(self, command: Command) -> Array:
        if not is_pose(command.pose):
            raise Reflex("cartesian_position_motion_generator_invalid_frame_flag")
        return displacement(self.path.commanded_pose, command.pose) / DT

    def begin(self, command: Command, q: Array) -> None:
        path, gaps = self.path, [self.twist_of(command) * DT]
        gaps.append(gaps[0] - path.jacobian @ (q - path.q))
        if min(peak(gap) for gap in gaps) > _START_TOLERANCE:
            raise Reflex("cartesian_position_motion_generator_start_pose_invalid")
        self._start_at(command.pose, command)
