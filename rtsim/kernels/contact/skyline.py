"""A sparse linear system in 6 x 6 tiles, stored and factorized within its skyline.

Row i of the lower triangle's tiles and column i of the upper one's both reach back to `tile_rows[i].first`.
There is no pivoting: the matrix is the dofs' inertia plus stiff dampers, and a poor result fails the rules
like any other.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat6, Spatial
from rtsim.kernels.algebra import apply6, component, minus_product6, replaced, zero_matrix6
from rtsim.kernels.contact.problem import Skyline, Tile

TILE = 6


@inline
def clear(matrix: Skyline) -> int:
    """Lay the pattern out, and return the work that a solve takes; or -1 if it does not fit."""
    total = work = 0
    for i in range(matrix.height):
        row = matrix.tile_rows[i]
        width = i - row.first
        row.start = total - 2 * row.first
        total += 2 * width + 1
        work += 60 + width * (7 * width + 30)
    if total > len(matrix.tiles):
        return -1
    for k in range(total):
        matrix.tiles[k].entries = zero_matrix6()
    return work


@inline
def tile_at(matrix: Skyline, i: int, k: int) -> Tile:
    return matrix.tiles[matrix.tile_rows[max(i, k)].start + 2 * min(i, k) + (i < k)]


@inline
def _reduced(v: Spatial, pivots: tuple[Spatial, ...]) -> Spatial:
    """After these steps of Gauss-Jordan elimination. All six of a tile's steps solve for `v`."""
    for k in range(len(pivots)):
        v = replaced(v, k, 0.0) + pivots[k] * component(v, k)
    return v


@inline
def _pivot(column: Spatial, k: int) -> Spatial:
    return replaced(-column, k, 1.0) * (1.0 / component(column, k))


@inline
def _factorized(m: Mat6) -> Mat6:
    a = _pivot(m[0], 0)
    b = _pivot(_reduced(m[1], (a,)), 1)
    c = _pivot(_reduced(m[2], (a, b)), 2)
    d = _pivot(_reduced(m[3], (a, b, c)), 3)
    e = _pivot(_reduced(m[4], (a, b, c, d)), 4)
    return a, b, c, d, e, _pivot(_reduced(m[5], (a, b, c, d, e)), 5)


@inline
def _solved(m: Mat6, pivots: Mat6) -> Mat6:
    return (
        _reduced(m[0], pivots),
        _reduced(m[1], pivots),
        _reduced(m[2], pivots),
        _reduced(m[3], pivots),
        _reduced(m[4], pivots),
        _reduced(m[5], pivots),
    )


@kernel
def solve_in_place(matrix: Skyline) -> None:
    """By block LU. The rows' `values` are the right side, and become the solution."""
    tiles, rows = matrix.tiles, matrix.tile_rows
    for i in range(matrix.height):
        row, diagonal = rows[i], tiles[rows[i].start + 2 * i]
        for k in range(row.first, i):
            other, at = rows[k], row.start + 2 * k
            below, above = tiles[at].entries, tiles[at + 1].entries
            for n in range(max(row.first, other.first), k):
                own, others = row.start + 2 * n, other.start + 2 * n
                below = minus_product6(below, tiles[own].entries, tiles[others + 1].entries)
                above = minus_product6(above, tiles[others].entries, tiles[own + 1].entries)
            above = _solved(above, tiles[other.start + 2 * k].entries)
            tiles[at].entries, tiles[at + 1].entries = below, above
            diagonal.entries = minus_product6(diagonal.entries, below, above)
            row.values -= apply6(below, other.values)
        diagonal.entries = pivots = _factorized(diagonal.entries)
        row.values = _reduced(row.values, pivots)
    for i in range(matrix.height - 1, 0, -1):
        row = rows[i]
        for k in range(row.first, i):
            rows[k].values -= apply6(tiles[row.start + 2 * k + 1].entries, row.values)
