"""Telling the tick which memory to copy. A copy shows all of it as it was between the same two steps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtsim.compiler.records import table
from rtsim.tick.compiled.spans import Span

Table = NDArray[Any]


class Rows(NamedTuple):
    """The first `used[0]` records of a table. With a `tick`, they are in the row that the last step wrote."""

    store: Table
    used: Table
    tick: Table | None = None


Part = Table | Rows  # a table may be strided along its first axis


def spans_of(parts: Sequence[Part]) -> Table:
    """The caller keeps the parts alive."""
    spans = table(Span, len(parts))
    for span, part in zip(spans, parts, strict=True):
        if isinstance(part, Rows):
            span["source"], span["count_at"] = part.store.ctypes.data, part.used.ctypes.data
            span["size"] = span["stride"] = part.store.itemsize
            if part.tick is not None:
                span["turn_at"], span["turn_bytes"] = part.tick.ctypes.data, part.store.strides[0]
        elif part.size:
            assert part[:1].flags.c_contiguous
            span["source"], span["count"] = part.ctypes.data, len(part)
            span["size"], span["stride"] = part.nbytes // len(part), part.strides[0]
    return spans


class Gather:
    """Parts that are copied together, and told apart again."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        counted = [
            each for part in parts for each in ((part.used, part) if isinstance(part, Rows) else (part,))
        ]
        self.spans = spans_of(counted)
        self.max_size = sum(
            each.store.shape[-1] * each.store.itemsize if isinstance(each, Rows) else each.nbytes
            for each in counted
        )

    def split(self, data: bytes) -> list[Table]:
        copies, offset = [], 0
        for part in self._parts:
            if isinstance(part, Rows):
                count = int.from_bytes(data[offset : offset + 8], "little")
                kind, shape, offset = part.store.dtype, (count,), offset + 8
            else:
                kind, shape, count = part.dtype, part.shape, part.size
            copies.append(np.frombuffer(data, kind, count, offset).reshape(shape))
            offset += count * kind.itemsize
        return copies
