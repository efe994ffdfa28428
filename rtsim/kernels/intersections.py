"""Where a line meets one shape. A direction is a unit vector, and a place is a distance along it."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, cross, dot, vec3
from rtsim.kernels.algebra import absolute, apply3_transposed, clip
from rtsim.kernels.collision.records import BoundingBox, Mesh, Terrain, Vertex
from rtsim.kernels.ray_records import CYLINDER, POLYHEDRON, Target

Chord = tuple[float, float]  # where a line enters a solid, and where it leaves
MISS = math.inf, -math.inf
WHOLE = -math.inf, math.inf
PARALLEL = 1e-12
SLACK = 1e-10  # so that no ray slips through a seam: in metres, or as a share of a triangle


@inline
def _behind(chord: Chord, height: float, rate: float) -> Chord:
    """The part that is behind a plane. The line starts at `height` over it, and climbs at `rate`."""
    if rate < -PARALLEL:
        return max(chord[0], -height / rate), chord[1]
    if rate > PARALLEL:
        return chord[0], min(chord[1], -height / rate)
    return MISS if height > SLACK else chord


@inline
def _between(chord: Chord, start: float, rate: float, low: float, high: float) -> Chord:
    return _behind(_behind(chord, start - high, rate), low - start, -rate)


@inline
def _within(radius: float, offset: Vec3, rate: Vec3) -> Chord:
    """Where `offset + t rate` is no longer than the radius."""
    square = dot(rate, rate)
    if square < PARALLEL * PARALLEL:
        return WHOLE if dot(offset, offset) <= radius * radius else MISS
    middle = -dot(offset, rate) / square
    nearest = offset + rate * middle
    room = radius * radius - dot(nearest, nearest)
    if room < 0.0:
        return MISS
    half = math.sqrt(room / square)
    return middle - half, middle + half


@inline
def _if_any(chord: Chord) -> Chord:
    return chord if chord[0] <= chord[1] + SLACK else MISS


@kernel
def convex_chord(target: Target, origin: Vec3, direction: Vec3) -> Chord:
    if target.kind == POLYHEDRON:
        chord = WHOLE
        for face in target.faces:
            chord = _behind(chord, dot(face.normal, origin) - face.offset, dot(face.normal, direction))
        return _if_any(chord)
    axis, half, offset = target.axis, target.half_length, origin - target.center
    along, rate = dot(offset, axis), dot(direction, axis)
    tube = _within(target.radius, offset - axis * along, direction - axis * rate)
    chord = _if_any(_between(tube, along, rate, -half, half))
    if target.kind != CYLINDER:
        for end in (-half, half):
            ball = _within(target.radius, offset - axis * end, direction)
            chord = min(chord[0], ball[0]), max(chord[1], ball[1])
    return chord


@inline
def height_at(terrain: Terrain, u: float, v: float) -> float:
    """At a place that is counted in cells from the corner."""
    i, k = int(clip(u, 0.0, terrain.cells_x - 1.0)), int(clip(v, 0.0, terrain.cells_y - 1.0))
    u, v, heights = u - i, v - k, terrain.heights
    start, end = heights[i, k], heights[i + 1, k + 1]
    side = heights[i + 1, k] if u > v else heights[i, k + 1]
    return start + (side - start) * max(u, v) + (end - side) * min(u, v)


@inline
def _crossings(start: float, rate: float) -> tuple[float, float]:
    """How far it is until `start + t rate` is next a whole number, and how far from one to the next."""
    if abs(rate) < PARALLEL:
        return math.inf, math.inf
    ahead = math.floor(start) + 1.0 - start if rate > 0.0 else start - math.floor(start)
    return ahead / abs(rate), 1.0 / abs(rate)


@inline
def in_cells(terrain: Terrain, v: Vec3) -> Vec3:
    """A vector of the body's frame, in the terrain's: x and y in cells, and z in metres."""
    local = apply3_transposed(terrain.rotation, v)
    return vec3(local.x / terrain.cell_x, local.y / terrain.cell_y, local.z)


@kernel
def terrain_chord(terrain: Terrain, top: float, origin: Vec3, direction: Vec3, part: Chord) -> Chord:
    """From where that part of the line is first in the solid, to where the line leaves the terrain's box.

    Its height over the surface is linear between the cells' sides and diagonals, so it is taken at those.
    """
    start, rate = in_cells(terrain, origin - terrain.corner), in_cells(terrain, direction)
    box = _between(WHOLE, start.x, rate.x, 0.0, float(terrain.cells_x))
    box = _between(box, start.y, rate.y, 0.0, float(terrain.cells_y))
    box = _between(box, start.z, rate.z, terrain.bottom, top + 1e-6)
    first, last = max(box[0], part[0]), min(box[1], part[1])
    if not first <= last:
        return MISS
    start += rate * first
    here, over = 0.0, start.z - height_at(terrain, start.x, start.y)
    if over <= 0.0:
        return first, box[1]
    (at_x, by_x), (at_y, by_y) = _crossings(start.x, rate.x), _crossings(start.y, rate.y)
    at_diagonal, by_diagonal = _crossings(start.x - start.y, rate.x - rate.y)
    for _ in range(2 * (terrain.cells_x + terrain.cells_y) + 4):
        there = min(at_x, at_y, at_diagonal, last - first)
        point = start + rate * there
        next_over = point.z - height_at(terrain, point.x, point.y)
        if next_over <= 0.0:
            return first + here + (there - here) * over / (over - next_over), box[1]
        if there == at_x:
            at_x += by_x
        elif there == at_y:
            at_y += by_y
        elif there == at_diagonal:
            at_diagonal += by_diagonal
        else:
            break
        here, over = there, next_over
    return MISS


@inline
def _times(a: Vec3, b: Vec3) -> Vec3:
    return vec3(a.x * b.x, a.y * b.y, a.z * b.z)


@inline
def _inverse(rate: float) -> float:
    return 1.0 / rate if abs(rate) > 1e-30 else 1e30


@inline
def _meets_box(box: BoundingBox, origin: Vec3, inverse: Vec3, far: float) -> bool:
    middle = _times(box.center - origin, inverse)
    half = _times(box.extent + vec3(SLACK, SLACK, SLACK), absolute(inverse))
    low, high = middle - half, middle + half
    return max(low.x, low.y, low.z, 0.0) <= min(high.x, high.y, high.z, far)


@inline
def _to_triangle(vertices: Array[Vertex], corners: Array[int], origin: Vec3, direction: Vec3) -> float:
    """Möller and Trumbore's test, from either side."""
    a = vertices[corners[0]].position
    ab, ac, offset = vertices[corners[1]].position - a, vertices[corners[2]].position - a, origin - a
    normal, swept = cross(ab, ac), cross(offset, direction)
    facing = -dot(normal, direction)
    if facing * facing <= PARALLEL * PARALLEL * dot(normal, normal):
        return math.inf
    u, v, distance = dot(ac, swept) / facing, -dot(ab, swept) / facing, dot(offset, normal) / facing
    return distance if min(u, v, 1.0 - u - v) >= -SLACK and distance >= 0.0 else math.inf


@kernel
def mesh_hits(mesh: Mesh, origin: Vec3, direction: Vec3, far: float, counts: bool) -> tuple[float, int]:
    """The distance to the nearest triangle within `far`, or infinity; and, if it `counts`, how many are hit.

    The tree is complete, so the walk needs no stack.
    """
    origin = apply3_transposed(mesh.rotation, origin - mesh.position)
    direction = apply3_transposed(mesh.rotation, direction)
    inverse = vec3(_inverse(direction.x), _inverse(direction.y), _inverse(direction.z))
    nearest, hits, leaves, index = math.inf, 0, len(mesh.boxes) // 2, 1
    while index:
        if _meets_box(mesh.boxes[index], origin, inverse, far if counts else min(far, nearest)):
            if index < leaves:
                index *= 2
                continue
            share = (index - leaves) * mesh.triangle_count
            for k in range(share // leaves, (share + mesh.triangle_count) // leaves):
                distance = _to_triangle(mesh.vertices, mesh.triangles[k], origin, direction)
                if distance < far:
                    nearest, hits = min(nearest, distance), hits + 1
        while index & 1:
            index >>= 1
        index += index > 0
    return nearest, hits
