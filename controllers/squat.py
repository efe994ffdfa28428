"""Squat and shift weight from foot to foot, balancing on the sensors."""

from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from .balance import DEFAULT_PERIOD, Balancer, Period
from .base import Description, drive, ease
from .target import Target, standing_feet

Duration = Annotated[float, Meta(ge=1, le=1e3)]  # much faster, and the feet leave the floor

REST = 0.5  # s of standing before each round


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of `rtsim control squat --config`. docs/controllers.md describes them."""

    depth: Annotated[float, Meta(ge=0, le=0.2)] = 0.15
    squat_times: list[Duration] = msgspec.field(default_factory=lambda: [2.0])
    sway: Annotated[float, Meta(ge=0, le=0.1)] = 0.07
    sway_time: Duration = 1.0
    rounds: Annotated[int, Meta(ge=0)] | None = None
    period: Period = DEFAULT_PERIOD


class Squat(Balancer):
    """Plans rounds of squats and sways, with both feet on the floor."""

    def __init__(self, config: Config, robot: Description) -> None:
        super().__init__(robot)
        self._rounds = config.rounds
        # Each move is a duration, and where the centre of mass ends: to the left, and up.
        moves = [(REST, 0.0, 0.0)]
        for duration in config.squat_times:
            moves += [(duration / 2, 0.0, -config.depth), (duration / 2, 0.0, 0.0)]
        if config.sway:
            for side in (config.sway, -config.sway):
                moves += [(config.sway_time, side, 0.0), (config.sway_time / 2, side, 0.0)]
                moves += [(config.sway_time, 0.0, 0.0)]
        self._durations = [duration for duration, _, _ in moves]
        self._ends = np.array([(0.0, left, self.body.standing_height + up) for _, left, up in moves])

    def plan(self, time: float) -> Target:
        finished, time = divmod(time, sum(self._durations))
        if self._rounds is not None and finished >= self._rounds:
            time = 0.0
        move = 0
        while move < len(self._durations) - 1 and time >= self._durations[move]:
            time -= self._durations[move]
            move += 1
        done, speed, acceleration = ease(time, self._durations[move])
        start = self._ends[move - 1]
        travel = self._ends[move] - start
        return Target(start + done * travel, speed * travel, acceleration * travel, standing_feet(self.body))


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    drive(lambda robot: Squat(config, robot), "squat", endpoint, config.period)
