"""A convex shape against the true surface of a concave mesh, one triangle at a time.

A triangle is a convex shape with two sides, so a mesh need not be closed, nor wound one way.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, cross, dot
from rtsim.kernels.algebra import apply3, apply3_transposed, norm, product3, transposed3
from rtsim.kernels.collision.clusters import add_to_cluster, is_covered, record_clusters
from rtsim.kernels.collision.contact_points import find_contact_points
from rtsim.kernels.collision.convex import GRAZE, approach, passes_by, record_manifold, slide_over_seam
from rtsim.kernels.collision.distance import PULL, clearance, find_approach, impose_normal, in_world, support
from rtsim.kernels.collision.mesh_search import add_bounding_plane, next_triangle, start_search
from rtsim.kernels.collision.records import FAST, NONE, Collider, Face, Shape
from rtsim.kernels.world import BroadPhasePair, World

ROCKING = 0.02  # rad; the turn in a tick that is allowed for beyond the free motion, and the least crease
ON_EDGE = 1e-7  # m
SHALLOW = 2e-3  # m; the overlap of a soft contact
SIDEWAYS = 0.85  # the cosine between a contact's normal and a triangle's, below which it meets the rim


@inline
def _is_over(c: Collider, convex: Shape, face: Face, point: Vec3) -> bool:
    corners = c.corners[face.first_corner : face.end_corner]
    start = convex.vertices[corners[len(corners) - 1]].position
    for corner in corners:
        end = convex.vertices[corner].position
        if dot(cross(end - start, point - start), face.normal) < 0.0:
            return False
        start = end
    return True


@kernel
def _faces_a_plane(c: Collider, concave: Shape, convex: Shape, margin: float) -> bool:
    """Whether the mesh nears only the inside of one face, as a foot nears a stair. Then its hull will do."""
    if len(convex.faces) == 0:
        return False
    middle = apply3_transposed(convex.rotation, concave.middle - convex.position)
    face = convex.faces[0]
    for other in convex.faces:
        if dot(other.normal, middle) - other.offset > dot(face.normal, middle) - face.offset:
            face = other
    rotation = product3(transposed3(convex.rotation), concave.rotation)
    origin, is_near = apply3_transposed(convex.rotation, concave.position - convex.position), False
    for vertex in concave.vertices:
        point = origin + apply3(rotation, vertex.position)
        height = dot(face.normal, point) - face.offset
        if height < margin:
            if height < -PULL or not _is_over(c, convex, face, point):
                return False
            is_near = True
    return is_near


@inline
def _is_hidden(c: Collider, index: int, point: Vec3, outward: Vec3, side: Vec3) -> bool:
    """Whether the point is on an edge inside the surface: one from which the next triangle rises nearer."""
    triangle, mesh = c.triangle, c.meshes[c.search.mesh]
    point = apply3_transposed(triangle.rotation, point - triangle.position)
    outward, side = apply3_transposed(triangle.rotation, outward), apply3_transposed(triangle.rotation, side)
    for k in range(3):
        start, wing = triangle.vertices[k].position, mesh.triangles[index, 3 + k]
        along = triangle.vertices[(k + 1) % 3].position - start
        along = along * (1.0 / norm(along))
        if wing != NONE and norm(cross(along, point - start)) < ON_EDGE:
            beyond = mesh.vertices[wing].position - point
            crease = ROCKING * norm(cross(along, beyond))
            if dot(outward, beyond) > crease > dot(side, beyond):  # in a groove, both sides count
                return True
    return False


@inline
def _approach_triangle(w: World, pair: BroadPhasePair, a: Shape, b: Shape, normal: Vec3, gap: float) -> bool:
    """Starts from the triangle's normal and its gap, or from a normal of the last tick if that is better."""
    c, t, trusted = w.collider, w.bodies[pair.body].last_manifold, False
    while t != NONE and gap < -PULL:
        old = c.old_manifolds[t]
        if old.other == pair.other and dot(old.force, old.force) > 0.0:
            apart = clearance(a, b, old.frame[2])
            if apart > gap:
                normal, gap, trusted = old.frame[2], apart, apart > -SHALLOW
        t = old.next_of_body
    return find_approach(c, a, b, normal, trusted, pair.margin)


@kernel
def _collide_triangle(
    w: World, pair: BroadPhasePair, convex: Shape, sign: float, index: int, key: int
) -> None:
    """The sign is 1 if the convex shape is the pair's first, so that normals point toward it; else -1."""
    c, found, triangle = w.collider, w.collider.approach, w.collider.triangle
    a, b = (convex, triangle) if sign > 0.0 else (triangle, convex)
    normal = apply3(triangle.rotation, triangle.faces[0].normal)
    front, back = clearance(a, b, normal), clearance(a, b, -normal)
    normal, height = normal if front > back else -normal, max(front, back) - convex.rounding
    if height > pair.margin:
        add_bounding_plane(c, convex, normal * -sign, triangle.middle, math.inf)
        return
    if not _approach_triangle(w, pair, a, b, normal, max(front, back)):
        add_bounding_plane(c, convex, found.normal * -sign, triangle.middle, math.inf)
        return
    if passes_by(c, pair, a, b):
        return
    # A rim that it passes at a distance, as a peg passes that of its hole, is no floor.
    reaches = found.gap + min(dot(pair.motion, found.normal), 0.0) < GRAZE
    if reaches and dot(found.normal, normal) < SIDEWAYS and abs(height) < GRAZE:
        impose_normal(found, a, b, normal)  # it slides along the triangle's plane
    elif _is_hidden(c, index, found.on_b if sign > 0.0 else found.on_a, found.normal * sign, normal * sign):
        if found.gap < 0.0 and height > found.gap - SHALLOW:
            impose_normal(found, a, b, normal)
        elif found.gap < 0.0 or pair.margin < FAST:
            return
    slide_over_seam(w, pair, a, b)
    count = find_contact_points(c, a, b, pair.margin)
    cluster = add_to_cluster(c, c.found_points[:count], found.normal, key + index) if count else NONE
    if cluster != NONE:
        nearest, toward_mesh = c.cluster_points[cluster, 0], found.normal * -sign
        c.clusters[cluster].toward_mesh = toward_mesh
        c.clusters[cluster].offset = dot(support(convex, toward_mesh), toward_mesh) + convex.rounding
        add_bounding_plane(c, convex, toward_mesh, nearest.position, max(nearest.gap, 0.0) + GRAZE)


@inline
def _corners(triangle: Shape) -> tuple[Vec3, Vec3, Vec3]:
    first, second, third = triangle.vertices[0], triangle.vertices[1], triangle.vertices[2]
    return (
        in_world(triangle, first.position),
        in_world(triangle, second.position),
        in_world(triangle, third.position),
    )


def collide_mesh(w: World) -> None:
    """The pair's two shapes, of which one or both are concave. Of two, the smaller counts as its hull."""
    c, pair = w.collider, w.pair
    a, b, key = w.shapes[pair.shape], w.shapes[pair.other_shape], pair.key
    is_first_convex = a.mesh == NONE or (b.mesh != NONE and a.reach <= b.reach)
    convex, concave = (a, b) if is_first_convex else (b, a)
    if _faces_a_plane(c, concave, convex, pair.margin):
        if approach(w, pair, a, b, key):
            record_manifold(w, pair, a, b, key)
        return
    spin = w.bodies[pair.body].next_twist.angular - w.bodies[pair.other].next_twist.angular
    start_search(c, concave, convex, pair.margin, ROCKING + 2.0 * w.dt * norm(spin))
    c.cluster_count, index = 0, next_triangle(c)
    while index != NONE:
        if not is_covered(c, _corners(c.triangle)):
            _collide_triangle(w, pair, convex, 1.0 if is_first_convex else -1.0, index, key)
        index = next_triangle(c)
    record_clusters(w, pair, a, b)
