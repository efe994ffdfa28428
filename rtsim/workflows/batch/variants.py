"""A scene with some of its keys changed, as the text of a scene file, and the files that such scenes need."""

import copy
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

from rtsim.base import embedded
from rtsim.base.errors import FileError, UsageError
from rtsim.importers.formats import MODEL_SUFFIXES
from rtsim.scene.loading import load_scene, read_tables, scene_of
from rtsim.scene.models import Scene
from rtsim.workflows.batch.keys import Tables, locate

Changes = dict[str, Any]  # values by dotted key

_ALL_LOADED_UP_TO = 100  # runs
_CHOOSES_FILES = re.compile(r"\b(world|urdf|mjcf|mesh|meshes|heights|packages|xacro_args)\b")


def spell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def describe(changes: Changes) -> str:
    return " ".join(f"{key}={spell(value)}" for key, value in changes.items())


class Variants:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = embedded.Files()  # of every variant that was loaded
        with self.gathering():
            self.base = load_scene(path)
        with embedded.reading_from(self.files):
            self._tables = read_tables(path)
        if path.suffix.lower() in MODEL_SUFFIXES:  # a variant's text must not take the place of its world
            self.path = path.with_name(f"{path.name}.toml")
        if self.base.world_models:  # a key may name any of them
            for key, specs in (("robot", self.base.spec.robots), ("object", self.base.spec.objects)):
                tables = self._tables.setdefault(key, [])
                tables += ({"name": spec.name} for spec in specs[len(tables) :])

    def tables(self, changes: Changes) -> Tables:
        scene = copy.deepcopy(self._tables)
        for key, value in changes.items():
            locate(scene, key, self.base).put(copy.deepcopy(value))
        return scene

    def text(self, changes: Changes) -> bytes:
        return tomli_w.dumps(self.tables(changes)).encode()

    def load(self, changes: Changes) -> Scene:
        try:
            with self.gathering():
                return scene_of(self.path, self.tables(changes))
        except FileError as error:
            raise UsageError(f"with {describe(changes)}: {error}") from None

    def load_telling(self, runs: Sequence[Changes]) -> Iterator[Scene]:
        """Of many runs: each choice of files, each value that is no number, and the ends of the numbers."""
        chosen = dict[object, int]()
        if len(runs) <= _ALL_LOADED_UP_TO:
            chosen = {describe(run): number for number, run in enumerate(runs)}
        else:
            choosing = [key for key in runs[0] if _chooses_files(key, runs)]
            for number, run in enumerate(runs):
                chosen.setdefault(describe({key: run[key] for key in choosing}), number)
                for key, value in run.items():
                    if type(value) not in (int, float) or value != value:
                        chosen.setdefault((key, repr(value)), number)
                        continue
                    for sign in (-1, 1):
                        end = key, type(value), sign
                        if end not in chosen or sign * value > sign * runs[chosen[end]][key]:
                            chosen[end] = number
        return (self.load(runs[number]) for number in sorted(set(chosen.values())))

    @contextmanager
    def gathering(self) -> Iterator[None]:
        with embedded.collecting() as files:
            yield
        self.files.contents |= files.contents
        self.files.answers |= files.answers


def _chooses_files(key: str, runs: Sequence[Changes]) -> bool:
    tables = (spell(run[key]) for run in runs if isinstance(run[key], dict | list))
    return any(map(_CHOOSES_FILES.search, [key, *tables]))
