"""From the normal between two shapes to their points of contact: where their facing sides overlap."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, cross, dot
from rtsim.kernels.algebra import apply3, apply3_transposed, clip, norm, zero3
from rtsim.kernels.collision.distance import across_axis, in_world
from rtsim.kernels.collision.records import (
    CYLINDER,
    FACE_TOLERANCE,
    FAST,
    HULL,
    NEARLY_FLAT,
    Collider,
    Face,
    Shape,
    Vertex,
)

OVERHANG = 1e-4  # m; a corner this far past an edge is kept, so that aligned faces keep their four points
SAME_POINT = 1e-5  # m
STEEPEST_FACE = 0.3  # cosine
PARALLEL = 0.05  # sine
SIDE_BY_SIDE = 1e-3  # m
BOX_VERTICES = 8
FACING_A, FACING_B, CLIPPED, SPARE = range(4)  # the rows of Collider.outlines

Window = tuple[Vec3, Vec3, Vec3]  # of a face: a point on it, its normal, and the way to the other shape


@inline
def has_point(face: Face, local_point: Vec3) -> bool:
    """For a point on the shape's surface."""
    return dot(face.normal, local_point) > face.offset - 2.0 * FACE_TOLERANCE


@kernel
def _facing(
    c: Collider, shape: Shape, direction: Vec3, nearest: Vec3, row: int
) -> tuple[Array[Vertex], Vec3]:
    """The polygon, edge or point that the shape turns toward `direction`; and a polygon's normal."""
    outline, local = c.outlines[row], apply3_transposed(shape.rotation, direction)
    if len(shape.faces) == 0:
        for k, vertex in enumerate(shape.vertices):
            outline[k].position = in_world(shape, vertex.position)
        return outline[: len(shape.vertices)], zero3()
    if shape.kind == CYLINDER and norm(cross(local, shape.half_axis)) > NEARLY_FLAT * norm(shape.half_axis):
        side = shape.center + across_axis(shape, local)
        outline[0].position = in_world(shape, side - shape.half_axis)
        outline[1].position = in_world(shape, side + shape.half_axis)
        return outline[:2], zero3()
    point = apply3_transposed(shape.rotation, nearest - shape.position)
    best, alignment = shape.faces[0], -2.0
    for face in shape.faces:
        if dot(face.normal, local) > alignment and has_point(face, point):
            best, alignment = face, dot(face.normal, local)
    if alignment < -1.0:
        return outline[:0], zero3()
    corners = c.corners[best.first_corner : best.end_corner]
    for k, corner in enumerate(corners):
        outline[k].position = in_world(shape, shape.vertices[corner].position)
    return outline[: len(corners)], apply3(shape.rotation, best.normal)


@inline
def _before(polygon: Array[Vertex], k: int) -> Vec3:
    return polygon[(k if k > 0 else len(polygon)) - 1].position


@kernel
def _cut(polygon: Array[Vertex], anchor: Vec3, outward: Vec3, result: Array[Vertex]) -> int:
    """Count what is left of a polygon, edge or point behind a plane into `result`."""
    count = 0
    for k in range(len(polygon)):
        start, end = _before(polygon, k), polygon[k].position
        before, after = dot(start - anchor, outward), dot(end - anchor, outward)
        if (before > OVERHANG) != (after > OVERHANG) and min(before, after) < 0.0 and count < len(result):
            result[count].position = start + (end - start) * clip(before / (before - after), 0.0, 1.0)
            count += 1
        if after <= OVERHANG and count < len(result):
            result[count].position = end
            count += 1
    return count


@inline
def _outward(polygon: Array[Vertex], k: int, direction: Vec3) -> Vec3:
    outward = cross(polygon[k].position - _before(polygon, k), direction)
    return outward * (1.0 / max(norm(outward), 1e-30))


@kernel
def _add(c: Collider, count: int, on_b: Vec3, gap: float, margin: float) -> int:
    """Keep a point if it is near enough and new. It is given without the shapes' rounding."""
    if gap >= margin:
        return count
    for k in range(min(count, 2)):
        apart = c.found_points[k * (count - 1)].position - on_b
        if dot(apart, apart) < SAME_POINT**2:
            return count
    c.found_points[count].position, c.found_points[count].gap = on_b, gap
    return count + 1


@kernel
def _add_opposite(c: Collider, count: int, point: Vec3, window: Window, margin: float) -> int:
    """A point of one shape, against the other's face."""
    corner, normal, direction = window
    gap = dot(point - corner, normal) / dot(direction, normal)
    window_is_b = dot(direction, c.approach.normal) > 0.0
    return _add(c, count, point - direction * gap if window_is_b else point, gap, margin)


@inline
def _add_overlap(
    c: Collider, polygon: Array[Vertex], face: Array[Vertex], window: Window, margin: float
) -> int:
    """The corners of the part of `polygon` that is opposite the other shape's face."""
    count = 0
    for k in range(len(face)):
        result = c.outlines[SPARE if k & 1 else CLIPPED]
        polygon = result[: _cut(polygon, face[k].position, _outward(face, k, window[2]), result)]
    for vertex in polygon:
        count = _add_opposite(c, count, vertex.position, window, margin)
    return count


@kernel
def _add_within(
    c: Collider, count: int, point: Vec3, face: Array[Vertex], window: Window, margin: float
) -> int:
    for k in range(len(face)):
        if dot(point - face[k].position, _outward(face, k, window[2])) > 0.0:
            return count
    return _add_opposite(c, count, point, window, margin)


@kernel
def _add_facets(
    c: Collider, count: int, shape: Shape, own: Vec3, face: Array[Vertex], window: Window, margin: float
) -> int:
    """Points off the facing polygon, whose normal is `own`.

    Without them a mesh would rock, and a fast box or disc would swing about its first point, through a wall.
    """
    if shape.kind == CYLINDER and margin > FAST and dot(own, own) == 0.0:
        for cap in range(2):
            hub = in_world(shape, shape.center + shape.half_axis * (2.0 * cap - 1.0))
            count = _add_within(c, count, hub, face, window, margin)
    if shape.kind != HULL or (len(shape.vertices) <= BOX_VERTICES and margin < FAST):
        return count
    corner, normal, direction = window
    nearest = c.approach.on_a if dot(direction, c.approach.normal) > 0.0 else c.approach.on_b
    for vertex in shape.vertices:
        point = in_world(shape, vertex.position)
        if dot(point - corner, normal) < margin and dot(nearest - point, own) > 2.0 * FACE_TOLERANCE:
            count = _add_within(c, count, point, face, window, margin)
    return count


@kernel
def _along_edges(c: Collider, edge: Array[Vertex], other: Array[Vertex], margin: float) -> int:
    start, normal, count = other[0].position, c.approach.normal, 0
    along, own = other[1].position - start, edge[1].position - edge[0].position
    along = along * (1.0 / norm(along))
    if norm(cross(along, own)) < PARALLEL * norm(own):
        once, twice = c.outlines[CLIPPED], c.outlines[SPARE]
        edge = once[: _cut(edge, start, -along, once)]
        for vertex in twice[: _cut(edge, other[1].position, along, twice)]:
            on_b = start + along * dot(vertex.position - start, along)
            gap = dot(vertex.position - on_b, normal)
            if norm(vertex.position - on_b - normal * gap) < SIDE_BY_SIDE:
                count = _add(c, count, on_b, gap, margin)
    return count


@kernel
def find_contact_points(c: Collider, a: Shape, b: Shape, margin: float) -> int:
    """Fill `c.found_points` from `c.approach`, with points on the surface of `b`. Returns how many."""
    found, count, rounding = c.approach, 0, a.rounding + b.rounding
    normal = found.normal
    margin += rounding
    side_a, normal_a = _facing(c, a, -normal, found.on_a, FACING_A)
    side_b, normal_b = _facing(c, b, normal, found.on_b, FACING_B)
    flatness_a, flatness_b = -dot(normal_a, normal), dot(normal_b, normal)
    window_a, window_b = (found.on_a, normal_a, -normal), (found.on_b, normal_b, normal)
    if max(flatness_a, flatness_b) > STEEPEST_FACE:
        through_b = flatness_b > flatness_a - 1e-6
        polygon, face, window = (side_a, side_b, window_b) if through_b else (side_b, side_a, window_a)
        count = _add_overlap(c, polygon, face, window, margin)
        if flatness_b > STEEPEST_FACE:
            count = _add_facets(c, count, a, normal_a, side_b, window_b, margin)
        if flatness_a > STEEPEST_FACE:
            count = _add_facets(c, count, b, normal_b, side_a, window_a, margin)
    elif len(side_a) == 2 and len(side_b) == 2:
        count = _along_edges(c, side_a, side_b, margin)

    has_nearest = False
    for point in c.found_points[:count]:
        point.gap = max(point.gap - rounding, found.gap)
        has_nearest |= point.gap < found.gap + 2.0 * FACE_TOLERANCE
    if found.is_nearest and not has_nearest:
        c.found_points[count].position, c.found_points[count].gap = found.on_b, found.gap
        count += 1
    for point in c.found_points[:count]:
        point.position += normal * b.rounding
    return count
