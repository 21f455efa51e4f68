"""The columns behind a model's terms, and mean predictions at chosen values of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.rows import Rows
from rglm.errors import DataError, FormulaError, listing, suggestion
from rglm.formula.labels import clean, label
from rglm.formula.summaries import present
from rglm.formula.syntax import Call, Name, Node
from rglm.formula.types import ColumnType
from rglm.formula.values import Factor, numeric
from rglm.models.estimand import Estimand
from rglm.models.fitted import Fitted

FACTOR_FUNCTIONS = {"factor", "as.factor", "ordered", "as.ordered", "C", "relevel", "interaction"}


class Predictor(NamedTuple):
    """One column of the data, over the rows used."""

    name: str
    type: ColumnType
    values: list[Any]  # its levels or distinct numbers; none if it is continuous
    mean: float = np.nan
    spread: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def column(self, values: Any) -> Any:
        """Values of this predictor as a column of its type."""
        if not self.type.levels:
            numbers = np.asarray(values, float)
            return self.type.time(numbers) if self.type.kind == "time" else numbers
        labels, levels = [clean(label(x)) for x in np.ravel(values).tolist()], self.type.levels
        if unknown := [x for x in labels if x not in self.values]:
            raise DataError(
                f"{self.name} has no level {unknown[0]!r}; it has {listing(self.values)}."
            )
        return Factor(np.array([levels.index(x) for x in labels]), levels, self.type.kind)


def names_in(fit: Fitted, nodes: Any) -> list[str]:
    """The columns of the data that some expressions use."""
    names = (name for node in nodes for name in node.names())
    return [name for name in dict.fromkeys(names) if name in fit.recipe.memory.types]


def term_names(fit: Fitted) -> list[str]:
    """The columns of the data that the model's terms use."""
    return names_in(fit, (fit.recipe.formula.variables[i] for i in fit.recipe.expansion.used))


def known(name: Any, names: Any) -> str:
    """Return the name of a predictor, or refuse it."""
    if name not in names:
        raise FormulaError(
            f"{name!r} is not among the predictors, {listing(names)}.{suggestion(name, names)}"
        )
    return name


def describe(fit: Fitted, names: list[str]) -> dict[str, Predictor]:
    """Summarise columns in one pass. Numbers that make a factor, or have two values, list them."""
    types, nodes = fit.recipe.memory.types, fit.recipe.formula.variables
    factors = {name for root in nodes for name in _made_factors(root)}

    def of_column(rows: Rows, name: str) -> tuple[set[Any], Array, Array]:
        assert rows.data
        value = types[name].conform(rows.data.column(name), name)
        if isinstance(value, Factor):
            return value.occurring(rows.used), np.zeros(3), np.zeros(2)
        x = rows.take(numeric(value))
        if x.ndim > 1:
            raise FormulaError(f"{name} is a matrix. Make each of its columns a variable.")
        x = present(x)
        distinct = np.unique(x[:100])
        if name in factors or len(distinct) <= 2:
            distinct = np.unique(x)[: None if name in factors else 3]
        reach = np.array([-x.min(initial=np.inf), x.max(initial=-np.inf)])
        return set(distinct.tolist()), np.array([len(x), x.sum(), x @ x]), reach

    summaries = fit.design.source.reduce(
        lambda rows: [of_column(rows, name) for name in names],
        lambda a, b: [(x[0] | y[0], x[1] + y[1], np.maximum(x[2], y[2])) for x, y in zip(a, b)],
    )
    predictors = {}
    for name, (distinct, (count, total, squares), reach) in zip(names, summaries):
        if levels := types[name].levels:
            own = (
                v.levels for v, node in zip(fit.recipe.variables, nodes) if node.names() == [name]
            )
            order = next((x for x in own if set(x) == distinct), levels)  # relevel() changes it
            predictors[name] = Predictor(name, types[name], [x for x in order if x in distinct])
        else:
            values = sorted(distinct) if name in factors or len(distinct) == 2 else []
            spread = np.sqrt(max(squares / count - (total / count) ** 2, 1e-14 * squares / count))
            mean = np.nan if name in factors else total / count
            predictors[name] = Predictor(
                name, types[name], values, mean, spread, -reach[0], reach[1]
            )
    return predictors


def _made_factors(root: Node) -> list[str]:
    calls = (x for x in root.walk() if isinstance(x, Call) and x.function in FACTOR_FUNCTIONS)
    return [arg.name for call in calls for arg in call.args if isinstance(arg, Name)]


def counterfactual(fit: Fitted, predictor: Predictor, change: Callable[[Any], Any]) -> Estimand:
    """The mean prediction over the rows used, with one column changed in all of them."""
    recipe, name = fit.recipe, predictor.name

    def changed(rows: Rows) -> Rows:
        assert rows.data
        value = predictor.column(change(predictor.type.conform(rows.data.column(name), name)))
        size = len(rows.data.index)
        if isinstance(value, Factor):
            value = replace(value, codes=np.broadcast_to(value.codes, size))
        elif isinstance(value, np.ndarray):
            value = np.broadcast_to(value, size)
        return recipe.new_rows(rows.data.with_columns({name: value}), within=rows.used)

    return fit.average(fit.family.targets["response"], fit.design.source.derive(changed))
