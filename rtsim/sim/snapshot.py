"""A copy of a simulation's state, and its file. The recorder's process makes these too, without Numba."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rtsim.base.errors import UsageError

Table = NDArray[Any]

FORMAT = 2
MAX_BYTES = 1 << 30


@dataclass(frozen=True)
class Snapshot:
    """From `Simulation.snapshot`, for `Simulation.restore`."""

    _tables: dict[str, Table]
    _facts: dict[str, Any]  # an older "format" is migrated when it is restored, which needs the scene

    def to_bytes(self) -> bytes:
        """A NumPy archive whose fields go by name."""
        file, tables = io.BytesIO(), dict[str, Any](self._tables)
        np.savez_compressed(file, facts=json.dumps(self._facts), **tables)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
                raise UsageError("this snapshot is past the limit of 1 GiB")
            tables = dict(np.load(io.BytesIO(data)))
            facts = json.loads(str(tables.pop("facts")))
            if facts["format"] > FORMAT:
                raise UsageError("this snapshot was taken by a later version of rtsim")
        except UsageError:
            raise
        except (ValueError, KeyError, TypeError, OSError, zipfile.BadZipFile, zlib.error) as error:
            raise UsageError(f"not a snapshot: {error}") from None
        return cls(tables, facts)


def assign(target: Table, source: Table) -> None:
    """By name. A field that an older snapshot lacks stays as it is."""
    if target.dtype.names is None:
        target[...] = source
    for name in set(target.dtype.names or ()) & set(source.dtype.names or ()):
        assign(target[name], source[name])


def packed(kind: np.dtype[Any]) -> np.dtype[Any]:
    """The same fields, without what lies between them."""
    return kind if kind.names is None else np.dtype([(name, packed(kind[name])) for name in kind.names])


@dataclass(frozen=True)
class StateLayout:
    """How to make a snapshot of raw bytes that were copied between two ticks. It can be pickled.

    It is `StateKeeper.layout`. A loop copies two things, and leaves `snapshot` to another process:

    - The `state_views` of sim/state.py, end to end. They are whole tables, so that they are few.
    - The last tick's contacts, whose number varies: the first `collider.manifold_count` records in row
      `(tick - 1) % 2` of `manifold_store`, then the first `collider.point_count` in that of `point_store`.

    Its facts are `StateKeeper.facts` at that tick, with any others that JSON can hold.
    """

    tables: dict[str, tuple[np.dtype[Any], tuple[int, ...]]]  # in order; a type names only the state's fields
    manifold: np.dtype[Any]
    point: np.dtype[Any]
    scene: dict[str, Any]  # the facts that never change

    def snapshot(self, state: bytes, contacts: bytes, facts: dict[str, Any]) -> Snapshot:
        tables, offset = {}, 0
        for name, (kind, shape) in self.tables.items():
            tables[name] = np.frombuffer(state, kind, math.prod(shape), offset).reshape(shape)
            offset += tables[name].nbytes
        counts = tables["world"]["collider"][0]
        cut = counts["manifold_count"] * self.manifold.itemsize
        if offset != len(state) or cut + counts["point_count"] * self.point.itemsize != len(contacts):
            raise ValueError("these bytes are not a copy of one state")
        tables["manifold_store"] = np.frombuffer(contacts[:cut], self.manifold)
        tables["point_store"] = np.frombuffer(contacts[cut:], self.point)
        copies = {name: table.astype(packed(table.dtype)) for name, table in tables.items()}
        return Snapshot(copies, facts | self.scene | {"format": FORMAT})
