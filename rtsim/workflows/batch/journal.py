"""The reports of a sweep that is under way, on disk, so that the same command can go on from them."""

import fcntl
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from rtsim.base.errors import Error, UsageError
from rtsim.workflows.batch.controller import digests
from rtsim.workflows.batch.jobs import has_verdict

Report = dict[str, Any]


class Journal:
    """A line of JSON with the digests of the controller's files, then one for each run's name and report."""

    def __init__(self, path: Path, controller: Mapping[str, str], *, may_resume: bool) -> None:
        self.path = path
        self.set_aside: Path | None = None  # where earlier results went that it may not go on from
        self.outdated_by: list[str] = []  # the controller's files that made it start afresh
        self._controller = controller
        self._places: dict[str, int] = {}
        try:
            self._file = path.open("a+b")
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise UsageError(f"the same command is running already, and writes {path}") from None
        except OSError as error:
            raise UsageError(f"cannot keep the results in {path}: {error.strerror}") from None
        end = self._read()
        if self._places and not may_resume:
            self.set_aside, self._places, end = path.with_suffix(".earlier"), {}, 0
            try:
                shutil.copyfile(path, self.set_aside)
            except OSError as error:
                raise UsageError(f"cannot keep the earlier results of {path}: {error.strerror}") from None
        self._file.truncate(end)
        if not end:
            self._append(controller)

    def _read(self) -> int:
        """Return where its whole lines end. A run that a busy machine may have spoiled is made again."""
        self._file.seek(0)
        end = 0
        for line in self._file:
            try:
                if not line.endswith(b"\n"):
                    break
                if end:
                    name, report = msgspec.json.decode(line, type=tuple[str, Report])
                    if has_verdict(report) and report["end_reason"] != "timeout":
                        self._places[name] = end
                else:
                    # Only the files that it had then: one that is new is the controller's own output.
                    earlier = msgspec.json.decode(line, type=dict[str, str])
                    self.outdated_by = _changed(earlier)
                    if self.outdated_by:
                        break
            except (ValueError, KeyError):
                break
            end += len(line)
        return end

    def changed_files(self) -> list[str]:
        return _changed(self._controller)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Report:
        self._file.seek(self._places[name])
        return msgspec.json.decode(self._file.readline(), type=tuple[str, Report])[1]

    def __setitem__(self, name: str, report: Report) -> None:
        self._places[name] = self._append((name, report))

    def _append(self, entry: object) -> int:
        line = msgspec.json.encode(entry) + b"\n"
        try:
            place = self._file.seek(0, os.SEEK_END)
            if os.write(self._file.fileno(), line) < len(line):
                raise Error(f"cannot keep the results in {self.path}: the disk is full")
        except OSError as error:
            raise Error(f"cannot keep the results in {self.path}: {error.strerror}") from None
        return place

    def close(self, *, keep: bool) -> None:
        if not (keep and self._places):
            self.path.unlink(missing_ok=True)
        if not keep:  # it is done, so nothing is left to go on from
            self.path.with_suffix(".earlier").unlink(missing_ok=True)
        self._file.close()


def _changed(earlier: Mapping[str, str]) -> list[str]:
    return [path for path, digest in digests(earlier).items() if digest != earlier[path]]
