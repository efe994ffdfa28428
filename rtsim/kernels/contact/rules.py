"""The ranked rules of valid contact. For each point they give a wish: to be clamped, or to be free."""

from rtsim.compiler.jit import inline, kernel
from rtsim.kernels.contact.pressure import SPEED_TOLERANCE
from rtsim.kernels.contact.problem import Contact, Patch, Problem

BAND = 1e-3  # m; beyond it a point is clearly above or below the surface
KINEMATIC, NEGATIVE_FORCE, GEOMETRIC, PRESSURE = range(4)


@inline
def sinks(contact: Contact) -> bool:
    return not contact.velocity.z - contact.target.z >= -SPEED_TOLERANCE  # true for NaN


@inline
def lets_go(contact: Contact) -> bool:
    """It is clamped, but pulls or hovers."""
    hovers = contact.velocity.z - contact.target.z > SPEED_TOLERANCE
    return contact.clamped and (contact.impulse.z < 0.0 or hovers)


@inline
def is_valid(patch: Patch) -> bool:
    valid = True
    for contact in patch.contacts:
        valid &= not (sinks(contact) | lets_go(contact))
    return valid


@kernel
def all_valid(problem: Problem) -> bool:
    valid = True
    for patch in problem.patches:
        valid &= patch.is_clean or is_valid(patch)
    return valid


@inline
def judge(patch: Patch, contact: Contact, dt: float) -> tuple[int, bool]:
    """The highest rule that speaks of this point, and whether it wants it clamped."""
    clearance = (contact.velocity.z - contact.target.z) * dt
    if patch.tipping:
        return PRESSURE, contact.share > 0.0
    if abs(clearance) > BAND:
        return GEOMETRIC, clearance < 0.0
    if contact.clamped:
        return NEGATIVE_FORCE, not lets_go(contact)
    return KINEMATIC, sinks(contact)


@kernel
def make_wishes(patch: Patch, dt: float) -> None:
    """Each rank outweighs all the points of the next. Within one, the deeper or more loaded point leads."""
    base = 2.0 * len(patch.contacts)
    weights = 1.0, base, base * base, base * base * base
    for contact in patch.contacts:
        rule, wants_clamp = judge(patch, contact, dt)
        urgency = contact.impulse.z / patch.mass if contact.clamped else contact.target.z - contact.velocity.z
        urgency = max(urgency, 0.0)
        contact.wish = weights[rule] * (1.0 + urgency / (1.0 + urgency)) if wants_clamp else -weights[rule]
