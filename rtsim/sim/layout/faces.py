"""The flat faces of a convex hull."""

import functools

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.kernels.collision.records import FACE_TOLERANCE
from rtsim.mechanism.transforms import rotation_with_z_along

Corners = NDArray[np.intp]
Polyhedron = tuple[Array, list[tuple[Array, Corners]]]  # vertices; each face's normal and corners


def polyhedron(points: Array) -> Polyhedron:
    """A flat set has two faces. A straight one has none, and keeps only its ends."""
    return _polyhedron(np.asarray(points, np.float64).tobytes())


@functools.lru_cache(maxsize=64)
def _polyhedron(data: bytes) -> Polyhedron:
    points = np.frombuffer(data).reshape(-1, 3)
    centered = points - points.mean(axis=0)
    axes = np.linalg.eigh(centered.T @ centered).eigenvectors.T[::-1]
    along = centered @ axes.T
    dimensions = int((np.ptp(along, axis=0) > FACE_TOLERANCE).sum())
    if dimensions == 0:
        return points[:1], []
    if dimensions == 1:
        return points[[along[:, 0].argmin(), along[:, 0].argmax()]], []
    if dimensions == 2:
        corners = _outline(points, axes[2])
        return points, [(axes[2], corners), (-axes[2], corners[::-1])]
    return points, _faces(points)


def _outline(points: Array, normal: Array) -> Corners:
    """Anticlockwise around the normal."""
    from scipy.spatial import ConvexHull

    return ConvexHull(points @ rotation_with_z_along(normal)[:, :2]).vertices.astype(np.intp)


def _faces(points: Array) -> list[tuple[Array, Corners]]:
    """The hull's triangles, with those of one plane joined. The largest lead, as their planes are surest."""
    from scipy.spatial import ConvexHull

    hull = ConvexHull(points)
    a, b, c = points[hull.simplices].transpose(1, 0, 2)
    doubled_areas = np.cross(b - a, c - a)
    pending, faces = np.linalg.norm(doubled_areas, axis=1) > 1e-16, []
    for index in np.argsort(-np.linalg.norm(doubled_areas, axis=1)):
        if not pending[index]:
            continue
        normal = hull.equations[index, :3]
        in_plane = points @ normal + hull.equations[index, 3] > -FACE_TOLERANCE
        pending &= ~in_plane[hull.simplices].all(axis=1)
        corners = np.flatnonzero(in_plane)
        if len(corners) > 3:
            corners = corners[_outline(points[corners], normal)]
        else:
            corners = hull.simplices[index][:: 1 if doubled_areas[index] @ normal > 0 else -1]
        faces.append((normal, corners))
    return faces
