"""Which columns a block holds densely, and which stay as factor codes.

A coded set of columns is `coding[cell] * multiplier`, where `cell` numbers a combination of
levels. Its sums are taken per cell, and only those are multiplied by the small coding matrix.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.design.ties import Ties
from rglm.formula.contrasts import Coding
from rglm.formula.expansion import Expansion, Term

MERGED_CELLS = 300  # small factors share one code of up to this many cells: fewer, larger sums
DIAGONAL_LEVELS = 200  # from here it pays to eliminate a factor's diagonal block first
# A few indicator columns cost less than summing every dense column by level. So small factors stay
# dense if they have up to this many columns, and one more for each two numeric ones.
FEW_INDICATORS = 3
MAX_INDICATORS = 16  # but no more than this, since X′WX grows with their square
CELLS_PER_COLUMN = 4  # with more, as under a few polynomial contrasts, the tables outgrow X′WX
SLICED_ENTRIES = 10_000  # with fewer, looking for a run of positions costs more than it saves
LEAST_SLOPES = 4  # a number by a factor with fewer columns costs less dense than with a multiplier


class Piece(NamedTuple):
    """One column of one variable. A column of the model matrix is a product of pieces.

    Attributes:
        variable: The variable's number.
        column: Which of its columns.
        coding: Its contrasts, if it is a factor.
    """

    variable: int
    column: int
    coding: Coding | None

    def of(self, values: Array) -> Array:
        """The column, from the variable's numbers or its level codes."""
        if self.coding:
            return self.coding.column(self.column, values)
        return values if values.ndim == 1 else values[self.column]


@dataclass(frozen=True, eq=False)
class Coded:
    """A set of q columns, whose row i is `coding[cell of row i]` times that row's multiplier.

    Attributes:
        factors: Each factor's number of levels, by variable. The first varies fastest in a cell.
        multiplier: The numeric pieces whose product multiplies each row, if any.
        columns: The positions of the columns in the model matrix, of shape (q,).
        coding: Of shape (cells, q): a NumPy array, or a sparse one if it is large.
        transposed: Its transpose, which is slow to make afresh if it is sparse.
        cells: The number of combinations of levels.
    """

    factors: dict[int, int]
    multiplier: tuple[Piece, ...]
    columns: Array
    coding: Any
    transposed: Any
    cells: int


class Bordered(NamedTuple):
    """A symmetric p × p matrix in which the block of some q columns is diagonal.

    Attributes:
        rows: All other rows, of shape (p − q, p).
        others: Their positions, of shape (p − q,).
        columns: The positions of the diagonal block, of shape (q,).
        diagonal: Its diagonal, of shape (q,).
    """

    rows: Array
    others: Array
    columns: Array
    diagonal: Array

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        full = np.zeros((self.rows.shape[1],) * 2)
        full[self.others], full[:, self.others] = self.rows, self.rows.T
        full[self.columns, self.columns] = self.diagonal
        return full

    def __matmul__(self, b: Array) -> Array:
        """The matrix times b, of shape (p,) or (p, m)."""
        product = np.empty(b.shape)
        product[self.others] = self.rows @ b
        product[self.columns] = self.rows[:, self.columns].T @ b[self.others]
        product[self.columns] += (self.diagonal * b[self.columns].T).T
        return product

    def scaled(self, factor: float) -> Bordered:
        """The matrix times a number."""
        return self._replace(rows=self.rows * factor, diagonal=self.diagonal * factor)

    def select(self, kept: Array) -> Bordered:
        """The rows and columns at some positions, in that order."""
        position = np.full(self.rows.shape[1], -1)
        position[kept] = np.arange(len(kept))
        others, columns = position[self.others] >= 0, position[self.columns] >= 0
        return Bordered(
            self.rows[others].take(kept, axis=1),
            position[self.others[others]],
            position[self.columns[columns]],
            self.diagonal[columns],
        )


def grid(rows: Array, columns: Array) -> tuple[Any, Any]:
    """The index of a submatrix: slices if it is large and in one piece, as they copy faster."""
    if len(rows) * len(columns) >= SLICED_ENTRIES and all(
        (np.diff(x) == 1).all() for x in (rows, columns)
    ):
        return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return rows[:, None], columns


def selected(matrix: Array | Bordered, kept: Array) -> Array | Bordered:
    """The rows and columns at some positions, held in the same way."""
    return matrix.select(kept) if isinstance(matrix, Bordered) else matrix[np.ix_(kept, kept)]


def diagonal_of(matrix: Array | Bordered) -> Array:
    """The whole diagonal."""
    if not isinstance(matrix, Bordered):
        return matrix.diagonal()
    diagonal = np.empty(matrix.rows.shape[1])
    diagonal[matrix.others] = matrix.rows[np.arange(len(matrix.others)), matrix.others]
    diagonal[matrix.columns] = matrix.diagonal
    return diagonal


@dataclass(frozen=True, eq=False)
class Layout:
    """How each of p columns is held. It depends on the terms and levels, not on the rows.

    Attributes:
        width: p.
        dense: For each of d dense columns, the pieces whose product it is.
        dense_columns: Their positions in the model matrix, of shape (d,).
        coded: The sets of coded columns.
        diagonal: The set, if any, whose block of X′WX is diagonal and large enough to eliminate.
        masks: If K linear predictors have their own columns, which those are: of shape (K, p).
        ties: If they are those of an ordinal model, how its coefficients map to these columns.
    """

    width: int
    dense: list[tuple[Piece, ...]]
    dense_columns: Array
    coded: list[Coded] = field(default_factory=list)
    diagonal: Coded | None = None
    masks: Array = field(default_factory=lambda: np.ones((1, 1), bool))
    ties: Ties | None = None

    @cached_property
    def others(self) -> Array:
        """The positions of the columns that are not eliminated."""
        return np.delete(np.arange(self.width), self.diagonal.columns if self.diagonal else [])

    def pairs(self) -> Iterator[tuple[Coded, Coded]]:
        """Each coded set with itself, then each two of them."""
        yield from zip(self.coded, self.coded)
        yield from combinations(self.coded, 2)

    def assemble(self, sums: list[Array]) -> Array | Bordered:
        """X′WX from the sums of `Block.cross`, which says what order they are in."""
        if not self.coded:
            return sums[0]
        eliminated = self.diagonal.columns if self.diagonal else np.array([], int)
        others = self.others
        rows, diagonal = np.empty((len(others), self.width)), np.array([])

        def put(a: Array, b: Array, values: Any) -> None:
            """Store a block and its mirror image, except in the eliminated rows."""
            values = values.toarray() if sparse.issparse(values) else values
            for i, j, entries in ((a, b, values), (b, a, values.T)):
                if i is not eliminated:
                    rows[grid(others.searchsorted(i), j)] = entries

        put(self.dense_columns, self.dense_columns, sums[0])
        for part, table in zip(self.coded, sums[1:]):
            put(part.columns, self.dense_columns, part.transposed @ table.T)
        for (a, b), table in zip(self.pairs(), sums[1 + len(self.coded) :]):
            if a is b is self.diagonal:
                diagonal = a.transposed @ table
            elif table.ndim == 1:
                put(a.columns, b.columns, a.transposed @ (b.coding * table[:, None]))
            else:
                put(a.columns, b.columns, a.transposed @ (b.transposed @ table.T).T)
        return Bordered(rows, others, eliminated, diagonal) if self.diagonal else rows

    def tabulate(self, matrix: Array | Bordered) -> list[Array]:
        """A symmetric p × p matrix as the tables that `Block.quadratic` reads.

        This is the transpose of `assemble`: the tables have the shapes and order of its sums. No
        row is at two levels of the eliminated factor, so of its block only the diagonal is needed.
        """
        if isinstance(matrix, Bordered) and not np.array_equal(matrix.others, self.others):
            matrix = np.asarray(matrix)  # a saved model may have eliminated another term

        def block(a: Array, b: Array) -> Array:
            if not isinstance(matrix, Bordered):
                return matrix[a[:, None], b]
            if self.diagonal and a is self.diagonal.columns:
                return block(b, a).T
            return matrix.rows[matrix.others.searchsorted(a)[:, None], b]

        dense = self.dense_columns
        tables = [block(dense, dense)]
        tables += [(a.coding @ block(a.columns, dense)).T for a in self.coded]
        for a, b in self.pairs():
            if a is b is self.diagonal:
                tables.append(a.coding @ diagonal_of(matrix)[a.columns])
                continue
            half = a.coding @ block(a.columns, b.columns)
            if a.factors is b.factors:  # a row is in the same cell of both, so only the diagonal
                tables.append((b.coding * half).sum(axis=1))
            else:
                tables.append((b.coding @ half.T).T)
        return tables


@lru_cache(maxsize=128)
def lay_out(expansion: Expansion, dropped: frozenset[int], all_dense: bool) -> Layout:
    """Lay out the columns of a model, leaving out the dropped ones."""
    if expansion.has_thresholds:
        plain = lay_out(expansion.untied, dropped, all_dense)
        return replace(plain, diagonal=None, ties=Ties.of(expansion).without(dropped))
    kept = np.array([j not in dropped for j in range(len(expansion.assign))], bool)
    position = np.where(kept, np.cumsum(kept) - 1, -1)  # among the kept, or −1 if dropped
    by_term = np.split(position, np.cumsum([term.width for term in expansion.terms]))
    small_factors_are_dense = _few_indicators(expansion)

    dense: list[tuple[Piece, ...]] = []
    dense_columns: list[int] = []
    to_code: list[tuple[Term, Array]] = []
    for term, columns in zip(expansion.terms, by_term):
        if not all_dense and _worth_coding(term, small_factors_are_dense):
            to_code.append((term, columns))
            continue
        for column, choice in zip(columns, term.choices()):
            if column >= 0:
                dense_columns.append(column)
                dense.append(
                    tuple(Piece(p.variable, i, p.coding) for p, i in zip(term.parts, choice))
                )
    coded, diagonal = _code_groups(_merge(to_code))
    masks = expansion.owners[kept] == np.arange(expansion.predictors)[:, None]
    diagonal = diagonal if len(masks) == 1 else None
    return Layout(int(kept.sum()), dense, np.array(dense_columns, int), coded, diagonal, masks)


def _factors(term: Term) -> dict[int, int]:
    """The number of levels of each of a term's factors, by variable."""
    return {part.variable: part.coding.levels for part in term.parts if part.coding}


def _count_cells(factors: dict[int, int]) -> int:
    return math.prod(factors.values())


def _few_indicators(expansion: Expansion) -> bool:
    """Whether the small factors have so few columns that those are better held densely."""
    indicators = numeric = 0
    for term in expansion.terms:
        cells = _count_cells(_factors(term))
        if cells == 1:
            numeric += term.width
        elif cells <= MERGED_CELLS:
            indicators += term.width
    return indicators <= min(MAX_INDICATORS, FEW_INDICATORS + numeric // 2)


def _worth_coding(term: Term, small_factors_are_dense: bool) -> bool:
    cells = _count_cells(_factors(term))
    if cells == 1 or (small_factors_are_dense and cells <= MERGED_CELLS):
        return False
    factor_columns = math.prod(len(part.suffixes) for part in term.parts if part.coding)
    has_numbers = any(not part.coding for part in term.parts)
    if has_numbers and factor_columns < LEAST_SLOPES:
        return False
    return cells <= CELLS_PER_COLUMN * factor_columns + MERGED_CELLS


class _Group(NamedTuple):
    """Terms that will share one code. Each member comes with the positions of its columns."""

    factors: dict[int, int]
    multiplier: tuple[Piece, ...]
    members: list[tuple[Term, Array]]

    def has_room_for(self, factors: dict[int, int]) -> bool:
        """Whether with these factors too it stays small, or grows no larger."""
        return _count_cells(self.factors | factors) <= max(MERGED_CELLS, _count_cells(self.factors))


def _merge(terms: list[tuple[Term, Array]]) -> list[_Group]:
    """Put each term, largest first, into the first group that has room for its factors."""
    groups: list[_Group] = []
    for term, columns in sorted(terms, key=lambda pair: -_count_cells(_factors(pair[0]))):
        factors = _factors(term)
        for multiplier, own_columns in _by_multiplier(term, columns):
            for group in groups:
                if group.multiplier == multiplier and group.has_room_for(factors):
                    break
            else:
                group = _Group({}, multiplier, [])
                groups.append(group)
            group.factors.update(factors)
            group.members.append((term, own_columns))
    return groups


def _by_multiplier(term: Term, columns: Array) -> Iterator[tuple[tuple[Piece, ...], Array]]:
    """Split a term's columns by which column they take from each of its numeric variables."""
    grid = columns.reshape(term.shape, order="F")
    options: list[Any] = [
        [slice(None)] if part.coding else range(len(part.suffixes)) for part in term.parts
    ]
    for choice in product(*options):
        multiplier = tuple(
            Piece(part.variable, j, None) for part, j in zip(term.parts, choice) if not part.coding
        )
        yield multiplier, grid[choice].ravel("F")


def _code_groups(groups: list[_Group]) -> tuple[list[Coded], Coded | None]:
    """Each group's coded set. The term that is best to eliminate gets one of its own."""
    eliminated = _widest_diagonal(groups)
    shared: dict[tuple[int, ...], dict[int, int]] = {}  # so that equal codes are made once
    coded, diagonal = [], None
    for group in groups:
        factors = shared.setdefault(tuple(group.factors), group.factors)
        if own := [member for member in group.members if member[0] is eliminated]:
            diagonal = _code(group._replace(members=own), factors)
            coded.append(diagonal)
        if rest := [member for member in group.members if member[0] is not eliminated]:
            coded.append(_code(group._replace(members=rest), factors))
    return coded, diagonal


def _widest_diagonal(groups: list[_Group]) -> Term | None:
    """The widest factor, or interaction of factors, that is worth eliminating.

    A row has a 1 in at most one product of indicators, so their block of X′WX is diagonal.
    """
    widths = {
        term: np.count_nonzero(columns >= 0)
        for group in groups
        for term, columns in group.members
        if all(part.coding and part.coding.indicated is not None for part in term.parts)
    }
    wide = (term for term, width in widths.items() if width >= DIAGONAL_LEVELS)
    return max(wide, key=widths.__getitem__, default=None)


def _code(group: _Group, factors: dict[int, int]) -> Coded:
    """A group's coding matrix: for each cell, the columns of each of its terms."""
    cells = _count_cells(factors)
    levels = np.unravel_index(np.arange(cells), list(factors.values()), "F")
    level_in_cell = dict(zip(factors, levels))
    blocks = []
    for term, _ in group.members:
        own = _factors(term)
        # An interaction's coding is the Kronecker product of its factors' contrasts.
        contrasts = [part.coding.matrix() for part in term.parts if part.coding]
        crossed = reduce(lambda faster, slower: sparse.kron(slower, faster, "csr"), contrasts)
        own_levels = [level_in_cell[variable] for variable in own]
        blocks.append(crossed[np.ravel_multi_index(own_levels, list(own.values()), order="F")])
    columns = np.concatenate([columns for _, columns in group.members])
    coding = sparse.hstack(blocks, "csr")[:, columns >= 0]
    coding = coding.toarray() if cells <= MERGED_CELLS else coding
    return Coded(factors, group.multiplier, columns[columns >= 0], coding, coding.T, cells)
