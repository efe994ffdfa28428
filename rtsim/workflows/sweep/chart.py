"""The pass-and-fail map of a sweep."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rtsim.workflows.batch.variants import Changes, spell

_MAX_PAIRS = 15


class Cell(NamedTuple):
    passed: int
    runs: int

    @property
    def text(self) -> str:
        if self.runs == 1:
            return "pass" if self.passed else "FAIL"
        return f"{self.passed}/{self.runs}" if self.runs else "-"


@dataclass(frozen=True)
class Chart:
    down: str  # the key of its rows
    across: str  # that of its columns, if there is one
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]


def charts(runs: Sequence[Changes], verdicts: dict[int, bool], most: int) -> Iterator[Chart]:
    """One for each pair of keys that vary, with at most `most` columns. A cell sums over the other keys."""
    keys = [key for key in runs[0] if any(run[key] != runs[0][key] for run in runs)] or [*runs[0]][:1]
    pairs = itertools.combinations(keys, 2) if len(keys) > 1 else [(keys[0], "")]
    for down, across in itertools.islice(pairs, _MAX_PAIRS):
        downs, acrosses = ([run.get(key, "") for run in runs] for key in (down, across))
        places = set(zip(map(spell, downs), map(spell, acrosses), strict=True))
        is_grid = len(places) == math.prod(len(set(each)) for each in zip(*places, strict=True))
        labels, row_of = _classes(downs, 2 * most, is_grid)
        columns, column_of = _classes(acrosses, most, is_grid)
        counts = Counter((row_of[number], column_of[number], passed) for number, passed in verdicts.items())
        rows = []
        for row, label in enumerate(labels):
            tallies = [(counts[row, i, True], counts[row, i, False]) for i in range(len(columns))]
            rows.append((label, [Cell(passed, passed + failed) for passed, failed in tallies]))
        yield Chart(down, across, columns, rows)


def _classes(values: Sequence[object], most: int, is_grid: bool) -> tuple[list[str], list[int]]:
    """Their labels, and the class of each value. Too many values share classes with their neighbours."""
    numbers = [value for value in values if isinstance(value, int | float)]
    spelled = [spell(value) for value in values]
    distinct = list(dict.fromkeys(spelled))
    size = dict(zip(spelled, numbers, strict=True)) if len(numbers) == len(values) else {}
    if size:
        distinct.sort(key=size.__getitem__)
    if len(distinct) <= most:
        place = {text: i for i, text in enumerate(distinct)}
        return distinct, [place[text] for text in spelled]
    # Samples get fewer, so that few cells stay empty.
    count = most if is_grid else min(most, max(3, math.isqrt(len(values)) // 2))
    groups = [distinct[i * len(distinct) // count : (i + 1) * len(distinct) // count] for i in range(count)]
    place = {text: i for i, group in enumerate(groups) for text in group}
    ends = [end for group in groups for end in (group[0], group[-1])]
    for digits in range(2, 18) if size else ():
        short = [f"{size[end]:.{digits}g}" for end in ends]
        if len(set(short[::2])) == count:
            ends = short
            break
    labels = ["..".join(dict.fromkeys(pair)) for pair in zip(ends[::2], ends[1::2], strict=True)]
    return labels, [place[text] for text in spelled]
