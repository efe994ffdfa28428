"""Walk, turn and stop: footsteps, ZMP preview, inverse kinematics and a stabiliser on the sensors."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from .balance import DEFAULT_PERIOD, Balancer, Period
from .base import Description, Sensors, drive
from .gait import Preview, Stride, footsteps
from .target import Target

STEP_LENGTH = 0.2  # m, with no remote
FULL_STICK = Stride(length=0.2, turn=0.2, left=0.03)
MIN_LENGTH, MAX_LENGTH, MAX_TURN = -0.2, 0.3, 0.3


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of `rtsim control walk --config`. docs/controllers.md describes them."""

    steps: Annotated[int, Meta(ge=0)] | None = None
    step_length: Annotated[float, Meta(ge=MIN_LENGTH, le=MAX_LENGTH)] | None = None
    turn: Annotated[float, Meta(ge=-MAX_TURN, le=MAX_TURN)] = 0.0
    step_time: Annotated[float, Meta(ge=0.6, le=2.0)] = 0.7
    period: Period = DEFAULT_PERIOD


class Walk(Balancer):
    """Walks with `stride`, which may be changed at any time. Call `command` with each sensor packet."""

    def __init__(self, config: Config, robot: Description) -> None:
        super().__init__(robot)
        self._config = config
        # May be changed at any time, to None for a stop. It acts on the steps beyond the preview.
        length = STEP_LENGTH if config.step_length is None else config.step_length
        self.stride: Stride | None = Stride(length, config.turn)

    def steer(self, forward: float, left: float, turn: float) -> None:
        stride = Stride(
            min(max((self._config.step_length or 0.0) + forward * FULL_STICK.length, MIN_LENGTH), MAX_LENGTH),
            min(max(self._config.turn + turn * FULL_STICK.turn, -MAX_TURN), MAX_TURN),
            left * FULL_STICK.left,
        )
        self.stride = stride if any(stride) else None

    def start(self, sensors: Sensors) -> None:
        super().start(sensors)
        phases = footsteps(self.body, self._strides(), self._config.step_time)
        self._preview = Preview(phases, self.body.standing_height)

    def plan(self, time: float) -> Target:
        return self._preview.at(time)

    def _strides(self) -> Iterator[Stride | None]:
        for _ in itertools.count() if self._config.steps is None else range(self._config.steps):
            while (stride := self.stride) is None:
                yield None
            yield stride


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    drive(lambda robot: Walk(config, robot), "walk", endpoint, config.period)
