"""The files of a recording: one, or parts under a cap and the seconds around each failure."""

import errno
import io
import math
import os
from collections import deque
from dataclasses import replace
from pathlib import Path

import msgspec

from rtsim.protocol.manifest import FILES, FORMAT, MANIFEST, METADATA
from rtsim.recording.archive import Embedding
from rtsim.recording.claim import Claim
from rtsim.recording.encoder import MessageBatch
from rtsim.recording.plan import Outcome, RecorderSetup
from rtsim.recording.topics import topics_of
from rtsim.recording.writer import Messages, Writer

PARTS = 8  # that the cap is divided into
_CHUNK_BYTES = 4 << 20


class Disk:
    """Keeps all of the files within the cap, at every moment, by deleting the oldest parts."""

    def __init__(self, cap: int | None) -> None:
        self.cap = math.inf if cap is None else cap
        self.used = 0
        self.old_parts = deque[tuple[Path, int]]()

    def reserve(self, size: int) -> None:
        """Make room for this many more bytes. Raises OSError if deleting old parts is not enough."""
        while self.used + size > self.cap:
            if not self.old_parts:
                raise OSError(errno.EDQUOT, f"it does not fit under the cap of {self.cap / 1e6:g} MB")
            path, freed = self.old_parts.popleft()
            path.unlink(missing_ok=True)
            self.used -= freed
        self.used += size


class File:
    """One MCAP file, complete in itself. A chunk holds whole batches, so a file cut short still replays."""

    def __init__(self, path: Path, plan: RecorderSetup, packed_files: bytes, disk: Disk) -> None:
        self.path, self._file, self._disk, manifest = path, io.FileIO(path, "w"), disk, plan.manifest
        writer = self._writer = Writer(self._write, f"rtsim {manifest.version}", topics_of(manifest))
        writer.add_metadata(METADATA, {"format": str(FORMAT)})
        writer.add_attachment(MANIFEST, "application/json", msgspec.json.encode(manifest))
        writer.add_attachment(FILES, "application/zip", packed_files)

    def _write(self, data: bytes) -> None:
        self._disk.reserve(len(data))
        while data:
            data = data[os.write(self._file.fileno(), data) :]

    @property
    def size(self) -> int:
        return self._writer.size

    def add(self, messages: Messages) -> None:
        self._writer.add(messages)
        if self._writer.unflushed > _CHUNK_BYTES:
            self.flush()

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.finish()
        self._file.close()


class Store:
    """Writes batches to the files that the settings ask for. After an OSError, it is of no more use."""

    def __init__(self, plan: RecorderSetup, claim: Claim) -> None:
        embedding, scene = Embedding(plan.files), plan.manifest.scene
        manifest = msgspec.structs.replace(
            plan.manifest, root=embedding.root, scene=scene and embedding.name_of(scene)
        )
        self._plan, self._settings, self._claim = replace(plan, manifest=manifest), plan.settings, claim
        self._packed_files = embedding.pack()
        self._has_ticks = False
        self._disk = Disk(self._settings.cap)
        self._window = math.ceil(self._settings.window / plan.manifest.dt)
        self._recent = deque[list[MessageBatch]]()  # segments
        self._parts = self._evidence_until = 0
        self._evidence: File | None = None
        self._failure_files: dict[int, str] = {}
        self._main = self._open(claim.draft)
        self._empty_size = self._main.size
        if self._empty_size * PARTS / 2 > self._disk.cap:
            min_cap = math.ceil(self._empty_size * PARTS / 2e4) / 100
            raise OSError(
                errno.EDQUOT, f"each file embeds the scene, so the cap must be {min_cap:g} MB or more"
            )

    def _open(self, path: Path) -> File:
        return File(path, self._plan, self._packed_files, self._disk)

    def add(self, batch: MessageBatch) -> None:
        self._has_ticks |= batch.ticks > 0
        if self._settings.black_box is None:
            if batch.begins_segment and self._settings.cap is not None:
                self._rotate_if_due()
            self._main.add(batch.messages)
            self._take_name()
        if not self._settings.keeps_everything and batch.messages.data and self._has_ticks:
            self._keep_evidence(batch)

    def _take_name(self) -> None:
        """An earlier recording is never replaced by an empty one."""
        if self._has_ticks and not self._claim.has_name:
            self._main.flush()
            self._claim.take_name()

    def _rotate_if_due(self) -> None:
        self._main.flush()
        if self._main.size - self._empty_size >= self._disk.cap / PARTS:
            self._main.close()
            self._parts += 1
            part = self._settings.path.rename(self._settings.sibling("part", self._parts))
            self._disk.old_parts.append((part, self._main.size))
            self._main = self._open(self._settings.path)

    def _keep_evidence(self, batch: MessageBatch) -> None:
        first, recent = batch.first_tick, self._recent
        if batch.begins_segment or not recent:
            recent.append([])
        recent[-1].append(batch)
        while len(recent) > 1 and recent[1][0].first_tick <= first - self._window:
            recent.popleft()
        if self._evidence is not None and first > self._evidence_until:
            self._evidence.close()
            self._evidence = None
        if self._evidence is not None:
            self._evidence.add(batch.messages)
        elif batch.failures:
            self._evidence = self._open(self._settings.sibling("failure", min(batch.failures)))
            self._add_recent(self._evidence)
        if self._evidence is not None and batch.failures:
            self._evidence_until = max(batch.failures.values()) + self._window
            self._failure_files |= dict.fromkeys(batch.failures, str(self._evidence.path))

    def _add_recent(self, file: File) -> None:
        for segment in self._recent:
            for batch in segment:
                file.add(batch.messages)

    def flush(self) -> None:
        if self._evidence is not None:
            self._evidence.flush()
        self._main.flush()

    def close(self) -> None:
        if self._evidence is not None:
            self._evidence.close()
        if self._settings.black_box is not None:
            self._add_recent(self._main)
            self._take_name()
        self._main.close()

    def outcome(self, error: str | None) -> Outcome:
        paths = [*(path for path, _ in self._disk.old_parts), *[self._settings.path] * self._claim.has_name]
        files = [*map(str, paths), *dict.fromkeys(self._failure_files.values())]
        return Outcome(error, files, self._failure_files, self._claim.moved_aside)
