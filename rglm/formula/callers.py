"""Calls a function of the user's, and finds out whether it works row by row.

One that does not, such as x / x.max(), would give other values on new rows and in each partition.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.formula.values import Factor, is_long, numeric

TRIAL_ROWS = 5  # evenly spaced, beside those where an argument is least and greatest
MAX_POOLED = 1000  # of such rows from all partitions
TOLERANCE = 1e-6  # of the largest result: enough for rounding in 32-bit floats


@dataclass(frozen=True)
class UserCall:
    """A function with its arguments as plain arrays, of which some have a value per row."""

    function: Callable[..., Any]
    keywords: Sequence[str | None]
    args: Sequence[Any]
    per_row: Sequence[bool]

    def result(self) -> Any:
        """The function gets copies, which it is free to change."""
        args = [x.copy() if isinstance(x, np.ndarray) else x for x in self.args]
        positional = [x for key, x in zip(self.keywords, args) if key is None]
        result = self.function(
            *positional, **{key: x for key, x in zip(self.keywords, args) if key}
        )
        return getattr(result, "values", result)

    def at(self, rows: Array) -> UserCall:
        """The same call on some of the rows."""
        return replace(
            self, args=[x[rows] if own else x for x, own in zip(self.args, self.per_row)]
        )

    def trial(self, result: Any) -> Trial:
        """A few telling rows, with the results that they got among all the others."""
        columns = [x for x, own in zip(self.args, self.per_row) if own]
        size = len(columns[0])
        rows = np.linspace(0, size - 1, TRIAL_ROWS).astype(int).tolist()
        for x in columns:
            if x.dtype.kind == "f" and x.ndim == 1 and not np.isnan(x).all():
                rows += [np.nanargmin(x), np.nanargmax(x)]
            rows += np.flatnonzero(_gaps(x))[:1].tolist()  # which a function may fill from others
        picked, values = np.unique(rows), np.asarray(result)
        return Trial(self.at(picked), values[picked] if values.shape[:1] == (size,) else None)


@dataclass(frozen=True)
class Trial:
    call: UserCall
    expected: Array | None  # None if the function gave no value per row

    def pooled(self, other: Trial) -> Trial:
        """The rows of two partitions together."""
        if self.expected is None or other.expected is None:
            return replace(self, expected=None)
        if self.expected.shape[1:] != other.expected.shape[1:]:
            return replace(self, expected=None)
        pairs = zip(self.call.args, other.call.args, self.call.per_row)
        call = replace(
            self.call, args=[np.concatenate([a, b]) if own else a for a, b, own in pairs]
        )
        expected = np.concatenate([self.expected, other.expected])
        rows = np.arange(len(expected))[:: 1 + len(expected) // MAX_POOLED]
        return Trial(call.at(rows), expected[rows])

    def is_row_by_row(self) -> bool:
        """Whether the rows get the same results together, and each with only itself for company."""
        if self.expected is None:
            return False
        rows = np.arange(len(self.expected))
        columns = [x for x, own in zip(self.call.args, self.call.per_row) if own]
        has_gap = np.any([_gaps(x) for x in columns], axis=0)
        alone = rows[~has_gap][:: 1 + len(rows) // (4 * TRIAL_ROWS)]
        # Each twice, so that a spread is defined, and beside any gap that it might be used to fill.
        for chosen in [rows, *(np.array([row, row, *rows[has_gap][:1]]) for row in alone)]:
            try:
                with np.errstate(all="ignore"):
                    found = np.asarray(self.call.at(chosen).result())
            except Exception:  # it worked on the whole column, so it needs the other rows
                return False
            if not _alike(found, self.expected[chosen], self.expected):
                return False
        return True


def _gaps(x: Array) -> Array:
    return pd.isna(x).reshape(len(x), -1).any(axis=1)


def _alike(found: Array, expected: Array, everywhere: Array) -> bool:
    if found.shape != expected.shape:
        return False
    if not {found.dtype.kind, expected.dtype.kind} <= set("biuf"):
        return np.array_equal(found.astype(str), expected.astype(str))
    size = np.abs(everywhere[np.isfinite(everywhere)].astype(float)).max(initial=0)
    return np.allclose(found, expected, rtol=0, atol=TOLERANCE * size, equal_nan=True)


def plain(value: Any) -> Any:
    """A value as a user's function expects it: an array with rows first, or a scalar."""
    if isinstance(value, Factor) and value.kind != "logical":
        return value.spread(np.array(value.levels, object), None)
    if isinstance(value, str | int | float | None):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    return np.asarray(value if is_long(value) else numeric(value)).T
