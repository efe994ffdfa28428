"""From an island's recovery from overlap to the positions of its trees."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import dot, vec3
from rtsim.kernels.algebra import zero6
from rtsim.kernels.contact.recovery import MAX_SHIFT_SPEED, find_shifts
from rtsim.kernels.rotation import turned
from rtsim.kernels.world import NONE, Tree, World


@inline
def _spread(w: World, tree: Tree) -> float:
    """From the root to the leaves, as for impulses. Returns the largest shift."""
    largest = 0.0
    for b in tree.outward:
        body = w.bodies[b]
        moved = zero6() if body.parent == NONE else w.bodies[body.parent].change
        for dof in w.dofs[body.first_dof : body.end_dof]:
            dof.shift = (0.0 if dof.slot == NONE else w.problem.shifts[dof.slot]) - dot(dof.gain, moved)
            moved, largest = moved + dof.motion * dof.shift, max(largest, abs(dof.shift))
        body.change = moved
    return largest


@kernel
def plan_shifts(w: World, island: Array[int]) -> None:
    """Call it when the island is solved, and its dofs still have their slots."""
    share = find_shifts(w.problem)
    if share == 0.0:
        return
    for index in island:
        share = min(share, MAX_SHIFT_SPEED * w.dt / max(_spread(w, w.trees[index]), 1e-30))
    for index in island:
        tree = w.trees[index]
        tree.is_shifted = True
        for dof in w.dofs[tree.first_dof : tree.end_dof]:
            dof.shift *= share


@kernel
def _shift_tree(w: World, tree: Tree) -> None:
    for j, joint in enumerate(tree.joints):
        w.q[tree.first_joint + j] += w.dofs[joint.dof].shift
    if tree.is_floating:
        root = w.dofs[tree.first_dof :]
        tree.position += vec3(root[0].shift, root[1].shift, root[2].shift)
        tree.quaternion_w, tree.quaternion_v = turned(
            tree.quaternion_w, tree.quaternion_v, vec3(root[3].shift, root[4].shift, root[5].shift)
        )


@inline
def apply_shifts(w: World) -> None:
    for tree in w.trees:
        if tree.is_shifted:
            _shift_tree(w, tree)
