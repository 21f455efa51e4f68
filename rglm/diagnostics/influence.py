"""What each row does to the fit, from one-step approximations to leaving it out."""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array, PerRow
from rglm.design.rows import Floats, Names
from rglm.errors import choice
from rglm.models.covariance import ModelBased
from rglm.models.estimand import OfCoefficients
from rglm.models.fitted import Fitted
from rglm.models.working import Working

# The others leave a row out by formulas that need independent rows.
OF_LINEAR_MIXED = ("hatvalues", "rstandard")
FOR_MIXED = (
    'See check(fit) and plot(fit, "diagnostics"), or fit again without a row or a group, by '
    "update(fit, subset=...). An lmer() fit has hatvalues and rstandard."
)


class Influence(NamedTuple):
    """One block's rows. A row of leverage 1 cannot be left out, so its measures are NaN.

    Under a penalty the hat matrix H is no projection. For the residuals e, `smoothed` is then He,
    and `shrinkage` the diagonal of H − H².
    """

    row: Working
    hat: Array
    rank: float
    deviance: float
    df: int
    dispersion: float
    smoothed: PerRow = 0.0
    shrinkage: PerRow = 0.0

    @property
    def rest(self) -> Array:
        return np.where(self.hat < 1, 1 - self.hat, np.nan)

    @property
    def sigma(self) -> Array:
        """The residual standard deviation without the row."""
        residuals = self.row.deviance_residuals
        deleted = np.nan_to_num(residuals / self.rest)
        own = deleted * (residuals - 2 * self.smoothed + deleted * self.shrinkage)
        df = self.df - 1 + np.nan_to_num(self.shrinkage / self.rest)
        return np.sqrt((self.deviance - own) / df)

    @property
    def cooks(self) -> Array:
        return (
            (self.row.pearson_residuals / self.rest) ** 2 * self.hat / (self.dispersion * self.rank)
        )

    def standardised(self, residuals: Array) -> Array:
        return residuals / np.sqrt(self.dispersion * self.rest)


def on_influence[T](
    fit: Fitted, verb: str, function: Callable[[Influence], T]
) -> Callable[[Working], T]:
    """A function of `Influence` as one of `Working`."""
    if fit.mixed and fit.family.linear and verb in OF_LINEAR_MIXED:
        return _through_random_effects(fit, function)
    _require_leverages(fit, verb)
    tables, constants = _tables(fit, fit.estimate.information.inverse_entries), _constants(fit)
    of_penalty, of_levels = _of_penalty(fit), fit.measures.level_variances

    def of_rows(row: Working) -> T:
        hat = row.leverages(tables[bool(row.block.layout.coded)], of_levels)
        return function(Influence(row, hat, *constants, *of_penalty(row)))

    return of_rows


def _tables(fit: Fitted, matrix: Any) -> dict[bool, list[Array]]:
    """A model has two layouts at most: on few rows, every column is dense."""
    designs = {fit.design, fit.complete_design}
    return {bool(x.layout.coded): x.layout.tabulate(matrix) for x in designs}


def _of_penalty(fit: Fitted) -> Callable[[Working], tuple[PerRow, PerRow]]:
    """`smoothed` and `shrinkage`. At the estimate, the score X′u is the penalty's pull Sβ."""
    if not fit.smoothing:
        return lambda row: (0.0, 0.0)
    inverse = fit.estimate.information.inverse
    pulled = inverse * fit.smoothing.precisions
    step, tables = pulled @ fit.estimate.beta, _tables(fit, pulled @ inverse)
    return lambda row: (
        np.sqrt(row.weights) * row.block.times(step),
        row.weights * row.block.quadratic(tables[bool(row.block.layout.coded)]),
    )


def model_df(fit: Fitted) -> float:
    """The sum of the leverages: the rank, or under a penalty the effective degrees of freedom."""
    return float(fit.smoothing.edf.sum()) if fit.smoothing else fit.rank


def _through_random_effects[T](
    fit: Fitted, function: Callable[[Influence], T]
) -> Callable[[Working], T]:
    """For `per_row`. As in `lm`, a leverage is a fitted value's variance over its response's."""
    fit.require_rows(in_memory=True)
    target, constants = fit.family.targets["link"], _constants(fit)
    evaluate = fit.evaluate(
        target, fit.complete_design, fit.covariance("model"), fit.recipe.effects
    )

    def of_rows(row: Working) -> T:
        variances = evaluate(row.block).error[0] ** 2
        return function(Influence(row, row.block.weighted(variances) / fit.dispersion, *constants))

    return of_rows


def _constants(fit: Fitted) -> tuple[float, float, int, float]:
    return model_df(fit), fit.deviance, fit.df_residual, fit.dispersion


def _require_leverages(fit: Fitted, verb: str) -> None:
    fit.require_independence(verb, FOR_MIXED)
    fit.require_leverages(verb)


def _per_row(
    fit: Fitted, verb: str, function: Callable[[Influence], Array], names: Names = None
) -> Any:
    return fit.per_row(on_influence(fit, verb, function), names)


def hatvalues(fit: Fitted) -> Floats:
    """Each row's leverage. R: `hatvalues`.

    For `lmer` it is through the fixed and the random effects together, with their variances held.
    A gam's sum to its effective degrees of freedom (R: `influence`). They hold its smoothing
    parameters, as do all the measures that leave a row out.

    Examples:
        >>> round(float(hatvalues(lm("mpg ~ wt", mtcars)).sum()), 8)
        2.0
    """
    return _per_row(fit, "hatvalues", attrgetter("hat"))


def cooks_distance(fit: Fitted) -> Floats:
    """Cook's distance for each row. R: `cooks.distance`.

    A gam's divides by its effective degrees of freedom, in place of the rank.

    Examples:
        >>> cooks_distance(lm("mpg ~ wt", mtcars)).idxmax()
        'Chrysler Imperial'
    """
    return _per_row(fit, "cooks_distance", attrgetter("cooks"))


def rstandard(fit: Fitted, type: Literal["deviance", "pearson"] = "deviance") -> Floats:
    """Deviance or Pearson residuals, standardised by leverage and dispersion. R: `rstandard`.

    Examples:
        >>> round(float(rstandard(lm("mpg ~ wt", mtcars)).max()), 3)
        2.335
    """
    residuals = attrgetter(choice("type", type, ("deviance", "pearson")) + "_residuals")
    return _per_row(fit, "rstandard", lambda x: x.standardised(residuals(x.row)))


def rstudent(fit: Fitted) -> Floats:
    """Residuals studentised as if each row were left out. R: `rstudent`.

    Examples:
        >>> round(float(rstudent(lm("mpg ~ wt", mtcars)).max()), 3)
        2.538
    """
    scaled = fit.style.studentises(fit)

    def studentised(x: Influence) -> Array:
        residuals = x.row.deviance_residuals
        size = np.sqrt(residuals**2 + x.hat * x.row.pearson_residuals**2 / x.rest)
        return np.copysign(size, residuals) / (x.sigma if scaled else 1)

    return _per_row(fit, "rstudent", studentised)


def dffits(fit: Fitted) -> Floats:
    """The scaled change in each row's own prediction when it is left out. R: `dffits`.

    Examples:
        >>> round(float(dffits(lm("mpg ~ wt", mtcars)).max()), 3)
        1.105
    """
    return _per_row(
        fit, "dffits", lambda x: x.row.deviance_residuals * np.sqrt(x.hat) / (x.sigma * x.rest)
    )


def dfbeta(fit: Fitted) -> pd.DataFrame:
    """How much each coefficient falls when each row is left out. R: `dfbeta`.

    Examples:
        >>> round(float(dfbeta(lm("mpg ~ wt", mtcars))["wt"].max()), 3)
        0.525
    """
    return _coefficient_changes(fit, "dfbeta", False)


def dfbetas(fit: Fitted) -> pd.DataFrame:
    """`dfbeta` in standard errors. R: `dfbetas`.

    Examples:
        >>> round(float(dfbetas(lm("mpg ~ wt", mtcars))["wt"].max()), 3)
        1.006
    """
    return _coefficient_changes(fit, "dfbetas", True)


def _coefficient_changes(fit: Fitted, verb: str, scaled: bool) -> Any:
    _require_leverages(fit, verb)
    parameters, unscaled = fit.parameters, ModelBased(fit.estimate.information, 1.0, df=math.inf)
    response = parameters.from_engine(unscaled.matrix).T[parameters.kept]
    if scaled:
        variances = OfCoefficients(parameters).variances(unscaled)[parameters.kept]
        response = response / np.sqrt(variances)[:, None]

    def changes(x: Influence) -> Array:
        pull = np.nan_to_num(np.sqrt(x.row.weights) * x.row.deviance_residuals / x.rest)
        return x.row.block.times(response) * (pull / x.sigma if scaled else pull)

    return _per_row(fit, verb, changes, fit.parameters.names[fit.parameters.kept])
