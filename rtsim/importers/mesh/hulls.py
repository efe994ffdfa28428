"""Convex hulls small enough to be scanned on every tick."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, QhullError

from rtsim.base.arrays import Array

MAX_VERTICES = 256
CLOSE_ENOUGH = 2e-4  # of the hull's size
FLAT = 1e-7  # of the hull's size: the resolution of a mesh file's 32-bit numbers
KEPT_FACES = 6
CORNERS = 12  # of each kept face
CHUNK = 4096

Indices = NDArray[np.intp]


def hull_vertices(points: Array) -> Array:
    """At most MAX_VERTICES of the points: the whole hull if it fits, else the best that lies inside it."""
    centered = points - points.mean(axis=0)
    local = centered @ np.linalg.eigh(centered.T @ centered)[1][:, ::-1]
    extents = np.ptp(local, axis=0)
    if extents.max() == 0:
        return points[:1]
    local = local[:, extents > FLAT * extents.max()] / extents.max()
    if local.shape[1] == 1:
        return points[[local.argmin(), local.argmax()]]
    hull = _hull(local)
    kept = hull.vertices if len(hull.vertices) <= MAX_VERTICES else _reduced(local, hull)
    return points[np.sort(kept)]


def volume_of_hull(points: Array) -> float:
    try:
        return float(ConvexHull(points).volume)
    except QhullError:
        return 0.0


def _hull(points: Array) -> ConvexHull:
    try:
        return ConvexHull(points)
    except QhullError:  # nearly degenerate: have it jiggle the points
        return ConvexHull(points, qhull_options="QJ")


def _reduced(points: Array, hull: ConvexHull) -> Indices:
    """Grows a hull from the corners of the largest faces, by the vertices that stick out most."""
    outside = hull.vertices.astype(np.intp)
    seeds = [outside[_simplex(points[outside])]]
    if points.shape[1] == 3:
        seeds += _corners_of_largest_faces(points, hull)
    kept = np.unique(np.concatenate(seeds))
    while len(kept) < MAX_VERTICES:
        faces, heights = _highest_above(_hull(points[kept]).equations, points[outside])
        order = np.argsort(-heights, kind="stable")[: np.count_nonzero(heights > CLOSE_ENOUGH)]
        if not len(order):
            break
        outside, faces, heights = outside[order], faces[order], heights[order]
        tips = np.sort(np.unique(faces, return_index=True)[1])
        room = min(MAX_VERTICES - len(kept), 1 + len(kept) // 8)
        grown = np.union1d(
            kept, _spread(points, outside[tips[heights[tips] > 0.7 * heights[0]]], kept)[:room]
        )
        if len(grown) == len(kept):
            break
        kept = grown
    return kept


def _spread(points: Array, tips: Indices, kept: Indices) -> Indices:
    """Neighbouring faces often have their tips side by side, and one of those is enough."""
    chosen: list[int] = []
    for tip in tips:
        gap = np.linalg.norm(points[kept] - points[tip], axis=1).min()
        if not chosen or np.linalg.norm(points[chosen] - points[tip], axis=1).min() >= gap:
            chosen.append(tip)
    return np.array(chosen)


def _simplex(points: Array) -> list[int]:
    corners = [int(points[:, 0].argmin())]
    rest = points - points[corners[0]]
    for _ in range(points.shape[1]):
        corners.append(int(np.linalg.norm(rest, axis=1).argmax()))
        direction = rest[corners[-1]] / np.linalg.norm(rest[corners[-1]])
        rest = rest - np.outer(rest @ direction, direction)
    return corners


def _highest_above(planes: Array, points: Array) -> tuple[Indices, Array]:
    faces, heights = [], []
    for start in range(0, len(points), CHUNK):
        above = points[start : start + CHUNK] @ planes[:, :-1].T + planes[:, -1]
        faces.append(above.argmax(axis=1))
        heights.append(above.max(axis=1))
    return np.concatenate(faces), np.concatenate(heights)


def largest_faces(points: Array, hull: ConvexHull) -> list[tuple[Indices, float]]:
    """Of each large flat face, which of the hull's triangles make it, and its area."""
    a, b, c = points[hull.simplices].transpose(1, 0, 2)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    face_of = np.unique(hull.equations.round(4) + 0.0, axis=0, return_inverse=True)[1].ravel()
    face_areas = np.bincount(face_of, areas)
    return [
        (np.flatnonzero(face_of == face), face_areas[face])
        for face in np.argsort(-face_areas, kind="stable")[:KEPT_FACES]
        if face_areas[face] > 0.02 * hull.area
    ]


def _corners_of_largest_faces(points: Array, hull: ConvexHull) -> list[Indices]:
    """A sole must stay flat and whole, even where cutting it would be a small error."""
    angles = np.arange(CORNERS) * 2 * np.pi / CORNERS
    corners = []
    for triangles, _ in largest_faces(points, hull):
        members = np.unique(hull.simplices[triangles])
        flat = np.linalg.svd(points[members] - points[members].mean(axis=0), full_matrices=False)[0][:, :2]
        corners.append(members[(flat @ np.array([np.cos(angles), np.sin(angles)])).argmax(axis=0)])
    return corners
