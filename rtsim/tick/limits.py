"""Holding a driven robot to its limits."""

import math
from typing import NamedTuple

import numpy as np

from rtsim.protocol.robot import COMMAND_ROWS, Description, Limits, Readings

_ROWS = ("position", "speed", "torque", "commanded torque", "torque rate")
_POSITION, _SPEED, _TORQUE, _COMMANDED, _RATE = range(len(_ROWS))
_RECOVERY_SLACK = 0.02  # rad or m; more than an encoder's noise


class Breach(NamedTuple):
    """Which limit was passed, by which joint (None for tilt), and by how much."""

    limit: str
    joint: str | None
    value: float
    bound: float


class LimitCheck:
    """Compares one robot's readings, and the command in force, with its limits."""

    def __init__(self, robot: Description, limits: Limits, readings: Readings, dt: float) -> None:
        self._limits, self._readings, self._dt = limits, readings, dt
        sizes = [limits.speed, limits.torque, limits.torque, limits.torque_rate]
        self._upper = np.array([limits.upper, *sizes])
        self._lower = np.array([limits.lower, *(-size for size in sizes)])
        self._values = np.zeros_like(self._upper)
        self._rows = tuple(self._values)
        self._motion = self._values[_POSITION : _SPEED + 1]
        self._joints = (*robot.joints, *limits.held)
        command = np.zeros((len(COMMAND_ROWS), len(self._joints)))  # a held joint is judged as measured
        self.command = command[:, : len(robot.joints)]  # the one in force
        self._tau, self._targets, self._gains = command[0], command[1:3], command[3:]
        self._pulls = np.zeros_like(self._motion)
        self._spring, self._damper = self._pulls
        self._effort = np.append(robot.effort, np.zeros(len(limits.held)))
        self._min_torque = -self._effort
        self._watches_commands = bool(np.isfinite([limits.torque, limits.torque_rate]).any())
        self._has_previous = False
        self._recovering = False

    def restart(self, *, recovering: bool) -> None:
        """A controller takes over. After a re-arm, a joint that is out of range may be brought back."""
        self._has_previous = False
        self._recovering = recovering
        self._lower[_POSITION] = -math.inf if recovering else self._limits.lower
        self._upper[_POSITION] = math.inf if recovering else self._limits.upper
        if recovering:
            self._close_in()

    def breach(self) -> Breach | None:
        """Judge the readings, and the torque that the command is about to ask for."""
        readings, rows = self._readings, self._rows
        rows[_POSITION][...], rows[_SPEED][...], rows[_TORQUE][...] = readings.q, readings.dq, readings.tau
        if self._watches_commands:
            self._predict()
        within = (self._values >= self._lower) & (self._values <= self._upper)  # a NaN is not within
        if np.count_nonzero(within) != within.size:
            row, joint = divmod(int(within.argmin()), within.shape[1])
            value = float(self._values[row, joint])
            bound = (self._lower if value < self._lower[row, joint] else self._upper)[row, joint]
            return Breach(_ROWS[row], self._joints[joint], value, float(bound))
        if self._recovering:
            self._close_in()
        return self.tilt_breach()

    def tilt_breach(self) -> Breach | None:
        """The breach of the tilt limit alone, which also forbids a re-arm."""
        if self._limits.tilt is None:
            return None
        w, x, y, z = self._readings.imu[:4].tolist()
        # The zeros of a dead IMU must not pass for upright.
        tilt = 2 * math.atan2(math.hypot(x, y), math.hypot(w, z)) if w or x or y or z else math.nan
        return None if tilt <= self._limits.tilt else Breach("tilt", None, tilt, self._limits.tilt)

    @np.errstate(all="ignore")
    def _predict(self) -> None:
        """Compute the commanded torque and its rate.

        This works in place, on views made beforehand, because at this size NumPy's overhead is the whole
        cost.
        """
        torque, rate, previous = self._spring, self._rows[_RATE], self._rows[_COMMANDED]
        np.subtract(self._targets, self._motion, self._pulls)
        self._pulls *= self._gains
        torque += self._damper
        torque += self._tau
        np.minimum(torque, self._effort, out=torque)
        np.maximum(torque, self._min_torque, out=torque)
        np.subtract(torque, previous if self._has_previous else torque, rate)
        rate /= self._dt
        previous[...] = torque
        self._has_previous = True

    def _close_in(self) -> None:
        """Tighten the bounds behind each joint that is coming back into range, until they are the limits."""
        q, limits = self._readings.q, self._limits
        lower, upper = self._lower[_POSITION], self._upper[_POSITION]
        np.fmax(lower, np.fmin(limits.lower, q - _RECOVERY_SLACK), out=lower)
        np.fmin(upper, np.fmax(limits.upper, q + _RECOVERY_SLACK), out=upper)
        self._recovering = bool((lower < limits.lower).any() or (upper > limits.upper).any())
