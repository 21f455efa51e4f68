"""Weighted means over rows of what a model predicts, or of its slope, with their Jacobians.

A target t has M values in each row, and the derivatives T = ∂t/∂η. Its Jacobian in β is TX. Along a
tangent, which moves the rows of X by X′ and so η by η′, its slope is Tη′. That has the Jacobian
TX′ + T′X, where T′ is the derivative of T along η′.

The sums are over all P columns, aliased ones too, so that they show what is estimable.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import concat

import numpy as np

from rglm.arrays import Array, add
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Rows, Source
from rglm.errors import GLMError
from rglm.families.targets import Target
from rglm.formula.expansion import Expansion
from rglm.models import estimability
from rglm.models.estimand import Estimand
from rglm.models.measures import Measures

MAX_ENTRIES = 30_000_000  # of the Jacobians of all the means together: 240 MB
VANISHING = 1e-3  # of an average's slopes: far above the share of a few separated rows
LEADING = 5  # sums before those of the Jacobian: see `_Summer.of_block`

Variants = Callable[[Rows], Iterable[Rows]]


def average(
    measures: Measures, target: Target, source: Source, variants: Variants | None, groups: int
) -> Estimand:
    """The mean for each variant of the rows, then each group, then each of the target's labels."""
    parameters, design = measures.parameters, measures.estimate.design
    beta = np.nan_to_num(parameters.from_engine(measures.estimate.beta))
    shape = (-1,) if design.copies == 1 else (design.copies, -1)
    drift = measures.drift.reshape(shape) if measures.infinite else None
    summer = _Summer(design.expansion, design.outputs, beta.reshape(shape), drift, target, groups)
    sums = source.reduce(partial(summer.of_part, variants), add)
    with np.errstate(invalid="ignore"):  # a group with no weight has no mean
        _, value, size, along, overall = (sums[:, :LEADING] / sums[:, :1]).T
        gradients = sums[:, LEADING:] / sums[:, :1]

    unsettled = np.zeros((len(value), 3))
    unsettled[:, 0] = estimability.breaches(measures, gradients)
    if drift is not None:
        # Rows on their way to a bound have vanishing slopes. If those are nearly all that a mean
        # has, it is at the bound itself, where Wald's error would only show how far the fit went.
        unsettled[along >= VANISHING * overall, 1] = np.nan
    return Estimand(value, parameters.gradients(gradients), unsettled=unsettled, unit=size)


def refuse_too_many(means: int, coefficients: int) -> None:
    """Refuse means whose Jacobians would not fit in memory."""
    if means * coefficients > MAX_ENTRIES:
        raise GLMError(
            f"That is {means:,} estimates from {coefficients:,} coefficients, and their product "
            f"may be at most {MAX_ENTRIES:,}. Ask for fewer values or groups."
        )


def along_tangent(expansion: Expansion, rows: Rows) -> Iterator[tuple[Array, Design]]:
    """X′ by the product rule: for each variable that moves, its terms' columns and their design."""
    assert rows.tangent
    for i, slopes in rows.tangent.values.items():
        terms = [j for j, x in enumerate(expansion.terms) if any(p.variable == i for p in x.parts)]
        if terms:
            values = (*rows.values[:i], slopes, *rows.values[i + 1 :])
            moved = replace(rows, values=values, offset=None, y=None, weights=None, effects=None)
            columns = np.flatnonzero(np.isin(expansion.assign, terms))
            yield columns, Design(moved, expansion.select(terms))


def _random_slopes(block: Block) -> Array:
    """Z′b: how the random effects' part of η moves along the tangent."""
    rows, run, total = block.rows, (block.start, block.stop), np.zeros(block.size)
    assert rows.effects
    for grouping, effects in zip(rows.effects.groupings, rows.effects.by_row(rows, *run)):
        for columns, design in along_tangent(grouping.expansion, rows):
            assert isinstance(design.source, Rows)
            total += (effects * grouping.columns(design.source, *run))[columns].sum(axis=0)
    return total


@dataclass(frozen=True, eq=False)
class _Summer:
    """This travels to Dask's workers, so it holds nothing of the fit's rows."""

    expansion: Expansion
    outputs: int
    beta: Array
    drift: Array | None
    target: Target
    groups: int

    def of_part(self, variants: Variants | None, rows: Rows) -> Array:
        tables = []
        for variant in variants(rows) if variants else [rows]:
            table = np.zeros((self.groups, len(self.target.labels) or 1, LEADING + self.beta.size))
            if variant.count:
                moving = list(along_tangent(self.expansion, variant)) if variant.tangent else []
                design = Design(replace(variant, y=None), self.expansion, outputs=self.outputs)
                for groups, sums in design.total(partial(self.of_block, moving), concat):
                    table[groups] += sums
            tables.append(table.reshape(-1, table.shape[-1]))
        return np.vstack(tables)

    def of_block(
        self, moving: list[tuple[Array, Design]], block: Block
    ) -> list[tuple[Array, Array]]:
        """The block's groups, and for each of them and each label these sums.

        They are of the weights, the values, the size of what multiplies X in the Jacobian, the
        slopes along a separating direction, the slopes in all, and then the Jacobian.
        """
        groups, first = _runs(block)
        eta = block.predictor(self.beta)
        values, slopes = self.target.with_slopes(eta)
        overall = size = np.abs(slopes).sum(axis=1)
        along = np.zeros_like(overall)
        if self.drift is not None:
            moves = block.times(self.drift).reshape(-1, block.size)
            moves = moves / np.maximum(np.abs(moves).max(axis=0), 1)
            along = np.abs((slopes * moves).sum(axis=1))

        if (tangent := block.rows.tangent) is None:
            jacobian = _products(block, block.weighted(slopes), first)
        else:
            parts = [(columns, design.beside(block)) for columns, design in moving]
            change = np.zeros(eta.shape) + (
                0 if tangent.offset is None else block.take(tangent.offset)
            )
            for columns, part in parts:
                change += part.times(self.beta[..., columns])
            if block.rows.effects:
                change = block.shifted(change, _random_slopes(block))
            values, bends = (slopes * change).sum(axis=1), self.target.bends(eta, change)
            size = np.abs(bends).sum(axis=1) + overall / tangent.spread
            jacobian = _products(block, block.weighted(bends), first)
            by_predictor = jacobian.reshape(*jacobian.shape[:2], -1, self.beta.shape[-1])
            for columns, part in parts:
                own = _products(part, block.weighted(slopes), first)
                by_predictor[..., columns] += own.reshape(*by_predictor.shape[:3], -1)

        leading = [
            np.add.reduceat(block.weighted(x), first, axis=1).T
            for x in (np.ones_like(values), values, size, along, overall)
        ]
        return [(groups, np.dstack([*leading, jacobian]))]


def _runs(block: Block) -> tuple[Array, Array]:
    """The groups in a block, and where each starts."""
    if block.rows.groups is None:
        return np.zeros(1, int), np.zeros(1, int)
    codes = block.rows.groups[0][block.start : block.stop]
    first = np.flatnonzero(np.diff(codes, prepend=-1))
    return codes[first], first


def _products(block: Block, slopes: Array, first: Array) -> Array:
    """X′u within each of g runs of rows, for the u of each of M labels: of shape (g, M, P)."""
    if len(first) == 1:
        return np.array([[block.transposed(np.ascontiguousarray(u)).ravel() for u in slopes]])
    return np.stack([block.grouped_by_predictor(u, first) for u in slopes], axis=1)
