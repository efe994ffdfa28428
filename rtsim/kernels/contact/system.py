"""The linear system of an island whose constraints are dampers.

With Delassus = Yᵀ D⁻¹ Y and impulses = p - K velocity, it is (D + Y K Yᵀ) changes = Y (p - K free).
The dofs that only one patch moves, such as a leg's, are eliminated into that patch's K, at a fixed cost for
each. Only those that constraints share, such as the root's six, fill a matrix.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat6, Spatial, dot
from rtsim.kernels.algebra import apply6, apply6_transposed, plus_outer, zero6
from rtsim.kernels.contact.problem import Patch, Problem, Row
from rtsim.kernels.contact.skyline import add_pair, clear, couple, solve_in_place, start_pattern

LIGHT_LOAD = 1e-3  # m/s; what an unloaded constraint is taken to hold, for each unit of its mass
MAX_SOLVE_WORK = 4_000_000  # an island that needs more for one factorization is left to sweeps


@inline
def _find_private_steps(problem: Problem) -> None:
    users = problem.users
    for slot in range(problem.size):
        users[slot] = 0
    for patch in problem.patches:
        for step in patch.path:
            users[step.slot] += patch.is_engaged
    for row in problem.rows:
        for step in row.path:
            users[step.slot] += 1
    for patch in problem.patches:
        private = 0
        while private < len(patch.path) and users[patch.path[private].slot] == 1:
            private += 1
        patch.private = private


@kernel
def start_system(problem: Problem) -> bool:
    """Make room for the engaged patches and the held rows, unless the island is too large or out of work."""
    if problem.work > problem.max_work:
        return False
    skyline, work = problem.skyline, 200
    _find_private_steps(problem)
    start_pattern(skyline, problem.size)
    for patch in problem.patches:
        work += 20 * len(patch.contacts)
        if patch.is_engaged:
            shared = patch.path[patch.private :]
            couple(skyline, shared)
            work += 20 * patch.private + 2 * len(shared) ** 2
    for row in problem.rows:
        if row.held:
            couple(skyline, row.path)
    solving = clear(skyline, problem.size)
    if not 0 <= solving <= MAX_SOLVE_WORK:
        return False
    problem.work += work + solving
    for slot in range(problem.size):
        skyline.diagonal[slot], problem.changes[slot] = 1.0 / problem.inverse_inertia[slot], 0.0
    return True


@kernel
def add_patch(problem: Problem, patch: Patch, stiffness: Mat6, wrench: Spatial) -> None:
    skyline, path = problem.skyline, patch.path[patch.private :]
    for step in patch.path[: patch.private]:
        reaction = apply6(stiffness, step.impulses)
        skyline.diagonal[step.slot] += dot(step.impulses, reaction)
        problem.changes[step.slot] += dot(step.impulses, wrench)
        inverse = 1.0 / skyline.diagonal[step.slot]
        step.reaction = apply6_transposed(stiffness, step.impulses) * inverse
        stiffness = plus_outer(stiffness, -reaction, step.reaction)
        wrench -= reaction * (problem.changes[step.slot] * inverse)
    for n, step in enumerate(path):
        reaction = step.reaction = apply6(stiffness, step.impulses)
        problem.changes[step.slot] += dot(step.impulses, wrench)
        skyline.diagonal[step.slot] += dot(step.impulses, reaction)
        for other in path[:n]:
            at_own, at_other = dot(step.impulses, other.reaction), dot(other.impulses, reaction)
            add_pair(skyline, step.slot, other.slot, at_own, at_other)


@kernel
def add_row(problem: Problem, row: Row, stiffness: float, impulse: float) -> None:
    skyline, path = problem.skyline, row.path
    for n, step in enumerate(path):
        problem.changes[step.slot] += step.impulse * impulse
        if row.held:
            skyline.diagonal[step.slot] += stiffness * step.impulse**2
            for other in path[:n]:
                entry = stiffness * step.impulse * other.impulse
                add_pair(skyline, step.slot, other.slot, entry, entry)


@inline
def solve_system(problem: Problem) -> None:
    changes = problem.changes
    solve_in_place(problem.skyline, problem.size, changes)
    for patch in problem.patches:
        if patch.is_engaged:
            twist = zero6()
            for n in range(len(patch.path) - 1, -1, -1):
                step = patch.path[n]
                if n < patch.private:
                    changes[step.slot] -= dot(step.reaction, twist)
                twist += step.impulses * changes[step.slot]
