"""From mesh files to convex shapes and inertias. The slow libraries are imported only if the cache fails."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.base.place import Reporter
from rtsim.base.reading import read_bytes
from rtsim.importers.mesh.cache import cached
from rtsim.importers.options import MAX_MESH_MIB
from rtsim.mechanism.tree import Hull, Inertia

Scale = tuple[float, ...]


def mesh_shapes(path: Path, scale: Scale, *, decompose: bool) -> tuple[Hull, ...]:
    """Mirroring comes last, so that a left part is the exact image of the right one."""
    size = tuple(map(abs, scale))

    def parts() -> list[Array]:
        from rtsim.importers.mesh.triangles import read_triangles

        vertices, faces = read_triangles(path)
        return _hulls(vertices * size, faces, str(path), decompose)

    return tuple(Hull(points * np.sign(scale)) for points in _once(path, ("shapes", size, decompose), parts))


def triangle_shapes(
    vertices: Array, faces: NDArray[np.int64], name: str, *, decompose: bool
) -> tuple[Hull, ...]:
    inputs = bytes([decompose]) + vertices.tobytes() + faces.tobytes()
    return tuple(map(Hull, cached(inputs, lambda: _hulls(vertices, faces, name, decompose))))


def _hulls(vertices: Array, faces: NDArray[np.int64], name: str, decompose: bool) -> list[Array]:
    from rtsim.importers.mesh.decomposition import convex_parts
    from rtsim.importers.mesh.hulls import hull_vertices

    return [
        hull_vertices(part) for part in (convex_parts(vertices, faces, name) if decompose else [vertices])
    ]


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
