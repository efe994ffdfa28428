"""Shapes that are slow to work out, kept in the user's cache folder."""

import functools
import hashlib
import io
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rtsim.base import cache
from rtsim.base.arrays import Array


def folder() -> Path:
    return cache.user_folder() / "rtsim" / "shapes"


@functools.cache
def _version() -> bytes:
    """A change to the code that makes the shapes outdates them."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).digest()


def cached(inputs: bytes, compute: Callable[[], list[Array]]) -> list[Array]:
    path = folder() / hashlib.sha256(_version() + inputs).hexdigest()
    if (data := cache.read(path)) is not None:
        return list(np.load(io.BytesIO(data)).values())
    arrays, file = compute(), io.BytesIO()
    np.savez(file, *arrays)
    cache.write(path, file.getvalue())
    return arrays
