"""Shapes, and the manifolds that are found between them."""

import math

from rtsim.compiler.records import Array, Grid
from rtsim.compiler.simd import Mat3, Vec3
from rtsim.kernels.roles import Scratch, State

NONE = -1
HULL, CYLINDER, TERRAIN = range(3)
GROUND_SURFACE = 0
BY_MASKS = 0  # in Collider.pairings
RIM_POINTS = 16
KEYS_PER_PAIR = 1 << 26  # of shapes: room to number the triangles of terrain or of a mesh
BAND = 1e-3  # m; points this near are in a manifold, even at rest
FAST = 4e-3  # m; with a wider margin, an impact can swing a far part of a shape in within the tick
FACE_TOLERANCE = 1e-6  # m; a vertex this near to a face's plane is one of its corners
NEARLY_FLAT = 0.2  # the sine of the tilt up to which a cylinder's cap counts as a face
# Directions in a plane, anticlockwise. They are askew, so that no side of an aligned box is square to one.
COMPASS = tuple((math.cos(0.1 + k * math.pi / 8), math.sin(0.1 + k * math.pi / 8)) for k in range(16))
CLUSTER_POINTS = 1 + len(COMPASS) + len(COMPASS) // 2
MESH_MANIFOLDS = 24  # between a concave mesh and one shape, at most


class Vertex:
    position: Vec3


class Face:
    normal: Vec3
    offset: float
    first_corner: int  # its corners run anticlockwise, seen from outside
    end_corner: int


class Shape:
    """A convex solid, or terrain. Its constants are in its body's frame.

    A hull is that of its vertices, grown by `rounding`. A cylinder's vertices are its two rims. A
    concave mesh is a hull that also has its true surface.
    """

    kind: int
    vertices: Array[Vertex]
    faces: Array[Face]
    first_feature: int  # numbers the points that can touch the ground
    rounding: float
    center: Vec3  # of its bounding box
    extent: Vec3  # half of that box
    reach: float  # from the centre
    half_axis: Vec3  # of a cylinder
    radius: float
    terrain: int
    mesh: int  # NONE unless it is concave, and may meet another shape
    hollows: Array[Vertex]  # the normals of its hull's faces at which a concave mesh has only a rim or legs
    surface: int
    link: int  # counted within its tree
    index: int

    # In the world, set only in scenes where bodies can meet
    rotation: Scratch[Mat3]
    position: Vec3
    middle: Vec3
    span: Vec3  # half of a box around `middle` that it stays in during this tick


class Terrain:
    """A grid of heights. Each cell is two triangles, and each triangle the top of a prism."""

    rotation: Mat3  # in its body's frame
    corner: Vec3
    cell_x: float
    cell_y: float
    bottom: float
    heights: Grid[float]
    steepest: Grid[float]  # for each cell, the least z of the normals around it
    cells_x: int
    cells_y: int


class BoundingBox:
    center: Vec3
    extent: Vec3  # half of it


class Mesh:
    """Triangles under a complete binary tree of boxes. Box 1 is the root; box i holds 2 i and 2 i + 1."""

    rotation: Mat3  # in its body's frame
    position: Vec3
    vertices: Array[Vertex]
    triangles: Grid[int]  # three corners; then across each edge, the next triangle's far corner or NONE
    triangle_count: int  # the leaves share them evenly, in their order
    boxes: Array[BoundingBox]


class Finish:
    """What a model's file says of a shape, or of a pair of shapes. A scene's coefficients come before it."""

    sliding: float
    twisting: float
    rolling: float
    dimensions: int
    priority: int
    file: int  # NONE unless it is from MJCF
    contype: int
    conaffinity: int
    paired: int  # its row of Collider.pairings, or NONE


class Surface:
    """Coefficients of a link, or of a pair of materials. One that is not given is infinite."""

    static: float
    kinetic: float
    twisting: float
    rolling: float
    restitution: float
    material: int
    other_material: int
    finish: Finish


class Point:
    position: Vec3  # on the other body's surface, from the origin of the manifold's own body
    gap: float
    feature: int  # NONE if it can be recognized only by its position
    link: int
    other_link: int
    static: float
    kinetic: float

    # Solved, in the manifold's frame
    mu: float
    impulse: Vec3
    velocity: Vec3  # along the normal alone if it sticks
    anchor: Vec3


class Witness:
    """The nearest points of two shapes, each in its own frame, and their normal in the second's."""

    on_a: Vec3
    on_b: Vec3
    normal: Vec3  # zero if there is none


class Manifold:
    """The near-touching points of one pair of bodies that have a common normal and plane."""

    body: int
    other: int  # NONE for the ground
    key: int  # of the shapes that began it
    frame: Mat3  # z is the normal, which pushes `body` away from `other`
    first_point: int
    end_point: int
    total: Vec3  # of its points' positions
    min_gap: float
    max_gap: float
    witness: Witness  # of the shapes that began it
    pieces: int  # with more than one, the space between its points does not touch
    restitution: float
    twisting: float
    rolling: float

    next_of_body: int  # lists through the manifolds
    next_of_tree: int
    next_of_other_tree: int

    # Solved
    origin: Vec3  # the body's, in the world, before it moved on
    center: Vec3  # from the body's origin
    force: Vec3  # the sum of its impulses, in world axes
    came_together: bool  # its bodies were apart, and were not placed in contact
    is_steady: bool  # its force has hardly changed since the last tick
    placed_gap: float  # its least gap when it began
    twisting_impulse: Vec3  # in its frame
    rolling_impulse: Vec3
    unfelt_torque: float  # about the normal: the part of its points' impulses that the bodies did not feel


class Corner:
    """A vertex of the simplex of a distance query: a point of each shape."""

    on_a: Vec3
    on_b: Vec3
    difference: Vec3


class Approach:
    """How two shapes face each other."""

    normal: Vec3  # from the second to the first
    gap: float
    on_a: Vec3  # the nearest points, without the shapes' rounding
    on_b: Vec3
    is_nearest: bool  # false if the normal was imposed, so that these points need not be opposite


class Interval:
    """A body's extent along the axis of the broad phase."""

    body: Scratch[int]  # each is there once, in any order
    low: float
    high: float


class BoundingPlane:
    """A convex shape lies behind it. Its contact with a mesh is at `point`, across `gap`."""

    normal: Vec3
    offset: float
    point: Vec3
    gap: float


class MeshSearch:
    """A walk through a mesh's boxes, toward a convex shape."""

    mesh: int
    margin: float
    slope: float
    axes: Mat3  # of the convex shape's bounding box
    center: Vec3
    extent: Vec3
    planes: Array[BoundingPlane]  # the first has no contact, and is not counted
    plane_count: int
    stack: Array[int]  # the boxes that are still to be opened
    depth: int
    opened: int  # leaves, so far
    next_triangle: int  # of the open leaf
    end_triangle: int


class Cluster:
    """The points at which a shape nears a mesh along one normal."""

    frame: Mat3  # of its first point
    origin: Vec3
    normal: Vec3  # of its nearest
    key: int
    toward_mesh: Vec3  # a plane that the convex shape lies behind
    offset: float
    center: Vec3
    radius: float
    is_pending: bool
    is_recorded: bool


class ClusterPoint:
    position: Vec3
    gap: float
    lead: float  # how early it touches under its tilt


class Collider:
    has_ground: bool
    surfaces: Array[Surface]
    material_pairs: Array[Surface]
    pairings: Grid[int]  # BY_MASKS, NONE if the two never collide, or an index into `pair_finishes`
    pair_finishes: Array[Finish]
    corners: Array[int]  # of all faces, each an index into its shape's vertices
    terrains: Array[Terrain]
    meshes: Array[Mesh]
    excluded: Array[bool]  # for each tree with self-collision, a square of its links
    is_probing: bool  # links that overlap are to be excluded, not pushed apart

    manifold_store: State[Grid[Manifold]]  # even and odd ticks take turns in the two rows
    point_store: State[Grid[Point]]

    manifolds: Array[Manifold]
    points: Array[Point]
    old_manifolds: Array[Manifold]
    old_points: Array[Point]
    manifold_count: State[int]
    point_count: State[int]
    overflowed: int  # the body for which there was no room, or NONE

    intervals: Array[Interval]
    prism: Shape
    simplex: Array[Corner]
    approach: Approach
    outlines: Grid[Vertex]
    found_points: Array[Point]
    triangle: Shape
    search: MeshSearch
    clusters: Array[Cluster]
    cluster_points: Grid[ClusterPoint]
    cluster_count: int
    footprint: Array[Vertex]
