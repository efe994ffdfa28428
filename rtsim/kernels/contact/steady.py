"""An island under a steady load needs no solve: the last tick's impulses only have to be checked."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import dot
from rtsim.kernels.algebra import velocity_at
from rtsim.kernels.contact.impulses import gather_changes, patch_twist, sum_impulses
from rtsim.kernels.contact.problem import Problem

AT_REST = 1e-11  # m/s; a micrometre in a day


@kernel
def _impulses_hold(problem: Problem) -> bool:
    for patch in problem.patches:
        sum_impulses(patch)
    gather_changes(problem)
    holds = True
    for patch in problem.patches:
        twist = patch.twist = patch_twist(problem, patch)
        for contact in patch.contacts:
            excess, impulse = velocity_at(twist, contact.lever) - contact.target, contact.impulse
            holds &= dot(excess, excess) < AT_REST**2 if contact.clamped else excess.z >= 0.0
            holds &= impulse.x**2 + impulse.y**2 <= (contact.mu * impulse.z) ** 2
        if not holds:
            return False
    for patch in problem.patches:
        for contact in patch.contacts:
            contact.velocity = velocity_at(patch.twist, contact.lever)
    return True


@inline
def is_steady(problem: Problem) -> bool:
    """If it is, the problem is solved."""
    steady = len(problem.rows) == 0
    for patch in problem.patches:
        steady &= patch.was_steady & patch.is_clean
    return steady and _impulses_hold(problem)
