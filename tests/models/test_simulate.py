"""Simulated responses follow the fitted model."""

import numpy as np
import pytest
from fits import FITS, QUASI
from helpers import simulated
from scipy import stats

from rglm import glm


@pytest.mark.parametrize("kind", sorted(set(FITS) - QUASI - {"multinom"}))
def test_simulated_responses_refit_with_normal_quantile_residuals(kind):
    response, family, options = FITS[kind]
    data = simulated(3000).assign(n=lambda d: d["count"] + 3)
    fit = glm(f"{response} ~ x + a", data, family or "gaussian", **options)
    refit = fit.update(
        "cbind(y, n - y) ~ ." if kind == "trials" else "y ~ .",
        data=data.assign(y=fit.simulate(seed=0).sim_1),
    )
    assert stats.kstest(refit.residuals("quantile", seed=0), "norm").pvalue > 0.001
    assert (abs(refit.coefficients - fit.coefficients) < 4 * np.sqrt(np.diag(refit.vcov()))).all()
