"""Rays that a program casts into a simulation."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtsim.base.arrays import Array
from rtsim.base.errors import UsageError
from rtsim.compiler.records import Table, table
from rtsim.kernels.ray_records import Ray
from rtsim.kernels.world import NONE
from rtsim.sim.engine import Engine


class RayHits(NamedTuple):
    """For each ray. One that hits nothing has an infinite distance. It and the ground have the indices -1."""

    distance: Array
    model: NDArray[np.int64]
    link: NDArray[np.int64]


def _vectors(origins: ArrayLike, directions: ArrayLike) -> tuple[Array, Array]:
    try:
        starts, ways = np.asarray(origins, np.float64), np.asarray(directions, np.float64)
        if starts.shape[-1:] != (3,) or ways.shape[-1:] != (3,):
            raise ValueError
        starts, ways = np.broadcast_arrays(starts, ways)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(
            "origins and directions must each be three numbers, or as many rows of three"
        ) from None
    lengths = np.linalg.norm(ways, axis=-1, keepdims=True)
    if not (np.isfinite(starts).all() and np.isfinite(lengths).all() and lengths.all()):
        raise UsageError("origins and directions must be finite, and no direction can be zero")
    return starts, ways / lengths


class Caster:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._ignored: Collection[int] | None = None
        self._targets: Table

    def cast(self, origins: ArrayLike, directions: ArrayLike, ignored: Collection[int]) -> RayHits:
        """`ignored` are the indices of models."""
        engine, (starts, ways) = self._engine, _vectors(origins, directions)
        if ignored != self._ignored:
            self._targets = engine.layout.targets.table(lambda tree, _: tree not in ignored)
            self._ignored = ignored
        rays = table(Ray, *starts.shape[:-1])
        rays["origin"], rays["direction"], rays["distance"] = starts, ways, np.inf
        rays["body"] = rays["link"] = NONE
        engine.cast_rays(engine.worlds, self._targets, rays.reshape(-1))
        model = np.asarray(np.append(engine.arrays["bodies"]["tree"], NONE)[rays["body"]])
        return RayHits(rays["distance"].copy(), model, rays["link"].copy())
