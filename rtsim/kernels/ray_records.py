"""Shapes as rays see them."""

from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3
from rtsim.kernels.collision.records import Face, Mesh

POLYHEDRON, CAPSULE, CYLINDER, TERRAIN, MESH = range(5)


class Target:
    """A shape, in its body's frame. A sphere is a capsule without length."""

    kind: int
    body: int
    link: int
    center: Vec3  # of its bounding box
    extent: Vec3  # half of that box
    reach: float  # from the centre
    faces: Array[Face]  # of a polyhedron, without their corners
    axis: Vec3  # of a capsule or a cylinder
    half_length: float
    radius: float
    terrain: int
    top: float  # the terrain's greatest height
    mesh: Mesh


class Ray:
    """One that Python casts."""

    origin: Vec3
    direction: Vec3
    distance: float  # its range, until it hits
    body: int  # that it hit; NONE for the ground
    link: int
