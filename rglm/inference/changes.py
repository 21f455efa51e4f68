"""Reads a margin's `variables`: the values at which to predict, and which of them to compare."""

from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.rows import Rows
from rglm.errors import GLMError, choice, listing
from rglm.formula.labels import label
from rglm.formula.values import numeric
from rglm.inference.population import Change, Population
from rglm.inference.predictors import (
    Predictor,
    describe,
    known,
    listed,
    names_in,
    term_names,
)
from rglm.models.fitted import Fitted

BETWEEN_LEVELS = ("reference", "sequential", "pairwise", "revpairwise")
SPANS = {
    "sd": ("x - sd/2", "x + sd/2"),
    "2sd": ("x - sd", "x + sd"),
    "iqr": ("Q1", "Q3"),
    "minmax": ("Min", "Max"),
}


class Comparisons(NamedTuple):
    """Some changes, and the pairs of them that are compared: the numbers of the low and the high.

    Attributes:
        names: One for each change; or none, if `step` names the only pair.
    """

    changes: list[Change]
    pairs: list[tuple[int, int]]
    names: list[str]
    step: str = ""

    def labels(self, form: str) -> list[str]:
        """As marginaleffects writes them, in a form such as "{} - {}"."""
        if self.step:
            return [self.step]
        is_bare = "(" not in form
        names = [
            f"({x})" if is_bare and x.startswith(("x - sd", "x + sd")) else x for x in self.names
        ]
        return [form.format(names[j], names[i]) for i, j in self.pairs]


def requested(population: Population, variables: Any) -> list[tuple[Predictor, Any]]:
    """Each predictor that is named, or else every fixed one, with what a dict asks of it."""
    fit = population.fit
    names = term_names(fit)
    if not names and variables is None:
        raise GLMError(f"The model has no{' fixed' * fit.has_random_effects} predictors.")
    allowed = list(dict.fromkeys(names + names_in(fit, population.recipe.for_prediction.nodes)))
    asked = {
        known(name, allowed): None for name in listed(names if variables is None else variables)
    }
    if not asked:
        raise GLMError(f"variables is empty. The predictors are {listing(names)}.")
    if isinstance(variables, Mapping):
        asked.update(variables)
    absorbed = names_in(fit, [node for group in fit.recipe.formula.absorbed for node in group])
    if variables is None:  # such as the year in treated:year
        asked = {name: None for name in asked if name not in absorbed} or asked
    for name in asked.keys() & absorbed:
        fit.require_written_out(f"A change in {name}")
    predictors = describe(fit, list(asked), weighted=fit.family.weights_are_counts)
    return [(predictors[name], how) for name, how in asked.items()]


def has_levels(predictor: Predictor) -> bool:
    """Whether it is compared level by level, as a factor or a 0/1 variable is."""
    return predictor.is_factor or predictor.values == [0, 1]


def comparisons(fit: Fitted, predictor: Predictor, how: Any = None) -> Comparisons:
    """By default each level with the first, or for a number a step of one."""
    name = predictor.name
    if pd.api.types.is_list_like(how):
        values = predictor.read(how)
        if len(values) != 2:
            raise GLMError(f"To compare values of {name}, give two, not {len(values)}.")
        return Comparisons(fixed_at(predictor, values), [(0, 1)], predictor.labels(values))
    if predictor.is_factor or (has_levels(predictor) and how in (None, *BETWEEN_LEVELS)):
        count = len(predictor.values)
        how = choice(
            f"A comparison of the levels of {name}",
            "reference" if how is None else how,
            BETWEEN_LEVELS,
        )
        pairs = (
            list(combinations(range(count), 2))
            if "pairwise" in how
            else [(0, j) for j in range(1, count)]
        )
        pairs = {
            "sequential": list(pairwise(range(count))),
            "revpairwise": [x[::-1] for x in pairs],
        }.get(how, pairs)
        values = predictor.values
        return Comparisons(fixed_at(predictor, values), pairs, predictor.labels(values))
    if isinstance(how, str):
        values = _span(fit, predictor, choice(f"A comparison for the number {name}", how, SPANS))
        return Comparisons(fixed_at(predictor, values), [(0, 1)], list(SPANS[how]))
    step = _step(predictor, 1 if how is None else how)
    changes: list[Change] = [as_observed, partial(_shifted, predictor, step)]
    return Comparisons(changes, [(0, 1)], [], "+" * (step > 0) + label(step))


def values_to_predict_at(fit: Fitted, predictor: Predictor, how: Any) -> list[Any]:
    """By default every level, or for a number Tukey's five: its extremes, hinges and median."""
    if how is None and (predictor.is_factor or predictor.values):
        return predictor.values
    if how is None:
        return list(dict.fromkeys(_order_statistics(fit, predictor, _five_numbers)))
    if isinstance(how, str) and how in SPANS and not predictor.is_factor:
        return _span(fit, predictor, how)
    return predictor.read(how)


def fixed_at(predictor: Predictor, values: list[Any]) -> list[Change]:
    """For each value, the change that gives it to every row."""
    return [setting({predictor.name: predictor.column([x])}) for x in values]


def setting(columns: Mapping[str, Any]) -> Change:
    """The change that gives every row these values."""
    return lambda rows: columns


def as_observed(rows: Rows) -> Mapping[str, Any]:
    return {}


def _shifted(predictor: Predictor, step: float, rows: Rows) -> Mapping[str, Any]:
    return {predictor.name: predictor.column(numeric(predictor.observed(rows)) + step)}


def _step(predictor: Predictor, given: Any) -> float:
    if isinstance(given, timedelta | np.timedelta64) and predictor.type.kind == "time":
        given = pd.Timedelta(given).total_seconds() / float(predictor.column(1).seconds)
    is_number = pd.api.types.is_integer(given) or pd.api.types.is_float(given)
    if not (is_number and np.isfinite(given) and given):
        raise GLMError(
            f"For {predictor.name}, give a step other than zero, two values, or one of "
            f"{listing(SPANS)}; not {given!r}."
        )
    return float(given)


def _span(fit: Fitted, predictor: Predictor, how: str) -> list[float]:
    if how == "minmax":
        return [predictor.low, predictor.high]
    if how == "iqr":
        return _order_statistics(fit, predictor, lambda n: (n - 1) * np.array([0.25, 0.75]))
    half = predictor.spread / (2 if how == "sd" else 1)
    return [predictor.mean - half, predictor.mean + half]


def _five_numbers(n: float) -> Array:
    hinge = np.floor((n + 3) / 2) / 2 - 1
    return np.array([0, hinge, (n - 1) / 2, n - 1 - hinge, n - 1])


def _order_statistics(fit: Fitted, predictor: Predictor, ranks_among: Any) -> list[float]:
    """The values at some ranks from 0, interpolated. A row counts once for each of its trials."""
    rows = fit.design.source
    if not isinstance(rows, Rows):
        raise GLMError(
            f"That needs quantiles of {predictor.name}, which rglm does not compute over a Dask "
            "frame. Give the values themselves."
        )
    x = rows.take(numeric(predictor.observed(rows)))
    order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
    counted = fit.family.weights_are_counts and rows.weights is not None
    weights = rows.take(rows.weights)[order] if counted else np.ones(len(order))
    ends = np.cumsum(weights / min(weights.mean(), 1))  # weights may be shares that sum to one
    ranks = ranks_among(ends[-1])
    low, high = (
        x[order[np.searchsorted(ends, rounded(ranks), "right").clip(max=len(order) - 1)]]
        for rounded in (np.floor, np.ceil)
    )
    return list(low + ranks % 1 * (high - low))
