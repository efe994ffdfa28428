"""MuJoCo opens files by itself, so a recording has to find them for it, and put them back on a disk."""

# Unlike Path, os.path does not raise on a name that is too long or forbidden.
# ruff: noqa: PTH100, PTH113

import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lxml import etree

from rtsim.base import embedded
from rtsim.base.errors import FileError
from rtsim.base.reading import read_bytes
from rtsim.importers.options import MAX_MESH_MIB
from rtsim.importers.xml import Element

_FOLDER_KEYS = ("meshdir", "assetdir")


def collect_assets(spec: Any, roots: Iterable[Element]) -> None:
    """Read every file that could be one of the model's assets, so that a recording embeds it.

    An asset may be beside any of the XML files, in any of their asset folders.
    """
    folders, inner = set[Path](), {""}
    for root in roots:
        folders.add(root.path.parent)
        inner |= {node.get(key, "") for node in root.node.iter("compiler") for key in _FOLDER_KEYS}
    names = {asset.file for asset in (*spec.meshes, *spec.hfields)}
    if spec.strippath:
        names = {Path(name).name for name in names}
    for folder, within, name in itertools.product(folders, inner, names):
        if os.path.isfile(folder / within / name):
            read_bytes(folder / within / name, MAX_MESH_MIB)


@contextmanager
def on_disk(path: Path) -> Iterator[Path]:
    """Yield a path that MuJoCo can open. A recording's files are first unpacked into a temporary folder."""
    if (files := embedded.given()) is None:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder, embedded.reading_from(None):
        for name, content in files.contents.items():
            try:
                copy = _inside(folder, name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(_rerooted(folder, copy, content))
            except (OSError, ValueError) as error:
                raise FileError(f"cannot unpack {name!r}: {error}") from None
        yield _inside(folder, path)


def _inside(folder: str, path: str | Path) -> Path:
    """An absolute path has no `..` left in it, so this cannot lead out of the folder."""
    return Path(folder, os.path.abspath(path).lstrip("/"))


def _rerooted(folder: str, path: Path, content: bytes) -> bytes:
    if b"<mujoco" not in content:
        return content
    root = Element.from_bytes(path, content).node
    for node, key in itertools.product(root.iter(), ("file", *_FOLDER_KEYS)):
        if (named := node.get(key, "")).startswith("/"):
            node.set(key, str(_inside(folder, named)))
    return etree.tostring(root)
