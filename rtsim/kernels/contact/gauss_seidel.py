"""Rigid contact by warm-started Gauss-Seidel sweeps over the points."""

from rtsim.kernels.contact.impacts import bounce
from rtsim.kernels.contact.problem import Problem, Workspace
from rtsim.kernels.contact.sweeps import solve_by_sweeps


class GaussSeidel(Workspace):
    sweeps: int
    tolerance: float  # m/s


def solve(problem: Problem, workspace: GaussSeidel) -> None:
    solve_by_sweeps(problem, workspace.sweeps, workspace.tolerance, 0.0)
    bounce(problem)
