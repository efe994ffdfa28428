"""A sensor's bandwidth: two equal first-order lags in a row, which never overshoot.

Each tick is solved exactly for an input that holds over it. Behind one lag an impact's peak would come at
once, and still depend on dt in the first order.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.kernels.devices import Filter
from rtsim.kernels.world import World


@inline
def _dot(a: Array[float], b: Array[float]) -> float:
    total = 0.0
    for k, value in enumerate(a):
        total += value * b[k]
    return total


@inline
def _scale(values: Array[float], factor: float) -> None:
    for k, value in enumerate(values):
        values[k] = value * factor


@kernel
def apply_filter(w: World, lags: Filter) -> None:
    """Replace its part of `measured` with what comes out of it."""
    values = w.measured[lags.first : lags.end]
    inner, outer = w.filtered[0][lags.first : lags.end], w.filtered[1][lags.first : lags.end]
    if w.restarts_sensors or not lags.is_running:
        lags.is_running = True
        for k, value in enumerate(values):
            inner[k] = outer[k] = value
        return
    if lags.is_quaternion and _dot(values, inner) < 0.0:  # the same rotation, with the sign that is nearer
        _scale(values, -1.0)
    for k, value in enumerate(values):
        behind = inner[k] - value
        inner[k] = value + lags.decay * behind
        values[k] = outer[k] = value + lags.decay * (outer[k] - value + lags.phase * behind)
    if lags.is_quaternion:
        _scale(values, math.copysign(1.0 / math.sqrt(_dot(values, values)), values[0]))
