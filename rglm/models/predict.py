"""Predictions, with their standard errors and intervals."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Array
from rglm.design.basis import Basis
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Rows, Source
from rglm.errors import DataError, GLMError, choice
from rglm.formula.syntax import parse
from rglm.formula.unseen import POLICIES
from rglm.formula.values import numeric
from rglm.models.covariance import covariance, errors_from, of_coefficients
from rglm.models.estimability import warn_of_unsettled_rows
from rglm.models.extras import Extra, from_expression, from_value
from rglm.models.model import Model
from rglm.models.residuals import as_labels
from rglm.models.wald import critical_value, reference_df

COLUMNS = ["fit", "se_fit", "lwr", "upr"]


class _Spread(NamedTuple):
    covariance: Array
    critical: float
    errors: Callable[[Array], Array]  # from variances


def predict(
    fit: Model,
    newdata: Any = None,
    type: str | None = None,
    se_fit: bool = False,
    interval: str | None = None,
    level: float = 0.95,
    vcov: Any = None,
    *,
    weights: Any = None,
    unseen: str = "error",
) -> Any:
    """Predict for new rows, or for those of the fit. R: `predict`.

    Args:
        fit: A fitted model.
        newdata: A table with the predictors, and any variables of the offset. A row with a missing
            value gets NaN.
        type: "link" (the default), "response" or "terms". For a multinomial fit, "class" (the
            default), "probs" or "link".
        se_fit: Return a DataFrame of `fit`, `se_fit`, `lwr` and `upr`. Where there is a column per
            class or term, these four are the upper level of the columns.
        interval: Does the same, with "confidence" (Wald on the link scale, mapped back) or
            "prediction" (least-squares fits only) as the interval.
        level: The interval's coverage.
        vcov: A covariance matrix, or a name such as "HC3".
        weights: For a prediction interval, the rows' weights: a number, an array, or text
            evaluated in the rows. The default is the fit's own.
        unseen: For a new row with a level that the fit never saw: "error", "nan", or "reference"
            to score it at that factor's reference level.

    Examples:
        >>> fit = glm("am ~ wt", mtcars, Binomial())
        >>> predict(fit, {"wt": [2.5, 3.5]}, type="response", se_fit=True).round(3)
             fit  se_fit    lwr    upr
        0  0.879   0.113  0.478  0.983
        1  0.115   0.082  0.026  0.386
    """
    types = (
        ("class", "probs", "response", "link") if fit._classes else ("link", "response", "terms")
    )
    type = choice("type", type or types[0], types)
    choice("interval", interval, (None, "none", "confidence", "prediction"))
    if interval == "prediction" and not (fit.family.linear and type != "terms"):
        raise GLMError(
            "A prediction interval needs a Gaussian model with the identity link. For other "
            "families, take quantiles of simulate(fit)."
        )
    if weights is not None and interval != "prediction":
        raise GLMError('weights are for interval="prediction", which they make narrower or wider.')
    design = fit._everywhere
    if choice("unseen", unseen, POLICIES) != "error" and newdata is None:
        raise GLMError("unseen is for new rows, and no newdata was given.")
    if newdata is not None:
        design = fit._design.on(fit._recipe.new_source(newdata, unseen))
    warn_of_unsettled_rows(fit, design.source, new=newdata is not None)
    if newdata is None:
        fit._refuse_loaded()
    if weights is not None or (interval == "prediction" and newdata is not None):
        design = design.on(_weighted(fit, design.source, weights))
    spread = None
    if se_fit or interval not in (None, "none"):
        critical = critical_value(level, reference_df(fit, vcov))
        spread = _Spread(covariance(fit, vcov), critical, partial(errors_from, given=vcov))
    if type == "terms":
        return _terms(fit, design, spread)
    if fit._classes:
        return _classes(fit, design, type, spread)

    link, beta, limits = fit.family.link, fit._beta, fit.family.eta_range
    if spread is None:
        mapped = link.inverse if type == "response" else np.asarray
        return design.per_row(lambda block: mapped(block.predictor(beta)))
    tables, critical = design.layout.tabulate(spread.covariance), spread.critical
    noise = fit.dispersion if interval == "prediction" else 0.0

    def of_block(block: Block) -> Array:
        eta, error = block.predictor(beta), spread.errors(block.quadratic(tables))
        reach = critical * (np.sqrt(error**2 + noise / block.prior) if noise else error)
        ends = np.array([eta - reach, eta + reach])
        if type == "link":
            return np.array([eta, error, *ends])
        mu, slope = link.mean_and_slope(eta)
        ends = link.inverse(ends.clip(np.minimum(eta, limits[0]), np.maximum(eta, limits[1])))
        return np.array([mu, error * np.abs(slope), ends.min(axis=0), ends.max(axis=0)])

    return design.per_row(of_block, COLUMNS)


def _weighted(fit: Model, source: Source, given: Any) -> Source:
    """The rows with the weights that were given, or else with those of the fit's expression."""
    own, data = fit._recipe.request.weights, getattr(source, "data", None)
    assert data
    if given is None and own is None:
        return source
    if isinstance(given, str):
        weights = from_expression(parse(given), data)
    elif np.isscalar(given):
        weights = Extra("weights", [], lambda part: np.full(len(part.index), given))
    elif given is not None:
        weights = from_value(data.adopt(given, "(weights)"), data, "weights")
    else:
        assert own
        try:
            weights = from_expression(own, data, fit._recipe.memory)
        except GLMError as error:
            cause = "They were an array." if own.text == "`(weights)`" else error
            raise DataError(
                "A weighted fit's prediction interval needs the new rows' weights: give weights=, "
                f"as a number, an array or text. The fit's own cannot be computed here. {cause}"
            ) from error

    def weighted(rows: Rows) -> Rows:
        assert rows.data
        values = numeric(weights.read(rows.data))
        if (values < 0).any():
            row = rows.data.row((values < 0).argmax())
            raise DataError(f"The weight {weights.label} is negative in {row}.")
        return replace(rows, weights=values)

    return source.derive(weighted, names=weights.columns)


def _terms(fit: Model, design: Design, spread: _Spread | None) -> Any:
    """Each term's part of η, centred as in R if there is an intercept."""
    expansion, kept = design.expansion, fit._kept
    design = design.rebased(Basis(design.basis.aliased))
    terms = range(expansion.intercept, len(expansion.terms))
    masks = expansion.assign[kept] == np.array(terms)[:, None]
    betas = masks * fit._to_coefficients(fit._estimate.beta)[kept]
    centre = fit._column_means[kept] * expansion.intercept
    labels = [expansion.terms[i].label for i in terms]
    if spread is None:
        return design.per_row(lambda block: block.times(betas) - (betas @ centre)[:, None], labels)
    full = of_coefficients(fit, spread.covariance)[np.ix_(kept, kept)]
    critical = spread.critical

    def of_block(block: Block) -> Array:
        x = block.matrix() - centre[:, None]
        errors = spread.errors(
            np.array([np.einsum("ij,ij->j", full[np.ix_(m, m)] @ x[m], x[m]) for m in masks])
        )
        parts = betas @ x
        return np.vstack([parts, errors, parts - critical * errors, parts + critical * errors])

    return design.per_row(of_block, pd.MultiIndex.from_product([COLUMNS, labels]))


def _classes(fit: Model, design: Design, type: str, spread: _Spread | None) -> Any:
    classes, link, beta, outputs = fit._classes, fit.family.link, fit._beta, design.outputs
    if type == "class":
        if spread:
            raise GLMError('A predicted class has no standard error. Ask for type="probs".')
        best = design.per_row(lambda block: link.inverse(block.predictor(beta)).argmax(axis=0))
        return as_labels(best, classes)
    labels, mapped = (classes[1:], np.atleast_2d) if type == "link" else (classes, link.inverse)
    if spread is None:
        return design.per_row(lambda block: mapped(block.predictor(beta)), labels)
    parts, critical = spread.covariance.reshape(outputs, design.width, outputs, -1), spread.critical
    pairs = combinations_with_replacement(range(outputs), 2)
    tables = {
        (a, b): design.layout.tabulate((parts[a, :, b] + parts[b, :, a]) / 2) for a, b in pairs
    }

    def of_block(block: Block) -> Array:
        values = mapped(block.predictor(beta))
        among = np.zeros((outputs + 1, outputs + 1, block.size))  # the covariance of each row's η
        for (a, b), table in tables.items():
            among[a + 1, b + 1] = among[b + 1, a + 1] = block.quadratic(table)
        own = np.einsum("kkm->km", among)
        if type == "link":
            error = spread.errors(own[1:])
            return np.vstack([values, error, values - critical * error, values + critical * error])
        pulled = np.einsum("klm,lm->km", among, values)
        of_log = spread.errors(own - 2 * pulled + (pulled * values).sum(axis=0))
        logit, reach = special.logit(values), critical * of_log / (1 - values + 1e-300)
        return np.vstack([values, values * of_log, *special.expit([logit - reach, logit + reach])])

    return design.per_row(of_block, pd.MultiIndex.from_product([COLUMNS, labels]))
