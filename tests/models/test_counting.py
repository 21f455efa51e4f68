"""Which rows and coefficients count, in degrees of freedom, the AIC and per-row results.

Estimates written out in full are R 4.5's.
"""

import numpy as np
import pandas as pd
from fits import DATA
from numpy.testing import assert_allclose

import rglm
from rglm import glm


def test_zero_weight_rows_do_not_count_as_observations():
    """Rows of weight zero add nothing to nobs, the degrees of freedom or the dispersion."""
    df = pd.DataFrame(
        {
            "y": [2, 6, 90, 4, 12, 0, 11, 19],
            "x": [1, 2, 3, 4, 5, 6, 7, 8],
            "w": [1, 2, 0, 1, 1, 0, 3, 1],
        }
    )
    fit = rglm.glm("y ~ x", data=df, family=rglm.QuasiPoisson(), weights="w")
    assert (fit.nobs(), fit.df_residual, fit.df_null) == (6, 4, 5)
    assert len(fit.fitted_values) == 8
    assert_allclose(fit.coefficients, [1.094484766, 0.2074439965], rtol=1e-5)
    assert_allclose(fit.dispersion, 1.462017542, rtol=1e-5)


def test_gamma_loglik_and_aic_follow_r():
    """The Gamma likelihood uses deviance / n as dispersion, and AIC counts it as a parameter."""
    df = pd.DataFrame(
        {
            "y": [1.2, 0.4, 3.9, 2.2, 9.5, 3.1, 6.4, 17.0],
            "x": [1, 2, 3, 4, 5, 6, 7, 8],
        }
    )
    fit = rglm.glm("y ~ x", data=df, family=rglm.Gamma(link="log"))
    assert_allclose([float(fit.loglik()), fit.aic], [-17.24126507, 40.48253013], rtol=1e-5)


def test_redundant_column_gets_a_missing_coefficient():
    """The later of two collinear columns is aliased and the others keep their full effect."""
    df = pd.DataFrame(
        {
            "y": [4, 6, 3, 9, 12, 8, 15, 11],
            "urban": [0, 0, 0, 0, 1, 1, 1, 1],
            "rural": [1, 1, 1, 1, 0, 0, 0, 0],
            "x": [1, 3, 2, 5, 4, 1, 6, 2],
        }
    )
    fit = rglm.glm("y ~ urban + rural + x", data=df, family=rglm.Poisson())
    assert (fit.rank, fit.df_residual) == (3, 5)
    assert np.isnan(fit.coefficients["rural"])
    expected = [1.300221271, 0.6534395242, 0.1391987735]
    assert_allclose(fit.coefficients[["(Intercept)", "urban", "x"]], expected, rtol=1e-5)
    assert_allclose(fit.aic, 38.64823938, rtol=1e-5)


def test_na_exclude_pads_every_per_row_result():
    fit = glm("count ~ x", DATA, "poisson", na_action="exclude", subset="z > 1.1")
    for result in (
        fit.fitted(),
        fit.residuals(),
        fit.hatvalues(),
        fit.dfbetas().x,
        fit.simulate().sim_1,
        fit.augment()[".hat"],
    ):
        assert result.isna().equals(DATA.x[DATA.z > 1.1].isna())
