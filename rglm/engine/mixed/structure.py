"""How the grouping factors meet, and the factorisation of H = I + Λ′Z′WZΛ that follows.

The factors are in falling order of their numbers of levels. Factor f has q_f effects at each of its
J_f levels, and a flat vector holds those of each factor in turn, as (q_f, J_f). A cell is a
combination of levels that occurs, so it has q = Σ q_f effects. Rows are only ever summed by cell.

The largest factor's part of H is block diagonal, and is eliminated first, as in Bates and others
(2015). What is left is nested again, or else see `corner.py`. Small matrices have their index last.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rglm.arrays import Array, by_level
from rglm.engine.mixed.corner import Corner

DENSE_SHARE = 0.03  # of a matrix that is not zero: from here BLAS is quicker than a sparse product
CHUNK_ENTRIES = 2**21  # of a dense product of which only some entries are wanted


class Structure:
    """Nested factors, or just one. The cells are the levels of the first.

    Attributes:
        widths: Each q_f.
        counts: Each J_f.
        levels: Each cell's level of each factor; None where that is the cell's own number.
        cells: Their number.
        columns: Each factor's place among a cell's q effects.
        places: Its place in a flat vector.
        counts_by_column: J_f for each of a cell's q effects.
    """

    def __init__(
        self, widths: Sequence[int], counts: Sequence[int], levels: Sequence[Array | None]
    ) -> None:
        self.widths, self.counts, self.levels = widths, counts, levels
        self.cells = counts[0] if levels[0] is None else len(levels[0])
        self.columns = _slices(widths)
        self.places = _slices([q * count for q, count in zip(widths, counts)])
        self.size = self.places[-1].stop
        self.counts_by_column = np.array(counts).repeat(widths)

    def split(self, flat: Array) -> list[Array]:
        """From (..., Q) to each factor's (..., q_f, J_f)."""
        shapes = zip(self.places, self.widths, self.counts)
        return [flat[..., place].reshape(*flat.shape[:-1], q, count) for place, q, count in shapes]

    def joined(self, parts: Sequence[Array]) -> Array:
        """The inverse of that."""
        flat = [x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1]) for x in parts]
        return flat[0] if len(flat) == 1 else np.concatenate(flat, -1)

    def spread(self, flat: Array) -> Array:
        """Each cell's effects: from (..., Q) to (..., q, cells)."""
        if len(self.widths) == 1:
            return flat.reshape(*flat.shape[:-1], self.widths[0], self.cells)
        parts = zip(self.split(flat), self.levels)
        return np.concatenate([x if at is None else x.take(at, -1) for x, at in parts], -2)

    def collect(self, by_cell: Array) -> Array:
        """The transpose of that, which sums by level."""
        if len(self.widths) == 1:
            return by_cell.reshape(*by_cell.shape[:-2], self.size)
        return self.joined(
            [self._summed(by_cell[..., own, :], f) for f, own in enumerate(self.columns)]
        )

    def own_blocks(self, by_cell: Array) -> list[Array]:
        """From (q, q, cells), each factor's diagonal blocks summed by level."""
        return [self._summed(by_cell[own, own], f) for f, own in enumerate(self.columns)]

    def rotated(self, matrix: Array, flat: Array) -> Array:
        """A block diagonal q × q matrix, such as Λ, times the effects of every level."""
        if len(matrix) == 1:
            return matrix.item() * flat
        return self.joined([matrix[own, own] @ x for own, x in zip(self.columns, self.split(flat))])

    def _summed(self, values: Array, f: int) -> Array:
        levels = self.levels[f]
        return values if levels is None else by_level(values, levels, self.counts[f])

    def factor(self, root: Array, cross: Array) -> Factored:
        """H, given Λ and the sums Z′WZ by cell, of shape (q, q, cells)."""
        return self.eliminate(congruent(root, cross))

    def eliminate(self, matrix: Array) -> Factored:
        return Factored(matrix) if len(self.widths) == 1 else _Nested(matrix, self)

    @cached_property
    def outer(self) -> Structure:
        """The factors within which the first is nested."""
        levels: list[Array | None] = [None]
        for theirs in self.levels[2:]:
            levels.append(_parents(np.asarray(self.levels[1]), self.counts[1], np.asarray(theirs)))
        return Structure(self.widths[1:], self.counts[1:], levels)


class Crossed(Structure):
    """Factors that are not all nested. H has a sparse border, and a dense corner of R effects."""

    def eliminate(self, matrix: Array) -> Factored:
        return _Crossed(matrix, self)

    @cached_property
    def positions(self) -> tuple[Array, Array]:
        """Where each cell's effects are: among those of the first factor, and in the corner."""
        places, q = self.spread(np.arange(self.size)), self.widths[0]
        return places[:q], places[q:] - self.places[0].stop

    @property
    def shape(self) -> tuple[int, int]:
        """That of the border."""
        return self.places[0].stop, self.size - self.places[0].stop

    @cached_property
    def border_keys(self) -> Array:
        """Each cell's flat places in the border, of shape (q₀, q − q₀, cells)."""
        own, others = self.positions
        return own[:, None] * self.shape[1] + others

    @cached_property
    def corner(self) -> Corner:
        return Corner(
            np.asarray(self.levels[0]), self.positions[1], (self.counts[0], self.shape[1])
        )

    @cached_property
    def corner_keys(self) -> Array:
        """The same in the corner, of shape (q − q₀, q − q₀, cells)."""
        others = self.positions[1]
        return self.corner.keys(others[:, None], others)

    @cached_property
    def _pattern(self) -> tuple[Array, Array, Array] | None:
        """The border's distinct entries and their rows' starts, and which each key is; or None."""
        is_full = self.border_keys.size > DENSE_SHARE * math.prod(self.shape)
        if is_full and len(self.corner.members) == 1:
            return None
        keys, which = np.unique(self.border_keys.ravel(), return_inverse=True)
        return keys, keys.searchsorted(np.arange(self.shape[0] + 1) * self.shape[1]), which

    def border(self, by_cell: Array) -> Any:
        """A matrix of the border's shape from its entries by cell: dense, or else sparse."""
        if self._pattern is None:
            sums = np.bincount(self.border_keys.ravel(), by_cell.ravel(), math.prod(self.shape))
            return sums.reshape(self.shape)
        keys, starts, which = self._pattern
        entries = np.bincount(which, by_cell.ravel())
        return sparse.csr_array((entries, keys % self.shape[1], starts), self.shape)

    def product_by_cell(self, border: Any, corner: Any) -> Array:
        """The entries of a border times a corner that the cells have."""
        if self._pattern is None:
            return (border @ corner).take(self.border_keys)
        (keys, starts, which), (rows, width) = self._pattern, self.shape
        if sparse.issparse(corner):
            entries = (border @ corner)[np.divmod(keys, width)]
            return entries.take(which).reshape(self.border_keys.shape)
        entries, step = np.empty(len(keys)), max(CHUNK_ENTRIES // width, 1)
        for first in range(0, rows, step):
            own = slice(starts[first], starts[min(first + step, rows)])
            entries[own] = (border[first : first + step] @ corner).take(keys[own] - first * width)
        return entries.take(which).reshape(self.border_keys.shape)


def structure_of(
    widths: Sequence[int], counts: Sequence[int], codes: Sequence[Array]
) -> tuple[Structure, Array]:
    """The structure of factors with these codes in the rows, and each row's cell."""
    pairs = zip(codes, counts, codes[1:])
    if all((_parents(inner, count, outer)[inner] == outer).all() for inner, count, outer in pairs):
        levels = [_parents(codes[0], counts[0], outer) for outer in codes[1:]]
        return Structure(widths, counts, [None, *levels]), codes[0]
    cells = codes[0]
    for more, count in zip(codes[1:], counts[1:]):
        cells, distinct = pd.factorize(cells * count + more)
    return Crossed(widths, counts, [_parents(cells, len(distinct), x) for x in codes]), cells


class Factored:
    """H for one factor, which is block diagonal.

    Attributes:
        inverse: The inverse of each of the first factor's blocks.
        log_determinant: log |H|; NaN if H is not positive definite.
    """

    def __init__(self, matrix: Array) -> None:
        self.inverse, self.log_determinant = inverted_with_prior(matrix)

    def solve(self, b: Array) -> Array:
        """H⁻¹b, along the last axis of b."""
        if len(self.inverse) == 1:
            return self.inverse[0, 0] * b
        return times(self.inverse, self._own(b)).reshape(b.shape)

    def inverse_by_cell(self) -> Array:
        """H⁻¹ among each cell's effects: all that a row needs (Takahashi and others, 1973)."""
        return self.inverse

    def _own(self, b: Array) -> Array:
        """The first factor's part of a flat vector."""
        _, q, count = self.inverse.shape
        return b[..., : q * count].reshape(*b.shape[:-1], q, count)


class _Nested(Factored):
    """Each level of the first factor leaves its Schur complement to the level that holds it."""

    def __init__(self, matrix: Array, structure: Structure) -> None:
        q, self.outer = structure.widths[0], structure.outer
        super().__init__(matrix[:q, :q])
        self.parents = np.asarray(structure.levels[1])
        self.slopes = product(self.inverse, matrix[:q, q:])
        left = matrix[q:, q:] - product(matrix[q:, :q], self.slopes)
        self.rest = self.outer.eliminate(by_level(left, self.parents, self.outer.cells))
        self.log_determinant += self.rest.log_determinant

    def solve(self, b: Array) -> Array:
        own, outer = self._own(b), self.outer
        passed = by_level(times(self.slopes.swapaxes(0, 1), own), self.parents, outer.cells)
        rest = self.rest.solve(b[..., -outer.size :] - outer.collect(passed))
        own = times(self.inverse, own) - times(self.slopes, outer.spread(rest)[..., self.parents])
        return np.concatenate([outer.joined([own]), rest], -1)

    def inverse_by_cell(self) -> Array:
        rest = self.rest.inverse_by_cell().take(self.parents, -1)
        between = -product(self.slopes, rest)
        return _blocks(self.inverse - product(between, self.slopes.swapaxes(0, 1)), between, rest)


class _Crossed(Factored):
    """The other factors' Schur complement is the `Corner`."""

    def __init__(self, matrix: Array, structure: Crossed) -> None:
        q = structure.widths[0]
        self.structure, self.levels = structure, np.asarray(structure.levels[0])
        super().__init__(by_level(matrix[:q, :q], self.levels, structure.counts[0]))
        self.slopes_by_cell = product(self.inverse.take(self.levels, -1), matrix[:q, q:])
        self.slopes = structure.border(self.slopes_by_cell)

        corner = structure.corner
        self.roots = np.bincount(
            structure.corner_keys.ravel(), matrix[q:, q:].ravel(), corner.entries
        )
        corner.subtract(self.roots, structure.border(matrix[:q, q:]).T @ self.slopes)
        self.log_determinant += corner.factor(self.roots)

    def solve(self, b: Array) -> Array:
        size = self.structure.shape[0]
        rest = self.structure.corner.solve(
            self.roots, b[..., size:].T - self.slopes.T @ b[..., :size].T
        )
        own = super().solve(b[..., :size]) - (self.slopes @ rest).T
        return np.concatenate([own, rest.T], -1)

    def inverse_by_cell(self) -> Array:
        structure, inverse = self.structure, self.structure.corner.inverse(self.roots)
        rest = inverse.take(structure.corner_keys)
        between = -structure.product_by_cell(self.slopes, structure.corner.matrix(inverse))
        shared = product(between, self.slopes_by_cell.swapaxes(0, 1))
        own = self.inverse - by_level(shared, self.levels, structure.counts[0])
        return _blocks(own.take(self.levels, -1), between, rest)


# Many small matrices


def times(matrices: Array, vectors: Array) -> Array:
    """Each of (a, b, n) times each of (..., b, n)."""
    if matrices.shape[1] == 1:
        return matrices[:, 0] * vectors
    return np.einsum("abn,...bn->...an", matrices, vectors)


def product(left: Array, right: Array) -> Array:
    """Each of (a, b, n) times each of (b, c, n)."""
    return left * right if len(right) == 1 else np.einsum("abn,bcn->acn", left, right)


def congruent(matrix: Array, blocks: Array) -> Array:
    """M′BM for each B of (q, q, n)."""
    if len(matrix) == 1:
        return blocks * (matrix.item() ** 2)
    return matrix.T @ (matrix.T @ blocks.reshape(len(matrix), -1)).reshape(blocks.shape)


def inverted_with_prior(blocks: Array) -> tuple[Array, float]:
    """Each (I + B)⁻¹ by Gauss–Jordan sweeps, and the sum of every log |I + B|."""
    if len(blocks) == 1:
        return 1 / (blocks + 1), float(np.log1p(blocks).sum())
    swept, logarithm = blocks + np.eye(len(blocks))[:, :, None], 0.0
    for k in range(len(swept)):
        pivot = 1 / swept[k, k]
        row = swept[k] * pivot
        swept -= swept[:, k, None] * row
        swept[k] = swept[:, k] = row
        swept[k, k] = -pivot
        logarithm -= float(np.log(pivot).sum())
    return -swept, logarithm


def block_diagonal(blocks: Sequence[Array]) -> Array:
    """Square matrices along a diagonal. SciPy's takes as long as a pass over a small model."""
    places = _slices([len(block) for block in blocks])
    whole = np.zeros((places[-1].stop,) * 2)
    for own, block in zip(places, blocks):
        whole[own, own] = block
    return whole


def _blocks(own: Array, between: Array, rest: Array) -> Array:
    q = len(own)
    whole = np.empty((q + len(rest), q + len(rest), own.shape[-1]))
    whole[:q, :q], whole[:q, q:] = own, between
    whole[q:, :q], whole[q:, q:] = between.swapaxes(0, 1), rest
    return whole


def _parents(inner: Array, count: int, outer: Array) -> Array:
    """For each level of one factor, a level of another that some row has with it."""
    parents = np.zeros(count, np.intp)
    parents[inner] = outer
    return parents


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
