"""Helpful words for a name that is not known."""

import difflib
from collections.abc import Iterable, Sequence

from rtsim.base.errors import UsageError

MAX_LISTED = 12


def no_such(kind: str, name: str, valid: Iterable[str]) -> str:
    """A message for an unknown name, with the nearest valid one."""
    names = list(valid)
    message = f"no {kind} {name!r}"
    if not names:
        return f"{message}; there are none"
    nearest = difflib.get_close_matches(str(name)[:100], names, n=1, cutoff=0.0)[0]
    listing = f" (valid: {', '.join(names)})" if 1 < len(names) <= MAX_LISTED else ""
    return f"{message}; the nearest is {nearest!r}{listing}"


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
