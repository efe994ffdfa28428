"""How a foot stands, from the contact points that carry it."""

from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.view.moment import GROUND, Contacts

_SPREAD = 0.002  # m; points that are no further apart count as one
_STATES = ("on a point", "on an edge", "flat")


class Footing(NamedTuple):
    """How a foot stands, in words, with its total force and its centre of pressure."""

    state: str
    force: Array
    centre: Array | None = None  # of pressure


def footing(link: int, contacts: Contacts) -> Footing:
    """Work out how this link stands, from the contact points on it."""
    side = contacts.sides(link, link + 1)
    touching = side != 0
    points, forces = contacts.position[touching], (contacts.force * side[:, None])[touching]
    total = forces.sum(axis=0)
    if not len(points):
        return Footing("in the air", total)
    offsets = points - points.mean(axis=0)
    axes = np.linalg.svd(offsets)[2]
    rank = min(int((np.ptp(offsets @ axes.T, axis=0) > _SPREAD).sum()), 2)
    on_ground = (contacts.other[touching] == GROUND).all()
    normal = np.array([0.0, 0.0, 1.0]) if on_ground else axes[2] if rank == 2 else total
    loads = np.abs(forces @ normal)
    centre = np.average(points, axis=0, weights=loads if loads.any() else None)
    slides = contacts.slides[touching].all()
    return Footing(_STATES[rank] + (", sliding" if slides else ""), total, centre)
