"""Which rows of a tree's closed loops repeat the others, exactly or nearly.

A planar linkage has such a row, and a hinge made of two points has several. If the model is a little out of
true, as exports from CAD are, rigid mechanics would lock the linkage under huge forces, where the real one
moves within its clearances. So a row is left out if the others span all but MISALIGNMENT of it. Masses play
no part: the test is Gram-Schmidt on the rows of the Jacobian.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import dot
from rtsim.kernels.contact.problem import Row
from rtsim.kernels.world import NONE, Tree, World

MISALIGNMENT = 0.01  # rad; 3.14 for π is a sixth of it
SLIDE_LEVER = 0.1  # m; a slide counts as a hinge this far away


@inline
def _weight(w: World, d: int) -> float:
    return SLIDE_LEVER if w.bodies[w.dofs[d].body].is_prismatic else 1.0


@kernel
def _write_row(w: World, tree: Tree, row: Row, entries: Array[float]) -> tuple[int, int]:
    """Returns the range of its columns that may be other than zero."""
    for column in range(len(entries)):
        entries[column] = 0.0
    first, own, other = tree.end_dof, row.first.dof, row.second.dof
    if row.first.direct != 0.0:  # a mimic joint
        entries[own - tree.first_dof] = row.first.direct * _weight(w, own)
        entries[other - tree.first_dof] = row.second.direct * _weight(w, other)
        return 0, len(entries)
    while own != other:  # the dofs that both ends share move them alike
        d, wrench = (own, row.first.wrench) if own > other else (other, row.second.wrench)
        entries[d - tree.first_dof], first = dot(w.dofs[d].motion, wrench) * _weight(w, d), d
        own, other = (w.dofs[d].parent, other) if own > other else (own, w.dofs[d].parent)
    return first - tree.first_dof, max(row.first.dof, row.second.dof) + 1 - tree.first_dof


@kernel
def _product(a: Array[float], b: Array[float], first: int, end: int) -> float:
    total = 0.0
    for column in range(first, end):
        total += a[column] * b[column]
    return total


@kernel
def _orthogonalize(w: World, entries: Array[float], rows: tuple[int, int], first: int, end: int) -> None:
    """Take away its parts along these rows of the basis. Its columns outside first..end are zero."""
    for r in range(rows[0], rows[1]):
        unit = w.coupling_basis[r]
        along = _product(entries, unit, first, end)
        if along != 0.0:
            first, end = 0, len(entries)
            for column in range(end):
                entries[column] -= along * unit[column]


@inline
def _square(entries: Array[float]) -> float:
    return _product(entries, entries, 0, len(entries))


@kernel
def _scale(entries: Array[float], factor: float) -> None:
    for column in range(len(entries)):
        entries[column] *= factor


@inline
def _choose_rows(w: World, tree: Tree, rows: Array[Row], start: int) -> None:
    """Of one loop's three rows, take the most independent first."""
    basis, size, undecided = w.coupling_basis, 0.0, 0b111
    for r in range(start, start + 3):
        first, end = _write_row(w, tree, rows[r], basis[r])
        size = max(size, _square(basis[r]))
        _orthogonalize(w, basis[r], (0, start), first, end)
    while undecided:
        best, largest = NONE, 0.0
        for k in range(3):
            square = _square(basis[start + k])
            if undecided >> k & 1 and (best == NONE or square > largest):
                best, largest = start + k, square
        undecided ^= 1 << (best - start)
        if largest > MISALIGNMENT**2 * size:
            _scale(basis[best], 1.0 / math.sqrt(largest))
            for k in range(3):
                if undecided >> k & 1:
                    _orthogonalize(w, basis[start + k], (best, best + 1), 0, len(basis[best]))
        else:
            _scale(basis[best], 0.0)
            row = rows[best]
            row.lower = row.upper = row.impulse = row.saved = 0.0


@kernel
def release_redundant_rows(w: World, tree: Tree, rows: Array[Row]) -> None:
    """`rows` are the tree's mimic joints, which are all kept, and then three for each of its loops."""
    for r in range(len(tree.mimics)):
        entries = w.coupling_basis[r]
        first, end = _write_row(w, tree, rows[r], entries)
        _orthogonalize(w, entries, (0, r), first, end)
        _scale(entries, 1.0 / math.sqrt(_square(entries)))
    for start in range(len(tree.mimics), len(rows), 3):
        _choose_rows(w, tree, rows, start)
