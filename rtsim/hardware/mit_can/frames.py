"""CAN frames, the bit fields in them, and the time that they take on a bus."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_DATA_BYTES = 8
_HOLD_ANGLE, _KD_PER_KP = 0.25, 0.03  # the default hold_kp asks for the largest torque at that error
_FIELD = re.compile(r"(\w+)([:<])(\d+)")


class Frame(NamedTuple):
    id: int
    data: bytes
    is_extended: bool = False
    is_fd: bool = False


class Ranges(NamedTuple):
    """What the largest code of each field stands for. The smallest is its negative, or 0 for a gain."""

    q: float
    dq: float
    tau: float
    kp: float = 500.0
    kd: float = 5.0

    def gains(self, ratio: float = 1.0) -> dict[str, float]:
        """For its joint. A scene's defaults would make a small drive chatter."""
        kp = min(self.tau / _HOLD_ANGLE, self.kp)
        kd = min(_KD_PER_KP * kp, self.kd)
        return {"hold_kp": kp * ratio**2, "hold_kd": kd * ratio**2, "safe_kd": kd * ratio**2}


class _Field(NamedTuple):
    shift: int
    bits: int
    is_little_endian: bool

    def ordered(self, value: int) -> int:
        return int.from_bytes(value.to_bytes(self.bits // 8), "little") if self.is_little_endian else value


class Layout:
    """One kind of frame: the fields of its identifier and of its data, from the highest bit down.

    `FC` is a constant byte, and `2:5` a constant of five bits, both in hexadecimal. `q:16` is a field, and
    `id<16` a little-endian one. Bits named `_` are ignored, and may be left out at the end of the data.
    """

    def __init__(self, identifier: str, data: str) -> None:
        self._fields: dict[str, _Field] = {}
        self._mask = self._constant = 0
        shift, self._needed_bytes = 0, 0
        for word in reversed(f"{identifier} {data}".split()):
            found = _FIELD.fullmatch(word)
            name, order, bits = (found[1], found[2], int(found[3])) if found else (word, ":", 8)
            if name[0].islower():
                self._fields[name] = _Field(shift, bits, order == "<")
            elif name != "_":
                self._mask |= (1 << bits) - 1 << shift
                self._constant |= int(name, 16) << shift
            if name != "_":
                self._needed_bytes = max(self._needed_bytes, _DATA_BYTES - shift // 8)
            shift += bits
        self.is_extended = {11: False, 29: True}[shift - 8 * _DATA_BYTES]

    def match(self, frame: Frame) -> dict[str, int] | None:
        """Each field's code, or None if the frame is of another kind or length."""
        if frame.is_extended != self.is_extended or not self._needed_bytes <= len(frame.data) <= _DATA_BYTES:
            return None
        whole = frame.id << 8 * _DATA_BYTES | int.from_bytes(frame.data.ljust(_DATA_BYTES, b"\0"))
        if whole & self._mask != self._constant:
            return None
        return {
            name: field.ordered(whole >> field.shift & (1 << field.bits) - 1)
            for name, field in self._fields.items()
        }

    def build(self, codes: Mapping[str, int], *, is_fd: bool = False) -> Frame:
        """A field without a code is 0, and a code that is too wide keeps its low bits."""
        whole = self._constant
        for name, field in self._fields.items():
            whole |= field.ordered(codes.get(name, 0) & self.largest(name)) << field.shift
        identifier, data = divmod(whole, 1 << 8 * _DATA_BYTES)
        return Frame(identifier, data.to_bytes(_DATA_BYTES), self.is_extended, is_fd)

    def largest(self, name: str) -> int:
        return (1 << self._fields[name].bits) - 1

    def code_of(self, name: str, value: float, ranges: Ranges) -> int:
        """The nearest one."""
        lowest, span = _span(name, ranges)
        return round(min(max((value - lowest) / span, 0.0), 1.0) * self.largest(name))

    def value_of(self, name: str, code: int, ranges: Ranges) -> float:
        lowest, span = _span(name, ranges)
        return lowest + span * code / self.largest(name)


def _span(name: str, ranges: Ranges) -> tuple[float, float]:
    highest: float = getattr(ranges, name)
    return (0.0, highest) if name in ("kp", "kd") else (-highest, 2 * highest)


def seconds_on_bus(frame: Frame, bitrate: int, data_bitrate: int | None, *, stuffed: bool) -> float:
    """With the gap that follows it, and with either the most stuff bits that it can have, or none."""
    header, data = 13 + 20 * frame.is_extended, 8 * len(frame.data)
    tail = 13  # delimiters, acknowledgement, end of frame and gap, which are never stuffed
    if frame.is_fd:
        # Its data phase has 5 bits of control, and 27 of checksum whose stuff bits are fixed.
        scale = 1.25 if stuffed else 1.0
        return (scale * (header + 3) + tail) / bitrate + (scale * (5 + data) + 27) / (data_bitrate or bitrate)
    bits = header + 6 + data + 15
    return (bits + stuffed * ((bits - 1) // 4) + tail) / bitrate
