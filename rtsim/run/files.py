"""Writing the files that a command was asked for."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from rtsim.base.console import warnings_so_far
from rtsim.base.errors import Error, UsageError
from rtsim.run.report import Report

_HEAD_BYTES = 4096
_VERDICT = rb'"passed":\s*\w+\s*(?:\}|,\s*"(?:end_reason|failures|planned|surviving|rate)")'
_COMPARISON = rb'"shift":[^,]*,\s*"best_shift"'
# How the files of each option begin, in every release
_KINDS = {
    "--report": ("a report of rtsim", re.compile(rb"\s*\{\s*(?:%b|%b)" % (_VERDICT, _COMPARISON))),
    "--junit": ("JUnit XML", re.compile(rb"\s*(<\?xml[^>]*>)?\s*<testsuite")),
    "--html": (
        "a page of rtsim",
        re.compile(rb"<!DOCTYPE html>.{0,200}\"default-src 'none'; img-src data:", re.DOTALL),
    ),
    "--out": ("a scene that rtsim fit wrote", re.compile(rb"# Fitted by rtsim")),
    "--record": ("a recording of rtsim", re.compile(rb"\x89MCAP0\r\n.{0,32}rtsim", re.DOTALL)),
}


def require_apart(option: str, output: Path, *others: str | Path | None) -> None:
    """Refuse an output that is also one of the command's other files."""
    for other in filter(None, others):
        if os.path.realpath(output) == os.path.realpath(other):
            raise UsageError(f"{option} would overwrite {other}")


def _is_of_kind(path: Path, option: str) -> bool | None:
    """Whether a file is what this option writes. None if there is nothing in it to lose."""
    try:
        if not path.is_file() or not path.stat().st_size:
            return None
        with path.open("rb") as file:
            return bool(_KINDS[option][1].match(file.read(_HEAD_BYTES)))
    except OSError:
        return False if os.path.isfile(path) else None  # noqa: PTH113


def withdraw_report(path: Path, option: str) -> None:
    """Remove an earlier report, which would speak for a run that fails to write its own."""
    if _is_of_kind(path, option):
        try:
            path.resolve().unlink()
        except OSError:
            with contextlib.suppress(OSError):  # `check_writable` then says why
                os.truncate(path, 0)


@contextlib.contextmanager
def each_by_itself() -> Iterator[Callable[..., None]]:
    """It yields a function that calls another with arguments. Errors are raised together, at the end."""
    errors: list[str] = []

    def attempt(write: Callable[..., object], *arguments: object) -> None:
        try:
            write(*arguments)
        except Error as error:
            errors.append(str(error))

    yield attempt
    if errors:
        raise Error("; ".join(errors))


def check_writable(path: Path, option: str = "--report") -> None:
    """Find out now, not after hours, and leave the file as it is. One of another kind is never replaced."""
    if _is_of_kind(path, option) is False:
        raise UsageError(
            f"{option} would overwrite {path}, which is not {_KINDS[option][0]}; choose another name"
        )
    try:
        existed = os.path.lexists(path)
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666))
        if not existed:
            path.unlink()
    except OSError as error:
        raise UsageError(f"{option}: cannot write {path}: {error.strerror}") from None


def write_report(report: Report, path: Path) -> None:
    """As JSON, with the warnings up to now."""
    report["warnings"] = warnings_so_far()
    # msgspec writes the NaN of a diverged state as null, which keeps the file valid JSON.
    write_file(msgspec.json.format(msgspec.json.encode(report)) + b"\n", path)


def write_file(content: bytes, path: Path) -> None:
    """Raise an `Error` that names the file if it cannot be written."""
    try:
        path.write_bytes(content)
    except OSError as error:
        raise Error(f"cannot write the report {path}: {error.strerror}") from None
