"""Numbers that are not linear in any equation, from how well short rollouts follow the log."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import least_squares

from rtsim.base.arrays import Array
from rtsim.workflows.fit.estimates import (
    Estimate,
    Mask,
    blocks_of,
    bounds_of,
    determined,
    estimate_of,
    initial_of,
    spreads_of,
)
from rtsim.workflows.fit.parameters import Parameter

MAX_STEPS, MAX_SEARCHES = 12, 4
SETTLED = 1.15  # a change in the signals' weights, against each other, that is worth no further search
NUDGE = 0.02  # of a spread; wide enough to step over the ripples that contact makes
_SCAN = (1 / 16, 1 / 8, 1 / 4, 0.4, 0.6, 1.6, 2.5, 4.0)  # times the first value
# For each set of values, each signal's errors by sample; or None where the scene is not valid
Errors = Callable[[Sequence[Array]], list[dict[str, Array] | None]]


class Shooting:
    def __init__(self, parameters: Sequence[Parameter], errors: Errors, samples: Sequence[int]) -> None:
        """`samples` is how many each window has."""
        self._parameters, self._errors, self._samples = parameters, errors, np.array(samples)
        self._starts, self._sizes = np.cumsum([0, *samples[:-1]]), dict[str, float]()

    def _weigh(self, values: Array) -> None:
        """By each signal's error in a typical window."""
        (errors,) = self._errors([values])
        assert errors is not None
        for signal, table in errors.items():
            squares = np.add.reduceat(np.mean(table**2, axis=1), self._starts) / self._samples
            self._sizes[signal] = float(np.sqrt(max(np.median(squares), 0.01 * squares.mean(), 1e-14)))

    def _residuals(self, sets: Sequence[Array]) -> list[Array | None]:
        """A window counts as one observation, and less if it is far off, as after another bounce."""
        results: list[Array | None] = []
        for errors in self._errors(sets):
            if errors is None:
                results.append(None)
                continue
            table = np.hstack(
                [each / self._sizes[key] / np.sqrt(each.shape[1]) for key, each in errors.items()]
            )
            squares = np.add.reduceat((table**2).sum(axis=1), self._starts) / self._samples
            weights = np.sqrt(2 / (1 + np.sqrt(1 + squares / len(errors))) / self._samples)
            results.append((table * np.repeat(weights, self._samples)[:, None]).ravel())
        return results

    def _jacobian(self, values: Array, here: Array, which: Mask) -> Array:
        """Central differences for the numbers that were named, which are few and often rough."""
        (lower, upper), spreads = bounds_of(self._parameters), spreads_of(self._parameters, values)
        sets, owners = [], []
        for index in np.flatnonzero(which).tolist():
            is_free = self._parameters[index].is_named
            step = (
                NUDGE * spreads[index] * (1 if values[index] + NUDGE * spreads[index] <= upper[index] else -1)
            )
            for change in (step, -step) if is_free else (step,):
                if lower[index] <= values[index] + change <= upper[index]:
                    sets.append(values + change * np.eye(len(values))[index])
                    owners.append((index, change))
        jacobian, counts = np.zeros((len(here), len(values))), np.zeros(len(values))
        for (index, change), there in zip(owners, self._residuals(sets), strict=True):
            if there is not None:
                jacobian[:, index] += (there - here) / change
                counts[index] += 1
        return np.asarray(jacobian / np.maximum(counts, 1))

    def _scanned(self, values: Array) -> Array:
        """Far from the truth an error may have no slope, as where friction is too high for any slip."""
        for index, each in enumerate(self._parameters):
            if not each.is_named:
                continue
            tries = np.multiply(_SCAN, values[index])
            if each.upper - each.lower <= 4.001 * each.spread:
                tries = np.linspace(each.lower, each.upper, 9)
            sets = [values]
            sets += [
                np.where(np.arange(len(values)) == index, x, values)
                for x in np.clip(tries, each.lower, each.upper)
            ]
            costs = np.array([np.inf if r is None else r @ r for r in self._residuals(sets)])
            values = sets[costs.argmin()] if costs.min() < 0.98 * costs[0] else values
        return values

    def estimate(self, values: Array, active: Mask, keep: Callable[[Estimate], None]) -> Estimate:
        """Of the `active` numbers, from these values. `keep` gets each estimate on the way."""
        self._weigh(values)
        values = self._scanned(values)
        self._weigh(values)
        for _ in range(MAX_SEARCHES):
            best, before = self._searched(values, active, keep), np.array([*self._sizes.values()])
            # The signal that tells most is the furthest off at a poor start, and so has weighed too little.
            self._weigh(values := np.where(best.is_fitted, best.values, values))
            changes = np.array([*self._sizes.values()]) / before
            if changes.max() < SETTLED * changes.min():
                break
        return best

    def _searched(self, values: Array, active: Mask, keep: Callable[[Estimate], None]) -> Estimate:
        parameters, initial = self._parameters, initial_of(self._parameters)
        (here,) = self._residuals([values])
        assert here is not None
        first = self._jacobian(values, here, active)
        blocks = np.repeat(
            blocks_of(len(self._samples), 1), self._samples * (len(here) // self._samples.sum())
        )
        is_free = np.array([each.is_named for each in parameters])
        chosen = active & (~is_free | determined(parameters, values, first, here))
        start, spreads = np.where(chosen | ~active, values, initial), spreads_of(parameters, values)[chosen]
        best = estimate_of(parameters, start, chosen, first, here, [blocks])
        keep(best)
        if not chosen.any():
            return best
        # The search is in steps from the start, and the spreads still hold it to the scene's values.
        prior = (start - initial)[chosen] / spreads
        lower, upper = ((ends - start)[chosen] / spreads + 1 for ends in bounds_of(parameters))
        last = [here]

        def whole(steps: Array) -> Array:
            result = start.copy()
            result[chosen] += spreads * (steps - 1)
            return np.where(chosen, np.clip(result, *bounds_of(parameters)), result)

        def residuals(steps: Array) -> Array:
            (found,) = self._residuals([whole(steps)])
            last[0] = np.full(len(here), 1e3) if found is None else found
            return np.concatenate([last[0], prior + steps - 1])

        def jacobian(steps: Array) -> Array:
            """It is called after each step that was an improvement."""
            nonlocal best
            is_first = np.allclose(whole(steps), values, rtol=1e-6, atol=1e-9)
            slopes = (
                first if is_first else np.where(chosen, self._jacobian(whole(steps), last[0], chosen), first)
            )
            keep(best := estimate_of(parameters, whole(steps), chosen, slopes, last[0], [blocks]))
            return np.vstack([slopes[:, chosen] * spreads, np.eye(len(steps))])

        ends = lower, upper
        least_squares(
            residuals, np.ones(len(spreads)), jacobian, ends, ftol=3e-3, xtol=1e-4, max_nfev=MAX_STEPS
        )
        return best
