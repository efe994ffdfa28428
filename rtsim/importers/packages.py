"""Finds the files that a model names, without ROS and whatever the working folder."""

# Unlike Path, os.path does not raise on a name that is too long or forbidden.
# ruff: noqa: PTH100, PTH113

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from rtsim.base import embedded
from rtsim.base.errors import FileError
from rtsim.base.place import Reporter
from rtsim.importers.xml import Element

WORKSPACE_DEPTH = 3
_IN_PACKAGE = re.compile(r"(?:(?:package|model):/+([^/]+)|\$\(find +([^) ]+) *\))/+(.*)", re.DOTALL)


class MissingFileError(FileError):
    """A file that a model names is not there."""


@dataclass
class Packages:
    """Resolves the paths and package names in one model's file. docs/models.md gives the rules."""

    model: Path
    given: Mapping[str, Path] = field(default_factory=dict)
    _found: dict[str, Path | None] = field(default_factory=dict)

    def file(self, reference: str, place: Reporter) -> Path:
        """The file that a reference such as `package://NAME/mesh.stl` means. Raises MissingFileError."""

        def search() -> str:
            path = self._file(reference, place)
            return str(path.absolute() if embedded.is_collecting() else path)

        return Path(embedded.answer(self.model, ["file", reference, self.folders_given()], search))

    def folders_given(self) -> dict[str, str]:
        return {name: os.path.abspath(folder) for name, folder in self.given.items()}

    def _file(self, reference: str, place: Reporter) -> Path:
        text = reference.replace("\\", "/").removeprefix("file://localhost").removeprefix("file://")
        if match := _IN_PACKAGE.fullmatch(text):
            name, text = match[1] or match[2], match[3]
            folder = self.folder(name) or self._renamed(name, text, place)
        elif re.match(r"\w\w+://", text):
            raise MissingFileError("only package://, file:// and plain paths are read")
        else:
            folder = self.model.parent
        for path in (folder / text, folder / unquote(text)):
            if os.path.isfile(path):
                return path
        raise MissingFileError(_absence(folder / text))

    def folder(self, name: str) -> Path | None:
        """The folder of the package of this name, if it can be found."""
        if name not in self._found:
            self._found[name] = self.given.get(name) or next(
                filter(os.path.isdir, self._candidates(name)), None
            )
        return self._found[name]

    def _above(self) -> list[Path]:
        return list(
            dict.fromkeys(
                [*Path(os.path.abspath(self.model)).parents, *Path(os.path.realpath(self.model)).parents]
            )
        )

    def _candidates(self, name: str) -> Iterator[Path]:
        above = self._above()
        yield from (folder for folder in above if _declared_name(folder) == name)
        yield from (folder for folder in above if folder.name == name)
        yield from (folder / name for folder in above)
        for folder in above:
            if folder.name == "src":
                yield from _search(folder, name, WORKSPACE_DEPTH)
            elif _declared_name(folder):
                yield from _search(folder.parent, name, 1)
        for folder in _listed("ROS_PACKAGE_PATH"):
            yield folder / name
            yield from _search(folder, name, WORKSPACE_DEPTH)
        yield from (folder / "share" / name for folder in _listed("AMENT_PREFIX_PATH"))

    def _renamed(self, name: str, inside: str, place: Reporter) -> Path:
        """A package that was copied out of its workspace often loses its name and its package.xml."""
        for folder in self._above()[:3]:
            if _declared_name(folder):
                break
            if os.path.isfile(folder / inside):
                place.warn(f"no package {name!r} is found; {folder} has its files, and stands in for it")
                self._found[name] = folder
                return folder
        raise MissingFileError(no_package(name))


def no_package(name: str) -> str:
    """The message for a package that cannot be found."""
    return f'no package {name!r} is found; give its folder in the scene, as packages = {{ {name} = "PATH" }}'


def _listed(variable: str) -> list[Path]:
    return [Path(part) for part in os.environ.get(variable, "").split(os.pathsep) if part]


def _declared_name(folder: Path) -> str | None:
    if not os.path.isfile(folder / "package.xml"):
        return None
    try:
        return (Element.parse(folder / "package.xml").required("name").node.text or "").strip()
    except FileError:  # another package's fault is not this model's
        return None


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (OSError, ValueError):
        return []


def _search(folder: Path, name: str, depth: int) -> Iterator[Path]:
    if (declared := _declared_name(folder)) == name:
        yield folder
    elif depth and not declared:
        for entry in _entries(folder):
            if not entry.name.startswith("."):
                yield from _search(entry, name, depth - 1)


def _absence(path: Path) -> str:
    names = [entry.name for entry in _entries(path.parent)]
    alike = [name for name in names if name.lower() == path.name.lower() and name != path.name]
    return f"{path}: no such file" + (f", though there is {alike[0]!r}" if alike else "")
