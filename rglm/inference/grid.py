"""The reference grid over which marginal means and trends are taken."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array, add
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Rows, Tangent
from rglm.errors import DataError, GLMError
from rglm.families.targets import Target
from rglm.formula.data import Data
from rglm.formula.derivatives import derivative
from rglm.formula.expansion import Expansion, Term
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import Node
from rglm.formula.values import numeric, take
from rglm.inference.cells import Cells
from rglm.inference.predictors import Predictor, names_in
from rglm.models.averages import along_tangent, refuse_too_many
from rglm.models.estimand import Estimand
from rglm.models.fitted import Fitted


@dataclass(frozen=True, eq=False)
class ReferenceGrid:
    """Combinations of the predictors' values, with weights.

    Attributes:
        values: Those of each predictor.
        specs: The predictors whose cells get a mean each.
        shown: Those cells.
        tables: What each mean averages over: see `Weighting.tables`.
        offset: What stands in for the model's offset, if anything.
        trend: For slopes, the expression in one predictor that they are per unit of. As in
            emmeans, the offset does not move with it.
    """

    fit: Fitted
    predictors: Mapping[str, Predictor]
    values: Mapping[str, list[Any]]
    specs: list[str]
    shown: Cells
    tables: list[Cells]
    offset: float | None = None
    trend: Node | None = None

    def labels(self) -> pd.DataFrame:
        """The cells that are shown, as the user knows them."""
        columns = {
            name: self.predictors[name].shown(self.values[name])[codes]
            for name, codes in self.shown.codes.items()
        }
        return pd.DataFrame(columns, range(len(self.shown)))

    def of_predictors(self, which: Array) -> Estimand:
        """In each cell, the mean of each of L combinations of the K linear predictors: (L, K).

        Those add up term by term, so each term needs a grid of only its own predictors.
        """
        fit, expansion = self.fit, self.fit.recipe.expansion
        refuse_too_many(len(self.shown) * len(which), len(fit.parameters.names))
        terms = [
            np.repeat(self._term_means(replace(term, copies=())), len(term.copies) or 1, axis=1)
            for term in expansion.terms
        ]
        columns = np.hstack([np.empty((len(self.shown), 0)), *terms])
        if fit.design.copies > 1:
            weights = which[:, :, None] * columns[:, None, None]
        else:
            weights = which @ expansion.loadings * columns[:, None]
        weights = weights.reshape(len(self.shown) * len(which), -1)
        # Estimability is judged for a change of a typical size.
        size = self._moving.spread if self.trend else 1.0
        means = fit.combination(size * weights) / size
        if (
            not self.trend
            and (offset := self._offset(self._mean_in_cells, len(self.shown))) is not None
        ):
            means = replace(
                means,
                value=means.value
                + (which @ np.broadcast_to(offset, (which.shape[1], len(self.shown)))).T.ravel(),
            )
        return self._where_counted(means)

    def of_target(self, target: Target) -> Estimand:
        """In each cell, the mean over the whole grid of each of a target's values."""
        size = len(target.labels) or 1
        refuse_too_many(len(self.shown) * size, len(self.fit.parameters.names))
        cells, groups = self._cells(list(self.values))
        rows = self._rows(cells, groups, self.fit.recipe.fixed)
        rows = replace(rows, offset=self._offset(partial(self._evaluate, cells), len(cells)))
        means = self.fit.average(target, rows, groups=groups[-1] + 1)
        positions = cells.margin(self.specs).positions(self.shown)
        return self._where_counted(means[np.add.outer(size * positions, np.arange(size)).ravel()])

    def _cells(self, names: list[str]) -> tuple[Cells, Array]:
        """The grid of some predictors in the order of the cells of `specs`, and those cells."""
        wanted = list(dict.fromkeys(names + self.specs))
        cells = Cells.crossed(x.margin(wanted) for x in self.tables if x.codes.keys() & names)
        groups = cells.numbers(self.specs)
        order = np.argsort(groups, kind="stable")
        return cells.take(order), groups[order]

    def _data(self, cells: Cells) -> Data:
        columns = {
            name: take(self.predictors[name].column(self.values[name]), codes)
            for name, codes in cells.codes.items()
        }
        return Data(pd.DataFrame(index=range(len(cells)))).with_columns(columns)

    def _rows(self, cells: Cells, groups: Array, terms: Expansion) -> Rows:
        """With no offset."""
        recipe, data = self.fit.recipe.with_policy("nan"), self._data(cells)
        try:
            rows = recipe.new_rows(data, terms)
            if rows.count < len(cells):
                raise DataError("Some have no level.")
            if self.trend:
                name, spread = self._moving.name, self._moving.spread
                tangent = recipe.with_tangent(rows, name, spread, offset=False).tangent
                assert tangent
                slopes = {i: x / self._pace(data) for i, x in tangent.values.items()}
                rows = replace(rows, tangent=Tangent(slopes, None, spread))
        except DataError as error:
            raise GLMError(
                f"A term is undefined at some values of {', '.join(cells.codes)}. "
                "Give others in at=."
            ) from error
        return replace(rows, weights=cells.weights, groups=(groups, pd.Index([])))

    def _term_means(self, term: Term) -> Array:
        """A term's columns in each cell that is shown, averaged over its other predictors."""
        recipe = self.fit.recipe
        names = names_in(self.fit, [recipe.formula.variables[x.variable] for x in term.parts])
        if term.is_random or (self.trend and self._moving.name not in names):
            return np.zeros((len(self.shown), term.width))
        if not term.parts:
            return np.ones((len(self.shown), 1))
        alone = Expansion(recipe.variables, (replace(term, owner=0),))
        cells, groups = self._cells(names)
        rows, means = self._rows(cells, groups, alone), np.zeros((groups[-1] + 1, term.width))

        def sums(block: Block) -> Array:
            """X′w within each cell, which needs no row of X itself."""
            own, first = np.unique(groups[block.start : block.stop], return_index=True)
            result = np.zeros_like(means)
            result[own] = block.grouped(cells.weights[block.start : block.stop], first)
            return result

        designs = (
            [x for _, x in along_tangent(alone, rows)] if self.trend else [Design(rows, alone)]
        )
        means = sum((design.total(sums) for design in designs), means)
        return means[cells.margin(self.specs).positions(self.shown)]

    def _where_counted(self, means: Estimand) -> Estimand:
        """Under the data's own weights, a cell that has no rows has no mean."""
        tied = [x for x in self.tables if len(x.codes) > 1 and x.codes.keys() & self.specs]
        for table in tied:
            empty = table.margin(self.specs).positions(self.shown) < 0
            assert means.unsettled is not None
            means.unsettled[np.repeat(empty, len(means.value) // len(empty)), 0] = np.nan
        return means

    # Offsets and trends

    def _offset(self, value: Callable[[Node], Array], size: int) -> Array | None:
        """As in emmeans: one in the formula at the grid's values, and an argument at its mean."""
        recipe, source = self.fit.recipe, self.fit.design.source
        if not recipe.request.offsets:
            return None

        def of_node(node: Node) -> Array:
            if self.offset is not None:
                return np.zeros(size)
            if node in recipe.formula.offsets:
                return value(node)
            total = source.reduce(partial(_sum, node, recipe.memory), add)
            return np.full(size, total / source.count)

        total = recipe.total_offset(of_node).copy()
        np.atleast_2d(total)[0] += self.offset or 0
        return total

    def _mean_in_cells(self, node: Node) -> Array:
        cells, groups = self._cells(names_in(self.fit, [node]))
        means = np.bincount(groups, cells.weights * self._evaluate(cells, node))
        return means[cells.margin(self.specs).positions(self.shown)]

    def _evaluate(self, cells: Cells, node: Node) -> Array:
        values = numeric(Scope(self._data(cells), self.fit.recipe.memory).evaluate(node))
        if not np.isfinite(values).all():
            raise GLMError(f"{node.text} is undefined at some values. Give others in at=.")
        return np.broadcast_to(values, len(cells))

    @cached_property
    def _moving(self) -> Predictor:
        assert self.trend
        return self.predictors[names_in(self.fit, [self.trend])[0]]

    def _pace(self, data: Data) -> Array:
        """The slope of the trend's expression in its predictor."""
        assert self.trend
        name, spread = self._moving.name, self._moving.spread
        pace = derivative(self.trend, name, data, self.fit.recipe.memory, None, spread)
        if pace.ndim > 1 or not pace.all():
            raise GLMError(f"var must be one number that rises or falls with {name} at its values.")
        return pace


def _sum(node: Node, memory: Memory, rows: Rows) -> float:
    assert rows.data
    return rows.take(numeric(Scope(rows.data, memory).evaluate(node))).sum()
