"""The linear solve for given contact states.

A clamped point is a very stiff damper around the impulse p₀ that it already carries:

    sticking:  p = p₀ - k (v - target),  with k = load / compliance
    slipping:  the same for p.z, and p.xy = -mu p.z d - turning (v - (v . d) d),  d being its direction

So its speed is off by `compliance` only if its load doubles, and a steady load is held exactly: nothing
creeps. The system stays regular where constraints are dependent, and has one 6x6 block for each patch,
however many points that has.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat6, Spatial, Vec3, dot, spatial, vec3
from rtsim.kernels.algebra import (
    apply6,
    identity3,
    plane_velocities,
    plane_wrench,
    plus_outer,
    spatial_inertia,
    sum6,
    wrench_of,
    zero3,
    zero6,
    zero_matrix6,
)
from rtsim.kernels.contact.cone import tangential
from rtsim.kernels.contact.impulses import row_speed
from rtsim.kernels.contact.problem import Contact, Friction, Patch, Problem, Resistance
from rtsim.kernels.contact.rules import lets_go, sinks
from rtsim.kernels.contact.system import LIGHT_LOAD, add_patch, add_row, solve_system, start_system

EVEN_SHARE = 0.02  # the rest of a patch's stiffness follows the load, so that light points are asked little
# m/s, for each unit of a constraint's mass. Clamped points that fight each other multiply their load in each
# solve. Past this, the dampers are so stiff that the inertia is lost in rounding, and any impulse would fit.
MAX_LOAD = 1e6


@inline
def _across(law: Friction) -> Vec3:
    return vec3(-law.direction.y, law.direction.x, 0.0)


@inline
def _slip_force(contact: Contact) -> Vec3:
    """The impulse of a slipping point, for a unit of normal impulse."""
    return vec3(0.0, 0.0, 1.0) - contact.law.direction * contact.mu


@inline
def _weigh(patch: Patch, compliance: float) -> None:
    """A point's stiffness is an even part, plus a part for each unit of its load."""
    load, count = patch.carried, patch.clamped_count
    if not patch.is_clean:
        load, count = 0.0, 0
        for contact in patch.contacts:
            if contact.clamped:
                load, count = load + max(contact.impulse.z, 0.0), count + 1
    patch.is_engaged, patch.load = count > 0, load + LIGHT_LOAD * patch.mass
    if count:
        whole = patch.load / compliance
        patch.even_stiffness = whole * (EVEN_SHARE if load > 0.0 else 1.0) / count
        patch.stiffness_by_load = whole / load if load > 0.0 else 0.0


@inline
def _resistance_torque(resistance: Resistance, spin: Vec3) -> Vec3:
    if resistance.length == 0.0:
        return zero3()
    if not resistance.slips:
        return resistance.impulse - spin * resistance.stiffness
    across = _across(resistance.law)
    return resistance.impulse - across * (resistance.law.turning * dot(across, spin))


@inline
def _resistance_torques(patch: Patch, spin: Vec3) -> tuple[Vec3, Vec3]:
    twisting = _resistance_torque(patch.twisting, vec3(0.0, 0.0, spin.z))
    return twisting, _resistance_torque(patch.rolling, tangential(spin))


@kernel
def _add_resistance(patch: Patch, stiffness: Mat6, wrench: Spatial) -> tuple[Mat6, Spatial]:
    twisting, rolling = _resistance_torques(patch, zero3())
    for axis in identity3():
        turned_twisting, turned_rolling = _resistance_torques(patch, axis)
        column = spatial(twisting + rolling - turned_twisting - turned_rolling, zero3())
        stiffness = plus_outer(stiffness, column, spatial(axis, zero3()))
    return stiffness, wrench + spatial(twisting + rolling, zero3())


@inline
def _patch_law(patch: Patch) -> tuple[Mat6, Spatial, bool]:
    """K and p of: the patch's impulse = p - K twist; and whether K is symmetric."""
    slipping, wrench, is_symmetric = zero_matrix6(), zero6(), True
    pull, pull_x, pull_y = zero3(), zero3(), zero3()
    even, by_load = patch.even_stiffness, patch.stiffness_by_load
    total, moment, by_x, by_y = 0.0, zero3(), zero3(), zero3()
    for contact in patch.contacts:
        if not contact.clamped:
            continue
        k, lever = even + by_load * max(contact.impulse.z, 0.0), contact.lever
        contact.stiffness = k
        if contact.slips:
            force, across = wrench_of(_slip_force(contact), lever), wrench_of(_across(contact.law), lever)
            slipping = plus_outer(slipping, force * k, wrench_of(vec3(0.0, 0.0, 1.0), lever))
            slipping = plus_outer(slipping, across * contact.law.turning, across)
            wrench += force * (contact.impulse.z + k * contact.target.z)
            is_symmetric = False
        else:
            weighted = lever * k
            total, moment = total + k, moment + weighted
            by_x, by_y = by_x + weighted * lever.x, by_y + weighted * lever.y
            held = contact.impulse + contact.target * k
            pull, pull_x, pull_y = pull + held, pull_x + held * lever.x, pull_y + held * lever.y
    wrench += plane_wrench(pull, pull_x, pull_y)
    # Sticking points add up as point masses do.
    second_moments = vec3(by_y.y, -by_x.y, 0.0), vec3(-by_x.y, by_x.x, 0.0), vec3(0.0, 0.0, by_x.x + by_y.y)
    stiffness = sum6(slipping, spatial_inertia(total, moment, second_moments))
    if patch.twisting.length > 0.0 or patch.rolling.length > 0.0:
        stiffness, wrench = _add_resistance(patch, stiffness, wrench)
    return stiffness, wrench, is_symmetric


@inline
def _read_patch(patch: Patch, twist: Spatial) -> None:
    along_x, along_y, at_origin = plane_velocities(twist)
    total, by_x, by_y, count = zero3(), zero3(), zero3(), 0
    clean = patch.twisting.length == 0.0 and patch.rolling.length == 0.0
    for contact in patch.contacts:
        x, y = contact.lever.x, contact.lever.y
        velocity = contact.velocity = at_origin + along_x * x + along_y * y
        excess, impulse = velocity - contact.target, zero3()
        if contact.clamped and contact.slips:
            load, across = contact.impulse.z - contact.stiffness * excess.z, _across(contact.law)
            impulse = _slip_force(contact) * load - across * (contact.law.turning * dot(across, excess))
            clean = False
        elif contact.clamped:
            impulse = contact.impulse - excess * contact.stiffness
            clean &= impulse.x * impulse.x + impulse.y * impulse.y <= (contact.mu * impulse.z) ** 2
        contact.impulse = impulse
        clean &= not (sinks(contact) | lets_go(contact))
        total, by_x, by_y, count = (
            total + impulse,
            by_x + impulse * x,
            by_y + impulse * y,
            count + contact.clamped,
        )
    patch.wrench, patch.is_clean = plane_wrench(total, by_x, by_y), clean
    patch.carried, patch.clamped_count = total.z, count
    if patch.is_engaged:
        patch.twisting.impulse, patch.rolling.impulse = _resistance_torques(patch, twist.angular)
    else:
        patch.twisting.impulse = patch.rolling.impulse = zero3()


@kernel
def solve_states(problem: Problem, compliance: float) -> bool:
    """Find the impulses and velocities that the states imply, legal or not; if the system allows."""
    is_sound = True
    for patch in problem.patches:
        _weigh(patch, compliance)
        is_sound &= patch.load <= MAX_LOAD * patch.mass
    for row in problem.rows:
        is_sound &= not row.held or abs(row.impulse) * row.mobility <= MAX_LOAD
    if not (is_sound and start_system(problem)):
        return False
    for row in problem.rows:
        k = row.stiffness = (abs(row.impulse) + LIGHT_LOAD / row.mobility) / compliance if row.held else 0.0
        add_row(problem, row, k, row.impulse + k * (row.target - row.free))
    for patch in problem.patches:
        if patch.is_engaged:
            stiffness, wrench, is_symmetric = _patch_law(patch)
            add_patch(problem, patch, stiffness, wrench - apply6(stiffness, patch.free), is_symmetric)
    solve_system(problem)
    for patch in problem.patches:
        patch.twist = patch.free + patch.step
        _read_patch(patch, patch.twist)
    for row in problem.rows:
        row.speed = row_speed(problem, row)
        row.impulse -= (row.speed - row.target) * row.stiffness
    return True
