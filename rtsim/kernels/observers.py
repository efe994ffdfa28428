"""The signals of links and contacts that checks watch, and that no record holds."""

from rtsim.compiler.jit import inline
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, vec3
from rtsim.kernels.algebra import apply3, zero3
from rtsim.kernels.collision.records import Manifold
from rtsim.kernels.world import World

POSITION, FORCE, CONTACTS = range(3)


class Observer:
    quantity: int
    body: int
    end_body: int  # for the contacts of all bodies before it
    link: int
    origin: Vec3  # of the link, in the body's frame

    value: Vec3


class Observers:
    worlds: Array[World]
    observers: Array[Observer]


@inline
def last_manifold(w: World, index: int) -> Manifold:
    """Of the last step."""
    return w.collider.manifold_store[~w.tick & 1, index]


@inline
def _force_on(w: World, body: int, link: int) -> Vec3:
    total, points = zero3(), w.collider.point_store[~w.tick & 1]
    for index in range(w.collider.manifold_count):
        manifold = last_manifold(w, index)
        is_own = manifold.body == body
        if is_own or manifold.other == body:
            impulse = zero3()
            for point in points[manifold.first_point : manifold.end_point]:
                if (point.link if is_own else point.other_link) == link and point.impulse.z > 0:
                    impulse += point.impulse
            total += apply3(manifold.frame, impulse) * ((1 if is_own else -1) / w.dt)
    return total


@inline
def _contacts_of(w: World, first: int, end: int) -> int:
    count = 0
    for index in range(w.collider.manifold_count):
        manifold = last_manifold(w, index)
        if first <= manifold.body < end or first <= manifold.other < end:
            count += manifold.force.x != 0 or manifold.force.y != 0 or manifold.force.z != 0
    return count


def observe(watched: Observers) -> None:
    w = watched.worlds[0]
    for each in watched.observers:
        body = w.bodies[each.body]
        if each.quantity == POSITION:
            each.value = w.trees[body.tree].position + body.position + apply3(body.rotation, each.origin)
        elif each.quantity == FORCE:
            each.value = _force_on(w, each.body, each.link)
        else:
            each.value = vec3(float(_contacts_of(w, each.body, each.end_body)), 0.0, 0.0)
