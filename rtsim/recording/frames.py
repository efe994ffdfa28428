"""The layouts of the rings' records. The tick has time only to copy raw bytes.

These layouts pass only between the processes of one run. None of them reaches a file.
"""

import struct
from enum import IntEnum
from typing import Any

import numpy as np

from rtsim.protocol.robot import Readings
from rtsim.tick.compiled import codes


class Kind(IntEnum):
    """The tick writes the first four into its ring. Python writes the others, as notes, into a second one."""

    TICK = codes.TICK
    COMMAND = codes.COMMAND
    ANSWER = codes.ANSWER
    OVERRULED = codes.OVERRULED
    SEGMENT = 4  # it begins about a second of ticks, and holds a snapshot if there is a simulation
    EVENT = 5
    INTERACTION = 6
    SETTLED = 7  # no note will come for its index or an earlier one


# `index` counts the ticks of all episodes.
INDEX = struct.Struct("=q")
TIMING_FIELDS = [(name, "q") for name in ("index", "episode", "tick", "seq", "overruns")]
TIMING_FIELDS += [(name, "d") for name in ("wall_time", "lateness", "step", "fair_share")]
STATUS_FIELDS = [("ack", "q"), ("mode", "q"), ("buttons", "Q"), ("inputs", "q")]
COMMAND_FIELDS = [("robot", "q"), ("index", "q"), ("tick", "q"), ("seq", "q"), ("round_trip", "d")]
ANSWER_FIELDS = [("robot", "q"), ("index", "q"), ("seq", "q")]


def robot_dtype(readings: Readings) -> np.dtype[Any]:
    return np.dtype([*STATUS_FIELDS, *((key, "d", part.shape) for key, part in readings._asdict().items())])
