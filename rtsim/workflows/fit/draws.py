"""Robots that a log allows, drawn from the report of a fit."""

from itertools import compress
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError, UsageError
from rtsim.base.reading import read_bytes
from rtsim.workflows.batch.variants import Changes, Variants

MAX_MIB = 64


class _Parameter(msgspec.Struct):
    value: float | None  # none for an undetermined number that the scene does not spell out
    sd: Annotated[float, msgspec.Meta(ge=0)]
    range: tuple[float | None, float | None]


class _Report(msgspec.Struct):
    parameters: Annotated[dict[str, _Parameter], msgspec.Meta(min_length=1)]
    correlation: list[list[float]]


def drawn(path: Path, variants: Variants, count: int, seed: int) -> list[Changes]:
    """From the normal distribution that the report describes. A draw does not depend on the count."""
    try:
        report = msgspec.json.decode(read_bytes(path, MAX_MIB), type=_Report)
        is_known = [each.value is not None for each in report.parameters.values()]
        correlation = np.reshape(report.correlation, (len(is_known), len(is_known)))
        sizes, directions = np.linalg.eigh(correlation[np.ix_(is_known, is_known)])
    except (msgspec.DecodeError, ValueError) as error:
        raise FileError(f"{path}: not the --report of rtsim fit: {error}") from None
    if not (known := dict(compress(report.parameters.items(), is_known))):
        raise FileError(f"{path}: that fit found no number, so there is nothing to draw")
    root = directions * np.sqrt(np.maximum(sizes, 0.0)) @ directions.T
    values, sds = np.array([(each.value, each.sd) for each in known.values()]).T
    # The correlations of a payload that was not found hold only at its stated place.
    absent = tuple(
        f"{key}_position." for key, each in known.items() if key.endswith(".payload") and not each.value
    )
    sds[[key.startswith(absent) for key in known]] = 0.0
    ends = np.array([each.range for each in known.values()], float)
    lower, upper = np.where(np.isnan(ends), [-np.inf, np.inf], ends).T
    limits, correlation = [(end - values) / np.maximum(sds, 1e-100) for end in (lower, upper)], root @ root
    draws = np.random.default_rng(seed).standard_normal((count, len(known))) @ root
    table = np.clip(values + sds * [_within(each, correlation, *limits) for each in draws], lower, upper)
    columns, dt = {}, variants.base.spec.dt
    for key, column in zip(known, table.T, strict=True):
        ticked = np.round(column / dt) * dt if key.endswith(".delay") else column
        columns[key] = [float(f"{value:.6g}") for value in ticked]
    runs = [{key: values[number] for key, values in columns.items()} for number in range(count)]
    try:
        variants.tables(runs[0])
    except UsageError as error:
        raise UsageError(f"{path} is of another scene: {str(error).removeprefix('--set ')}") from None
    return runs


def _within(draw: Array, correlation: Array, lower: Array, upper: Array) -> Array:
    """A number that is held at its bound takes those that are correlated with it along."""
    held = np.zeros(len(draw), bool)
    while (outside := ~held & ((draw < lower) | (draw > upper))).any():
        held |= outside
        excess = (draw - np.clip(draw, lower, upper))[held]
        own = correlation[np.ix_(held, held)] + 1e-4 * np.eye(len(excess))
        draw = draw - correlation[:, held] @ np.linalg.solve(own, excess)
    return draw
