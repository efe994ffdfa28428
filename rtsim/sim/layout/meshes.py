"""The surfaces of concave meshes, as records."""

from typing import Any

import numpy as np

from rtsim.compiler.records import Table, columns, table
from rtsim.importers.mesh.shapes import search_tree
from rtsim.kernels.collision import records as k
from rtsim.mechanism.tree import ConcaveMesh
from rtsim.sim.layout.builder import Builder

CLUSTERS = 64
BOUNDING_PLANES = 12
MAX_DEPTH = 64  # of a tree of boxes


class Meshes:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._surfaces: dict[bytes, dict[str, Any]] = {}  # copies of a mesh share their memory

    def add(self, mesh: ConcaveMesh) -> int:
        return self._builder.add(k.Mesh, **self.fields(mesh))

    def fields(self, mesh: ConcaveMesh) -> dict[str, Any]:
        content = mesh.vertices.tobytes() + mesh.triangles.tobytes()
        if content not in self._surfaces:
            self._surfaces[content] = self._surface(mesh)
        placement = {"rotation": columns(mesh.frame.rotation), "position": mesh.frame.position}
        return placement | self._surfaces[content]

    def _surface(self, mesh: ConcaveMesh) -> dict[str, Any]:
        triangles, lows, highs = search_tree(mesh)
        vertices, boxes = table(k.Vertex, len(mesh.vertices)), table(k.BoundingBox, len(lows))
        vertices["position"] = mesh.vertices
        boxes["center"], boxes["extent"] = (lows + highs) / 2, (highs - lows) / 2
        tables = {"vertices": vertices, "boxes": boxes, "triangles": triangles.astype(np.int64)}
        return {"triangle_count": len(triangles)} | {
            name: self._builder.pointer(each) for name, each in tables.items()
        }


def mesh_buffers() -> dict[str, Table]:
    return {
        "clusters": table(k.Cluster, CLUSTERS),
        "cluster_points": table(k.ClusterPoint, CLUSTERS, k.CLUSTER_POINTS),
        "planes": table(k.BoundingPlane, BOUNDING_PLANES),
        "stack": np.zeros(MAX_DEPTH, np.int64),
    }
