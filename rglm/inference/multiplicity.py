"""P-values adjusted for a family of comparisons."""

import math

import numpy as np
from scipy import special

from rglm.arrays import Array

ADJUSTMENTS = ("tukey", "bonferroni", "holm", "none")


@np.errstate(all="ignore")
def adjusted(
    statistic: Array, p: Array, counted: Array, adjust: str, df: float
) -> tuple[Array, str]:
    """P-values adjusted within each row of `p`, and emmeans's note of it.

    A row's family is those that are `counted`. It must not depend on the responses, so it includes
    a comparison that is infinite and has no p-value.
    """
    counts = np.maximum(counted.reshape(p.shape).sum(axis=1, keepdims=True), 1)
    if adjust == "tukey":
        means = (1 + np.sqrt(1 + 8 * counts)) / 2  # that would give so many pairs
        sizes = math.sqrt(2) * np.abs(statistic.reshape(p.shape))
        p = np.where(counts > 1, np.vectorize(range_tail)(sizes, means, df), p)
        note = f"tukey method for comparing a family of {means.max():.3g} estimates "
        return p, "P value adjustment: " + note
    if adjust == "holm":
        order = np.argsort(p, axis=1)
        stepped = np.take_along_axis(p, order, 1) * (counts - np.arange(p.shape[1]))
        p = np.take_along_axis(np.maximum.accumulate(stepped, axis=1), np.argsort(order, axis=1), 1)
    elif adjust == "bonferroni":
        p = p * counts
    note = f"P value adjustment: {adjust} method for {counts.max()} tests "
    return np.minimum(p, 1), note * (adjust != "none")


@np.errstate(all="ignore")
def range_tail(q: float, means: float, df: float) -> float:
    """P(studentized range > q), by the trapezoid rule: SciPy's takes twenty times as long."""
    if math.isnan(q) or not df > 0:
        return math.nan
    scales, weights = np.ones(1), np.ones(1)
    if df < math.inf:  # average over the estimated standard deviation, on the log scale
        low, high = special.chdtri(df, [1 - 1e-15, 1e-15])
        squares = np.geomspace(low, high, 100 + int(500 / df))
        log_weights = df / 2 * np.log(squares) - squares / 2
        scales, weights = np.sqrt(squares / df), special.softmax(log_weights)
    width = q * scales[:, None]
    z = width / 2 + 0.2 * np.arange(-50, 51)  # the largest of the means
    below = special.ndtr(z)
    beyond = -np.expm1((means - 1) * np.log1p(-np.minimum(special.ndtr(z - width) / below, 1)))
    density = means * np.exp(-z * z / 2) / math.sqrt(2 * math.pi) * below ** (means - 1)
    return min(float(weights @ (0.2 * density * beyond).sum(axis=1)), 1.0)
