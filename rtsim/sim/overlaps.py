"""Shapes that overlap where a scene starts."""

from typing import NamedTuple

import numpy as np

from rtsim.base.names import some
from rtsim.kernels.world import NONE
from rtsim.sim.engine import Engine

MIN_DEPTH = 2e-6  # m; less is the rounding of a scene's numbers
MIN_SINKING = 1e-3  # m; of a model that floats into the ground, which lifts it within 20 ms
MAX_WARNINGS = 5


class Overlap(NamedTuple):
    """Two bodies, in words."""

    body: str
    other: str
    is_self: bool


def overlaps_of(engine: Engine, tree: int) -> dict[Overlap, float]:
    """Before the first tick: how deep the bodies of one model are in each other and in anything else."""
    trees, name, depths = engine.arrays["bodies"]["tree"], engine.layout.body_name, dict[Overlap, float]()
    for first, second, depth in engine.initial_overlaps(MIN_DEPTH):
        if own := sorted(each for each in (first, second) if each != NONE and trees[each] == tree):
            other = second if own[0] == first else first
            key = Overlap(name(own[0]), "the ground" if other == NONE else name(other), len(own) == 2)
            depths[key] = max(depth, depths.get(key, 0.0))
    return depths


def _warn_of_exclusions(engine: Engine) -> None:
    """Links that overlap at the start never collide, even if their file says that they do."""
    for tree in engine.layout.trees:
        model, links = tree.model, tree.model.mechanism.links
        if model.self_collision and model.mechanism.self_collision is not None:
            first = engine.arrays["trees"]["first_exclusion"][tree.index]
            now = engine.arrays["excluded"][first:][: len(links) ** 2].reshape(len(links), -1)
            if pairs := [
                f"{links[a].name} and {links[b].name}" for a, b in np.argwhere(now & ~tree.exclusions())
            ]:
                model.place.warn(f"these links overlap at the start, so they never collide: {some(pairs)}")


def warn_of_overlaps(engine: Engine) -> None:
    _warn_of_exclusions(engine)
    layout, depths = engine.layout, dict[tuple[int, int], float]()
    for body, other, depth in engine.initial_overlaps(MIN_DEPTH):
        tree = engine.arrays["trees"][engine.arrays["bodies"][body]["tree"]]
        if other != NONE or not tree["is_floating"] or depth > MIN_SINKING:
            depths[body, other] = max(depth, depths.get((body, other), 0.0))
    deepest = sorted(depths.items(), key=lambda item: -item[1])[:MAX_WARNINGS]
    for (body, other), depth in deepest:
        place = layout.trees[engine.arrays["bodies"][body]["tree"]].model.place
        obstacle = "the ground" if other == NONE else layout.body_name(other)
        place.warn(f"{layout.body_name(body)} starts {1e3 * depth:.3g} mm inside {obstacle}")
