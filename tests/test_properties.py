"""What must hold for any data."""

from unittest import mock

import numpy as np
from helpers import simulated
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rglm
from rglm import glm

MODELS = [
    ("real", rglm.Gaussian()),
    ("count", rglm.Poisson()),
    ("binary", rglm.Binomial("cloglog")),
    ("positive", rglm.Gamma("log")),
    ("positive", rglm.InverseGaussian("log")),
    ("count", rglm.Tweedie(1.5)),
    ("spread", rglm.NegativeBinomial()),
]
seeds, models = st.integers(0, 10**6), st.sampled_from(MODELS)
terms = st.sampled_from(["x + a", "x * a + z", "x + g", "a + x:g", "0 + g + x + offset(z/9)"])


def fit(data, model, terms):
    return glm(f"{model[0]} ~ {terms}", data, model[1], weights="w", epsilon=1e-13)


@given(seeds, models, terms)
def test_the_score_is_zero_at_the_estimate(seed, model, terms):
    data = simulated(1000, seed)
    found = fit(data, model, terms)
    mu, slope = (
        found.fitted_values,
        found.family.link.derivative(found.linear_predictors.to_numpy()),
    )
    scores = data.w * (data[model[0]] - mu) * slope / found.family.variance(mu)
    assert_allclose(scores @ found.model_matrix(), 0, atol=1e-5)


@given(
    seeds,
    st.sampled_from([*MODELS, ("kind", rglm.Multinomial())]),
    terms.filter(lambda x: "offset" not in x),
    st.integers(100, 700),
)
def test_row_order_and_block_size_do_not_matter(seed, model, terms, size):
    data = simulated(1500, seed)
    known = fit(data, model, terms)
    with mock.patch("rglm.design.design.BLOCK_ROWS", size):
        other = fit(data.sample(frac=1, random_state=seed), model, terms)
    assert_allclose(other.coefficients, known.coefficients, atol=1e-7)
    assert_allclose(other.vcov_cl("g"), known.vcov_cl("g"), atol=1e-7)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    data, results = simulated(150_000), []
    for threads in "125":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(glm("count ~ x * a + g", data, rglm.Poisson()).tidy())
    assert results[0].equals(results[1]) and results[0].equals(results[2])


@given(seeds, models, st.integers(-12, 12), st.sampled_from([0, 1e3, 1e7]))
def test_a_columns_units_do_not_matter(seed, model, power, origin):
    data = simulated(1000, seed)
    known = fit(data, model, "x * a + z")
    other = fit(data.assign(x=(data.x + origin) * 10.0**power), model, "x * a + z")
    assert_allclose(other.fitted_values, known.fitted_values, rtol=1e-5, atol=1e-6)
    assert_allclose(
        *(np.array(f.tidy().statistic)[[1, 4, 5, 6]] for f in (other, known)), atol=1e-5
    )
