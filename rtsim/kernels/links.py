"""What one link is doing: for a contact sensor, for checks, and for Python."""

from rtsim.compiler.jit import inline
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3
from rtsim.kernels.algebra import apply3, product3, velocity_at, write3, zero3
from rtsim.kernels.collision.records import Manifold
from rtsim.kernels.rotation import from_matrix
from rtsim.kernels.world import NONE, MountedSensor, World

LINK_VALUES = 16


@inline
def last_manifold(w: World, index: int) -> Manifold:
    """Of the last step."""
    return w.collider.manifold_store[~w.tick & 1, index]


@inline
def force_on_link(w: World, body: int, link: int) -> Vec3:
    """In the last step. A body that has been placed since has forgotten its manifolds."""
    total, points = zero3(), w.collider.point_store[~w.tick & 1]
    remembers = w.bodies[body].last_manifold != NONE
    for index in range(w.collider.manifold_count):
        manifold = last_manifold(w, index)
        is_own = manifold.body == body
        if (is_own and remembers) or manifold.other == body:
            impulse = zero3()
            for point in points[manifold.first_point : manifold.end_point]:
                if (point.link if is_own else point.other_link) == link and point.impulse.z > 0:
                    impulse += point.impulse
            total += apply3(manifold.frame, impulse) * ((1 if is_own else -1) / w.dt)
    return total


def measure_contact(w: World, sensor: MountedSensor) -> None:
    write3(w.truth, sensor.first, force_on_link(w, sensor.body, sensor.link))


def read_link(worlds: Array[World], mounts: Array[MountedSensor], values: Array[float]) -> None:
    """Its position, orientation, velocity, angular velocity and contact force, in world axes."""
    w, mount = worlds[0], mounts[0]
    body = w.bodies[mount.body]
    point = body.position + apply3(body.rotation, mount.position)
    write3(values, 0, w.trees[body.tree].position + point)
    values[3], vector_part = from_matrix(product3(body.rotation, mount.rotation))
    write3(values, 4, vector_part)
    write3(values, 7, velocity_at(body.twist, point))
    write3(values, 10, body.twist.angular)
    write3(values, 13, force_on_link(w, mount.body, mount.link))
