"""One-step constraint selection: one choice of states in each tick, and a bounded repair if it is wrong."""

from rtsim.kernels.contact.impacts import bounce
from rtsim.kernels.contact.impulses import count_points
from rtsim.kernels.contact.pressure import even_out_pivots
from rtsim.kernels.contact.problem import SELECTED, Patch, Problem, Workspace
from rtsim.kernels.contact.repair import repair
from rtsim.kernels.contact.rules import all_valid, is_valid, make_wishes
from rtsim.kernels.contact.states import clamp, states_from_impulses, try_states
from rtsim.kernels.jit import inline, kernel

REPAIR_UPDATES = 512  # of single points: the fixed cost of a repair
SELECTING_WORK = 30_000  # no limit for two feet; a single try for a heap
MIN_SWEEPS, MAX_SWEEPS = 8, 32


@inline
def _select(patch: Patch) -> None:
    """Take the state nearest to the wishes: none, vertex, edge or face.

    The weighted distance to a state is a constant less the sum of the wishes of the points that it clamps.
    """
    first = second = -1
    first_wish = second_wish = face_wish = 0.0
    for i, contact in enumerate(patch.contacts):
        face_wish += contact.wish
        if contact.wish > first_wish:
            second, second_wish, first, first_wish = first, first_wish, i, contact.wish
        elif contact.wish > second_wish:
            second, second_wish = i, contact.wish
    face = face_wish > first_wish + second_wish
    for i, contact in enumerate(patch.contacts):
        if not (contact.wish > 0.0 if face else i in (first, second)):
            contact.clamped = False
        elif not contact.clamped:
            clamp(patch, contact)


@kernel
def _select_and_solve(problem: Problem) -> bool:
    for patch in problem.patches:
        if not is_valid(patch):
            make_wishes(patch, problem.dt)
            _select(patch)
    return try_states(problem, True) and all_valid(problem)


def solve(problem: Problem, workspace: Workspace) -> None:
    problem.max_work = SELECTING_WORK
    even_out_pivots(problem)
    states_from_impulses(problem)
    # The last tick's states are tried on this tick's dynamics. Mostly, no point wishes to change.
    if not (try_states(problem, True) and all_valid(problem)):
        problem.outcome = SELECTED
        if not _select_and_solve(problem):
            repair(problem, min(max(REPAIR_UPDATES // (count_points(problem) + 1), MIN_SWEEPS), MAX_SWEEPS))
    bounce(problem)
