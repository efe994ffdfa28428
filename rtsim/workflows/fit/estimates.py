"""Which numbers a log determines, and how well. This is the same for a regression and for rollouts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans, vq
from scipy.special import stdtrit

from rtsim.base.arrays import Array
from rtsim.workflows.fit.parameters import FIRST, Parameter

Mask = NDArray[np.bool_]
BLOCKS = 36  # of time, whose errors are taken to be independent
CLEARLY_MORE = 2.5  # times the variance, for other blocks to be taken instead
MIN_INFORMATION = 3.0  # the log must at least halve a number's assumed spread
CLEAR_GAIN = 25.0  # or show it to be off by five standard errors
FAIR_GAIN = 7.0  # a number of no kind in ALWAYS stays as it is, unless it is off by 2.6 standard errors
ALWAYS = ("timing", "delay", "payload_position")


@dataclass(frozen=True)
class Estimate:
    parameters: Sequence[Parameter]
    values: Array
    is_fitted: Mask
    covariance: Array  # of the true values, also of those that were not fitted
    blocks: int = BLOCKS
    scatter: Array | None = None  # the noise's part of each standard deviation, over the assumed spread
    best: Array | None = None  # the least squares' values, if `values` has been made plainer than those

    @property
    def intervals(self) -> Array:
        """A row for each parameter, which holds its true value with a chance of 95%."""
        reach = stdtrit(max(self.blocks - 1, 1), 0.975) * np.sqrt(np.diag(self.covariance))
        best = self.values if self.best is None else self.best
        ends = np.minimum(best - reach, self.values), np.maximum(best + reach, self.values)
        return np.clip(ends, *bounds_of(self.parameters)).T


def initial_of(parameters: Sequence[Parameter]) -> Array:
    return np.array([each.initial for each in parameters], float)


def bounds_of(parameters: Sequence[Parameter]) -> tuple[Array, Array]:
    return np.array([each.lower for each in parameters]), np.array([each.upper for each in parameters])


def spreads_of(parameters: Sequence[Parameter], values: Array) -> Array:
    """A number that has proved to be further off than was assumed is pulled back less for that."""
    return np.maximum([each.spread for each in parameters], np.abs(values - initial_of(parameters)) / 3)


def unfitted(parameters: Sequence[Parameter]) -> Estimate:
    values = initial_of(parameters)
    return Estimate(
        parameters, values, np.zeros(len(values), bool), np.diag(spreads_of(parameters, values) ** 2)
    )


def determined(
    parameters: Sequence[Parameter],
    values: Array,
    jacobian: Array,
    residuals: Array,
    among: Mask | None = None,
) -> Mask:
    """Take one number after another, if the log still says enough of it once the earlier ones are free.

    The residuals, at `values`, have a variance of one. This is a Cholesky factorisation with pivoting. With
    `among`, it takes only those of them that the log needs changed.
    """
    spreads = spreads_of(parameters, values)
    pull = spreads * (jacobian.T @ (residuals - jacobian @ (values - initial_of(parameters))))
    information = (scaled := jacobian * spreads).T @ scaled
    kinds = ["free" if each.is_named else "payload" if each.is_tool else each.kind for each in parameters]
    ranks = np.array([FIRST.index(kind) if kind in FIRST else len(FIRST) for kind in kinds])
    is_plain = np.isin(kinds, ALWAYS)
    lower, upper = ((ends - initial_of(parameters)) / spreads for ends in bounds_of(parameters))
    chosen, whole = np.zeros(len(parameters), bool), (information, pull)
    while True:
        own = np.maximum(np.diag(information), 0.0)
        steps = np.clip(-pull / (own + 1), lower, upper)
        gains = -steps * (2 * pull + (own + 1) * steps)
        able = ~chosen & np.not_equal(kinds, "phase") & ((own >= MIN_INFORMATION) | (gains >= CLEAR_GAIN))
        if among is not None:
            able = ~chosen & among & (is_plain | (gains >= FAIR_GAIN))
        if not able.any():
            return chosen if among is None else _pruned(chosen, is_plain, *whole)
        best = int(np.argmax(np.where(able & (ranks == ranks[able].min()), gains, -1.0)))
        chosen[best], share = True, information[best] / (own[best] + 1)
        pull, information = pull - share * pull[best], information - np.outer(share, information[best])


def _pruned(chosen: Mask, is_plain: Mask, information: Array, pull: Array) -> Mask:
    """Without the numbers that were needed only until later ones were free."""
    while (places := np.flatnonzero(chosen)).size:
        inverse = np.linalg.inv(information[np.ix_(places, places)] + np.eye(len(places)))
        gains = np.where(is_plain[places], np.inf, (inverse @ pull[places]) ** 2 / np.diag(inverse))
        if gains.min() >= FAIR_GAIN / 2:
            break
        chosen[places[gains.argmin()]] = False
    return chosen


def estimate_of(
    parameters: Sequence[Parameter],
    values: Array,
    chosen: Mask,
    jacobian: Array,
    residuals: Array,
    blocks: Sequence[Array],
) -> Estimate:
    """At the optimum. Each of `blocks` is a way to say in which block each residual is, the first by time.

    A real log's errors are neither independent nor alike, so the noise's part of the covariance is the
    jackknife's: how the result moves when one block is left out, in the way that moves it most. To
    that comes how it would move if the numbers were off by their assumed spreads, fitted or not.
    """
    spreads = spreads_of(parameters, values)
    fitted, others = jacobian[:, chosen] * spreads[chosen], jacobian[:, ~chosen] * spreads[~chosen]
    information = fitted.T @ fitted + np.eye(chosen.sum())
    inverse, ways = np.linalg.inv(information), []
    for labels in blocks:
        parts = ((fitted[labels == label], residuals[labels == label]) for label in np.unique(labels))
        moves = np.array(
            [np.linalg.solve(information - own.T @ own, own.T @ errors) for own, errors in parts]
        )
        ways.append(moves.T * np.sqrt(1 - 1 / len(moves)))
    # Neighbours in time are not independent: the noise of a differentiated signal cancels between them.
    count, padded = ways[0].shape[1], np.pad(ways[0], ((0, 0), (1, 1)))
    ways[0] = (padded[:, 1:] + padded[:, :-1]) / np.sqrt(2)
    sizes = [np.log((each**2).sum(axis=1) + 1e-30).sum() for each in ways]
    sizes[0] += np.log(CLEARLY_MORE) * chosen.sum()
    moves = ways[int(np.argmax(sizes))]
    factors = np.zeros((len(values), len(values) + moves.shape[1]))  # a column for each cause of error
    factors[np.ix_(chosen, np.flatnonzero(chosen))] = inverse
    factors[np.ix_(chosen, np.flatnonzero(~chosen))] = -inverse @ (fitted.T @ others)
    factors[~chosen, np.flatnonzero(~chosen)] = 1.0
    factors[chosen, len(values) :] = moves
    scatter = np.linalg.norm(factors[:, len(values) :], axis=1)
    factors *= spreads[:, None]
    return Estimate(parameters, values, chosen, factors @ factors.T, min(count, moves.shape[1]), scatter)


def blocks_of(count: int, fewest: int) -> Array:
    """The block of each of this many windows in turn, with at least `fewest` in a block."""
    return np.asarray(np.arange(count) * min(BLOCKS, count // fewest) // count, float)


def groupings(states: Array) -> list[Array]:
    """Ways to put windows into blocks whose errors may be alike: by time, and by what the robot was doing.

    What a model lacks comes back in each cycle of a motion, and more cycles do not average it out.
    """
    found, states = [blocks_of(len(states), 2)], states / np.maximum(states.std(axis=0), 1e-9)
    for count in (BLOCKS, BLOCKS // 3):
        if len(states) >= 3 * count and states.size:
            seeds = states[np.random.default_rng(0).choice(len(states), count, replace=False)]
            found.append(vq(states, kmeans(states, seeds)[0])[0] * 1.0)
    return found


def noise_of(residuals: Array, blocks: Sequence[Array], count: float) -> float:
    """The size that `count` independent errors would need, to weigh as much as these correlated ones."""
    sums = (np.bincount(each.astype(int), residuals) for each in blocks)
    return float(np.sqrt(max(each @ each for each in (residuals, *sums)) / max(count, 1.0)))
