"""Coulomb's law at a single point, on the round cone."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat3, Vec3, dot, vec3
from rtsim.kernels.algebra import norm, zero3
from rtsim.kernels.contact.problem import Friction

NEWTON_STEPS = 30
IMMOBILE = 1e-10  # of the point's whole mobility; a direction with less is taken to have none
CONE_TOLERANCE = 1e-10  # of the friction limit; Newton's method gains the last digits in one step


@inline
def tangential(v: Vec3) -> Vec3:
    return vec3(v.x, v.y, 0.0)


@inline
def within_disc(v: Vec3, radius: float) -> Vec3:
    square = dot(v, v)
    return v if square <= radius * radius else v * (radius / math.sqrt(square))


@inline
def linearize_friction(
    law: Friction, impulse: Vec3, slip: Vec3, limit: float, mass: float
) -> tuple[Vec3, bool]:
    """One semi-smooth Newton step. Returns a legal impulse, and whether it slips."""
    trial = impulse - slip * mass
    if dot(trial, trial) < limit * limit:
        return trial, False
    size = norm(trial)
    law.direction = trial * (-1.0 / size) if size > 0.0 else zero3()
    law.turning = mass * limit / (size - limit + 1e-6 * limit) if limit > 0.0 else 0.0
    return law.direction * -limit, True


@kernel
def solve_point(mobility: Mat3, free: Vec3, mu: float) -> Vec3:
    """The impulse for velocity = free + mobility x impulse: it separates, sticks or slips.

    With the normal row eliminated, slipping means velocity = -s x friction for one s > 0. Newton's method
    finds the s that puts the impulse on the cone.
    """
    wx, wy, wz = mobility
    trace = wx.x + wy.y + wz.z
    if free.z >= 0.0 or wz.z <= IMMOBILE * trace:
        return zero3()
    inverse = 1.0 / wz.z
    frictionless = -free.z * inverse
    if mu == 0.0:
        return vec3(0.0, 0.0, frictionless)
    a, b, c = wx.x - wz.x * wz.x * inverse, wx.y - wz.x * wz.y * inverse, wy.y - wz.y * wz.y * inverse
    slip_x, slip_y = free.x + wz.x * frictionless, free.y + wz.y * frictionless

    s = low = IMMOBILE * trace
    high = math.inf
    x = y = load = 0.0
    for step in range(NEWTON_STEPS):
        scale = 1.0 / ((a + s) * (c + s) - b * b)
        x, y = (b * slip_y - (c + s) * slip_x) * scale, (b * slip_x - (a + s) * slip_y) * scale
        load = frictionless - (wz.x * x + wz.y * y) * inverse
        size = math.sqrt(x * x + y * y)
        if step == 0 and size <= mu * load:
            return vec3(x, y, load)
        room = mu * load / size - 1.0  # nearly linear in s
        if abs(room) < CONE_TOLERANCE:
            break
        low, high = (s, high) if room < 0.0 else (low, s)
        dx, dy = (b * y - (c + s) * x) * scale, (b * x - (a + s) * y) * scale
        slope = -mu * ((wz.x * dx + wz.y * dy) * inverse + load * (x * dx + y * dy) / size**2) / size
        s -= room / slope
        if not low < s < high:
            s = 0.5 * (low + high) if high < math.inf else 4.0 * low + trace
    load = max(load, 0.0)
    return within_disc(vec3(x, y, 0.0), mu * load) + vec3(0.0, 0.0, load)
