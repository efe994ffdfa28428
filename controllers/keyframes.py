"""Play a whole-body motion, given as keyframes, on the built-in humanoid or arm.

The whole motion is planned before the first command, so one that the robot cannot make never starts.
"""

import math
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from scipy.interpolate import CubicSpline

import rtsim

from .balance import DEFAULT_PERIOD, FALLEN_TILT, Period
from .base import (
    Command,
    Controller,
    Description,
    Sensors,
    drive,
    ease,
    first_imu,
    gentle_duration,
    rotation,
)
from .linkage import Linkage
from .script import Keyframe
from .whole_body import plan

MAX_DURATION = 120.0  # s
KP_PER_EFFORT, KP_MAX = 20.0, 3000.0
KD_PER_KP = 0.06


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of a motion's file. docs/controllers.md describes them."""

    robot: Literal["humanoid", "arm"] = "humanoid"
    keyframes: list[Keyframe] = msgspec.field(name="keyframe")
    period: Period = DEFAULT_PERIOD

    def __post_init__(self) -> None:
        if not 0 < sum(keyframe.time for keyframe in self.keyframes) <= MAX_DURATION:
            raise ValueError(
                f"there must be a keyframe, and all together may take at most {MAX_DURATION:g} s"
            )


class Keyframes(Controller):
    """Plans the whole motion at once, and plays it with stiff drives.

    Raises rtsim.Error if it cannot be made.
    """

    def __init__(self, config: Config, robot: Description) -> None:
        model = Linkage(config.robot)
        order = model.places(robot, "motion").argsort()
        self._imu = first_imu(robot) if model.floats else None
        self._lower, self._upper = robot.lower, robot.upper
        self._kp = np.minimum(KP_PER_EFFORT * robot.effort, KP_MAX)
        self._kd = KD_PER_KP * self._kp

        times, q, tau, up = plan(model, config.keyframes)
        tau = tau[:, order]
        if (beyond := np.argwhere(np.abs(tau) > robot.effort)).size:
            sample, joint = beyond[0]
            raise rtsim.Error(
                f"after {times[sample]:.2f} s the motion needs more than the effort of "
                f"{robot.joints[joint]}, {robot.effort[joint]:g}"
            )
        self.duration = float(times[-1])
        self._first = q[0, order]
        self._q = CubicSpline(times, q[:, order], bc_type="clamped")
        self._tau = CubicSpline(times, tau, bc_type="clamped")
        self._up = CubicSpline(times, up)

    def start(self, sensors: Sensors) -> None:
        self._start_offset = sensors.q - self._first
        self._approach = gentle_duration(sensors.q, self._first)
        self._fallen = False

    def step(self, sensors: Sensors, time: float) -> Command:
        played = min(max(time - self._approach, 0.0), self.duration)
        if self._imu is not None:
            up = rotation(sensors.imu[self._imu, :4])[2]
            self._fallen |= bool(up @ self._up(played) < math.cos(FALLEN_TILT))
        if self._fallen:
            nothing = np.zeros_like(self._kd)
            return Command(sensors.q, nothing, nothing, nothing, self._kd)
        done, speed, _ = ease(time, self._approach)
        q = np.clip(self._q(played) + (1 - done) * self._start_offset, self._lower, self._upper)
        dq = self._q(played, 1) - speed * self._start_offset
        return Command(q, dq, self._tau(played), self._kp, self._kd)


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    drive(lambda robot: Keyframes(config, robot), "keyframes", endpoint, config.period)
