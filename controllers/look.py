"""Turn the standing humanoid's head toward a target, while its hands follow a push."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from . import admittance
from .base import Array, Command, Description, drive
from .camera import Camera
from .follower import MARGIN
from .rig import Measured
from .script import FEET, Vector
from .whole_body import SOLE_DEPTH, UP

LAG = 0.04  # s, twice over: the head neither jerks nor overshoots
NECK_SPEED = 2.5  # rad/s
STICK_YAW, STICK_PITCH = 1.2, 0.5  # rad for a full stick


class Config(admittance.Config, kw_only=True):
    """The keys of `admittance`, and what the head looks at."""

    target: Literal["user", "ahead", "left_hand", "right_hand"] | Vector = "user"


class Look(admittance.Admittance):
    """`Admittance` with a head that follows. `see` gives the user's hand in the pelvis's frame, or None."""

    def __init__(
        self, config: Config, robot: Description, see: Callable[[], Array | None] = lambda: None
    ) -> None:
        super().__init__(config, robot, "humanoid")
        self._target, self._see = config.target, see
        self._neck = [self.model.joints.index(joint) for joint in ("neck_yaw", "neck_pitch")]
        self._torso, self._head = self.model.links.index("torso"), self.model.links.index("head")
        self._sticks = np.zeros(2)

    def steer(self, forward: float, left: float, turn: float) -> None:
        self._sticks = np.array([STICK_YAW * left, -STICK_PITCH * forward])

    def begin(self, q: Array) -> Array:
        self._angles, self._smoothed = self.ready[self._neck], self.ready[self._neck]
        return super().begin(q)

    def move(self, measured: Measured, command: Command, time: float, elapsed: float) -> None:
        super().move(measured, command, time, elapsed)
        neck, point = self._neck, self._point(measured)
        aim = self._sticks + (0.0 if point is None else self._aim(measured, point))
        aim = np.clip(aim, self.lower[neck] + MARGIN, self.upper[neck] - MARGIN)
        if elapsed > 0:
            fresh, max_change = 1 - math.exp(-elapsed / LAG), NECK_SPEED * elapsed
            self._smoothed += np.clip(fresh * (aim - self._smoothed), -max_change, max_change)
            change = fresh * (self._smoothed - self._angles)
            self._angles += change
            command.dq[neck] = change / elapsed
        command.q[neck] = self._angles

    def _point(self, measured: Measured) -> Array | None:
        placement, links = measured.placement, self.model.links
        if self._target == "ahead":
            return None
        if self._target == "user":
            seen = self._see()
            return None if seen is None else placement.rotations[0] @ seen
        if isinstance(self._target, str):
            return np.asarray(placement.centres[links.index(self._target)])
        feet = [links.index(foot) for foot in FEET]
        floor = placement.origins[feet].mean(axis=0)
        floor[2] = placement.centres[feet, 2].mean()
        return np.asarray(floor - SOLE_DEPTH * UP + self._target)

    def _aim(self, measured: Measured, point: Array) -> Array:
        """The gaze runs forward from the head's centre, which lies above the axes of the neck."""
        placement = measured.placement
        neck = placement.origins[self._head]
        above = (placement.centres[self._head] - neck) @ placement.rotations[self._head, :, 2]
        x, y, z = (point - neck) @ placement.rotations[self._torso]
        dip = math.asin(above / max(math.hypot(x, y, z), above))
        return np.array([math.atan2(y, x), dip - math.atan2(z, math.hypot(x, y))])


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    with contextlib.ExitStack() as stack:

        def build(robot: Description) -> Look:
            if config.target != "user":
                return Look(config, robot)
            return Look(config, robot, stack.enter_context(Camera(endpoint, robot.name)).see)

        drive(build, "look", endpoint, config.period)
