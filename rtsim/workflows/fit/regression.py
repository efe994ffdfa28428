"""A robot's friction, inertias, drives and sensors, from the balance of forces along its log."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import least_squares

from rtsim.base.arrays import Array
from rtsim.scene.inertias import BodySpec
from rtsim.scene.units import Units
from rtsim.workflows.fit.comparison import Curves
from rtsim.workflows.fit.equations import Balance
from rtsim.workflows.fit.estimates import (
    Estimate,
    Mask,
    bounds_of,
    determined,
    estimate_of,
    groupings,
    initial_of,
    noise_of,
    spreads_of,
)
from rtsim.workflows.fit.parameters import KEPT, Parameter, payload_parameters
from rtsim.workflows.fit.signals import Piece, Span, windows
from rtsim.workflows.logs.log import Log

PIECE_SECONDS = 4.0
WINDOW, LONGEST_WINDOW = 0.2, 0.5  # s; means over these leave out the noise of differentiated encoders
MAX_PASSES = 8
MAX_SCATTER = 1.0  # of a number's assumed spread
MIN_NOISE = 1e-4  # of the torques; the equations themselves are no more exact
_OF_JOINTS = ("armature", "viscous", "dry", "bias", "delay", "lag")
T = TypeVar("T")


class Rows(NamedTuple):
    """The equations' means over windows of time."""

    matrix: Array  # by window, equation and feature
    counts: Array  # by equation: how many windows' worth of it there is
    size: float  # of the torques
    blocks: list[Array]  # of the windows, in several ways


class Load(NamedTuple):
    link: int
    mass: float  # below zero, it is taken off the link
    position: Array


def _compressed(matrix: Array) -> Array:
    """The rows are many, and their triangular factor gives the same least squares."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


class Regression:
    def __init__(self, balance: Balance, logs: list[Log], threads: int, on_piece: Callable[[float], None]):
        """`on_piece` gets the share of a pass that is done, and may raise."""
        self.balance, self._logs, self._threads, self._on_piece = balance, logs, threads, on_piece

    def _each_piece(self, spans: Sequence[Span], window: float, work: Callable[[Piece, int], T]) -> list[T]:
        dt, results = self.balance.scene.spec.dt, []
        spans = [part for span in spans for part in span.split(PIECE_SECONDS)]

        def do(span: Span) -> T | None:
            piece = Piece(self._logs[span.log], span, dt)
            length = max(round(window / piece.width), 3)
            return work(piece, length) if len(piece.time) >= length else None

        pool = ThreadPoolExecutor(self._threads)  # NumPy lets go of the interpreter
        try:
            for done, result in enumerate(pool.map(do, spans), 1):
                results += [] if result is None else [result]
                self._on_piece(done / len(spans))
        finally:
            pool.shutdown(cancel_futures=True)
        return results

    def _window(self, spans: Sequence[Span]) -> float:
        """As long as the motion and the log allow. Noise in an acceleration makes an inertia seem smaller."""
        log = max(self._logs, key=lambda each: len(each.time))
        stride = max(round(0.05 / log.period), 1)
        q, time = log.q[::stride], log.time[::stride]
        squared_speed = np.mean((np.diff(q, axis=0) / np.diff(time)[:, None]) ** 2) if len(q) > 1 else 0.0
        lengths = np.array([span.end - span.begin for span in spans] or [0.0])
        typical = lengths @ lengths / max(lengths.sum(), 1e-9)
        longest = min(
            np.sqrt(q.var(axis=0).mean() / (squared_speed + 1e-12)), lengths.sum() / 25, typical / 4
        )
        return float(np.clip(longest, WINDOW, LONGEST_WINDOW))

    def _features(self, parameters: Sequence[Parameter], values: Array) -> Array:
        return np.asarray(self.balance.features(parameters, values[None])[0])

    def rows(self, spans: Sequence[Span], parameters: Sequence[Parameter], values: Array) -> Rows | None:
        """None if the spans are too short."""
        features = self._features(parameters, values)

        def work(piece: Piece, length: int) -> tuple[Array, Array, float, Array]:
            found, means = self.balance.of(piece, features), windows(len(piece.time), length, length // 2)
            matrix = (means * found.weights.T[:, None]) @ found.matrix.transpose(1, 0, 2)
            counts = ((means @ found.weights) ** 2).sum(axis=0)
            return matrix.transpose(1, 0, 2), counts, float(np.mean(found.torques**2)), means @ found.states

        parts = self._each_piece(spans, self._window(spans), work)
        if sum(len(part[0]) for part in parts) < 12:
            return None
        matrices, counts, squares, states = zip(*parts, strict=True)
        size, blocks = float(np.sqrt(np.mean(squares))), groupings(np.concatenate(states))
        return Rows(np.concatenate(matrices), np.sum(counts, axis=0), size, blocks)

    def best_load(self, rows: Rows, parameters: Sequence[Parameter], links: Sequence[int]) -> Load:
        """What explains the most on one of these links: a point mass, or the loss of the link's own."""
        balance, values = self.balance, initial_of(parameters)
        matrix = _compressed(self._weighted(rows, parameters, values))
        own = [balance.columns[each.kind][each.index] for each in parameters if each.kind in _OF_JOINTS]
        matrix = matrix - matrix[:, own] @ np.linalg.lstsq(matrix[:, own], matrix, rcond=1e-9)[0]
        features = self._features(parameters, values)
        residuals, slopes, found = matrix @ features, matrix @ self._slopes(parameters, values), []
        for link in reversed(links):  # of equals, the one further out
            columns = balance.of_payload(matrix, link)
            # A log may show only the first moment. The assumed spreads then share it out to mass and place.
            mass, *places = payload_parameters(balance.chain, link, BodySpec())
            causes = mass.spread * np.diag([1.0, *spreads_of(places, initial_of(places))])
            causes[1:, 0] = mass.spread * initial_of(places)
            scaled = columns @ causes
            change = causes @ np.linalg.solve(scaled.T @ scaled + np.eye(4), -scaled.T @ residuals)
            if change[0] > 0:
                found.append(
                    (
                        np.linalg.norm(residuals + columns @ change),
                        Load(link, change[0], change[1:] / change[0]),
                    )
                )
            for slope, each in zip(slopes.T, parameters, strict=True):
                if (
                    (each.kind, each.index) == ("mass", link)
                    and each.spread != KEPT
                    and slope @ residuals > 0
                ):
                    loss = min(slope @ residuals / (slope @ slope), each.initial - each.lower)
                    found.append(
                        (np.linalg.norm(residuals - slope * loss) / 1.05, Load(link, -loss, np.zeros(3)))
                    )
        least = min((error for error, _ in found), default=0.0)
        center = balance.chain.links[links[-1]].inertia.center
        return next((load for error, load in found if error <= 1.001 * least), Load(links[-1], 0.0, center))

    def _slopes(self, parameters: Sequence[Parameter], values: Array, which: Mask | None = None) -> Array:
        """Of the features, by all the numbers or by these."""
        steps = np.diag(1e-7 * np.maximum(spreads_of(parameters, values), 1e-3))[
            slice(None) if which is None else which
        ]
        features = self.balance.features(parameters, np.vstack([values + steps, values]))
        return np.asarray((features[:-1] - features[-1]).T / steps.sum(axis=1))

    def _weighted(self, rows: Rows, parameters: Sequence[Parameter], values: Array) -> Array:
        """A row for each window and equation, over that equation's noise when every number is free."""
        errors = rows.matrix @ self._features(parameters, values)
        slopes = rows.matrix @ (self._slopes(parameters, values) * spreads_of(parameters, values))
        left, floor, blocks = errors, MIN_NOISE * rows.size + 1e-12, rows.blocks
        for _ in range(3):
            noise = np.array([noise_of(e, blocks, n) for e, n in zip(left.T, rows.counts, strict=True)])
            # An equation with a few windows could be fitted exactly, and would then outweigh all others.
            noise = np.maximum(noise, np.where(rows.counts < 10, noise.max(), floor) + 1e-12)
            flat = (slopes / noise[:, None]).reshape(-1, len(values))
            step = np.linalg.solve(
                flat.T @ flat + 0.1 * np.eye(len(values)), flat.T @ (errors / noise).ravel()
            )
            left = errors - slopes @ step
        return np.asarray((rows.matrix / noise[:, None]).reshape(-1, self.balance.size))

    def passes(
        self, spans: Sequence[Span], parameters: Sequence[Parameter], values: Array, rows: Rows
    ) -> Iterator[Estimate]:
        """Better and better estimates. Each pass takes the equations afresh around the last one."""
        chosen, dt = np.zeros(len(values), bool), self.balance.scene.spec.dt
        nonlinear = np.array([each.kind in ("offset", "lag", "delay", "scale") for each in parameters])
        for count in range(MAX_PASSES):
            matrix = self._weighted(rows, parameters, values)
            factor, before = _compressed(matrix), values
            if count < 3:
                slopes = factor @ self._slopes(parameters, values)
                chosen = determined(parameters, values, slopes, factor @ self._features(parameters, values))
            estimate = self._estimate(matrix, factor, rows.blocks, parameters, values, chosen)
            values, chosen = estimate.values, estimate.is_fitted
            yield self._plainest(estimate, factor, dt)
            moved = np.abs(values - before) / spreads_of(parameters, values)
            if count and (moved[nonlinear] < 0.1).all():
                return
            del matrix
            again = self.rows(spans, parameters, values)
            assert again is not None
            rows = again

    def _estimate(
        self,
        matrix: Array,
        factor: Array,
        blocks: list[Array],
        parameters: Sequence[Parameter],
        values: Array,
        chosen: Mask,
    ) -> Estimate:
        """Of the chosen numbers, less those that prove to depend on which part of the log is taken."""
        blocks = [np.repeat(each, self.balance.equations) for each in blocks]
        values = self._solved(factor, parameters, np.where(chosen, values, initial_of(parameters)), chosen)
        while True:  # again in any case, since the spreads widen with what is found
            values = self._solved(
                factor, parameters, np.where(chosen, values, initial_of(parameters)), chosen
            )
            slopes, residuals = (
                matrix @ self._slopes(parameters, values),
                matrix @ self._features(parameters, values),
            )
            estimate = estimate_of(parameters, values, chosen, slopes, residuals, blocks)
            assert estimate.scatter is not None
            # A payload is worth knowing even roughly, and nothing else could stand for it.
            scatter = np.where(
                [each.is_tool or "payload" in each.kind for each in parameters], 0.0, estimate.scatter
            )
            if scatter.max() <= MAX_SCATTER:
                return estimate
            chosen = chosen & (scatter <= max(MAX_SCATTER, 0.8 * scatter.max()))

    def _plainest(self, estimate: Estimate, factor: Array, dt: float) -> Estimate:
        """Change only what has to be changed, and the delay by whole ticks. The others make up for that."""
        parameters, best, initial = estimate.parameters, estimate.values, initial_of(estimate.parameters)
        kinds = np.array([each.kind for each in parameters])
        slopes, residuals = factor @ self._slopes(parameters, best), factor @ self._features(parameters, best)
        needed = determined(parameters, best, slopes, residuals, estimate.is_fitted)
        if not (needed | (initial > 0))[kinds == "payload"].any():
            needed = determined(
                parameters, best, slopes, residuals, estimate.is_fitted & (kinds != "payload_position")
            )
        values = self._solved(factor, parameters, np.where(needed, best, initial), needed)
        if (is_delay := (kinds == "delay") & needed).any():
            values = np.where(is_delay, np.round(values / dt) * dt, values)
            values = self._solved(factor, parameters, values, needed & ~is_delay)
        return replace(estimate, values=values, best=best)

    def _solved(self, factor: Array, parameters: Sequence[Parameter], values: Array, chosen: Mask) -> Array:
        if not chosen.any():
            return values
        initial, spreads = initial_of(parameters)[chosen], spreads_of(parameters, values)[chosen]
        lower, upper = ((ends[chosen] - initial) / spreads for ends in bounds_of(parameters))

        def whole(scaled: Array) -> Array:
            result = values.copy()
            result[chosen] = initial + spreads * scaled
            return result

        def residuals(scaled: Array) -> Array:
            return np.concatenate([factor @ self._features(parameters, whole(scaled)), scaled])

        def jacobian(scaled: Array) -> Array:
            slopes = self._slopes(parameters, whole(scaled), chosen) * spreads
            return np.vstack([factor @ slopes, np.eye(len(scaled))])

        # From a start on a bound, or at zero, the trust region would begin with no size.
        start = np.clip((values[chosen] - initial) / spreads + 1e-3, lower + 1e-3, upper - 1e-3)
        found = least_squares(residuals, start, jacobian, (lower, upper), ftol=1e-5, max_nfev=60)
        return np.clip(whole(np.where(found.x - lower < 1e-6, lower, found.x)), *bounds_of(parameters))

    def curves(self, spans: Sequence[Span], parameters: Sequence[Parameter], *values: Array) -> Curves | None:
        """The joints' torques as they were, and as the model has them with each set of values."""
        balance, sets = self.balance, [self._features(parameters, each) for each in values]
        joints = balance.chain.base + np.arange(balance.count)

        def work(piece: Piece, length: int) -> list[Array]:
            means = windows(len(piece.time), length, 2)
            tables = [means @ piece.time]
            for features in sets:
                found = balance.of(piece, features, has_slopes=False)
                errors, dry = found.matrix[:, joints] @ features, features[balance.columns["dry"]]
                if not balance.chain.base:  # a joint that sticks takes whatever friction it needs
                    without = errors - found.matrix[:, joints, balance.columns["dry"]] * dry
                    errors = np.where(found.is_stuck, without - np.clip(without, -dry, dry), errors)
                tables.append(means @ errors)
            return [*tables, means @ found.torques, found.weights[:, joints].max(axis=0, keepdims=True)]

        if not (parts := self._each_piece(spans, WINDOW, work)):
            return None
        _, *errors, torques, weights = (np.concatenate(each) for each in zip(*parts, strict=True))
        # Of a floating robot's joint that never moves, the projection leaves nothing to judge.
        shown = np.flatnonzero(weights.any(axis=0) | (not balance.chain.base)).tolist()
        names, torques = [balance.chain.joints[k].name for k in shown], torques[:, shown]
        if not shown:
            return None
        unit_of, owner = Units(balance.scene).of_joint, balance.chain.model.spec.name
        units, times = [unit_of(owner, "tau", name) for name in names], [part[0] for part in parts]
        return Curves("tau", names, units, times, torques, [torques + each[:, shown] for each in errors])
