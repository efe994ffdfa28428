"""Recording manifolds, and finding them again in the next tick."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Mat3, Vec3, dot, vec3
from rtsim.kernels.algebra import apply3, norm
from rtsim.kernels.collision.finishes import friction_between
from rtsim.kernels.collision.records import NONE, Collider, Manifold, Point, Shape, Surface
from rtsim.kernels.world import Body, World

SIMILAR_NORMAL = 0.9  # cosine
SAME_FACE = 0.9999  # cosine
SIMILAR_PLACE = 0.005  # m

Meeting = tuple[float, float, float, float, float]  # static, kinetic, twisting, rolling, restitution


@inline
def _given(value: float, default: float) -> float:
    return value if value < math.inf else default


@inline
def _lower(pair: Surface, a: Surface, b: Surface, of_files: tuple[float, float, float]) -> Meeting:
    static = _given(pair.static, _given(min(a.static, b.static), of_files[0]))
    kinetic = _given(pair.kinetic, _given(pair.static, min(a.kinetic, b.kinetic)))
    return (
        static,
        min(static, kinetic),
        _given(pair.twisting, _given(min(a.twisting, b.twisting), of_files[1])),
        _given(pair.rolling, _given(min(a.rolling, b.rolling), of_files[2])),
        _given(pair.restitution, max(_given(a.restitution, 0.0), _given(b.restitution, 0.0))),
    )


@kernel
def meet(c: Collider, surface: int, other_surface: int) -> Meeting:
    """A pair of materials overrides, key by key, what the two sides say. The first pair gives nothing."""
    a, b, pair = c.surfaces[surface], c.surfaces[other_surface], c.material_pairs[0]
    low, high = min(a.material, b.material), max(a.material, b.material)
    if low != NONE:
        for candidate in c.material_pairs:
            if candidate.material == low and candidate.other_material == high:
                pair = candidate
    return _lower(pair, a, b, friction_between(c, a.finish, b.finish))


@inline
def frame_around(n: Vec3) -> Mat3:
    """Smooth, so that friction keeps its meaning from tick to tick, but for one circle of odd normals."""
    sign = 1.0 if n.z > -0.83 else -1.0
    scale = -1.0 / (sign + n.z)
    mixed = n.x * n.y * scale
    return (
        vec3(1.0 + sign * n.x * n.x * scale, sign * mixed, -sign * n.x),
        vec3(mixed, sign + n.y * n.y * scale, -n.y),
        n,
    )


@inline
def clear_manifolds(c: Collider, tick: int) -> None:
    now, before = tick & 1, ~tick & 1
    c.manifolds, c.old_manifolds = c.manifold_store[now], c.manifold_store[before]
    c.points, c.old_points = c.point_store[now], c.point_store[before]
    c.manifold_count = c.point_count = 0
    c.overflowed = NONE


@inline
def has_room(c: Collider, body: int, points: int) -> bool:
    if c.manifold_count == len(c.manifolds) or c.point_count + points > len(c.points):
        c.overflowed = body
    return c.overflowed == NONE


@inline
def open_manifold(c: Collider, body: int, other: int, key: int, normal: Vec3) -> Manifold:
    """It counts only once it is closed with some points."""
    manifold = c.manifolds[c.manifold_count]
    manifold.body, manifold.other, manifold.key, manifold.frame = body, other, key, frame_around(normal)
    manifold.first_point, manifold.total = c.point_count, vec3(0.0, 0.0, 0.0)
    manifold.min_gap, manifold.max_gap, manifold.pieces = math.inf, -math.inf, 0
    witness = manifold.witness
    witness.on_a = witness.on_b = witness.normal = vec3(0.0, 0.0, 0.0)
    return manifold


@inline
def is_hollow(shape: Shape, rotation: Mat3, direction: Vec3) -> bool:
    hollow = False
    for normal in shape.hollows:
        hollow |= dot(apply3(rotation, normal.position), direction) > SAME_FACE
    return hollow


@inline
def count_points(
    c: Collider, manifold: Manifold, count: int, total: Vec3, gaps: tuple[float, float], meeting: Meeting
) -> None:
    """The surfaces of the deepest point decide for the whole manifold."""
    c.point_count += count
    manifold.total += total
    manifold.max_gap = max(manifold.max_gap, gaps[1])
    if gaps[0] < manifold.min_gap:
        manifold.min_gap = gaps[0]
        manifold.twisting, manifold.rolling, manifold.restitution = meeting[2], meeting[3], meeting[4]


@inline
def add_point(c: Collider, manifold: Manifold, position: Vec3, gap: float, meeting: Meeting) -> Point:
    point = c.points[c.point_count]
    point.position, point.gap, point.static, point.kinetic = position, gap, meeting[0], meeting[1]
    count_points(c, manifold, 1, position, (gap, gap), meeting)
    return point


@inline
def close_manifold(c: Collider, manifold: Manifold) -> None:
    manifold.end_point = c.point_count
    c.manifold_count += manifold.end_point > manifold.first_point


@kernel
def recall_manifold(c: Collider, body: Body, manifold: Manifold) -> int:
    """The last tick's manifold that this one continues, or NONE."""
    best, min_square, t = NONE, math.inf, body.last_manifold
    while t != NONE:
        old = c.old_manifolds[t]
        if old.other == manifold.other and dot(old.frame[2], manifold.frame[2]) > SIMILAR_NORMAL:
            if old.key == manifold.key:
                return t
            apart = old.center - manifold.center
            if dot(apart, apart) < min_square:
                best, min_square = t, dot(apart, apart)
        t = old.next_of_body
    return best


@inline
def recall_point(old_points: Array[Point], point: Point, cursor: int, travel: float) -> tuple[int, int]:
    """The old point that this one continues, or NONE; and the cursor for the next. Features only rise."""
    if point.feature != NONE:
        while cursor < len(old_points) and old_points[cursor].feature < point.feature:
            cursor += 1
        found = cursor < len(old_points) and old_points[cursor].feature == point.feature
        return cursor if found else NONE, cursor
    best, min_square = NONE, (SIMILAR_PLACE + travel) ** 2
    for i, old in enumerate(old_points):
        apart = old.position - point.position
        if dot(apart, apart) < min_square:
            best, min_square = i, dot(apart, apart)
    return best, cursor


@kernel
def remember_manifolds(w: World) -> None:
    c, rate = w.collider, 1.0 / w.dt
    for body in w.bodies:
        body.last_manifold = NONE
    for tree in w.trees:
        tree.contact_force = vec3(0.0, 0.0, 0.0)
    for t, manifold in enumerate(c.manifolds[: c.manifold_count]):
        body = w.bodies[manifold.body]
        manifold.next_of_body, body.last_manifold = body.last_manifold, t
        manifold.origin = w.trees[body.tree].position + body.position
        w.trees[body.tree].contact_force += manifold.force * rate
        force = norm(manifold.force) * rate
        if force > w.peak_force:
            w.peak_force, w.peak_body = force, manifold.body
        if manifold.other != NONE:
            w.trees[w.bodies[manifold.other].tree].contact_force -= manifold.force * rate
