"""Fits near the edge of a family's parameters. The expected numbers are R 4.5's."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm


def test_log_binomial_stays_inside_the_unit_interval():
    """A relative-risk model reaches its maximum with every fitted probability below one."""
    # Beyond R, which stops and asks for starting values. Numbers are R's from start = c(-1, 0).
    df = pd.DataFrame(
        {
            "y": [0, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1, 1, 1, 1, 0, 1],
            "x": [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3],
        }
    )
    fit = rglm.glm("y ~ x", data=df, family=rglm.Binomial(link="log"))
    assert fit.converged
    assert fit.fitted_values.max() < 1
    assert_allclose([fit.deviance, fit.aic], [18.51341806, 22.51341806], rtol=1e-5)


def test_underdispersed_counts_send_theta_to_the_poisson_limit():
    """With no overdispersion glm_nb warns, and returns a huge theta and the Poisson estimates."""
    df = pd.DataFrame({"y": [4, 5, 4, 5, 4, 8, 9, 8, 9, 9], "g": ["a"] * 5 + ["b"] * 5})
    with pytest.warns(rglm.ConvergenceWarning):
        fit = rglm.glm_nb("y ~ g", data=df)
    assert fit.theta > 1e4
    assert_allclose(fit.coefficients, [1.481604541, 0.6701576623], rtol=1e-5)
