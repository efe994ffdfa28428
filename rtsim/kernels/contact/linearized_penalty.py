"""Soft contact whose gains do not depend on mass: they give each sunken point a wanted acceleration.

The least forces that produce it come from the pseudo-inverse of the Delassus matrix. Clipping those that
pull or leave the cone would unbalance the rest, and a sliding brick would jump. So where any does, sweeps
saturate them, and find the others again.

An acceleration that ignores mass can ask for any force, so it is bounded: a point leaves no faster than it
came in, which `anchor.z` remembers. Overlap that was there from the first is left to recovery.py.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, dot, vec3
from rtsim.kernels.algebra import norm, velocity_at, zero3
from rtsim.kernels.contact.cone import tangential
from rtsim.kernels.contact.impulses import save, sum_impulses, work_terms
from rtsim.kernels.contact.linear import solve_states
from rtsim.kernels.contact.problem import UNREACHABLE, Contact, Patch, Problem, Workspace
from rtsim.kernels.contact.recovery import SLOP
from rtsim.kernels.contact.sweeps import solve_by_sweeps

SWEEPS = 100
TOLERANCE = 1e-7  # m/s; a tenth of a nanometre in a millisecond
COMPLIANCE = 1e-11  # m/s; as it tends to zero, the damped inverse tends to the pseudo-inverse
MAX_LEVERAGE = 100.0  # an impulse of more than this many times mass x speed may come from a conflict
ROUNDING = 1e-12  # m; so that rounding does not decide whether a body that is set down first falls
AT_REST = 1e-6  # m/s; a slower point is asked to keep none of its speed, which may be a solver's error
CONFLICT = 1e-5  # m/s; sweeps that end with a larger residual may have chased targets that conflict


class LinearizedPenalty(Workspace):
    kp: float  # 1/s²
    kv: float  # 1/s
    depth: float  # m


@inline
def _aim_sunken(contact: Contact, patch: Patch, settings: LinearizedPenalty, dt: float) -> Vec3:
    # The last tick's normal speed, not this pose's: the difference is the velocity-product term.
    slip, rise = tangential(velocity_at(patch.approach, contact.lever)), contact.velocity.z
    wanted = -settings.kp * (contact.gap + settings.depth) - settings.kv * min(rise, 0.0)
    contact.anchor = vec3(0.0, 0.0, max(contact.anchor.z, -rise if rise < -AT_REST else 0.0))
    if norm(slip) < AT_REST:
        slip = zero3()
    speed = min(rise + wanted * dt, contact.anchor.z)
    if patch.is_placed and contact.anchor.z == 0.0 and contact.gap < -SLOP:
        speed = 0.0  # it may be in a press fit, which would let go if both sides yielded
    return slip * (1.0 - settings.kv * dt) + vec3(0.0, 0.0, speed)


@inline
def _aim(problem: Problem, settings: LinearizedPenalty) -> None:
    for patch in problem.patches:
        patch.allowed_depth = settings.depth
        for contact in patch.contacts:
            contact.clamped = contact.gap <= ROUNDING
            # A point may sink freely, but not so far that it would pass through a thin body.
            room = max(contact.gap + min(settings.depth + patch.max_depth, UNREACHABLE), 0.0)
            if contact.clamped:
                target = _aim_sunken(contact, patch, settings, problem.dt)
                contact.target = vec3(target.x, target.y, max(target.z, -room / problem.dt))
                if contact.anchor.z > 0.0:
                    patch.allowed_depth = UNREACHABLE
            else:
                contact.target = vec3(0.0, 0.0, -room / problem.dt)
                contact.impulse = contact.anchor = zero3()


@kernel
def _is_plausible(problem: Problem) -> bool:
    """Whether the impulses are of the size that the wanted changes of speed explain.

    Friction that holds a point at its wanted slip could also drive it, which must not add energy.
    """
    speed = load = driving = 0.0
    for patch in problem.patches:
        load = max(load, patch.wrench.linear.z / patch.mass)
        for contact in patch.contacts:
            driving += dot(contact.impulse, tangential(contact.target))
            if contact.gap <= ROUNDING or contact.impulse.z > 0.0:
                speed = max(speed, norm(velocity_at(patch.free, contact.lever) - contact.target))
    for row in problem.rows:
        speed = max(speed, abs(row.free - row.target))
    return load <= MAX_LEVERAGE * speed and driving <= 0.5 * abs(work_terms(problem)[1])


@inline
def _let_stand(problem: Problem) -> bool:
    """Ask no point to move, so that no two can conflict. Returns whether any was asked to."""
    asked = False
    for patch in problem.patches:
        for contact in patch.contacts:
            target = vec3(0.0, 0.0, min(contact.target.z, 0.0))
            asked |= norm(contact.target - target) > 0.0
            if contact.target.z > 0.0:
                contact.anchor = zero3()
            contact.target = target
    return asked


@inline
def _solve_least_forces(problem: Problem) -> bool:
    """Returns whether they need no saturation."""
    legal = len(problem.rows) == 0  # joint rows are bounded, like the resistances
    for patch in problem.patches:
        patch.is_clean = False
        legal &= patch.twisting.length == 0.0 and patch.rolling.length == 0.0
        for contact in patch.contacts:
            contact.impulse, contact.slips = zero3(), False
    if not legal or not solve_states(problem, COMPLIANCE):
        return False
    for patch in problem.patches:
        sum_impulses(patch)
        for contact in patch.contacts:
            impulse = contact.impulse
            legal &= contact.clamped or contact.velocity.z >= contact.target.z
            legal &= impulse.z >= 0.0 and impulse.x**2 + impulse.y**2 <= (contact.mu * impulse.z) ** 2
    return legal


def solve(problem: Problem, workspace: LinearizedPenalty) -> None:
    _aim(problem, workspace)
    save(problem)
    if _solve_least_forces(problem) and _is_plausible(problem):
        return
    solve_by_sweeps(problem, SWEEPS, TOLERANCE, 0.0)
    if (problem.residual > CONFLICT or not _is_plausible(problem)) and _let_stand(problem):
        problem.residual = 0.0
        solve_by_sweeps(problem, SWEEPS, TOLERANCE, 0.0)
