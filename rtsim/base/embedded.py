"""The files behind a scene: gathered while it loads, and later read from memory in place of the disk."""

# Unlike Path.resolve, os.path.abspath never looks at the disk, where a recording's paths do not exist.
# ruff: noqa: PTH100

import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from rtsim.base.errors import FileError


@dataclass
class Files:
    """Everything that loading a scene read, which a recording embeds so that it replays anywhere."""

    contents: dict[str, bytes] = field(default_factory=dict)  # by absolute path
    # What depends on the machine or runs code: where a package's file is, and what a xacro file expands to.
    answers: dict[str, str] = field(default_factory=dict)


_gathering: ContextVar[Files | None] = ContextVar("gathering", default=None)
_given: ContextVar[Files | None] = ContextVar("given", default=None)


@contextmanager
def _set(variable: ContextVar[Files | None], files: Files | None) -> Iterator[None]:
    token = variable.set(files)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def collecting() -> Iterator[Files]:
    """Gather every file that is read inside this block into the `Files` that it yields."""
    files = Files()
    with _set(_gathering, files):
        yield files


def reading_from(files: Files | None) -> AbstractContextManager[None]:
    """Inside this block, read from `files` in place of the disk. None means the disk."""
    return _set(_given, files)


def is_collecting() -> bool:
    return _gathering.get() is not None


def given() -> Files | None:
    """The files of the enclosing `reading_from`, if there are any."""
    return _given.get()


def content_of(path: Path, read: Callable[[], bytes]) -> bytes:
    """A file's content: from the given files, or else from `read`, and then collected if that is on."""
    if (files := _given.get()) is not None:
        if (content := files.contents.get(os.path.abspath(path))) is None:
            raise FileError(f"{path}: not in the recording")
        return content
    content = read()
    if (files := _gathering.get()) is not None:
        files.contents[os.path.abspath(path)] = content
    return content


def answer(file: Path, question: list[object], work_out: Callable[[], str]) -> str:
    """As `content_of`, for a result that depends on the machine, such as where a package lies.

    `file` and `question` identify the result, and `work_out` computes it.
    """
    key = json.dumps([os.path.abspath(file), *question])
    if (files := _given.get()) is not None:
        if key not in files.answers:
            raise FileError(f"{file}: the recording lacks its {' '.join(map(str, question))}")
        return files.answers[key]
    result = work_out()
    if (files := _gathering.get()) is not None:
        files.answers[key] = result
    return result
