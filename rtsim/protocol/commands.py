"""Checking a controller's command, and turning its rows into bytes."""

import math
import struct

import numpy as np
from numpy.typing import ArrayLike

from rtsim.base.errors import UsageError
from rtsim.protocol.readings import WIRE_FLOAT

_pack_number = struct.Struct("<d").pack


class RowPacker:
    """Packs the rows of one robot's commands."""

    def __init__(self, robot: str, joints: int) -> None:
        self._robot = robot
        self._joints = joints
        self._shape = (joints,)

    def pack(self, label: str, value: ArrayLike, is_gain: bool) -> bytes:
        """A number for each joint. Raises rtsim.UsageError if the robot would reject them."""
        if type(value) is np.ndarray and value.dtype is WIRE_FLOAT and value.shape == self._shape:
            data = value.tobytes()
        elif (type(value) is float or type(value) is int) and 0 <= value < 1e300:  # the usual gain
            return _pack_number(value) * self._joints
        else:
            data = self._convert(label, value)
        # A number's last byte holds its sign and the top of its exponent. Searching those bytes is many
        # times faster than a NumPy reduction, and only -0.0 and numbers above 1e303 raise a false alarm.
        tops = data[7::8]
        if 0x7F in tops or (not tops.isascii() if is_gain else 0xFF in tops):
            numbers = np.frombuffer(data, WIRE_FLOAT).tolist()
            if not all(map(math.isfinite, numbers)):
                raise UsageError(f"{label} holds a NaN or an infinity")
            if is_gain and min(numbers) < 0:
                raise UsageError(f"{label} holds a negative gain")
        return data

    def _convert(self, label: str, value: ArrayLike) -> bytes:
        try:
            array = np.asarray(value, WIRE_FLOAT)
        except (TypeError, ValueError, OverflowError):
            raise UsageError(f"{label} must hold numbers, not {value!r}") from None
        if not array.ndim:
            return array.tobytes() * self._joints
        if array.shape != self._shape:
            raise UsageError(f"{label} has shape {array.shape}, but {self._robot} has {self._joints} joints")
        return array.tobytes()
