"""The scene's shapes as rays see them. They are laid out only if something casts a ray."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.compiler.records import Table, table
from rtsim.kernels import ray_records as k
from rtsim.kernels.collision.records import Face, Shape
from rtsim.kernels.world import Body
from rtsim.mechanism.tree import ConcaveMesh, Cylinder, Geometry, HeightField
from rtsim.sim.layout.builder import Builder
from rtsim.sim.layout.faces import polyhedron
from rtsim.sim.layout.shapes import Shapes


def _normals(points: Array) -> Array:
    """Of the planes that bound a hull. A flat one also needs those through its edges."""
    vertices, faces = polyhedron(points)
    normals = np.array([normal for normal, _ in faces]).reshape(-1, 3)
    if len(faces) == 2:
        outline = vertices[faces[0][1]]
        sides = np.cross(np.roll(outline, -1, axis=0) - outline, normals[0])
        normals = np.vstack([normals, sides / np.linalg.norm(sides, axis=1, keepdims=True)])
    return normals


class Targets:
    def __init__(self, builder: Builder, shapes: Shapes) -> None:
        self._builder, self._shapes = builder, shapes
        self._of_body = functools.cache(self._lay_out)

    def table(self, is_seen: Callable[[int, int], bool]) -> Table:
        """The shapes of each body for which `is_seen(tree, body)` holds."""
        seen = [index for index, body in enumerate(self._builder[Body]) if is_seen(body["tree"], index)]
        return self._builder.table_of(k.Target, [each for index in seen for each in self._of_body(index)])

    def _lay_out(self, body: int) -> list[dict[str, Any]]:
        _, first, end = self._builder[Body][body]["shapes"]
        return [
            {"body": body, **{key: shape[key] for key in ("link", "center", "extent", "reach")}}
            | self._fields(self._shapes.geometries[shape["index"]], shape)
            for shape in self._builder[Shape][first:end]
        ]

    def _fields(self, geometry: Geometry, shape: dict[str, Any]) -> dict[str, Any]:
        if isinstance(geometry, HeightField):
            return {"kind": k.TERRAIN, "terrain": shape["terrain"], "top": np.max(geometry.heights)}
        if isinstance(geometry, ConcaveMesh):
            return {"kind": k.MESH, "mesh": self._shapes.meshes.fields(geometry)}
        if isinstance(geometry, Cylinder):
            size = {"half_length": geometry.length / 2, "radius": geometry.radius}
            return {"kind": k.CYLINDER, "axis": geometry.frame.rotation[:, 2], **size}
        normals = _normals(geometry.points)
        if len(normals):
            faces = table(Face, len(normals))
            faces["normal"] = normals
            faces["offset"] = (geometry.points @ normals.T).max(axis=0) + geometry.radius
            return {"kind": k.POLYHEDRON, "faces": self._builder.pointer(faces)}
        ends = polyhedron(geometry.points)[0]
        length = np.linalg.norm(ends[-1] - ends[0])
        axis = (ends[-1] - ends[0]) / length if length else (0.0, 0.0, 1.0)
        return {"kind": k.CAPSULE, "axis": axis, "half_length": length / 2, "radius": geometry.radius}
