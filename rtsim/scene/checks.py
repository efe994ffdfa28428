"""The [[check]] tables of a scene."""

from typing import Literal

from msgspec import field

from rtsim.base.values import Name, NonNegative, Number, Positive, Table, Vector


class CheckSpec(Table, kw_only=True):
    """One [[check]] table. docs/checks.md describes its keys."""

    signal: Name
    name: Name | None = None
    min: Number | None = None
    max: Number | None = None
    start: NonNegative = 0.0
    until: NonNegative | None = None
    window: Positive | None = None  # the bounds are on the mean over this many seconds
    lasting: NonNegative = field(default=0.0, name="for")  # seconds that it may stay out, or must stay in
    at: Literal["end"] | None = None  # it is judged once, on the last tick
    by: Positive | None = None  # it must have come within its bounds by this time
    # A model, one of its links, or a point of the world. Not a Name, with which msgspec 0.23 crashes here.
    relative_to: str | Vector | None = None
    axes: Literal["body"] | None = None

    @property
    def title(self) -> str:
        return self.name or self.signal
