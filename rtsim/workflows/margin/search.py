"""The search for one margin. It yields the changes of each run that it needs, and is sent the report."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rtsim.workflows.batch.variants import Changes
from rtsim.workflows.margin.stresses import Stress

Report = dict[str, Any]
_FINEST = 1e-3  # of the whole range, for a margin near zero, where no share of the value is small enough


class Failure(NamedTuple):
    value: float
    label: str
    changes: Changes
    report: Report


@dataclass
class Margin:
    survives: float  # the harshest value that was survived, with every milder one that was tried
    failure: Failure | None = None  # the mildest
    survives_beyond: list[float] = field(default_factory=list)


def search(stress: Stress, tolerance: float) -> Generator[Changes, Report, Margin]:
    """Climb all rungs, then bisect below the first that fails. The base is taken to survive."""
    margin, span = Margin(stress.base), stress.limit - stress.base
    rungs = [_rounded(stress, stress.base + share * span, tolerance) for share in stress.rungs[:-1]]
    inside = [value for value in rungs if _between(stress.base, value, stress.limit)]
    for value in dict.fromkeys([*inside, stress.limit]):
        failure = yield from _try(stress, value, margin)
        if margin.failure is not None:
            margin.survives_beyond += [] if failure else [value]
        elif failure is not None:
            margin.failure = failure
        else:
            margin.survives = value
    while margin.failure is not None:
        good, bad = margin.survives, margin.failure.value
        value = _rounded(stress, (good + bad) / 2, tolerance)
        is_close = abs(bad - good) <= tolerance * max(good, bad) or max(good, bad) <= _FINEST * abs(span)
        if is_close or not _between(good, value, bad):
            break
        if (failure := (yield from _try(stress, value, margin))) is not None:
            margin.failure = failure
        else:
            margin.survives = value
    return margin


def _try(stress: Stress, value: float, margin: Margin) -> Generator[Changes, Report, Failure | None]:
    trials, weakest = stress.trials(value), margin.failure and margin.failure.label
    for label in sorted(trials, key=lambda label: label != weakest):
        report = yield trials[label]
        if not report["passed"]:
            return Failure(value, label, trials[label], report)
    return None


def _between(one: float, value: float, other: float) -> bool:
    return min(one, other) < value < max(one, other)


def _rounded(stress: Stress, value: float, tolerance: float) -> float:
    """To few digits, so that the table gives exactly what was run."""
    if stress.grain is not None:
        return float(f"{round(value / stress.grain) * stress.grain:.12g}")
    return float(f"{value:.{3 if tolerance >= 0.02 else 6}g}")
