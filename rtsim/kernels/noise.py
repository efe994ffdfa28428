"""Random numbers that depend on a stream and a counter alone, so that they need no state."""

import math

import numpy as np

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, vec3

# SplitMix64's constants
GOLDEN, FIRST_MIX, SECOND_MIX = (
    np.uint64(word) for word in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
HALF_WORD = 1 << 32


@inline
def _bits(stream: int, counter: int) -> int:
    word = np.uint64(stream) + np.uint64(counter) * GOLDEN
    word = (word ^ (word >> np.uint64(30))) * FIRST_MIX
    word = (word ^ (word >> np.uint64(27))) * SECOND_MIX
    return np.int64(word ^ (word >> np.uint64(31)))  # type: ignore[return-value]


@inline
def uniform(stream: int, counter: int) -> float:
    """From 0 to just below 1."""
    return (_bits(stream, counter) & ((1 << 53) - 1)) / (1 << 53)


@inline
def two_normals(stream: int, counter: int) -> tuple[float, float]:
    """By Marsaglia's polar method. Each try succeeds four times in five."""
    bits = _bits(stream, counter)
    for attempt in range(32):
        x, y = (bits >> 32) * (2.0 / HALF_WORD), (bits & (HALF_WORD - 1)) * (2.0 / HALF_WORD) - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            scale = math.sqrt(-2.0 * math.log(square) / square)
            return x * scale, y * scale
        bits = _bits(bits, attempt)
    return 0.0, 0.0


@kernel
def six_normals(stream: int, counter: int) -> tuple[Vec3, Vec3]:
    a, b = two_normals(stream, 3 * counter)
    c, d = two_normals(stream, 3 * counter + 1)
    e, f = two_normals(stream, 3 * counter + 2)
    return vec3(a, b, c), vec3(d, e, f)
