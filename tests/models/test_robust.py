"""Heteroskedasticity-consistent covariances. The expected numbers are R 4.5's."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import rglm


def test_hc_types_apply_their_own_corrections():
    """HC0, HC1 and HC3 give different standard errors, each equal to sandwich's."""
    df = pd.DataFrame({"y": [3, 8, 4, 12, 9, 21, 14, 40], "x": [1, 2, 3, 4, 5, 6, 7, 10]})
    fit = rglm.glm("y ~ x", data=df, family=rglm.Poisson())
    assert_allclose(
        np.sqrt(np.diag(fit.vcov_hc(type="HC0"))), [0.2234407126, 0.02323691974], rtol=1e-5
    )
    assert_allclose(
        np.sqrt(np.diag(fit.vcov_hc(type="HC1"))), [0.2580071111, 0.02683168373], rtol=1e-5
    )
    assert_allclose(
        np.sqrt(np.diag(fit.vcov_hc(type="HC3"))), [0.2724568403, 0.02974896969], rtol=1e-5
    )
