"""The linear system of an island whose constraints are dampers.

With Delassus = Yᵀ D⁻¹ Y and impulses = p - K velocity, it is (D + Y K Yᵀ) changes = Y (p - K free).
The dofs that only one patch moves, such as a leg's, are eliminated into that patch's K, at a fixed cost for
each. Only those that constraints share, such as the root's six, fill a matrix.

Call `start_system`, `add_row` for each row, then `add_patch` for each engaged patch, and `solve_system`.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Mat6, Spatial, dot
from rtsim.kernels.algebra import (
    apply6,
    apply6_transposed,
    diagonal6,
    plus_outer,
    product6,
    replaced,
    zero6,
    zero_matrix6,
)
from rtsim.kernels.contact.impulses import patch_twist
from rtsim.kernels.contact.problem import Patch, Problem, Response, Row, RowResponse, Skyline
from rtsim.kernels.contact.skyline import TILE, clear, solve_in_place, tile_at

LIGHT_LOAD = 1e-3  # m/s; what an unloaded constraint is taken to hold, for each unit of its mass
MAX_SOLVE_WORK = 4_000_000  # an island that needs more for one factorization is left to sweeps
PRIVATE, UNUSED = -1, -2  # in place of a tile


@inline
def _count_users(problem: Problem) -> None:
    unknowns = problem.unknowns
    for slot in range(problem.size):
        unknowns[slot].users, unknowns[slot].tile, problem.changes[slot] = 0, UNUSED, 0.0
    for patch in problem.patches:
        if patch.is_engaged:
            for step in patch.path:
                unknowns[step.slot].users += 1
    for row in problem.rows:
        if row.held:
            for row_step in row.path:
                unknowns[row_step.slot].users += 2
    for patch in problem.patches:
        private = 0
        while patch.is_engaged and private < len(patch.path):
            unknown = unknowns[patch.path[private].slot]
            if unknown.users != 1:
                break
            unknown.users, unknown.tile, private = 0, PRIVATE, private + 1
        patch.private = private


@inline
def _place_unknowns(problem: Problem) -> None:
    """Give each shared dof a lane of a tile, and each row of tiles its inertia."""
    matrix, height, lane = problem.skyline, 0, TILE
    for slot in range(problem.size):
        unknown = problem.unknowns[slot]
        if unknown.users == 0:
            continue
        if lane == TILE:
            row, height, lane = matrix.tile_rows[height], height + 1, 0
            row.first, row.values, row.inertia = height - 1, zero6(), zero6()
        unknown.tile, unknown.lane, lane = height - 1, lane, lane + 1
    matrix.height, matrix.last_lanes = height, lane


@inline
def _couple(problem: Problem, path: Array[Response] | Array[RowResponse]) -> int:
    """Returns the work of adding it."""
    rows, first, panels, last = problem.skyline.tile_rows, problem.size, 0, UNUSED
    for step in path:
        first = min(first, problem.unknowns[step.slot].tile)
    for step in path:
        tile = problem.unknowns[step.slot].tile
        if tile != last:
            rows[tile].first, panels, last = min(rows[tile].first, first), panels + 1, tile
    return 4 * len(path) + 10 * panels * (panels + 1)


@inline
def _add_inertia(problem: Problem, matrix: Skyline) -> None:
    """Lanes that are left over get a one."""
    for lane in range(TILE):
        matrix.units[lane].values = replaced(zero6(), lane, 1.0)
    for slot in range(problem.size):
        unknown = problem.unknowns[slot]
        if unknown.tile >= 0:
            row, unit = matrix.tile_rows[unknown.tile], matrix.units[unknown.lane].values
            row.inertia += unit * (1.0 / problem.inverse_inertia[slot])
    for lane in range(matrix.last_lanes, TILE):
        matrix.tile_rows[matrix.height - 1].inertia += matrix.units[lane].values
    for i in range(matrix.height):
        tile_at(matrix, i, i).entries = diagonal6(matrix.tile_rows[i].inertia)


@kernel
def start_system(problem: Problem) -> bool:
    """Make room for the engaged patches and the held rows, unless the island is too large or out of work."""
    if problem.work > problem.max_work:
        return False
    _count_users(problem)
    _place_unknowns(problem)
    work = 200
    for patch in problem.patches:
        work += 20 * len(patch.contacts)
        if patch.is_engaged:
            work += 20 * patch.private + _couple(problem, patch.path[patch.private :])
    for row in problem.rows:
        if row.held:
            work += _couple(problem, row.path) // 2
    solving = clear(problem.skyline)
    if not 0 <= solving <= MAX_SOLVE_WORK:
        return False
    problem.work += work + solving
    _add_inertia(problem, problem.skyline)
    return True


@inline
def _gather_panels(problem: Problem, path: Array[Response]) -> int:
    """The path's part of Y, tile by tile. Returns the number of panels."""
    matrix, count, n = problem.skyline, 0, 0
    while n < len(path):
        tile, entries = problem.unknowns[path[n].slot].tile, zero_matrix6()
        while n < len(path) and problem.unknowns[path[n].slot].tile == tile:
            unit = matrix.units[problem.unknowns[path[n].slot].lane].values
            entries, n = plus_outer(entries, unit, path[n].impulses), n + 1
        matrix.panels[count].tile, matrix.panels[count].entries = tile, entries
        count += 1
    return count


@kernel
def add_patch(problem: Problem, patch: Patch, stiffness: Mat6, wrench: Spatial, is_symmetric: bool) -> None:
    matrix, changes = problem.skyline, problem.changes
    for n in range(patch.private):
        step = patch.path[n]
        reaction, mobility = apply6(stiffness, step.impulses), problem.inverse_inertia[step.slot]
        inverse = 1.0 / (1.0 / mobility + dot(step.impulses, reaction))
        row = reaction if is_symmetric else apply6_transposed(stiffness, step.impulses)
        step.reaction = row * inverse
        change = changes[step.slot] = (changes[step.slot] + dot(step.impulses, wrench)) * inverse
        stiffness, wrench = plus_outer(stiffness, reaction * -inverse, row), wrench - reaction * change
    count = _gather_panels(problem, patch.path[patch.private :])
    for i in range(count):
        panel = matrix.panels[i]
        matrix.tile_rows[panel.tile].values += apply6(panel.entries, wrench)
        weighted = product6(panel.entries, stiffness)
        for k in range(count):
            other = matrix.panels[k]
            tile = tile_at(matrix, panel.tile, other.tile)
            entries = tile.entries
            for axis in range(TILE):
                entries = plus_outer(entries, weighted[axis], other.entries[axis])
            tile.entries = entries


@kernel
def add_row(problem: Problem, row: Row, stiffness: float, impulse: float) -> None:
    matrix, count, last = problem.skyline, 0, UNUSED
    for step in row.path:
        problem.changes[step.slot] += step.impulse * impulse
        if row.held:
            unknown = problem.unknowns[step.slot]
            if unknown.tile != last:
                matrix.panels[count].tile, matrix.panels[count].values = unknown.tile, zero6()
                count, last = count + 1, unknown.tile
            matrix.panels[count - 1].values += matrix.units[unknown.lane].values * step.impulse
    for i in range(count):
        panel = matrix.panels[i]
        for k in range(count):
            tile = tile_at(matrix, panel.tile, matrix.panels[k].tile)
            tile.entries = plus_outer(tile.entries, panel.values * stiffness, matrix.panels[k].values)


@kernel
def solve_system(problem: Problem) -> None:
    """Set the changes, and each patch's `step`: the change of its twist that they make."""
    matrix, changes = problem.skyline, problem.changes
    for slot in range(problem.size):
        unknown = problem.unknowns[slot]
        if unknown.tile >= 0:
            matrix.tile_rows[unknown.tile].values += matrix.units[unknown.lane].values * changes[slot]
    solve_in_place(matrix)
    for slot in range(problem.size):
        unknown = problem.unknowns[slot]
        if unknown.tile >= 0:
            changes[slot] = dot(matrix.tile_rows[unknown.tile].values, matrix.units[unknown.lane].values)
        elif unknown.tile == UNUSED:
            changes[slot] *= problem.inverse_inertia[slot]
    for patch in problem.patches:
        if patch.is_engaged:
            twist = zero6()
            for n in range(len(patch.path) - 1, -1, -1):
                step = patch.path[n]
                if n < patch.private:
                    changes[step.slot] -= dot(step.reaction, twist)
                twist += step.impulses * changes[step.slot]
            patch.step = twist
    for patch in problem.patches:
        if not patch.is_engaged:  # its path may cross another's private dofs
            patch.step = patch_twist(problem, patch) - patch.free
