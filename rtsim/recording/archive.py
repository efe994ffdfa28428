"""The embedded files, as one ZIP archive that any tool opens. Reading it writes nothing."""

import io
import json
import os
import posixpath
import re
import zipfile
from pathlib import PurePosixPath

import msgspec

from rtsim.base.embedded import Files

MAX_MIB = 2048
_ANSWERS, _ROOT = "answers.json", "root"


class Embedding:
    """A scene's files, named from the folder that they all share, without the user's folders above it.

    A replay reads them as if they were in `root`. That has `_` for each of those folders, but for one that
    the files themselves name in a path, which would lead nowhere otherwise.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        folders = [posixpath.dirname(path) for path in files.contents]
        self._shared = PurePosixPath(posixpath.commonpath(folders) if folders else "/")
        parts = [name if _is_spelled(name, files) else "_" for name in self._shared.parts[1:]]
        self.root = str(PurePosixPath("/", *parts))
        real = [self._shared, *self._shared.parents][:-1]
        self._stand_ins = {
            str(folder): str(PurePosixPath("/", *parts[: len(folder.parts) - 1])) for folder in real
        }

    def name_of(self, path: str) -> str:
        return posixpath.relpath(path, self._shared)

    def disguised(self, text: str) -> str:
        """With `root` and its parents in place of the real folders, also where JSON has escaped them."""
        stand_ins = {
            spell(real): spell(fake) for real, fake in self._stand_ins.items() for spell in (str, _as_in_json)
        }
        if not stand_ins:
            return text
        folders = "|".join(map(re.escape, sorted(stand_ins, key=len, reverse=True)))
        return re.sub(rf"""(?<![\w.-])(?:{folders})(?=[/"']|$)""", lambda found: stand_ins[found[0]], text)

    def pack(self) -> bytes:
        answers = {self.disguised(key): self.disguised(value) for key, value in self._files.answers.items()}
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_ANSWERS, msgspec.json.encode(answers))
            for path, content in self._files.contents.items():
                archive.writestr(f"{_ROOT}/{self.name_of(path)}", content)
        return packed.getvalue()


def _as_in_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _is_spelled(folder: str, files: Files) -> bool:
    name = re.escape(os.fsencode(folder))
    in_a_path = re.compile(rb"(?<![\w<-])[/\\]?%b[/\\]|[\w.][/\\]%b(?![\w.-])" % (name, name))
    return any(
        os.fsencode(folder) in content and in_a_path.search(content) for content in files.contents.values()
    )


def unpack(packed: bytes, root: str) -> Files:
    """As the files of the folder `root`."""
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MIB << 20:
            raise ValueError(f"its files are larger than the limit of {MAX_MIB} MiB")
        names = [name for name in archive.namelist() if name.startswith(f"{_ROOT}/")]
        return Files(
            {posixpath.join(root, name.removeprefix(f"{_ROOT}/")): archive.read(name) for name in names},
            msgspec.json.decode(archive.read(_ANSWERS), type=dict[str, str]),
        )
