"""Joints by name or by pattern."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta

from rtsim.base.names import no_such
from rtsim.base.place import Place
from rtsim.base.values import Name

Patterns = Name | Annotated[list[Name], Meta(min_length=1, max_length=1000)]


def matching(place: Place, kind: str, patterns: Patterns, names: Sequence[str]) -> list[str]:
    """The names that match any of the patterns, in the order of `names`.

    A pattern that matches nothing is an error. One that equals a name selects only that, even with `*` in it.
    """
    found: set[str] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            raise place.error(no_such(kind, pattern, names))
        found.update(matches)
    return [name for name in names if name in found]
