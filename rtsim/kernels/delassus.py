"""The Delassus operator J M⁻¹ Jᵀ of an island, from six unit wrenches for each touching body.

The articulated-body factors are M⁻¹ = Yᵀ D⁻¹ Y. So a constraint's unit impulses only travel to the root, and
a block of the operator is a sum over the degrees of freedom that two such paths share. Points play no part.
The solvers work on the paths themselves, so that time and memory follow the number of constraints.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Mat3, Vec3, cross, dot, spatial
from rtsim.kernels.algebra import apply3, apply6, identity3, plus_outer, transposed3, zero3, zero_matrix6
from rtsim.kernels.contact.problem import Patch, Problem, Response, Row, RowEnd, RowResponse
from rtsim.kernels.footprint import as_felt
from rtsim.kernels.patches import origins
from rtsim.kernels.world import NONE, World

MARKED = -2


@inline
def _mark_path(w: World, d: int) -> None:
    while d != NONE and w.dofs[d].slot == NONE:
        w.dofs[d].slot, d = MARKED, w.dofs[d].parent


@inline
def _number_dofs(w: World, island: Array[int]) -> None:
    """Give a slot to each dof that a constraint moves. Leaves come first, so that a tree fills nothing in."""
    problem, size = w.problem, 0
    for patch in problem.patches:
        manifold = w.collider.manifolds[patch.manifold]
        _mark_path(w, w.bodies[manifold.body].last_dof)
        if manifold.other != NONE:
            _mark_path(w, w.bodies[manifold.other].last_dof)
    for row in problem.rows:
        _mark_path(w, row.first.dof)
        _mark_path(w, row.second.dof)
    for member in range(len(island) - 1, -1, -1):
        tree = w.trees[island[member]]
        for d in range(tree.end_dof - 1, tree.first_dof - 1, -1):
            dof = w.dofs[d]
            if dof.slot == MARKED:
                dof.slot, problem.inverse_inertia[size] = size, dof.inverse_inertia
                size += 1
    problem.size = size


@kernel
def _trace_side(w: World, d: int, to_patch: Mat3, origin: Vec3, path: Array[Response]) -> int:
    x, y, z = identity3()
    # Takes the body's twist to the patch's. Its rows are the six unit wrenches.
    jacobian = (
        spatial(to_patch[0], apply3(to_patch, cross(x, origin))),
        spatial(to_patch[1], apply3(to_patch, cross(y, origin))),
        spatial(to_patch[2], apply3(to_patch, cross(z, origin))),
        spatial(zero3(), to_patch[0]),
        spatial(zero3(), to_patch[1]),
        spatial(zero3(), to_patch[2]),
    )
    length = 0
    while d != NONE:
        dof = w.dofs[d]
        impulses = apply6(jacobian, dof.motion)
        path[length].slot, path[length].impulses = dof.slot, impulses
        jacobian = plus_outer(jacobian, -impulses, dof.gain)
        d, length = dof.parent, length + 1
    return length


@kernel
def _trace_end(w: World, end: RowEnd, path: Array[RowResponse]) -> int:
    d, wrench, direct, length = end.dof, end.wrench, end.direct, 0
    while d != NONE:
        dof = w.dofs[d]
        impulse = direct + dot(dof.motion, wrench)
        path[length].slot, path[length].impulse = dof.slot, impulse
        wrench -= dof.gain * impulse
        d, direct, length = dof.parent, 0.0, length + 1
    return length


@inline
def _common_steps(path: Array[Response] | Array[RowResponse], first: int, second: int) -> int:
    """Two paths lie one after the other. Within one tree they end alike, and those ends are to become one."""
    shared = 0
    while (
        shared < min(first, second)
        and path[first - 1 - shared].slot == path[first + second - 1 - shared].slot
    ):
        shared += 1
    return shared


@inline
def _trace_patch(w: World, patch: Patch, room: Array[Response]) -> None:
    manifold = w.collider.manifolds[patch.manifold]
    (x, y, z), (origin, other_origin) = transposed3(manifold.frame), origins(w, manifold)
    length = _trace_side(w, w.bodies[manifold.body].last_dof, (x, y, z), origin, room)
    if manifold.other != NONE:
        second = _trace_side(w, w.bodies[manifold.other].last_dof, (-x, -y, -z), other_origin, room[length:])
        common = _common_steps(room, length, second)
        for n in range(length - common, length):
            room[n].impulses += room[n + second].impulses
        length += second - common
    patch.path, block = room[:length], zero_matrix6()
    for step in patch.path:
        if patch.twist_scale < 1.0:
            step.impulses = as_felt(patch, step.impulses)
        block = plus_outer(block, step.impulses * w.problem.inverse_inertia[step.slot], step.impulses)
    patch.mobility = block
    patch.mass = 3.0 / max(block[3].linear.x + block[4].linear.y + block[5].linear.z, 1e-6)


@inline
def _trace_row(w: World, problem: Problem, row: Row, room: Array[RowResponse]) -> None:
    length = _trace_end(w, row.first, room)
    second = _trace_end(w, row.second, room[length:])
    common = _common_steps(room, length, second)
    for n in range(length - common, length):
        room[n].impulse += room[n + second].impulse
    row.path, mobility = room[: length + second - common], 0.0
    for step in row.path:
        mobility += step.impulse**2 * problem.inverse_inertia[step.slot]
    if mobility < 1e-14:  # no motion can break this constraint, or mend it
        row.lower = row.upper = row.impulse = row.saved = 0.0
        mobility = 1.0
    row.mobility = mobility


@kernel
def _overflow(w: World, body: int) -> bool:
    for dof in w.dofs:
        dof.slot = NONE
    w.collider.overflowed = body
    return False


@kernel
def assemble(w: World, island: Array[int]) -> bool:
    """Trace the paths of the problem's patches and rows, and sum each one's own block, if there is room."""
    problem, room, row_room = w.problem, w.responses, w.problem.row_responses
    _number_dofs(w, island)
    for patch in problem.patches:
        if len(room) < 2 * problem.size:
            return _overflow(w, w.collider.manifolds[patch.manifold].body)
        _trace_patch(w, patch, room)
        room = room[len(patch.path) :]
    for row in problem.rows:
        if len(row_room) < 2 * problem.size:
            return _overflow(w, w.dofs[row.first.dof].body)
        _trace_row(w, problem, row, row_room)
        row_room = row_room[len(row.path) :]
    problem.work = problem.max_work = 0
    problem.is_simple = len(island) == 1 and len(problem.patches) <= 2
    return True
