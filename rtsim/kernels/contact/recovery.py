"""Recovery from overlap, from joints past their limits, and from open loops and mimic joints.

It shifts positions and leaves speeds and impulses alone, so it cannot throw a body or appear as a force. With
`lift` the distance that a constraint should move, the shift x minimizes

    ½ xᵀ M x + Σ (mass / SOFTNESS) ½ (the part of `lift` that J x misses)²

where `mass` is a point's effective mass over all three directions. So a point that is free to rise makes most
of its way in each tick, one that the joints can hardly lift hardly moves them, and constraints that conflict
settle on a compromise.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Spatial, dot, vec3
from rtsim.kernels.algebra import apply6, clip, wrench_of, zero6
from rtsim.kernels.contact.problem import Patch, Problem, Row

SLOP = 5e-7  # m; shallower overlap stays, so that rounding does not start a recovery in every tick
ROW_SLOP = 2e-8  # rad or m; the same for a row
MAX_LIFT_SPEED = 0.05  # m/s; a buried body rises at this rate
MAX_SHIFT_SPEED = 1.0  # rad/s or m/s, of any row or degree of freedom
SOFTNESS = 0.1
SWEEPS = 12
SETTLED = 1e-4  # of the cost; sweeps that change less than this are over
MIN_GAIN = 1e-3  # of the cost; a shift that gains less is not made, so that a jam stays still
HALVINGS = 3


@inline
def _bounded(row: Row, value: float) -> float:
    """A row recovers only in the directions in which its impulse has no bound."""
    return value if (row.upper == math.inf if value > 0.0 else row.lower == -math.inf) else 0.0


@inline
def needs_recovery(problem: Problem) -> bool:
    needed = False
    for patch in problem.patches:
        needed |= patch.depth > patch.allowed_depth + SLOP
    for row in problem.rows:
        needed |= abs(row.error) > ROW_SLOP and row.lower < row.upper
    return needed


@inline
def _row_miss(problem: Problem, row: Row, share: float) -> float:
    dt = problem.dt
    miss = clip(row.error, -MAX_SHIFT_SPEED * dt, MAX_SHIFT_SPEED * dt) - (row.speed - row.target) * dt
    for step in row.path:
        miss -= step.impulse * problem.shifts[step.slot] * share
    return miss


@inline
def _displacement(problem: Problem, patch: Patch) -> Spatial:
    moved = zero6()
    for step in patch.path:
        moved += step.impulses * problem.shifts[step.slot]
    return moved


@kernel
def _cost(problem: Problem, share: float) -> float:
    """The weighted squares of what a share of the shift misses."""
    cost = 0.0
    for patch in problem.patches:
        moved = _displacement(problem, patch) * share
        for contact in patch.contacts:
            miss = contact.lift - dot(wrench_of(vec3(0.0, 0.0, 1.0), contact.lever), moved)
            cost += patch.mass * max(miss, 0.0) ** 2
    for row in problem.rows:
        cost += _bounded(row, _row_miss(problem, row, share)) ** 2 / row.mobility
    return cost


@inline
def _sweep_patch(problem: Problem, patch: Patch) -> float:
    """Returns the size of its changes, in the cost's unit."""
    moved, wrench, size, softness = _displacement(problem, patch), zero6(), 0.0, SOFTNESS / patch.mass
    for contact in patch.contacts:
        unit = wrench_of(vec3(0.0, 0.0, 1.0), contact.lever)
        miss = contact.lift - dot(unit, moved) - softness * contact.push
        if miss > 0.0 or contact.push > 0.0:
            response = apply6(patch.mobility, unit)
            mobility = dot(unit, response) + softness
            change = max(miss / mobility, -contact.push)
            contact.push += change
            moved, wrench, size = (
                moved + response * change,
                wrench + unit * change,
                size + mobility * change**2,
            )
    if size > 0.0:
        for step in patch.path:
            problem.shifts[step.slot] += dot(step.impulses, wrench) * problem.inverse_inertia[step.slot]
    return size


@inline
def _sweep_row(problem: Problem, row: Row) -> float:
    miss = _row_miss(problem, row, 1.0) / row.mobility - SOFTNESS * row.push
    change = _bounded(row, row.push + miss / (1.0 + SOFTNESS)) - row.push
    row.push += change
    for step in row.path:
        problem.shifts[step.slot] += step.impulse * change * problem.inverse_inertia[step.slot]
    return row.mobility * change**2


@inline
def _start(problem: Problem) -> None:
    for slot in range(problem.size):
        problem.shifts[slot] = 0.0
    for patch in problem.patches:
        for contact in patch.contacts:
            next_depth = -contact.gap - contact.velocity.z * problem.dt
            contact.lift = min(next_depth - patch.allowed_depth, MAX_LIFT_SPEED * problem.dt)
            contact.push = 0.0
    for row in problem.rows:
        row.push = 0.0


@kernel
def find_shifts(problem: Problem) -> float:
    """Set the shifts of a solved problem, by Gauss-Seidel sweeps. Returns the share of them to make."""
    _start(problem)
    cost = _cost(problem, 0.0)
    for _ in range(SWEEPS):
        size = 0.0
        for row in problem.rows:
            size += _sweep_row(problem, row)
        for patch in problem.patches:
            size += _sweep_patch(problem, patch)
        if size <= SETTLED * cost:
            break
    for halvings in range(HALVINGS):
        if _cost(problem, 0.5**halvings) < (1.0 - MIN_GAIN) * cost:
            return 0.5**halvings
    return 0.0
