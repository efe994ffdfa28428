"""Records as they are being listed, before their number is known."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from rtsim.compiler.records import Table, pointer_to, table


class Span(NamedTuple):
    """The value of an Array field: some records of another table."""

    record: type
    start: int
    stop: int


class Builder:
    def __init__(self) -> None:
        self._entries: dict[type, list[dict[str, Any]]] = defaultdict(list)
        self._tables: dict[type, Table] = {}
        self._kept: list[Table] = []

    def add(self, record: type, /, **fields: Any) -> int:
        self._entries[record].append(fields)
        return self.count(record) - 1

    def count(self, record: type) -> int:
        return len(self._entries[record])

    def __getitem__(self, record: type) -> list[dict[str, Any]]:
        return self._entries[record]

    def since(self, record: type, start: int) -> Span:
        return Span(record, start, self.count(record))

    def pointer(self, array: Table) -> list[int]:
        """The value of an Array or Grid field. The builder keeps the memory alive."""
        self._kept.append(np.ascontiguousarray(array))
        return pointer_to(self._kept[-1])

    def table(self, record: type) -> Table:
        """No record of this kind can be added afterwards."""
        if record not in self._tables:
            self._tables[record] = self.table_of(record, self._entries[record])
        return self._tables[record]

    def fill(self, target: Any, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            if isinstance(value, dict):
                self.fill(target[name], value)
            elif isinstance(value, Span):
                target[name] = pointer_to(self.table(value.record)[value.start : value.stop])
            else:
                target[name] = value

    def table_of(self, record: type, entries: list[dict[str, Any]]) -> Table:
        records = table(record, len(entries))
        for target, fields in zip(records, entries, strict=True):
            self.fill(target, fields)
        return records
