"""The repair's last resort, where sweeps pass a load on too slowly, as from a heavy body through a light one.

It is a proximal method. In each round, a point is a damper of stiffness k around its last impulse p₀:

    p(v) = the projection onto the friction cone of  p₀ - k (v - target + mu |slip₀| z)

The last term is de Saxcé's. It uses the slip at the start of the round, and stops a sliding point from
lifting off. The changes x of the dofs' speeds then balance the impulses where a convex function is least:

    f(x) = ½ xᵀ D x + Σ |p(v)|² / 2k,  with v = free + Yᵀ x,  so that ∇f = D x - Y p

Newton's method with a line search finds that minimum from any start. The next round begins there, with
stiffer dampers. Where p = p₀, the problem of problem.py is solved. As in linear.py, k = load / compliance.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat3, Mat6, Spatial, Vec3, dot, spatial, vec3
from rtsim.kernels.algebra import (
    clip,
    identity3,
    norm,
    plus_outer,
    velocity_at,
    wrench_of,
    zero6,
    zero_matrix6,
)
from rtsim.kernels.contact.cone import tangential, within_disc
from rtsim.kernels.contact.impulses import gather_changes, restore, row_speed, save
from rtsim.kernels.contact.problem import Contact, Patch, Problem
from rtsim.kernels.contact.system import LIGHT_LOAD, add_patch, add_row, solve_system, start_system

FIRST_COMPLIANCE = 1e-3  # m/s; soft, so that Newton's method crosses many changes of state in a few steps
LAST_COMPLIANCE = 1e-5  # m/s; stiff, so that a round removes nearly all of the error
COMPLIANCE_BY_ERROR = 3e-3  # in a violent impact, stiffer dampers would stall Newton's method
ROUNDS = 8
NEWTON_STEPS = 40  # in all rounds together
SEARCH_STEPS = 12
SEARCH_TOLERANCE = 1e-4  # of the step's length
SETTLED = 1e-6  # m/s; the error that ends the rounds at rest: a micrometre of creep in a second
SHARE_OF_SLIP = 0.01  # in an island that slides, this share of its fastest slip ends them,
LOOSEST = 3e-4  # m/s; up to this, which is 3% of what gravity adds in a millisecond
RESISTANCE_LEVER = 0.05  # m; a typical radius, which turns a compliance in m/s into one in rad/s


@inline
def _project(contact: Contact, twist: Spatial) -> tuple[Vec3, Vec3, Vec3, Vec3]:
    """The point's impulse; and three directions whose outer products sum to the projection's slope."""
    trial, mu = contact.center - velocity_at(twist, contact.lever) * contact.stiffness, contact.mu
    size, zero = math.sqrt(trial.x**2 + trial.y**2), vec3(0.0, 0.0, 0.0)
    if trial.z + mu * size <= 0.0:
        return zero, zero, zero, zero
    if size < mu * trial.z:
        return trial, vec3(1.0, 0.0, 0.0), vec3(0.0, 1.0, 0.0), vec3(0.0, 0.0, 1.0)
    inverse, scale = 1.0 / max(size, 1e-300), 1.0 / math.sqrt(1.0 + mu * mu)
    edge = (tangential(trial) * (mu * inverse) + vec3(0.0, 0.0, 1.0)) * scale
    impulse = edge * dot(edge, trial)
    return impulse, edge, vec3(-trial.y, trial.x, 0.0) * (inverse * math.sqrt(mu * impulse.z * inverse)), zero


@inline
def _resist_twisting(patch: Patch, spin: float) -> Vec3:
    """Set the torque about the normal. The outer product of the result is its slope."""
    twisting, z = patch.twisting, identity3()[2]
    trial, limit = twisting.saved - z * (spin * twisting.stiffness), twisting.length * patch.load
    twisting.impulse = within_disc(trial, limit)
    return z * (math.sqrt(twisting.stiffness) if abs(trial.z) < limit else 0.0)


@inline
def _resist_rolling(patch: Patch, spin: Vec3) -> tuple[Vec3, Vec3]:
    """Set the torque in the plane. The outer products of the results sum to its slope."""
    rolling, (x, y, _) = patch.rolling, identity3()
    trial, limit = rolling.saved - spin * rolling.stiffness, rolling.length * patch.load
    rolling.impulse = within_disc(trial, limit)
    size, root = max(norm(trial), 1e-150), math.sqrt(rolling.stiffness)
    if size < limit:
        return x * root, y * root
    # On the rim of its disc the torque can only turn.
    return vec3(-trial.y, trial.x, 0.0) * (root * math.sqrt(max(limit, 0.0) / size) / size), x * 0.0


@inline
def _resist(patch: Patch, spin: Vec3) -> Mat3:
    """Both torques are bounded by the last round's load, which keeps the function convex."""
    about_z = _resist_twisting(patch, spin.z)
    first, second = _resist_rolling(patch, tangential(spin))
    return first, second, about_z


@kernel
def _evaluate_patch(patch: Patch, share: float) -> tuple[float, float]:
    """Set the impulses at a share of the step. Returns their work along it, and the curvature."""
    twist, wrench, curvature = patch.twist + patch.step * share, zero6(), 0.0
    for contact in patch.contacts:
        contact.impulse, u, v, w = _project(contact, twist)
        wrench += wrench_of(contact.impulse, contact.lever)
        change = velocity_at(patch.step, contact.lever)
        curvature += contact.stiffness * (dot(u, change) ** 2 + dot(v, change) ** 2 + dot(w, change) ** 2)
    if patch.twisting.length > 0.0 or patch.rolling.length > 0.0:
        for axis in _resist(patch, twist.angular):
            curvature += dot(axis, patch.step.angular) ** 2
        wrench += spatial(patch.twisting.impulse + patch.rolling.impulse, vec3(0.0, 0.0, 0.0))
    patch.wrench, patch.is_engaged = wrench, dot(wrench, wrench) > 0.0
    return dot(wrench, patch.step), curvature


@kernel
def _evaluate(problem: Problem, share: float) -> tuple[float, float]:
    """Set all impulses at a share of the step. Returns the function's slope and curvature along it."""
    slope = curvature = 0.0
    for slot in range(problem.size):
        step, inertia = problem.changes[slot], 1.0 / problem.inverse_inertia[slot]
        slope += (problem.estimate[slot] + share * step) * inertia * step
        curvature += inertia * step * step
    for patch in problem.patches:
        work, bend = _evaluate_patch(patch, share)
        slope, curvature = slope - work, curvature + bend
    for row in problem.rows:
        trial = row.saved - (row.speed + row.step * share - row.target) * row.stiffness
        row.impulse, row.held = clip(trial, row.lower, row.upper), row.lower < trial < row.upper
        slope -= row.impulse * row.step
        curvature += row.held * row.stiffness * row.step**2
    return slope, curvature


@inline
def _stiffness(patch: Patch) -> Mat6:
    stiffness = zero_matrix6()
    for contact in patch.contacts:
        if contact.impulse.z > 0.0:
            for direction in _project(contact, patch.twist)[1:]:
                wrench = wrench_of(direction, contact.lever)
                stiffness = plus_outer(stiffness, wrench * contact.stiffness, wrench)
    if patch.twisting.length > 0.0 or patch.rolling.length > 0.0:
        for axis in _resist(patch, patch.twist.angular):
            turn = spatial(axis, vec3(0.0, 0.0, 0.0))
            stiffness = plus_outer(stiffness, turn, turn)
    return stiffness


@inline
def _newton_step(problem: Problem, tolerance: float) -> bool:
    """Improve the estimate, and say whether it is now in balance with the impulses."""
    for slot in range(problem.size):
        problem.changes[slot] -= problem.estimate[slot] / problem.inverse_inertia[slot]
    for row in problem.rows:
        add_row(problem, row, row.held * row.stiffness, row.impulse)
    for patch in problem.patches:
        if patch.is_engaged:
            add_patch(problem, patch, _stiffness(patch), patch.wrench, True)
    solve_system(problem)
    for row in problem.rows:
        row.step = row_speed(problem, row) - row.free

    share, low, high = 1.0, 0.0, math.inf
    for steps_left in range(SEARCH_STEPS - 1, -1, -1):
        slope, curvature = _evaluate(problem, share)
        if not abs(slope) > SEARCH_TOLERANCE * share * curvature or steps_left == 0:
            break
        low, high = (low, share) if slope > 0.0 else (share, high)
        share -= slope / curvature
        if not low < share < high:
            share = 0.5 * (low + high)
    for slot in range(problem.size):
        problem.estimate[slot] += share * problem.changes[slot]
    for patch in problem.patches:
        patch.twist += patch.step * share
    for row in problem.rows:
        row.speed += row.step * share
    return _imbalance(problem) < tolerance


@inline
def _imbalance(problem: Problem) -> float:
    """Twice the kinetic energy of the difference between the estimate and what the impulses would do."""
    gather_changes(problem)
    total = 0.0
    for slot in range(problem.size):
        total += (problem.changes[slot] - problem.estimate[slot]) ** 2 / problem.inverse_inertia[slot]
    return total


@inline
def _start_round(problem: Problem, compliance: float, is_exact: bool) -> None:
    for patch in problem.patches:
        patch.load, patch.step = patch.wrench.linear.z, zero6()
        whole = (patch.load + LIGHT_LOAD * patch.mass) / compliance
        for contact in patch.contacts:
            lift = is_exact * contact.mu * norm(tangential(velocity_at(patch.twist, contact.lever)))
            contact.stiffness = whole / len(patch.contacts)
            contact.center = contact.saved + (contact.target - vec3(0.0, 0.0, lift)) * contact.stiffness
        patch.twisting.stiffness = whole * patch.twisting.length * RESISTANCE_LEVER
        patch.rolling.stiffness = whole * patch.rolling.length * RESISTANCE_LEVER
    for row in problem.rows:
        row.stiffness, row.step = (abs(row.impulse) + LIGHT_LOAD / row.mobility) / compliance, 0.0
    _evaluate(problem, 0.0)


@inline
def _error(problem: Problem) -> tuple[float, bool]:
    """The most that a constraint's speed was off in the round that has ended, and whether that will do."""
    largest = slip = 0.0
    for patch in problem.patches:
        for contact in patch.contacts:
            if contact.impulse.z > 0.0 or contact.saved.z > 0.0:
                velocity = velocity_at(patch.twist, contact.lever)
                rise, slip = velocity.z - contact.target.z, max(slip, norm(tangential(velocity)))
                moved = norm(contact.impulse - contact.saved) / contact.stiffness
                largest = max(largest, moved, abs(rise) if contact.impulse.z > 0.0 else 0.0)
    for row in problem.rows:
        largest = max(largest, abs(row.impulse - row.saved) / row.stiffness)
    return largest, largest < clip(SHARE_OF_SLIP * slip, SETTLED, LOOSEST)


@kernel
def relax(problem: Problem, is_exact: bool) -> None:
    """Improve the impulses as they stand, whose velocities must be up to date. They stay legal.

    Unless it `is_exact`, de Saxcé's term is left out: a slipping point then rises at mu times its slip.
    """
    lightest, compliance, steps_left = math.inf, FIRST_COMPLIANCE, NEWTON_STEPS
    for patch in problem.patches:
        lightest = min(lightest, patch.mass)
    for row in problem.rows:
        lightest = min(lightest, 1.0 / row.mobility)
    for slot in range(problem.size):
        problem.estimate[slot] = problem.changes[slot]
    save(problem)
    for _ in range(ROUNDS):
        _start_round(problem, compliance, is_exact)
        balanced = False
        while steps_left and not balanced and start_system(problem):
            balanced, steps_left = _newton_step(problem, lightest * (0.1 * compliance) ** 2), steps_left - 1
        if not balanced:
            break
        error, settled = _error(problem)
        save(problem)
        if settled:
            break
        compliance = max(0.1 * compliance, LAST_COMPLIANCE, COMPLIANCE_BY_ERROR * error)
    restore(problem, 1.0)
