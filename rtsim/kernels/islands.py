"""Islands: trees that touch, directly or through others. What cannot move joins nothing."""

from rtsim.compiler.jit import inline, kernel
from rtsim.kernels.collision.records import Manifold
from rtsim.kernels.world import NONE, World


@inline
def other_tree(w: World, manifold: Manifold) -> int:
    """The second tree that the manifold moves, or NONE."""
    if manifold.other == NONE or w.bodies[manifold.other].last_dof == NONE:
        return NONE
    tree = w.bodies[manifold.other].tree
    return NONE if tree == w.bodies[manifold.body].tree else tree


@kernel
def link_manifolds(w: World) -> None:
    """List each tree's manifolds: its own, and those in which it is the other side."""
    c = w.collider
    for tree in w.trees:
        tree.first_manifold = tree.first_other_manifold = tree.visit = NONE
        tree.neighbours = 0
    for t in range(c.manifold_count - 1, -1, -1):
        manifold = c.manifolds[t]
        tree, second = w.trees[w.bodies[manifold.body].tree], other_tree(w, manifold)
        manifold.next_of_tree, tree.first_manifold = tree.first_manifold, t
        if second != NONE:
            other = w.trees[second]
            manifold.next_of_other_tree, other.first_other_manifold = other.first_other_manifold, t
            tree.neighbours += 1
            other.neighbours += 1


@inline
def _visit(w: World, index: int, count: int, stamp: int) -> int:
    if index == NONE or w.trees[index].visit == stamp:
        return count
    w.trees[index].visit, w.island[count] = stamp, index
    return count + 1


@kernel
def _spread(w: World, start: int, stamp: int) -> int:
    """Breadth first."""
    manifolds, done, count = w.collider.manifolds, 0, _visit(w, start, 0, stamp)
    while done < count:
        tree = w.trees[w.island[done]]
        t = tree.first_manifold
        while t != NONE:
            count, t = _visit(w, other_tree(w, manifolds[t]), count, stamp), manifolds[t].next_of_tree
        t = tree.first_other_manifold
        while t != NONE:
            count, t = (
                _visit(w, w.bodies[manifolds[t].body].tree, count, stamp),
                manifolds[t].next_of_other_tree,
            )
        done += 1
    return count


@kernel
def gather_island(w: World, start: int) -> int:
    """List one island's trees in `w.island`, and count them.

    They go outward from its hub: eliminated in reverse, they keep the linear system narrow.
    """
    if w.trees[start].neighbours == 0:
        w.island[0] = start
        return 1
    hub = start
    for index in w.island[: _spread(w, start, 0)]:
        if w.trees[index].neighbours > 2 * w.trees[hub].neighbours + 2:
            hub = index
    return _spread(w, hub, 1)
