"""Whether residuals are alike where a smooth's covariates are close: mgcv's k-index."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special
lazy from scipy.spatial import KDTree

from rglm.arrays import Array
from rglm.diagnostics.curves import curves_of, with_covariates
from rglm.formula.smooth.syntax import SmoothTerm
from rglm.models.fitted import Fitted
from rglm.models.working import on_blocks
from rglm.printing.table import Frame

NEIGHBOURS = 3  # of each point, in two or more variables
SHUFFLES = 2000
MAX_SHUFFLED = 2000  # rows. With more, the index of shuffled residuals is close to normal.


def k_check(fit: Fitted) -> pd.DataFrame:
    """Whether each smooth leaves a pattern in the residuals. R: `mgcv::k.check`.

    `k'` is the most that `edf` could be. `k-index` is half the mean squared difference between the
    deviance residuals of neighbouring rows, over their mean square (Wood, 2017, section 5.9). Well
    below 1, it suggests a larger k. `p-value` is its chance of being so low with the residuals
    shuffled. Random effects have neither. `check(fit)` has a test with more power.

    Unlike mgcv's, the result is the same every time and in any order of the rows: all rows are
    used, and tied rows are all neighbours alike. A tensor product's variables are measured in
    standard deviations.

    Examples:
        >>> table = k_check(gam("accel ~ s(times, k = 4)", mcycle))
        >>> bool(table.loc["s(times)", "p-value"] < 0.01)
        True
    """
    curves = curves_of(fit, "k_check")
    fit.require_rows(in_memory=True)
    design = with_covariates(fit)
    residuals = design.array(on_blocks(fit.estimate, lambda row: row.deviance_residuals))
    tests: dict[SmoothTerm, tuple[float, float]] = {}
    rows = []
    for curve in curves:
        term = curve.term
        if term not in tests and not term.is_random:  # as in mgcv, the levels of `by` share one
            x = design.array(curve.covariates)
            tests[term] = _test(x if term.function == "s" else x / _spreads(x), residuals)
        rows.append([len(curve.beta), curve.edf, *tests.get(term, (math.nan, math.nan))])
    return Frame(rows, [x.label for x in curves], ["k'", "edf", "k-index", "p-value"])


def _spreads(x: Array) -> Array:
    return np.sort(x).std(axis=1, keepdims=True)  # sorted, so that rounding breaks ties alike


class Links(NamedTuple):
    """Weights on pairs of sorted rows, which depend only on the distinct points that they are at.

    Attributes:
        starts: The first row at each point.
        sizes: The number of rows there.
        weights: Symmetric: that of one row at each of two points, or of two rows at one.
    """

    starts: Array
    sizes: Array
    weights: sparse.csr_array

    @classmethod
    def of(cls, x: Array) -> Links:
        """In one variable, the chance that two rows are adjacent if ties are broken at random."""
        starts = np.flatnonzero(np.r_[True, np.diff(x).any(axis=0)])
        sizes, count = np.diff(starts, append=x.shape[1]).astype(float), len(starts)
        if len(x) == 1:
            each, first, second = 1, np.arange(count - 1), np.arange(1, count)
        else:
            each, points = min(NEIGHBOURS, count - 1), x[:, starts].T
            first = np.arange(count).repeat(each)
            second = KDTree(points).query(points, each + 1)[1][:, 1:].ravel()
        half = sparse.csr_array((1 / (sizes[first] * sizes[second]), (first, second)), (count,) * 2)
        return cls(starts, sizes, half + half.T + sparse.diags_array(2 * each / sizes))

    @property
    def degrees(self) -> Array:
        """For a row at each point, the sum of its weights with all other rows."""
        return self.weights @ self.sizes - self.weights.diagonal()

    def semivariance(self, values: Array) -> float:
        """Half the weighted mean of the pairs' squared differences."""
        sums, squares = (np.add.reduceat(x, self.starts) for x in (values, values**2))
        weights = self.weights
        total = squares @ (weights @ self.sizes) - sums @ (weights @ sums)
        return total / (self.sizes @ self.degrees)

    def relative_variance(self, values: Array) -> float:
        """That of the semivariance over all shuffles, over its squared mean (Geary's ratio)."""
        n, centred, squared = float(len(values)), values - values.mean(), self.weights.power(2)
        kurtosis = np.mean(centred**4) / np.mean(centred**2) ** 2
        total = self.sizes @ self.degrees
        pairs = 2 * self.sizes @ (squared @ self.sizes - squared.diagonal()) / total**2
        rows = self.sizes @ self.degrees**2 / total**2
        return (
            (n - 1) * pairs * (n * n - 3 * n + 3 - (n - 1) * kurtosis)
            - (n - 1) * rows * (n * n + 3 * n - 6 - (n * n - n + 2) * kurtosis)
            + (n * n - 3 - (n - 1) ** 2 * kurtosis)
        ) / (n * (n - 2) * (n - 3))


def _test(x: Array, residuals: Array) -> tuple[float, float]:
    """The index and its p-value."""
    if not np.ptp(residuals):
        return math.nan, math.nan
    order = np.lexsort([residuals, *x])
    links, residuals = Links.of(x[:, order]), residuals[order]
    observed = links.semivariance(residuals)
    if len(residuals) > MAX_SHUFFLED:
        ratio = observed / residuals.var(ddof=1)
        p = special.ndtr((ratio - 1) / np.sqrt(links.relative_variance(residuals)))
    else:
        rng = np.random.default_rng(0)
        others = [links.semivariance(rng.permutation(residuals)) for _ in range(SHUFFLES)]
        p = np.mean(np.array([observed, *others]) <= observed)
    return float(observed / np.mean(residuals**2)), float(p)
