"""The array type, and small helpers that every layer uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
PerRow = Array | float  # a value for each row, or one for all
TINY = 1e-300  # keeps 0/0 at zero where a mean has underflowed


def add(a: Any, b: Any) -> Any:
    """Add two sums of the same shape: numbers, arrays, or lists and tuples of those."""
    if isinstance(a, list | tuple):
        return type(a)(map(add, a, b))
    return None if a is None else a + b


def upper_triangle(matrix: Array) -> Array:
    """R of a QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, "r"))


def by_level(values: Array, codes: Array, count: int) -> Array:
    """Sums along the last axis within each of so many levels: from (..., n) to (..., count)."""
    if values.ndim == 1:
        return np.bincount(codes, values, count)
    sums = np.empty((*values.shape[:-1], count))
    for own, row in zip(sums, values):
        own[:] = by_level(row, codes, count)
    return sums
