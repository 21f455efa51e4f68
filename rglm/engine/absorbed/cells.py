"""The combinations of levels that the rows have, and which levels are fitted perfectly."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rglm.arrays import Array, by_level, distinct_columns
from rglm.design.absorbed import Factors, Levels, only
from rglm.design.rows import Rows, Source
from rglm.errors import DataError
from rglm.families import Distribution
from rglm.families.links import LINKS

MAX_CELLS = 20_000_000  # on Dask, where one process must hold them all


class Cells(NamedTuple):
    """m combinations of the levels of F factors. In memory, each row is one.

    Attributes:
        codes: Of shape (F, m).
        tallies: Of shape (3, m): their rows, and how many of those keep η from rising without end,
            and from falling. A count of zero does only the first.
    """

    codes: Array
    tallies: Array

    @classmethod
    def of(cls, source: Source, factors: Factors, family: Distribution) -> Cells:
        return source.reduce(partial(_of_rows, factors, family), _merged)

    def distinct(self) -> Cells:
        numbers, examples = distinct_columns(self.codes)
        if len(examples) > MAX_CELLS:
            raise DataError(
                f"The absorbed factors have more than {MAX_CELLS:,} combinations of levels, the "
                "limit on Dask. Absorb fewer, or fit in memory."
            )
        return Cells(self.codes[:, examples], by_level(self.tallies, numbers, len(examples)))

    def informative(self, levels: Levels) -> Array:
        """Which are in no level that is fitted perfectly: one with a single row, or no events.

        Dropping a level's rows can leave another level so, which is then dropped in turn.
        """
        totals = np.array([levels.sums(x, self.codes) for x in self.tallies])
        is_kept, perfect = np.ones(self.codes.shape[1], bool), np.flatnonzero(_is_perfect(totals))
        if not perfect.size:
            return is_kept
        numbers = levels.numbered(self.codes)
        starts = np.arange(0, numbers.size + 1, len(numbers))
        members = (np.ones(numbers.size, bool), numbers.T.ravel(), starts)
        cells_of = sparse.csc_array(members, (levels.count, len(is_kept))).tocsr()
        while perfect.size:  # a round looks only at what the last one changed
            gone = np.unique(cells_of[perfect].indices)
            gone = gone[is_kept[gone]]
            is_kept[gone] = False
            touched, place = np.unique(numbers[:, gone], return_inverse=True)
            lost = np.tile(self.tallies[:, gone], len(numbers))
            totals[:, touched] -= by_level(lost, place.ravel(), len(touched))
            perfect = touched[_is_perfect(totals[:, touched])]
        return is_kept


class Kept(NamedTuple):
    """Some rows, their cells' codes, and what chose them if they are not all."""

    source: Source
    codes: Array
    filters: tuple[Callable[[Rows], Array], ...]


def without_perfect_groups(source: Source, factors: Factors, family: Distribution) -> Kept:
    """The rows that say something of the coefficients."""
    cells = Cells.of(source, factors, family)
    is_kept = cells.informative(factors.levels)
    if is_kept.all():
        return Kept(source, cells.codes, ())
    if not is_kept.any():
        names = " and ".join(x.name for x in factors.written)
        raise DataError(
            f"No rows are left: absorbing {names} fits all of them perfectly, since each group "
            f"has one row{', or no events, or only events' * family.attains_bounds}."
        )
    codes = cells.codes[:, is_kept]
    keep = partial(_in_levels, factors, factors.levels.sums(None, codes) == 0)
    return Kept(only(source, keep), codes, (keep,))


def _in_levels(factors: Factors, is_dropped: Array, rows: Rows) -> Array:
    return ~factors.levels.spread(is_dropped, factors.codes(rows))


def _is_perfect(totals: Array) -> Array:
    rows, from_rising, from_falling = totals
    return (rows > 0) & ((rows == 1) | (from_rising == 0) | (from_falling == 0))


def _of_rows(factors: Factors, family: Distribution, rows: Rows) -> Cells:
    y = rows.take(rows.y)
    tallies = np.vstack([np.ones(rows.count, bool), family.observed_classes(y)])
    if family.link is LINKS["log"]:  # a Gaussian mean can fall to zero too
        tallies[2] &= y != 0
    cells = Cells(np.array(factors.codes(rows)), tallies)
    return cells.distinct() if rows.data and rows.data.part else cells


def _merged(a: Cells, b: Cells) -> Cells:
    return Cells._make(map(np.hstack, zip(a, b))).distinct()
