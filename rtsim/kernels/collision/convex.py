"""One pair of convex shapes, from the distance between them to a recorded manifold."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, cross, dot
from rtsim.kernels.algebra import apply3, apply3_transposed, norm, velocity_at
from rtsim.kernels.collision.contact_points import find_contact_points, has_point
from rtsim.kernels.collision.distance import (
    between_middles,
    clearance,
    find_approach,
    impose_normal,
    keep_witness,
    nearest,
    reuse_witness,
)
from rtsim.kernels.collision.manifolds import (
    add_point,
    close_manifold,
    has_room,
    is_hollow,
    meet,
    open_manifold,
)
from rtsim.kernels.collision.records import BAND, CYLINDER, KEYS_PER_PAIR, NONE, Collider, Manifold, Shape
from rtsim.kernels.world import Body, BroadPhasePair, World

GRAZE = 5e-5  # m; a step this low is a seam between two surfaces
MIN_CLOSING_SPEED = 1e-6  # m/s
SWEEP_STEPS = 6
NEAR_MISS = 1e-5  # m
SAME_NORMAL = 1.0 - 1e-10  # cosine
SAME_FLOOR = 0.9999  # cosine
SAME_PLANE = 2e-4  # m


@kernel
def _misses(c: Collider, pair: BroadPhasePair, a: Shape, b: Shape, room: float) -> bool:
    """Whether the shapes stay `room` apart along the pair's straight path."""
    found = c.approach
    normal, gap, on_a, on_b = found.normal, found.gap, found.on_a, found.on_b
    time, misses, rounding = 0.0, False, a.rounding + b.rounding
    for _ in range(SWEEP_STEPS):
        closing = max(-dot(pair.motion, found.normal), 0.0)
        misses = found.gap - closing * (1.0 - time) > room
        if misses or found.gap < 2.0 * room:
            break
        time += (found.gap - 0.5 * room) / closing
        nearest(c, a, b, pair.motion * min(time, 1.0), 1e30)
        found.gap -= rounding
    found.normal, found.gap, found.on_a, found.on_b = normal, gap, on_a, on_b
    return misses


@inline
def passes_by(c: Collider, pair: BroadPhasePair, a: Shape, b: Shape) -> bool:
    """Whether fast shapes miss each other. The plane between them would stop them all the same.

    If it would, the band of contacts that are kept in reserve is left out: it would hide a narrow hole.
    """
    would_stop = c.approach.gap + 0.5 * dot(pair.motion, c.approach.normal) < 0.0
    room = pair.uncertainty - BAND + NEAR_MISS if would_stop else pair.uncertainty
    return c.approach.gap > room and _misses(c, pair, a, b, room)


@inline
def _sunk_depth(w: World, pair: BroadPhasePair, normal: Vec3) -> float:
    """How deep the body lay in a soft floor with this normal. The next tile is no step for being as high."""
    depth, t = 0.0, w.bodies[pair.body].last_manifold
    while t != NONE:
        old = w.collider.old_manifolds[t]
        if dot(old.frame[2], normal) > SAME_FLOOR and dot(old.force, old.force) > 0.0:
            depth = max(depth, -old.min_gap)
        t = old.next_of_body
    return depth


@kernel
def _gentlest_face(
    w: World, pair: BroadPhasePair, a: Shape, b: Shape, sign: float, velocity: Vec3, best: Vec3
) -> Vec3:
    """Among the faces of `b` if the sign is 1, else of `a`."""
    shape, at = (b, w.collider.approach.on_b) if sign > 0.0 else (a, w.collider.approach.on_a)
    local = apply3_transposed(shape.rotation, at - shape.position)
    for face in shape.faces:
        if has_point(face, local):
            normal = apply3(shape.rotation, face.normal) * sign
            if dot(velocity, normal) > 0.5 * dot(velocity, best) + MIN_CLOSING_SPEED:
                step = a.rounding + b.rounding - clearance(a, b, normal)
                best = normal if step < GRAZE + _sunk_depth(w, pair, normal) else best
    return best


@inline
def _surface_velocity(w: World, body: Body, shape: Shape, at: Vec3) -> Vec3:
    """How fast the shape's outline moves at a point. A cylinder's spin about its axis does not move it."""
    origin = w.trees[body.tree].position
    velocity = velocity_at(body.twist, at - origin)
    if shape.kind == CYLINDER:
        axis = apply3(shape.rotation, shape.half_axis)
        velocity -= cross(axis, at - shape.middle) * (dot(body.twist.angular, axis) / dot(axis, axis))
    return velocity


@inline
def slide_over_seam(w: World, pair: BroadPhasePair, a: Shape, b: Shape) -> None:
    """A body that slides from one tile to the next must not hit the next one's side."""
    found, body, other = w.collider.approach, w.bodies[pair.body], w.bodies[pair.other]
    velocity = _surface_velocity(w, body, a, found.on_a) - _surface_velocity(w, other, b, found.on_b)
    if dot(velocity, found.normal) < -MIN_CLOSING_SPEED:
        normal = _gentlest_face(w, pair, a, b, 1.0, velocity, found.normal)
        normal = _gentlest_face(w, pair, a, b, -1.0, velocity, normal)
        if norm(normal - found.normal) > 1e-9:
            impose_normal(found, a, b, normal)


@kernel
def approach(w: World, pair: BroadPhasePair, a: Shape, b: Shape, key: int) -> bool:
    """Set the collider's approach, and say whether the shapes may touch in this tick."""
    c = w.collider
    guess, loaded, is_known, t = between_middles(a, b), False, False, w.bodies[pair.body].last_manifold
    while t != NONE and not loaded:
        old = c.old_manifolds[t]
        if old.other == pair.other:
            guess = old.frame[2]
            if old.key == key:
                loaded, is_known = (
                    dot(old.force, old.force) > 0.0,
                    reuse_witness(c.approach, a, b, old.witness),
                )
        t = old.next_of_body
    if not (c.approach.gap < pair.margin if is_known else find_approach(c, a, b, guess, loaded, pair.margin)):
        return False
    if passes_by(c, pair, a, b):
        return False
    if not loaded and not c.is_probing:
        slide_over_seam(w, pair, a, b)
    return True


@inline
def _continues(c: Collider, last: Manifold, pair: BroadPhasePair, position: Vec3) -> bool:
    normal = c.approach.normal
    return (
        last.body == pair.body
        and last.other == pair.other
        and dot(last.frame[2], normal) > SAME_NORMAL
        and abs(dot(c.points[last.first_point].position - position, normal)) < SAME_PLANE
    )


@kernel
def record_manifold(w: World, pair: BroadPhasePair, a: Shape, b: Shape, key: int) -> None:
    """Add the points of the collider's approach, to the last manifold if they lie in its plane."""
    c, body = w.collider, w.bodies[pair.body]
    count = find_contact_points(c, a, b, pair.margin)
    if count == 0 or not has_room(c, pair.body, count):
        return
    origin = w.trees[body.tree].position + body.position
    if c.manifold_count and _continues(
        c, c.manifolds[c.manifold_count - 1], pair, c.found_points[0].position - origin
    ):
        c.manifold_count -= 1
        manifold = c.manifolds[c.manifold_count]
    else:
        manifold = open_manifold(c, pair.body, pair.other, key, c.approach.normal)
        if count > 1 and not a.kind == b.kind == CYLINDER:  # else it could roll, and leave its witness behind
            keep_witness(c.approach, a, b, manifold.witness)
    meeting, normal = meet(c, a.surface, b.surface), c.approach.normal
    if manifold.pieces == 0 or manifold.key // KEYS_PER_PAIR != key // KEYS_PER_PAIR:  # terrain is one piece
        manifold.pieces += 1 + (is_hollow(a, a.rotation, -normal) or is_hollow(b, b.rotation, normal))
    for found in c.found_points[:count]:
        point = add_point(c, manifold, found.position - origin, found.gap, meeting)
        point.feature, point.link, point.other_link = NONE, a.link, b.link
    close_manifold(c, manifold)
