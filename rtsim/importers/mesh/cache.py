"""Shapes that are slow to work out, kept in the user's cache folder."""

import contextlib
import functools
import hashlib
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs

from rtsim.base.arrays import Array

_RECIPES = ("decomposition.py", "hulls.py", "shapes.py", "triangles.py")


def folder() -> Path:
    return platformdirs.user_cache_path("rtsim") / "shapes"


@functools.cache
def _version() -> bytes:
    """A change to the code that makes the shapes outdates them."""
    return hashlib.sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in _RECIPES)).digest()


def cached(inputs: bytes, compute: Callable[[], list[Array]]) -> list[Array]:
    """A cache that is damaged or cannot be written only makes it slower."""
    path = folder() / f"{hashlib.sha256(_version() + inputs).hexdigest()}.npz"
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        return list(np.load(file).values())
    arrays = compute()
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            np.savez(draft, *arrays)
        Path(draft.name).replace(path)
    return arrays
