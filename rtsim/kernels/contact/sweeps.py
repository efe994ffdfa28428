"""Gauss-Seidel sweeps over points and rows. Whenever they stop, no impulse pulls or leaves its cone."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat3, Spatial, Vec3, dot, spatial, vec3
from rtsim.kernels.algebra import apply3, apply6, clip, norm, velocity_at, wrench_of, zero3
from rtsim.kernels.contact.cone import solve_point, tangential, within_disc
from rtsim.kernels.contact.impulses import (
    patch_twist,
    push_patch,
    push_row,
    restore,
    row_speed,
    save,
    update_velocities,
    work_terms,
)
from rtsim.kernels.contact.problem import SELECTED, Contact, Patch, Problem, Resistance

NO_ENERGY = 1e-18  # J; impulses that do less work balance each other, as in a jam, and cannot overshoot


@inline
def _point_mobility(patch: Patch, lever: Vec3, inverse_damping: float) -> Mat3:
    m = patch.mobility
    return (
        velocity_at(m[3] - m[2] * lever.y, lever) + vec3(inverse_damping, 0.0, 0.0),
        velocity_at(m[4] + m[2] * lever.x, lever) + vec3(0.0, inverse_damping, 0.0),
        velocity_at(m[5] + m[0] * lever.y - m[1] * lever.x, lever) + vec3(0.0, 0.0, inverse_damping),
    )


@kernel
def prepare_points(patch: Patch, inverse_damping: float) -> None:
    for contact in patch.contacts:
        contact.mobility = _point_mobility(patch, contact.lever, inverse_damping)


@inline
def _resist(resistance: Resistance, spin: Vec3, mobility: float, load: float) -> Vec3:
    """Update a resistance torque, and return its change."""
    before = resistance.impulse
    resistance.impulse = within_disc(before - spin * (1.0 / max(mobility, 1e-12)), resistance.length * load)
    return resistance.impulse - before


@inline
def _yielding(contact: Contact, excess: Vec3, load: float) -> Vec3:
    """The impulse of a point that bears no more than this load."""
    x, y, z = contact.mobility
    slip = tangential(excess + z * (load - contact.impulse.z))
    friction = tangential(contact.impulse) - slip * (1.0 / max(x.x + y.y, 1e-12))
    return within_disc(friction, contact.mu * load) + vec3(0.0, 0.0, load)


@kernel
def sweep_patch(patch: Patch, twist: Spatial, inverse_damping: float) -> float:
    """Returns the largest change of a point's velocity."""
    largest, m = 0.0, patch.mobility
    for contact in patch.contacts:
        excess = velocity_at(twist, contact.lever) - contact.target + contact.impulse * inverse_damping
        if excess.z >= 0.0 and contact.impulse.z == 0.0:
            continue
        impulse = solve_point(
            contact.mobility, excess - apply3(contact.mobility, contact.impulse), contact.mu
        )
        room = patch.max_load - patch.wrench.linear.z + contact.impulse.z
        if impulse.z > room:
            impulse = _yielding(contact, excess, max(room, 0.0))
        change, contact.impulse = impulse - contact.impulse, impulse
        wrench = wrench_of(change, contact.lever)
        patch.wrench += wrench
        twist += apply6(m, wrench)
        largest = max(largest, norm(apply3(contact.mobility, change)))
    if patch.twisting.length > 0.0 or patch.rolling.length > 0.0:
        load = max(patch.wrench.linear.z, 0.0)
        torque = _resist(patch.twisting, vec3(0.0, 0.0, twist.angular.z), m[2].angular.z, load)
        twist += m[2] * torque.z
        torque += _resist(patch.rolling, tangential(twist.angular), m[0].angular.x + m[1].angular.y, load)
        patch.wrench += spatial(torque, zero3())
        largest = max(largest, norm(apply6(m, spatial(torque, zero3())).linear))
    return largest


@kernel
def _sweep_rows(problem: Problem) -> float:
    largest = 0.0
    for row in problem.rows:
        wanted = row.impulse + (row.target - row_speed(problem, row)) / row.mobility
        impulse = clip(wanted, row.lower, row.upper)
        push_row(problem, row, impulse - row.impulse)
        largest = max(largest, abs(impulse - row.impulse) * row.mobility)
        row.impulse = impulse
    return largest


@kernel
def sweep_once(problem: Problem, inverse_damping: float) -> float:
    """Returns the largest change of a speed."""
    residual = _sweep_rows(problem)
    for patch in problem.patches:
        before = patch.wrench
        largest = sweep_patch(patch, patch_twist(problem, patch), inverse_damping)
        if largest > 0.0 or patch.twisting.length > 0.0 or patch.rolling.length > 0.0:
            push_patch(problem, patch, patch.wrench - before)
        residual = max(residual, largest)
    return residual


@kernel
def _scale_down(problem: Problem, least: float) -> None:
    """Scale the saved impulses to where their work is least, if that is under this share of them."""
    linear, quadratic = work_terms(problem)
    for patch in problem.patches:
        for contact in patch.contacts:
            linear -= dot(contact.impulse, contact.target)
    for row in problem.rows:
        linear -= row.impulse * row.target
    if -linear < least * quadratic - NO_ENERGY:
        restore(problem, max(-linear / quadratic, 0.0) if quadratic > 0.0 else 0.0)


@inline
def warm_start(problem: Problem) -> None:
    """Start from the saved impulses, scaled down if they overshoot, as those of an impact would."""
    restore(problem, 1.0)
    _scale_down(problem, 0.9)


@kernel
def keep_passive(problem: Problem) -> None:
    """Impulses that have not converged may add energy, which they do from twice their best scale."""
    save(problem)
    update_velocities(problem)
    _scale_down(problem, 0.5)


@kernel
def sweep(problem: Problem, max_sweeps: int, tolerance: float, inverse_damping: float) -> int:
    """Improve the impulses as they stand, and count the sweeps.

    It stops when a sweep changes no speed by more than `tolerance`. A soft point sinks below its target at a
    speed of `inverse_damping` times its impulse.
    """
    for patch in problem.patches:
        prepare_points(patch, inverse_damping)
    residual, count = 0.0, 0
    while count < max_sweeps:
        residual, count = sweep_once(problem, inverse_damping), count + 1
        if residual <= tolerance:
            break
    update_velocities(problem)
    problem.residual = max(problem.residual, residual)
    return count


@inline
def solve_by_sweeps(problem: Problem, max_sweeps: int, tolerance: float, inverse_damping: float) -> None:
    warm_start(problem)
    if sweep(problem, max_sweeps, tolerance, inverse_damping) > 1:
        problem.outcome = SELECTED
