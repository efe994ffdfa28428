"""The layouts of the ring's records. The loop has time only to copy a tick as raw bytes.

These layouts pass only between the processes of one run. None of them reaches a file.
"""

import struct
from enum import IntEnum
from typing import Any

import numpy as np

from rtsim.protocol.robot import Readings


class Kind(IntEnum):
    """The kinds of record in the ring."""

    SEGMENT = 0  # it begins about a second of ticks, and holds a snapshot if there is a simulation
    TICK = 1
    COMMAND = 2
    ANSWER = 3
    EVENT = 4
    INTERACTION = 5


def _record(**fields: str) -> tuple[struct.Struct, list[tuple[str, str]]]:
    return struct.Struct("=" + "".join(fields.values())), list(fields.items())


# `index` counts the ticks of all episodes.
INDEX = struct.Struct("=q")
TIMING, TIMING_FIELDS = _record(
    index="q", episode="q", tick="q", seq="q", overruns="q", wall_time="d", lateness="d", step="d"
)
STATUS, STATUS_FIELDS = _record(ack="q", mode="q", buttons="Q")
COMMAND, COMMAND_FIELDS = _record(robot="q", index="q", tick="q", seq="q", round_trip="d")
ANSWER, ANSWER_FIELDS = _record(robot="q", index="q", seq="q")


def robot_dtype(readings: Readings) -> np.dtype[Any]:
    return np.dtype([*STATUS_FIELDS, *((key, "d", part.shape) for key, part in readings._asdict().items())])
