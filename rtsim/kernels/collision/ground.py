"""Collision with the plane z = 0: one manifold for each body that may reach it in this tick."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, dot, vec3
from rtsim.kernels.algebra import apply3, norm, transposed3, velocity_at, zero3
from rtsim.kernels.collision.finishes import may_touch
from rtsim.kernels.collision.manifolds import (
    Meeting,
    add_point,
    close_manifold,
    count_points,
    has_room,
    is_hollow,
    meet,
    open_manifold,
)
from rtsim.kernels.collision.records import (
    BAND,
    CYLINDER,
    FAST,
    GROUND_SURFACE,
    NEARLY_FLAT,
    NONE,
    RIM_POINTS,
    Collider,
    Manifold,
    Shape,
)
from rtsim.kernels.world import Body, World


@inline
def travel(body: Body, dt: float) -> float:
    """How far its shapes may move in this tick.

    Twice the free motion, because an impact at one end speeds the other end up.
    """
    twist = body.next_twist
    return (
        2.0 * dt * (norm(velocity_at(twist, body.position)) + norm(twist.angular) * body.reach)
        + body.speculative_margin
    )


@inline
def _try_point(
    c: Collider,
    manifold: Manifold,
    shape: Shape,
    feature: int,
    at: Vec3,
    level: tuple[float, float],
    meeting: Meeting,
) -> None:
    height, margin = level
    gap = height + at.z - shape.rounding
    if gap < margin:
        point = add_point(c, manifold, vec3(at.x, at.y, -height), gap, meeting)
        point.feature, point.link = shape.first_feature + feature, shape.link


@inline
def _collide_hull(
    c: Collider, manifold: Manifold, body: Body, shape: Shape, level: tuple[float, float], meeting: Meeting
) -> None:
    """A sole may have many vertices, so the manifold's sums stay in registers."""
    points, count, total, gaps = c.points[c.point_count :], 0, zero3(), (math.inf, -math.inf)
    rotation, (height, margin), first, link = body.rotation, level, shape.first_feature, shape.link
    clearance = height - shape.rounding
    for k, vertex in enumerate(shape.vertices):
        at = apply3(rotation, vertex.position)
        gap = clearance + at.z
        if gap < margin:
            point, position = points[count], vec3(at.x, at.y, -height)
            point.position, point.gap, point.feature, point.link = position, gap, first + k, link
            point.static, point.kinetic = meeting[0], meeting[1]
            count, total, gaps = count + 1, total + position, (min(gaps[0], gap), max(gaps[1], gap))
    count_points(c, manifold, count, total, gaps, meeting)


@kernel
def _collide_cylinder(
    c: Collider, manifold: Manifold, body: Body, shape: Shape, level: tuple[float, float], meeting: Meeting
) -> None:
    up, axis = transposed3(body.rotation)[2], shape.half_axis * (1.0 / norm(shape.half_axis))
    uphill = up - axis * dot(up, axis)
    tilt = norm(uphill)
    for cap in range(2):
        feature = cap * (RIM_POINTS + 1)
        if tilt > 1e-9:
            lowest = shape.center + shape.half_axis * (2.0 * cap - 1.0) - uphill * (shape.radius / tilt)
            _try_point(c, manifold, shape, feature, apply3(body.rotation, lowest), level, meeting)
        if tilt < NEARLY_FLAT:  # on a rolling cylinder the fixed points of the rim would be bumps
            for k in range(RIM_POINTS):
                at = apply3(body.rotation, shape.vertices[cap * RIM_POINTS + k].position)
                _try_point(c, manifold, shape, feature + 1 + k, at, level, meeting)
        elif level[1] > FAST:  # else a disc would swing about its lowest point, through the ground
            hub = shape.center + shape.half_axis * (2.0 * cap - 1.0)
            _try_point(c, manifold, shape, feature + 1, apply3(body.rotation, hub), level, meeting)


@kernel
def _collide_body(c: Collider, index: int, body: Body, height: float, margin: float) -> None:
    if not has_room(c, index, 0):
        return
    manifold, rotation = open_manifold(c, index, NONE, NONE, vec3(0.0, 0.0, 1.0)), body.rotation
    for shape in body.shapes:
        near = height + apply3(rotation, shape.center).z - shape.reach < margin
        near = near and may_touch(c, shape.surface, GROUND_SURFACE)
        if not near or not has_room(c, index, len(shape.vertices) + 2):
            continue
        meeting, before = meet(c, shape.surface, GROUND_SURFACE), c.point_count
        if shape.kind == CYLINDER:
            _collide_cylinder(c, manifold, body, shape, (height, margin), meeting)
        else:
            _collide_hull(c, manifold, body, shape, (height, margin), meeting)
        if c.point_count > before:
            manifold.pieces += 1 + is_hollow(shape, rotation, vec3(0.0, 0.0, -1.0))
    close_manifold(c, manifold)


@kernel
def collide_ground(w: World) -> None:
    for index, body in enumerate(w.bodies):
        if len(body.shapes) and body.last_dof != NONE:
            body.travel = travel(body, w.dt)
            height = w.trees[body.tree].position.z + body.position.z
            if w.collider.has_ground and height - body.reach < BAND + body.travel:
                _collide_body(w.collider, index, body, height, BAND + body.travel)
