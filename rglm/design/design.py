"""A model matrix that is never stored: every use of it is a map over blocks, then a sum."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial, reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from rglm.arrays import Array, add
from rglm.design.basis import PLAIN, Basis
from rglm.design.block import Block
from rglm.design.layout import Bordered, Layout, lay_out
from rglm.design.rows import Labelled, Names, Rows, Source
from rglm.design.sampling import sample_rows
from rglm.design.stacked import StackedBlock, TiedBlock
from rglm.design.tables import Table, tables_of
from rglm.design.ties import TiedBasis, Ties
from rglm.formula.expansion import Expansion
from rglm.threads import in_order, single_threaded_blas, workers

BLOCK_ROWS = 32_768  # at most, so that a few vectors of them stay in the cache
LEAST_BLOCK_ROWS = 2048  # with fewer, calls cost more than arithmetic
BLOCK_ENTRIES = 500_000  # of a block's arrays, about 4 MB: a wide design gets fewer rows
KEPT_ENTRIES = 2**21  # 16 MB: a design this small keeps its blocks between passes
DENSE_ARITHMETIC = 500_000  # below this rows × columns², the calls for codes cost more than it
DENSE_COLUMNS = 64  # but each dense column takes a call to fill, so there must be few
MAX_TASKS = 16  # for threads. It is fixed, so that the order of a sum is the same on any machine.

# glibc gives freed memory back to the system until it has seen one large block freed. Until then
# every temporary array is faulted in afresh, which costs a third of a medium-sized fit.
np.empty(KEPT_ENTRIES)

type OnBlock[T] = Callable[[Block], T]


class Design:
    """The n × p model matrix X, with the responses, prior weights and offsets of its rows.

    Attributes:
        source: The rows, in memory or in partitions.
        expansion: The terms, and how each is coded.
        basis: The coordinates of the columns, and which are aliased.
        outputs: K, the number of linear predictors that each row has.
        copies: How many of them share the columns: K, or 1 if each has columns of its own.
        count: n.
        layout: Which columns are dense, and which are coded.
        width: p, without the aliased columns.
        shape: That of β: (K, p) if several predictors share the columns, or else (p,).
        block_rows: The most rows in a block.
        in_memory: Whether the rows are. If not, reading them dominates each pass.
    """

    is_dense = False  # whether no factor may stay as codes

    def __init__(
        self, source: Source, expansion: Expansion, basis: Basis = PLAIN, outputs: int = 1
    ) -> None:
        if expansion.has_thresholds and basis is basis.of_blocks and basis is not PLAIN:
            basis = TiedBasis.of(basis, Ties.of(expansion))
        self.source, self.expansion, self.basis = source, expansion, basis
        self.outputs = max(outputs, expansion.predictors)
        self.copies = self.outputs // expansion.predictors
        self.count = source.count
        columns = len(expansion.assign)
        small = columns <= DENSE_COLUMNS and self.count * columns**2 <= DENSE_ARITHMETIC
        plain = basis.of_blocks
        is_dense = self.is_dense or small or plain.whitening is not None
        self.layout = lay_out(expansion, plain.aliased, is_dense)
        self.width = (self.layout.ties or self.layout).width
        self.shape = (self.width,) if self.copies == 1 else (self.copies, self.width)
        row_entries = len(self.layout.dense) + len(self.layout.coded) + self.outputs**2
        self.block_rows = min(BLOCK_ROWS, max(LEAST_BLOCK_ROWS, BLOCK_ENTRIES // row_entries))
        self.in_memory = isinstance(source, Rows)
        keeps_blocks = self.in_memory and self.count * row_entries <= KEPT_ENTRIES
        self._blocks: dict[int, Block] | None = {} if keeps_blocks else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.source, self.expansion, self.basis, self.outputs)

    def on(self, source: Source) -> Design:
        """The same columns on other rows."""
        if source is self.source:
            return self
        return Design(source, self.expansion, self.basis, self.outputs)

    def rebased(self, basis: Basis) -> Design:
        """The same rows in other coordinates."""
        return Design(self.source, self.expansion, basis, self.outputs)

    def sample(self, least: int) -> Design | None:
        """The same columns on a sample of at least so many rows, if that is a real saving."""
        coded = {p.variable for term in self.expansion.terms for p in term.parts if p.coding}
        levels = [
            len(variable.levels) if i in coded else 0
            for i, variable in enumerate(self.expansion.variables)
        ]
        rows = sample_rows(self.source, levels, least)
        return self.on(rows) if rows and rows.count else None

    def total[T](self, function: OnBlock[T], merge: Callable[[T, T], T] = add) -> T:
        """One pass: apply `function` to each block, and merge the results in a fixed order."""
        return self.source.reduce(self._sweep(function, partial(reduce, merge)), merge)

    def whole[T](self, function: OnBlock[T], merge: Callable[[T, T], T] = add) -> T:
        """The same with all the rows of each part as one block, for sums as large as the rows."""
        return self.source.reduce(
            partial(_whole, self.layout, self.basis.of_blocks, function), merge
        )

    def per_row(self, function: OnBlock[Array], names: Names = None) -> Labelled:
        """A value, or one per name, for each row, labelled by the data's index."""
        return self.source.label(self._sweep(function, _join), names)

    def array(self, function: OnBlock[Array]) -> Array:
        """A value for each row in memory, unlabelled."""
        return self.source.reduce(self._sweep(function, _join), lambda *parts: _join(parts))

    def predictors(self, beta: Array) -> Array:
        """η for each row in memory, from a flat β."""
        return self.array(lambda block: block.predictor(beta.reshape(self.shape)))

    def beside(self, block: Block) -> Block:
        """These columns for the same run of rows in memory as another design's block."""
        assert isinstance(self.source, Rows)
        return _block(self.source, block.start, block.stop, self.layout, self.basis.of_blocks)

    def gram(self, weight: OnBlock[Array | None]) -> Array:
        """X′WX in full, for the weights that a function gives in each block."""
        return np.asarray(self.assemble(self.total(lambda block: block.cross(weight(block)))))

    def assemble(self, sums: list[Any]) -> Array | Bordered:
        """X′WX over all coefficients, from `Block.cross` summed over blocks."""
        masks = self.layout.masks
        if self.layout.ties:
            return self.layout.ties.assemble(np.asarray(self.layout.assemble(sums[0])), *sums[1:])
        if not isinstance(sums[0], list):  # one weight for every predictor, and none between them
            matrix = self.layout.assemble(sums)
            return matrix if len(masks) == 1 else np.asarray(matrix) * (masks.T @ masks)
        size = math.prod(self.shape)
        full, places = np.empty((size, size)), map(self.places, range(self.outputs))
        for pair, own in zip(combinations_with_replacement(places, 2), sums):
            (rows, columns_a), (columns, columns_b) = pair
            part = np.asarray(self.layout.assemble(own))[columns_a[:, None], columns_b]
            full[rows[:, None], columns], full[columns[:, None], rows] = part, part.T
        return full

    def tabulate(self, matrix: Array | Bordered) -> list[list[Array]]:
        """A symmetric matrix over all coefficients, as the tables that `Block.among` reads."""
        if self.outputs == 1:
            return [self.layout.tabulate(matrix)]
        tables = []
        for a, b in combinations_with_replacement(range(self.outputs), 2):
            (rows, columns_a), (columns, columns_b) = self.places(a), self.places(b)
            part = np.zeros((self.layout.width, self.layout.width))
            part[np.ix_(columns_a, columns_b)] = np.asarray(matrix)[np.ix_(rows, columns)]
            if ties := self.layout.ties:
                part *= np.outer(ties.signs, ties.signs)
            tables.append(self.layout.tabulate((part + part.T) / 2))
        return tables

    def places(self, k: int) -> tuple[Array, Array]:
        """The positions of predictor k's coefficients in the flat β, and of their columns."""
        if self.layout.ties:
            return self.layout.ties.positions[k], np.arange(self.layout.width)
        if self.copies > 1:
            return k * self.width + np.arange(self.width), np.arange(self.width)
        columns = np.flatnonzero(self.layout.masks[k])
        return columns, columns

    def _sweep[T](
        self, function: OnBlock[T], collect: Callable[[Iterable[T]], T]
    ) -> Callable[[Rows], T]:
        # This travels to Dask's workers, so it holds nothing of the source.
        return partial(
            _sweep,
            self.layout,
            self.basis.of_blocks,
            self.block_rows,
            self._blocks,
            function,
            collect,
        )


def _sweep[T](
    layout: Layout,
    basis: Basis,
    size: int,
    kept: dict[int, Block] | None,
    function: OnBlock[T],
    collect: Callable[[Iterable[T]], T],
    rows: Rows,
) -> T:
    """Apply `function` to blocks of at most `size` rows, and `collect` the results in order."""
    tables = tables_of(rows, layout) if rows.count > size and not kept else ()

    def on_block(start: int) -> T:
        block = kept.get(start) if kept else None
        if block is None:
            block = _block(rows, start, min(start + size, rows.count), layout, basis, tables)
            if kept is not None:
                kept[start] = block
        with np.errstate(all="ignore"):  # the caller judges what is not finite
            return function(block)

    if rows.count <= size:
        is_short = rows.count <= 2 * LEAST_BLOCK_ROWS  # BLAS then threads only what is wide
        with nullcontext() if is_short else single_threaded_blas():
            return on_block(0)
    blocks = 2 * math.ceil(rows.count / size / 2)  # equal, and an even number, for two cores
    size = math.ceil(rows.count / blocks)
    starts, per_task = range(0, rows.count, size), math.ceil(blocks / MAX_TASKS)
    tasks = [starts[i : i + per_task] for i in range(0, len(starts), per_task)]
    threads = 1 if rows.data and rows.data.part else workers()  # Dask fills the cores itself
    return collect(in_order(lambda task: collect(map(on_block, task)), tasks, threads))


def _whole[T](layout: Layout, basis: Basis, function: OnBlock[T], rows: Rows) -> T:
    with np.errstate(all="ignore"):
        return function(_block(rows, 0, rows.count, layout, basis))


def _block(
    rows: Rows, start: int, stop: int, layout: Layout, basis: Basis, tables: Sequence[Table] = ()
) -> Block:
    kind = TiedBlock if layout.ties else Block if len(layout.masks) == 1 else StackedBlock
    return kind(rows, start, stop, layout, basis, tables)


def _join(parts: Iterable[Array]) -> Array:
    return np.concatenate(list(parts), axis=-1)
