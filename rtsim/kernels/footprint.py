"""Friction of lines and faces, whose load is spread over them and not gathered at their corners.

A patch's points are its corners, which is right for tipping. For twisting they are too far out: a disk's
mean lever is 2/3 of its radius, and a line's a quarter of its length. So friction acts on the corners drawn
in toward a pivot. That only scales the twist about the normal as the patch sees it, and its torque as the
bodies feel it, so it does the right work, and every contact model solves it as it is.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Spatial, Vec3, cross, dot, spatial, vec3
from rtsim.kernels.algebra import clip, norm, velocity_at, zero3
from rtsim.kernels.collision.manifolds import recall_manifold
from rtsim.kernels.collision.records import COMPASS, NONE, Manifold, Vertex
from rtsim.kernels.contact.cone import tangential
from rtsim.kernels.contact.problem import Patch
from rtsim.kernels.world import World

INDENTATION = 5e-5  # m; real surfaces give enough for points this near to share the load
TWIST_SLIP = 1e-4  # m/s
SAFE_TORQUE = 0.2  # the share of its corners' torque that any footprint holds
SLENDER = 0.1  # the ratio of width to length below which a footprint is a line
THICKNESS = 1e-3  # of its size, which gives a line an area
LINE_SCALE = 0.03  # small, so that a line's friction acts at its middle, however its ends share the load
MIN_SCALE = 0.1
# Of the speed of sliding to that of twisting. Between the two, friction moves back out to the corners, which
# is where the measured tosses of a cube put it (tools/benchmarks/tosses.py).
MOSTLY_TWISTS, MOSTLY_SLIDES = 1.5, 3.0
PRESSURE_STEPS = 4
# Gauss's rule along a ray from the apex of a triangle: each node's place, and its share of the area
RAY = ((0.3550510257, 0.3639172365), (0.8449489743, 0.6360827635))


@inline
def as_felt(patch: Patch, twist: Spatial) -> Spatial:
    """The twist that moves the patch's corners as the true one moves the points where their friction acts."""
    lost, pivot = twist.angular.z * (1.0 - patch.twist_scale), patch.pivot
    return twist + spatial(vec3(0.0, 0.0, -lost), vec3(-pivot.y, pivot.x, 0.0) * lost)


@inline
def unfelt_torque(patch: Patch) -> float:
    """By how much the impulses at the corners overstate the torque about the normal."""
    at_corners = patch.wrench.angular.z - patch.twisting.impulse.z
    return (1.0 - patch.twist_scale) * (at_corners - cross(patch.pivot, patch.wrench.linear).z)


@kernel
def _outline(patch: Patch, level: float, corners: Array[Vertex]) -> tuple[Vec3, Vec3, float]:
    """Set the furthest corner in each direction. Returns the ends of the longest chord, and the width."""
    for k in range(len(COMPASS)):
        furthest = -math.inf
        for contact in patch.contacts:
            along = COMPASS[k][0] * contact.lever.x + COMPASS[k][1] * contact.lever.y
            if along > furthest and (contact.gap < level or contact.impulse.z > 0.0):
                furthest, corners[k].position = along, contact.lever
    start = end = corners[0].position
    for k in range(len(COMPASS) // 2):
        one, opposite = corners[k].position, corners[k + len(COMPASS) // 2].position
        if dot(one - opposite, one - opposite) > dot(end - start, end - start):
            start, end = one, opposite
    low = high = 0.0
    for corner in corners:
        across = cross(end - start, corner.position - start).z
        low, high = min(low, across), max(high, across)
    return start, end, (high - low) / max(norm(end - start), 1e-30)


@kernel
def _mean_lever(corners: Array[Vertex], center: Vec3, size: float) -> float:
    """About the centre of pressure, on an elastic mat: the pressure is linear, and never pulls.

    With x = (place / size, 1) the pressure is max(0, law . x). Newton's method finds the law whose
    resultant acts at the centre, by quadrature over the triangles from there to each side.
    """
    for k, corner in enumerate(corners):
        outward = vec3(COMPASS[k][0], COMPASS[k][1], 0.0)
        corner.position = (corner.position - center) * (1.0 / size) + outward * THICKNESS
    law, lever = vec3(0.0, 0.0, 1.0), 0.0
    for _ in range(PRESSURE_STEPS):
        by_x = by_y = total = by_lever = zero3()
        start = corners[len(corners) - 1].position
        for corner in corners:
            side = corner.position - start
            pieces = 1 + 2 * int(3.0 * norm(side)) + (norm(side) > 0.25)
            area = cross(start, side).z / pieces
            for piece in range(pieces):
                rim = start + side * ((piece + 0.5) / pieces)
                for share, weight in RAY:
                    x = rim * share + vec3(0.0, 0.0, 1.0)
                    weighted = x * (area * weight if dot(law, x) > 0.0 else 0.0)
                    by_x, by_y, total = by_x + weighted * x.x, by_y + weighted * x.y, total + weighted
                    by_lever += weighted * (share * norm(rim))
            start = corner.position
        better = cross(by_x, by_y)
        load = dot(better, total)
        if not load > 1e-30:
            break
        law, before = better * (1.0 / load), lever
        lever = dot(law, by_lever)
        if abs(lever - before) < 0.01 * lever:
            break
    return lever * size


@inline
def is_jointed(w: World, manifold: Manifold) -> bool:
    is_other_jointed = manifold.other != NONE and w.bodies[manifold.other].parent != NONE
    return w.bodies[manifold.body].parent != NONE or is_other_jointed


@inline
def _is_still_twisted(w: World, manifold: Manifold, max_torque: float) -> bool:
    t = recall_manifold(w.collider, w.bodies[manifold.body], manifold)
    return t != NONE and abs(w.collider.old_manifolds[t].twisting_impulse.z) > 0.1 * max_torque


@kernel
def _scale_twist(w: World, manifold: Manifold, patch: Patch, pivot: Vec3, scale: float, lever: float) -> None:
    """`lever` is resistance to twisting beyond that of the points, as a torque for each unit of load."""
    patch.pivot, patch.twist_scale = pivot, scale
    patch.free, patch.approach = as_felt(patch, patch.free), as_felt(patch, patch.approach)
    twisting, t = patch.twisting, recall_manifold(w.collider, w.bodies[manifold.body], manifold)
    twisting.length = (twisting.length + lever) / scale
    if twisting.length > 0.0 and t != NONE:
        twisting.impulse = twisting.saved = w.collider.old_manifolds[t].twisting_impulse * (1.0 / scale)
        patch.is_clean = False


@kernel
def spread_friction(w: World, manifold: Manifold, patch: Patch) -> None:
    """From the last tick's impulses. Most patches are far from twisting, and are left as they are.

    Where joints hold a line, as they hold a wheel or a peg between pads, rigid mechanics leaves open how its
    ends share the load, and often gives it all to one. A real line shares it, so there the friction is put
    at the middle, with the resistance to twisting of an even load.
    """
    patch.pivot, patch.twist_scale = zero3(), 1.0
    if manifold.pieces > 1 or len(patch.contacts) < 2 or patch.carried == 0.0:
        return
    force = moment = zero3()
    torque = squares = grip = 0.0
    for contact in patch.contacts:
        at, impulse = contact.lever, contact.impulse
        force, moment, grip = force + impulse, moment + at * impulse.z, grip + contact.mu * impulse.z
        torque, squares = torque + cross(at, impulse).z, squares + impulse.z * dot(at, at)
    center = moment * (1.0 / force.z)
    spread = math.sqrt(max(squares / force.z - dot(center, center), 0.0))
    twist_speed = abs(patch.approach.angular.z) * spread
    ratio = norm(tangential(velocity_at(patch.approach, center))) / (twist_speed + TWIST_SLIP)
    sliding = clip((ratio - MOSTLY_TWISTS) / (MOSTLY_SLIDES - MOSTLY_TWISTS), 0.0, 1.0)
    twists = twist_speed > TWIST_SLIP
    is_strained = twists or abs(torque - cross(center, force).z) > SAFE_TORQUE * grip * spread
    is_strained &= sliding < 1.0
    may_be_line = is_jointed(w, manifold) and (len(patch.contacts) == 2 or patch.clamped_count <= 2)
    if grip == 0.0 or not (is_strained or may_be_line):
        return

    corners = w.collider.footprint
    level, first, last = manifold.min_gap + INDENTATION, patch.contacts[0], patch.contacts[1]
    is_pair = len(patch.contacts) == 2 and max(first.gap, last.gap) < level
    start, end, width = (first.lever, last.lever, 0.0) if is_pair else _outline(patch, level, corners)
    length = norm(end - start)
    if length == 0.0:
        return
    is_line = may_be_line and width < SLENDER * length
    if is_line and (twists or spread < length / 4.0 or _is_still_twisted(w, manifold, grip * length / 4.0)):
        unused = math.sqrt(max(1.0 - (norm(tangential(force)) / grip) ** 2, 1e-4))
        lever = unused * grip / force.z * length * (0.25 - 0.5 * LINE_SCALE)
        _scale_twist(w, manifold, patch, (start + end) * 0.5, LINE_SCALE, lever)
    elif is_strained:
        at_corners = 0.0
        for contact in patch.contacts:
            at_corners += contact.impulse.z * norm(contact.lever - center) / force.z
        if is_pair:
            _outline(patch, level, corners)
        lever = _mean_lever(corners, center, length)
        if 0.0 < lever < at_corners:
            scale = max(lever / at_corners, MIN_SCALE)
            _scale_twist(w, manifold, patch, center, scale + (1.0 - scale) * sliding, 0.0)
