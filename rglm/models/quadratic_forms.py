"""The upper tail of a weighted sum of χ²₁ variables, to full relative precision.

Its moment generating function is inverted along a contour through the saddle point (Rice, 1980).
The contour is a hyperbola, on which the integrand dies so fast that the trapezoid rule is exact.
"""

import math

import numpy as np

from rglm.arrays import Array

NODES = np.arange(0.025, 40, 0.05)  # along half of the hyperbola
SLANT = 0.5  # of its arms, towards where e^−sx vanishes
BISECTIONS = 30


def upper_tail(x: float, weights: Array, df: float = math.inf) -> float:
    """P(Σ wᵢχ²₁ > x), or with finite degrees of freedom P(Σ wᵢχ²₁ > x χ²_df/df)."""
    if not (x > 0 and weights.size):
        return math.nan if math.isnan(x) else 1.0
    x, weights = x / weights.max(), weights / weights.max()

    def slope(s: float) -> float:
        return np.sum(weights / (1 - 2 * s * weights)) - x / (1 + 2 * s * x / df) - 1 / s

    # The smaller tail is the accurate one. Left of the pole at zero, the contour gives the lower.
    is_lower = bool(x < weights.sum())
    low, high = (-min(len(weights) / 2 + 1, df / 2) / x, 0.0) if is_lower else (0.0, 0.5)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if slope(middle) < 0 else (low, middle)
    saddle = (low + high) / 2
    bend = 2 * np.sum((weights / (1 - 2 * saddle * weights)) ** 2) + saddle**-2
    width = (bend + 2 / df * (x / (1 + 2 * saddle * x / df)) ** 2) ** -0.5
    slant = SLANT * (df > 2 * len(weights))  # or else nothing would vanish fast enough for it
    s = saddle + width * (slant * (np.cosh(NODES) - 1) + 1j * np.sinh(NODES))
    along = width * (slant * np.sinh(NODES) + 1j * np.cosh(NODES))
    logarithm = -s * x if df == math.inf else -df / 2 * np.log1p(2 * s * x / df)
    logarithm -= np.log1p(-2 * np.outer(s, weights)).sum(axis=1) / 2
    with np.errstate(under="ignore"):
        total = np.sum(np.exp(logarithm) / s * along).imag * (NODES[1] - NODES[0]) / math.pi
    return float(np.clip(total + is_lower, 0, 1))
