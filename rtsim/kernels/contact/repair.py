"""What the selecting models fall back on when their states are not valid.

1. A few conjugate sweeps find most solutions.
2. In an island that is nearly at rest, the states that they point to are solved exactly, so that it stops.
3. If that fails in a heap, sweeps could circle for ever while it creeps. The convex relaxation has one
   solution, which is rest whenever friction can hold the heap, so it is solved instead.
4. More sweeps follow while the error matters.
5. If they stall, as under a great ratio of masses, Newton's method on the relaxation takes over.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.kernels.algebra import clip, norm
from rtsim.kernels.contact.conjugate import sweep_conjugately
from rtsim.kernels.contact.impulses import restore, save
from rtsim.kernels.contact.problem import MAX_RESIDUAL, REPAIRED, Problem
from rtsim.kernels.contact.relaxation import relax
from rtsim.kernels.contact.rules import all_valid
from rtsim.kernels.contact.states import states_from_impulses, try_states
from rtsim.kernels.contact.sweeps import warm_start

FIRST_SWEEPS, MAX_SWEEPS = 20, 300
PATIENCE = 30  # sweeps; the residual of conjugate sweeps does not fall steadily
SHARE_OF_SPEED = 1e-3  # the tolerance, as a share of the fastest speed at a loaded patch,
TIGHTEST, LOOSEST = 1e-7, 1e-4  # m/s; between these. The second is 0.1 µm in a millisecond.
NEARLY_AT_REST = 2e-2  # m/s; what gravity adds in two milliseconds
DOFS_PER_PATCH = 4  # an island with fewer has many more constraints than it needs
SETTLING_WORK = 25  # for each pair of a heap's dofs: about twenty Newton steps
FINISHING_WORK = 30_000  # a full solve of friction for a robot, and a step or two for a heap


@inline
def _fastest_speed(problem: Problem) -> float:
    speed = 0.0
    for patch in problem.patches:
        if patch.wrench.linear.z > 0.0:
            speed = max(speed, norm(patch.approach.linear))
    return speed


@kernel
def _finish(problem: Problem) -> None:
    """Solve the states of the impulses as they stand, and keep the result if it is valid."""
    budget = problem.max_work
    problem.max_work = min(problem.work + FINISHING_WORK, budget)
    save(problem)
    states_from_impulses(problem)
    if try_states(problem, True) and all_valid(problem):
        problem.residual = 0.0
    else:
        restore(problem, 1.0)
    problem.max_work = budget


@inline
def _can_settle(problem: Problem) -> bool:
    """Whether it is a heap, and the budget has room for the Newton steps that settle one."""
    if DOFS_PER_PATCH * len(problem.patches) <= problem.size:
        return False
    return SETTLING_WORK * problem.size**2 < problem.max_work


@kernel
def repair(problem: Problem, budget: int, good_enough: float) -> None:
    """Start again from the saved impulses, and end with legal ones when the work reaches the budget.

    A residual under `good_enough` is left to the next tick, which starts from this one's impulses.
    """
    problem.outcome, problem.max_work = REPAIRED, budget
    warm_start(problem)
    speed = _fastest_speed(problem)
    tolerance = clip(SHARE_OF_SPEED * speed, TIGHTEST, LOOSEST)
    sweep_conjugately(problem, FIRST_SWEEPS, tolerance, PATIENCE)
    if problem.is_simple or speed < NEARLY_AT_REST:
        _finish(problem)
    if problem.residual <= tolerance or problem.work > budget:
        return
    if speed < NEARLY_AT_REST and _can_settle(problem):
        relax(problem, False)
        sweep_conjugately(problem, 2, tolerance, PATIENCE)
        if problem.residual > tolerance:
            _finish(problem)
        good_enough = MAX_RESIDUAL
    if problem.residual <= good_enough:
        return
    sweep_conjugately(problem, MAX_SWEEPS, tolerance, PATIENCE)
    if problem.residual > MAX_RESIDUAL and problem.work < budget // 2:
        relax(problem, True)
        sweep_conjugately(problem, MAX_SWEEPS, tolerance, PATIENCE)
