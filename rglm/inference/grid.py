"""The reference grid over which marginal means are taken."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Rows
from rglm.errors import GLMError
from rglm.formula.data import Data
from rglm.formula.labels import label
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import Node
from rglm.formula.values import numeric
from rglm.inference.predictors import (
    Predictor,
    names_in,
)
from rglm.models.estimand import Estimand
from rglm.models.fitted import Fitted

MAX_GRID = 100_000


class ReferenceGrid:
    """Every combination of the predictors' values. It is built for one term at a time."""

    def __init__(
        self, fit: Fitted, predictors: dict[str, Predictor], at: Mapping[str, Any]
    ) -> None:
        self.fit, self.predictors = fit, predictors
        self.values = {name: p.values or [p.mean] for name, p in predictors.items()}
        self.values |= {name: predictors[name].read(values) for name, values in at.items()}

    def means(self, names: list[str]) -> tuple[pd.DataFrame, Estimand]:
        """These predictors' cells, the first varying fastest, and the mean in each.

        With one linear predictor it is the mean of that. Otherwise it is the mean response, and
        where that has a value per class, so has each cell.
        """
        cells, fit = self._cells(names), self.fit
        frame = pd.DataFrame(cells, columns=names)
        for name in names:
            if self.predictors[name].is_factor:
                labels = [label(x) for x in self.values[name]]
                frame[name] = pd.Categorical([label(x) for x in frame[name]], labels)
        if not fit.has_leverages:  # the mean response does not add up term by term
            others = [name for name in self.values if name not in names]
            rest, target = self._cells(others), fit.family.targets["response"]
            tables = (self._data(names + others, [cell + more for more in rest]) for cell in cells)
            means = [fit.average(target, fit.recipe.new_rows(table)) for table in tables]
            return frame, Estimand.joined(means)
        columns = [self._term_means(i, names) for i in range(len(fit.recipe.expansion.terms))]
        estimand = fit.combination(np.hstack([np.empty((len(cells), 0)), *columns]))
        return frame, replace(estimand, value=estimand.value + self._offset(names))

    def _term_means(self, number: int, names: list[str]) -> Array:
        """A term's columns in each cell of `names`, averaged over its other predictors."""
        recipe = self.fit.recipe
        alone = recipe.expansion.select([number])
        own = names_in(self.fit, [recipe.formula.variables[i] for i in alone.used])
        shared, averaged = self._split(own, names)
        cells, run = self._cells(averaged + shared), len(self._cells(averaged))
        design = Design(recipe.new_rows(self._data(averaged + shared, cells), alone), alone)
        self._require_defined(design.count, own)

        def sums(block: Block) -> Array:
            """X′1 for each run of rows, which needs no row of X itself."""
            runs, first = np.unique(np.arange(block.start, block.stop) // run, return_index=True)
            result = np.zeros((len(cells) // run, design.width))
            result[runs] = block.grouped(np.ones(block.size), first)
            return result

        return self._in_cells(design.total(sums) / run, shared, names)

    def _cells(self, names: list[str]) -> list[tuple[Any, ...]]:
        if math.prod(len(self.values[name]) for name in names) > MAX_GRID:
            raise GLMError(
                f"The grid of {', '.join(names)} has over {MAX_GRID:,} rows. Narrow it with at=."
            )
        return [cell[::-1] for cell in product(*(self.values[name] for name in names[::-1]))]

    def _data(self, names: list[str], cells: list[tuple[Any, ...]]) -> Data:
        columns = {name: self.predictors[name].column(x) for name, x in zip(names, zip(*cells))}
        return Data(pd.DataFrame(index=range(len(cells)))).with_columns(columns)

    def _split(self, own: list[str], names: list[str]) -> tuple[list[str], list[str]]:
        """Of some predictors, those among `names`, and the others."""
        return [x for x in own if x in names], [x for x in own if x not in names]

    def _require_defined(self, rows: int, own: list[str]) -> None:
        if rows != math.prod(len(self.values[name]) for name in own):
            raise GLMError(
                f"A term is undefined at some values of {', '.join(own)}. Give others in at=."
            )

    def _in_cells(self, values: Array, shared: list[str], names: list[str]) -> Array:
        """From a row for each cell of `shared` to one for each cell of `names`."""
        sizes = {name: len(self.values[name]) for name in names}
        cells = np.arange(math.prod(sizes.values()))
        if not shared:
            return values[0 * cells]
        position = dict(zip(names, np.unravel_index(cells, list(sizes.values()), "F")))
        shape = [sizes[name] for name in shared]
        return values[np.ravel_multi_index([position[name] for name in shared], shape, order="F")]

    def _offset(self, names: list[str]) -> Any:
        """As in emmeans: an offset in the formula at the grid's values, an argument at its mean."""
        recipe, total = self.fit.recipe, np.zeros(1)
        for node in recipe.request.offsets:
            if node in recipe.formula.offsets:
                shared, averaged = self._split(names_in(self.fit, [node]), names)
                data = self._data(averaged + shared, self._cells(averaged + shared))
                values = np.atleast_1d(numeric(Scope(data, recipe.memory).evaluate(node)))
                means = values.reshape(len(self._cells(shared)), -1).mean(axis=1)
                total = total + self._in_cells(means, shared, names)
            else:
                source = self.fit.design.source
                total = (
                    total + source.reduce(partial(_sum, node, recipe.memory), np.add) / source.count
                )
        return total


def _sum(node: Node, memory: Memory, rows: Rows) -> float:
    assert rows.data
    return rows.take(numeric(Scope(rows.data, memory).evaluate(node))).sum()
