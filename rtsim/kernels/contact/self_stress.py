"""Impulses that cancel each other, as in a wedge.

Rigid mechanics leaves their size open, so what one impact has left would be kept from tick to tick for ever.
Where it is far beyond the loads, each solve starts from a little less, and adds back only what it needs.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.kernels.algebra import clip
from rtsim.kernels.contact.impulses import gather_changes, sum_impulses
from rtsim.kernels.contact.problem import Patch, Problem

HEAVY = 1000.0  # m/s²; a load, for each unit of a patch's mass, under which nothing is checked
MAX_CANCELLING = 1e4  # the energy of the impulses one by one, over that of all together: a leverage of 100
KEPT_SHARE = 0.9
MIN_MASS_SHARE = 0.01


@inline
def _mass(patch: Patch) -> float:
    """Near a joint's axis the effective mass is huge, and would excuse any force. A link may have none."""
    return clip(patch.link_mass, MIN_MASS_SHARE * patch.mass, patch.mass)


@kernel
def _release(problem: Problem) -> None:
    apart = together = 0.0
    for patch in problem.patches:
        sum_impulses(patch)
        apart += patch.carried**2 / _mass(patch)
    gather_changes(problem)
    for slot in range(problem.size):
        together += problem.changes[slot] ** 2 / problem.inverse_inertia[slot]
    if apart > MAX_CANCELLING * together:
        for patch in problem.patches:
            patch.carried *= KEPT_SHARE
            for contact in patch.contacts:
                contact.impulse = contact.saved = contact.impulse * KEPT_SHARE
        for row in problem.rows:
            row.impulse = row.saved = row.impulse * KEPT_SHARE


@inline
def release_self_stress(problem: Problem) -> None:
    """Call it before the solve, on the last tick's impulses."""
    is_heavy = False
    for patch in problem.patches:
        is_heavy |= patch.carried > HEAVY * problem.dt * _mass(patch)
    if is_heavy:
        _release(problem)
