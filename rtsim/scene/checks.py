"""The [[check]] tables of a scene."""

from msgspec import field

from rtsim.base.values import Name, NonNegative, Number, Positive, Table


class CheckSpec(Table, kw_only=True):
    """One [[check]] table. docs/checks.md describes its keys."""

    signal: Name
    name: Name | None = None
    min: Number | None = None
    max: Number | None = None
    start: NonNegative = 0.0
    until: NonNegative | None = None
    window: Positive | None = None  # the bounds are on the mean over this many seconds
    lasting: NonNegative = field(default=0.0, name="for")  # seconds that it may stay out of bounds

    @property
    def title(self) -> str:
        return self.name or self.signal
