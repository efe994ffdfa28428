"""Testing a choice of clamped points: solve for the forces, and settle what sticks and what slips."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, dot, vec3
from rtsim.kernels.algebra import clip, zero3
from rtsim.kernels.contact.cone import linearize_friction, tangential
from rtsim.kernels.contact.impulses import sum_impulses
from rtsim.kernels.contact.linear import solve_states
from rtsim.kernels.contact.pressure import redistribute
from rtsim.kernels.contact.problem import Contact, Patch, Problem, Resistance
from rtsim.kernels.contact.system import LIGHT_LOAD

COMPLIANCE = 1e-6  # m/s; a tenth of SPEED_TOLERANCE, so that a load may double within the rules
JUMP = 2.0  # a load that grows by more than this factor is solved again, at the stiffness that suits it
FRICTION_STEPS = 6  # of Newton's method on the round cone; sticking and steady sliding take one
FRICTION_TOLERANCE = 1e-4  # of the load; far below what a force sensor resolves


@inline
def linearize_point(patch: Patch, contact: Contact) -> float:
    """Make the point's friction legal, and return the square of the change."""
    load, friction = contact.impulse.z, tangential(contact.impulse)
    legal, contact.slips = linearize_friction(
        contact.law, friction, tangential(contact.velocity), contact.mu * load, patch.mass
    )
    contact.impulse = legal + vec3(0.0, 0.0, load)
    return dot(legal - friction, legal - friction)


@inline
def _linearize_torque(resistance: Resistance, spin: Vec3, mobility: float, load: float) -> float:
    """Make the torque legal, and return the square of the change, as a force at its length."""
    if resistance.length == 0.0:
        return 0.0
    inertia, before = 1.0 / max(mobility, 1e-6), resistance.impulse
    resistance.stiffness = (resistance.length * load + LIGHT_LOAD * inertia) / COMPLIANCE
    resistance.impulse, resistance.slips = linearize_friction(
        resistance.law, before, spin, resistance.length * load, inertia
    )
    return dot(resistance.impulse - before, resistance.impulse - before) / resistance.length**2


@kernel
def _linearize_resistance(patch: Patch, spin: Vec3, load: float) -> float:
    m = patch.mobility
    twisting = _linearize_torque(patch.twisting, vec3(0.0, 0.0, spin.z), m[2].angular.z, load)
    return twisting + _linearize_torque(
        patch.rolling, tangential(spin), m[0].angular.x + m[1].angular.y, load
    )


@kernel
def states_from_impulses(problem: Problem) -> None:
    """Clamp the points that carry a load, and hold the rows that are between their bounds."""
    for patch in problem.patches:
        if patch.is_clean:
            continue
        load = 0.0
        for contact in patch.contacts:
            contact.clamped = contact.impulse.z > 0.0
            if contact.clamped:
                linearize_point(patch, contact)
                load += contact.impulse.z
        if patch.twisting.length > 0.0 or patch.rolling.length > 0.0:
            _linearize_resistance(patch, patch.approach.angular, load)
    for row in problem.rows:
        row.held = row.lower < row.impulse < row.upper


@inline
def clamp(patch: Patch, contact: Contact) -> None:
    """Clamp a free point, with the friction that the impulse to stop it would allow."""
    contact.clamped = True
    load = max(contact.target.z - contact.velocity.z, 0.0) * patch.mass
    _, contact.slips = linearize_friction(
        contact.law, zero3(), tangential(contact.velocity), contact.mu * load + 1e-9, patch.mass
    )


@inline
def _settle_patch(patch: Patch, use_pressure: bool) -> bool:
    """Returns whether friction needs no further solve."""
    count, load, patch.tipping = patch.clamped_count, patch.carried, False
    if patch.is_clean:
        return load <= JUMP * patch.load
    pulls = overloaded = slips = False
    for contact in patch.contacts:
        if contact.clamped:
            impulse = contact.impulse
            pulls |= impulse.z < 0.0
            overloaded |= impulse.x**2 + impulse.y**2 > (contact.mu * impulse.z) ** 2
            slips |= contact.slips
    shared = count > 2 and use_pressure and (pulls or (overloaded and not slips)) and redistribute(patch)
    if pulls and not shared:
        return load <= JUMP * patch.load  # the rules will reject this state, whatever friction does
    error = 0.0
    if slips or overloaded or shared:
        for contact in patch.contacts:
            if contact.clamped:
                error += linearize_point(patch, contact)
    if patch.twisting.length > 0.0 or patch.rolling.length > 0.0:
        error += _linearize_resistance(patch, patch.twist.angular, load)
    return error * count <= (FRICTION_TOLERANCE * load) ** 2 and load <= JUMP * patch.load


@inline
def _settle_rows(problem: Problem) -> bool:
    settled = True
    for row in problem.rows:
        mobility, excess = row.mobility, row.speed - row.target
        trial = row.impulse - excess / mobility
        legal = clip(trial, row.lower, row.upper)
        settled &= abs(legal - row.impulse) * mobility <= JUMP * COMPLIANCE
        row.held, row.impulse = row.lower < trial < row.upper, legal
    return settled


@kernel
def try_states(problem: Problem, use_pressure: bool) -> bool:
    """Solve with the points clamped as they are. Returns whether friction and the joint rows settled."""
    settled = False
    problem.tested += 1
    for _ in range(FRICTION_STEPS):
        if not solve_states(problem, COMPLIANCE):
            return False
        settled = _settle_rows(problem)
        for patch in problem.patches:
            settled &= _settle_patch(patch, use_pressure)
        if settled:
            break
    for patch in problem.patches:
        if not patch.is_clean:
            sum_impulses(patch)
    return settled
