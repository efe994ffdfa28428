"""A sensor of a model's file, which reads one quantity."""

from dataclasses import dataclass
from typing import Literal

# By their names in MJCF
Quantity = Literal[
    "framepos",
    "framequat",
    "framexaxis",
    "frameyaxis",
    "framezaxis",
    "framelinvel",
    "frameangvel",
    "velocimeter",
    "gyro",
    "accelerometer",
    "force",
    "torque",
    "jointpos",
    "jointvel",
    "jointactuatorfrc",
]
OF_JOINTS = ("jointpos", "jointvel", "jointactuatorfrc")
# Those that are a channel of another sensor: its kind, that channel, and the sign
BORROWED = {
    "accelerometer": ("imu", "accel", 1.0),
    "force": ("force_sensor", "force", -1.0),
    "torque": ("force_sensor", "torque", -1.0),
}


@dataclass(frozen=True)
class Gauge:
    name: str
    quantity: Quantity
    of: str  # the joint, or else the site or other frame
    link: str
    position: tuple[float, float, float] = (0.0, 0.0, 0.0)
    orientation: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    cutoff: float | None = None
