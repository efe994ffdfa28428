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
    """For a user with no home, it is one that cannot exist."""
    with contextlib.suppress(RuntimeError):
        if (folder := platformdirs.user_cache_path()).is_absolute():
            return folder
    return Path(os.devnull)


def read(path: Path) -> bytes | None:
    """None unless it is just as it was written. One wrong bit of machine code could pass for physics."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, data = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return data if digest == _digest(path, data) else None


def write(path: Path, data: bytes) -> None:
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
    """One process on a machine works an entry out. The others wait, and then find it in the cache."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a cache that cannot be written is not shared either
            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(path.with_name(f"{path.name}.lock").open("w")), fcntl.LOCK_EX)
        yield


def _digest(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + data).digest()
