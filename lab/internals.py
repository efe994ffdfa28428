"""What tests and benchmarks read from inside the engine, about the last tick of a scene of one model."""

from typing import NamedTuple

import numpy as np
from scenes import contacts_of, problem_of
from scipy.linalg import block_diag

from rtsim.kernels.contact.exact_search import MAX_CANDIDATES as MAX_CANDIDATES
from rtsim.kernels.world import ROWS_PER_JOINT


class Delassus(NamedTuple):
    """Six columns for each patch, spin then velocity in world axes; then one for each joint row."""

    matrix: np.ndarray
    links: list[str]
    origins: np.ndarray  # from the link's origin at the start of the tick
    joints: list[int]


def _path(sim, constraint):
    responses = sim._engine.arrays["responses" if "contacts" in constraint.dtype.names else "row_responses"]
    _, _, length, size, address, *_ = constraint["path"]
    return responses[(address - responses.ctypes.data) // size :][:length]


def delassus_of(sim):
    """Multiplied out from its factors. Its diagonal blocks are checked against those that the solvers use."""
    engine, problem, manifolds = sim._engine, problem_of(sim), contacts_of(sim)[0]
    arrays = engine.arrays
    patches, rows = (arrays[name][: problem[name][2]] for name in ("patches", "rows"))
    factor = np.zeros((problem["size"], 6 * len(patches) + len(rows)))
    for p, patch in enumerate(patches):
        path = _path(sim, patch)
        factor[path["slot"], 6 * p : 6 * p + 6] = path["impulses"][:, :, :3].reshape(-1, 6)
    for r, row in enumerate(rows):
        factor[_path(sim, row)["slot"], 6 * len(patches) + r] = _path(sim, row)["impulse"]
    matrix = factor.T * arrays["inverse_inertia"][: problem["size"]] @ factor
    own = block_diag(*patches["mobility"][..., :3].reshape(-1, 6, 6), np.diag(rows["mobility"]))
    assert np.allclose(own, np.where(own == 0, 0, matrix), rtol=1e-10, atol=1e-12)
    links = [engine.layout.body_name(body).split("'")[1] for body in manifolds["body"]]
    return Delassus(matrix, links, manifolds["center"].copy(), (rows["memory"] // ROWS_PER_JOINT).tolist())


def normal_forces(sim):
    return contacts_of(sim)[1]["impulse"][:, 2] / sim.dt


def states_tested(sim):
    return int(problem_of(sim)["tested"])


def gaps(sim):
    return contacts_of(sim)[1]["gap"].copy()


def depth(sim):
    """Of the deepest point below the floor."""
    return max(0.0, -gaps(sim).min(initial=0.0))


def copy_expectations(source, target):
    """The changes of speed that a simulation expects of its next tick are state too."""
    for field in ("expected_change", "expected_reaction"):
        target._engine.arrays["dofs"][field] = source[field]


def dofs_of(sim):
    return sim._engine.arrays["dofs"].copy()


def half_changes(sim):
    """From each joint's speed before the last tick to that at which its velocity-product terms were taken."""
    return dofs_of(sim)["half_change"][sim._engine.arrays["joints"]["dof"]]
