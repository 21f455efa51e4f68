"""By simulation: check() finds each planted fault, and is rarely alarmed by a true model."""

import warnings

import composite
import numpy as np
import pytest
from helpers import simulated

import rglm

RUNS = 40


def problems(formula, family, change=lambda data, rng: {}, n=600):
    found = []
    for seed in range(RUNS):
        data = simulated(n, seed)
        with warnings.catch_warnings(action="ignore"):
            fit = rglm.glm(
                formula, data.assign(**change(data, np.random.default_rng(seed + RUNS))), family
            )
        found.append(fit.check().problems)
    return found


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("real", "gaussian"),
        ("count", "poisson"),
        ("binary", "binomial"),
        ("cbind(s, 10 - s)", "binomial"),
        ("positive", rglm.Gamma("log")),
        ("spread", rglm.NegativeBinomial()),
    ],
)
def test_a_true_model_seldom_raises_an_alarm(response, family):
    found = problems(
        f"{response} ~ x + z + a + g",
        family,
        lambda d, rng: {"s": rng.binomial(10, 1 / (1 + np.exp(-d.x)))},
    )
    assert sum(map(bool, found)) <= 3


@pytest.mark.parametrize(
    ("fault", "formula", "family", "change"),
    [
        ("separation", "y ~ x + a", "binomial", lambda d, rng: {"y": d.binary * (d.a != "hi")}),
        ("overdispersion", "spread ~ x + z + a", "poisson", lambda d, rng: {}),
        (
            "overdispersion",
            "cbind(s, 10 - s) ~ x",
            "binomial",
            lambda d, rng: {"s": rng.binomial(10, rng.beta(4, 4, 600))},
        ),
        (
            "excess zeros",
            "y ~ x",
            "poisson",
            lambda d, rng: {"y": rng.poisson(np.exp(1 + d.x / 3)) * (rng.random(600) > 0.2)},
        ),
        (
            "collinearity",
            "real ~ x + near + a",
            "gaussian",
            lambda d, rng: {"near": d.x + rng.normal(0, 0.1, 600)},
        ),
        (
            "influential rows",
            "real ~ x + z",
            "gaussian",
            lambda d, rng: {"x": d.x.mask(d.index == 9, 25)},
        ),
        ("link", "y ~ z", "poisson", lambda d, rng: {"y": rng.poisson(10 * d.z - 9)}),
    ],
)
def test_a_planted_fault_is_found(fault, formula, family, change):
    assert sum(fault in found for found in problems(formula, family, change)) >= 0.9 * RUNS


def test_the_report_gives_the_figure_and_the_call_to_try():
    text = str(rglm.glm("visits ~ chronic", rglm.datasets.load("NMES1988"), "poisson").check())
    assert "683 observed" in text and "glm_nb()" in text and "zeroinfl()" in text


def test_each_line_says_what_was_tested_and_against_which_limit():
    text = " ".join(str(rglm.glm("spread ~ x * z", simulated(300), "poisson").check()).split())
    for words in (
        "score test for extra variance has p",
        "main effects alone",
        "(limit 10)",
        "p < 0.005",
    ):
        assert words in text


def test_an_ordinal_fit_is_tested_for_proportional_odds():
    data = composite.drawn(3000)
    assert rglm.polr("rating ~ x + g", data).check().problems == []
    data.loc[(data.g == "c") & (data.rating == "good"), "rating"] = "fair"
    data.loc[data.index[data.g == "c"][:30], "rating"] = "good"
    fit = rglm.polr("rating ~ x + g", data)
    assert fit.check().problems == ["proportional odds"]
    assert fit.update(nominal="~ g").check().problems == []


def test_the_score_for_proportional_odds_is_near_the_likelihood_ratio():
    fit = rglm.polr("rating ~ x + g", composite.drawn(20_000))
    ratio = fit.deviance - fit.update(nominal="~ x + g").deviance
    text = " ".join(str(fit.check()).split())
    assert float(text.split("χ² = ")[1].split()[0]) == pytest.approx(ratio, abs=0.1)
    assert "on 6 df" in text
