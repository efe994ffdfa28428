"""Reading a user's file, within a limit of size."""

import os
from pathlib import Path

from rtsim.base import embedded
from rtsim.base.errors import FileError


def read_bytes(path: Path, max_mib: int) -> bytes:
    """Read a user's file, from the disk or a recording. Raises FileError if it is unreadable or too large."""

    def from_disk() -> bytes:
        with path.open("rb") as file:
            return file.read((max_mib << 20) + 1)

    try:
        content = embedded.content_of(path, from_disk)
    except FileNotFoundError as error:
        raise FileError(f"{path}: cannot read it: {error.strerror}{other_case(path)}") from None
    except OSError as error:
        raise FileError(f"{path}: cannot read it: {error.strerror}") from None
    except ValueError as error:
        raise FileError(f"{str(path)!r}: cannot read it: {error}") from None
    if len(content) > max_mib << 20:
        raise FileError(f"{path}: larger than the limit of {max_mib} MiB")
    return content


def other_case(path: Path) -> str:
    """The end of a message about a missing file: its name in the letter case that it has, if it has one."""
    found, respelled = Path(), list[str]()
    for part in path.parts:
        if respelled or not os.path.exists(found / part):  # noqa: PTH110  # Path raises on a long name
            names = [entry.name for entry in entries(found) if entry.name.lower() == part.lower()]
            if not names:
                return ""
            respelled.append(part if part in names else names[0])
        found /= respelled[-1] if respelled else part
    return f", though there is {'/'.join(respelled)!r}" if respelled not in ([], [path.name]) else ""


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in order; nothing if it cannot be read."""
    try:
        return sorted(folder.iterdir())
    except (OSError, ValueError):
        return []


def read_text(path: Path, max_mib: int) -> str:
    """As `read_bytes`, decoded as UTF-8 with or without a byte order mark."""
    try:
        return read_bytes(path, max_mib).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8") from None
