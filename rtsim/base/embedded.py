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
    files = Files()
    with _set(_gathering, files):
        yield files


def reading_from(files: Files | None) -> AbstractContextManager[None]:
    """None is the disk."""
    return _set(_given, files)


def is_collecting() -> bool:
    return _gathering.get() is not None


def given() -> Files | None:
    return _given.get()


def content_of(path: Path, read: Callable[[], bytes]) -> bytes:
    if (files := _given.get()) is not None:
        if (content := files.contents.get(os.path.abspath(path))) is None:
            raise FileError(f"{path}: not in the recording")
        return content
    content = read()
    if (files := _gathering.get()) is not None:
        files.contents[os.path.abspath(path)] = content
    return content


def answer(file: Path, question: list[object], work_out: Callable[[], str]) -> str:
    key = json.dumps([os.path.abspath(file), *question])
    if (files := _given.get()) is not None:
        if key not in files.answers:
            raise FileError(f"{file}: the recording lacks its {' '.join(map(str, question))}")
        return files.answers[key]
    result = work_out()
    if (files := _gathering.get()) is not None:
        files.answers[key] = result
    return result
