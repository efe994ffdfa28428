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
from rtsim.base.reading import entries, other_case
from rtsim.importers.xml import Element

WORKSPACE_DEPTH = 3
NEAR = 3  # folders above the model
MAX_TAIL = 8  # parts of a path
_IN_PACKAGE = re.compile(r"(?:(?:package|model):/+([^/]+)|\$\(find +([^) ]+) *\))/+(.*)", re.DOTALL)


class MissingFileError(FileError):
    """A file that a model names is not there. `cause` says so without advice on meshes."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}; {advice}" if advice else cause)
        self.cause = cause


@dataclass
class Packages:
    """Resolves the paths and package names in one model's file. docs/models.md gives the rules."""

    model: Path
    given: Mapping[str, Path] = field(default_factory=dict)
    meshdir: str = ""  # of a URDF's <mujoco> element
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
            paths = [(self.folder(name) or self._renamed(name, text, place)) / text]
        elif re.match(r"\w\w+://", text := re.sub(r"^package:/+", "", text)):  # Onshape names no package
            raise MissingFileError("only package://, file:// and plain paths are read")
        else:
            paths = [self.model.parent / text]
            if self.meshdir:
                meshdir = self.model.parent / self.meshdir.replace("\\", "/")
                paths += [meshdir / text, meshdir / Path(text).name]
        if found := _existing(paths):
            return found
        # A name in the wrong case is a slip, and another file of that name would be the wrong one.
        hint = other_case(paths[0])
        if not (match or hint) and (found := self._moved(text, place)):
            return found
        raise MissingFileError(f"{paths[0]}: no such file{hint}")

    def _moved(self, text: str, place: Reporter) -> Path | None:
        """For a path of another machine, or from another folder: the longest tail that is near the model."""
        parts = [part for part in text.split("/") if part not in ("", ".", "..")][-MAX_TAIL:]
        is_foreign = re.match(r"/|[A-Za-z]:/", text)
        for start in range(len(parts) if is_foreign else 1):
            # A bare name says too little to be looked for further away.
            for folder in self._above()[: NEAR if len(parts) - start > 1 else 1]:
                if found := _existing([folder.joinpath(*parts[start:])]):
                    place.warn(f"its mesh is not where its path leads, and is taken from {found.parent}")
                    return found
                if _declared_name(folder):
                    break
        return None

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
        for folder in self._above()[:NEAR]:
            if _declared_name(folder):
                break
            if os.path.isfile(folder / inside):
                place.warn(f"no package {name!r} is found; {folder} has its files, and stands in for it")
                self._found[name] = folder
                return folder
        raise MissingFileError(no_package(name))


def no_package(name: str) -> str:
    """The message for a package that cannot be found."""
    return (
        f'no package {name!r} is found; give its folder as packages = {{ {name} = "PATH" }} in a scene, '
        f"or as --package {name}=PATH to `check` and `init`"
    )


def _existing(paths: list[Path]) -> Path | None:
    spellings = (each for path in paths for each in (path, Path(unquote(str(path)))))
    return next(filter(os.path.isfile, spellings), None)


def _listed(variable: str) -> list[Path]:
    return [Path(part) for part in os.environ.get(variable, "").split(os.pathsep) if part]


def _declared_name(folder: Path) -> str | None:
    if not os.path.isfile(folder / "package.xml"):
        return None
    try:
        return (Element.parse(folder / "package.xml").required("name").node.text or "").strip()
    except FileError:  # another package's fault is not this model's
        return None


def _search(folder: Path, name: str, depth: int) -> Iterator[Path]:
    if (declared := _declared_name(folder)) == name:
        yield folder
    elif depth and not declared:
        for entry in entries(folder):
            if not entry.name.startswith("."):
                yield from _search(entry, name, depth - 1)
