"""The start from a sample, judged by the passes over all rows that the fit still needs."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import Gamma, NegativeBinomial, Poisson, glm, glm_nb
from rglm.design.block import Block
from rglm.design.design import Design

LEVELS = {"a": 6, "b": 11, "c": 14, "d": 22, "e": 2}
CLAIMS = "y ~ x + a + b + c + d + e + offset(log(exposure))"


def claims(rows, seed, mean=0.13):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=rows), "exposure": rng.uniform(0.05, 1, rows)})
    rate = data.exposure * np.exp(0.3 * data.x)
    for name, count in LEVELS.items():
        shares = np.arange(2, count + 2) ** -0.5
        codes = rng.choice(count, rows, p=shares / shares.sum())
        data[name] = pd.Categorical(codes)
        rate *= np.exp(rng.normal(0, 0.3, count))[codes]
    return data.assign(y=rng.poisson(mean * rate / rate.mean()))


@pytest.fixture
def passes(monkeypatch):
    """The number of rows in each pass so far."""
    sizes, total = [], Design.total

    def counted(design, *arguments):
        sizes.append(design.count)
        return total(design, *arguments)

    monkeypatch.setattr(Design, "total", counted)
    return sizes


@pytest.mark.parametrize("rows", [150_000, 300_000, 700_000])
def test_claims_take_three_passes_as_a_rule(rows, passes):
    counts = []
    for seed in range(12):
        passes.clear()
        assert glm(CLAIMS, claims(rows, seed), Poisson()).route == ("warm start", "Fisher scoring")
        counts.append(passes.count(rows))
    assert max(counts) <= 4 and counts.count(4) <= 1


@pytest.mark.parametrize("mean", [0.005, 0.13, 2])
def test_a_warm_start_ends_where_a_cold_one_does(mean):
    data = claims(150_000, 0, mean)
    warm = glm(CLAIMS, data, Poisson())
    cold = glm(CLAIMS, data, Poisson(), start=np.zeros(len(warm.coefficients)), epsilon=1e-12)
    errors = np.sqrt(np.diag(cold.vcov()))
    assert_allclose((warm.coefficients - cold.coefficients) / errors, 0, atol=1e-4)
    assert_allclose(np.sqrt(np.diag(warm.vcov())), errors, rtol=2e-3)


def test_a_sample_keeps_every_event_of_a_level_that_has_few():
    data = claims(150_000, 0)
    data.loc[(data.a == 5) & (np.arange(len(data)) % 40 > 0), "y"] = 0
    sample = glm(CLAIMS, data, Poisson()).design.sample(2000).source
    assert set(np.flatnonzero((data.a == 5) & (data.y > 0))) <= set(sample.used)
    assert sample.count < 1.1 * len(data) / 8


def test_least_squares_needs_one_small_sample_and_one_pass(passes):
    data = claims(150_000, 0)
    glm("y ~ x + a + b", data)
    assert passes.count(len(data)) == 1
    assert len(set(passes)) == 2  # and on one sample


@pytest.mark.parametrize("family", ["gaussian", Gamma("log")])
def test_unit_working_weights_need_one_cross_product(family):
    data = claims(5000, 0)
    with mock.patch.object(Block, "cross", autospec=True, side_effect=Block.cross) as cross:
        fit = glm("I(y + 1) ~ x + a", data, family, weights="exposure")
    assert cross.call_count == 1
    x = np.asarray(fit.model_matrix())
    assert_allclose(fit.vcov(), fit.dispersion * np.linalg.inv(x.T * data.exposure.values @ x))


@pytest.mark.parametrize("rows", [5000, 30_000])
def test_theta_is_approached_on_one_cross_product(rows):
    data = claims(rows, 0, mean=2)
    data["y"] = np.random.default_rng(0).negative_binomial(2, 2 / (2.5 + data.y))
    with mock.patch.object(
        Design, "assemble", autospec=True, side_effect=Design.assemble
    ) as formed:
        fit = glm_nb(CLAIMS, data)
    assert sum(call.args[0].count == rows for call in formed.call_args_list) <= 9
    exact = glm(CLAIMS, data, NegativeBinomial(fit.theta), epsilon=1e-16)
    assert_allclose(fit.coefficients, exact.coefficients, atol=1e-8)


@pytest.mark.parametrize("intercept", [-0.7, 0.7])
def test_a_sample_has_both_outcomes_in_each_of_many_small_levels(intercept):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=120_000), "g": rng.integers(700, size=120_000)})
    data["y"] = 1 * (rng.logistic(size=len(data)) < intercept + data.x)
    fit = glm("y ~ x + factor(g)", data, "binomial")
    sampled = data.iloc[fit.design.sample(2000).source.used]
    assert len(sampled) <= 3 * len(data) / 8
    assert sampled.groupby("g").y.nunique().tolist() == [2] * 700
    assert fit.route == ("warm start", "Fisher scoring")
