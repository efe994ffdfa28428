"""The direction in which two convex shapes are furthest apart, or overlap least.

Gilbert, Johnson and Keerthi's method finds it for shapes that are apart. Shapes that touch or overlap are
first pulled apart along a guess. The answer is a better guess, and for flat faces it is already exact.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, cross, dot, vec3
from rtsim.kernels.algebra import apply3, apply3_transposed, norm, zero3
from rtsim.kernels.collision.records import CYLINDER, Approach, Collider, Corner, Shape, Witness

PULL = 1e-4  # m; the clearance at which a normal is well defined
PRECISION = 1e-11  # m
MAX_STEPS = 40
MAX_PULLS = 8
STILL_OPPOSITE, STILL_NEAREST = 1e-7, 1e-10  # m


@inline
def in_world(shape: Shape, point: Vec3) -> Vec3:
    return shape.position + apply3(shape.rotation, point)


@inline
def across_axis(shape: Shape, direction: Vec3) -> Vec3:
    """From a cylinder's axis to its side, as near to `direction` as can be. All in the body's frame."""
    axis = shape.half_axis
    across = cross(axis, cross(direction, axis))
    size = norm(across)
    return across * (shape.radius / size) if size > 1e-12 * dot(axis, axis) else zero3()


@kernel
def support(shape: Shape, direction: Vec3) -> Vec3:
    """The point that is furthest along a unit vector, without the shape's rounding."""
    local = apply3_transposed(shape.rotation, direction)
    if shape.kind == CYLINDER:
        cap = shape.half_axis * math.copysign(1.0, dot(shape.half_axis, local))
        return in_world(shape, shape.center + cap + across_axis(shape, local))
    best, furthest = 0, -math.inf
    for k, vertex in enumerate(shape.vertices):
        along = dot(vertex.position, local)
        if along > furthest:
            best, furthest = k, along
    return in_world(shape, shape.vertices[best].position)


@kernel
def clearance(a: Shape, b: Shape, normal: Vec3) -> float:
    """Between the two planes across `normal` that enclose the shapes, without their rounding."""
    return dot(support(a, -normal) - support(b, normal), normal)


@inline
def _copy(target: Corner, source: Corner) -> None:
    target.on_a, target.on_b, target.difference = source.on_a, source.on_b, source.difference


@inline
def _nearest_with_newest(simplex: Array[Corner], count: int) -> tuple[Vec3, int, int, float, float]:
    """The point nearest to the origin, on the edges and triangles that have the corner at index `count`.

    With it come the two other corners that it needs, and their weights, which may be zero.
    """
    p = simplex[count].difference
    best = p, 0, 0, 0.0, 0.0
    for i in range(count):
        u = simplex[i].difference - p
        share = -dot(p, u) / dot(u, u)
        point = p + u * share
        if 0.0 < share < 1.0 and dot(point, point) < dot(best[0], best[0]):
            best = point, i, i, share, 0.0
        for k in range(i + 1, count):
            v = simplex[k].difference - p
            normal = cross(u, v)
            scaled = normal * (1.0 / dot(normal, normal))
            first, second = dot(cross(v, p), scaled), dot(cross(p, u), scaled)
            point = scaled * dot(normal, p)
            inside = first > 0.0 and second > 0.0 and first + second < 1.0
            if inside and dot(point, point) <= dot(best[0], best[0]):
                best = point, i, k, first, second
    return best


@kernel
def nearest(c: Collider, a: Shape, b: Shape, shift: Vec3, limit: float) -> None:
    """Improve `c.approach`, with `a` moved by `shift`. It stops once the gap is known to pass `limit`."""
    simplex, found = c.simplex, c.approach
    count, distance = 0, math.inf
    for _ in range(MAX_STEPS):
        newest = simplex[count]
        newest.on_a, newest.on_b = support(a, -found.normal), support(b, found.normal)
        newest.difference = newest.on_a - newest.on_b + shift
        found.gap = dot(newest.difference, found.normal)
        if found.gap > limit or distance - found.gap < PRECISION:
            return
        point, i, k, first, second = _nearest_with_newest(simplex, count)
        size = norm(point)
        if not size < distance:
            return
        rest = 1.0 - first - second
        found.on_a = newest.on_a * rest + simplex[i].on_a * first + simplex[k].on_a * second
        found.on_b = newest.on_b * rest + simplex[i].on_b * first + simplex[k].on_b * second
        if size < PRECISION:
            return
        found.normal, distance = point * (1.0 / size), size
        count = (first > 0.0) + (second > 0.0)
        for slot in range(count):
            _copy(simplex[slot], simplex[k if slot else i])
        _copy(simplex[count], newest)
        count += 1
    found.gap = clearance(a, b, found.normal) + dot(shift, found.normal)


@kernel
def _consider(found: Approach, a: Shape, b: Shape, normal: Vec3) -> None:
    gap = clearance(a, b, normal)
    if gap > found.gap:
        found.normal, found.gap = normal, gap


@kernel
def _consider_faces(found: Approach, a: Shape, b: Shape, shape: Shape, sign: float) -> None:
    for face in shape.faces:
        _consider(found, a, b, apply3(shape.rotation, face.normal) * sign)
    if shape.kind == CYLINDER:
        side = across_axis(shape, apply3_transposed(shape.rotation, a.middle - b.middle))
        if dot(side, side) > 0.0:
            _consider(found, a, b, apply3(shape.rotation, side) * (1.0 / shape.radius))


@inline
def between_middles(a: Shape, b: Shape) -> Vec3:
    apart = a.middle - b.middle
    size = norm(apart)
    return apart * (1.0 / size) if size > 1e-9 else vec3(0.0, 0.0, 1.0)


@kernel
def find_approach(c: Collider, a: Shape, b: Shape, guess: Vec3, trusted: bool, margin: float) -> bool:
    """Set `c.approach`, and say whether the shapes are within `margin`.

    A trusted guess is the last tick's normal: overlapping shapes then part on the side where they met.
    """
    found, rounding = c.approach, a.rounding + b.rounding
    limit = margin + rounding
    found.normal = guess
    found.gap = guessed = clearance(a, b, guess)
    if guessed < -PULL and not trusted:
        nearest(c, a, b, zero3(), limit)
        if not found.gap > 0.0:
            found.normal, found.gap = guess, guessed
            _consider_faces(found, a, b, b, 1.0)
            _consider_faces(found, a, b, a, -1.0)
    for _ in range(MAX_PULLS):
        before = found.gap
        if before > limit:
            return False
        shift = found.normal * max(PULL - before, 0.0)
        nearest(c, a, b, shift, limit + PULL)
        found.gap -= dot(shift, found.normal)
        if before >= PULL or found.gap - before < 10.0 * PRECISION:
            break
    found.gap -= rounding
    found.is_nearest = True
    return found.gap < margin


@inline
def keep_witness(found: Approach, a: Shape, b: Shape, witness: Witness) -> None:
    if found.is_nearest:
        witness.on_a = apply3_transposed(a.rotation, found.on_a - a.position)
        witness.on_b = apply3_transposed(b.rotation, found.on_b - b.position)
        witness.normal = apply3_transposed(b.rotation, found.normal)


@kernel
def reuse_witness(found: Approach, a: Shape, b: Shape, witness: Witness) -> bool:
    """Set the approach without a search, if the last tick's nearest points still are the nearest."""
    on_a, on_b, normal = (
        in_world(a, witness.on_a),
        in_world(b, witness.on_b),
        apply3(b.rotation, witness.normal),
    )
    across = cross(on_a - on_b, normal)
    if dot(normal, normal) == 0.0 or dot(across, across) > STILL_OPPOSITE**2:
        return False
    normal = normal * (1.0 / norm(normal))
    gap = clearance(a, b, normal)
    found.normal, found.on_a, found.on_b, found.is_nearest = normal, on_a, on_b, True
    found.gap = gap - a.rounding - b.rounding
    return dot(on_a - on_b, normal) - gap < STILL_NEAREST


@kernel
def impose_normal(found: Approach, a: Shape, b: Shape, normal: Vec3) -> None:
    found.normal, found.is_nearest = normal, False
    found.on_a, found.on_b = support(a, -normal), support(b, normal)
    found.gap = dot(found.on_a - found.on_b, normal) - a.rounding - b.rounding
