"""Warnings about a user's files, each said once however many links or joints it concerns."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from rtsim.base.errors import ModelWarning
from rtsim.base.names import some


class Notice(NamedTuple):
    path: Path
    line: int | None
    subject: str  # such as "joint 'knee'", or a key of a scene
    message: str
    is_remark: bool = False  # true of ordinary files, so only `rtsim check` shows it


_held: ContextVar[list[Notice] | None] = ContextVar("held", default=None)
_remarks: ContextVar[list[str] | None] = ContextVar("remarks", default=None)


def give(notice: Notice) -> None:
    if (held := _held.get()) is None:
        _say([notice])
    else:
        held.append(notice)


@contextmanager
def merged() -> Iterator[list[Notice]]:
    """Hold the notices of this block, and say at its end each message of a file once, with all its subjects.

    Whatever the block takes out of the list goes unsaid.
    """
    held: list[Notice] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
        if (outer := _held.get()) is not None:
            outer += held
        else:
            alike: dict[object, list[Notice]] = {}
            for notice in held:
                alike.setdefault((notice.path, notice.message, notice.is_remark), []).append(notice)
            for notices in alike.values():
                _say(notices)


@contextmanager
def remarks() -> Iterator[list[str]]:
    """Collect the remarks of this block, which are otherwise dropped."""
    found: list[str] = []
    token = _remarks.set(found)
    try:
        yield found
    finally:
        _remarks.reset(token)


def _say(notices: list[Notice]) -> None:
    first = notices[0]
    place = f"{first.path}:{first.line}" if first.line else str(first.path)
    text = ": ".join(filter(None, [place, subjects(notice.subject for notice in notices), first.message]))
    if not first.is_remark:
        warnings.warn(text, ModelWarning, stacklevel=1)
    elif (found := _remarks.get()) is not None:
        found.append(text)


def subjects(each: Iterable[str]) -> str:
    """Several for one message, such as "each joint of 'hip', 'knee'"."""
    distinct = list(dict.fromkeys(filter(None, each)))
    kinds = {subject.partition(" ")[0] for subject in distinct}
    if len(distinct) > 1 and len(kinds) == 1:
        return f"each {kinds.pop()} of {some(subject.partition(' ')[2] for subject in distinct)}"
    return some(distinct)
