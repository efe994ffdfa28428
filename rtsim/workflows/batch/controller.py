"""The controller's program, and the files that belong to it."""

# Unlike Path, os.path neither follows links when it shortens a path nor raises on a name that is too long.
# ruff: noqa: PTH100, PTH112, PTH113

import ast
import contextlib
import hashlib
import itertools
import os
import shlex
import sys
import tomllib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rtsim.base.errors import UsageError

MAX_MIB = 512
MAX_FILES = 10_000
_MAX_READ_BYTES = 4 << 20


@dataclass(frozen=True)
class Program:
    """As a worker gets it."""

    words: Sequence[str]
    folder: Path  # where it was typed
    copies: dict[Path, tuple[bytes, int]] | None = field(default=None, repr=False)  # content and mode

    def unpack(self, root: Path) -> Path:
        """Return the folder to start it in."""
        if self.copies is None:
            return self.folder
        for path, (content, mode) in self.copies.items():
            copy = root / path.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            copy.chmod(mode)
        folder = root / self.folder.relative_to("/")
        folder.mkdir(parents=True, exist_ok=True)
        return folder


class ControllerFiles:
    def __init__(self, words: Sequence[str], program: str, more: Sequence[Path]) -> None:
        """`program` is where the first word leads, and `more` are the files and folders of --ship."""
        # A virtual environment's programs work only where they are.
        is_installed = Path(os.path.abspath(program)).parent == Path(sys.executable).parent
        self.words = [os.path.abspath(program) if is_installed and "/" in words[0] else words[0], *words[1:]]
        # Any other program may read weights or import code that its command does not name.
        own = [Path(words[0]).name, *words[1:]]
        self.is_known = is_installed and (
            own[:2] == ["rtsim", "control"] or own[1:4] == ["-m", "rtsim", "control"]
        )
        self.shipped = _with_needs(path for each in more for path in _within(each))
        self.files = _with_needs([Path(program)] if program.startswith("/") else [])
        self.add_files_of(self.words)

    def add_files_of(self, words: Iterable[str]) -> None:
        """Those that these words of its command name."""
        inner = [part for word in words for part in _with_inner_words(word)]
        named = [part for word in inner for part in (word, word.partition("=")[2])]
        modules = [inner[i + 1] for i, word in enumerate(inner[:-1]) if word == "-m"]
        relative = [Path(name) for name in named if name and not name.startswith("/")]
        relative += [path for name in modules for path in _module_files(Path(), f"{name}.__main__")]
        self.shipped = sorted({*self.shipped, *_with_needs(relative)})
        absolute = [Path(name) for name in named if name.startswith("/")]
        self.files = sorted({*self.files, *self.shipped, *_with_needs(absolute)})
        # So may the user's own code that a built-in controller calls, such as a policy's term.
        self.is_known &= not any(path.suffix == ".py" for path in self.files)

    def in_place(self) -> Program:
        return Program(self.words, Path.cwd())

    def packed(self) -> Program:
        try:
            if sum(path.stat().st_size for path in self.shipped) > MAX_MIB << 20:
                raise UsageError(f"the controller's files are larger than the limit of {MAX_MIB} MiB")
            copies = {path: (path.read_bytes(), path.stat().st_mode & 0o777) for path in self.shipped}
        except OSError as error:
            raise UsageError(f"cannot read the controller's {error.filename}: {error.strerror}") from None
        return Program(self.words, Path.cwd(), copies)


def digests(paths: Iterable[str | Path]) -> dict[str, str]:
    """It is empty for a file that cannot be read."""
    found = {}
    for path in paths:
        found[str(path)] = ""
        with contextlib.suppress(OSError), Path(path).open("rb") as file:
            found[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def _with_inner_words(word: str) -> list[str]:
    """A word may be a command itself, as after `sh -c`. Where that sends its output is left out."""
    lexer = shlex.shlex(word, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return [
            word,
            *(part for last, part in itertools.pairwise(["", *lexer]) if part != word and ">" not in last),
        ]
    except ValueError:
        return [word]


def _within(path: Path) -> list[Path]:
    if os.path.isfile(path):
        return [path]
    if not os.path.isdir(path):
        raise UsageError(f"--ship: there is no file or folder {path}")
    files: list[Path] = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name != "__pycache__" and not name.startswith(".")]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
        if len(files) > MAX_FILES:
            raise UsageError(f"--ship: {path} has more than the limit of {MAX_FILES:,} files")
    return files


def _with_needs(paths: Iterable[Path]) -> list[Path]:
    """Those that are files, the modules beside a script that it imports, and the files that TOML names."""
    found = set[Path]()
    pending = [(path, path.parent) for path in paths]
    while pending:
        path, top = pending.pop()
        if not os.path.isfile(path) or (path := Path(os.path.abspath(path))) in found:
            continue
        found.add(path)
        # What cannot be parsed is for the controller to complain of.
        with contextlib.suppress(OSError, ValueError, SyntaxError, RecursionError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if path.suffix == ".py" and path.stat().st_size <= _MAX_READ_BYTES:
                pending += [(each, top) for each in _imports(path, top)]
            elif path.suffix == ".toml" and path.stat().st_size <= _MAX_READ_BYTES:
                names = _strings(tomllib.loads(path.read_text("utf-8-sig")))
                pending += [(path.parent / name, path.parent) for name in names]
    return sorted(found)


def _imports(script: Path, top: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(script.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for folder in script.parents[level - 1 : level] if level else (top, Path()):
                for alias in node.names:
                    yield from _module_files(folder, f"{package}.{alias.name}")


def _module_files(folder: Path, dotted: str) -> Iterator[Path]:
    for name in filter(None, dotted.split(".")):
        yield from (folder / f"{name}.py", folder / name / "__init__.py")
        folder /= name


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
