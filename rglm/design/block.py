"""A run of rows of the model matrix X, and the products that fitting needs from it.

Rows of data run along the last axis, so `dense` is X′ for the dense columns.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.design.basis import Basis
from rglm.design.layout import Coded, Layout, Piece
from rglm.design.rows import Rows

NARROW = 40
SMALL_PRODUCT = 500_000


class Block:
    def __init__(self, rows: Rows, start: int, stop: int, layout: Layout, basis: Basis) -> None:
        self.rows, self.start, self.stop, self.layout = rows, start, stop, layout
        self.size = stop - start
        self.y, self.offset, self.weights = map(self.floats, (rows.y, rows.offset, rows.weights))
        if rows.share is not None:
            self.weights = self.weighted(rows.share[start:stop])

        taken: dict[int, Array] = {}

        def variable(i: int) -> Array:
            if i not in taken:
                taken[i] = self.take(rows.values[i])
            return taken[i]

        def fill(out: Array, pieces: Sequence[Piece]) -> Array:
            out[:] = _piece(variable(pieces[0].variable), pieces[0]) if pieces else 1.0
            for piece in pieces[1:]:
                out *= _piece(variable(piece.variable), piece)
            return out

        self.dense = np.empty((len(layout.dense), self.size))
        for row, pieces in zip(self.dense, layout.dense):
            fill(row, pieces)
        if basis.shift is not None:
            self.dense -= basis.shift[layout.dense_columns, None]
        if basis.whitening is not None:
            self.dense = basis.whitening.T @ self.dense

        cells: dict[int, Array] = {}
        self.cells: dict[Coded, Array] = {}
        self.multipliers: dict[Coded, Array] = {}
        for part in layout.coded:
            if id(part.factors) not in cells:
                cells[id(part.factors)] = _cells(part, [variable(i) for i in part.factors])
            self.cells[part] = cells[id(part.factors)]
            if part.multiplier:
                self.multipliers[part] = fill(np.empty(self.size), part.multiplier)

    def take(self, array: Any) -> Any:
        """This block's entries of a whole-table array."""
        return self.rows.take(array, self.start, self.stop)

    def floats(self, array: Array | None) -> Any:
        return None if array is None else np.asarray(self.take(array), float)

    @property
    def prior(self) -> Array:
        """The prior weights, which are ones if none were given."""
        return np.ones(self.size) if self.weights is None else self.weights

    def weighted(self, values: Array) -> Array:
        """Values times the prior weights."""
        return values if self.weights is None else values * self.weights

    def total(self, values: Array) -> Any:
        """The sum of values times the prior weights."""
        return values.sum(axis=-1) if self.weights is None else values @ self.weights

    def predictor(self, beta: Array) -> Array:
        """η = Xβ + offset."""
        eta = self.times(beta)
        if self.offset is not None:
            eta += self.offset
        return eta

    def times(self, beta: Array) -> Array:
        """Xβ, for one vector or for each row of a matrix."""
        if not self.cells:
            return beta @ self.dense
        eta = beta[..., self.layout.dense_columns] @ self.dense
        for part, cells in self.cells.items():
            effects = (part.coding @ beta[..., part.columns].T).T
            eta += self._scaled(effects.take(cells, axis=-1, mode="clip"), part)
        return eta

    def transposed(self, u: Array) -> Array:
        """X′u, for one vector or for each row of a matrix."""
        if not self.cells:
            return u @ self.dense.T
        result = np.empty((*u.shape[:-1], self.layout.width))
        result[..., self.layout.dense_columns] = u @ self.dense.T
        for part in self.cells:
            result[..., part.columns] = (part.transposed @ self._by_cell(u, part).T).T
        return result

    def grouped(self, u: Array, first: Array) -> Array:
        """X′u within each run of rows, given where each starts: one row per run."""
        starts, columns = np.append(first, self.size), self.layout.dense_columns
        result = np.empty((len(first), self.layout.width))
        result[:, columns] = np.add.reduceat(self.dense * u, first, axis=1).T
        for part, cells in self.cells.items():
            by_cell = sparse.csr_array(
                (self._scaled(u, part), cells, starts), (len(first), part.cells)
            )
            sums = by_cell @ part.coding
            result[:, part.columns] = sums.toarray() if sparse.issparse(sums) else sums
        return result

    def cross(self, w: Array | None) -> list[Any]:
        """The sums that `Layout.assemble` turns into X′WX. None stands for weights of one.

        With several linear predictors, w has a matrix for each row, and each pair gets its sums.
        """
        if w is not None and w.ndim == 3:
            return [self.cross(w[pair]) for pair in combinations_with_replacement(range(len(w)), 2)]
        weighted = self.dense * w if w is not None and self.cells else None
        sums: list[Any] = [_cross_product(self.dense, w, weighted)]
        if not self.cells:
            return sums
        weighted = self.dense if weighted is None else weighted
        sums += [self._by_cell(weighted, part) for part in self.cells]
        w = np.ones(self.size) if w is None else w
        by_intercept = dict(zip(self.cells, sums[1:])) if self.layout.dense[:1] == [()] else {}
        for a, b in self.layout.pairs():
            if a is b and a in by_intercept and not a.multiplier:
                sums.append(by_intercept[a][0])
            elif a.factors is b.factors:
                sums.append(self._by_cell(self._scaled(w, b), a))
            else:
                both = self.cells[a] * b.cells + self.cells[b]
                table = np.bincount(both, self._scaled(self._scaled(w, a), b), a.cells * b.cells)
                sums.append(table.reshape(a.cells, b.cells))
        return sums

    def quadratic(self, tables: list[Array]) -> Array:
        """x′Ax for each row x, given `Layout.spread` of a symmetric A."""
        partial = tables[0] @ self.dense
        for (part, cells), table in zip(self.cells.items(), tables[1:]):
            partial += self._scaled((2 * table).take(cells, axis=-1), part)
        result = np.einsum("ij,ij->j", partial, self.dense)
        for (a, b), table in zip(self.layout.pairs(), tables[1 + len(self.cells) :]):
            entries = (
                table[self.cells[a]] if table.ndim == 1 else table[self.cells[a], self.cells[b]]
            )
            result += (1 if a is b else 2) * self._scaled(self._scaled(entries, a), b)
        return result

    def matrix(self, rows: Any = slice(None)) -> Array:
        """X′ in full, for some rows of the block."""
        dense = self.dense[:, rows]
        if not self.cells:
            return dense
        full = np.empty((self.layout.width, dense.shape[1]))
        full[self.layout.dense_columns] = dense
        for part, cells in self.cells.items():
            values = part.coding[cells[rows]]
            full[part.columns] = (values.toarray() if sparse.issparse(values) else values).T
            if part.multiplier:
                full[part.columns] *= self.multipliers[part][rows]
        return full

    def _scaled(self, values: Array, part: Coded) -> Array:
        return values * self.multipliers[part] if part.multiplier else values

    def _by_cell(self, values: Array, part: Coded) -> Array:
        cells, values = self.cells[part], self._scaled(values, part)
        if values.ndim == 1:
            return np.bincount(cells, values, part.cells)
        return np.array([np.bincount(cells, row, part.cells) for row in values]).reshape(
            -1, part.cells
        )


def _cross_product(dense: Array, w: Array | None, weighted: Array | None) -> Array:
    """dense · W · dense′. `weighted` is dense · w, if that is already at hand."""
    k, size = dense.shape
    if k > NARROW and (w is None or w.min(initial=0) >= 0):
        root = dense if w is None else dense * np.sqrt(w)
        return root @ root.T  # a symmetric product takes half the arithmetic
    if weighted is None:
        weighted = dense * (1.0 if w is None else w)
    # BLAS multiplies small matrices about twice as fast, so cut the rows into a stack of them.
    step = SMALL_PRODUCT // max(k * k, 1)
    if k > NARROW or size < step:
        return weighted @ dense.T
    whole = size - size % step
    a, b = (x[:, :whole].reshape(k, -1, step).transpose(1, 0, 2) for x in (weighted, dense))
    return (a @ b.transpose(0, 2, 1)).sum(axis=0) + weighted[:, whole:] @ dense[:, whole:].T


def _piece(values: Array, piece: Piece) -> Array:
    if piece.coding:
        return piece.coding.column(piece.column, values)
    return values if values.ndim == 1 else values[piece.column]


def _cells(part: Coded, codes: list[Array]) -> Array:
    """Number each row's combination of levels, in small integers for as long as possible."""
    cells: Array = codes[-1].astype(np.int16 if part.cells < 2**15 else np.intp)
    for levels, more in zip(list(part.factors.values())[-2::-1], codes[-2::-1]):
        cells *= levels
        cells += more
    return cells.astype(np.intp)
