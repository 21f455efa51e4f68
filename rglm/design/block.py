"""A run of rows of the model matrix X, and the products that fitting needs from it.

Rows of data run along the last axis, so `dense` is X′ for the dense columns. A block has n
rows and p columns, of which d are dense, and a model has K linear predictors.

A sum over rows uses `dot`, since `@` keeps other threads waiting unless its result is large.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Array, by_level, by_pair
from rglm.design.basis import Basis
from rglm.design.layout import Coded, Layout, Piece
from rglm.design.rows import Rows
from rglm.design.tables import Table

NARROW = 12  # dense columns. With more, a symmetric product saves more than its square roots cost.
WIDE = 40  # with more, a stack of small products is slower than one large one
SMALL_PRODUCT = 500_000  # multiplications. Up to here BLAS uses a kernel about twice as fast.
# From so many dense columns and entries, one sparse product sums them by cell faster than bincount.
SPARSE_COLUMNS, SPARSE_ENTRIES = 3, 10_000
FULL_TABLE = 8  # entries for each row. With more, a sparse table is quicker to make.
STREAMS = 16  # columns to transpose at once: a processor can read ahead in only so many


class Block:
    """Some consecutive rows of a design, with their factors still as codes.

    Attributes:
        rows: The table that they come from.
        start: The number of the first, among its rows in use.
        stop: The number after that of the last.
        size: n.
        layout: Which columns are dense, and which are coded.
        y: The responses, of shape (n,), or (K + 1, n) for the shares of several classes.
        offset: The offsets, of shape (n,), or None.
        weights: The prior weights, of shape (n,), or None for ones.
        dense: The dense columns in the engine's coordinates, of shape (d, n).
        cells: For each coded set of columns, each row's cell, of shape (n,).
        multipliers: For each coded set that has one, each row's multiplier, of shape (n,).
    """

    def __init__(
        self,
        rows: Rows,
        start: int,
        stop: int,
        layout: Layout,
        basis: Basis,
        tables: Sequence[Table] = (),
    ) -> None:
        self.rows, self.start, self.stop, self.layout = rows, start, stop, layout
        self.size = stop - start
        self.y, self.offset, self.weights = map(self.floats, (rows.y, rows.offset, rows.weights))
        if rows.share is not None:
            self.weights = self.weighted(rows.share[start:stop])
        if rows.effects:
            self.offset = self.with_shift(self.offset, rows.effects.at(rows, start, stop))

        taken: dict[int, Array] = {}

        def variable(i: int) -> Array:
            """This block's values of a variable, gathered only once."""
            if i not in taken:
                taken[i] = self.take(rows.values[i])
            return taken[i]

        def fill(out: Array, pieces: Sequence[Piece]) -> Array:
            """Write the product of some pieces. That of none is the intercept."""
            out[:] = pieces[0].of(variable(pieces[0].variable)) if pieces else 1.0
            for piece in pieces[1:]:
                out *= piece.of(variable(piece.variable))
            return out

        self.dense = np.empty((len(layout.dense), self.size))
        left = list(enumerate(layout.dense))
        for table in reversed(tables):
            rows.copy(table.values, start, stop, self.dense[table.places])
            del left[table.places]
        for j, pieces in left:
            fill(self.dense[j], pieces)
        if basis.shift is not None:
            self.dense -= basis.shift[layout.dense_columns, None]
        if basis.whitening is not None:
            self.dense = basis.whitening.T @ self.dense

        cells: dict[int, Array] = {}  # sets that have the same factors share one array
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
        """The same as floats, or None for None."""
        return None if array is None else np.asarray(self.take(array), float)

    @property
    def prior(self) -> Array:
        """The prior weights, which are ones if none were given."""
        return np.ones(self.size) if self.weights is None else self.weights

    def weighted(self, values: Array) -> Array:
        """Values times the prior weights."""
        return values if self.weights is None else values * self.weights

    def weighted_sum(self, values: Array) -> Any:
        """The sum over rows of values times the prior weights."""
        return np.add.reduce(values, -1) if self.weights is None else values.dot(self.weights)

    def predictor(self, beta: Array) -> Array:
        """η = Xβ + offset, with the shapes of `times`."""
        eta = self.times(beta)
        if self.offset is not None:
            eta += self.offset
        return eta

    def times(self, beta: Array) -> Array:
        """Xβ: of shape (n,) for β of shape (p,), or (K, n) for (K, p)."""
        if not self.cells:
            return beta @ self.dense
        eta = beta[..., self.layout.dense_columns] @ self.dense
        for part, cells in self.cells.items():
            by_cell = (part.coding @ beta[..., part.columns].T).T
            by_row = by_cell.take(cells, axis=-1, mode="clip")  # clipping skips the bounds check
            eta += self._scaled(by_row, part)
        return eta

    def transposed(self, u: Array) -> Array:
        """X′u: of shape (p,) for u of shape (n,), or (K, p) for (K, n)."""
        if not self.cells:
            return u.dot(self.dense.T)
        result = np.empty((*u.shape[:-1], self.layout.width))
        result[..., self.layout.dense_columns] = u.dot(self.dense.T)
        for part in self.cells:
            result[..., part.columns] = (part.transposed @ self._by_cell(u, part).T).T
        return result

    def grouped(self, u: Array, first: Array) -> Array:
        """X′u within each of g runs of rows, given where each starts: of shape (g, p)."""
        others, eliminated = self.grouped_apart(u, first)
        if not self.layout.diagonal:
            return others
        result = np.empty((len(first), self.layout.width))
        result[:, self.layout.others] = others
        result[:, self.layout.diagonal.columns] = eliminated.toarray()
        return result

    def grouped_by_predictor(self, u: Array, first: Array) -> Array:
        """The same over all coefficients, for u of shape (K, n)."""
        return np.hstack([self.grouped(row, first) for row in np.atleast_2d(u)])

    def grouped_apart(self, u: Array, first: Array) -> tuple[Array, sparse.csr_array]:
        """The same in two parts: dense for `Layout.others`, and sparse for the rest."""
        starts, others = np.append(first, self.size), self.layout.others
        result, eliminated = np.empty((len(first), len(others))), sparse.csr_array((len(first), 0))
        dense = others.searchsorted(self.layout.dense_columns)
        result[:, dense] = np.add.reduceat(self.dense * u, first, axis=1).T
        for part, cells in self.cells.items():
            by_cell = sparse.csr_array(
                (self._scaled(u, part), cells, starts), (len(first), part.cells)
            )
            sums = by_cell @ part.coding
            if part is self.layout.diagonal:
                eliminated = sparse.csr_array(sums)
            else:
                sums = sums.toarray() if sparse.issparse(sums) else sums
                result[:, others.searchsorted(part.columns)] = sums
        return result, eliminated

    def by_level(self, u: Array, codes: Array, count: int) -> Array:
        """X′u within each level of another factor, for u in the shape of η: of shape (p, count)."""
        sums = np.empty((self.layout.width, count))
        sums[self.layout.dense_columns] = by_level(self.dense * u, codes, count)
        for part, cells in self.cells.items():
            values, shape = self._scaled(u, part), (part.cells, count)
            if part.cells * count <= FULL_TABLE * self.size:
                table = by_pair(values, cells, codes, shape)
            else:
                table = sparse.csr_array((values, (cells, codes)), shape)
            own = part.transposed @ table
            sums[part.columns] = own.toarray() if sparse.issparse(own) else own
        return sums

    # Random effects shift η, or where there are several predictors only some of them

    def shifted(self, eta: Array, shift: Array) -> Array:
        """η moved by a shift of shape (n,)."""
        return eta + shift

    def with_shift(self, offset: Array | None, shift: Array) -> Array:
        """The same for an offset."""
        return shift if offset is None else offset + shift

    def along_shift(self, u: Array) -> Array:
        """The derivative in the shift, from the derivatives in η."""
        return u

    def weights_along_shift(self, w: Array) -> Array:
        """The weights between the shift and each linear predictor, in the shape of η."""
        return w

    # X′WX

    def outer(self, u: Array) -> Array:
        """Each row's uu′, as weights for `cross`."""
        return u * u if u.ndim == 1 else u[:, None] * u

    def diagonal(self, w: Array) -> Array:
        """The same for weights of shape (K, n) that join no two predictors."""
        return np.eye(len(w))[:, :, None] * w

    def cross(self, w: Array | None) -> list[Any]:
        """The sums that `Layout.assemble` turns into X′WX. None stands for weights of one.

        For w of shape (n,) they are, in order:

        1. the dense columns with themselves, of shape (d, d);
        2. for each coded set, the dense columns summed by cell, of shape (d, cells);
        3. for each of `Layout.pairs`, the weights summed by the cells of both sets: a vector if
           the two have the same factors, or else a table.

        For w of shape (K, K, n), there is one such list for each entry of its upper triangle.
        """
        if w is not None and w.ndim == 3:
            return [self.cross(w[pair]) for pair in combinations_with_replacement(range(len(w)), 2)]
        sums = [_cross_product(self.dense, w)]
        if not self.cells:
            return sums
        w = np.ones(self.size) if w is None else w
        by_cell = {part: self._dense_by_cell(w, part) for part in self.cells}
        sums += by_cell.values()

        has_intercept = self.layout.dense[:1] == [()]
        for a, b in self.layout.pairs():
            if a is b and has_intercept and not a.multiplier:
                sums.append(by_cell[a][0])  # the intercept's sums are those of the weights
            elif a.factors is b.factors:
                sums.append(self._by_cell(self._scaled(w, b), a))
            else:
                values = self._scaled(self._scaled(w, a), b)
                sums.append(by_pair(values, self.cells[a], self.cells[b], (a.cells, b.cells)))
        return sums

    def quadratic(self, tables: list[Array]) -> Array:
        """x′Ax for each row x, of shape (n,), given `Layout.tabulate` of a symmetric A."""
        first_pair = 1 + len(self.cells)
        # The entries off A's diagonal blocks count twice.
        times_dense = tables[0] @ self.dense
        for (part, cells), table in zip(self.cells.items(), tables[1:first_pair]):
            times_dense += self._scaled((2 * table).take(cells, axis=-1), part)
        result = np.einsum("ij,ij->j", times_dense, self.dense)
        for (a, b), table in zip(self.layout.pairs(), tables[first_pair:]):
            if table.ndim == 1:
                entries = table[self.cells[a]]
            else:
                entries = table[self.cells[a], self.cells[b]]
            result += (1 if a is b else 2) * self._scaled(self._scaled(entries, a), b)
        return result

    def among(self, tables: list[list[Array]], outputs: int) -> Array:
        """Each row's covariance of η, (K, K, n), given `Design.tabulate` of the covariance of β."""
        result = np.empty((outputs, outputs, self.size))
        for (a, b), own in zip(combinations_with_replacement(range(outputs), 2), tables):
            result[a, b] = result[b, a] = self.quadratic(own)
        return result

    def matrix(self, rows: slice | Array = slice(None)) -> Array:
        """X′ in full for some rows of the block, of shape (p, rows)."""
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
        """Values times a coded set's multiplier, if it has one."""
        return values * self.multipliers[part] if part.multiplier else values

    def _by_cell(self, values: Array, part: Coded) -> Array:
        """The sum within each cell of values times the multiplier."""
        return by_level(self._scaled(values, part), self.cells[part], part.cells)

    def _dense_by_cell(self, w: Array, part: Coded) -> Array:
        """The same for w times each dense column, of shape (d, cells)."""
        if len(self.dense) < SPARSE_COLUMNS or self.dense.size < SPARSE_ENTRIES:
            return self._by_cell(self.dense * w, part)
        entries = self._scaled(w, part), self.cells[part], self._row_numbers
        return (sparse.csc_array(entries, (part.cells, self.size)) @ self._dense_by_row).T

    @cached_property
    def _dense_by_row(self) -> Array:
        """The dense columns with each row's entries together, as a sparse product reads them."""
        by_row = np.empty(self.dense.shape[::-1])
        for first in range(0, len(self.dense), STREAMS):
            by_row[:, first : first + STREAMS] = self.dense[first : first + STREAMS].T
        return by_row

    @cached_property
    def _row_numbers(self) -> Array:
        return np.arange(self.size + 1)


def _cross_product(dense: Array, w: Array | None) -> Array:
    """dense · W · dense′."""
    d, n = dense.shape
    if d > NARROW and (w is None or w.min(initial=0) >= 0):  # observed weights can be negative
        root = dense if w is None else dense * np.sqrt(w)
        return root.dot(root.T)  # a symmetric product takes half the arithmetic
    dense_w = dense * (1.0 if w is None else w)
    step = SMALL_PRODUCT // max(d * d, 1)
    if d > WIDE or n < step:
        return dense_w.dot(dense.T)

    # Cut the rows into a stack of small products, and one more for those left over.
    whole = n - n % step
    left = dense_w[:, :whole].reshape(d, -1, step).transpose(1, 0, 2)
    right = dense[:, :whole].reshape(d, -1, step).transpose(1, 2, 0)
    return (left @ right).sum(axis=0) + dense_w[:, whole:] @ dense[:, whole:].T


def _cells(part: Coded, codes: list[Array]) -> Array:
    """Number each row's combination of levels, in small integers for as long as possible."""
    if len(codes) == 1:
        return codes[0].astype(np.intp)
    # Horner's rule, from the factor that varies slowest.
    (_, slowest), *faster = reversed(list(zip(part.factors.values(), codes)))
    cells: Array = slowest.astype(np.int16 if part.cells < 2**15 else np.intp)
    for levels, more in faster:
        cells *= levels
        cells += more
    return cells.astype(np.intp)
