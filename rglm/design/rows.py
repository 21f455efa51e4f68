"""Sources of rows: arrays in memory, or the partitions of a Dask frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import GLMError
from rglm.formula.data import Data
from rglm.formula.partitions import Partitions

if TYPE_CHECKING:
    from rglm.design.random import Effects

Names = str | Sequence[str] | None  # of a Series, or of a DataFrame's columns
# Only pandas's stubs take a Series[float], so it must stay in an alias, which is never evaluated.
type Floats = pd.Series[float]
type AnySeries = pd.Series[Any]
type Labelled = Floats | pd.DataFrame  # or on Dask, their lazy counterparts


class Tangent(NamedTuple):
    """The derivatives of some rows in one column of the data.

    Attributes:
        values: Those of the variables that it moves, by their numbers.
        offset: That of the offset, if it moves.
        spread: A typical change in the column.
    """

    values: dict[int, Array]
    offset: Array | None
    spread: float


@dataclass(frozen=True, eq=False)
class Rows:
    """The model's arrays over a whole table, and the positions in use. Nothing is copied."""

    data: Data | None
    count: int
    values: tuple[Any, ...]  # for each variable, its numbers or its level codes
    y: Any = None
    weights: Array | None = None
    offset: Array | None = None
    trials: Array | None = None
    used: Array | None = None  # None for all rows
    shown: Array | None = None  # the rows of a per-row result: those used, and any padded
    is_padded: bool = False  # whether that has any rows that are dropped later, too
    share: Array | None = None  # in a sample, the weight of each used row
    groups: tuple[Array, pd.Index] | None = None  # if sorted by group: each one's code, and labels
    tangent: Tangent | None = None  # with one, an average is of slopes along it
    effects: Effects | None = None  # random or absorbed ones, which add to the offset

    def take(self, array: Any, start: int = 0, stop: int | None = None) -> Any:
        """The entries of a whole-table array for a run of the rows in use."""
        if array is None:
            return None
        if self.used is None:
            return array[..., start:stop]
        if not array.flags.c_contiguous:  # of which `take` would first copy the whole
            return array[..., self.used[start:stop]]
        return array.take(self.used[start:stop], axis=-1, mode="clip")

    def copy(self, array: Array, start: int, stop: int, out: Array) -> None:
        """The same, written to an array of the same type."""
        if self.used is None:
            out[:] = array[..., start:stop]
        else:
            array.take(self.used[start:stop], axis=-1, out=out, mode="clip")

    def name(self, number: Any) -> str:
        """One of the rows in use, for a message."""
        assert self.data
        return self.data.row(number if self.used is None else self.used[number])

    def where(self, which: Array) -> Rows:
        """Some of the rows in use, by their numbers among them."""
        used = which if self.used is None else self.used[which]
        share = None if self.share is None else self.share[which]
        return replace(self, used=used, count=len(used), share=share)

    def with_positive_weight(self) -> Rows:
        """Without the rows of zero weight, which count for nothing."""
        if self.weights is None or (weights := self.take(self.weights)).all():
            return self
        return self.where(np.flatnonzero(weights))

    def unpadded(self) -> Rows:
        """With per-row results for the rows in use alone."""
        return replace(self, shown=self.used, is_padded=False)

    def reduce[T](self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        """Summarise each part, and merge. Rows in memory are one part."""
        if self.data:
            self.data.refuse_if_edited()
        return function(self)

    def derive(self, change: Callable[[Rows], Rows], *_: Any, **__: Any) -> Rows:
        """A source whose every part is changed."""
        return change(self)

    def label(self, function: Callable[[Rows], Array], names: Names) -> Labelled:
        """Per-row values on the data's own index: a Series, or with several names a DataFrame."""
        assert self.data is not None
        self.data.refuse_if_edited()
        values, index = function(self), self.data.index.copy()
        if self.shown is not self.used:
            everywhere = np.full((*values.shape[:-1], len(index)), np.nan)
            everywhere[..., self.used] = values
            values = everywhere if self.shown is None else everywhere[..., self.shown]
        index = index if self.shown is None else index[self.shown]
        if names is None or isinstance(names, str):
            return pd.Series(values, index=index, name=names, copy=False)
        return pd.DataFrame(values.T, index=index, columns=names, copy=False)


@dataclass(frozen=True, eq=False)
class PartitionedRows:
    """Rows that are made afresh from each partition on each pass."""

    data: Partitions
    count: int
    encode: Callable[[Data], Rows]
    names: tuple[str, ...]  # the only columns that are read

    def reduce[T](self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        encode = self.encode
        return self.data.reduce(lambda part: function(encode(part)), merge, self.names)

    def derive(
        self, change: Callable[[Rows], Rows], count: int | None = None, names: Sequence[str] = ()
    ) -> PartitionedRows:
        encode = partial(_then, self.encode, change)
        count = self.count if count is None else count
        return PartitionedRows(self.data, count, encode, (*self.names, *names))

    def label(self, function: Callable[[Rows], Array], names: Names) -> Labelled:
        encode = self.encode
        return self.data.map(lambda part: encode(part).label(function, names), self.names)


def _then(first: Callable[[Data], Rows], second: Callable[[Rows], Rows], part: Data) -> Rows:
    return second(first(part))


@dataclass(frozen=True)
class NoRows:
    """In place of the rows of a fit that was saved, or pickled in a scikit-learn estimator."""

    count: int

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise GLMError(
            "This needs the rows that the model was fitted to, and a saved model does not hold "
            "them. Fit it again, or for predictions give newdata."
        )

    reduce = derive = label = refuse


Source = Rows | PartitionedRows | NoRows
