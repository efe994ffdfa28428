"""Each island's constraints: gathered, solved by the scene's contact model, and applied."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.stages import run_contact_model
from rtsim.kernels.contact.impulses import gather_changes
from rtsim.kernels.contact.problem import KEPT, MAX_RESIDUAL, REPAIRED, UNCONVERGED, Problem
from rtsim.kernels.contact.recovery import needs_recovery
from rtsim.kernels.contact.self_stress import release_self_stress
from rtsim.kernels.contact.sweeps import keep_passive
from rtsim.kernels.delassus import assemble
from rtsim.kernels.dynamics import spread_impulses
from rtsim.kernels.footprint import spread_friction
from rtsim.kernels.islands import gather_island, link_manifolds
from rtsim.kernels.joint_rows import add_couplings, add_joint_rows
from rtsim.kernels.patches import load_patch, store_patch
from rtsim.kernels.shifts import plan_shifts
from rtsim.kernels.wedges import yield_wedges
from rtsim.kernels.world import NONE, World


@inline
def _gather_constraints(w: World, island: Array[int]) -> None:
    patch_count = contact_count = w.row_count = 0
    for index in island:
        tree = w.trees[index]
        t, tree.is_shifted = tree.first_manifold, False
        while t != NONE:
            manifold, patch = w.collider.manifolds[t], w.patches[patch_count]
            end = contact_count + manifold.end_point - manifold.first_point
            patch.manifold, patch.contacts = t, w.contacts[contact_count:end]
            load_patch(w, manifold, patch)
            spread_friction(w, manifold, patch)
            t, patch_count, contact_count = manifold.next_of_tree, patch_count + 1, end
        add_joint_rows(w, tree)
        add_couplings(w, tree)
    w.problem.patches, w.problem.rows = w.patches[:patch_count], w.rows[: w.row_count]


@kernel
def apply_solution(w: World, island: Array[int]) -> None:
    problem = w.problem
    gather_changes(problem)
    for index in island:
        tree = w.trees[index]
        for dof in w.dofs[tree.first_dof : tree.end_dof]:
            if dof.slot != NONE:
                dof.own_change, dof.slot = problem.changes[dof.slot], NONE
        spread_impulses(w, tree)


@inline
def _solve(w: World, problem: Problem, island: Array[int]) -> None:
    problem.outcome, problem.residual = KEPT, 0.0
    release_self_stress(problem)
    run_contact_model(w.contact_model, problem, w.contact_workspace[0])
    yield_wedges(w, island)
    if problem.residual > MAX_RESIDUAL and not problem.is_elastic:
        keep_passive(problem)
    w.tick_solves[problem.outcome if problem.residual <= MAX_RESIDUAL else UNCONVERGED] += 1
    w.tick_repaired |= problem.outcome == REPAIRED
    w.tick_residual = max(w.tick_residual, problem.residual)


@kernel
def solve_constraints(w: World) -> None:
    problem = w.problem
    w.tick_repaired, w.tick_residual, problem.tested = False, 0.0, 0
    for outcome in range(len(w.tick_solves)):
        w.tick_solves[outcome] = 0
    link_manifolds(w)
    for index, tree in enumerate(w.trees):
        if tree.visit != NONE:
            continue
        island = w.island[: gather_island(w, index)]
        _gather_constraints(w, island)
        if (len(problem.patches) or len(problem.rows)) and assemble(w, island):
            _solve(w, problem, island)
            for patch in problem.patches:
                store_patch(w, patch)
            for row in problem.rows:
                w.row_impulses[row.memory] = row.impulse
            if needs_recovery(problem):
                plan_shifts(w, island)
            apply_solution(w, island)


@inline
def count_solves(w: World) -> None:
    """Add this tick's outcome to the totals, once the tick is accepted."""
    for outcome, count in enumerate(w.tick_solves):
        w.solves[outcome] += count
    w.unconverged_streak = w.unconverged_streak + 1 if w.tick_solves[UNCONVERGED] else 0
    w.repairs += w.tick_repaired
    w.worst_residual = max(w.worst_residual, w.tick_residual)
