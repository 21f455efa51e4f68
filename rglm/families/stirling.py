"""What Stirling's formula leaves of log Γ, with its first two derivatives.

    δ(x) = log Γ(x) − (x − ½) log x + x − ½ log 2π

Densities that are written with δ have no large terms to cancel (Loader, 2000), so they stay
accurate at a precision or a theta in the billions. It is also far faster than SciPy's trigamma.
"""

import math
from itertools import pairwise

import numpy as np
from scipy import special

from rglm.arrays import Array

HALF_LOG_2PI = math.log(2 * math.pi) / 2
SERIES_FROM = 7  # from where the terms below leave less than 1e-13
BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730])  # B₂, B₄, ...
EVEN = 2 * np.arange(1, len(BERNOULLI) + 1)
SERIES = np.array([BERNOULLI / EVEN / (EVEN - 1), -BERNOULLI / EVEN, BERNOULLI])


def remainders(x: Array) -> Array:
    """δ, δ′ and δ″ along a new first axis, for positive x."""
    flat = x.ravel()
    small = np.flatnonzero(flat < SERIES_FROM)
    shifted = flat.copy()
    shifted[small] += SERIES_FROM
    inverse = 1 / shifted
    powers = np.empty((len(BERNOULLI), len(flat)))  # 1/x, 1/x³, ...
    powers[0], square = inverse, inverse * inverse
    for lower, higher in pairwise(powers):
        np.multiply(lower, square, out=higher)
    result = SERIES @ powers
    result[1] *= inverse
    result[2] *= square
    if small.size:
        result[:, small] = _of_small(flat[small], inverse[small], result[2, small])
    return result.reshape(3, *x.shape)


def _of_small(x: Array, inverse: Array, second: Array) -> list[Array]:
    """Given 1/z and δ″(z) at z = x + 7, from which the trigamma function recurs downwards."""
    trigamma = second + inverse * (1 + inverse / 2)
    for j in range(1, SERIES_FROM):
        trigamma += 1 / np.square(x + j)
    log, half = np.log(x), 0.5 / x
    return [
        special.gammaln(x) - (x - 0.5) * log + x - HALF_LOG_2PI,
        special.digamma(x) - log + half,
        trigamma + 2 * half * (half - 1),
    ]


def log1p_less_x(x: Array, log1p: Array) -> Array:
    """log(1 + x) − x, given the first. Near zero, where the two cancel, it is a series."""
    series = x * x * (-1 / 2 + x * (1 / 3 + x * (-1 / 4 + x / 5)))
    return np.where(np.abs(x) < 1e-3, series, log1p - x)
