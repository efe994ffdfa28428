"""Soft contact: a spring and a damper at each point, along the normal and across it.

They act on the state at the end of the tick, so any gains are stable on any mass. A spring holds only the
energy that motion has put into it: `anchor.z` remembers its compression. Overlap beyond that was there from
the first, and is left to recovery.py.
"""

from rtsim.compiler.jit import inline
from rtsim.compiler.simd import vec3
from rtsim.kernels.algebra import zero3
from rtsim.kernels.contact.cone import tangential, within_disc
from rtsim.kernels.contact.problem import PRELOAD, UNREACHABLE, Patch, Problem, Workspace
from rtsim.kernels.contact.sweeps import solve_by_sweeps

SWEEPS = 100
TOLERANCE = 1e-7  # m/s; a tenth of a nanometre in a millisecond
MAX_PRELOAD = 5e-5  # m; a spring that starts so far compressed throws nothing
SURPRISE = 1.25  # a compression may be so many times what the last tick foresaw, as paths are curved


class SpringDamper(Workspace):
    stiffness: float  # N/m
    damping: float  # N s/m


@inline
def _compression(patch: Patch) -> float:
    deepest = 0.0
    for contact in patch.contacts:
        deepest = max(deepest, contact.anchor.z)
    return deepest


@inline
def _unearned_depth(patch: Patch, in_island: float, stiffness: float) -> float:
    """A new patch may be as deep as any other, as where a sunken body crosses a seam."""
    preload = min(patch.link_mass * PRELOAD / (stiffness * len(patch.contacts)), MAX_PRELOAD)
    earned = _compression(patch) or max(in_island, preload)
    is_earned = patch.depth <= SURPRISE * earned + MAX_PRELOAD
    patch.allowed_depth = UNREACHABLE if is_earned else earned
    return max(patch.depth - patch.allowed_depth, 0.0)


def solve(problem: Problem, workspace: SpringDamper) -> None:
    dt, stiffness, in_island = problem.dt, workspace.stiffness, 0.0
    problem.is_elastic = True
    # force = -stiffness (offset + dt velocity) - damping velocity = resistance (target - velocity)
    resistance = stiffness * dt + workspace.damping
    for patch in problem.patches:
        in_island = max(in_island, _compression(patch))
    for patch in problem.patches:
        unearned = _unearned_depth(patch, in_island, stiffness)
        for contact in patch.contacts:
            gap = contact.gap + unearned
            contact.anchor = tangential(contact.anchor) + vec3(0.0, 0.0, -gap)
            if gap > 0.0:
                contact.target = vec3(0.0, 0.0, -gap / dt)  # the damper does not act at a distance
            else:
                contact.target = (tangential(contact.anchor) + vec3(0.0, 0.0, gap)) * (
                    -stiffness / resistance
                )
    solve_by_sweeps(problem, SWEEPS, TOLERANCE, 1.0 / (resistance * dt))
    for patch in problem.patches:
        for contact in patch.contacts:
            stretch, compression = zero3(), max(contact.anchor.z - contact.velocity.z * dt, 0.0)
            if contact.impulse.z > 0.0:
                stretch = tangential(contact.anchor + contact.velocity * dt)
                stretch = within_disc(stretch, contact.mu * contact.impulse.z / (stiffness * dt))
            contact.anchor = stretch + vec3(0.0, 0.0, compression)
