"""Soft contact whose gains do not depend on mass: they give each sunken point a wanted acceleration.

The least forces that produce it come from the pseudo-inverse of the Delassus matrix. Clipping those that
pull or leave the cone would unbalance the rest, and a sliding brick would jump. So where any does, sweeps
saturate them, and find the others again.
"""

from rtsim.kernels.algebra import velocity_at, zero3
from rtsim.kernels.contact.cone import tangential
from rtsim.kernels.contact.impulses import save, sum_impulses
from rtsim.kernels.contact.linear import solve_states
from rtsim.kernels.contact.problem import Problem, Workspace
from rtsim.kernels.contact.sweeps import solve_by_sweeps
from rtsim.kernels.jit import inline
from rtsim.kernels.simd import vec3

SWEEPS = 100
TOLERANCE = 1e-7  # m/s; a tenth of a nanometre in a millisecond
COMPLIANCE = 1e-11  # m/s; as it tends to zero, the damped inverse tends to the pseudo-inverse
UNREACHABLE = 1e9  # m


class LinearizedPenalty(Workspace):
    kp: float  # 1/s²
    kv: float  # 1/s
    depth: float  # m


@inline
def _aim(problem: Problem, settings: LinearizedPenalty) -> None:
    for patch in problem.patches:
        for contact in patch.contacts:
            contact.clamped = contact.gap <= 0.0
            # A point may sink freely, but not so far that it would pass through a thin body.
            min_speed = min(
                -(contact.gap + min(settings.depth + patch.max_depth, UNREACHABLE)) / problem.dt, 0.0
            )
            if contact.clamped:
                # The last tick's normal speed, not this pose's: the difference is the velocity-product term.
                slip = tangential(velocity_at(patch.approach, contact.lever))
                velocity = slip + vec3(0.0, 0.0, contact.velocity.z)
                damped = slip + vec3(0.0, 0.0, min(velocity.z, 0.0))
                wanted = vec3(0.0, 0.0, -settings.kp * (contact.gap + settings.depth)) - damped * settings.kv
                target = velocity + wanted * problem.dt
                contact.target = vec3(target.x, target.y, max(target.z, min_speed))
            else:
                contact.target, contact.impulse = vec3(0.0, 0.0, min_speed), zero3()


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
    if not _solve_least_forces(problem):
        solve_by_sweeps(problem, SWEEPS, TOLERANCE, 0.0)
