"""Weights for the rows that a verb works on: the user's, or the fit's own in new rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rglm.design.rows import Rows, Source
from rglm.errors import DataError, GLMError
from rglm.families import Distribution
from rglm.formula.data import Data
from rglm.formula.scope import Scope
from rglm.formula.values import numeric
from rglm.models.extras import Extra
from rglm.models.recipe import Recipe


class NoWeights(DataError):
    """New rows lack what the fit's weights were made from."""


def weighted_by(source: Source, weights: Extra, complete: bool = True) -> Source:
    """The rows with these weights in place of their own. Unless `complete`, some may be NaN."""

    def weighted(rows: Rows) -> Rows:
        assert rows.data
        values = numeric(weights.read(rows.data))
        used = rows.take(values)
        for fault, bad in (("negative", used < 0), ("missing or infinite", ~np.isfinite(used))):
            if bad.any() and (complete or fault == "negative"):
                row = rows.name(bad.argmax())
                raise DataError(f"The weight {weights.label} is {fault} in {row}.")
        return replace(rows, weights=values)

    return source.derive(weighted, names=weights.columns)


def own_weights(recipe: Recipe, family: Distribution, source: Source) -> Extra:
    """The prior weights that the fit would give new rows, any numbers of trials included."""
    data: Any = getattr(source, "data", None)
    request = recipe.request
    nodes = list(filter(None, [request.weights, request.response if recipe.has_trials else None]))
    read = partial(_prior_weights, recipe, family)
    try:
        read(data)
    except GLMError as error:
        was_array = request.weights and request.weights.text == "`(weights)`"
        cause = "They were an array, or were not saved." if was_array else error
        raise NoWeights(f"The fit's own weights cannot be computed here. {cause}") from error
    return Extra(nodes[0].text, [name for node in nodes for name in node.names()], read)


def _prior_weights(recipe: Recipe, family: Distribution, data: Data) -> Any:
    scope, request = Scope(data, recipe.memory), recipe.request
    weights = numeric(scope.evaluate(request.weights)) if request.weights else None
    if recipe.has_trials and request.response:
        return family.prepare(numeric(scope.evaluate(request.response)), weights)[1]
    return weights
