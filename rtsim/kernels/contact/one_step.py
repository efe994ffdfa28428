"""One-step constraint selection: states are chosen patch by patch, and checked by one linear solve.

The last tick's states come first. If they fail, the ranked rules choose; if those fail, each patch's own 6x6
block does; and then the repair takes over. The work of all this has a budget that follows the time step.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.kernels.algebra import apply6, velocity_at
from rtsim.kernels.contact.impacts import bounce
from rtsim.kernels.contact.impulses import sum_impulses
from rtsim.kernels.contact.pressure import even_out_pivots
from rtsim.kernels.contact.problem import SELECTED, Patch, Problem, Workspace
from rtsim.kernels.contact.repair import repair
from rtsim.kernels.contact.rules import all_valid, is_valid, make_wishes
from rtsim.kernels.contact.states import COMPLIANCE, clamp, linearize_point, states_from_impulses, try_states
from rtsim.kernels.contact.steady import is_steady
from rtsim.kernels.contact.sweeps import prepare_points, sweep_patch

WORK_PER_SECOND = 5e8  # so that an island's hardest solve takes most of a tick
MIN_BUDGET = 100_000  # that of a tick of 0.2 ms; a shorter one is not meant for real time
SELECTING_SHARE = 0.06  # of the budget: at 1 kHz no limit for two feet, and a try or two for a heap
BLOCK_SWEEPS = 8
GOOD_ENOUGH = 3e-4  # m/s; 3% of what gravity adds in a millisecond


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


@inline
def _select_by_rules(problem: Problem) -> None:
    for patch in problem.patches:
        if not is_valid(patch):
            make_wishes(patch, problem.dt)
            _select(patch)


@kernel
def _select_by_block(patch: Patch) -> None:
    """Take the state that the patch would have if the others kept their impulses."""
    prepare_points(patch, 0.0)
    sum_impulses(patch)
    twist = patch.twist
    for _ in range(BLOCK_SWEEPS):
        before = patch.wrench
        residual = sweep_patch(patch, twist, 0.0)
        twist += apply6(patch.mobility, patch.wrench - before)
        if residual < COMPLIANCE:
            break
    for contact in patch.contacts:
        contact.velocity, contact.clamped = velocity_at(twist, contact.lever), contact.impulse.z > 0.0
        if contact.clamped:
            linearize_point(patch, contact)


@kernel
def _states_hold(problem: Problem) -> bool:
    return try_states(problem, True) and all_valid(problem)


@inline
def _select_states(problem: Problem) -> bool:
    _select_by_rules(problem)
    if _states_hold(problem):
        return True
    if problem.work > problem.max_work:
        return False
    for patch in problem.patches:
        if not patch.is_clean:
            _select_by_block(patch)
    return _states_hold(problem)


def solve(problem: Problem, workspace: Workspace) -> None:
    if is_steady(problem):
        problem.tested += 1
        return
    budget = max(int(WORK_PER_SECOND * problem.dt), MIN_BUDGET)
    problem.max_work = int(SELECTING_SHARE * budget)
    even_out_pivots(problem)
    states_from_impulses(problem)
    if not _states_hold(problem):
        problem.outcome = SELECTED
        if not _select_states(problem):
            repair(problem, budget, GOOD_ENOUGH)
    bounce(problem)
