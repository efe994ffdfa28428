"""The bytes of the few ROS messages that rtsim speaks. The DDS binding's own serializer is too slow."""

import functools
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array

MAX_BYTES = 1 << 16
_LITTLE_ENDIAN = b"\0\1\0\0"  # of XCDR1; numbers are aligned from the end of these four bytes
_BYTE_ORDERS = {b"\0\0": ">", b"\0\1": "<"}
_COUNT, _TIME = struct.Struct("<I"), struct.Struct("<iI")


class MalformedError(Exception):
    """Bytes that are no message of the type."""


class JointState(NamedTuple):
    nanoseconds: int
    names: tuple[str, ...]
    arrays: tuple[Array, ...]  # position, velocity and effort, each of any length


def _aligned(data: bytes, size: int) -> bytes:
    return data + bytes(-len(data) % size)


def _string(text: str) -> bytes:
    encoded = text.encode() + b"\0"
    return _COUNT.pack(len(encoded)) + encoded


@functools.lru_cache(256)
def _strings(texts: tuple[str, ...]) -> bytes:
    return b"".join(_aligned(_string(text), 4) for text in texts)


def _time(nanoseconds: int) -> bytes:
    return _TIME.pack(*divmod(nanoseconds, 10**9))


def encode_string(text: str) -> bytes:
    return _LITTLE_ENDIAN + _string(text)


def encode_clock(nanoseconds: int) -> bytes:
    return _LITTLE_ENDIAN + _time(nanoseconds)


def encode_stamped(nanoseconds: int, frames: tuple[str, ...], numbers: Array) -> bytes:
    """A time, the names of frames, and nothing but doubles: an Imu, a WrenchStamped or an Odometry."""
    return _LITTLE_ENDIAN + _aligned(_time(nanoseconds) + _strings(frames), 8) + numbers.tobytes()


def encode_transforms(transforms: Sequence[tuple[str, str, Array]]) -> bytes:
    """A TFMessage, from each parent, child, and position with quaternion."""
    data = _COUNT.pack(len(transforms))
    for parent, child, numbers in transforms:
        data = _aligned(data + _time(0) + _strings((parent, child)), 8) + numbers.tobytes()
    return _LITTLE_ENDIAN + data


def encode_joint_state(nanoseconds: int, names: tuple[str, ...], arrays: Sequence[Array | None]) -> bytes:
    data = _time(nanoseconds) + _strings(("",)) + _COUNT.pack(len(names)) + _strings(names)
    for array in arrays:
        if array is None or not len(array):
            data += _COUNT.pack(0)
        else:
            data = _aligned(data + _COUNT.pack(len(array)), 8) + array.tobytes()
    return _LITTLE_ENDIAN + data


class _Reader:
    """Bytes after a message are ignored, as DDS does. rclpy's own serializer leaves some."""

    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_BYTES or data[:2] not in _BYTE_ORDERS:
            raise MalformedError
        self._order, self._data, self._at = _BYTE_ORDERS[data[:2]], data[4:], 0

    def _take(self, size: int, alignment: int) -> bytes:
        start = self._at + -self._at % alignment
        self._at = start + size
        if self._at > len(self._data):
            raise MalformedError
        return self._data[start : self._at]

    def count(self) -> int:
        return int.from_bytes(self._take(4, 4), "big" if self._order == ">" else "little")

    def time(self) -> int:
        return self.count() * 10**9 + self.count()

    def string(self) -> str:
        text = self._take(self.count(), 1)
        if text[-1:] != b"\0":
            raise MalformedError
        return text[:-1].decode(errors="replace")

    def doubles(self, count: int) -> Array:
        data = self._take(8 * count, 8 if count else 1)
        return np.frombuffer(data, f"{self._order}f8").astype(np.float64)


def decode_joint_state(data: bytes) -> JointState:
    reader = _Reader(data)
    nanoseconds, _ = reader.time(), reader.string()
    names = tuple(reader.string() for _ in range(reader.count()))
    arrays = tuple(reader.doubles(reader.count()) for _ in range(3))
    return JointState(nanoseconds, names, arrays)


def decode_stamped(data: bytes, frames: int, size: int) -> Array:
    """The numbers of what `encode_stamped` makes."""
    reader = _Reader(data)
    reader.time()
    for _ in range(frames):
        reader.string()
    return reader.doubles(size)
