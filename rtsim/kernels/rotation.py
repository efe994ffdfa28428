"""Angles, and unit quaternions as a scalar and a vector part."""

import math

import numpy as np

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat3, Vec3, cross, dot, vec3
from rtsim.kernels.algebra import norm, zero3

# Of cos(x) and sin(x) / x in powers of x², highest first. The next terms are below 1e-17 at π/2.
SERIES = tuple(
    ((-1) ** n / math.factorial(2 * n), (-1) ** n / math.factorial(2 * n + 1)) for n in range(11, -1, -1)
)


@inline
def cosine_and_sine(angle: float) -> tuple[float, float]:
    """With no branch or call, so that it overlaps with other work. Good to the angle's last bit."""
    half = 0.5 * angle - math.pi * np.rint(angle / math.tau)
    square, odd, even = half * half, zero3(), zero3()
    for n in range(0, len(SERIES), 2):  # two short chains of products take less time than one long one
        odd = odd * (square * square) + vec3(SERIES[n][0], SERIES[n][1], 0.0)
        even = even * (square * square) + vec3(SERIES[n + 1][0], SERIES[n + 1][1], 0.0)
    sums = even + odd * square
    cosine, sine = sums.x, sums.y * half
    return 1.0 - 2.0 * sine * sine, 2.0 * sine * cosine


@inline
def to_matrix(w: float, v: Vec3) -> Mat3:
    x, y, z = v.x, v.y, v.z
    diagonal = w * w - 0.5
    return (
        (v * x + vec3(diagonal, w * z, -w * y)) * 2.0,
        (v * y + vec3(-w * z, diagonal, w * x)) * 2.0,
        (v * z + vec3(w * y, -w * x, diagonal)) * 2.0,
    )


@inline
def normalized(w: float, v: Vec3) -> tuple[float, Vec3]:
    scale = 1.0 / math.sqrt(w * w + dot(v, v))
    return w * scale, v * scale


@kernel
def from_matrix(m: Mat3) -> tuple[float, Vec3]:
    """The quaternion with w >= 0, built around its largest entry so that nothing cancels."""
    a, b, c = m
    trace = a.x + b.y + c.z
    if trace > 0.0:
        w, v = 1.0 + trace, vec3(b.z - c.y, c.x - a.z, a.y - b.x)
    elif a.x >= b.y and a.x >= c.z:
        w, v = b.z - c.y, vec3(1.0 + 2.0 * a.x - trace, a.y + b.x, c.x + a.z)
    elif b.y >= c.z:
        w, v = c.x - a.z, vec3(a.y + b.x, 1.0 + 2.0 * b.y - trace, b.z + c.y)
    else:
        w, v = a.y - b.x, vec3(c.x + a.z, b.z + c.y, 1.0 + 2.0 * c.z - trace)
    return normalized(w, v) if w >= 0.0 else normalized(-w, -v)


@inline
def turned(w: float, v: Vec3, rotation_vector: Vec3) -> tuple[float, Vec3]:
    """The orientation after a turn in world axes, by the exponential map."""
    angle = norm(rotation_vector)
    if angle == 0.0:
        return w, v
    turn_w, sine = cosine_and_sine(angle / 2)
    turn_v = rotation_vector * (sine / angle)
    return normalized(turn_w * w - dot(turn_v, v), v * turn_w + turn_v * w + cross(turn_v, v))
