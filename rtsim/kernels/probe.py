"""A sphere without mass that goes as near to a target as the shapes let it (Zilles and Salisbury, 1995).

Each shape or triangle is convex, so a plane keeps the sphere out of it however far the sphere strides.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, dot, vec3
from rtsim.kernels.algebra import apply3, norm, product3, zero3
from rtsim.kernels.collision.distance import between_middles, find_approach, in_world
from rtsim.kernels.collision.mesh_search import add_bounding_plane, next_triangle, start_search
from rtsim.kernels.collision.records import BAND, TERRAIN, Shape
from rtsim.kernels.collision.terrain import cells_within, extent_along, node_at, shape_prism
from rtsim.kernels.hand_records import Plane, SimulatedHand
from rtsim.kernels.world import NONE, World

STRIDES = 8  # in one tick, each at most a radius long
SLACK = 1e-7  # m
PARALLEL = 1e-10  # the squared sine of an angle


@kernel
def _add_plane(hand: SimulatedHand, normal: Vec3, gap: float, body: int, link: int) -> None:
    """When there is no room, the nearest are kept."""
    slot = hand.plane_count
    if slot < len(hand.planes):
        hand.plane_count += 1
    else:
        slot = 0
        for k, other in enumerate(hand.planes):
            if other.gap > hand.planes[slot].gap:
                slot = k
        if hand.planes[slot].gap <= gap:
            return
    plane = hand.planes[slot]
    plane.normal, plane.gap, plane.body, plane.link, plane.depth = normal, gap, body, link, 0.0


@kernel
def _face_shape(w: World, hand: SimulatedHand, shape: Shape, body: int, margin: float) -> None:
    c = w.collider
    if find_approach(c, hand.ball, shape, between_middles(hand.ball, shape), False, margin):
        _add_plane(hand, c.approach.normal, c.approach.gap, body, shape.link)


@kernel
def _face_terrain(w: World, hand: SimulatedHand, field: Shape, body: int, margin: float) -> None:
    terrain, prism, ball = w.collider.terrains[field.terrain], w.collider.prism, hand.ball
    prism.rotation = product3(field.rotation, terrain.rotation)
    prism.position, prism.link = in_world(field, terrain.corner), field.link
    first_x, end_x = cells_within(extent_along(ball, prism, 0, margin), terrain.cell_x, terrain.cells_x)
    first_y, end_y = cells_within(extent_along(ball, prism, 1, margin), terrain.cell_y, terrain.cells_y)
    for i in range(first_x, end_x):
        for k in range(first_y, end_y):
            start, end = node_at(terrain, i, k), node_at(terrain, i + 1, k + 1)
            shape_prism(prism, terrain, (start, node_at(terrain, i + 1, k), end))
            _face_shape(w, hand, prism, body, margin)
            shape_prism(prism, terrain, (start, end, node_at(terrain, i, k + 1)))
            _face_shape(w, hand, prism, body, margin)


@kernel
def _face_mesh(w: World, hand: SimulatedHand, concave: Shape, body: int, margin: float) -> None:
    """A triangle behind a plane that already holds the sphere back needs no plane of its own."""
    c, ball = w.collider, hand.ball
    start_search(c, concave, ball, margin, 0.0)
    while next_triangle(c) != NONE:
        if find_approach(c, ball, c.triangle, between_middles(ball, c.triangle), False, margin):
            _add_plane(hand, c.approach.normal, c.approach.gap, body, concave.link)
            add_bounding_plane(c, ball, -c.approach.normal, c.approach.on_b, c.approach.gap - SLACK)


@kernel
def _find_planes(w: World, hand: SimulatedHand, position: Vec3, margin: float) -> None:
    ball = hand.ball
    ball.position = ball.middle = position
    hand.plane_count, reach = 0, ball.rounding + margin
    for index, body in enumerate(w.bodies):
        origin = w.trees[body.tree].position + body.position
        if norm(position - origin) > body.reach + reach:
            continue
        for shape in body.shapes:
            shape.rotation, shape.position = body.rotation, origin
            shape.middle = origin + apply3(body.rotation, shape.center)
            if shape.kind == TERRAIN:
                _face_terrain(w, hand, shape, index, margin)
            elif shape.mesh != NONE:
                _face_mesh(w, hand, shape, index, margin)
            elif norm(position - shape.middle) < shape.reach + reach:
                _face_shape(w, hand, shape, index, margin)
    if w.collider.has_ground and position.z < reach:
        _add_plane(hand, vec3(0.0, 0.0, 1.0), position.z - ball.rounding, NONE, NONE)


@inline
def _short_of(plane: Plane, way: Vec3) -> float:
    return -plane.gap - dot(plane.normal, way)


@inline
def _held_back(planes: Array[Plane], wanted: Vec3) -> Vec3:
    """The move nearest to the wanted one that crosses no plane.

    If the best move for some planes crosses the next, the best for them all lies in that one. So it is
    found in a plane, then on a line, then at a point (Seidel, 1991). Of two that pinch, the later wins.
    """
    way, held, depths = wanted, (0, 0, 0), zero3()
    for i, first in enumerate(planes):
        if _short_of(first, way) < SLACK:
            continue
        a, along_a = first.normal, _short_of(first, wanted)
        way = in_plane = wanted + a * along_a
        held, depths = (i, i, i), vec3(along_a, 0.0, 0.0)
        for j, second in enumerate(planes[:i]):
            cosine = dot(second.normal, a)
            b = second.normal - a * cosine
            if _short_of(second, way) < SLACK or dot(b, b) < PARALLEL:
                continue
            along_b = _short_of(second, in_plane) / dot(b, b)
            way = on_line = in_plane + b * along_b
            held, depths = (i, j, j), vec3(along_a - along_b * cosine, along_b, 0.0)
            for k, third in enumerate(planes[:j]):
                on_a, on_b = dot(third.normal, a), dot(third.normal, b) / dot(b, b)
                c = third.normal - a * on_a - b * on_b
                if _short_of(third, way) < SLACK or dot(c, c) < PARALLEL:
                    continue
                along_c = _short_of(third, on_line) / dot(c, c)
                way, rest = on_line + c * along_c, along_b - along_c * on_b
                held, depths = (i, j, k), vec3(along_a - along_c * on_a - rest * cosine, rest, along_c)
    if len(planes):
        planes[held[0]].depth += depths.x
        planes[held[1]].depth += depths.y
        planes[held[2]].depth += depths.z
    return way


@kernel
def place_probe(w: World, hand: SimulatedHand, position: Vec3, target: Vec3) -> Vec3:
    """Returns where it comes to, and leaves the planes that touch it there, with their depths."""
    radius, is_there = hand.ball.rounding, False
    for strides in range(STRIDES + 1):
        is_there |= strides == STRIDES
        _find_planes(w, hand, position, BAND if is_there else radius)
        way = _held_back(hand.planes[: hand.plane_count], target - position)
        if is_there:
            break
        length = norm(way)
        position += way * (radius / max(length, radius))
        is_there = length < BAND
    return position
