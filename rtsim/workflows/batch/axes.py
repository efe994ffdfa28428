"""Which runs a sweep makes: a grid, or seeded random samples."""

import copy
import itertools
import math
from collections.abc import Sequence

from rtsim.base.errors import UsageError
from rtsim.scene.schedule import uniform
from rtsim.workflows.batch.keys import locate, undoes
from rtsim.workflows.batch.values import MAX_RUNS, Range, parse_values
from rtsim.workflows.batch.variants import Changes, Variants

Axes = dict[str, list[object] | Range]


def parse_axes(options: Sequence[str], variants: Variants) -> Axes:
    """The keys and values of each --set."""
    axes: Axes = {}
    scene, paths = variants.tables({}), dict[tuple[str | int, ...], str]()
    for option in options:
        key, equals, text = (part.strip() for part in option.partition("="))
        if not (key and equals and option.isprintable()):
            raise UsageError(f"--set takes KEY=A,B,C in printable text, not {option!r}")
        slot = locate(scene, key, variants.base)
        try:
            for path, earlier in paths.items():
                if undoes(scene, slot, path):
                    raise UsageError(f"it would undo --set {earlier}")
            values = axes[key] = parse_values(text, slot)
        except UsageError as error:
            raise UsageError(f"--set {key}: {error}") from None
        paths[slot.path] = key
        slot.put(values.low if isinstance(values, Range) else copy.deepcopy(values[0]))
    return axes


def grid(axes: Axes) -> list[Changes]:
    """The last key changes fastest."""
    lists = []
    for key, values in axes.items():
        if isinstance(values, Range):
            raise UsageError(f"--set {key}: a range needs --samples N, or a count as in LOW..HIGH:5")
        lists.append(values)
    if math.prod(map(len, lists)) > MAX_RUNS:
        sizes = " x ".join(str(len(values)) for values in lists)
        raise UsageError(
            f"a grid of {sizes} is past the limit of {MAX_RUNS:,} runs; draw from it with --samples N"
        )
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*lists)]


def sampled(axes: Axes, count: int, seed: int) -> list[Changes]:
    """A key's draws depend neither on the count nor on the other keys."""

    def draw(key: str, number: int) -> object:
        values, share = axes[key], uniform(seed, key, number)
        return values.at(share) if isinstance(values, Range) else values[int(share * len(values))]

    return [{key: draw(key, number) for key in axes} for number in range(count)]
