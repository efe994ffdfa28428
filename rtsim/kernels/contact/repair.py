"""What the selecting models fall back on when their states are not valid."""

from rtsim.kernels.contact.impulses import restore, save
from rtsim.kernels.contact.problem import REPAIRED, Problem
from rtsim.kernels.contact.relaxation import SETTLED, relax
from rtsim.kernels.contact.rules import all_valid
from rtsim.kernels.contact.states import states_from_impulses, try_states
from rtsim.kernels.contact.sweeps import sweep, warm_start
from rtsim.kernels.jit import kernel

CONVERGED = 1e-9  # m/s; so near the solution, the sweeps point to the right states
UNLIMITED = 1 << 62  # a repair counts its steps instead


@kernel
def repair(problem: Problem, sweeps: int) -> None:
    """Start again from the saved impulses, and end with legal ones at a bounded cost."""
    problem.outcome, problem.max_work = REPAIRED, UNLIMITED
    warm_start(problem)
    if not problem.is_simple:
        relax(problem)
    sweep(problem, sweeps, CONVERGED if problem.is_simple else SETTLED, 0.0)
    if problem.is_simple:
        # The states that the sweeps point to are solved exactly, if that is valid.
        save(problem)
        states_from_impulses(problem)
        if try_states(problem, True) and all_valid(problem):
            problem.residual = 0.0
        else:
            restore(problem, 1.0)
