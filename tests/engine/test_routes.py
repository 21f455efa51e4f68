"""A fit records what it did, and a healthy one needs no fallback."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import simulated

import rglm
from rglm import Binomial, Gamma, Gaussian, Poisson, glm

LARGE = 120_000
R_START, SCORING, NEWTON = "start at the responses", "Fisher scoring", "damped Newton"
SEARCH = "search for separation"


def route(*arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return glm(*arguments, **options).route


@pytest.mark.parametrize(
    ("formula", "family", "expected"),
    [
        ("real ~ x + a", Gaussian(), (R_START, SCORING)),
        ("binary ~ x + a", Binomial("probit"), (R_START, SCORING)),
        ("kind ~ x", rglm.Multinomial(), (R_START, SCORING)),
        ("count ~ x", Gaussian("log"), ("start at the mean", SCORING)),
        ("count ~ x + I(2 * x)", Poisson(), ("aliased columns dropped", R_START, SCORING)),
        ("count ~ I(x + 1e7)", Poisson(), ("centring", R_START, SCORING)),
        ("count ~ 0 + x + I(x + z / 1e6)", Poisson(), ("QR whitening", R_START, SCORING)),
        ("I(binary * (a != 'hi')) ~ a", Binomial(), (R_START, SCORING, SEARCH)),
        ("spread ~ x", rglm.NegativeBinomial(), (R_START, SCORING, "alternation with theta")),
    ],
)
def test_the_route_on_small_data(formula, family, expected):
    assert route(formula, simulated(300), family) == expected


@pytest.mark.parametrize(
    ("formula", "family", "expected"),
    [
        ("binary ~ x + a", Binomial(), ("warm start", SCORING)),
        ("I(binary * (a != 'hi')) ~ x + a", Binomial(), ("warm start", SEARCH, SCORING)),
        ("spread ~ x", rglm.NegativeBinomial(), ("warm start", "alternation with theta", SCORING)),
    ],
)
def test_the_route_on_large_data(formula, family, expected):
    assert route(formula, simulated(LARGE), family) == expected


def test_a_given_start_is_recorded_only_if_it_is_valid():
    data = simulated(100)
    assert route("positive ~ x", data, Gamma("identity"), start=[1, 0])[0] == "given start"
    assert route("positive ~ x", data, Gamma("identity"), start=[-1, 0])[0] == R_START


def test_a_hopeless_start_is_given_up_for_the_mean():
    found = route("binary ~ x", simulated(100), Binomial(), start=[500, 0])
    assert found == ("given start", SCORING, "restart at the mean", NEWTON)


def test_a_maximum_on_the_boundary_ends_at_the_barrier():
    data = {"x": np.arange(8), "y": [0, 0, 1, 0, 1, 1, 1, 1]}
    assert route("y ~ x", data, Binomial("identity"))[-2:] == (SCORING, "barrier")


def test_uneven_weights_are_whitened_after_the_first_fit():
    found = route("real ~ x + z", simulated(50), weights=[1e-3] * 48 + [1e7, 1e7])
    assert "weighted QR whitening" in found[found.index(SCORING) :]


def test_no_fallback_is_tried_past_the_users_limit():
    assert route("positive ~ x", simulated(100), Gamma("log"), maxit=2) == (R_START, SCORING)


@pytest.mark.parametrize("name", ["log", "logit"])
def test_a_links_name_decides_nothing(name):
    probit = type(Binomial("probit").link)()
    probit.name = name
    data = simulated(300)
    with pytest.warns(rglm.SeparationWarning):
        # So loose a fit stops while the separated rows move by less than 0.1 a step.
        fit = glm("I(binary * (a != 'hi')) ~ a", data, Binomial(probit), epsilon=1e-40)
    assert fit.infinite == ["ahi"]


@pytest.mark.parametrize("family", [Gamma("log"), rglm.Quasi("log", "mu^2")], ids=repr)
@pytest.mark.parametrize("seed", range(8))
def test_small_levels_of_skewed_amounts_reach_their_means(family, seed):
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, 1.3, 400)
    g = rng.choice(400, 20_000, p=shares / shares.sum())
    data = pd.DataFrame({"g": g, "y": rng.gamma(0.3, rng.lognormal(0, 0.7, 400)[g])})
    fit = glm("y ~ factor(g)", data, family)
    assert fit.iter < 60
    np.testing.assert_allclose(fit.fitted(), data.groupby("g").y.transform("mean"), rtol=2e-3)
