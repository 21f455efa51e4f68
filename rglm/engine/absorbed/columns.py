"""The design [X Z], for a coefficient vector of the p slopes and then the L effects.

With it, the engine's likelihood, iteration and profiles serve as they are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rglm.arrays import Array, add, by_pair
from rglm.design.absorbed import CentredDesign, Factors
from rglm.design.block import Block
from rglm.design.design import BLOCK_ROWS, Design, OnBlock
from rglm.design.rows import Source
from rglm.engine.absorbed.solver import Table

DENSE_CELLS = 2 * BLOCK_ROWS  # a table with more would cost a block more than its rows do
SPARSE_ROWS = 5000  # from here one sparse product sums all columns quicker than each is alone
CACHED_LEVELS = 100_000  # with more, a product is several times as quick in the order of the levels


@dataclass(frozen=True)
class _Weights:
    """Runs of rows in memory, by their codes and weights. Unsummed, they serve as sparse tables."""

    runs: list[tuple[Array, Array]]

    def __add__(self, other: _Weights) -> _Weights:
        return _Weights(self.runs + other.runs)


class Sums(NamedTuple):
    """The parts of [X Z]′W[X Z].

    Attributes:
        corner: X′WX, of shape (p, p).
        border: Z′WX, of shape (L, p).
        diagonal: That of Z′WZ, of shape (L,).
        tables: The rest of Z′WZ, for each pair of factors.
        is_positive: Whether no weight is negative.
    """

    corner: Array
    border: Array
    diagonal: Array
    tables: list[Table]
    is_positive: bool


class AbsorbingBlock(Block):
    """A block of X, with the codes of Z."""

    def __init__(self, columns: Block, factors: Factors) -> None:
        vars(self).update(vars(columns))
        self.columns, self.levels, self.codes = columns, factors.levels, factors.of_block(columns)

    def times(self, beta: Array) -> Array:
        eta = self.levels.spread(beta[self.layout.width :], self.codes)
        eta += self.columns.times(beta[: self.layout.width])
        return eta

    def transposed(self, u: Array) -> Array:
        return np.append(self.columns.transposed(u), self.levels.sums(u, self.codes))

    def cross(self, w: Array | None) -> list[Any]:
        corner, w = self.columns.cross(w), np.ones(self.size) if w is None else w
        factors = list(zip(self.codes, self.levels.sizes))
        border = self._by_level(w)
        is_part = bool(self.rows.data and self.rows.data.part)
        tables: list[Table] = []
        for (i, m), (j, n) in combinations(factors, 2):
            if m * n <= DENSE_CELLS:
                tables.append(by_pair(w, i, j, (m, n)))
            else:
                tables.append(sparse.csr_array((w, (i, j)), (m, n)) if is_part else None)
        is_needed = any(table is None for table in tables)
        rows = _Weights([(np.array(self.codes, np.int32), w)] if is_needed else [])
        return [corner, border, tables, rows, np.count_nonzero(w < 0)]

    def _by_level(self, w: Array) -> Array:
        """Z′W[X 1]."""
        factors = zip(self.codes, self.levels.sizes)
        if self.layout.coded or self.size < SPARSE_ROWS:
            sums = np.hstack([self.columns.by_level(w, *factor) for factor in factors])
            return np.column_stack([sums.T, self.levels.sums(w, self.codes)])
        rows, starts = np.ones((self.size, self.layout.width + 1)), np.arange(self.size + 1)
        rows[:, :-1] = self.columns.dense.T
        each = (sparse.csc_array((w, own, starts), (size, self.size)) for own, size in factors)
        return np.vstack([weights @ rows for weights in each])


class AbsorbingDesign(Design):
    """[X Z], whose `width` is still that of X.

    Attributes:
        columns: X, which may be centred already.
    """

    def __init__(self, columns: Design, factors: Factors) -> None:
        own = columns.source, columns.expansion, columns.basis
        if isinstance(columns, CentredDesign):
            self.columns: Design = CentredDesign(*own, factors, columns.centres)
        else:
            self.columns = Design(*own)
        # A block's sums have an entry for each level, so with fewer rows they would dominate.
        self.columns.block_rows = max(self.columns.block_rows, factors.levels.count)
        vars(self).update(vars(self.columns))
        self.factors, self.shape = factors, (self.width + factors.levels.count,)

    def on(self, source: Source) -> AbsorbingDesign:
        return AbsorbingDesign(self.columns.on(source), self.factors)

    def sample(self, least: int) -> None:
        """A sample would lack most levels."""

    def total[T](self, function: OnBlock[T], merge: Callable[[T, T], T] = add) -> T:
        return self.columns.total(partial(_absorbing, self.factors, function), merge)

    def array(self, function: OnBlock[Array]) -> Array:
        return self.columns.array(partial(_absorbing, self.factors, function))

    def sums(self, cross: list[Any]) -> Sums:
        """From `AbsorbingBlock.cross` summed over blocks."""
        corner, border, tables, rows, negative = cross
        if rows.runs:
            codes, w = map(np.hstack, zip(*rows.runs))
            for k, pair in enumerate(combinations(zip(codes, self.factors.levels.sizes), 2)):
                if tables[k] is None:
                    places, shape = zip(*pair)
                    table = sparse.coo_array((w, places), shape)
                    tables[k] = table.tocsr() if shape[0] > CACHED_LEVELS else table
        corner = np.asarray(self.columns.assemble(corner))
        return Sums(corner, border[:, :-1], border[:, -1].copy(), tables, not negative)


def _absorbing[T](factors: Factors, function: OnBlock[T], block: Block) -> T:
    return function(AbsorbingBlock(block, factors))
