"""What was measured on the held-out part of a log, beside the model before and after the fit."""

from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array


class Curves(NamedTuple):
    """Of one signal. Tables have a row for each of all `times`, and a column for each of `names`."""

    signal: str
    names: list[str]
    units: list[str]  # of each of the names
    times: list[Array]  # of each piece
    measured: Array
    simulated: list[Array]  # before and after

    def errors(self) -> Array:
        """Root mean squares: a row before and one after, and a column for each name."""
        return np.sqrt([np.mean((each - self.measured) ** 2, axis=0) for each in self.simulated])

    def overall(self) -> tuple[float, float]:
        before, after = np.sqrt(np.mean(self.errors() ** 2, axis=1))
        return float(before), float(after)
