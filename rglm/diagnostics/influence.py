"""What each row does to the fit, from one-step approximations to leaving it out."""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.rows import Names
from rglm.errors import choice
from rglm.models.covariance import ModelBased
from rglm.models.estimand import OfCoefficients
from rglm.models.fitted import Fitted
from rglm.models.working import Working

T = TypeVar("T")
# The others leave a row out by formulas that need independent rows.
OF_LINEAR_MIXED = ("hatvalues", "rstandard")
FOR_MIXED = (
    'See check(fit) and plot(fit, "diagnostics"), or fit again without a row or a group, by '
    "update(fit, subset=...). An lmer() fit has hatvalues and rstandard."
)


class Influence(NamedTuple):
    """One block's rows. A row of leverage 1 cannot be left out, so its measures are NaN."""

    row: Working
    hat: Array
    rank: int
    deviance: float
    df: int
    dispersion: float

    @property
    def rest(self) -> Array:
        return np.where(self.hat < 1, 1 - self.hat, np.nan)

    @property
    def sigma(self) -> Array:
        """The residual standard deviation without the row."""
        own = np.nan_to_num(self.row.deviance_residuals**2 / self.rest)
        return np.sqrt((self.deviance - own) / (self.df - 1))

    @property
    def cooks(self) -> Array:
        return (
            (self.row.pearson_residuals / self.rest) ** 2 * self.hat / (self.dispersion * self.rank)
        )

    def standardised(self, residuals: Array) -> Array:
        return residuals / np.sqrt(self.dispersion * self.rest)


def on_influence(
    fit: Fitted, verb: str, function: Callable[[Influence], T]
) -> Callable[[Working], T]:
    """A function of `Influence` as one of `Working`."""
    if fit.mixed and fit.family.linear and verb in OF_LINEAR_MIXED:
        return _through_random_effects(fit, function)
    _require_leverages(fit, verb)
    inverse = fit.estimate.information.inverse_entries
    # A model has two layouts at most: on few rows, every column is dense.
    tables = {
        bool(x.layout.coded): x.layout.tabulate(inverse) for x in {fit.design, fit.complete_design}
    }
    constants = _constants(fit)

    def of_rows(row: Working) -> T:
        hat = row.leverages(tables[bool(row.block.layout.coded)])
        return function(Influence(row, hat, *constants))

    return of_rows


def _through_random_effects(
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


def _constants(fit: Fitted) -> tuple[int, float, int, float]:
    return fit.rank, fit.deviance, fit.df_residual, fit.dispersion


def _require_leverages(fit: Fitted, verb: str) -> None:
    fit.require_independence(verb, FOR_MIXED)
    fit.require_leverages(verb)


def _per_row(
    fit: Fitted, verb: str, function: Callable[[Influence], Array], names: Names = None
) -> Any:
    return fit.per_row(on_influence(fit, verb, function), names)


def hatvalues(fit: Fitted) -> "pd.Series[float]":
    """Each row's leverage. R: `hatvalues`.

    For `lmer` it is through the fixed and the random effects together, with their variances held.

    Examples:
        >>> round(float(hatvalues(lm("mpg ~ wt", mtcars)).sum()), 8)
        2.0
    """
    return _per_row(fit, "hatvalues", attrgetter("hat"))


def cooks_distance(fit: Fitted) -> "pd.Series[float]":
    """Cook's distance for each row. R: `cooks.distance`.

    Examples:
        >>> cooks_distance(lm("mpg ~ wt", mtcars)).idxmax()
        'Chrysler Imperial'
    """
    return _per_row(fit, "cooks_distance", attrgetter("cooks"))


def rstandard(fit: Fitted, type: Literal["deviance", "pearson"] = "deviance") -> "pd.Series[float]":
    """Deviance or Pearson residuals, standardised by leverage and dispersion. R: `rstandard`.

    Examples:
        >>> round(float(rstandard(lm("mpg ~ wt", mtcars)).max()), 3)
        2.335
    """
    residuals = attrgetter(choice("type", type, ("deviance", "pearson")) + "_residuals")
    return _per_row(fit, "rstandard", lambda x: x.standardised(residuals(x.row)))


def rstudent(fit: Fitted) -> "pd.Series[float]":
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


def dffits(fit: Fitted) -> "pd.Series[float]":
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
