"""The covariance of the estimates as a full matrix: the fit's own, or a robust one."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import choice, listing, warn
from rglm.models.covariance import WHY_NEGATIVE, Covariance
from rglm.models.fitted import Fitted
from rglm.models.sandwich import HC_TYPES, ClusterType, HCType
from rglm.models.vcov_argument import VcovArgument, cluster_robust
from rglm.printing.table import Frame

ROUNDING = 1e-10  # of the model's own variance: a robust one less negative than this is zero


def vcov(fit: Fitted, vcov: VcovArgument = None) -> pd.DataFrame:
    """The covariance of the coefficients, with NaN for aliased ones. R: `vcov`.

    It is the dispersion times the inverse of the expected information, unless the fit carries
    another or `vcov` names one. A `gam`'s information includes the penalty, as in mgcv's `Vp`.

    Examples:
        >>> vcov(lm("mpg ~ wt", mtcars)).round(3)
                     (Intercept)     wt
        (Intercept)        3.525 -1.006
        wt                -1.006  0.313
    """
    return _labelled(fit, fit.covariance(vcov))


def vcov_hc(fit: Fitted, type: HCType = "HC3") -> pd.DataFrame:
    """A heteroskedasticity-consistent covariance, "HC0" to "HC4". R: `sandwich::vcovHC`.

    Examples:
        >>> round(float(vcov_hc(lm("mpg ~ wt", mtcars), "HC1").loc["wt", "wt"]), 4)
        0.4283
    """
    covariance = fit.covariance(choice("The type of robust covariance", type, HC_TYPES))
    return _without_aliased(fit, _labelled(fit, covariance))


def vcov_cl(
    fit: Fitted, cluster: Any, type: ClusterType | None = None, fix: bool = False
) -> pd.DataFrame:
    """A cluster-robust covariance. R: `sandwich::vcovCL`.

    `cluster` is text, a Series or an array, or a list of these. Text is read as terms, with or
    without `~`: "firm + year" clusters in two ways, and "firm:year" or "firm^year" on their
    combination.
    For errors alone, `vcov="~ firm"` in any verb forms no such matrix.

    `type` is "HC0" to "HC3", as in R, where the default is HC1 for `lm` and HC0 otherwise; or
    "CR3", from the one-step change in the estimates when each cluster is left out. For unweighted
    least squares that is HC3. `fix` sets a multiway covariance's negative eigenvalues to zero.

    Examples:
        >>> round(float(vcov_cl(lm("mpg ~ wt", mtcars), "cyl").loc["wt", "wt"]), 4)
        0.9223
    """
    covariance = cluster_robust(fit, cluster, type)
    matrix = _without_aliased(fit, _labelled(fit, covariance))
    if covariance.is_definite:
        return matrix
    if fix:
        values, vectors = np.linalg.eigh(matrix)
        return Frame(vectors * values.clip(0) @ vectors.T, matrix.index, matrix.columns)
    own = fit.coefficient_estimand().wald(fit.covariance("model")).error[_kept(fit)]
    if (negative := matrix.index[np.diag(matrix) < -ROUNDING * own**2]).size:
        warn(f"The variance of {listing(negative)} is negative. {WHY_NEGATIVE}")
    return matrix


def _labelled(fit: Fitted, covariance: Covariance) -> pd.DataFrame:
    matrix, names = fit.parameters.matrix_from_engine(covariance.matrix), fit.parameters.names
    if fit.parameters.has_auxiliary:
        shown = fit.parameters.in_covariance
        matrix, names = matrix[np.ix_(shown, shown)], names[shown]
    return Frame(matrix, names.copy(), names.copy(), copy=False)


def _without_aliased(fit: Fitted, matrix: pd.DataFrame) -> pd.DataFrame:
    kept = _kept(fit)
    return matrix if len(kept) == len(matrix) else matrix.iloc[kept, kept]


def _kept(fit: Fitted) -> Array:
    kept = fit.parameters.kept
    return kept[fit.parameters.in_covariance[kept]]
