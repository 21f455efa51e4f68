"""Infinite estimates are named exactly, as a linear program per coefficient decides them.

Estimates written out in full are R 4.5's.
"""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

import rglm
from rglm import Binomial, Poisson, SeparationWarning, glm
from rglm.engine import separation


def by_linear_program(fit, y):
    """The coefficients that are non-zero in some direction along which no row loses."""
    kept = np.atleast_2d(fit.coefficients.notna())[0]
    x = fit.model_matrix().to_numpy()[:, kept]
    if isinstance(fit.family, rglm.Multinomial):
        eye = np.eye(len(np.unique(y)))[:, 1:]
        rows = [
            np.kron(eye[own] - other, row)
            for own, row in zip(np.unique(y, return_inverse=True)[1], x)
            for other in eye
        ]
    else:
        up = y > 0
        rows = np.vstack([x[up], -x[~up] if isinstance(fit.family, Binomial) else -x])
    rows = np.array(rows)

    def moves(unit):
        return optimize.linprog(unit, -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun < -1e-7

    names = fit.vcov().dropna(how="all").index
    return [name for name, unit in zip(names, np.eye(len(names))) if moves(unit) or moves(-unit)]


FAMILIES = [
    Binomial(),
    Binomial("probit"),
    Binomial("cloglog"),
    Poisson(),
    rglm.NegativeBinomial(2),
    rglm.Multinomial(),
]


@settings(max_examples=120)
@given(
    st.integers(0, 10**6),
    st.integers(8, 40),
    st.sampled_from(FAMILIES),
    st.sampled_from(["x", "x + z", "a + x", "a * b", "a * x", "0 + a + z", "x + z + a + b"]),
)
def test_infinite_estimates_are_exactly_those_of_a_linear_program(seed, n, family, terms):
    rng = np.random.default_rng(seed)
    x = rng.integers(-3, 4, n) if seed % 2 else rng.normal(size=n)
    data = pd.DataFrame(
        {"x": x, "z": rng.normal(size=n), "a": np.resize(list("pqr"), n), "b": rng.random(n) < 0.5}
    )
    latent = rng.choice([1, 3]) * x + 2 * (data.a == "q").to_numpy() + rng.logistic(size=n)
    y = 1 * (latent > 1) + (0 if isinstance(family, Binomial) else latent > 3)
    y[:2] = y[:2] if len(set(y)) > 1 else [0, 1]
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = glm(f"y ~ {terms}", data.assign(y=y), family)
    assert fit.infinite == by_linear_program(fit, y)
    assert [w.category for w in caught] == [SeparationWarning] * bool(fit.infinite)


@pytest.mark.parametrize("n", [300, 250_000])
@pytest.mark.parametrize(
    ("formula", "family", "infinite"),
    [
        ("I(binary * (g != 'g03')) ~ x + g", Binomial(), ["gg03"]),
        ("I(count * (a != 'lo')) ~ x + a", Poisson(), ["(Intercept)", "amid", "ahi"]),
        ("I(x + z > 2) ~ x + z", Binomial(), ["(Intercept)", "x", "z"]),
        ("ifelse(a == 'hi' & kind == 'C', 'B', kind) ~ x + a", rglm.Multinomial(), ["C:ahi"]),
        ("I(spread * (a != 'hi')) ~ x + a", rglm.NegativeBinomial(), ["ahi"]),
    ],
)
def test_separation_is_named_on_both_paths(formula, family, infinite, n):
    with pytest.warns(SeparationWarning, match="firth"):
        fit = glm(formula, simulated(n), family)
    assert fit.infinite == infinite
    assert not fit.converged
    assert "Separation" in str(fit.summary())


@pytest.mark.parametrize("n", [300, 250_000])
def test_finite_estimates_of_a_separated_fit_are_those_without_its_separated_rows(n):
    data = simulated(n).assign(y=lambda d: d.binary * (d.a != "mid"))
    with pytest.warns(SeparationWarning):
        fit = glm("y ~ x + a", data, Binomial())
    rest = glm("y ~ x + a", data, Binomial(), subset="a != 'mid'")
    assert_allclose(
        fit.summary().coefficients.drop("amid").iloc[:, :2],
        rest.summary().coefficients.iloc[:, :2],
        rtol=1e-4,
    )
    assert_allclose(fit.deviance, rest.deviance, rtol=1e-7)


@pytest.mark.parametrize("n", [20, 250_000])
@pytest.mark.parametrize("gap", [1e-2, 1e-7])
def test_the_slightest_overlap_is_told_from_the_slightest_gap(n, gap):
    x = np.r_[np.linspace(1, 4, n // 2), np.linspace(6, 9, n // 2), 5, 5 + gap]
    with pytest.warns(SeparationWarning):
        assert glm("y ~ x", {"x": x, "y": x > 5}, Binomial()).infinite == ["(Intercept)", "x"]
    overlapping = glm("y ~ x", {"x": x, "y": np.r_[x[:-2] > 5, True, False]}, Binomial())
    assert overlapping.converged and not overlapping.infinite


@pytest.mark.parametrize("copies", [1, 30_000])
def test_firth_adds_half_to_each_cell_of_a_saturated_model(copies):
    data = pd.DataFrame(
        {"y": [0, 1, 0, 0, 1, 0, 1, 1, 1, 1] * copies, "b": ([0] * 7 + [1] * 3) * copies}
    )
    odds = (np.array([3, 3]) * copies + 0.5) / (np.array([4, 0]) * copies + 0.5)
    assert_allclose(
        glm("y ~ 0 + factor(b)", data, Binomial(), method="firth").coefficients,
        np.log(odds),
        rtol=1e-4,
    )
    rates = (np.array([4, 0]) * copies + 0.5) / (np.array([7, 3]) * copies)
    assert_allclose(
        glm("1 - y ~ 0 + factor(b)", data, Poisson(), method="firth").coefficients,
        np.log(rates),
        rtol=1e-4,
    )


@pytest.mark.parametrize("n", [9, 150_000])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("responses", [[0, 0, 0], [-1, 0, -0.5], [-1, 1, 0], [-2, 1, 0.5]])
@pytest.mark.parametrize(("level", "infinite"), [("c", ["gc"]), ("a", ["(Intercept)", "gb", "gc"])])
def test_a_gaussian_mean_that_falls_to_zero_is_infinite(n, unit, responses, level, infinite):
    data = pd.DataFrame({"g": np.repeat(list("abc"), n // 3), "y": np.resize([1.0, 2, 6], n)})
    data.loc[data.g == level, "y"] = np.tile(responses, n // 9 + 1)[: n // 3]
    data.loc[data.g == level, "y"] -= max(data.y[data.g == level].mean(), 0)
    with pytest.warns(SeparationWarning):
        fit = glm("I(y * unit) ~ g", data, rglm.Gaussian("log"))
    means = data.groupby("g").y.transform("mean").clip(lower=0)
    assert fit.infinite == infinite
    assert_allclose(fit.deviance, unit**2 * ((data.y - means) ** 2).sum(), rtol=1e-6)


def test_a_small_gaussian_mean_is_not_taken_for_zero():
    data = {"g": list("aaabbb"), "y": [1, 2, 3, 1e-5, 2e-5, 3e-5]}
    assert_allclose(glm("y ~ g", data, rglm.Gaussian("log")).coef(), np.log([2, 1e-5]), rtol=1e-3)


def test_other_links_that_limit_a_gaussian_mean():
    data = {"g": list("aaabbb"), "y": [0.1, 0.2, 0.3, 1, 0.9, 2]}
    with pytest.warns(SeparationWarning):
        assert glm("y ~ g", data, rglm.Quasi("logit")).infinite == ["gb"]
    with pytest.warns(rglm.ConvergenceWarning):
        assert not glm("I(y * (g == 'a')) ~ g", data, rglm.Gaussian("inverse")).converged


def test_partial_separation_is_reported():
    """A group in which every row is a success draws a separation warning."""
    # Beyond R, which says nothing here. The deviance is R's.
    df = pd.DataFrame(
        {
            "y": [0, 1, 0, 0, 1, 0, 1, 1, 1, 1],
            "ward": ["a", "a", "a", "a", "a", "a", "a", "b", "b", "b"],
        }
    )
    with pytest.warns(rglm.SeparationWarning):
        fit = rglm.glm("y ~ ward", data=df, family=rglm.Binomial())
    assert_allclose(fit.deviance, 9.560713518, rtol=1e-5)


def many_levels(family, seed, reference_events, levels=400):
    """Most levels show only one outcome. The reference level has two rows."""
    rng = np.random.default_rng(seed)
    g = np.r_[0, 0, rng.integers(1, levels, 3 * levels)]
    y = rng.poisson(0.3, len(g)) if isinstance(family, Poisson) else rng.random(len(g)) < 0.3
    y[:2] = reference_events
    return pd.DataFrame({"y": 1 * y, "x": rng.normal(size=len(g)), "g": pd.Categorical(g)})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("reference_events", [(0, 1), (0, 0), (1, 1)])
@pytest.mark.parametrize("family", FAMILIES[:4], ids=repr)
def test_many_separated_levels_need_no_search(family, reference_events, seed):
    data = many_levels(family, seed, reference_events)
    search = mock.patch.object(separation, "_widest_margin", side_effect=AssertionError)
    with search, pytest.warns(SeparationWarning, match="there are no events where g is"):
        fit = glm("y ~ x + g", data, family)
    means = data.groupby("g", observed=True).y.mean().to_numpy()
    sides = 1 * ((means == 1) & isinstance(family, Binomial)) - (means == 0)
    # A level with both outcomes is infinitely far from a reference level that has one.
    expected = np.r_[sides[0], 0, np.where(sides[1:] == 0, -sides[0], sides[1:])]
    estimates = fit.tidy().estimate.to_numpy()
    assert (np.sign(estimates) * np.isinf(estimates)).tolist() == expected.tolist()


@pytest.mark.parametrize("step", [np.nan, np.inf, 0.0, 1.0, -1e12])
def test_a_poor_first_guess_changes_no_infinite_estimate(step):
    data, guess = many_levels(Binomial(), 0, (0, 0)), separation.first_guess

    def poor(design, family, iterate):
        return guess(design, family, iterate._replace(step=np.full(len(iterate.step), step)))

    with pytest.warns(SeparationWarning) as expected:
        glm("y ~ x + g", data, Binomial())
    with mock.patch.object(separation, "first_guess", poor), pytest.warns() as found:
        glm("y ~ x + g", data, Binomial())
    assert [str(x.message) for x in found] == [str(x.message) for x in expected]
