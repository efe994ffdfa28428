"""Joints and links by name or by pattern."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, TypeVar

from msgspec import Meta, Struct, structs

from rtsim.base.names import no_such
from rtsim.base.place import Place
from rtsim.base.values import Name

Patterns = Name | Annotated[list[Name], Meta(min_length=1, max_length=1000)]
Spec = TypeVar("Spec", bound=Struct)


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


def merged_by_name(
    place: Place, key: str, tables: Sequence[Spec], selector: str, kind: str, names: Sequence[str]
) -> dict[str, Spec]:
    """One table for each name that the `selector` of any of them matches. A later table wins, key by key."""
    merged: dict[str, Spec] = {}
    for index, table in enumerate(tables):
        given = {field: value for field, value in structs.asdict(table).items() if value is not None}
        for name in matching(place / f"{key}[{index}].{selector}", kind, given[selector], names):
            merged[name] = structs.replace(merged.get(name, table), **given)
    return merged
