"""Whether the terms fit the network's input, and what would fit if they do not."""

from collections.abc import Iterator, Sequence

import rtsim

from .config import Config

LONGEST_HISTORY = 100
MOST_HINTS = 3
USUAL_SCAN = 17 * 11  # of legged_gym and Isaac Lab


def check_size(config: Config, sizes: Sequence[int], wanted: int) -> None:
    """`sizes` are those of one frame of each term. Raises rtsim.Error unless they add up to `wanted`."""
    labels, lengths = [term.label for term in config.observation], config.lengths()
    parts = [size * length for size, length in zip(sizes, lengths, strict=True)]
    if (total := sum(parts)) == wanted:
        return
    listing = ", ".join(
        f"{label} {size}" + (f" x {length}" if length > 1 else "")
        for label, size, length in zip(labels, sizes, lengths, strict=True)
    )
    hints = list(_hints(config, sizes, wanted))[:MOST_HINTS]
    fewer_or_more = f"{abs(wanted - total)} {'more' if wanted > total else 'fewer'} values"
    raise rtsim.Error(
        f"{config.onnx} takes {wanted} observations, but the terms add up to {total} ({listing}). "
        f"What would fit: {'; or '.join(hints) or fewer_or_more}"
    )


def _hints(config: Config, sizes: Sequence[int], wanted: int) -> Iterator[str]:
    """The smaller changes come first: another history, then one term more or less, then both."""
    lengths, frame = config.lengths(), sum(sizes)
    others = [n for n in range(1, LONGEST_HISTORY + 1) if wanted % n == 0 and {n} != set(lengths)]
    yield from (_history(n) for n in others if n * frame == wanted)
    gap = wanted - sum(size * length for size, length in zip(sizes, lengths, strict=True))
    if gap % config.history.length == 0:
        yield from _one_term(config, sizes, gap // config.history.length)
    for n in others:
        yield from (f"{_history(n)}, {change}" for change in _one_term(config, sizes, wanted // n - frame))


def _history(length: int) -> str:
    return f"a `history` of length {length}" if length > 1 else "no `history`"


def _one_term(config: Config, sizes: Sequence[int], gap: int) -> Iterator[str]:
    """How adding or removing a term would make a frame larger by `gap`."""
    labels = [term.label for term in config.observation]
    if spare := [label for label, size in zip(labels, sizes, strict=True) if size == -gap]:
        yield f"without {' or '.join(spare)}"
    joints = len(config.joints)
    usual = dict.fromkeys(("base_velocity", "gyro", "gravity", "velocity"), 3)
    usual |= {"q": joints, "dq": joints, "actions": joints, "phase": 2, "height_scan": USUAL_SCAN}
    if absent := [label for label, size in usual.items() if size == gap and label not in labels]:
        yield f"with {' or '.join(absent)}"
    if gap == (2 if "phase" in labels else 4):
        yield "with a phase for two `legs`"
