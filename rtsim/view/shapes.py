"""From collision shapes to triangles. Boxes, spheres and cylinders are one mesh each, stretched."""

import functools
import hashlib
import itertools
from dataclasses import dataclass, field, replace

import numpy as np
import trimesh
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, QhullError

from rtsim.base.arrays import Array
from rtsim.mechanism.transforms import Transform
from rtsim.mechanism.tree import ConcaveMesh, Cylinder, Geometry, HeightField, Hull

Colour = tuple[float, ...]  # red, green and blue, from 0 to 1

MAX_HEIGHTS_ALONG = 512
_CREASE = np.radians(35)
_THIN = 0.002  # m, half the thickness that a flat shape is drawn with
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True)
class Part:
    """A mesh placed in a link. Parts whose `mesh` is the same object are drawn in one call."""

    mesh: trimesh.Trimesh
    frame: Transform = field(default_factory=Transform)  # in its link
    scale: tuple[float, ...] = (1.0, 1.0, 1.0)
    colour: Colour | None = None

    def moved(self, frame: Transform) -> "Part":
        return replace(self, frame=frame @ self.frame)

    @property
    def is_textured(self) -> bool:
        return self.mesh.visual is not None and self.mesh.visual.defined

    def points(self) -> Array:
        return self.frame.place(self.mesh.vertices * self.scale)


def creased(vertices: Array, faces: NDArray[np.int64]) -> trimesh.Trimesh:
    """A mesh with its vertices split along sharp edges, since the browser smooths across shared ones."""
    mesh = trimesh.Trimesh(vertices, faces)
    pairs = mesh.face_adjacency[mesh.face_adjacency_angles < _CREASE]
    count = len(mesh.faces)
    graph = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    patch = connected_components(graph, directed=False)[1]
    corners, faces = np.unique(mesh.faces * count + patch[:, None], return_inverse=True)
    return trimesh.Trimesh(mesh.vertices[corners // count], faces.reshape(-1, 3), process=False)


def _convex(points: Array) -> trimesh.Trimesh:
    hull = ConvexHull(points)
    first, second, third = points[hull.simplices.T]
    inward = (np.cross(second - first, third - first) * hull.equations[:, :3]).sum(axis=1) < 0
    return creased(points, np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices))


@functools.cache
def unit_sphere() -> trimesh.Trimesh:
    sphere = trimesh.creation.icosphere(3)
    return trimesh.Trimesh(sphere.vertices, sphere.faces)


@functools.cache
def _unit_box() -> trimesh.Trimesh:
    return _convex(_CORNERS)


@functools.cache
def _unit_cylinder() -> trimesh.Trimesh:
    cylinder = trimesh.creation.cylinder(1.0, 1.0, sections=32)
    return creased(cylinder.vertices, cylinder.faces)


def _as_box(hull: Hull) -> Part | None:
    if len(hull.points) != len(_CORNERS) or hull.radius:
        return None
    edges, middle = hull.points[[4, 2, 1]] - hull.points[0], hull.points.mean(axis=0)
    sides = np.linalg.norm(edges, axis=1)
    if not sides.all() or np.abs(_CORNERS @ edges + middle - hull.points).max() > 1e-9:
        return None
    axes = edges.T / sides
    if np.abs(axes.T @ axes - np.eye(3)).max() > 1e-9:
        return None
    return Part(_unit_box(), Transform(axes * np.linalg.det(axes), middle), tuple(sides))


def _grown(points: Array, radius: float) -> trimesh.Trimesh:
    ball = unit_sphere().vertices if len(points) <= 2 else np.vstack([np.eye(3), -np.eye(3)])
    return _convex((points[:, None] + radius * ball).reshape(-1, 3))


def _hull(hull: Hull) -> trimesh.Trimesh:
    try:
        return _grown(hull.points, hull.radius) if hull.radius else _convex(hull.points)
    except QhullError:  # it is flat, as a sole is
        return _grown(hull.points, _THIN * max(1.0, np.ptp(hull.points, axis=0).max()))


def _terrain(terrain: HeightField) -> trimesh.Trimesh:
    """Each cell is cut as the physics cuts it, and each triangle has its own shade."""
    kept = [
        np.linspace(0, count - 1, min(count, MAX_HEIGHTS_ALONG)).round().astype(int)
        for count in terrain.heights.shape
    ]
    along = [(index / index[-1] - 0.5) * size for index, size in zip(kept, terrain.size, strict=True)]
    grid = np.dstack([*np.meshgrid(*along, indexing="ij"), terrain.heights[np.ix_(*kept)]])
    low, high = grid[:-1, :-1], grid[1:, 1:]
    vertices = np.stack([low, grid[1:, :-1], high, low, high, grid[:-1, 1:]], axis=2).reshape(-1, 3)
    return trimesh.Trimesh(vertices, np.arange(len(vertices)).reshape(-1, 3), process=False)


class ShapeMeshes:
    """Makes the parts of collision shapes, and gives equal shapes the same mesh."""

    def __init__(self) -> None:
        self._hulls: dict[tuple[bytes, float], trimesh.Trimesh] = {}

    def part(self, shape: Geometry) -> Part:
        if isinstance(shape, Cylinder):
            return Part(_unit_cylinder(), shape.frame, (shape.radius, shape.radius, shape.length))
        if isinstance(shape, HeightField):
            return Part(_terrain(shape), shape.frame)
        if isinstance(shape, ConcaveMesh):
            key = hashlib.sha256(shape.vertices.tobytes() + shape.triangles.tobytes()).digest(), 0.0
            if key not in self._hulls:
                self._hulls[key] = creased(shape.vertices, shape.triangles)
            return Part(self._hulls[key], shape.frame)
        if len(shape.points) == 1:
            return Part(unit_sphere(), Transform(position=shape.points[0]), (shape.radius,) * 3)
        if box := _as_box(shape):
            return box
        key = hashlib.sha256(shape.points.tobytes()).digest(), shape.radius
        if key not in self._hulls:
            self._hulls[key] = _hull(shape)
        return Part(self._hulls[key])
