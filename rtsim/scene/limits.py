"""The [robot.limits] table: what the server holds a driven robot to."""

import math
from typing import Annotated

from msgspec import Meta

from rtsim.base.values import Number, Positive, Table


class LimitsSpec(Table, kw_only=True):
    position_margin: Number | None = None  # how far inside each joint's own range its limits lie
    position: dict[str, tuple[Number, Number]] = {}
    speed: Positive | dict[str, Positive] = {}
    torque: Positive | dict[str, Positive] = {}
    torque_rate: Positive | dict[str, Positive] = {}
    tilt: Annotated[float, Meta(gt=0, lt=math.pi)] | None = None
