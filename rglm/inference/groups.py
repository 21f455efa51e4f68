"""Groups of rows by the values of some columns, numbered alike in every partition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.rows import Rows, Source
from rglm.formula.values import Factor, Time, entries
from rglm.inference.predictors import as_times
from rglm.models.extras import Extra


@dataclass(frozen=True, eq=False)
class Groups:
    """The combinations that occur, in order. A missing value makes a group of its own, last.

    Attributes:
        columns: What they are combinations of.
        keys: Of shape (columns, groups): a level's number, or the value itself.
        table: The same as the user knows them.
    """

    columns: Sequence[Extra]
    keys: Array
    table: pd.DataFrame

    @classmethod
    def of(cls, source: Source, columns: Sequence[Extra]) -> Groups:
        """Those of some rows, in one pass."""
        if not columns:
            return cls(columns, np.zeros((0, 1)), pd.DataFrame(index=range(1)))
        keys = source.reduce(
            lambda rows: distinct(_keys(columns, rows)), lambda *both: distinct(np.hstack(both))
        )
        data: Any = getattr(source, "data", None)
        table = {x.label: _shown(x.read(data), own) for x, own in zip(columns, keys)}
        return cls(columns, keys, pd.DataFrame(table))

    @property
    def count(self) -> int:
        return self.keys.shape[1]

    def numbers(self, rows: Rows) -> Array:
        """The number of each row's group."""
        return numbered(np.hstack([self.keys, _keys(self.columns, rows)]))[self.count :]

    def sorted(self, source: Source) -> Source:
        """The rows in the order of their groups, each with its group's number."""
        return source.derive(partial(_sorted, self)) if self.columns else source


def numbered(keys: Sequence[Array] | Array) -> Array:
    """A number for each combination of keys, counting in order. The first key varies slowest."""
    codes = np.zeros(len(keys[0]), int)
    for i, key in enumerate(keys):
        own, values = pd.factorize(key, sort=True)
        codes = pd.factorize(codes * len(values) + own, sort=True)[0] if i else own
    return codes


def distinct(keys: Array) -> Array:
    """The different columns of an array, in that order."""
    codes = numbered(keys)
    example = np.zeros(codes.max(initial=-1) + 1, int)
    example[codes] = np.arange(len(codes))
    return keys[:, example]


def _keys(columns: Sequence[Extra], rows: Rows) -> Array:
    assert rows.data
    keys = []
    for value in (column.read(rows.data) for column in columns):
        key = rows.take(entries(value))
        gaps = key < 0 if isinstance(value, Factor) else pd.isna(key)
        keys.append(np.where(gaps, np.inf, key))
    return np.array(keys)


def _shown(like: Any, keys: Array) -> Any:
    gaps = keys == np.inf
    if isinstance(like, Factor):
        codes = np.where(gaps, -1, keys).astype(int)
        return pd.Categorical.from_codes(codes, like.levels).remove_unused_categories()
    values = np.where(gaps, np.nan, keys)
    return as_times(replace(like, seconds=values)) if isinstance(like, Time) else values


def _sorted(groups: Groups, rows: Rows) -> Rows:
    codes = groups.numbers(rows)
    order = np.argsort(codes.astype(np.min_scalar_type(groups.count)), kind="stable")
    return replace(rows.where(order), groups=(codes[order], groups.table.index))
