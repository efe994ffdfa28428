"""The array types of every interface."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Named = dict[str, NDArray[Any]]  # the columns of a table


def raw(array: NDArray[Any]) -> memoryview:
    """The bytes of a contiguous array, as a view that shows later changes to it."""
    return array.reshape(-1).view(np.uint8).data
