"""Taking a recording's name for one run, without losing what an earlier run left under it."""

import contextlib
import errno
import fcntl
import itertools
import os
from pathlib import Path

from rtsim.base.errors import Error
from rtsim.recording.reader import Reader, end_event
from rtsim.recording.settings import RecordingSettings


class Claim:
    """The run writes to `draft`. Where that is not the name itself, `take_name` makes it so."""

    def __init__(self, settings: RecordingSettings) -> None:
        self._settings, self._lock = settings, None
        self.moved_aside: Path | None = None  # where the earlier recording went
        path = self.draft = settings.path
        if path.exists() and not path.is_file():
            return  # a pipe or a device
        self._target = path.resolve()
        self._lock_path = self._target.with_name(f".{self._target.name}.lock")
        self._lock = _locked(self._lock_path, path)
        if path.exists() and path.stat().st_size:
            self.draft = self._target.with_name(f".{self._target.name}.new")
            self._is_precious = _is_precious(path)

    @property
    def has_name(self) -> bool:
        return self.draft == self._settings.path

    def take_name(self) -> None:
        """Call it once the draft holds a tick."""
        if self.has_name:
            return
        if self._is_precious:
            names = (self._settings.sibling("earlier", number) for number in itertools.count(1))
            self.moved_aside = next(name for name in names if not os.path.lexists(name))
            self._target.replace(self.moved_aside)
        self.draft.replace(self._target)
        self.draft = self._settings.path

    def release(self) -> None:
        with contextlib.suppress(OSError):
            if not self.has_name:
                self.draft.unlink(missing_ok=True)
            if self._lock is not None:
                self._lock_path.unlink()
                os.close(self._lock)


def _locked(lock: Path, path: Path) -> int:
    """The lock is a file of its own, since the recording is renamed as it goes."""
    while True:
        try:
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise OSError(errno.EBUSY, "another run is recording there", str(path)) from None
        if os.fstat(descriptor).st_nlink:  # else its last holder has just removed it
            return descriptor
        os.close(descriptor)


def _is_precious(path: Path) -> bool:
    """Only a simulated run that passed can be made again at will."""
    try:
        reader = Reader(path)
        report = (end_event(reader) or {}).get("report")
    except Error:
        return True
    return report is None or (
        bool(report.get("ticks")) and (reader.manifest.scene is None or not report.get("passed"))
    )
