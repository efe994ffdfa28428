"""Gauss-Seidel sweeps, sped up by the nonsmooth nonlinear conjugate gradient method.

After Silcowitz-Hansen, Niebe and Erleben (2010). With s the change of the impulses p in a sweep, and
β = |s|² / |the last s|², the next sweep starts from p + β d, and the direction d becomes β d + s. If β > 1,
d starts again from zero. It ends on a plain sweep, so the impulses are legal.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import dot
from rtsim.kernels.algebra import apply3, zero3
from rtsim.kernels.contact.impulses import gather_changes, sum_impulses, update_velocities
from rtsim.kernels.contact.problem import Problem
from rtsim.kernels.contact.sweeps import prepare_points, sweep_once

WORK_PER_POINT, WORK_PER_STEP = 50, 3  # in a sweep: for a loaded point, and for a step of a path
MIN_SWEEPS = 8  # whatever the budget


@inline
def _measure(problem: Problem) -> float:
    """The last sweep's |s|², as an energy. It also counts that sweep's work."""
    square, work = 0.0, 0
    for patch in problem.patches:
        work += WORK_PER_STEP * len(patch.path)
        for contact in patch.contacts:
            change = contact.impulse - contact.before
            square += dot(change, apply3(contact.mobility, change))
            work += WORK_PER_POINT * (contact.impulse.z > 0.0)
    for row in problem.rows:
        square += row.mobility * (row.impulse - row.before) ** 2
        work += WORK_PER_STEP * len(row.path)
    problem.work += work
    return square


@inline
def _restart(problem: Problem) -> None:
    for patch in problem.patches:
        for contact in patch.contacts:
            contact.before, contact.heading = contact.impulse, zero3()
    for row in problem.rows:
        row.before, row.heading = row.impulse, 0.0


@inline
def _extrapolate(problem: Problem, beta: float) -> None:
    """A point that is free, and a row at a bound, stay where they are."""
    for patch in problem.patches:
        for contact in patch.contacts:
            extra = contact.heading * beta
            if contact.impulse.z > 0.0 and contact.impulse.z + extra.z > 0.0:
                contact.heading = extra + contact.impulse - contact.before
                contact.impulse += extra
            else:
                contact.heading = zero3()
            contact.before = contact.impulse
        sum_impulses(patch)
    for row in problem.rows:
        more = row.heading * beta if row.lower < row.impulse < row.upper else 0.0
        row.heading = more + row.impulse - row.before
        row.impulse = row.before = row.impulse + more
    gather_changes(problem)


@kernel
def sweep_conjugately(problem: Problem, max_sweeps: int, tolerance: float, patience: int) -> None:
    """Improve the impulses as they stand, and set the residual.

    It stops at the tolerance, at the budget, or when `patience` sweeps have not halved the residual.
    """
    for patch in problem.patches:
        prepare_points(patch, 0.0)
    last, best, waited, restarts = math.inf, math.inf, 0, True
    for count in range(1, max_sweeps + 1):
        if restarts:
            _restart(problem)
        residual = problem.residual = sweep_once(problem, 0.0)
        square = _measure(problem)
        best, waited = (residual, 0) if residual < 0.5 * best else (best, waited + 1)
        is_spent = count == max_sweeps or (count >= MIN_SWEEPS and problem.work > problem.max_work)
        if residual <= tolerance or waited >= patience or is_spent:
            break
        restarts = not square < last
        if not restarts:
            _extrapolate(problem, square / last)
        last = square
    update_velocities(problem)
