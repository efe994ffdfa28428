"""Helpful words for a name that is not known."""

import difflib
from collections.abc import Iterable, Sequence

from rtsim.base.errors import UsageError

MAX_LISTED = 12
ALIKE = 0.6  # by the measure of difflib; a name that is less so would be no hint


def no_such(kind: str, name: str, valid: Iterable[str]) -> str:
    """A message for an unknown name, with the nearest valid one if any is near."""
    names = list(valid)
    message = f"no {kind} {name!r}"
    if not names:
        return f"{message}; there are none"
    if (near := nearest(str(name), names)) is None:
        return f"{message} (valid: {some(names)})"
    listing = f" (valid: {', '.join(names)})" if 1 < len(names) <= MAX_LISTED else ""
    return f"{message}; the nearest is {near!r}{listing}"


def nearest(name: str, valid: Sequence[str]) -> str | None:
    """The valid name that was probably meant: one that is spelled alike, has its letters, or holds it."""
    name, by_lower = name[:100].lower(), {each.lower(): each for each in valid}
    akin = [
        each
        for each in by_lower
        if sorted(each) == sorted(name)
        or each.startswith(name)
        or name.startswith(each)
        or f"_{name}" in each
    ]
    found = difflib.get_close_matches(name, by_lower, 1, ALIKE) or difflib.get_close_matches(name, akin, 1, 0)
    return by_lower[found[0]] if found else None


def some(names: Iterable[str]) -> str:
    """A list for a message, cut short if it is long."""
    every = list(dict.fromkeys(names))
    rest = f" and {len(every) - MAX_LISTED} more" if len(every) > MAX_LISTED else ""
    return ", ".join(every[:MAX_LISTED]) + rest


def one_of(kind: str, name: str | None, names: Sequence[str]) -> str:
    """Return `name` if it is among `names`, or the only name if it is None. Otherwise raise UsageError."""
    if name is None and len(names) == 1:
        return names[0]
    if name is None:
        raise UsageError(f"name a {kind}: {', '.join(names)}" if names else f"there is no {kind}")
    if name not in names:
        raise UsageError(no_such(kind, name, names))
    return name
