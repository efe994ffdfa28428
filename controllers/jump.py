"""Bend, jump, land and stand up again."""

import math
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from scipy.interpolate import BPoly, PPoly

from .balance import DEFAULT_PERIOD, Balancer, Period
from .base import Description, drive
from .target import GRAVITY, Target, standing_feet

REST = 0.5  # s of standing before each jump
BEND_TIME = 1.0  # s, down before the jump and up after it
BEND_DEPTH = 0.16  # m below standing
TAKEOFF_DEPTH = 0.01  # the legs go on stretching for a moment in the air, and must have room to
STRAIGHT = 0.04  # m above standing, with straight knees
# Knees that swing back as the legs stretch would leave the robot spinning forwards in the air. A trunk that
# leans in proportion to how far the knees stick out cancels their angular momentum.
LEAN = {"humanoid": 0.85, "biped": 1.27}


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of `rtsim control jump --config`. docs/controllers.md describes them."""

    height: Annotated[float, Meta(ge=0.02, le=0.15)] = 0.08
    jumps: Annotated[int, Meta(ge=0)] = 1
    period: Period = DEFAULT_PERIOD


class Jump(Balancer):
    """Plans the height of the centre of mass through the bend, the flight and the landing."""

    def __init__(self, config: Config, robot: Description) -> None:
        super().__init__(robot)
        self._config = config
        standing = self.body.standing_height
        low, takeoff = standing - BEND_DEPTH, standing - TAKEOFF_DEPTH
        speed = math.sqrt(2 * GRAVITY * config.height)
        push, self._flight = 2 * (takeoff - low) / speed, 2 * speed / GRAVITY
        self._takeoff = REST + BEND_TIME + push
        # The centre of mass's height, speed and acceleration. The floor's force fades to nothing at take-off
        # and grows from nothing at landing; in between the curve is the parabola of free fall.
        durations, knots = zip(
            (0.0, (standing, 0.0, 0.0)),
            (REST, (standing, 0.0, 0.0)),
            (BEND_TIME, (low, 0.0, 0.0)),
            (push, (takeoff, speed, -GRAVITY)),
            (self._flight, (takeoff, -speed, -GRAVITY)),
            (push, (low, 0.0, 0.0)),
            (BEND_TIME, (standing, 0.0, 0.0)),
            strict=True,
        )
        self._duration = float(sum(durations))
        self._height = PPoly.from_bernstein_basis(BPoly.from_derivatives(np.cumsum(durations), knots))

    def plan(self, time: float) -> Target:
        finished, time = divmod(time, self._duration)
        if finished >= self._config.jumps:
            time = 0.0
        height, speed, acceleration = (np.array([0.0, 0.0, self._height(time, order)]) for order in range(3))
        left, right = standing_feet(self.body)
        if 0 < (flown := (time - self._takeoff) / self._flight) < 1:
            # The feet leave and meet the floor at no speed.
            lift = self._config.height * math.sin(math.pi * flown) ** 2
            left, right = (foot._replace(height=lift, max_load=0.0) for foot in (left, right))
            acceleration[2] = -GRAVITY
        bend = self.body.standing_height - height[2] + left.height
        pitch = LEAN[self.body.name] * (math.sqrt(max(STRAIGHT + bend, 0.0)) - math.sqrt(STRAIGHT))
        return Target(height, speed, acceleration, (left, right), pitch=pitch)


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    drive(lambda robot: Jump(config, robot), "jump", endpoint, config.period)
