"""The centre of pressure: whether a face can carry its wrench, and how its points share it."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, dot, vec3
from rtsim.kernels.algebra import wrench_of, zero3, zero6
from rtsim.kernels.contact.cone import tangential
from rtsim.kernels.contact.problem import Contact, Patch, Problem

SPEED_TOLERANCE = 1e-5  # m/s; ten nanometres in a millisecond
CENTER_TOLERANCE = 1e-8  # m; how far the shares may move the centre of pressure: only by rounding
TOUCHING = 1e-6  # m; a point this near can take load without a visible motion
LIGHT_SHARE = 0.5  # of an even load; a point with less hardly takes part in the grip


@inline
def is_touching(contact: Contact) -> bool:
    return abs(contact.velocity.z - contact.target.z) <= SPEED_TOLERANCE


@inline
def _share_load(patch: Patch, center: Vec3) -> bool:
    """Share the load as an elastic mat would, dropping the points that would pull.

    Returns whether the shares have this centre. If not, it is outside the support polygon, and the points
    that keep a share are the edge or vertex nearest to it.
    """
    reached = zero3()
    for _ in range(len(patch.contacts)):
        count, total, by_x, by_y = 0, zero3(), zero3(), zero3()
        for contact in patch.contacts:
            if contact.share > 0.0:
                lever = contact.lever - center
                count, total = count + 1, total + lever
                by_x, by_y = by_x + lever * lever.x, by_y + lever * lever.y
        if count == 0:
            return False
        even = 1.0 / count
        mean = total * even
        floor = 1e-10 * (by_x.x + by_y.y) + 1e-30  # for points on one line
        xx, xy = by_x.x - total.x * mean.x + floor, by_x.y - total.x * mean.y
        yy = by_y.y - total.y * mean.y + floor
        slope = vec3(xy * mean.y - yy * mean.x, xy * mean.x - xx * mean.y, 0.0) * (1.0 / (xx * yy - xy * xy))
        dropped, reached = False, zero3()
        for contact in patch.contacts:
            if contact.share > 0.0:
                lever = contact.lever - center
                contact.share = even + dot(slope, lever - mean)
                dropped |= contact.share <= 0.0
                reached += lever * contact.share
        if not dropped:
            break
    return dot(reached, reached) <= CENTER_TOLERANCE**2


@kernel
def redistribute(patch: Patch) -> bool:
    """Carry the same wrench without pulling, with friction in proportion to load. Returns whether it can."""
    wrench = zero6()
    for contact in patch.contacts:
        wrench += wrench_of(contact.impulse, contact.lever)
        contact.share = 1.0 if is_touching(contact) else 0.0
    force, torque = wrench.linear, wrench.angular
    if force.z <= 0.0:
        return False
    center = vec3(-torque.y / force.z, torque.x / force.z, 0.0)
    if not _share_load(patch, center):
        patch.tipping = True
        return False

    spread = 1e-30
    for contact in patch.contacts:
        contact.share = max(contact.share, 0.0)
        spread += contact.share * dot(contact.lever - center, contact.lever - center)
    twisting = (torque.z - center.x * force.y + center.y * force.x) / spread
    for contact in patch.contacts:
        lever = contact.lever - center
        contact.clamped = contact.share > 0.0
        friction = tangential(force) + vec3(-lever.y, lever.x, 0.0) * twisting
        contact.impulse = (friction + vec3(0.0, 0.0, force.z)) * contact.share
    return True


@inline
def pivots(patch: Patch) -> bool:
    """Whether one sticking point bears all the load, while others that touch slip past."""
    loaded, holds, idles = 0, False, False
    for contact in patch.contacts:
        slips = contact.velocity.x**2 + contact.velocity.y**2 > SPEED_TOLERANCE**2
        if contact.impulse.z > 0.0:
            loaded, holds = loaded + 1, not slips
        else:
            idles |= slips and contact.gap < TOUCHING
    return loaded == 1 and holds and idles


@kernel
def even_out_pivots(problem: Problem) -> None:
    """Spread a patch's load evenly, if it sticks at some points while lightly loaded ones slip.

    Between two pads, rigid mechanics leaves open which of the touching points carry the grip. If it all sits
    on one, the body pivots there, which real pads would not allow.
    """
    for patch in problem.patches:
        if problem.is_simple or patch.carried == 0.0:
            continue
        count, total, idles, holds = 0, zero3(), False, False
        for contact in patch.contacts:
            if contact.gap < TOUCHING:
                count, total = count + 1, total + contact.impulse
                slips = contact.velocity.x**2 + contact.velocity.y**2 > SPEED_TOLERANCE**2
                is_light = contact.impulse.z * len(patch.contacts) < LIGHT_SHARE * patch.carried
                idles, holds = idles or (slips and is_light), holds or not (slips or is_light)
        if idles and holds:
            patch.is_clean = False
            for contact in patch.contacts:
                if contact.gap < TOUCHING:
                    contact.impulse = contact.saved = total * (1.0 / count)
