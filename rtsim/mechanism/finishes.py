"""What a model's file says of its shapes' friction, and of which shapes collide. The rules are MuJoCo's."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Friction(NamedTuple):
    """`dimensions` is MJCF's condim: 1 has no friction, 3 has sliding, 4 twisting too, and 6 rolling too."""

    sliding: float = 1.0
    twisting: float = 0.005
    rolling: float = 0.0001
    dimensions: int = 3


@dataclass(frozen=True, eq=False)
class Pairs:
    """The exceptions to the masks in one reading of a file, by the `number` of two finishes.

    A pair with a friction collides, and one with None does not.
    """

    frictions: dict[tuple[int, int], Friction | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Finish:
    """Of one shape. Its masks count only against shapes that have the same `pairs`, and so the same file."""

    friction: Friction = field(default_factory=Friction)
    priority: int = 0
    contype: int = 1
    conaffinity: int = 1
    pairs: Pairs | None = None
    number: int | None = None  # only if `pairs` names it
