"""The reference grid over which marginal means are taken."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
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
    mean_prediction,
    names_in,
)
from rglm.models.model import Model
from rglm.models.wald import engine_gradient

MAX_GRID = 100_000


class ReferenceGrid:
    """Every combination of the predictors' values. It is built for one term at a time."""

    def __init__(self, fit: Model, predictors: dict[str, Predictor], at: Mapping[str, Any]) -> None:
        self.fit, self.predictors = fit, predictors
        self.values = {name: p.values or [p.mean] for name, p in predictors.items()}
        self.values |= {name: np.ravel(values).tolist() for name, values in at.items()}

    def means(self, names: list[str]) -> tuple[pd.DataFrame, Array]:
        """These predictors' cells, the first varying fastest, and a row of numbers for each.

        A row has the mean, its gradient, and its weight on each combination that is aliased. All
        are linear, so the row of a contrast is the difference of two. A multinomial model has a
        row per class in each cell.
        """
        cells, fit = self._cells(names), self.fit
        frame = pd.DataFrame(cells, columns=names)
        for name in names:
            if np.isnan(self.predictors[name].mean):
                labels = [label(x) for x in self.values[name]]
                frame[name] = pd.Categorical([label(x) for x in frame[name]], labels)
        if fit._classes:  # probabilities do not add up term by term
            others = [name for name in self.values if name not in names]
            rest = self._cells(others)
            tables = (self._data(names + others, [cell + more for more in rest]) for cell in cells)
            rows = np.vstack(
                [mean_prediction(fit, fit._design.on(fit._recipe.new_rows(x))) for x in tables]
            )
            return frame, rows
        expansion, formula = fit._recipe.expansion, fit._recipe.formula
        columns = []
        for i, term in enumerate(expansion.terms):
            own, alone = (
                names_in(fit, [formula.variables[p.variable] for p in term.parts]),
                expansion.select([i]),
            )
            design = Design(fit._recipe.new_rows(self._data(own, self._cells(own)), alone), alone)
            columns.append(self._average(design.array(lambda block: block.matrix()), own, names))
        x = np.vstack([np.empty((0, len(cells))), *columns]).T
        gradients = engine_gradient(fit, x)
        estimates = gradients @ fit._estimate.beta + self._offset(names)
        null = (
            np.zeros((0, x.shape[1])) if fit._design.basis.null is None else fit._design.basis.null
        )
        aliased = x @ null.T / (np.abs(x).max(axis=0) @ np.abs(null.T) + 1)
        return frame, np.column_stack([estimates, gradients, aliased])

    def _cells(self, names: list[str]) -> list[tuple[Any, ...]]:
        if math.prod(len(self.values[name]) for name in names) > MAX_GRID:
            raise GLMError(
                f"The grid of {', '.join(names)} has over {MAX_GRID:,} rows. Narrow it with at=."
            )
        return [cell[::-1] for cell in product(*(self.values[name] for name in names[::-1]))]

    def _data(self, names: list[str], cells: list[tuple[Any, ...]]) -> Data:
        columns = {name: self.predictors[name].column(x) for name, x in zip(names, zip(*cells))}
        return Data(pd.DataFrame(index=range(len(cells)))).with_columns(columns)

    def _average(self, values: Array, own: list[str], names: list[str]) -> Array:
        """From a column per cell of `own` to one per cell of `names`."""
        sizes = {name: len(self.values[name]) for name in own + names}
        if values.shape[1] != math.prod(sizes[name] for name in own):
            raise GLMError(
                f"A term is undefined at some values of {', '.join(own)}. Give others in at=."
            )
        values = values.reshape(len(values), *(sizes[name] for name in own), order="F")
        values = values.mean(axis=tuple(i + 1 for i, name in enumerate(own) if name not in names))
        position = np.unravel_index(
            np.arange(math.prod(sizes[x] for x in names)), [sizes[x] for x in names] or [1], "F"
        )
        picked = values[(slice(None), *(position[names.index(x)] for x in own if x in names))]
        return np.broadcast_to(picked.reshape(len(values), -1), (len(values), len(position[0])))

    def _offset(self, names: list[str]) -> Any:
        """As in emmeans: an offset in the formula at the grid's values, an argument at its mean."""
        recipe, total = self.fit._recipe, 0.0
        for node in recipe.request.offsets:
            if node in recipe.formula.offsets:
                own = names_in(self.fit, [node])
                value = Scope(self._data(own, self._cells(own)), recipe.memory).evaluate(node)
                total = total + self._average(np.atleast_2d(numeric(value)), own, names)[0]
            else:
                source = self.fit._design.source
                total = (
                    total + source.reduce(partial(_sum, node, recipe.memory), np.add) / source.count
                )
        return total


def _sum(node: Node, memory: Memory, rows: Rows) -> float:
    assert rows.data
    return rows.take(numeric(Scope(rows.data, memory).evaluate(node))).sum()
