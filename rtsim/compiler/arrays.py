"""Contiguous arrays whose indices are never negative.

Numba counts a negative index from the end. That costs four instructions at every step from a body to its
parent, and would hide an index of NONE from the bounds check.
"""

import operator
from typing import Any

from numba import types
from numba.core.boxing import unbox_array
from numba.extending import lower_builtin, models, register_model, unbox


class PlainArray(types.Array):  # type: ignore[misc]
    def __init__(self, element: Any, dimensions: int) -> None:
        super().__init__(element, dimensions, "C", name=f"PlainArray({element}, {dimensions})")

    def copy(self, ndim: int | None = None, **changes: Any) -> Any:
        """The type of a slice or a row."""
        general = super().copy(ndim=ndim, **changes)
        return PlainArray(general.dtype, general.ndim) if general.layout == "C" else general


def _index_unsigned(operation: Any, *others: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, index, *rest = signature.args
        unsigned = signature.replace(args=(types.Array(array.dtype, array.ndim, "C"), types.uintp, *rest))
        place = context.cast(builder, values[1], index, types.intp)
        return context.get_function(operation, unsigned)(builder, (values[0], place, *values[2:]))

    lower_builtin(operation, PlainArray, types.Integer, *others)(lower)


register_model(PlainArray)(models.ArrayModel)
unbox(PlainArray)(unbox_array)
_index_unsigned(operator.getitem)
_index_unsigned(operator.setitem, types.Any)
