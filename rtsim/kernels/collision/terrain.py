"""A convex shape against a height field, one triangular prism at a time."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Vec3, cross, dot, vec3
from rtsim.kernels.algebra import apply3, apply3_transposed, clip, norm, product3
from rtsim.kernels.collision.convex import approach, record_manifold
from rtsim.kernels.collision.distance import clearance, impose_normal, in_world, support
from rtsim.kernels.collision.records import FAST, Shape, Terrain
from rtsim.kernels.world import BroadPhasePair, World

SLOPE_TOLERANCE = 1e-6  # of a normal's z


@inline
def node_at(terrain: Terrain, i: int, k: int) -> Vec3:
    return vec3(i * terrain.cell_x, k * terrain.cell_y, terrain.heights[i, k])


@inline
def shape_prism(prism: Shape, terrain: Terrain, top: tuple[Vec3, Vec3, Vec3]) -> None:
    for k in range(3):
        prism.vertices[k].position = top[k]
        prism.vertices[3 + k].position = vec3(top[k].x, top[k].y, terrain.bottom)
    face, normal = prism.faces[0], cross(top[1] - top[0], top[2] - top[0])
    face.normal = normal * (1.0 / norm(normal))
    face.offset = dot(face.normal, top[0])
    prism.middle = in_world(prism, (top[0] + top[1] + top[2]) * (1.0 / 3.0))


@kernel
def _collide_prism(w: World, pair: BroadPhasePair, shape: Shape, key: int, steepest: float) -> None:
    prism, found = w.collider.prism, w.collider.approach
    normal = apply3(prism.rotation, prism.faces[0].normal)
    if clearance(shape, prism, normal) - shape.rounding > pair.margin:
        return
    if not approach(w, pair, shape, prism, key):
        return
    if dot(found.normal, prism.rotation[2]) < steepest - SLOPE_TOLERANCE:
        # That is a side of the prism, which its neighbours cover.
        if found.gap >= 0.0 and pair.margin < FAST:
            return
        impose_normal(found, shape, prism, normal)
    record_manifold(w, pair, shape, prism, key)


@kernel
def extent_along(shape: Shape, prism: Shape, axis: int, margin: float) -> tuple[float, float]:
    direction = prism.rotation[axis]
    low, high = support(shape, -direction) - prism.position, support(shape, direction) - prism.position
    return dot(low, direction) - shape.rounding - margin, dot(high, direction) + shape.rounding + margin


@inline
def cells_within(extent: tuple[float, float], cell: float, count: int) -> tuple[int, int]:
    return int(clip(extent[0] / cell, 0.0, count)), math.ceil(clip(extent[1] / cell, 0.0, count))


@kernel
def collide_terrain(w: World, pair: BroadPhasePair, shape: Shape, field: Shape, key: int) -> None:
    terrain, prism = w.collider.terrains[field.terrain], w.collider.prism
    prism.rotation = product3(field.rotation, terrain.rotation)
    prism.position = in_world(field, terrain.corner)
    prism.surface, prism.link = field.surface, field.link
    first_x, end_x = cells_within(extent_along(shape, prism, 0, pair.margin), terrain.cell_x, terrain.cells_x)
    first_y, end_y = cells_within(extent_along(shape, prism, 1, pair.margin), terrain.cell_y, terrain.cells_y)
    lowest = extent_along(shape, prism, 2, pair.margin)[0]
    at = apply3_transposed(prism.rotation, shape.middle - prism.position)
    above = 0.0 < at.x < terrain.cells_x * terrain.cell_x and 0.0 < at.y < terrain.cells_y * terrain.cell_y
    for i in range(first_x, end_x):
        for k in range(first_y, end_y):
            at_border = i in (0, terrain.cells_x - 1) or k in (0, terrain.cells_y - 1)
            steepest = -1.0 if at_border and not above else terrain.steepest[i, k]
            start, end = node_at(terrain, i, k), node_at(terrain, i + 1, k + 1)
            for half in range(2):
                top = (
                    (start, end, node_at(terrain, i, k + 1))
                    if half
                    else (start, node_at(terrain, i + 1, k), end)
                )
                if max(top[0].z, top[1].z, top[2].z) > lowest:
                    shape_prism(prism, terrain, top)
                    _collide_prism(w, pair, shape, key + 2 * (i * terrain.cells_y + k) + half, steepest)
