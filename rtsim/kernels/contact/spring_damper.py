"""Soft contact: a spring and a damper at each point, along the normal and across it.

They act on the state at the end of the tick, so any gains are stable on any mass.
"""

from rtsim.compiler.simd import vec3
from rtsim.kernels.algebra import zero3
from rtsim.kernels.contact.cone import tangential, within_disc
from rtsim.kernels.contact.problem import UNREACHABLE, Problem, Workspace
from rtsim.kernels.contact.sweeps import solve_by_sweeps

SWEEPS = 100
TOLERANCE = 1e-7  # m/s; a tenth of a nanometre in a millisecond


class SpringDamper(Workspace):
    stiffness: float  # N/m
    damping: float  # N s/m


def solve(problem: Problem, workspace: SpringDamper) -> None:
    dt, stiffness = problem.dt, workspace.stiffness
    # force = -stiffness (offset + dt velocity) - damping velocity = resistance (target - velocity)
    resistance = stiffness * dt + workspace.damping
    for patch in problem.patches:
        patch.allowed_depth = UNREACHABLE  # its springs alone lift it
        for contact in patch.contacts:
            if contact.gap > 0.0:
                contact.target = vec3(0.0, 0.0, -contact.gap / dt)  # the damper does not act at a distance
            else:
                contact.target = (contact.anchor + vec3(0.0, 0.0, contact.gap)) * (-stiffness / resistance)
    solve_by_sweeps(problem, SWEEPS, TOLERANCE, 1.0 / (resistance * dt))
    for patch in problem.patches:
        for contact in patch.contacts:
            if contact.impulse.z > 0.0:
                stretch = contact.anchor + tangential(contact.velocity) * dt
                contact.anchor = within_disc(stretch, contact.mu * contact.impulse.z / (stiffness * dt))
            else:
                contact.anchor = zero3()
