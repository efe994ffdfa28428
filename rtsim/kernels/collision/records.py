"""Shapes, and the manifolds that are found between them."""

from rtsim.kernels.records import Array, Grid
from rtsim.kernels.simd import Mat3, Vec3

NONE = -1
HULL, CYLINDER, TERRAIN = range(3)
GROUND_SURFACE = 0
RIM_POINTS = 16
BAND = 1e-3  # m; points this near are in a manifold, even at rest
FAST = 4e-3  # m; with a wider margin, an impact can swing a far part of a shape in within the tick
FACE_TOLERANCE = 1e-6  # m; a vertex this near to a face's plane is one of its corners
NEARLY_FLAT = 0.2  # the sine of the tilt up to which a cylinder's cap counts as a face


class Vertex:
    position: Vec3


class Face:
    normal: Vec3
    offset: float
    first_corner: int  # its corners run anticlockwise, seen from outside
    end_corner: int


class Shape:
    """A convex solid, or terrain. Its constants are in its body's frame.

    A hull is that of its vertices, grown by `rounding`. A cylinder's vertices are its two rims.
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
    surface: int
    link: int  # counted within its tree
    index: int

    # In the world, set only in scenes where bodies can meet
    rotation: Mat3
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


class Surface:
    """Coefficients of a link, or of a pair of materials. One that is not given is infinite."""

    static: float
    kinetic: float
    twisting: float
    rolling: float
    restitution: float
    material: int
    other_material: int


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
    restitution: float
    twisting: float
    rolling: float

    next_of_body: int  # lists through the manifolds
    next_of_tree: int
    next_of_other_tree: int

    # Solved
    center: Vec3  # from the body's origin
    force: Vec3  # the sum of its impulses, in world axes
    twisting_impulse: Vec3  # in its frame
    rolling_impulse: Vec3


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

    body: int
    low: float
    high: float


class Collider:
    has_ground: bool
    surfaces: Array[Surface]
    material_pairs: Array[Surface]
    corners: Array[int]  # of all faces, each an index into its shape's vertices
    terrains: Array[Terrain]
    excluded: Array[bool]  # for each tree with self-collision, a square of its links
    is_probing: bool  # links that overlap are to be excluded, not pushed apart

    manifold_store: Grid[Manifold]  # even and odd ticks take turns in the two rows
    point_store: Grid[Point]

    manifolds: Array[Manifold]
    points: Array[Point]
    old_manifolds: Array[Manifold]
    old_points: Array[Point]
    manifold_count: int
    point_count: int
    overflowed: int  # the body for which there was no room, or NONE

    intervals: Array[Interval]
    prism: Shape
    simplex: Array[Corner]
    approach: Approach
    outlines: Grid[Vertex]
    found_points: Array[Point]
