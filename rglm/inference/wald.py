"""Wald tests that several combinations of the coefficients are zero."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from rglm.arrays import Array
from rglm.errors import GLMError, listing
from rglm.models.covariance import Covariance
from rglm.models.estimand import Estimand
from rglm.models.fitted import Fitted
from rglm.models.model import DEPENDS

LEAST_EIGENVALUE = 1e-13  # of a correlation matrix that can be inverted


class NoWaldTest(GLMError):
    """A hypothesis has none."""


def finite_combination(fit: Fitted, weights: Array, what: str) -> Estimand:
    """Combinations of the kept coefficients, unless an infinite estimate moves one."""
    # Each is judged on its own scale.
    if fit.infinite and not all(fit.combination(row).is_finite.all() for row in weights):
        raise NoWaldTest(
            f"{what} rests on infinite estimates ({listing(fit.infinite)}), which have no Wald "
            "error or test. Compare fits with anova(), or use confint()."
        )
    # As in R, a kept coefficient is defined with the aliased ones at zero.
    return replace(fit.combination(weights), unsettled=None)


def wald_statistic(estimand: Estimand, covariance: Covariance) -> float:
    """χ² for the hypothesis that all of its values are zero."""
    assert isinstance(estimand.jacobian, np.ndarray)
    among = covariance.of(estimand.jacobian)
    rounding = covariance.rounding.of(estimand.jacobian) if covariance.rounding else 0
    if covariance.label and np.isfinite(among).all() and not _is_definite(among - rounding):
        raise NoWaldTest(
            "vcov gives some combination of the hypotheses a variance of zero or less, so they "
            "have no Wald test. That happens with fewer clusters than hypotheses, and with "
            "clustering in several ways."
        )
    return float(estimand.value @ np.linalg.solve(among, estimand.value))


def _is_definite(matrix: Array) -> bool:
    if not (matrix.diagonal() > 0).all():
        return False
    errors = np.sqrt(matrix.diagonal())
    return bool(np.linalg.eigvalsh(matrix / errors / errors[:, None])[0] > LEAST_EIGENVALUE)


def of_columns(chosen: Array) -> Array:
    """The hypothesis that the model needs none of some columns: a row for each coefficient."""
    return np.equal.outer(np.flatnonzero(chosen), np.arange(len(chosen))).astype(float)


def estimable_part(fit: Fitted, weights: Array) -> Array:
    """What is estimable in a hypothesis on the columns, for each predictor that shares them."""
    null, spreads = fit.design.basis.null, fit.measures.column_spreads
    if null is not None and spreads is not None and len(weights):
        sizes = np.hypot(spreads, fit.measures.column_means)
        sizes[sizes == 0] = 1
        weights = weights / np.linalg.norm(weights / sizes, axis=1, keepdims=True)
        null = null / np.linalg.norm(null * sizes, axis=1, keepdims=True)
        _, values, vectors = linalg.svd(null @ weights.T)
        weights = vectors[np.count_nonzero(values > DEPENDS) :] @ weights
    return np.kron(np.eye(fit.design.copies), weights)


def joint_test(fit: Fitted, weights: Array, covariance: Covariance, what: str) -> float:
    """χ² for the rows of `estimable_part`."""
    return wald_statistic(finite_combination(fit, weights, what), covariance) if len(weights) else 0
