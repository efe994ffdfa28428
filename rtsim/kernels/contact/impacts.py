"""Newton's restitution, for all the impacts of a tick together."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import dot, vec3
from rtsim.kernels.algebra import clip, velocity_at
from rtsim.kernels.contact.impulses import restore, save, update_velocities, work_terms
from rtsim.kernels.contact.pressure import SPEED_TOLERANCE
from rtsim.kernels.contact.problem import Problem
from rtsim.kernels.contact.sweeps import sweep

MIN_BOUNCE_SPEED = 0.05  # m/s; a slower impact is inelastic, so that bouncing ends
MAX_WASTE = 4.0  # p . target over p . W p, which is at most 1 in an impact that is free to rebound
SWEEPS = 200
TOLERANCE = 1e-8  # m/s; tight, since a rebound is solved once and never corrected


@inline
def _aim_rebounds(problem: Problem) -> bool:
    """A point that lands in this tick leaves at a share of the speed that it had before it was slowed."""
    any_rebound = False
    for patch in problem.patches:
        if patch.restitution == 0.0:
            continue
        for contact in patch.contacts:
            speed = -velocity_at(patch.approach, contact.lever).z
            lands = contact.impulse.z > 0.0 or contact.velocity.z < contact.target.z + SPEED_TOLERANCE
            if lands and speed > MIN_BOUNCE_SPEED:
                contact.target = vec3(0.0, 0.0, max(contact.target.z, patch.restitution * speed))
                any_rebound = True
    return any_rebound


@inline
def _energy_gain(problem: Problem) -> float:
    linear, quadratic = work_terms(problem)
    return linear + 0.5 * quadratic


@inline
def _is_jammed(problem: Problem) -> bool:
    """Whether the rebounds' impulses mostly cancel, as where a wedge or friction leaves no way out."""
    asked = 0.0
    for patch in problem.patches:
        for contact in patch.contacts:
            asked += contact.impulse.z * max(contact.target.z, 0.0)
    return not asked <= MAX_WASTE * work_terms(problem)[1]


@inline
def _gain_slope(problem: Problem) -> float:
    """The rate of the energy gain along the way from the saved impulses, at its end."""
    slope = 0.0
    for patch in problem.patches:
        torque = patch.twisting.impulse + patch.rolling.impulse - patch.twisting.saved - patch.rolling.saved
        slope += dot(torque, patch.twist.angular)
        for contact in patch.contacts:
            slope += dot(contact.impulse - contact.saved, contact.velocity)
    for row in problem.rows:
        slope += (row.impulse - row.saved) * row.speed
    return slope


@inline
def _blend(problem: Problem, share: float) -> None:
    """Cones are convex, so a blend of two legal sets of impulses is legal."""
    rest = 1.0 - share
    for patch in problem.patches:
        patch.twisting.impulse = patch.twisting.impulse * share + patch.twisting.saved * rest
        patch.rolling.impulse = patch.rolling.impulse * share + patch.rolling.saved * rest
        for contact in patch.contacts:
            contact.impulse = contact.impulse * share + contact.saved * rest
    for row in problem.rows:
        row.impulse = row.impulse * share + row.saved * rest
    update_velocities(problem)


@kernel
def bounce(problem: Problem) -> None:
    """Turn the solved inelastic impacts into rebounds, as far as that adds no energy."""
    if not _aim_rebounds(problem):
        return
    update_velocities(problem)
    inelastic, residual = _energy_gain(problem), problem.residual
    save(problem)
    sweep(problem, SWEEPS, TOLERANCE, 0.0)
    if _is_jammed(problem):
        restore(problem, 1.0)
        problem.residual = residual
        return
    elastic = _energy_gain(problem)
    excess = elastic - max(inelastic, 0.0)
    if excess > 0.0:
        # The gain is a parabola in the share of the rebound. Go back to where it has no excess.
        slope = _gain_slope(problem)
        curvature = inelastic - elastic + slope
        root = max(slope * slope - 4.0 * curvature * excess, 0.0) ** 0.5
        _blend(problem, clip(1.0 - 2.0 * excess / (slope + root), 0.0, 1.0))
