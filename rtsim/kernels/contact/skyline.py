"""A sparse linear system over an island's degrees of freedom, stored and factorized within its skyline.

Row i of the lower triangle and column i of the upper one both reach back to `first[i]`. There is no pivoting:
the matrix is the dofs' inertia plus stiff dampers, and a poor result fails the rules like any other.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.kernels.contact.problem import Response, Skyline


@inline
def start_pattern(matrix: Skyline, size: int) -> None:
    for i in range(size):
        matrix.first[i] = i


@inline
def couple(matrix: Skyline, path: Array[Response]) -> None:
    min_slot = len(matrix.first)
    for step in path:
        min_slot = min(min_slot, step.slot)
    for step in path:
        matrix.first[step.slot] = min(matrix.first[step.slot], min_slot)


@inline
def clear(matrix: Skyline, size: int) -> int:
    """Lay the pattern out, and return the work that a solve takes; or -1 if it does not fit."""
    total = work = 0
    for i in range(size):
        width = i - matrix.first[i]
        matrix.start[i] = total - matrix.first[i]
        total += width
        work += width * (width // 4 + 4)
    if total > len(matrix.lower):
        return -1
    for k in range(total):
        matrix.lower[k] = matrix.upper[k] = 0.0
    return work


@inline
def add_pair(matrix: Skyline, i: int, k: int, at_ik: float, at_ki: float) -> None:
    if i < k:
        i, k, at_ik, at_ki = k, i, at_ki, at_ik
    at = matrix.start[i] + k
    matrix.lower[at] += at_ik
    matrix.upper[at] += at_ki


@kernel
def solve_in_place(matrix: Skyline, size: int, values: Array[float]) -> None:
    lower, upper, diagonal = matrix.lower, matrix.upper, matrix.diagonal
    for i in range(size):
        first, start, pivot, value = matrix.first[i], matrix.start[i], diagonal[i], values[i]
        for k in range(first, i):
            shared = max(first, matrix.first[k])
            own, other, at = start + shared, matrix.start[k] + shared, start + k
            below, above = lower[at], upper[at]
            for n in range(k - shared):
                below -= lower[own + n] * upper[other + n]
                above -= lower[other + n] * upper[own + n]
            below *= diagonal[k]
            lower[at], upper[at] = below, above
            pivot -= below * above
            value -= below * values[k]
        diagonal[i], values[i] = 1.0 / pivot, value
    for i in range(size - 1, -1, -1):
        value = values[i] = values[i] * diagonal[i]
        start = matrix.start[i]
        for k in range(matrix.first[i], i):
            values[k] -= upper[start + k] * value
