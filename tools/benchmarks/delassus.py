"""Time the Delassus matrix of the standing humanoid: in body space, against unit forces at each point.

It calls the kernels directly. Both ways share one factorization.
"""

import argparse
import functools
import sys

import internals
import numba
import numpy as np
import oracle
import scenes
from measuring import least_of, print_table, timed
from scipy.linalg import block_diag
from stock_scenes import built_in

from rtsim.compiler.jit import OPTIONS, inline
from rtsim.compiler.records import Array, Grid, numba_type
from rtsim.compiler.simd import dot
from rtsim.kernels.algebra import identity3, velocity_at, wrench_of, write3, zero6
from rtsim.kernels.delassus import assemble
from rtsim.kernels.dynamics import advance_freely, spread_impulses
from rtsim.kernels.patches import origins
from rtsim.kernels.world import NONE, Tree, World
from rtsim.sim.engine import INTEGER, WORLDS

REPEATS = 200


def in_body_space(worlds: Array[World], repeats: int, _: Grid[float]) -> None:
    w = worlds[0]
    advance_freely(w, w.trees[0], 0.0)  # the last tick's factors are of the pose before it
    for _repeat in range(repeats):
        for dof in w.dofs:
            dof.slot = NONE
        assemble(w, w.island[:1])


@inline
def _gather_impulses(w: World, tree: Tree) -> None:
    """From the leaves to the root, through the factors as they stand."""
    for n in range(len(tree.outward) - 1, -1, -1):
        body = w.bodies[tree.outward[n]]
        impulse = body.impulse
        for d in range(body.end_dof - 1, body.first_dof - 1, -1):
            dof = w.dofs[d]
            taken = dot(dof.motion, impulse)
            dof.own_change = taken * dof.inverse_inertia
            impulse -= dof.gain * taken
        if body.parent != NONE:
            w.bodies[body.parent].impulse += impulse


@inline
def _read_points(w: World, velocities: Array[float]) -> None:
    column = 0
    for patch in w.problem.patches:
        manifold = w.collider.manifolds[patch.manifold]
        change, origin = w.bodies[manifold.body].change, origins(w, manifold)[0]
        for contact in patch.contacts:
            write3(velocities, column, velocity_at(change, origin + contact.lever))
            column += 3


def at_each_point(worlds: Array[World], repeats: int, matrix: Grid[float]) -> None:
    w = worlds[0]
    tree, manifolds = w.trees[0], w.collider.manifolds
    for body in w.bodies:
        body.impulse = zero6()
    for _ in range(repeats):
        row = 0
        for patch in w.problem.patches:
            pushed, origin = (
                w.bodies[manifolds[patch.manifold].body],
                origins(w, manifolds[patch.manifold])[0],
            )
            for contact in patch.contacts:
                for axis in identity3():
                    pushed.impulse = wrench_of(axis, origin + contact.lever)
                    _gather_impulses(w, tree)
                    spread_impulses(w, tree)
                    b = manifolds[patch.manifold].body
                    while b != NONE:
                        w.bodies[b].impulse, b = zero6(), w.bodies[b].parent
                    _read_points(w, matrix[row])
                    row += 1


def main(parser: argparse.ArgumentParser) -> None:
    parser.parse_args()
    signature = WORLDS, INTEGER, numba_type(Grid[float])
    ways = [numba.njit(**OPTIONS)(way) for way in (in_body_space, at_each_point)]
    compiled, rows = [way.compile(signature) for way in ways], []
    for vertices in (4, 8, 16, 64):
        scene = built_in("jump")
        for sole in scene["robot"][0]["sole"]:
            sole["vertices"] = vertices
        sim = scenes.simulate(**scene)
        sim.step()
        levers = sim._engine.arrays["contacts"]["lever"][: 2 * vertices]
        matrix = np.zeros((3 * len(levers),) * 2)
        runs = [functools.partial(way, sim._engine.worlds, REPEATS, matrix) for way in compiled]
        body, points = least_of(lambda runs=runs: [timed(run) for run in runs], 9) / REPEATS
        to_points = block_diag(
            *(
                np.vstack([np.hstack([-oracle.skew(r), np.eye(3)]) for r in foot])
                for foot in np.split(levers, 2)
            )
        )
        blocks = internals.delassus_of(sim).matrix
        if not np.allclose(to_points @ blocks @ to_points.T, matrix, rtol=0, atol=1e-9):
            sys.exit("The two matrices differ.")
        rows.append([len(levers), f"{body:.2f}", f"{points:.1f}", f"{points / body:.0f}"])
    print_table(["Points", "Body space, µs", "Unit forces at each point, µs", "Ratio"], rows)
