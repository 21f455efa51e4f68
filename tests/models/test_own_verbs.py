"""A user writes a verb with the public members of a fit."""

import dask.dataframe as dd
import numpy as np
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

from rglm import GLMError, glm

DATA = simulated(300).assign(far=lambda d: d.z + 1e6)


@pytest.fixture(params=["memory", "dask"])
def fit(request):
    data = DATA if request.param == "memory" else dd.from_pandas(DATA, 3)
    return glm("count ~ x + far", data, "poisson", epsilon=1e-13)


def test_sums_and_values_by_row(fit):
    assert_allclose(fit.sum_rows(lambda rows: rows.mu.sum()), DATA["count"].sum())
    table = fit.per_row(lambda rows: np.array([rows.y, rows.mu]), ["y", "mu"])
    assert_allclose(np.asarray(table["y"]), DATA["count"])


def test_estimands_combine_as_their_weights_do(fit):
    each, matrix = fit.combination(np.eye(3)), fit.vcov("HC1").to_numpy()
    for estimand, weights in [
        (each[1] + each[2], np.array([0, 1, 1])),
        ((each[0] - each[1]) / 2, np.array([0.5, -0.5, 0])),
        (fit.combination([0, 2, 1]), np.array([0, 2, 1])),
    ]:
        wald = estimand.wald(fit.covariance("HC1"))
        assert_allclose(wald.estimate, weights @ fit.coef())
        assert_allclose(wald.error**2, weights @ matrix @ weights)
    with pytest.raises(GLMError, match="needs 3 columns"):
        fit.combination([1, 0])


def test_the_average_of_poisson_means_has_the_error_of_a_sample_mean(fit):
    wald = fit.average(fit.family.targets["response"], fit.rows).wald(fit.covariance())
    assert_allclose(wald.error**2, DATA["count"].mean() / len(DATA), rtol=1e-5)
