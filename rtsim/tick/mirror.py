"""The tick's records as Python objects. A mirror's attributes are the very memory that compiled code uses."""

import functools
from typing import Any, TypeVar, cast, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from rtsim.compiler.records import Array, Grid, pointer_to, table

T = TypeVar("T")
Write = tuple[int, bytes]  # an address, and what to put there


class Mirror:
    """An Array field takes a NumPy array or a list of adjacent mirrors, keeps it alive, and gives it back."""

    _places: dict[str, slice]
    _nested: dict[str, type]

    def __init__(self, memory: NDArray[np.uint8]) -> None:
        self._memory, self._arrays, self._replaced = memory, dict[str, Any](), dict[str, Any]()
        self._words, self._floats = memory.data.cast("q"), memory.data.cast("d")
        for name, record in self._nested.items():
            setattr(self, name, _mirror_class(record)(memory[self._places[name]]))


def _pointer(array: Any) -> list[int]:
    if not isinstance(array, list):
        assert array.flags.c_contiguous
        return pointer_to(array)
    first, size = (address(array[0]), len(array[0]._memory)) if array else (0, 0)
    assert all(address(each) == first + index * size for index, each in enumerate(array))
    return [0, 0, len(array), size, first, len(array), size]


def _property(name: str, hint: Any, word: int) -> property:
    if hint is float:
        return property(lambda self: self._floats[word], lambda self, x: self._floats.__setitem__(word, x))
    if hint is int:
        return property(lambda self: self._words[word], lambda self, x: self._words.__setitem__(word, x))
    if hint is bool:
        return property(lambda self: self._words[word] != 0, lambda self, x: self._words.__setitem__(word, x))

    def point(self: Mirror, array: Any) -> None:
        self._memory[self._places[name]].view(np.int64)[:] = _pointer(array)
        self._arrays[name] = array

    return property(lambda self: self._arrays.get(name, ()), point)


@functools.cache
def _mirror_class(record: type) -> type[Mirror]:
    fields: Any = table(record, 0).dtype.fields
    members: dict[str, Any] = {"_places": {}, "_nested": {}}
    for name, hint in get_type_hints(record).items():
        kind, offset = fields[name]
        members["_places"][name] = slice(offset, offset + max(kind.itemsize, 8))
        if hint in (int, float, bool) or get_origin(hint) in (Array, Grid):
            members[name] = _property(name, hint, offset // 8)
        else:
            members["_nested"][name] = hint
    return type(record.__name__, (Mirror,), members)


def mirror_of(record: type[T], memory: NDArray[np.uint8]) -> T:
    """Of a copy, whose Array fields are not to be used."""
    return cast(T, _mirror_class(cast(type, record))(memory))


def several(record: type[T], count: int) -> list[T]:
    """Zeroed and adjacent."""
    records = table(record, count)
    return [mirror_of(record, memory) for memory in records.view(np.uint8).reshape(count, records.itemsize)]


def fill(mirror: T, **fields: Any) -> T:
    for name, value in fields.items():
        assert name in cast(Mirror, mirror)._places, name
        setattr(mirror, name, value)
    return mirror


def new(record: type[T], **fields: Any) -> T:
    return fill(several(record, 1)[0], **fields)


def memory_of(mirror: Any, field: str | None = None) -> NDArray[np.uint8]:
    """The bytes of a record, or of one of its fields, as a view."""
    return cast(NDArray[np.uint8], mirror._memory if field is None else mirror._memory[mirror._places[field]])


def address(mirror: Any, field: str | None = None) -> int:
    return int(memory_of(mirror, field).ctypes.data)


def writes_to(mirror: Any, **fields: Any) -> list[Write]:
    """What setting these fields would do, for a running tick to do between two steps."""
    staged = fill(type(mirror)(np.zeros_like(mirror._memory)), **fields)
    for name, array in staged._arrays.items():  # the tick reads the old one until it has made the writes
        mirror._replaced[name], mirror._arrays[name] = mirror._arrays.get(name), array
    return [(address(mirror, name), memory_of(staged, name).tobytes()) for name in fields]
