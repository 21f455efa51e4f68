"""The remainder of Stirling's formula, against SciPy's gamma functions."""

import numpy as np
from scipy import special

from rglm.families.stirling import HALF_LOG_2PI, log1p_less_x, remainders


def test_the_remainder_and_its_derivatives_complete_the_gamma_functions():
    x = np.geomspace(1e-6, 300, 500)
    delta, first, second = remainders(x)
    whole = delta + (x - 0.5) * np.log(x) - x + HALF_LOG_2PI
    np.testing.assert_allclose(whole, special.gammaln(x), rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(first + np.log(x) - 0.5 / x, special.digamma(x), atol=1e-9)
    np.testing.assert_allclose(second + 1 / x + 0.5 / x**2, special.polygamma(1, x), rtol=1e-11)


def test_nothing_cancels_at_large_arguments():
    x = np.array([1e8, 1e15])
    np.testing.assert_allclose(remainders(x), [1 / (12 * x), -1 / (12 * x**2), 1 / (6 * x**3)])
    np.testing.assert_allclose(log1p_less_x(1 / x, np.log1p(1 / x)), -0.5 / x**2)
