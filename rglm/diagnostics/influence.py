"""What each row does to the fit, from one-step approximations to leaving it out."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.errors import choice
from rglm.families import NegativeBinomial
from rglm.models.covariance import standard_errors
from rglm.models.model import Model
from rglm.models.working import Working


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
    fit: Model, verb: str, function: Callable[[Influence], Any]
) -> Callable[[Working], Any]:
    """A function of `Influence` as one of `Working`."""
    fit._refuse_classes(verb, "a row has several residuals, and no single leverage")
    inverse = fit._estimate.information.inverse
    # A model has two layouts at most: on few rows, every column is dense.
    tables = {
        bool(x.layout.coded): x.layout.tabulate(inverse) for x in {fit._design, fit._everywhere}
    }
    constants = fit.rank, fit.deviance, fit.df_residual, fit.dispersion

    def of_rows(row: Working) -> Any:
        hat = row.leverages(tables[bool(row.block.layout.coded)])
        return function(Influence(row, hat, *constants))

    return of_rows


def _per_row(fit: Model, verb: str, function: Callable[[Influence], Any], names: Any = None) -> Any:
    return fit._per_row(on_influence(fit, verb, function), names)


def hatvalues(fit: Model) -> Any:
    """Each row's leverage. R: `hatvalues`.

    Examples:
        >>> round(float(hatvalues(lm("mpg ~ wt", mtcars)).sum()), 8)
        2.0
    """
    return _per_row(fit, "hatvalues", attrgetter("hat"))


def cooks_distance(fit: Model) -> Any:
    """Cook's distance for each row. R: `cooks.distance`.

    Examples:
        >>> cooks_distance(lm("mpg ~ wt", mtcars)).idxmax()
        'Chrysler Imperial'
    """
    return _per_row(fit, "cooks_distance", attrgetter("cooks"))


def rstandard(fit: Model, type: str = "deviance") -> Any:
    """Deviance or Pearson residuals, standardised by leverage and dispersion. R: `rstandard`.

    Examples:
        >>> round(float(rstandard(lm("mpg ~ wt", mtcars)).max()), 3)
        2.335
    """
    residuals = attrgetter(choice("type", type, ("deviance", "pearson")) + "_residuals")
    return _per_row(fit, "rstandard", lambda x: x.standardised(residuals(x.row)))


def rstudent(fit: Model) -> Any:
    """Residuals studentised as if each row were left out. R: `rstudent`.

    Examples:
        >>> round(float(rstudent(lm("mpg ~ wt", mtcars)).max()), 3)
        2.538
    """
    scaled = fit.family.estimates_dispersion or isinstance(fit.family, NegativeBinomial)  # as in R

    def studentised(x: Influence) -> Array:
        residuals = x.row.deviance_residuals
        size = np.sqrt(residuals**2 + x.hat * x.row.pearson_residuals**2 / x.rest)
        return np.copysign(size, residuals) / (x.sigma if scaled else 1)

    return _per_row(fit, "rstudent", studentised)


def dffits(fit: Model) -> Any:
    """The scaled change in each row's own prediction when it is left out. R: `dffits`.

    Examples:
        >>> round(float(dffits(lm("mpg ~ wt", mtcars)).max()), 3)
        1.105
    """
    return _per_row(
        fit, "dffits", lambda x: x.row.deviance_residuals * np.sqrt(x.hat) / (x.sigma * x.rest)
    )


def dfbeta(fit: Model) -> Any:
    """How much each coefficient falls when each row is left out. R: `dfbeta`.

    Examples:
        >>> round(float(dfbeta(lm("mpg ~ wt", mtcars))["wt"].max()), 3)
        0.525
    """
    return _coefficient_changes(fit, "dfbeta", False)


def dfbetas(fit: Model) -> Any:
    """`dfbeta` in standard errors. R: `dfbetas`.

    Examples:
        >>> round(float(dfbetas(lm("mpg ~ wt", mtcars))["wt"].max()), 3)
        1.006
    """
    return _coefficient_changes(fit, "dfbetas", True)


def _coefficient_changes(fit: Model, verb: str, scaled: bool) -> Any:
    response = fit._to_coefficients(fit._estimate.information.inverse).T[fit._kept]
    if scaled:
        response = response / standard_errors(fit, dispersion=1.0)[fit._kept, None]

    def changes(x: Influence) -> Array:
        pull = np.nan_to_num(np.sqrt(x.row.weights) * x.row.deviance_residuals / x.rest)
        return x.row.block.times(response) * (pull / x.sigma if scaled else pull)

    return _per_row(fit, verb, changes, fit._names[fit._kept])
