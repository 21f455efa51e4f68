"""Verbs that read numbers off a fit."""

import math
from collections.abc import Sequence
from typing import cast, overload

import pandas as pd

from rglm.basics.random import by_level
from rglm.design.design import Design
from rglm.design.rows import Labelled
from rglm.errors import GLMError, warn
from rglm.formula.expansion import Variable
from rglm.models.call import caller_names
from rglm.models.fitted import Fitted
from rglm.models.same_rows import refuse_different_rows
from rglm.printing.table import Frame


class LogLikelihood(float):
    """A log-likelihood, with the number of parameters as `df`."""

    df: float


def coef[Shape: Labelled](fit: Fitted[Shape]) -> Shape:
    """The coefficients, with NaN for aliased ones. R: `coef`.

    As in lme4, a mixed model gives a dict: for each grouping factor, a frame of each level's own
    coefficients. `fixef` has the fixed effects alone.

    Examples:
        >>> coef(lm("mpg ~ wt", mtcars)).round(3).to_dict()
        {'(Intercept)': 37.285, 'wt': -5.344}
    """
    return cast(Shape, by_level(fit)) if fit.mixed else fit.coefficients


def fitted[Shape: Labelled](fit: Fitted[Shape]) -> Shape:
    """The fitted mean of each row, on the data's index. R: `fitted`.

    Examples:
        >>> round(float(fitted(lm("mpg ~ wt", mtcars)).iloc[0]), 3)
        23.283
    """
    return fit.fitted_values


def nobs(fit: Fitted) -> int:
    """The number of rows used, not counting those of zero weight. R: `nobs`.

    Examples:
        >>> nobs(lm("mpg ~ wt", mtcars, subset="cyl > 4"))
        21
    """
    return fit.style.observations(fit)


def deviance(fit: Fitted) -> float:
    """The residual deviance. R: `deviance`.

    As in lme4, a `glmer`'s is at its random effects: to compare such fits, use `anova` or `loglik`.

    For a mixed model it is −2 times the log-likelihood, or by REML the restricted one.

    Examples:
        >>> round(deviance(lm("mpg ~ wt", mtcars)), 2)
        278.32
    """
    return fit.deviance


def model_matrix(fit: Fitted) -> pd.DataFrame:
    """The model matrix of the rows used, which the fit itself never builds. R: `model.matrix`.

    Examples:
        >>> list(model_matrix(lm("breaks ~ wool + tension", warpbreaks)).columns)
        ['(Intercept)', 'woolB', 'tensionM', 'tensionH']
    """
    design = Design(fit.rows.derive(lambda rows: rows.unpadded()), fit.recipe.expansion)
    return design.per_row(lambda block: block.matrix().copy(), design.expansion.names.copy())


def loglik(fit: Fitted) -> LogLikelihood:
    """The log-likelihood, with the number of parameters as `.df`. R: `logLik`.

    For a `gam` that is the effective number, corrected for the choice of smoothness.

    Examples:
        >>> value = loglik(lm("mpg ~ wt", mtcars))
        >>> round(value, 3), value.df
        (-80.015, 3)
    """
    value = LogLikelihood(fit.measures.log_likelihood)
    value.df = fit.n_parameters
    return value


@overload
def AIC(fit: Fitted, /, *, k: float = 2) -> float: ...
@overload
def AIC(first: Fitted, second: Fitted, /, *more: Fitted, k: float = 2) -> pd.DataFrame: ...
def AIC(*fits: Fitted, k: float = 2) -> float | pd.DataFrame:
    """Akaike's criterion: a number, or for several fits a DataFrame. R: `AIC`.

    Fits by REML are refitted by ML if their fixed effects differ.

    Examples:
        >>> round(AIC(lm("mpg ~ wt", mtcars)), 2)
        166.03
    """
    return _criterion("AIC", fits, [k] * len(fits))


@overload
def BIC(fit: Fitted, /) -> float: ...
@overload
def BIC(first: Fitted, second: Fitted, /, *more: Fitted) -> pd.DataFrame: ...
def BIC(*fits: Fitted) -> float | pd.DataFrame:
    """Schwarz's criterion: a number, or for several fits a DataFrame. R: `BIC`.

    Examples:
        >>> round(BIC(lm("mpg ~ wt", mtcars)), 2)
        170.43
    """
    sizes = [fit.style.sample_size(fit) for fit in fits]
    return _criterion("BIC", fits, [math.log(size) for size in sizes])


def _criterion(name: str, fits: tuple[Fitted, ...], penalties: list[float]) -> float | pd.DataFrame:
    if not fits:
        raise GLMError(f"{name} needs a fit.")
    values = [fit.criterion(k) for fit, k in zip(fits, penalties)]
    if len(fits) == 1:
        return values[0]
    refuse_different_rows(fits)
    if len({fit.response for fit in fits}) > 1:
        warn(f"The fits have different responses, so their {name}s may not be comparable.")
    if any(fit.smoothing for fit in fits) and any(fit.mixed for fit in fits):
        warn(
            "A mixed model's likelihood averages over its random effects, and a gam's does not, so "
            f"their {name}s are not comparable. Fit both with gam(), which takes (1 | g)."
        )
    if any(fit.call.reml for fit in fits) and not all(_share_reml(fits[0], x) for x in fits):
        warn(f"REML criteria do not compare fixed effects, so these {name}s are of refits by ML.")
        values = [fit.by_maximum_likelihood().criterion(k) for fit, k in zip(fits, penalties)]
    return Frame({"df": [fit.n_parameters for fit in fits], name: values}, index=names_of(fits))


def _share_reml(first: Fitted, second: Fitted) -> bool:
    """Whether both are by REML with the same columns. Even other contrasts shift that criterion."""
    a, b = (
        (x.call.reml, set(x.parameters.names), {v.label: v for v in _fixed_variables(x)})
        for x in (first, second)
    )
    return a == b


def _fixed_variables(fit: Fitted) -> list[Variable]:
    return [fit.recipe.variables[i] for i in fit.recipe.expansion.used]


def names_of(fits: Sequence[Fitted]) -> list[str]:
    """What the user calls each fit."""
    known = caller_names({str(i): fit for i, fit in enumerate(fits)})
    return [known.get(str(i), f"model {i + 1}") for i in range(len(fits))]
