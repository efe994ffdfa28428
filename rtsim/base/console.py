"""Writing to a terminal that may be gone."""

import os
import sys
from typing import TextIO


def say(text: str) -> None:
    """Print a line of the command's result on standard output."""
    _write(sys.stdout, text)


def note(text: str) -> None:
    """Print a remark on standard error, after the program's name."""
    _write(sys.stderr, f"rtsim: {text}")


def show_warning(message: Warning | str, *where: object, **more: object) -> None:
    """For `warnings.showwarning`: a user has no use for the line of our source that warned."""
    note("warning: " + " ".join(str(message).splitlines()))


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    try:
        stream.write(text.encode(stream.encoding, "replace").decode(stream.encoding) + "\n")
        stream.flush()
    except OSError:
        # After a hang-up or a closed pipe, Python's flush at exit would fail too and alter the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
