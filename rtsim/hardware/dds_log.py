"""Cyclone drops a message that is too short for its type, and tells only its log. This counts them."""

import os
import re
from collections import Counter

_DROPPED = re.compile(rb"deserialization (\S+)/[^/\s]+ failed")
_MAX_BYTES = 1 << 16  # of one reading; a greater flood is counted in part


class DropLog:
    """A file in memory. Cyclone's thread appends to it, and so never waits for the interpreter."""

    def __init__(self) -> None:
        self._file = os.fdopen(os.memfd_create("rtsim-dds"), "rb+", buffering=0)
        self._read_to, self._drops = 0, Counter[str]()
        self.configuration = (
            "<Tracing><Verbosity>warning</Verbosity><AppendToFile>true</AppendToFile>"
            f"<OutputFile>/proc/self/fd/{self._file.fileno()}</OutputFile></Tracing>"
        )

    def __del__(self) -> None:
        self._file.close()

    def take(self, topic: str) -> int:
        """How many of this topic's have been dropped since the last call."""
        if text := os.pread(self._file.fileno(), _MAX_BYTES, self._read_to):
            lines = text[: text.rfind(b"\n") + 1]
            self._drops.update(name.decode(errors="replace") for name in _DROPPED.findall(lines))
            self._read_to += len(lines)
            if self._read_to + len(text) >= _MAX_BYTES:
                self._read_to = self._file.truncate(0)
        return self._drops.pop(topic, 0)
