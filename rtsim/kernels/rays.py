"""The distance along rays to the first solid: for a sensor, and for Python."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, dot
from rtsim.kernels.algebra import apply3, apply3_transposed, norm, product3, transposed3
from rtsim.kernels.intersections import convex_chord, mesh_hits, terrain_chord
from rtsim.kernels.ray_records import MESH, TERRAIN, Ray, Target
from rtsim.kernels.world import NONE, MountedSensor, World


@inline
def mount_point(w: World, sensor: MountedSensor) -> Vec3:
    body = w.bodies[sensor.body]
    return w.trees[body.tree].position + body.position + apply3(body.rotation, sensor.position)


@inline
def in_body(w: World, index: int, point: Vec3) -> Vec3:
    body = w.bodies[index]
    return apply3_transposed(body.rotation, point - w.trees[body.tree].position - body.position)


@inline
def _to_ground(w: World, origin: Vec3, direction: Vec3) -> float:
    if not w.collider.has_ground:
        return math.inf
    if origin.z < 0.0:
        return 0.0
    return -origin.z / direction.z if direction.z < 0.0 else math.inf


@inline
def _may_hit(target: Target, origin: Vec3, direction: Vec3, far: float) -> bool:
    """By its bounding sphere."""
    toward = target.center - origin
    aside = toward - direction * min(max(dot(toward, direction), 0.0), far)
    return dot(aside, aside) <= 1.000001 * target.reach * target.reach


@kernel
def _to_target(w: World, target: Target, origin: Vec3, direction: Vec3, far: float) -> float:
    """In its body's frame. From inside a solid it is zero."""
    if target.kind == MESH:
        return mesh_hits(target.mesh, origin, direction, far, False)[0]
    if target.kind == TERRAIN:
        terrain = w.collider.terrains[target.terrain]
        return terrain_chord(terrain, target.top, origin, direction, (0.0, far))[0]
    enters, leaves = convex_chord(target, origin, direction)
    return max(enters, 0.0) if leaves > 0.0 else math.inf


def measure_rays(w: World, sensor: MountedSensor) -> None:
    reading, own = w.truth[sensor.first : sensor.end], w.bodies[sensor.body]
    point, frame = mount_point(w, sensor), product3(own.rotation, sensor.rotation)
    for k, ray in enumerate(sensor.directions):
        reading[k] = min(_to_ground(w, point, apply3(frame, ray.position)), sensor.range)
    for target in sensor.targets:
        body, origin = w.bodies[target.body], in_body(w, target.body, point)
        if norm(target.center - origin) > target.reach + sensor.range:
            continue
        turn = product3(transposed3(body.rotation), frame)
        for k, ray in enumerate(sensor.directions):
            direction = apply3(turn, ray.position)
            if _may_hit(target, origin, direction, reading[k]):
                distance = _to_target(w, target, origin, direction, reading[k])
                if distance > 0.0 or body.tree != own.tree:  # it sees out of its own housing
                    reading[k] = min(reading[k], distance)


def cast_rays(worlds: Array[World], targets: Array[Target], rays: Array[Ray]) -> None:
    """A ray that hits nothing keeps its fields."""
    w = worlds[0]
    for ray in rays:
        distance = _to_ground(w, ray.origin, ray.direction)
        if distance < ray.distance:
            ray.distance, ray.body = distance, NONE
        for target in targets:
            origin = in_body(w, target.body, ray.origin)
            direction = apply3_transposed(w.bodies[target.body].rotation, ray.direction)
            if _may_hit(target, origin, direction, ray.distance):
                distance = _to_target(w, target, origin, direction, ray.distance)
                if distance < ray.distance:
                    ray.distance, ray.body, ray.link = distance, target.body, target.link
