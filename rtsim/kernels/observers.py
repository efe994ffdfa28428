"""The signals of links and contacts that checks watch, and that no record holds."""

from rtsim.compiler.jit import inline
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, vec3
from rtsim.kernels.algebra import apply3
from rtsim.kernels.links import force_on_link, last_manifold
from rtsim.kernels.relations import Relation, relate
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
    relations: Array[Relation]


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
    for relation in watched.relations:
        relate(w, relation)
    for each in watched.observers:
        body = w.bodies[each.body]
        if each.quantity == POSITION:
            each.value = w.trees[body.tree].position + body.position + apply3(body.rotation, each.origin)
        elif each.quantity == FORCE:
            each.value = force_on_link(w, each.body, each.link)
        else:
            each.value = vec3(float(_contacts_of(w, each.body, each.end_body)), 0.0, 0.0)
