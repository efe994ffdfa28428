"""Contact reduction: the points of a mesh's many triangles become a few manifolds of a few points each."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, dot, vec3
from rtsim.kernels.algebra import apply3, norm, transposed3
from rtsim.kernels.collision.manifolds import (
    add_point,
    close_manifold,
    frame_around,
    has_room,
    is_hollow,
    meet,
    open_manifold,
)
from rtsim.kernels.collision.records import (
    CLUSTER_POINTS,
    COMPASS,
    MESH_MANIFOLDS,
    NONE,
    Cluster,
    Collider,
    Point,
    Shape,
)
from rtsim.kernels.world import BroadPhasePair, World

SAME_NORMAL = 1.0 - 1e-5  # the cosine of a quarter of a degree
SIMILAR_NORMAL = 0.94  # of 20 degrees
TOUCHING = 2e-5  # m
NEARBY = 3e-3  # m
SAME_POINT = 1e-6  # m
ROUNDING = 2e-8  # m
SLIGHT_TILT, STEEP_TILT = 1e-4, 0.03  # rad

# A cluster keeps the point that would touch first under each of these tilts. The first is none.
TILTS = (
    (0.0, 0.0),
    *((STEEP_TILT * x, STEEP_TILT * y) for x, y in COMPASS),
    *((SLIGHT_TILT * x, SLIGHT_TILT * y) for x, y in COMPASS[::2]),
)


@inline
def _gap(c: Collider, index: int) -> float:
    return c.cluster_points[index, 0].gap


@inline
def _cluster_for(c: Collider, normal: Vec3, gap: float) -> tuple[int, bool]:
    """Its index, and whether it is new. Without room the furthest gives way, or the index is NONE."""
    furthest = 0
    for index in range(c.cluster_count):
        if dot(c.clusters[index].frame[2], normal) > SAME_NORMAL:
            return index, False
        if _gap(c, index) > _gap(c, furthest):
            furthest = index
    if c.cluster_count < len(c.clusters):
        c.cluster_count += 1
        return c.cluster_count - 1, True
    return furthest if gap < _gap(c, furthest) else NONE, True


@kernel
def add_to_cluster(c: Collider, points: Array[Point], normal: Vec3, key: int) -> int:
    """Returns the cluster's index if they bring it nearer, else NONE."""
    gap = math.inf
    for point in points:
        gap = min(gap, point.gap)
    index, is_new = _cluster_for(c, normal, gap)
    if index == NONE:
        return NONE
    cluster, kept = c.clusters[index], c.cluster_points[index]
    if is_new:
        cluster.frame, cluster.origin = frame_around(normal), points[0].position
        for slot in kept:
            slot.lead = -math.inf
    is_nearer = is_new or gap < kept[0].gap - 1e-9
    if is_nearer:
        cluster.normal, cluster.key = normal, key
    to_plane = transposed3(cluster.frame)
    for point in points:
        place = apply3(to_plane, point.position - cluster.origin)
        for k in range(CLUSTER_POINTS):
            lead = TILTS[k][0] * place.x + TILTS[k][1] * place.y - point.gap
            if lead > kept[k].lead:
                kept[k].lead, kept[k].position, kept[k].gap = lead, point.position, point.gap
    return index if is_nearer else NONE


@kernel
def is_covered(c: Collider, corners: tuple[Vec3, Vec3, Vec3]) -> bool:
    """Whether under every tilt some cluster touches before this triangle, as within a finely cut face."""
    for index, cluster in enumerate(c.clusters[: c.cluster_count]):
        covered, kept = True, c.cluster_points[index]
        for corner in corners:
            gap = dot(corner, cluster.toward_mesh) - cluster.offset + ROUNDING
            covered = covered and gap >= kept[0].gap
            if covered:
                x, y = (
                    dot(cluster.frame[0], corner - cluster.origin),
                    dot(cluster.frame[1], corner - cluster.origin),
                )
                for k in range(1, CLUSTER_POINTS):
                    covered &= TILTS[k][0] * x + TILTS[k][1] * y - gap <= kept[k].lead
        if covered:
            return True
    return False


@inline
def _measure(c: Collider, index: int, cluster: Cluster) -> None:
    total, kept = vec3(0.0, 0.0, 0.0), c.cluster_points[index]
    for slot in kept:
        total += slot.position
    cluster.center, cluster.radius = total * (1.0 / CLUSTER_POINTS), NEARBY
    for slot in kept:
        cluster.radius = max(cluster.radius, norm(slot.position - cluster.center))
    cluster.is_pending, cluster.is_recorded = True, False


@inline
def _nearest_pending(c: Collider) -> int:
    nearest = NONE
    for index in range(c.cluster_count):
        if c.clusters[index].is_pending and (nearest == NONE or _gap(c, index) < _gap(c, nearest)):
            nearest = index
    return nearest


@inline
def _has_stand_in(c: Collider, cluster: Cluster) -> bool:
    """Whether a nearer one faces much the same way from much the same place, as a hole's next facet does."""
    for other in c.clusters[: c.cluster_count]:
        is_alike = other.is_recorded and dot(other.normal, cluster.normal) > SIMILAR_NORMAL
        if is_alike and norm(other.center - cluster.center) < other.radius:
            return True
    return False


@inline
def _record(w: World, pair: BroadPhasePair, a: Shape, b: Shape, index: int) -> None:
    c, body = w.collider, w.bodies[pair.body]
    cluster, origin = c.clusters[index], w.trees[body.tree].position + body.position
    manifold = open_manifold(c, pair.body, pair.other, cluster.key, cluster.normal)
    manifold.pieces = 1 + (
        is_hollow(a, a.rotation, -cluster.normal) or is_hollow(b, b.rotation, cluster.normal)
    )
    meeting = meet(c, a.surface, b.surface)
    for slot in c.cluster_points[index]:
        position, is_new = slot.position - origin, True
        for earlier in c.points[manifold.first_point : c.point_count]:
            is_new &= dot(earlier.position - position, earlier.position - position) > SAME_POINT**2
        if is_new and has_room(c, pair.body, 1):
            point = add_point(c, manifold, position, slot.gap, meeting)
            point.feature, point.link, point.other_link = NONE, a.link, b.link
    close_manifold(c, manifold)


@kernel
def record_clusters(w: World, pair: BroadPhasePair, a: Shape, b: Shape) -> None:
    """Nearest first."""
    c, recorded = w.collider, 0
    for index in range(c.cluster_count):
        _measure(c, index, c.clusters[index])
    index = _nearest_pending(c)
    while index != NONE and recorded < MESH_MANIFOLDS and has_room(c, pair.body, 1):
        cluster = c.clusters[index]
        cluster.is_pending = False
        if _gap(c, index) < TOUCHING or not _has_stand_in(c, cluster):
            _record(w, pair, a, b, index)
            cluster.is_recorded, recorded = True, recorded + 1
        index = _nearest_pending(c)
