"""Turns any table into the model's rows, in the way that the training data fixed."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.rows import PartitionedRows, Rows, Source
from rglm.errors import DataError
from rglm.families import Distribution
from rglm.formula.data import Data
from rglm.formula.expansion import Expansion, Variable, expand
from rglm.formula.frame import Frame, evaluate_frame
from rglm.formula.partitions import Partitions, as_data
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.terms import Formula
from rglm.formula.unseen import settle_unseen
from rglm.formula.values import Factor, entries, numeric


@dataclass(frozen=True, eq=False)
class Recipe:
    formula: Formula
    request: Request
    memory: Memory
    variables: tuple[Variable, ...]
    classes: tuple[str, ...] = ()  # the levels of a categorical response

    @cached_property
    def expansion(self) -> Expansion:
        return expand(self.formula, self.variables)

    def training_rows(self, frame: Frame, family: Distribution, pad: bool) -> Rows:
        """The rows of the fit. With `pad`, per-row results also show the incomplete ones."""
        y, weights, trials = response_arrays(frame, self.request, family, self.classes)
        shown = frame.chosen if pad else frame.rows
        return self._rows(frame, self.expansion, y=y, weights=weights, trials=trials, shown=shown)

    def partition_rows(self, part: Data, family: Distribution, pad: bool) -> Rows:
        """The rows of the fit in one partition."""
        return self.training_rows(evaluate_frame(self.request, part, self.memory), family, pad)

    def new_rows(
        self, data: Data, terms: Expansion | None = None, within: Array | None = None
    ) -> Rows:
        """Rows to predict at. Given `terms`, only their variables are needed, and no offset."""
        request = self._predictors(terms) if terms else self.for_prediction
        frame = evaluate_frame(request, data, self.memory, within)
        return self._rows(frame, terms or self.expansion)

    def new_source(self, newdata: Any, unseen: str = "error") -> Source:
        """Rows to predict at, from a table of any kind."""
        data, names = as_data(newdata), self.for_prediction.names
        if "(offset)" in names:
            raise DataError(
                "The offset was given as an array, so it is unknown for new rows. Fit with it as "
                'text, such as offset="log(exposure)", and put that column in the new data.'
            )
        recipe = self
        if unseen != self.memory.unseen:
            recipe = replace(self, memory=replace(self.memory, unseen=unseen))
        if isinstance(data, Partitions):
            return PartitionedRows(data, 2**62, recipe.new_rows, tuple(names))
        return recipe.new_rows(data)

    @cached_property
    def for_prediction(self) -> Request:
        """What new rows must supply."""
        return Request(self._predictors(self.expansion).variables, self.request.offsets)

    def _predictors(self, expansion: Expansion) -> Request:
        return Request(tuple(self.formula.variables[i] for i in expansion.used))

    def _offset(self, frame: Frame) -> Array | None:
        """The sum of the offsets; with several parts, one for each. An argument is the first's."""
        values = {
            x.text: numeric(frame.values[x.text])
            for x in self.request.offsets
            if x.text in frame.values
        }
        if not values:
            return None
        sides = self.formula.sides or (self.formula,)
        nodes = [list(side.offsets) for side in sides]
        nodes[0] += self.request.offsets[len(self.formula.offsets) :]
        if len(sides) == 1:
            return reduce(np.add, [values[node.text] for node in nodes[0]])
        zero = np.zeros(len(frame.data.index))
        return np.array([sum((values[node.text] for node in own), zero) for own in nodes])

    def _rows(self, frame: Frame, expansion: Expansion, **response: Any) -> Rows:
        values: list[Any] = [None] * len(self.variables)
        policy, used = self.memory.unseen, frame.rows
        for i in expansion.used:
            variable = self.variables[i]
            values[i] = _encode(frame.values[variable.label], variable, policy, frame.rows)
            if policy == "nan" and variable.levels and (values[i] < 0).any():
                used = (
                    np.flatnonzero(values[i] >= 0) if used is None else used[values[i][used] >= 0]
                )
        return Rows(
            frame.data,
            frame.count(used),
            tuple(values),
            offset=self._offset(frame),
            used=used,
            **response,
        )


def _encode(value: Any, variable: Variable, unseen: str, rows: Array | None) -> Array:
    if not isinstance(value, Factor):
        return value.astype(np.int8) if variable.levels else entries(value)  # with no rows, no type
    if value.levels != variable.levels:
        value = value.recode(variable.levels, keep_others=True)
        value = settle_unseen(value, variable.label, unseen, rows, variable.reference)
    return value.codes


def response_arrays(
    frame: Frame, request: Request, family: Distribution, classes: tuple[str, ...]
) -> tuple[Array, Array | None, Array | None]:
    """The response as the family takes it, the prior weights and any numbers of trials."""
    assert request.response
    y = frame.values[request.response.text]
    if isinstance(y, Factor) and classes:
        codes = y.recode(classes).codes
        y = codes if family.has_classes else codes > 0
    elif not isinstance(y, np.ndarray):
        y = numeric(y)
    weights = numeric(frame.values[request.weights.text]) if request.weights else None
    with np.errstate(all="ignore"):  # rows that are not used may hold anything
        return family.prepare(y, weights)
