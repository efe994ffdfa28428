"""The scene that a recording holds."""

import contextlib
import warnings
from pathlib import Path

from rtsim.base import embedded
from rtsim.base.errors import Error, FileError
from rtsim.recording.reader import Reader
from rtsim.scene.loading import load_scene
from rtsim.scene.models import Scene
from rtsim.scene.units import Units


def recorded_scene(reader: Reader) -> Scene | None:
    """None for a real robot that had no --scene."""
    files = reader.files()
    with reader.explaining(), embedded.reading_from(files), warnings.catch_warnings(action="ignore"):
        if reader.manifest.scene is not None:
            return load_scene(Path(reader.manifest.scene))
        # A recording does not name a real robot's --scene, but that is the first file that was read.
        for path in list(files.contents)[:1]:
            with contextlib.suppress(FileError):
                return load_scene(Path(path))
    return None


def recorded_units(path: str | Path | None) -> Units:
    """Of a recording's signals, as far as it can still be read."""
    with contextlib.suppress(Error):
        return Units(None if path is None else recorded_scene(Reader(Path(path))))
    return Units(None)
