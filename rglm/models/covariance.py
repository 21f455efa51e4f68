"""The covariance of the estimates: the model's own, a robust one, or the user's."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import GLMError, listing, warn
from rglm.models.model import Model
from rglm.models.robust import clustered, heteroskedastic
from rglm.printing.table import Frame

WHY_NEGATIVE = (
    "Clustering in several ways subtracts the covariance of their intersection, which can be too "
    "much where one way has few clusters. Cluster in one way, or enter the other as a factor."
)


def vcov(fit: Model) -> pd.DataFrame:
    """The covariance of the coefficients, with NaN for aliased ones. R: `vcov`.

    It is the dispersion times the inverse of the expected information.

    Examples:
        >>> vcov(lm("mpg ~ wt", mtcars)).round(3)
                     (Intercept)     wt
        (Intercept)        3.525 -1.006
        wt                -1.006  0.313
    """
    return _labelled(fit, covariance(fit))


def vcov_hc(fit: Model, type: str = "HC3") -> pd.DataFrame:
    """A heteroskedasticity-consistent covariance, "HC0" to "HC4". R: `sandwich::vcovHC`.

    Examples:
        >>> round(float(vcov_hc(lm("mpg ~ wt", mtcars), "HC1").loc["wt", "wt"]), 4)
        0.4283
    """
    return _labelled(fit, heteroskedastic(fit, type)).iloc[fit._kept, fit._kept]


def vcov_cl(fit: Model, cluster: Any, type: str | None = None) -> pd.DataFrame:
    """A cluster-robust covariance. R: `sandwich::vcovCL`.

    `cluster` is text, a Series or an array, or a list of these. Text is read as terms, with or
    without `~`: "firm + year" clusters in two ways, and "firm:year" or "firm^year" on their
    combination.
    `type` is "HC0" or "HC1"; as in R the default is HC1 for `lm` and HC0 otherwise.

    Examples:
        >>> round(float(vcov_cl(lm("mpg ~ wt", mtcars), "cyl").loc["wt", "wt"]), 4)
        0.9223
    """
    matrix = _labelled(fit, clustered(fit, cluster, type)).iloc[fit._kept, fit._kept]
    variances = np.diag(matrix)
    rounding = 1e-10 * standard_errors(fit)[fit._kept] ** 2
    if (negative := matrix.index[variances < -rounding]).size:
        warn(f"The variance of {listing(negative)} is negative. {WHY_NEGATIVE}")
    return matrix


def covariance(fit: Model, given: Any = None) -> Array:
    """Resolve a verb's `vcov=` to a matrix in the engine's coordinates."""
    if given is None:
        return fit.dispersion * fit._estimate.information.inverse
    if isinstance(given, str):
        return heteroskedastic(fit, given)
    names, kept = fit._names, fit._kept
    labelled = isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex)
    if labelled and not given.index.equals(names):
        if set(given.index) not in (set(names), set(names[kept])):
            raise GLMError(f"vcov is for {listing(given.index)}, not for {listing(names)}.")
        given = given.loc[names[kept], names[kept]]
    matrix = np.asarray(given)
    if matrix.shape == (len(names),) * 2:
        matrix = matrix[np.ix_(kept, kept)]
    if matrix.shape != (fit.rank,) * 2 or matrix.dtype.kind not in "fiu":
        raise GLMError(f'vcov must be a name such as "HC3", or a {fit.rank} x {fit.rank} matrix.')
    design = fit._design
    for _ in range(2):
        matrix = design.basis.coordinates(matrix.reshape(-1, design.width)).reshape(matrix.shape).T
    return matrix


def standard_errors(fit: Model, given: Any = None, dispersion: float | None = None) -> Array:
    """The standard error of every coefficient, with NaN for aliased ones."""
    basis = fit._design.basis
    if given is None and basis.shift is None and basis.whitening is None:
        variances = fit._padded(fit._estimate.information.variances)
    else:
        working = fit._estimate.information.inverse if given is None else covariance(fit, given)
        variances = of_coefficients(fit, working).diagonal()
    scale = 1 if given is not None else fit.dispersion if dispersion is None else dispersion
    return errors_from(scale * variances, given)


def errors_from(variances: Array, given: Any) -> Array:
    """Standard errors. Only a matrix that the user gave can make a variance truly negative."""
    if given is None or isinstance(given, str):
        return np.sqrt(np.maximum(variances, 0))
    if (variances < 0).any():
        warn(f"vcov gives some negative variances, whose errors are NaN. {WHY_NEGATIVE}")
    return np.sqrt(np.where(variances < 0, np.nan, variances))


def of_coefficients(fit: Model, working: Array) -> Array:
    """A covariance in the engine's coordinates as that of all coefficients."""
    return fit._to_coefficients(fit._to_coefficients(working).T)


def _labelled(fit: Model, working: Array) -> pd.DataFrame:
    return Frame(of_coefficients(fit, working), fit._names.copy(), fit._names.copy())
