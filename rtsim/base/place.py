"""A place in a scene file, for messages."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rtsim.base import embedded
from rtsim.base.errors import FileError
from rtsim.base.names import no_such
from rtsim.base.notices import Notice, give


class Reporter(Protocol):
    """Something that knows its place in a file."""

    def error(self, cause: str) -> FileError: ...
    def warn(self, message: str) -> None: ...


@dataclass(frozen=True)
class Place:
    """A file and a key in it, which errors and warnings begin with. `place / "key"` goes one level deeper."""

    path: Path
    key: str = ""

    def __truediv__(self, key: str) -> "Place":
        return Place(self.path, f"{self.key}.{key}" if self.key else key)

    def __str__(self) -> str:
        return f"{self.path}: {self.key}" if self.key else str(self.path)

    def error(self, cause: str) -> FileError:
        """An error at this place, for the caller to raise."""
        return FileError(f"{self}: {cause}")

    def warn(self, message: str) -> None:
        give(Notice(self.path, None, self.key, message))

    def remark(self, message: str) -> None:
        """As `warn`, for what is true of ordinary files. Only `rtsim check` shows it."""
        give(Notice(self.path, None, self.key, message, is_remark=True))

    def file(self, text: str) -> Path:
        """The file or folder that a path in this file means. It may have backslashes, or begin with `~/`."""
        text = text.replace("\\", "/")
        if text == "~" or text.startswith("~/"):
            home = embedded.answer(self.path, ["home folder"], lambda: os.path.expanduser("~"))  # noqa: PTH111
            text = home + text[1:]
        return self.path.parent / text

    def require_known(self, kind: str, names: Iterable[str], valid: Collection[str]) -> None:
        """Raise for the first of `names` that is not `valid`. `kind` is the word for what they name."""
        for name in names:
            if name not in valid:
                raise self.error(no_such(kind, name, valid))

    def require_distinct(self, kind: str, names: Iterable[str]) -> None:
        """Raise for the first name that occurs twice."""
        seen = set()
        for name in names:
            if name in seen:
                raise self.error(f"the {kind} {name!r} is given twice")
            seen.add(name)
