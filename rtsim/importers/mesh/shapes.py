"""From mesh files to shapes and inertias. The slow libraries are imported only if the cache fails."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError
from rtsim.base.place import Reporter
from rtsim.base.reading import read_bytes
from rtsim.importers.mesh.cache import cached
from rtsim.importers.options import MAX_MESH_MIB, MeshMode
from rtsim.mechanism.tree import ConcaveMesh, Hull, Inertia

Scale = tuple[float, ...]

# A binary header, with no count or a count of zero; or a text with no facet.
_EMPTY_STL = re.compile(rb"(?s:(?!version https:).{80})(?:\0{4})?|\s*solid.*\s+endsolid.*\s*")


class EmptyMeshError(FileError):
    """An STL file with no triangle, as SolidWorks writes for a link that is only a frame."""


def mesh_shapes(path: Path, scale: Scale, mode: MeshMode) -> tuple[Hull, ...]:
    """Mirroring comes last, so that a left part is the exact image of the right one."""
    size = tuple(map(abs, scale))

    def arrays() -> list[Array]:
        from rtsim.importers.mesh.triangles import read_triangles

        content = read_bytes(path, MAX_MESH_MIB)
        if path.suffix.lower() == ".stl" and len(content) < 300 and _EMPTY_STL.fullmatch(content):
            raise EmptyMeshError(f"{path}: has no triangles")
        vertices, faces = read_triangles(path)
        return _arrays(vertices * size, faces, str(path), mode)

    return _shapes(_once(path, ("shapes", size, mode), arrays), mode, np.sign(scale))


def triangle_shapes(vertices: Array, faces: NDArray[np.int64], name: str, mode: MeshMode) -> tuple[Hull, ...]:
    inputs = mode.encode() + vertices.tobytes() + faces.tobytes()
    return _shapes(cached(inputs, lambda: _arrays(vertices, faces, name, mode)), mode, np.ones(3))


def _arrays(vertices: Array, faces: NDArray[np.int64], name: str, mode: MeshMode) -> list[Array]:
    """The points of each hull. A true surface that is concave follows its one hull, as three more arrays."""
    from rtsim.importers.mesh.decomposition import convex_parts
    from rtsim.importers.mesh.hulls import hull_vertices
    from rtsim.importers.mesh.surfaces import hollow_faces, is_concave, welded

    if mode == "decompose":
        return [hull_vertices(part) for part in convex_parts(vertices, faces, name)]
    hull = hull_vertices(vertices)
    if mode == "surface":
        vertices, faces = welded(vertices, faces)
        if is_concave(vertices, faces, hull):
            return [hull, vertices, faces.astype(np.int32), hollow_faces(vertices, faces, hull)]
    return [hull]


def _shapes(arrays: list[Array], mode: MeshMode, mirror: Array) -> tuple[Hull, ...]:
    if mode != "surface" or len(arrays) == 1:
        return tuple(Hull(points * mirror) for points in arrays)
    hull, vertices, triangles, hollows = arrays
    return (
        ConcaveMesh(
            hull * mirror,
            vertices=vertices * mirror,
            triangles=triangles.astype(np.int64),
            hollows=hollows * mirror,
        ),
    )


def search_tree(mesh: ConcaveMesh) -> list[Array]:
    """As `bounding_volumes` gives it."""

    def build() -> list[Array]:
        from rtsim.importers.mesh.surfaces import bounding_volumes

        return bounding_volumes(mesh.vertices, mesh.triangles)

    return cached(b"tree" + mesh.vertices.tobytes() + mesh.triangles.tobytes(), build)


def mesh_inertia(path: Path, scale: Scale, mass: float, place: Reporter) -> Inertia:
    """At uniform density."""

    def properties() -> list[Array]:
        from rtsim.importers.mesh.triangles import read_triangles, unit_inertia

        vertices, faces = read_triangles(path)
        return [np.asarray(part, np.float64) for part in unit_inertia(vertices * scale, faces)]

    center, moments, is_closed = _once(path, ("inertia", scale), properties)
    if not moments.any():
        raise place.error(f"{path} is flat, so it has no inertia; make the object fixed")
    if not is_closed:
        place.warn(f"{path} is not a closed surface, so its inertia is that of its convex hull")
    return Inertia(mass, center, mass * moments)


def _once(path: Path, question: object, compute: Callable[[], list[Array]]) -> list[Array]:
    content, suffix = read_bytes(path, MAX_MESH_MIB), path.suffix.lower()
    if suffix in (".gltf", ".glb") and b'"uri"' in content:  # its data may be in other files
        return compute()
    return cached(repr((question, suffix)).encode() + content, compute)
