"""Writing to a terminal that may be gone."""

import functools
import os
import sys
import threading
from typing import TextIO

_MAX_WARNINGS = 100
_warnings: dict[str, None] = {}
_quiet = threading.Event()


def say(text: str) -> None:
    """Print a line of the command's result on standard output."""
    _write(sys.stdout, text)


def note(text: str) -> None:
    """Print a remark on standard error, after the program's name."""
    _write(sys.stderr, f"rtsim: {text}")


@functools.cache
def note_compiling() -> None:
    """Once, though the physics compiles in stages."""
    note("compiling the physics, which takes about 40 s and is then cached")


def warn(sentence: str) -> None:
    """Say it once, and keep it for the report."""
    if sentence not in _warnings:
        if not _quiet.is_set():
            note(f"warning: {sentence}")
        if len(_warnings) < _MAX_WARNINGS:
            _warnings[sentence] = None


def warnings_so_far() -> list[str]:
    """A report's `warnings`."""
    return list(_warnings)


def keep_warnings_quiet() -> None:
    """From now on they go only to the report."""
    _quiet.set()


def forget_warnings() -> None:
    """For a process that goes on to another run."""
    _warnings.clear()


def show_warning(message: Warning | str, *where: object, **more: object) -> None:
    """For `warnings.showwarning`: a user has no use for the line of our source that warned."""
    warn(" ".join(str(message).splitlines()))


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    try:
        encoding = stream.encoding or "utf-8"  # a StringIO has none
        stream.write(text.encode(encoding, "replace").decode(encoding) + "\n")
        stream.flush()
    except OSError:
        # After a hang-up or a closed pipe, Python's flush at exit would fail too and alter the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
