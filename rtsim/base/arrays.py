"""The array types of every interface."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Named = dict[str, NDArray[Any]]  # the columns of a table


def raw(array: NDArray[Any]) -> memoryview:
    """A view that follows a contiguous array."""
    return array.reshape(-1).view(np.uint8).data
