"""Which columns a block holds densely, and which stay as factor codes.

A coded set of columns is `coding[cell] * multiplier`, where `cell` numbers a combination of
levels. Its sums are taken per cell, and only the totals are multiplied by the small coding matrix.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.formula.contrasts import Coding
from rglm.formula.expansion import Expansion, Term

MERGED_CELLS = 300  # small factors share one code of up to this many cells: fewer, larger sums
DIAGONAL_LEVELS = 200  # from here it pays to eliminate a factor's diagonal block first


class Piece(NamedTuple):
    """One column of one variable. A column of the model matrix is a product of pieces."""

    variable: int
    column: int
    coding: Coding | None


@dataclass(frozen=True, eq=False)
class Coded:
    factors: dict[int, int]  # variable: number of levels. The first varies fastest in a cell.
    multiplier: tuple[Piece, ...]
    columns: Array
    coding: Any  # cells × columns, sparse if large
    transposed: Any
    cells: int


class Bordered(NamedTuple):
    """A symmetric matrix whose block at `columns` is diagonal. `rows` holds all other rows."""

    rows: Array
    others: Array
    columns: Array
    diagonal: Array

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        full = np.zeros((self.rows.shape[1],) * 2)
        full[self.others], full[:, self.others] = self.rows, self.rows.T
        full[self.columns, self.columns] = self.diagonal
        return full


@dataclass(frozen=True, eq=False)
class Layout:
    width: int
    dense: list[tuple[Piece, ...]]
    dense_columns: Array
    coded: list[Coded] = field(default_factory=list)
    diagonal: Coded | None = None

    def pairs(self) -> Iterator[tuple[Coded, Coded]]:
        """Each coded set with itself, then each two of them."""
        yield from zip(self.coded, self.coded)
        yield from combinations(self.coded, 2)

    def assemble(self, sums: list[Array]) -> Array | Bordered:
        """X′WX from the sums of `Block.cross`."""
        if not self.coded:
            return sums[0]
        eliminated = self.diagonal.columns if self.diagonal else np.array([], int)
        others = np.delete(np.arange(self.width), eliminated)
        rows, diagonal = np.empty((len(others), self.width)), np.array([])

        def put(a: Array, b: Array, values: Any) -> None:
            values = values.toarray() if sparse.issparse(values) else values
            for i, j, entries in ((a, b, values), (b, a, values.T)):
                if i is not eliminated:
                    rows[others.searchsorted(i)[:, None], j] = entries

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

    def spread(self, matrix: Array) -> list[Array]:
        """A symmetric matrix as the tables that `Block.quadratic` reads: `assemble` reversed."""
        dense = self.dense_columns
        tables = [matrix[dense[:, None], dense]]
        tables += [(a.coding @ matrix[a.columns[:, None], dense]).T for a in self.coded]
        for a, b in self.pairs():
            half = a.coding @ matrix[a.columns[:, None], b.columns]
            same = a.factors is b.factors
            tables.append((b.coding * half).sum(axis=1) if same else (b.coding @ half.T).T)
        return tables


@lru_cache(maxsize=128)
def lay_out(expansion: Expansion, dropped: frozenset[int], all_dense: bool) -> Layout:
    """Lay out the columns of a model, leaving out the dropped ones."""
    kept = np.array([j not in dropped for j in range(len(expansion.assign))], bool)
    position = np.where(kept, np.cumsum(kept) - 1, -1)
    places = np.split(position, np.cumsum([term.width for term in expansion.terms]))
    # A few indicator columns cost less than summing every dense column by level.
    cells = {term: math.prod(_factors(term).values()) for term in expansion.terms}
    small = sum(term.width for term in expansion.terms if 1 < cells[term] <= MERGED_CELLS)
    plain = sum(term.width for term in expansion.terms if cells[term] == 1)
    dense_cells = MERGED_CELLS if small <= min(16, 3 + plain // 2) else 1

    dense: list[tuple[int, tuple[Piece, ...]]] = []
    wide: list[tuple[Term, Array]] = []
    for term, columns in zip(expansion.terms, places):
        width = math.prod(len(part.suffixes) for part in term.parts if part.coding)
        numeric = any(not part.coding for part in term.parts)
        worth_coding = dense_cells < cells[term] <= 4 * width + MERGED_CELLS
        if all_dense or not worth_coding or (numeric and width < 4):
            dense += [
                (j, tuple(Piece(p.variable, i, p.coding) for p, i in zip(term.parts, choice)))
                for j, choice in zip(columns, term.choices())
                if j >= 0
            ]
        else:
            wide.append((term, columns))
    coded, diagonal = _merge(wide)
    columns = np.array([j for j, _ in dense], int)
    return Layout(int(kept.sum()), [pieces for _, pieces in dense], columns, coded, diagonal)


def _factors(term: Term) -> dict[int, int]:
    return {part.variable: part.coding.levels for part in term.parts if part.coding}


class _Group(NamedTuple):
    factors: dict[int, int]
    multiplier: tuple[Piece, ...]
    members: list[tuple[Term, Array]]


def _merge(terms: list[tuple[Term, Array]]) -> tuple[list[Coded], Coded | None]:
    """Put each term, largest first, into the first group that has room for its factors."""
    groups: list[_Group] = []
    for term, columns in sorted(terms, key=lambda pair: -math.prod(_factors(pair[0]).values())):
        grid = columns.reshape(term.shape, order="F")
        ranges: list[Any] = [
            [slice(None)] if p.coding else range(len(p.suffixes)) for p in term.parts
        ]
        for choice in product(*ranges):
            multiplier = tuple(
                Piece(p.variable, j, None) for p, j in zip(term.parts, choice) if not p.coding
            )
            for group in groups:
                cells = math.prod((group.factors | _factors(term)).values())
                room = max(MERGED_CELLS, math.prod(group.factors.values()))
                if group.multiplier == multiplier and cells <= room:
                    break
            else:
                groups.append(group := _Group({}, multiplier, []))
            group.factors.update(_factors(term))
            group.members.append((term, grid[choice].ravel("F")))

    shared: dict[tuple[int, ...], dict[int, int]] = {}  # so that equal codes are made once
    coded, diagonal = [], None
    for group in groups:
        part = _code(group, shared.setdefault(tuple(group.factors), group.factors))
        coded.append(part)
        (first, *more), lone = group.members[0][0].parts, len(group.members) == 1
        simple = lone and not more and first.coding and first.coding.indicated is not None
        if simple and not diagonal and len(part.columns) >= DIAGONAL_LEVELS:
            diagonal = part
    return coded, diagonal


def _code(group: _Group, factors: dict[int, int]) -> Coded:
    cells = math.prod(factors.values())
    level = dict(zip(factors, np.unravel_index(np.arange(cells), list(factors.values()), "F")))
    blocks = []
    for term, _ in group.members:
        own = _factors(term)
        matrices = [part.coding.matrix() for part in term.parts if part.coding]
        crossed = reduce(lambda a, b: sparse.kron(b, a, "csr"), matrices)
        blocks.append(
            crossed[np.ravel_multi_index([level[v] for v in own], list(own.values()), order="F")]
        )
    columns = np.concatenate([columns for _, columns in group.members])
    coding = sparse.hstack(blocks, "csr")[:, columns >= 0]
    coding = coding.toarray() if cells <= MERGED_CELLS else coding
    return Coded(factors, group.multiplier, columns[columns >= 0], coding, coding.T, cells)
