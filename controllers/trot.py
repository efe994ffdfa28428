"""Trot, turn and stop on the built-in quadruped.

Diagonal pairs of legs take turns. The feet that stand are drawn back at the wanted speed, and those that
swing land where the measured speed will bring their hips. The legs are soft, and the IMU levels the trunk.
"""

import math
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from .balance import DEFAULT_PERIOD, FALLEN_TILT, Period
from .base import (
    KD_PER_KP,
    Array,
    Command,
    Controller,
    Description,
    Sensors,
    drive,
    ease,
    find,
    first_imu,
    gentle_duration,
    holding_kp,
    rotation,
)
from .body import cross
from .linkage import Linkage
from .target import GRAVITY

Mask = NDArray[np.bool_]

MAX_VELOCITY = (1.0, 0.4, 1.5)  # forward and leftward in m/s, turning in rad/s
CRUISE = (0.5, 0.0, 0.0)  # with no remote
ACCELERATION = np.array([1.0, 0.6, 2.5])
STEP_TIME = 0.17  # s that a pair of feet swings, and then stands
FOOT_LIFT = 0.08  # m
SEGMENT = 0.22  # m: a thigh, and a shin
FOOT_RADIUS = 0.022  # m
KP, KD = 55.0, 1.8
STANDING_DAMPING = 2.5  # times as much, or the trunk rocks for seconds after a stop
TILT_KP, TILT_KD = 180.0, 4.5  # N m on the trunk, for a radian and for a radian a second
STRIDE = 0.88  # of the distance to cover; rolling feet and springy legs add the rest
CATCH = 0.14  # s: how much further a foot lands for each m/s of unwanted speed
TRIM_GAIN, MAX_TRIM = 1.5, 0.25  # 1/s and m/s: the stride is adjusted until the speed is right
RESPONSE_TIME = 0.25  # s by which the speed lags; the trim and the turn wait for it
MAX_CORNERING = 0.6  # m/s^2; past it the robot slows down for the turn
HEADING_GAIN = 3.0  # 1/s
MAX_HEADING_ERROR = 0.3  # rad; a robot that is turned by force accepts the rest
FILTER_TIME = 0.05  # s

PAIRS = np.array([0, 1, 1, 0])  # legs are front left, front right, rear left, rear right
SPIN_AXES = np.eye(3)[[0, 1, 1]]  # of a leg's joints, near enough
UP = np.array([0.0, 0.0, 1.0])


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of `rtsim control trot --config`. docs/controllers.md describes them."""

    velocity: (
        tuple[
            Annotated[float, Meta(ge=-MAX_VELOCITY[0], le=MAX_VELOCITY[0])],
            Annotated[float, Meta(ge=-MAX_VELOCITY[1], le=MAX_VELOCITY[1])],
            Annotated[float, Meta(ge=-MAX_VELOCITY[2], le=MAX_VELOCITY[2])],
        ]
        | None
    ) = None
    duration: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    period: Period = DEFAULT_PERIOD


class Trot(Controller):
    """Trots at `velocity`, which may be changed at any time."""

    def __init__(self, config: Config, robot: Description) -> None:
        model = Linkage("quadruped")
        self._joints = find(model.joints, robot.joints, "joint", robot)
        self._imu = first_imu(robot)
        self._lower, self._upper = robot.lower, robot.upper
        self._kp = holding_kp(robot)
        self._kd = KD_PER_KP * self._kp
        self._kp[self._joints], self._kd[self._joints] = KP, KD
        self._rest_pose, self._weight = model.rest_pose, model.mass * GRAVITY
        standing = model.place(np.zeros(3), np.eye(3), model.rest_pose)
        self._hips = standing.origins[1::3]
        self._home = self._hips + _reach(model.rest_pose.reshape(4, 3))[0]
        self._centre = model.masses @ standing.centres / model.mass
        self._duration = math.inf if config.duration is None else config.duration
        # Forward, leftward and turning. It may be changed at any time; at zero the robot stops and stands.
        self.velocity: tuple[float, float, float] = config.velocity or CRUISE
        self._unsteered = config.velocity or (0.0, 0.0, 0.0)

    def steer(self, forward: float, left: float, turn: float) -> None:
        x, y, yaw = self._unsteered
        self.velocity = (
            x + forward * MAX_VELOCITY[0],
            y + left * MAX_VELOCITY[1],
            yaw + turn * MAX_VELOCITY[2],
        )

    def start(self, sensors: Sensors) -> None:
        self._from, self._ready = sensors.q.copy(), sensors.q.copy()
        self._ready[self._joints] = self._rest_pose
        self._approach = gentle_duration(self._from, self._ready)
        self._feet, self._lifted_from = self._home.copy(), self._home.copy()
        self._speed, self._expected, self._measured, self._trim = np.zeros((4, 3))
        self._heading = _yaw(rotation(sensors.imu[self._imu, :4]))
        self._time = self._phase = 0.0
        self._pair = self._steps_to_stop = 0
        self._fallen = False

    def step(self, sensors: Sensors, time: float) -> Command:
        imu = sensors.imu[self._imu]
        attitude = rotation(imu[:4])
        self._fallen |= bool(attitude[2, 2] < math.cos(FALLEN_TILT))
        q, dq, tau = self._ready.copy(), np.zeros_like(self._kd), np.zeros_like(self._kd)
        if self._fallen:
            return Command(sensors.q, dq, tau, np.zeros_like(self._kd), self._kd)

        elapsed, self._time = min(time - self._time, STEP_TIME / 2), time
        moving = self._approach <= time < self._approach + self._duration
        wanted = np.clip(self.velocity, np.negative(MAX_VELOCITY), MAX_VELOCITY) * moving
        wanted[:2] /= max(math.hypot(*wanted[:2]) * abs(wanted[2]) / MAX_CORNERING, 1.0)
        self._speed += np.clip(wanted - self._speed, -ACCELERATION * elapsed, ACCELERATION * elapsed)
        self._expected += (1 - math.exp(-elapsed / RESPONSE_TIME)) * (self._speed - self._expected)
        stands = self._advance_gait(elapsed)

        feet, jacobians = _reach(sensors.q[self._joints].reshape(4, 3))
        feet += self._hips
        rates = sensors.dq[self._joints].reshape(4, 3)
        foot_spins = imu[4:7] + rates @ SPIN_AXES
        foot_speeds = (rates[:, None] @ jacobians)[:, 0] + cross(imu[4:7], feet)
        foot_speeds -= FOOT_RADIUS * cross(foot_spins, UP)  # a ball rolls
        fresh = 1 - math.exp(-elapsed / FILTER_TIME)
        self._measured += fresh * (-foot_speeds[stands].mean(axis=0) - self._measured)

        before = _angles(self._feet - self._hips)
        self._move_feet(stands, attitude[2], self._turning_rate(attitude, elapsed), elapsed)
        q[self._joints] = _angles(self._feet - self._hips)
        if elapsed > 0:
            dq[self._joints] = (q[self._joints] - before) / elapsed
        forces = self._support(feet, stands, attitude[2], imu[4:7])
        tau[self._joints] = -(jacobians @ forces[..., None]).ravel()

        done, speed, _ = ease(time, self._approach)
        offset = self._from - self._ready
        q = np.clip(q + (1 - done) * offset, self._lower, self._upper)
        kd = self._kd if self._steps_to_stop else STANDING_DAMPING * self._kd
        return Command(q, dq - speed * offset, tau, self._kp, kd)

    def _advance_gait(self, elapsed: float) -> Mask:
        """Which feet stand. After the speed has reached zero, each pair steps once more to its home."""
        if self._speed.any():
            self._steps_to_stop = 3
        if self._steps_to_stop:
            self._phase += elapsed / STEP_TIME
        if self._phase >= 1:
            self._steps_to_stop -= 1
            self._phase = self._phase - 1 if self._steps_to_stop else 0.0
            self._pair = 1 - self._pair
            self._lifted_from = self._feet.copy()
        return np.asarray((self._pair != PAIRS) | (self._steps_to_stop == 0))

    def _turning_rate(self, attitude: Array, elapsed: float) -> float:
        """Feet slip in a turn, so the IMU holds the course."""
        yaw = _yaw(attitude)
        error = math.remainder(self._heading + self._expected[2] * elapsed - yaw, math.tau)
        error = min(max(error, -MAX_HEADING_ERROR), MAX_HEADING_ERROR) if self._steps_to_stop else 0.0
        self._heading = yaw + error
        return float(self._expected[2]) + HEADING_GAIN * error

    def _move_feet(self, stands: Mask, up: Array, turning: float, elapsed: float) -> None:
        wanted = self._speed * (1, 1, 0)
        error = (self._expected - self._measured) * (1, 1, 0) if self._speed.any() else -self._trim
        self._trim = np.clip(self._trim + TRIM_GAIN * elapsed * error, -MAX_TRIM, MAX_TRIM)
        travel = STRIDE * wanted + self._trim * self._speed.any()
        landing = self._home + STEP_TIME / 2 * (travel + turning * cross(UP, self._home))
        landing += CATCH * (self._measured - wanted)
        landing += self._home[:, 2:] * up  # under the hip, however the trunk leans
        swung = self._lifted_from + ease(self._phase, 1.0)[0] * (landing - self._lifted_from)
        drawn_back = self._feet - elapsed * (travel + turning * cross(UP, self._feet))
        self._feet = np.where(stands[:, None], drawn_back, swung)
        self._feet[:, 2] = self._home[:, 2] + ~stands * FOOT_LIFT * math.sin(math.pi * self._phase) ** 2

    def _support(self, feet: Array, stands: Mask, up: Array, spin: Array) -> Array:
        """Upward forces on the feet that carry the weight and, as far as they can, level the trunk."""
        moment = TILT_KP * cross(UP, up) - TILT_KD * spin
        levers = cross(feet[stands] - self._centre, up)[:, :2]
        share, spread = self._weight / len(levers), levers - levers.mean(axis=0)
        missing = moment[:2] - share * levers.sum(axis=0)
        loads = share + spread @ np.linalg.solve(spread.T @ spread + 1e-3 * np.eye(2), missing)
        forces = np.zeros((4, 3))
        forces[stands] = np.clip(loads, 0.0, self._weight)[:, None] * up
        return forces


def _yaw(attitude: Array) -> float:
    return math.atan2(attitude[1, 0], attitude[0, 0])


def _reach(q: Array) -> tuple[Array, Array]:
    """Each foot from its hip (4, 3), and how it moves with each joint of its leg (4, 3, 3)."""
    roll, pitches = q[:, :1], q[:, 1:].cumsum(axis=1)
    axis = np.hstack([np.zeros_like(roll), np.cos(roll), np.sin(roll)])
    forward = np.array([1.0, 0.0, 0.0])
    down = cross(axis, forward)[:, None]
    segments = SEGMENT * (np.cos(pitches)[..., None] * down - np.sin(pitches)[..., None] * forward)
    feet = segments.sum(axis=1)
    return feet, np.stack([cross(forward, feet), cross(axis, feet), cross(axis, segments[:, 1])], axis=1)


def _angles(feet: Array) -> Array:
    """The twelve angles that put the feet there, from their hips. A leg too short points there."""
    x, y, z = feet.T
    below = np.hypot(y, z)
    bend = np.arccos(np.minimum(np.hypot(x, below) / (2 * SEGMENT), 0.98))
    return np.column_stack([np.arctan2(y, -z), bend - np.arctan2(x, below), -2 * bend]).ravel()


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    drive(lambda robot: Trot(config, robot), "trot", endpoint, config.period)
