"""Writing the files that a command was asked for."""

import os
from pathlib import Path

import msgspec

from rtsim.base.errors import Error, UsageError
from rtsim.run.report import Report


def require_apart(option: str, output: Path, *others: str | Path | None) -> None:
    for other in filter(None, others):
        if os.path.realpath(output) == os.path.realpath(other):
            raise UsageError(f"{option} would overwrite {other}")


def check_writable(path: Path, option: str = "--report") -> None:
    """Find out now, not after hours, and leave the file as it is."""
    try:
        existed = os.path.lexists(path)
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666))
        if not existed:
            path.unlink()
    except OSError as error:
        raise UsageError(f"{option}: cannot write {path}: {error.strerror}") from None


def write_report(report: Report, path: Path) -> None:
    # msgspec writes the NaN of a diverged state as null, which keeps the file valid JSON.
    write_file(msgspec.json.format(msgspec.json.encode(report)) + b"\n", path)


def write_file(content: bytes, path: Path) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise Error(f"cannot write the report {path}: {error.strerror}") from None
