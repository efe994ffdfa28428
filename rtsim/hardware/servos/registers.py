"""A servo's control table, and the units that both makers use."""

import math
import struct
from typing import NamedTuple

STEPS_PER_TURN, CENTER_STEP = 4096, 2048
RADIANS_PER_STEP = math.tau / STEPS_PER_TURN
RPM = math.tau / 60
RETURN_DELAY_UNIT = 2e-6


def signed(value: int, sign_bit: int) -> int:
    """Of a magnitude with a sign bit above it."""
    magnitude = value & (1 << sign_bit) - 1
    return -magnitude if value >> sign_bit & 1 else magnitude


class Item(NamedTuple):
    """An entry of the control table, or several that are read together."""

    address: int
    format: str  # for `struct`, little-endian
    sign_bit: int = 0  # if it is a magnitude with a sign

    @property
    def size(self) -> int:
        return struct.calcsize("<" + self.format)

    def pack(self, value: int) -> bytes:
        """A value that does not fit is clipped."""
        if self.sign_bit:
            value = min(abs(value), (1 << self.sign_bit) - 1) | (value < 0) << self.sign_bit
        count, is_signed = 1 << 8 * self.size, self.format.islower()
        lowest = -count // 2 if is_signed else 0
        return struct.pack("<" + self.format, min(max(value, lowest), lowest + count - 1))

    def unpack(self, data: bytes | bytearray, start: int = 0) -> tuple[int, ...]:
        values = struct.unpack_from("<" + self.format, data, start)
        return (signed(values[0], self.sign_bit),) if self.sign_bit else values


class Registers:
    def __init__(self, size: int) -> None:
        self.memory = bytearray(size)

    def __getitem__(self, item: Item) -> int:
        return item.unpack(self.memory, item.address)[0]

    def __setitem__(self, item: Item, value: float) -> None:
        self.memory[item.address : item.address + item.size] = item.pack(round(value))

    def update(self, values: dict[Item, float]) -> None:
        for item, value in values.items():
            self[item] = value
