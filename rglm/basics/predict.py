"""Predictions, with their standard errors and intervals."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypedDict, Unpack, get_args, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rglm.arrays import Array
from rglm.basics.excluding import Labels
from rglm.basics.random import conditional
from rglm.basics.residuals import as_labels
from rglm.basics.terms import COLUMNS, predict_terms
from rglm.design.block import Block
from rglm.design.rows import AnySeries, Labelled, Source
from rglm.errors import DataError, GLMError, choice, warn
from rglm.families.targets import MeanTarget, TargetName
from rglm.formula.unseen import Policy
from rglm.models.estimability import warn_of_unsettled_rows
from rglm.models.estimand import critical_value
from rglm.models.extras import read_extra
from rglm.models.fitted import Fitted
from rglm.models.row_weights import NoWeights, own_weights, weighted_by
from rglm.models.variances import random_spreads
from rglm.models.vcov_argument import VcovArgument

Interval = Literal["confidence", "prediction"]
PredictionType = TargetName | Literal["terms"] | None


class _Rest(TypedDict, total=False):
    level: float
    vcov: VcovArgument
    weights: str | ArrayLike | None
    unseen: Policy
    re_form: str | None
    allow_new_levels: bool
    exclude: Labels


@overload
def predict(
    fit: Fitted,
    newdata: Any = None,
    type: Literal["class"] | None = None,
    se_fit: Literal[False] = False,
    interval: Literal["none"] | None = None,
    **rest: Unpack[_Rest],
) -> AnySeries: ...
@overload
def predict[Shape: Labelled](
    fit: Fitted[Shape],
    newdata: Any = None,
    type: MeanTarget = ...,
    se_fit: Literal[False] = False,
    interval: Literal["none"] | None = None,
    **rest: Unpack[_Rest],
) -> Shape: ...
@overload
def predict(
    fit: Fitted,
    newdata: Any = None,
    type: PredictionType = None,
    se_fit: bool = False,
    interval: Interval | Literal["none"] | None = None,
    level: float = 0.95,
    vcov: VcovArgument = None,
    *,
    weights: str | ArrayLike | None = None,
    unseen: Policy = "error",
    re_form: str | None = None,
    allow_new_levels: bool = False,
    exclude: Labels = None,
) -> pd.DataFrame: ...
def predict(
    fit: Fitted,
    newdata: Any = None,
    type: PredictionType = None,
    se_fit: bool = False,
    interval: Interval | Literal["none"] | None = None,
    level: float = 0.95,
    vcov: VcovArgument = None,
    *,
    weights: str | ArrayLike | None = None,
    unseen: Policy = "error",
    re_form: str | None = None,
    allow_new_levels: bool = False,
    exclude: Labels = None,
) -> AnySeries | pd.DataFrame:
    """Predict for new rows, or for those of the fit. R: `predict`.

    Args:
        fit: A fitted model.
        newdata: A table with the predictors, and any variables of the offset. A row with a missing
            value gets NaN.
        type: "link" (the default), "response" or "terms". For a multinomial fit, "class" (the
            default), "probs" or "link". As in mgcv, the terms of a `gam` have a column for each
            curve, and the parametric ones are not centred.
        se_fit: Return a DataFrame of `fit`, `se_fit`, `lwr` and `upr`. Where there is a column per
            class or term, these four are the upper level of the columns.
        interval: Does the same, with "confidence" (Wald on the link scale, mapped back) or
            "prediction" (`lm`, `lmer` and a Gaussian `gam`) as the interval.
        level: The interval's coverage.
        vcov: A covariance matrix, a name such as "HC3", or clusters such as "~ id".
        weights: For a prediction interval, the rows' weights: a number, an array, or text
            evaluated in the rows. The default is the fit's own.
        unseen: For a new row with a level that the fit never saw: "error", "nan", or "reference"
            to score it at that factor's reference level.
        re_form: The random effects to include: by default all, "~0" for none, or some terms such
            as "~ (1 | site)". Those that are left out are zero.
        allow_new_levels: Whether a new level of a grouping factor gets effects of zero. Errors and
            intervals then allow for the whole variance between levels.
        exclude: For a `gam`, the labels of terms to set to zero, such as "s(x)" or "s(x):fa".
            `newdata` does not need their variables.

    Examples:
        >>> fit = glm("am ~ wt", mtcars, Binomial())
        >>> predict(fit, {"wt": [2.5, 3.5]}, type="response", se_fit=True).round(3)
             fit  se_fit    lwr    upr
        0  0.879   0.113  0.478  0.983
        1  0.115   0.082  0.026  0.386
    """
    targets = fit.family.targets
    kinds = [*targets, "terms"] if fit.has_leverages else list(targets)
    kind = choice("type", type or kinds[0], kinds)
    choice("interval", interval, (None, "none", *get_args(Interval)))
    is_whole = kind != "terms" and re_form is None and exclude is None
    if interval == "prediction" and not (fit.family.linear and is_whole):
        raise GLMError(
            "A prediction interval needs a least-squares fit, as from lm(), or an lmer() with all "
            "its random effects, or a Gaussian gam() with all its terms. For other families, take "
            "quantiles of simulate(fit)."
        )
    if weights is not None and interval != "prediction":
        raise GLMError('weights are for interval="prediction", which they make narrower or wider.')
    if choice("unseen", unseen, get_args(Policy)) != "error" and newdata is None:
        raise GLMError("unseen is for new rows, and no newdata was given.")

    whole = fit
    fit, recipe = conditional(whole, re_form, allow_new_levels, exclude)
    effects = recipe.effects
    if newdata is None:
        fit.require_rows()
        rows = fit.rows if re_form is None else fit.rows.derive(partial(replace, effects=effects))
    else:
        rows = recipe.new_source(newdata, unseen)
    warn_of_unsettled_rows(
        fit.measures, rows, newdata is not None, targets.get(kind, targets["link"])
    )
    if weights is not None or (interval == "prediction" and newdata is not None):
        rows = _weighted(fit, rows, weights)
    covariance = whole.covariance(vcov) if se_fit or interval not in (None, "none") else None
    if covariance:
        critical_value(level)  # which refuses a bad level now, where a lazy result would wait
    elif vcov is not None:
        warn("vcov has no effect on the predictions themselves. Add se_fit=True for their errors.")
    elif level != 0.95:
        warn('level has no effect on the predictions themselves. Add interval="confidence".')
    if kind == "terms":
        return predict_terms(fit, rows, covariance, level)

    target, design = targets[kind], fit.complete_design.on(rows)
    if covariance is None:
        beta = fit.estimate.beta.reshape(design.shape)
        labels = None if target.picks_label else list(target.labels) or None
        values = design.per_row(lambda block: target.value(block.predictor(beta)), labels)
        return as_labels(values, target.labels) if target.picks_label else values
    if target.picks_label:
        raise GLMError('A predicted class has no standard error. Ask for type="probs".')
    evaluate = fit.evaluate(target, design, covariance, effects)
    noise = fit.dispersion if interval == "prediction" else None
    omissions = recipe.omissions
    spreads = random_spreads(fit)[None] if omissions and allow_new_levels else None

    def of_block(block: Block) -> Array:
        wald = evaluate(block)
        if omissions and spreads is not None:
            unknown = omissions.variance_of_new_levels(block, spreads)
            wald = wald._replace(error=np.sqrt(wald.error**2 + unknown))
        columns = wald.mapped_back(level)
        if noise is not None:
            wider = wald._replace(error=np.sqrt(wald.error**2 + noise / block.prior))
            columns[2:] = wider.interval(level)
        return columns.reshape(len(COLUMNS) * len(wald.estimate), block.size)

    names = pd.MultiIndex.from_product([COLUMNS, target.labels]) if target.labels else COLUMNS
    return design.per_row(of_block, names)


def _weighted(fit: Fitted, source: Source, given: Any) -> Source:
    """The rows with the weights that were given, or else with those of the fit's expression."""
    if given is not None:
        return weighted_by(source, read_extra(source, given, "weights"), complete=False)
    if not fit.recipe.has_weights:
        return source
    try:
        return weighted_by(source, own_weights(fit.recipe, fit.family, source), complete=False)
    except NoWeights as error:
        raise DataError(
            "A weighted fit's prediction interval needs the new rows' weights: give weights=, "
            f"as a number, an array or text. {error}"
        ) from error
