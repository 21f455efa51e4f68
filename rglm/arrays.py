"""The array type, and small helpers that every layer uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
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


def by_pair(values: Array, first: Array, second: Array, shape: tuple[int, int]) -> Array:
    """Sums within each pair of levels of two factors, as a table of that shape."""
    return np.bincount(first * shape[1] + second, values, shape[0] * shape[1]).reshape(shape)


def combined(codes: Sequence[Array] | Array) -> tuple[Array, int]:
    """One code for each column of codes, and a bound on them of at most twice the columns."""
    key, count = np.zeros(len(codes[0]), np.intp), 1
    for own in codes:
        levels = int(own.max(initial=0)) + 1
        key *= levels
        key += own
        count *= levels
        if count > 2 * len(key):
            key, distinct = pd.factorize(key)
            count = len(distinct)
    return key, count


def distinct_columns(codes: Array) -> tuple[Array, Array]:
    """A number for each distinct column of codes, and for each number a column that has it."""
    key, count = combined(codes)
    example = np.full(count, -1)
    example[key] = np.arange(len(key))
    occurs = example >= 0
    return (np.cumsum(occurs) - 1)[key], example[occurs]
