"""Tests that a smooth is zero, from a fit's covariance alone."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import linalg

from rglm.arrays import Array
from rglm.formula.expansion import Smooth
from rglm.models.quadratic_forms import upper_tail
from rglm.printing.table import Frame

if TYPE_CHECKING:
    from rglm.models.fitted import Fitted

NO_VARIANCE = 1e-13  # of the largest eigenvalue


def smooth_table(fit: Fitted) -> pd.DataFrame:
    """mgcv's: each smooth's degrees of freedom, those of its test, the statistic and p."""
    smoothing, smooths, basis = fit.smoothing, fit.recipe.expansion.smooths, fit.design.basis
    if not smoothing:
        raise AttributeError("Only a gam has smooths.")
    kept, is_scaled = fit.parameters.kept, fit.family.estimates_dispersion
    df = fit.df_residual if is_scaled else math.inf
    to_engine = basis.coordinates(np.eye(len(kept)))
    gram = to_engine @ smoothing.gram @ to_engine.T
    covariance = fit.parameters.matrix_from_engine(fit.covariance("model").matrix)
    beta = fit.measures.limits

    def places(smooth: Smooth) -> Array:
        return np.flatnonzero((kept >= smooth.columns.start) & (kept < smooth.columns.stop))

    rows = []
    for smooth in smooths:
        own = places(smooth)
        if not (own.size and np.isfinite(beta[kept[own]]).all()):
            rank, statistic, weights = math.nan, [math.nan], np.ones(1)
        elif smoothing.precisions[own].all():
            others = [places(x) for x in smooths if x.is_random and x is not smooth]
            random = np.concatenate([np.zeros(0, int), *others])
            form, rank, weights = _of_random_effect(gram, smoothing.precisions, own, random)
            statistic = [beta[kept[own]] @ form @ beta[kept[own]] / fit.dispersion]
        else:
            root, columns = _root(gram[np.ix_(own, own)]), kept[own]
            among = root @ covariance[np.ix_(columns, columns)] @ root.T
            rank, statistic, weights = _of_function(
                root @ beta[columns], among, smoothing.test_df[own].sum()
            )
        if not rank:  # the other terms leave it nothing, as in a level of `by` with one row
            rank, statistic, weights = math.nan, [math.nan], np.ones(1)
        p = np.mean([upper_tail(x, weights, df) for x in statistic])
        rows.append(
            [smoothing.edf[own].sum(), rank, np.mean(statistic) / (rank if is_scaled else 1), p]
        )
    headers = ["edf", "Ref.df", "F" if is_scaled else "Chi.sq", "p-value"]
    return Frame(np.array(rows).reshape(-1, 4), [x.label for x in smooths], headers)


def _root(matrix: Array) -> Array:
    """R, such that R′R is a positive semidefinite matrix."""
    sizes = np.sqrt(np.abs(matrix.diagonal())).clip(1e-150)
    values, vectors = linalg.eigh(matrix / sizes / sizes[:, None])
    return (vectors * np.sqrt(values.clip(0))).T * sizes


def _of_function(values: Array, covariance: Array, rank: float) -> tuple[float, list[float], Array]:
    """Wood's (2013a) Wald test of a function's values, with an inverse of fractional rank.

    The last two directions share the fraction, with a sign that nothing settles. So there is a
    statistic for each sign, and both are distributed as one weighted sum of χ²₁.
    """
    variances, axes = (x[..., ::-1] for x in linalg.eigh(covariance))
    usable = int(np.sum(variances > NO_VARIANCE * variances[0]))
    z = (values @ axes)[:usable] / np.sqrt(variances[:usable])
    rank = min(max(rank, 1.0), usable)
    whole, fraction = int(rank), rank % 1
    if not fraction:
        return rank, [z[:whole] @ z[:whole]], np.ones(whole)
    common = z[:whole] @ z[:whole] + fraction * z[whole] ** 2
    shared = math.sqrt(2 * fraction * (1 - fraction)) * z[whole - 1] * z[whole]
    larger = (1 + fraction + math.sqrt(1 - fraction**2)) / 2
    weights = np.array([*[1.0] * (whole - 1), larger, 1 + fraction - larger])
    return rank, [common + shared, common - shared], weights


def _of_random_effect(
    gram: Array, precisions: Array, own: Array, random: Array
) -> tuple[Array, float, Array]:
    """Wood's (2013b) test of a term that can shrink to nothing, with other random effects random.

    Its statistic is b′Ab/φ, for the A that this gives, with its rank and the weights of its χ²₁.
    """
    others = np.delete(np.arange(len(gram)), own)
    adjusted = np.zeros((len(gram), len(own)))  # its columns, less what the others make of them
    adjusted[own] = np.eye(len(own))
    within = linalg.cho_factor(gram[np.ix_(others, others)] + np.diag(precisions[others]))
    adjusted[others] = -linalg.cho_solve(within, gram[np.ix_(others, own)])
    # The variance of X′Wy over φ, when the other random effects vary too
    varied = gram + gram[:, random] / precisions[random] @ gram[random]
    spread = adjusted.T @ (varied @ adjusted)  # that of `precision @ b`
    precision = gram[own] @ adjusted + np.diag(precisions[own])
    sizes = np.sqrt(gram.diagonal()[own]).clip(1e-150)
    rank = np.count_nonzero(linalg.eigvalsh(spread / sizes / sizes[:, None]) > NO_VARIANCE)

    # Any A gives a valid test. This one gives mgcv's: `precision`, but with `varied` for X′WX.
    order = np.append(np.setdiff1d(others, random), own)
    whole = (varied + np.diag(precisions))[np.ix_(order, order)]
    root = linalg.cholesky(whole)[-len(own) :, -len(own) :]
    half = linalg.cho_solve(linalg.cho_factor(precision), root.T)
    return root.T @ root, float(rank), linalg.eigvalsh(half.T @ spread @ half).clip(0)
