"""The kernels' manifolds as a table of contact points. The recorder uses it too, so it loads no Numba."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Named

if TYPE_CHECKING:
    from rtsim.sim.engine import Engine

GROUND = -1


def _owners(manifolds: NDArray[Any]) -> NDArray[np.intp]:
    return np.repeat(np.arange(len(manifolds)), manifolds["end_point"] - manifolds["first_point"])


def contact_table(
    manifolds: NDArray[Any], points: NDArray[Any], kept: NDArray[np.bool_], models: NDArray[Any], dt: float
) -> Named:
    """A row for each of the points that is `kept`. `models` has the index of each body's model."""
    owner = _owners(manifolds)[kept]
    other, axes = manifolds["other"][owner], manifolds["frame"][owner, :, :3]
    return {
        "model": models[manifolds["body"][owner]],
        "link": points["link"][kept],
        "other_model": np.where(other == GROUND, GROUND, models[other]),
        "other_link": np.where(other == GROUND, GROUND, points["other_link"][kept]),
        "position": manifolds["origin"][owner] + points["position"][kept],
        "force": np.einsum("pa,pax->px", points["impulse"][kept], axes) / dt,
    }


def last_contacts(engine: "Engine") -> Named:
    """Without those of a model that has been placed since, which `Engine.state_was_assigned` marks."""
    manifolds, points = engine.last_contacts().values()
    bodies = engine.arrays["bodies"]
    holds = (bodies["last_manifold"][manifolds["body"]] >= 0) & (manifolds["other"] >= GROUND)
    kept = points["impulse"].any(axis=1) & holds[_owners(manifolds)]
    return contact_table(manifolds, points, kept, bodies["tree"], engine.dt)
