"""Records declared as annotated classes, laid out alike for NumPy and for kernels.

A field may be an array of other records, so the whole world reaches a kernel as one pointer.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, Self, TypeVar, get_args, get_origin, get_type_hints, overload

import numpy as np
from numba import types
from numba.core.datamodel.models import RecordModel
from numba.extending import register_model
from numpy.typing import NDArray

from rtsim.compiler.arrays import PlainArray
from rtsim.compiler.simd import SPATIAL, VEC3, Mat3, Mat6, Spatial, Vec3

T = TypeVar("T")
Table = NDArray[Any]  # records, as Python sees them
_CACHE_LINE = 64


class Array(Protocol[T]):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[T]: ...
    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __setitem__(self, index: int, value: T) -> None: ...


class Grid(Protocol[T]):
    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: tuple[int, int]) -> T: ...
    @overload
    def __getitem__(self, index: int) -> Array[T]: ...
    def __setitem__(self, index: tuple[int, int], value: T) -> None: ...


class _Record(types.Record):  # type: ignore[misc]
    def __init__(self, name: str, members: list[tuple[str, dict[str, Any]]], size: int) -> None:
        super().__init__(members, size, aligned=False)
        self.name = name  # Numba's own spells out every nested field, which slows the compiler down

    def __repr__(self) -> str:
        return self.name

    @property
    def dtype(self) -> np.dtype[np.void]:
        """Numba asks this for its size alone, and could not translate the vector and array fields."""
        return np.dtype((np.void, self.size))


register_model(_Record)(RecordModel)


class _Layout(NamedTuple):
    numba: Any
    numpy: Any
    size: int


_LEAVES: dict[object, _Layout] = {
    float: _Layout(types.float64, "f8", 8),
    int: _Layout(types.int64, "i8", 8),
    bool: _Layout(types.boolean, "?", 8),
    Vec3: _Layout(VEC3, ("f8", 3), 32),
    Spatial: _Layout(SPATIAL, ("f8", (2, 4)), 64),
    Mat3: _Layout(types.UniTuple(VEC3, 3), ("f8", (3, 4)), 96),
    Mat6: _Layout(types.UniTuple(SPATIAL, 6), ("f8", (6, 2, 4)), 384),
}


@functools.cache
def _layout(hint: Any) -> _Layout:
    if hint in _LEAVES:
        return _LEAVES[hint]
    if get_origin(hint) in (Array, Grid):
        dimensions = 1 if get_origin(hint) is Array else 2
        words = 5 + 2 * dimensions
        element = _layout(get_args(hint)[0]).numba
        return _Layout(PlainArray(element, dimensions), (np.intp, words), 8 * words)
    fields = {name: _layout(field) for name, field in get_type_hints(hint).items()}
    names = sorted(fields, key=lambda name: fields[name].size % 32 != 0)  # vectors first, to align them
    *offsets, end = np.cumsum([0] + [fields[name].size for name in names]).tolist()
    unit = 32 if end <= 96 else _CACHE_LINE
    size = max(-(-end // unit), 1) * unit
    members = [
        (name, {"type": fields[name].numba, "offset": offset})
        for name, offset in zip(names, offsets, strict=True)
    ]
    formats = [fields[name].numpy for name in names]
    dtype = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
    return _Layout(_Record(f"{hint.__module__}.{hint.__name__}", members, size), dtype, size)


def numba_type(hint: object) -> Any:
    return _layout(hint).numba


def table(record: type, *shape: int) -> Table:
    """Zeroed records that start on a cache line."""
    layout = _layout(record)
    size = int(np.prod(shape)) * layout.size
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return np.ndarray(shape, layout.numpy, memory[start : start + size].data)


def pointer_to(array: Table) -> list[int]:
    """The value of an Array or Grid field, in Numba's layout. The caller keeps `array` alive."""
    return [0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides]


def columns(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """The value of a Mat3 field."""
    padded = np.zeros((3, 4))
    padded[:, :3] = matrix.T
    return padded
