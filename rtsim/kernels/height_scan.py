"""A sensor's height over what is below each point of a level grid.

A point that is buried in a solid reads how far it is under the top, as a negative height. Each pass over the
shapes follows that up through at least one more of those that are stacked.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Mat3, Vec3, vec3
from rtsim.kernels.algebra import absolute, apply3, apply3_transposed, clip, product3, transposed3
from rtsim.kernels.collision.records import Terrain
from rtsim.kernels.intersections import (
    PARALLEL,
    SLACK,
    convex_chord,
    height_at,
    in_cells,
    mesh_hits,
    terrain_chord,
)
from rtsim.kernels.ray_records import MESH, TERRAIN, Target
from rtsim.kernels.rays import in_body, mount_point
from rtsim.kernels.world import MountedSensor, World

PASSES = 16
SEAM = 1e-3  # m; solids that are this near are one stack
ASKEW = 7e-8, 3e-8, 5e-8  # m; off any edge, whose two triangles would both be counted


@inline
def _level_axes(frame: Mat3) -> Mat3:
    """Turned by the frame's yaw, with z down. If its x is vertical, its y gives the yaw."""
    x, y = frame[0].x, frame[0].y
    if x * x + y * y < PARALLEL:
        x, y = frame[1].y, -frame[1].x
    scale = 1.0 / math.sqrt(x * x + y * y)
    return vec3(x, y, 0.0) * scale, vec3(-y, x, 0.0) * scale, vec3(0.0, 0.0, -1.0)


@inline
def _points_within(middle: float, half: float, cell: float, count: int) -> tuple[int, int]:
    low, high = (middle - half) / cell - 1e-6, (middle + half) / cell + 1e-6
    return math.ceil(clip(low, 0.0, count)), math.floor(clip(high + 1.0, 0.0, count))


@inline
def _drop(w: World, target: Target, origin: Vec3, down: Vec3, known: float) -> float:
    """To the top of the shape, unless that is all overhead. `known` is the reading so far."""
    start = known - SEAM if known < 0.0 else 0.0
    if target.kind == MESH:
        point = origin + down * start
        above, crossings = mesh_hits(target.mesh, point + vec3(*ASKEW), -down, math.inf, True)
        if crossings & 1:
            return start - above
        return start + mesh_hits(target.mesh, point, down, known - start, False)[0]
    if target.kind == TERRAIN:
        terrain = w.collider.terrains[target.terrain]
        enters, leaves = terrain_chord(terrain, target.top, origin, down, (-math.inf, known))
    else:
        enters, leaves = convex_chord(target, origin, down)
    return enters if leaves >= start else math.inf


@inline
def _scan_level_terrain(terrain: Terrain, row: Array[float], origin: Vec3, stride: Vec3) -> None:
    """Each height is one look-up."""
    start, step = in_cells(terrain, origin - terrain.corner), in_cells(terrain, stride)
    end_x, end_y = terrain.cells_x + SLACK, terrain.cells_y + SLACK
    for i in range(len(row)):
        u, v = start.x + step.x * i, start.y + step.y * i
        if min(u, v) >= -SLACK and u <= end_x and v <= end_y:
            row[i] = min(row[i], start.z - height_at(terrain, u, v))


@inline
def _is_level_terrain_below(w: World, target: Target, origin: Vec3, down: Vec3) -> bool:
    if target.kind != TERRAIN:
        return False
    terrain = w.collider.terrains[target.terrain]
    rate = apply3_transposed(terrain.rotation, down)
    is_level = abs(rate.x) + abs(rate.y) < PARALLEL and rate.z < 0.0
    return is_level and in_cells(terrain, origin - terrain.corner).z >= terrain.bottom


@kernel
def _scan_target(w: World, sensor: MountedSensor, target: Target, corner: Vec3, level: Mat3) -> None:
    """Only at the points that are over its bounding box."""
    origin = in_body(w, target.body, corner)
    x, y, down = axes = product3(transposed3(w.bodies[target.body].rotation), level)
    middle = apply3_transposed(axes, target.center - origin)
    half = apply3_transposed((absolute(x), absolute(y), absolute(down)), target.extent)
    first_x, end_x = _points_within(middle.x, half.x, sensor.cell, sensor.columns)
    first_y, end_y = _points_within(middle.y, half.y, sensor.cell, sensor.rows)
    if first_x >= end_x:
        return
    is_level, stride = _is_level_terrain_below(w, target, origin, down), x * sensor.cell
    for k in range(first_y, end_y):
        first = sensor.first + k * sensor.columns
        row = w.truth[first + first_x : first + end_x]
        start = origin + x * (first_x * sensor.cell) + y * (k * sensor.cell)
        if is_level:
            _scan_level_terrain(w.collider.terrains[target.terrain], row, start, stride)
            continue
        for i in range(len(row)):
            if middle.z - half.z < row[i]:
                row[i] = min(row[i], _drop(w, target, start + stride * float(i), down, row[i]))


def measure_height_scan(w: World, sensor: MountedSensor) -> None:
    reading, point = w.truth[sensor.first : sensor.end], mount_point(w, sensor)
    level = _level_axes(product3(w.bodies[sensor.body].rotation, sensor.rotation))
    corner = point - apply3(level, vec3(sensor.columns - 1.0, sensor.rows - 1.0, 0.0)) * (0.5 * sensor.cell)
    floor = min(point.z, sensor.range) if w.collider.has_ground else sensor.range
    for k in range(len(reading)):
        reading[k] = floor
    last_depth = 0.0
    for _ in range(PASSES):
        for target in sensor.targets:
            _scan_target(w, sensor, target, corner, level)
        depth = 0.0
        for height in reading:
            depth -= min(height, 0.0)
        if depth <= last_depth + SLACK:
            break
        last_depth = depth
