"""Passes over the rows of a mixed model, whose sums are by cell."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from rglm.arrays import Array, add, by_level
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.random import Grouping
from rglm.design.rows import Rows
from rglm.engine.mixed.covariances import whitening
from rglm.engine.mixed.structure import Crossed, Structure, structure_of
from rglm.errors import DataError, listing
from rglm.threads import few_blas_threads

MAX_CROSSED = 12_000  # effects in the dense corner of H, which then takes over a gigabyte
MAX_PRODUCTS = 200_000_000  # random effects times coefficients: Z′WX is dense


class Part:
    """All the rows that are in one place, with Z in its whitened coordinates.

    Attributes:
        block: Their columns X, responses and weights.
        codes: Each row's level of each factor.
        counts: Each factor's number of levels.
        cells: Each row's cell.
        count: The number of cells in all.
        columns: Z′, of shape (q, n); None if every effect is an intercept.
    """

    def __init__(
        self, block: Block, groupings: Sequence[Grouping], whitenings: Sequence[Array]
    ) -> None:
        self.block, self.groupings = block, groupings
        self.counts = [grouping.count for grouping in groupings]
        self.codes = [grouping.codes(block.rows) for grouping in groupings]
        self.cells, self.count = self.codes[0], groupings[0].count
        self.width = sum(grouping.width for grouping in groupings)
        self.columns: Array | None = None
        if not all(grouping.is_intercept for grouping in groupings):
            plain = (grouping.columns(block.rows, 0, block.size) for grouping in groupings)
            self.columns = np.vstack([x.T @ z for x, z in zip(whitenings, plain)])

    def times(self, effects: Array) -> Array:
        """Zb, from each cell's effects of shape (q, cells)."""
        if self.columns is None:
            return self._by_row(effects[0] if self.width == 1 else effects.sum(axis=0))
        return np.einsum("an,an->n", self._by_row(effects), self.columns)

    def transposed(self, values: Array) -> Array:
        """Z′v by cell, of shape (q, cells)."""
        if self.columns is None:
            return self._for_each_effect(np.bincount(self.cells, values, self.count))
        return by_level(self.columns * values, self.cells, self.count)

    def cross(self, weights: Array) -> Array:
        """Z′WZ by cell, of shape (q, q, cells)."""
        if self.columns is None:
            return self._for_each_effect(self.transposed(weights))
        sums = np.empty((self.width, self.width, self.count))
        for a, column in enumerate(self.columns):
            products = self.columns[a:] * (column * weights)
            sums[a, a:] = sums[a:, a] = by_level(products, self.cells, self.count)
        return sums

    def quadratic(self, matrices: Array) -> Array:
        """z′Az in each row, for its cell's A among (q, q, cells)."""
        if self.columns is None:
            return self._by_row(matrices[0, 0] if self.width == 1 else matrices.sum(axis=(0, 1)))
        return np.sum([z * self.times(row) for z, row in zip(self.columns, matrices)], axis=0)

    def by_effect(self, function: Callable[[Array | float, Array, int], Array]) -> Array:
        """Sums by level along a flat last axis, from a function of a column, codes and count."""
        columns = iter([1.0] * self.width if self.columns is None else self.columns)
        sums = [
            function(next(columns), codes, count)
            for grouping, codes, count in zip(self.groupings, self.codes, self.counts)
            for _ in range(grouping.width)
        ]
        return sums[0] if len(sums) == 1 else np.concatenate(sums, -1)

    def _for_each_effect(self, sums: Array) -> Array:
        return sums[None] if self.width == 1 else sums[None].repeat(self.width, 0)

    def _by_row(self, values: Array) -> Array:
        return values.take(self.cells, axis=-1, mode="clip")


class MixedDesign:
    """The designs X and Z together.

    Attributes:
        design: X.
        groupings: The factors, from the largest down.
        whitenings: For each, the map from the engine's effects to those of its own columns.
        structure: How they meet.
    """

    def __init__(self, design: Design, groupings: Sequence[Grouping]) -> None:
        self.design, self.groupings = design, groupings
        widths, counts = [x.width for x in groupings], [x.count for x in groupings]
        if len(groupings) > 1 and not isinstance(design.source, Rows):
            raise DataError(
                "On a Dask frame a model may have one grouping factor, whose sums add up over the "
                f"partitions. This has {listing(x.name for x in groupings)}, which tie the rows of "
                "all partitions together. Fit it in memory."
            )
        self.whitenings = [whitening(grouping, design.source) for grouping in groupings]
        self._make = partial(Part, groupings=groupings, whitenings=self.whitenings)
        self._part = design.whole(self._make) if design.in_memory else None
        self.structure = Structure(widths, counts, [None])
        if self._part and len(groupings) > 1:
            self.structure, self._part.cells = structure_of(widths, counts, self._part.codes)
            self._part.count = self.structure.cells
        self._refuse_too_large()

    def _refuse_too_large(self) -> None:
        structure, coefficients = self.structure, self.design.width
        refuse_large_corner(structure, self.groupings)
        if structure.size * coefficients > MAX_PRODUCTS:
            raise DataError(
                f"The model has {structure.size:,} random effects and {coefficients:,} "
                f"coefficients, and their product may be at most {MAX_PRODUCTS:,}. Make the "
                "largest fixed factor a random one."
            )

    def blas_threads(self) -> AbstractContextManager[None]:
        blocks = self.structure.corner.members if isinstance(self.structure, Crossed) else []
        return few_blas_threads(max([self.design.width, *map(len, blocks)]))

    def seen[S](self, view: Callable[[Part], S]) -> Passes[S]:
        """The rows as a function makes them of each part."""
        return Passes(self.design, self._part, self._make, view)


def refuse_large_corner(structure: Structure, groupings: Sequence[Grouping]) -> None:
    """Refuse crossed factors past the limit."""
    if isinstance(structure, Crossed) and structure.corner.entries > MAX_CROSSED**2:
        raise DataError(
            f"The grouping factors are crossed, so all but the largest may together have "
            f"{MAX_CROSSED:,} random effects, unless they fall into small sets that share no rows. "
            f"{listing(x.name for x in groupings[1:])} has {structure.shape[1]:,}. If one is meant "
            "to be nested in another, write (1 | outer/inner)."
        )


class Passes[S]:
    """A view of the rows: made once if they are in memory, and otherwise on each pass."""

    def __init__(
        self, design: Design, part: Part | None, make: Callable[[Block], Part], view: Any
    ) -> None:
        self._design, self._make, self._view = design, make, view
        self._held: S | None = None if part is None else view(part)

    def total[T](self, function: Callable[[S], T]) -> T:
        """One pass: the sum of a function over the parts."""
        if self._held is not None:
            return function(self._held)
        view, make = self._view, self._make  # these travel to Dask's workers
        return self._design.whole(lambda block: function(view(make(block))), add)
