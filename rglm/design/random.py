"""The columns Z of the random effects, and their part Zb in a row's linear predictor."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.basis import PLAIN
from rglm.design.block import Block
from rglm.design.layout import lay_out
from rglm.design.rows import Rows
from rglm.formula.expansion import Expansion

TABLE_ENTRIES = 2**20  # 8 MB. Looking a combination up in a table is ten times as quick as hashing.


@dataclass(frozen=True, eq=False)
class Grouping:
    """A grouping factor, with the q columns whose coefficients vary by its J levels.

    Attributes:
        name: Such as "g" or "b:a".
        factors: The numbers of the variables whose combinations are its levels.
        expansion: The columns.
        widths: How many of them each correlated set has, in order.
        combinations: With several factors, each level's codes of them, of shape (factors, J).
        separator: What joins their labels.
    """

    name: str
    factors: tuple[int, ...]
    expansion: Expansion
    widths: tuple[int, ...]
    combinations: Array | None = None
    separator: str = ":"

    @property
    def width(self) -> int:
        return sum(self.widths)

    @property
    def count(self) -> int:
        if self.combinations is not None:
            return self.combinations.shape[1]
        return len(self.expansion.variables[self.factors[0]].levels)

    @property
    def is_intercept(self) -> bool:
        """Whether its one column is all ones."""
        return self.widths == (1,) and self.expansion.intercept

    @property
    def used(self) -> list[int]:
        """The numbers of all its variables."""
        return [*self.factors, *self.expansion.used]

    @cached_property
    def sets(self) -> list[slice]:
        """The place of each correlated set among its columns."""
        return [slice(end - q, end) for q, end in zip(self.widths, np.cumsum(self.widths).tolist())]

    @cached_property
    def labels(self) -> pd.Index:
        """Those of its levels."""
        levels = [self.expansion.variables[i].levels for i in self.factors]
        if self.combinations is None:
            return pd.Index(levels[0], dtype=str)
        pieces = (np.array(x, object)[codes] for x, codes in zip(levels, self.combinations))
        return pd.Index(list(map(self.separator.join, zip(*pieces))), dtype=str)

    @cached_property
    def _table(self) -> Array | None:
        """The level of every combination, if they are few. A code of −1 finds the extra place."""
        assert self.combinations is not None
        shape = [len(self.expansion.variables[i].levels) + 1 for i in self.factors]
        if math.prod(shape) > TABLE_ENTRIES:
            return None
        table = np.full(shape, -1)
        table[tuple(self.combinations)] = np.arange(self.count)
        return table

    @cached_property
    def _index(self) -> pd.MultiIndex:
        assert self.combinations is not None
        return self._indexed(list(self.combinations))

    def _indexed(self, codes: list[Array]) -> pd.MultiIndex:
        levels = [range(len(self.expansion.variables[i].levels)) for i in self.factors]
        return pd.MultiIndex(levels, codes, verify_integrity=False)

    def with_columns(self, other: Grouping) -> Grouping:
        """The same levels with the columns of another."""
        return replace(self, expansion=other.expansion, widths=other.widths)

    def codes(self, rows: Rows, start: int = 0, stop: int | None = None) -> Array:
        """Each row's level, or −1 for one that the fit never saw."""
        codes = [rows.take(rows.values[i], start, stop) for i in self.factors]
        if self.combinations is None:
            return codes[0].astype(np.intp)
        if self._table is not None:
            return self._table[tuple(codes)]
        return self._index.get_indexer(self._indexed(codes))

    def columns(self, rows: Rows, start: int, stop: int) -> Array:
        """Z′ for a run of rows, of shape (q, n)."""
        bare = replace(rows, y=None, weights=None, offset=None, effects=None)
        return Block(bare, start, stop, lay_out(self.expansion, frozenset(), True), PLAIN).dense


@dataclass(frozen=True, eq=False)
class Effects:
    """Random or absorbed effects b, which rows carry as a part of their offset.

    Attributes:
        groupings: The factors.
        values: For each, b of shape (q, J). A level that the fit never saw has zeros.
    """

    groupings: tuple[Grouping, ...]
    values: tuple[Array, ...]

    def added_to(self, rows: Rows) -> Rows:
        return replace(rows, effects=self)

    def at(self, rows: Rows, start: int, stop: int) -> Array:
        """Zb for a run of rows."""
        total = np.zeros(stop - start)
        for grouping, own in zip(self.groupings, self.by_row(rows, start, stop)):
            if not grouping.is_intercept:
                own *= grouping.columns(rows, start, stop)
            total += own.sum(axis=0)
        return total

    def by_row(self, rows: Rows, start: int, stop: int) -> list[Array]:
        """For each factor, the effects of each row's level, of shape (q, n)."""
        codes = [grouping.codes(rows, start, stop) for grouping in self.groupings]
        return [values.take(own, axis=1) * (own >= 0) for values, own in zip(self.values, codes)]


def without_effects(rows: Rows) -> Rows:
    return replace(rows, effects=None) if rows.effects else rows
