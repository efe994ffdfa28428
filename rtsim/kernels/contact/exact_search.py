"""The search over contact states: test candidates, always correcting the best so far, until one is valid.

Friction can leave no state free of violations. The search then runs out of corrections, or reaches
MAX_CANDIDATES or MAX_WORK, and the tick is repaired by sweeps.
"""

import math

import numpy as np

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array, Grid, Table, table
from rtsim.kernels.contact.impacts import bounce
from rtsim.kernels.contact.impulses import count_points, restore
from rtsim.kernels.contact.pressure import even_out_pivots, pivots
from rtsim.kernels.contact.problem import SELECTED, Problem, Workspace
from rtsim.kernels.contact.repair import repair
from rtsim.kernels.contact.rules import is_valid, judge, lets_go, make_wishes, sinks
from rtsim.kernels.contact.states import clamp, states_from_impulses, try_states

MAX_CANDIDATES = 256
REPAIR_WORK = 5_000_000  # with the search's; a reference need not keep up with real time
MAX_WORK = 1_000_000  # hundreds of solves for two feet, and dozens for a robot that lies on many links
BATCH = -1  # the correction of many points at once
SPENT = -2


class Candidate:
    """A choice of clamped points that has been tested."""

    key: int
    cost: float
    batch_pending: bool


class ExactSearch(Workspace):
    center_of_pressure: bool

    candidates: Array[Candidate]  # the next two have a row for each, and a column for each point
    clamps: Grid[bool]
    corrections: Grid[float]  # the weights of violations that no candidate has corrected yet

    @staticmethod
    def scratch(points: int) -> dict[str, Table]:
        return {
            "candidates": table(Candidate, MAX_CANDIDATES),
            "clamps": np.zeros((MAX_CANDIDATES, points), np.bool_),
            "corrections": np.zeros((MAX_CANDIDATES, points)),
        }


@inline
def _in_batch(is_simple: bool, clamped: bool) -> bool:
    """Whether a point is corrected together with the others.

    Between two pads a single point is as valid as a face, but lets the body pivot, so faces are tried first.
    """
    return clamped or not is_simple


@kernel
def _test(problem: Problem, search: ExactSearch, index: int) -> bool:
    """Solve the states as they stand, and rank them. Returns whether they are valid."""
    candidate, clamps, corrections = (
        search.candidates[index],
        search.clamps[index],
        search.corrections[index],
    )
    valid = try_states(problem, search.center_of_pressure)
    candidate.cost, candidate.batch_pending, i = 0.0, False, 0
    for patch in problem.patches:
        violated, worst = not is_valid(patch), 0
        if violated:
            make_wishes(patch, problem.dt)
        for contact in patch.contacts:
            clamps[i], corrections[i] = contact.clamped, 0.0
            if violated and (patch.tipping or sinks(contact) or lets_go(contact)):
                worst = max(worst, judge(patch, contact, problem.dt)[0])
                if (contact.wish > 0.0) != contact.clamped:
                    corrections[i] = abs(contact.wish)
                    candidate.batch_pending |= _in_batch(problem.is_simple, contact.clamped)
            i += 1
        valid &= index == 0 or problem.is_simple or not pivots(patch)
        if violated:
            valid = False
            candidate.cost += (len(problem.patches) + 1.0) ** worst  # outweighs all patches of a lower rank
    return valid


@inline
def _head(search: ExactSearch, count: int) -> int:
    """The best candidate in the queue. Among equals the newest, which is furthest along."""
    best = 0
    for index in range(count):
        if search.candidates[index].cost <= search.candidates[best].cost:
            best = index
    return best


@inline
def _next_correction(search: ExactSearch, head: int, points: int) -> int:
    """BATCH first, then single points by the rank of their violation, then SPENT."""
    if search.candidates[head].batch_pending:
        search.candidates[head].batch_pending = False
        return BATCH
    corrections, best, weight = search.corrections[head], SPENT, 0.0
    for i in range(points):
        if corrections[i] > weight:
            best, weight = i, corrections[i]
    if best != SPENT:
        corrections[best] = 0.0
    return best


@inline
def _is_new(search: ExactSearch, index: int, points: int) -> bool:
    key = 0
    for i in range(points):
        key = key * 1_000_003 + search.clamps[index, i]
    search.candidates[index].key = key
    new = True
    for other in search.candidates[:index]:
        new &= other.key != key
    return new


@kernel
def _generate(search: ExactSearch, index: int, points: int, is_simple: bool) -> bool:
    """Set up an untested candidate. Returns whether there was one."""
    while True:
        head = _head(search, index)
        if search.candidates[head].cost == math.inf:
            return False
        correction = _next_correction(search, head, points)
        if correction == SPENT:
            search.candidates[head].cost = math.inf
            continue
        for i in range(points):
            clamped = search.clamps[head, i]
            batched = (
                correction == BATCH and _in_batch(is_simple, clamped) and search.corrections[head, i] > 0.0
            )
            search.clamps[index, i] = clamped != (batched or i == correction)
        if _is_new(search, index, points):
            return True


@kernel
def _impose(problem: Problem, search: ExactSearch, index: int) -> None:
    restore(problem, 1.0)
    states_from_impulses(problem)
    i = 0
    for patch in problem.patches:
        for contact in patch.contacts:
            if not search.clamps[index, i]:
                contact.clamped = False
            elif not contact.clamped:
                clamp(patch, contact)
            i += 1


@kernel
def _search(problem: Problem, search: ExactSearch) -> bool:
    states_from_impulses(problem)
    if _test(problem, search, 0):
        return True
    problem.outcome, points = SELECTED, count_points(problem)
    _is_new(search, 0, points)
    for index in range(1, MAX_CANDIDATES):
        if problem.work > MAX_WORK or not _generate(search, index, points, problem.is_simple):
            break
        _impose(problem, search, index)
        if _test(problem, search, index):
            return True
    return False


def solve(problem: Problem, workspace: ExactSearch) -> None:
    problem.max_work = MAX_WORK
    even_out_pivots(problem)
    if not _search(problem, workspace):
        repair(problem, REPAIR_WORK, 0.0)
    bounce(problem)
