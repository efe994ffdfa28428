"""A log in SI units, whatever file it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.protocol.robot import COMMAND_ROWS

MAX_NUMBERS = 250_000_000  # of one log
GAP_PERIODS, GAP_SECONDS = 5, 0.025  # a pause that is longer than both ends a stretch
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
ANGLE_UNITS = {"rad": 1.0, "deg": np.pi / 180}
# The quantities that belong to no joint, with their components
VECTORS = {
    "position": "xyz",
    "orientation": "wxyz",
    "velocity": "xyz",
    "angular_velocity": "xyz",
    "imu.orientation": "wxyz",
    "imu.gyro": "xyz",
    "imu.accel": "xyz",
}


@dataclass(frozen=True)
class LogOptions:
    """What the file itself leaves open."""

    robot: str | None = None  # of a recording
    columns: Mapping[str, str] = field(default_factory=dict)  # a CSV file's names, and what each stands for
    time_unit: str | None = None
    angle_unit: str | None = None
    topic: str | None = None  # of a bag's joint states


class Commands(NamedTuple):
    """Each holds until the next. Its `time` is when it was sent, so a delay comes on top."""

    time: Array
    rows: Array  # by command, by COMMAND_ROWS, by joint

    @property
    def is_driven(self) -> NDArray[np.bool_]:
        """By joint, whether any command has a torque or a gain for it."""
        forcing = [COMMAND_ROWS.index(name) for name in ("tau", "kp", "kd")]
        return np.asarray(self.rows[:, forcing].any(axis=(0, 1)))

    def at(self, times: Array) -> Array:
        """The rows that were sent last. The first also stands for the time before it."""
        return self.rows[np.maximum(np.searchsorted(self.time, times + 1e-9, "right") - 1, 0)]


@dataclass(frozen=True, repr=False)
class Log:
    """Arrays have a row for each of `time`, which rises from 0, and a column for each of `joints`."""

    path: Path
    joints: list[str]
    time: Array
    q: Array
    dq: Array | None = None
    tau: Array | None = None
    commands: Commands | None = None
    vectors: Mapping[str, Array] = field(default_factory=dict)  # those of VECTORS that it has
    restarts: tuple[int, ...] = ()  # the rows at which another episode begins

    @cached_property
    def period(self) -> float:
        """The usual time from one row to the next."""
        return float(np.median(np.diff(self.time)))

    @cached_property
    def stretches(self) -> list[slice]:
        """The runs of rows that have no gap or restart in them."""
        gaps = np.flatnonzero(np.diff(self.time) > max(GAP_PERIODS * self.period, GAP_SECONDS)) + 1
        return [
            slice(*ends) for ends in pairwise(sorted({0, *gaps.tolist(), *self.restarts, len(self.time)}))
        ]

    @cached_property
    def first_commanded(self) -> int:
        """The row that the first command answers. Nothing tells what drove the robot before it."""
        if self.commands is None:
            return 0
        return max(int(np.searchsorted(self.time, self.commands.time[0] + 1e-9)) - 1, 0)

    def speeds(self) -> Array:
        """`dq`, or else the differences of `q` within each stretch."""
        if self.dq is not None:
            return self.dq
        speeds = np.zeros_like(self.q)
        for rows in self.stretches:
            if rows.stop - rows.start > 1:
                speeds[rows] = np.gradient(self.q[rows], self.time[rows], axis=0)
        return speeds


def resampled(times: Array, known: Array, values: Array) -> Array:
    """Each column of `values`, which has a row for each of `known`, interpolated linearly."""
    result = np.empty((len(times), values.shape[1]))
    for column in range(values.shape[1]):
        result[:, column] = np.interp(times, known, values[:, column])
    return result
