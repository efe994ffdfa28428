"""Collision shapes and their surfaces, as records."""

import math
from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.compiler.records import columns, table
from rtsim.kernels.collision import records as k
from rtsim.mechanism.finishes import Finish
from rtsim.mechanism.tree import ConcaveMesh, Cylinder, Geometry, HeightField, Hull
from rtsim.scene.schema import Coefficients, SceneSpec, SurfaceSpec
from rtsim.sim.layout.builder import Builder
from rtsim.sim.layout.faces import Corners, polyhedron
from rtsim.sim.layout.finishes import Finishes
from rtsim.sim.layout.meshes import Meshes

TERRAIN_DEPTH = 1.0  # m; of solid below its lowest point


def coefficient_fields(table: Coefficients) -> dict[str, float]:
    given = {
        "static": table.friction,
        "kinetic": table.kinetic_friction,
        "twisting": table.twisting_friction,
        "rolling": table.rolling_friction,
        "restitution": table.restitution,
    }
    return {name: math.inf if value is None else value for name, value in given.items()}


def _bounds(low: Array, high: Array) -> dict[str, Any]:
    return {"center": (low + high) / 2, "extent": (high - low) / 2, "reach": np.linalg.norm(high - low) / 2}


class Shapes:
    def __init__(self, builder: Builder, spec: SceneSpec, floor: Finish | None, *, can_meet: bool) -> None:
        """Unless shapes `can_meet` each other, the ground is all that they touch, and they need no faces."""
        self._builder, self.can_meet = builder, can_meet
        self.meshes, self.finishes = Meshes(builder), Finishes()
        self.geometries: list[Geometry] = []  # of each shape
        self._needs_surfaces = can_meet or bool(spec.objects)  # a probe may come to feel an object
        self.corners: list[int] = []
        self.max_corners = self.feature_count = 0
        names = dict.fromkeys(name for pair in spec.pairs for name in pair.materials)
        self._materials: dict[str | None, int] = {name: index for index, name in enumerate(names)}
        self.material_pairs = [{"material": k.NONE, **coefficient_fields(Coefficients())}]
        for pair in spec.pairs:
            low, high = sorted(self._materials[name] for name in pair.materials)
            self.material_pairs.append({"material": low, "other_material": high, **coefficient_fields(pair)})
        ground = spec.ground or SurfaceSpec()
        self.add_surface(ground, ground.material, floor or Finish())

    def add_surface(self, table: Coefficients, material: str | None, finish: Finish) -> int:
        return self._builder.add(
            k.Surface,
            material=self._materials.get(material, k.NONE),
            finish=self.finishes.fields(finish),
            **coefficient_fields(table),
        )

    def add(self, geometry: Geometry, link: int, surface: int) -> None:
        """The geometry is in its body's frame."""
        builder = self._builder
        first_vertex, first_face = builder.count(k.Vertex), builder.count(k.Face)
        self.geometries.append(geometry)
        if isinstance(geometry, ConcaveMesh):
            fields = self._concave(geometry)
        elif isinstance(geometry, Hull):
            fields = self._hull(geometry)
        elif isinstance(geometry, Cylinder):
            fields = self._cylinder(geometry)
        else:
            fields = self._terrain(geometry)
        builder.add(
            k.Shape,
            index=builder.count(k.Shape),
            link=link,
            surface=surface,
            vertices=builder.since(k.Vertex, first_vertex),
            faces=builder.since(k.Face, first_face),
            first_feature=self.feature_count,
            **{"mesh": k.NONE} | fields,
        )
        self.feature_count += builder.count(k.Vertex) - first_vertex + 2

    def add_prism(self) -> dict[str, Any]:
        """The fields of the shape that stands for each triangle of terrain in turn."""
        return self._add_stand_in(6, [np.arange(3)])

    def add_triangle(self) -> dict[str, Any]:
        """Likewise for the triangles of meshes."""
        return self._add_stand_in(3, [np.arange(3), np.arange(3)[::-1]])

    def _add_stand_in(self, vertices: int, faces: list[Corners]) -> dict[str, Any]:
        first_vertex, first_face = self._builder.count(k.Vertex), self._builder.count(k.Face)
        self._add_polyhedron(np.zeros((vertices, 3)), [(np.zeros(3), corners) for corners in faces])
        return {
            "vertices": self._builder.since(k.Vertex, first_vertex),
            "faces": self._builder.since(k.Face, first_face),
        }

    def _add_polyhedron(self, vertices: Array, faces: list[tuple[Array, Corners]]) -> None:
        for vertex in vertices:
            self._builder.add(k.Vertex, position=vertex)
        for normal, corners in faces:
            first, offset = len(self.corners), (vertices[corners] @ normal).max()
            self.corners.extend(corners.tolist())
            self.max_corners = max(self.max_corners, len(corners))
            self._builder.add(
                k.Face, normal=normal, offset=offset, first_corner=first, end_corner=len(self.corners)
            )

    def _hull(self, hull: Hull) -> dict[str, Any]:
        vertices, faces = polyhedron(hull.points) if self.can_meet else (hull.points, [])
        self._add_polyhedron(vertices, faces)
        fields = _bounds(vertices.min(axis=0) - hull.radius, vertices.max(axis=0) + hull.radius)
        fields["reach"] = np.linalg.norm(vertices - fields["center"], axis=1).max() + hull.radius
        return {"kind": k.HULL, "rounding": hull.radius, **fields}

    def _concave(self, mesh: ConcaveMesh) -> dict[str, Any]:
        """The hull may be reduced, so the bounds are those of the true surface."""
        fields, vertices = self._hull(mesh), mesh.frame.place(mesh.vertices)
        fields |= _bounds(vertices.min(axis=0), vertices.max(axis=0))
        fields["reach"] = np.linalg.norm(vertices - fields["center"], axis=1).max()
        hollows = table(k.Vertex, len(mesh.hollows))
        hollows["position"] = mesh.hollows @ mesh.frame.rotation.T
        fields["hollows"] = self._builder.pointer(hollows)
        return fields | {"mesh": self.meshes.add(mesh) if self._needs_surfaces else k.NONE}

    def _cylinder(self, cylinder: Cylinder) -> dict[str, Any]:
        radius, half, frame = cylinder.radius, cylinder.length / 2, cylinder.frame
        axis, around = frame.rotation[:, 2], np.arange(k.RIM_POINTS)
        angles = around * 2 * np.pi / k.RIM_POINTS
        rim = frame.place(radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]))
        caps = [(-axis, around[::-1]), (axis, around + k.RIM_POINTS)]
        self._add_polyhedron(np.vstack([rim - half * axis, rim + half * axis]), caps)
        return {
            "kind": k.CYLINDER,
            "radius": radius,
            "half_axis": half * axis,
            "center": frame.position,
            "extent": half * np.abs(axis) + radius * np.sqrt(np.maximum(1 - axis**2, 0)),
            "reach": math.hypot(radius, half),
        }

    def _terrain(self, field: HeightField) -> dict[str, Any]:
        from scipy.ndimage import maximum_filter

        heights, size = np.asarray(field.heights, np.float64), np.array(field.size)
        cells = np.array(heights.shape) - 1
        cell, bottom = size / cells, heights.min() - TERRAIN_DEPTH
        by_x, by_y = (np.diff(heights, axis=0) / cell[0]) ** 2, (np.diff(heights, axis=1) / cell[1]) ** 2
        slopes = np.maximum(by_x[:, :-1] + by_y[1:], by_x[:, 1:] + by_y[:-1])
        terrain = self._builder.add(
            k.Terrain,
            rotation=columns(field.frame.rotation),
            corner=field.frame.place(np.array([*(-size / 2), 0.0])),
            cell_x=cell[0],
            cell_y=cell[1],
            cells_x=cells[0],
            cells_y=cells[1],
            bottom=bottom,
            heights=self._builder.pointer(heights),
            steepest=self._builder.pointer((1 + maximum_filter(slopes, size=3)) ** -0.5),
        )
        center = field.frame.place(np.array([0.0, 0.0, (bottom + heights.max()) / 2]))
        extent = np.abs(field.frame.rotation) @ np.array([*size, heights.max() - bottom]) / 2
        return {"kind": k.TERRAIN, "terrain": terrain, **_bounds(center - extent, center + extent)}
