"""Bookkeeping that every contact model needs: from impulses to wrenches and velocities."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Spatial, dot, spatial
from rtsim.kernels.algebra import velocity_at, wrench_of, zero3
from rtsim.kernels.contact.problem import Patch, Problem, Row


@inline
def count_points(problem: Problem) -> int:
    points = 0
    for patch in problem.patches:
        points += len(patch.contacts)
    return points


@inline
def sum_impulses(patch: Patch) -> None:
    wrench = spatial(patch.twisting.impulse + patch.rolling.impulse, zero3())
    for contact in patch.contacts:
        wrench += wrench_of(contact.impulse, contact.lever)
    patch.wrench = wrench


@inline
def push_patch(problem: Problem, patch: Patch, wrench: Spatial) -> None:
    for step in patch.path:
        problem.changes[step.slot] += dot(step.impulses, wrench) * problem.inverse_inertia[step.slot]


@inline
def push_row(problem: Problem, row: Row, impulse: float) -> None:
    for step in row.path:
        problem.changes[step.slot] += step.impulse * impulse * problem.inverse_inertia[step.slot]


@inline
def patch_twist(problem: Problem, patch: Patch) -> Spatial:
    twist = patch.free
    for step in patch.path:
        twist += step.impulses * problem.changes[step.slot]
    return twist


@inline
def row_speed(problem: Problem, row: Row) -> float:
    speed = row.free
    for step in row.path:
        speed += step.impulse * problem.changes[step.slot]
    return speed


@kernel
def gather_changes(problem: Problem) -> None:
    """The effect of the patches' wrenches and the rows' impulses."""
    for slot in range(problem.size):
        problem.changes[slot] = 0.0
    for patch in problem.patches:
        push_patch(problem, patch, patch.wrench)
    for row in problem.rows:
        push_row(problem, row, row.impulse)


@kernel
def update_velocities(problem: Problem) -> None:
    """The velocities of all patches, points and rows under the impulses as they stand."""
    for patch in problem.patches:
        sum_impulses(patch)
        patch.is_clean = False
    gather_changes(problem)
    for patch in problem.patches:
        twist = patch.twist = patch_twist(problem, patch)
        for contact in patch.contacts:
            contact.velocity = velocity_at(twist, contact.lever)
    for row in problem.rows:
        row.speed = row_speed(problem, row)


@kernel
def work_terms(problem: Problem) -> tuple[float, float]:
    """For the impulses p as they stand: p . free, and p . Delassus p. Velocities must be up to date."""
    linear = total = 0.0
    for patch in problem.patches:
        linear += dot(patch.wrench, patch.free)
        total += dot(patch.wrench, patch.twist)
    for row in problem.rows:
        linear += row.impulse * row.free
        total += row.impulse * row.speed
    return linear, total - linear


@kernel
def save(problem: Problem) -> None:
    for patch in problem.patches:
        patch.twisting.saved, patch.rolling.saved = patch.twisting.impulse, patch.rolling.impulse
        for contact in patch.contacts:
            contact.saved = contact.impulse
    for row in problem.rows:
        row.saved = row.impulse


@kernel
def restore(problem: Problem, scale: float) -> None:
    """Go back to the saved impulses, scaled."""
    for patch in problem.patches:
        patch.twisting.impulse = patch.twisting.saved * scale
        patch.rolling.impulse = patch.rolling.saved * scale
        for contact in patch.contacts:
            contact.impulse = contact.saved * scale
    for row in problem.rows:
        row.impulse = row.saved * scale
    update_velocities(problem)
