"""What is slow to work out, kept in files. A cache that is damaged or cannot be written only costs time."""

import contextlib
import fcntl
import hashlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs

_DIGEST_BYTES = hashlib.sha256().digest_size


def user_folder() -> Path:
    """The user's cache folder. For a user with no home, a path under which nothing can be written."""
    with contextlib.suppress(RuntimeError):
        if (folder := platformdirs.user_cache_path()).is_absolute():
            return folder
    return Path(os.devnull)


def read(path: Path) -> bytes | None:
    """The data that `write` stored, or None if it is missing or damaged.

    The checksum matters because damaged machine code could give wrong physics in silence.
    """
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, data = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return data if digest == _digest(path, data) else None


def write(path: Path, data: bytes) -> None:
    """Store data with its checksum, atomically. A failure to write is ignored."""
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(_digest(path, data) + data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Lock an entry, so that one process computes it while the others wait and then find it cached."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a cache that cannot be written is not shared either
            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(path.with_name(f"{path.name}.lock").open("w")), fcntl.LOCK_EX)
        yield


def _digest(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + data).digest()
