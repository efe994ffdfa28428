"""The triangles of a concave mesh that a convex shape may touch, nearest first.

All is in the mesh's own frame. A box of the mesh's tree is passed over if it is far from the convex shape's
bounding box, or well behind one of the planes that are known to bound that shape.

The work is bounded: after each FULL_DETAIL leaves, the search sees the mesh half as finely, by opening only
the nearer half of the boxes on one more of the tree's lowest levels.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, cross, dot
from rtsim.kernels.algebra import absolute, apply3, apply3_transposed, norm, product3, transposed3, zero3
from rtsim.kernels.collision.distance import in_world, support
from rtsim.kernels.collision.records import NONE, BoundingBox, Collider, MeshSearch, Shape

SAME_NORMAL = 0.999  # cosine
FULL_DETAIL = 512  # leaves


@kernel
def start_search(c: Collider, concave: Shape, convex: Shape, margin: float, slope: float) -> None:
    """The slope is the angle by which the two may turn against each other."""
    search, triangle, mesh = c.search, c.triangle, c.meshes[concave.mesh]
    triangle.rotation, triangle.position = (
        product3(concave.rotation, mesh.rotation),
        in_world(concave, mesh.position),
    )
    search.mesh, search.margin, search.slope = concave.mesh, margin, slope
    search.axes = product3(transposed3(triangle.rotation), convex.rotation)
    search.center = apply3_transposed(triangle.rotation, convex.middle - triangle.position)
    search.extent = convex.extent
    search.plane_count = search.opened = search.next_triangle = search.end_triangle = 0
    search.stack[0], search.depth = 1, int(_box_distance(search, mesh.boxes[1]) < margin)
    far = search.planes[0]
    far.normal, far.offset, far.point, far.gap = zero3(), 0.0, zero3(), math.inf


@inline
def _greatest(v: Vec3) -> float:
    return max(v.x, v.y, v.z)


@kernel
def _box_distance(search: MeshSearch, box: BoundingBox) -> float:
    """At most the true one: the widest gap along the axes of either box."""
    apart, (x, y, z) = box.center - search.center, search.axes
    spread = absolute(x), absolute(y), absolute(z)
    along_mesh = absolute(apart) - box.extent - apply3(spread, search.extent)
    along_shape = absolute(apply3_transposed(search.axes, apart)) - search.extent
    return max(_greatest(along_mesh), _greatest(along_shape - apply3_transposed(spread, box.extent)))


@kernel
def add_bounding_plane(c: Collider, convex: Shape, toward_mesh: Vec3, point: Vec3, gap: float) -> None:
    """With a contact at `point`, whatever is further from the plane cannot touch first, unless they turn.

    An infinite gap stands for no contact. Only the latest such plane is kept, as the likeliest to help.
    """
    search, triangle, slot = c.search, c.triangle, 0
    normal = apply3_transposed(triangle.rotation, toward_mesh)
    if gap < math.inf:
        slot = search.plane_count + 1
        for k in range(search.plane_count, 0, -1):
            if dot(search.planes[k].normal, normal) > SAME_NORMAL and search.planes[k].gap >= gap:
                slot = k
        if slot == len(search.planes):
            return
        search.plane_count = max(search.plane_count, slot)
    plane = search.planes[slot]
    plane.normal, plane.gap = normal, gap
    plane.offset = dot(support(convex, toward_mesh) - triangle.position, toward_mesh) + convex.rounding
    plane.point = apply3_transposed(triangle.rotation, point - triangle.position)


@inline
def _is_box_shielded(search: MeshSearch, box: BoundingBox) -> bool:
    for plane in search.planes[: search.plane_count + 1]:
        distance = dot(plane.normal, box.center) - dot(absolute(plane.normal), box.extent) - plane.offset
        reach = norm(absolute(box.center - plane.point) + box.extent)
        if distance > min(search.margin, plane.gap + search.slope * reach):
            return True
    return False


@inline
def _is_triangle_shielded(search: MeshSearch, corners: tuple[Vec3, Vec3, Vec3]) -> bool:
    for plane in search.planes[: search.plane_count + 1]:
        shielded = True
        for corner in corners:
            limit = min(search.margin, plane.gap + search.slope * norm(corner - plane.point))
            shielded &= dot(plane.normal, corner) - plane.offset > limit
        if shielded:
            return True
    return False


@inline
def _shape_triangle(triangle: Shape, corners: tuple[Vec3, Vec3, Vec3]) -> None:
    normal = cross(corners[1] - corners[0], corners[2] - corners[0])
    normal = normal * (1.0 / norm(normal))
    for k in range(3):
        triangle.vertices[k].position = corners[k]
    front, back, offset = triangle.faces[0], triangle.faces[1], dot(normal, corners[0])
    front.normal, front.offset, back.normal, back.offset = normal, offset, -normal, -offset
    triangle.middle = in_world(triangle, (corners[0] + corners[1] + corners[2]) * (1.0 / 3.0))


@inline
def _open_box(c: Collider, index: int) -> None:
    search, mesh = c.search, c.meshes[c.search.mesh]
    leaves = len(mesh.boxes) // 2
    if index >= leaves:
        search.opened += 1
        search.next_triangle = (index - leaves) * mesh.triangle_count // leaves
        search.end_triangle = (index - leaves + 1) * mesh.triangle_count // leaves
        return
    near = _box_distance(search, mesh.boxes[2 * index]), 2 * index
    far = _box_distance(search, mesh.boxes[2 * index + 1]), 2 * index + 1
    if far[0] < near[0]:
        near, far = far, near
    if index << (search.opened // FULL_DETAIL) >= leaves:
        far = math.inf, far[1]
    for distance, child in (far, near):
        if distance < search.margin:
            search.stack[search.depth] = child
            search.depth += 1


@kernel
def next_triangle(c: Collider) -> int:
    """Make `c.triangle` the next one, and return its index; or NONE at the end."""
    search, mesh = c.search, c.meshes[c.search.mesh]
    while search.next_triangle < search.end_triangle or search.depth > 0:
        if search.next_triangle == search.end_triangle:
            search.depth -= 1
            if not _is_box_shielded(search, mesh.boxes[search.stack[search.depth]]):
                _open_box(c, search.stack[search.depth])
            continue
        index, vertices = search.next_triangle, mesh.vertices
        search.next_triangle += 1
        row = mesh.triangles[index]
        corners = vertices[row[0]].position, vertices[row[1]].position, vertices[row[2]].position
        if not _is_triangle_shielded(search, corners):
            _shape_triangle(c.triangle, corners)
            return index
    return NONE
