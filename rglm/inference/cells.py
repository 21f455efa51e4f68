"""Weighted combinations of the values of some predictors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import GLMError
from rglm.inference.groups import numbered

MAX_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Cells:
    """A table with a column of codes for each predictor: the positions of its values."""

    codes: dict[str, Array]
    weights: Array

    @classmethod
    def of(cls, name: str, count: int) -> Cells:
        """Each of a predictor's values, with equal weights."""
        return cls({name: np.arange(count)}, np.ones(count))

    @classmethod
    def crossed(cls, tables: Iterable[Cells]) -> Cells:
        """Every combination of one row from each table. The first table varies fastest."""
        cells = cls({}, np.ones(1))
        for other in tables:
            if len(cells) * len(other) > MAX_CELLS:
                raise GLMError(
                    f"The grid of {', '.join(cells.codes | other.codes)} has over {MAX_CELLS:,} "
                    "rows. Narrow it with at=."
                )
            slow, fast = np.divmod(np.arange(len(cells) * len(other)), len(cells))
            cells = cells._beside(fast, other, slow)
        return cells

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Array) -> Cells:
        return Cells({name: x[rows] for name, x in self.codes.items()}, self.weights[rows])

    def numbers(self, names: Sequence[str]) -> Array:
        """For each row, the number of its combination of these. The first varies fastest."""
        keys = [self.codes[name] for name in reversed(names) if name in self.codes]
        return numbered(keys) if keys else np.zeros(len(self), int)

    def margin(self, names: Sequence[str]) -> Cells:
        """The combinations of those of these predictors that it has, with their total weights."""
        numbers = self.numbers(names)
        totals = np.bincount(numbers, self.weights)
        example = np.zeros(len(totals), int)
        example[numbers] = np.arange(len(self))
        return Cells({x: self.codes[x][example] for x in names if x in self.codes}, totals)

    def given(self, names: Sequence[str]) -> Cells:
        """With weights that sum to one within each combination of these predictors."""
        numbers = self.numbers(names)
        return replace(self, weights=self.weights / np.bincount(numbers, self.weights)[numbers])

    def unweighted(self) -> Cells:
        return replace(self, weights=np.ones(len(self)))

    def appended(self, other: Cells) -> Cells:
        """These rows, then those of a table that has the same predictors or more."""
        codes = {name: np.append(x, other.codes[name]) for name, x in self.codes.items()}
        return Cells(codes, np.append(self.weights, other.weights))

    def positions(self, other: Cells) -> Array:
        """For each of the other's rows, the row here that agrees with it, or −1."""
        numbers = self.appended(other).numbers(list(self.codes))
        found = np.full(numbers.max() + 1, -1)
        found[numbers[: len(self)]] = np.arange(len(self))
        return found[numbers[len(self) :]]

    def joined(self, other: Cells) -> Cells:
        """Each pair of rows that agree in the predictors that both tables have."""
        shared = [name for name in self.codes if name in other.codes]
        mine, theirs = (
            pd.DataFrame({j: x.codes[name] for j, name in enumerate(shared)}).reset_index()
            for x in (self, other)
        )
        pairs = mine.merge(theirs, on=list(range(len(shared))))
        return self._beside(pairs["index_x"].to_numpy(), other, pairs["index_y"].to_numpy())

    def _beside(self, rows: Array, other: Cells, other_rows: Array) -> Cells:
        mine, theirs = self.take(rows), other.take(other_rows)
        return Cells(mine.codes | theirs.codes, mine.weights * theirs.weights)
