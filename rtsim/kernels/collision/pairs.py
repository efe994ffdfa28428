"""Which bodies and shapes may meet in this tick: bounding boxes, swept along one axis."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, dot, vec3
from rtsim.compiler.stages import run_stage
from rtsim.kernels.algebra import absolute, apply3, greater, norm, velocity_at
from rtsim.kernels.collision.convex import approach, record_manifold
from rtsim.kernels.collision.finishes import may_touch
from rtsim.kernels.collision.records import BAND, KEYS_PER_PAIR, NONE, TERRAIN, Interval, Shape
from rtsim.kernels.collision.terrain import collide_terrain
from rtsim.kernels.world import Body, BroadPhasePair, Tree, World

AXIS = 1.0, 0.61, 0.37  # askew, so that rows and grids of bodies spread out along it
OVERLAP_AT_REST = 1e-5  # m


@inline
def _place(body: Body, origin: Vec3) -> None:
    x, y, z = body.rotation
    spread = absolute(x), absolute(y), absolute(z)
    slack = vec3(1.0, 1.0, 1.0) * (0.5 * BAND + body.travel)
    high = below = vec3(-math.inf, -math.inf, -math.inf)
    for shape in body.shapes:
        shape.rotation, shape.position = body.rotation, origin
        shape.middle = origin + apply3(body.rotation, shape.center)
        shape.span = apply3(spread, shape.extent) + slack
        high, below = greater(high, shape.middle + shape.span), greater(below, shape.span - shape.middle)
    body.middle, body.span = (high - below) * 0.5, (high + below) * 0.5


@inline
def _overlap(middle: Vec3, span: Vec3, other_middle: Vec3, other_span: Vec3) -> bool:
    room = span + other_span - absolute(middle - other_middle)
    return min(room.x, room.y, room.z) > 0.0


@inline
def _sort(intervals: Array[Interval]) -> None:
    """By insertion, as they are nearly in order. Ties go by body, so that the past plays no part."""
    for end in range(1, len(intervals)):
        body, low, high, k = intervals[end].body, intervals[end].low, intervals[end].high, end
        while k > 0 and (intervals[k - 1].low, intervals[k - 1].body) > (low, body):
            before, here = intervals[k - 1], intervals[k]
            here.body, here.low, here.high = before.body, before.low, before.high
            k -= 1
        intervals[k].body, intervals[k].low, intervals[k].high = body, low, high


@inline
def _plan(w: World, pair: BroadPhasePair, body: Body, other: Body) -> None:
    velocity = velocity_at(body.next_twist, body.position) - velocity_at(other.next_twist, other.position)
    turning = norm(body.next_twist.angular) * body.reach + norm(other.next_twist.angular) * other.reach
    pair.motion = velocity * (2.0 * w.dt)
    pair.uncertainty = BAND + 2.0 * w.dt * turning + body.speculative_margin + other.speculative_margin
    pair.margin = pair.uncertainty + norm(pair.motion)


@inline
def _exclusion(tree: Tree, a: Shape, b: Shape) -> int:
    return tree.first_exclusion + min(a.link, b.link) * tree.link_count + max(a.link, b.link)


@inline
def _needs_true_surface(a: Shape, b: Shape, is_self: bool) -> bool:
    """Two concave links of one robot meet as their hulls, as they are near each other all the time."""
    concave = (a.mesh != NONE) + (b.mesh != NONE)
    return concave == 1 or (concave == 2 and not is_self)


@kernel
def _collide_bodies(w: World, pair: BroadPhasePair) -> None:
    c, body, other = w.collider, w.bodies[pair.body], w.bodies[pair.other]
    tree, is_self = w.trees[body.tree], body.tree == other.tree
    _plan(w, pair, body, other)
    for b in other.shapes:
        if not _overlap(b.middle, b.span, body.middle, body.span):
            continue
        for a in body.shapes:
            if not _overlap(a.middle, a.span, b.middle, b.span) or (
                is_self and c.excluded[_exclusion(tree, a, b)]
            ):
                continue
            if not may_touch(c, a.surface, b.surface):
                continue
            key = (a.index * len(w.shapes) + b.index) * KEYS_PER_PAIR
            if c.is_probing:
                if is_self and b.kind != TERRAIN and approach(w, pair, a, b, key):
                    c.excluded[_exclusion(tree, a, b)] = c.approach.gap < -OVERLAP_AT_REST
            elif b.kind == TERRAIN:
                collide_terrain(w, pair, a, b, key)
            elif _needs_true_surface(a, b, is_self):
                pair.shape, pair.other_shape, pair.key = a.index, b.index, key
                run_stage(w.mesh_collision, w)
            elif approach(w, pair, a, b, key):
                record_manifold(w, pair, a, b, key)


@inline
def _may_meet(w: World, body: Body, other: Body) -> bool:
    if body.last_dof == NONE and other.last_dof == NONE:
        return False
    if body.tree == other.tree and w.trees[body.tree].first_exclusion == NONE:
        return False
    return _overlap(body.middle, body.span, other.middle, other.span)


def collide_pairs(w: World) -> None:
    intervals, pair, axis = w.collider.intervals, w.pair, vec3(*AXIS)
    for interval in intervals:
        body = w.bodies[interval.body]
        body.free_twist = body.next_twist
        _place(body, w.trees[body.tree].position + body.position)
        interval.low, interval.high = dot(body.middle - body.span, axis), dot(body.middle + body.span, axis)
    _sort(intervals)
    for i, interval in enumerate(intervals):
        for later in intervals[i + 1 :]:
            if later.low > interval.high:
                break
            first, second = min(interval.body, later.body), max(interval.body, later.body)
            if _may_meet(w, w.bodies[first], w.bodies[second]):
                # A manifold belongs to a body that moves.
                pair.body, pair.other = (
                    (first, second) if w.bodies[first].last_dof != NONE else (second, first)
                )
                _collide_bodies(w, pair)
