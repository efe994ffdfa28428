"""The true surface of a concave mesh: how it differs from its hull, and a tree to search it by."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, QhullError
from trimesh.grouping import unique_rows

from rtsim.base.arrays import Array
from rtsim.importers.mesh.hulls import CHUNK, largest_faces

SHALLOW = 5e-5  # m; a dent this shallow is left out
MIN_COVER = 0.6  # the share of a face of the hull that the mesh must fill, or that face is hollow
TRIANGLES_PER_LEAF = 4

Indices = NDArray[np.int64]


def welded(vertices: Array, triangles: Indices) -> tuple[Array, Indices]:
    """With each vertex once, and no triangle that has collapsed."""
    kept, index = unique_rows(vertices, digits=9)  # type: ignore[no-untyped-call]
    vertices, triangles = vertices[kept], index[triangles]
    return vertices, triangles[_areas(vertices[triangles]) > 1e-18]


def _areas(corners: Array) -> Array:
    doubled = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return np.asarray(np.linalg.norm(doubled, axis=1) / 2)


def _edges(triangles: Indices) -> Indices:
    """A number for each edge, which runs from a corner to the next. It is the same from either side."""
    start, end = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    return np.asarray(np.minimum(start, end) * (triangles.max() + 1) + np.maximum(start, end))


def is_concave(vertices: Array, triangles: Indices, hull_points: Array) -> bool:
    """Whether it has a dent, a hole or an opening."""
    if not len(triangles):
        return False
    if (np.unique(_edges(triangles), return_counts=True)[1] % 2).any():
        return True
    try:
        planes = ConvexHull(hull_points).equations
    except QhullError:  # it is flat
        return True
    centers = vertices[triangles].mean(axis=1)
    return any(
        (centers[start : start + CHUNK] @ planes[:, :3].T + planes[:, 3]).max(axis=1).min() < -SHALLOW
        for start in range(0, len(centers), CHUNK)
    )


def hollow_faces(vertices: Array, triangles: Indices, hull_points: Array) -> Array:
    """The normals of the hull's large faces where the mesh has only a rim or legs."""
    try:
        hull = ConvexHull(hull_points)
    except QhullError:
        return np.zeros((0, 3))
    normals = []
    for members, area in largest_faces(hull_points, hull):
        plane = hull.equations[members[0]]
        is_in_plane = np.abs(vertices @ plane[:3] + plane[3]) < SHALLOW
        if _areas(vertices[triangles[is_in_plane[triangles].all(axis=1)]]).sum() < MIN_COVER * area:
            normals.append(plane[:3])
    return np.reshape(normals, (-1, 3))


def _wings(triangles: Indices) -> Indices:
    """Across each edge, the far corner of the one triangle on its other side; or -1."""
    edges, opposite = _edges(triangles), np.roll(triangles, 1, axis=1).ravel()
    order = np.argsort(edges, kind="stable")
    _, starts, counts = np.unique(edges[order], return_index=True, return_counts=True)
    one, other = order[starts[counts == 2]], order[starts[counts == 2] + 1]
    wings = np.full(len(edges), -1)
    wings[one], wings[other] = opposite[other], opposite[one]
    return wings.reshape(-1, 3)


def bounding_volumes(vertices: Array, triangles: Indices) -> list[Array]:
    """A complete binary tree of boxes, each split at the median of its longest side.

    Returns the triangles in the order of the leaves, as three corners and three wings each; and the boxes'
    least and greatest corners. Box 1 is the root, and box i holds the boxes 2 i and 2 i + 1. Of n leaves and
    t triangles, leaf k has those from k t // n on.
    """
    count = len(triangles)
    depth = max(math.ceil(math.log2(count / TRIANGLES_PER_LEAF)), 0)
    centers, order = vertices[triangles].mean(axis=1), np.arange(count)
    for level in range(depth):
        bounds = np.arange((1 << level) + 1) * count >> level
        box, placed = np.repeat(np.arange(1 << level), np.diff(bounds)), centers[order]
        low = np.minimum.reduceat(placed, bounds[:-1])
        sides = np.maximum.reduceat(placed, bounds[:-1]) - low
        axis = sides.argmax(axis=1)[box]
        along = (placed[np.arange(count), axis] - low[box, axis]) / (2 * sides[box, axis] + 1e-30)
        order = order[np.argsort(box + along, kind="stable")]
    triangles, starts = triangles[order], np.arange(1 << depth) * count >> depth
    corners = vertices[triangles]
    lows = [np.minimum.reduceat(corners.min(axis=1), starts)]
    highs = [np.maximum.reduceat(corners.max(axis=1), starts)]
    for _ in range(depth):
        lows.insert(0, lows[0].reshape(-1, 2, 3).min(axis=1))
        highs.insert(0, highs[0].reshape(-1, 2, 3).max(axis=1))
    return [
        np.hstack([triangles, _wings(triangles)]),
        np.vstack([lows[0], *lows]),
        np.vstack([highs[0], *highs]),
    ]
