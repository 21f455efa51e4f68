"""On large data, profile ends come from shared passes, and are still roots of the deviance."""

from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rglm
from rglm import Binomial, Poisson, SeparationWarning, glm
from rglm.design.design import Design
from rglm.models import profile

CRITICAL = stats.norm.ppf(0.975)


def policies(seed=0, rows=8000, levels=5):
    rng = np.random.default_rng(seed)
    g, h, x = rng.integers(0, levels, rows), rng.integers(0, 12, rows), rng.normal(size=rows)
    exposure = rng.uniform(0.5, 1.5, rows)
    mean = np.exp(0.3 * x + 0.2 * np.sin(g) + 0.02 * h)
    columns = {"x": x, "z": x + rng.exponential(size=rows), "exposure": exposure}
    columns |= {"count": rng.poisson(mean * exposure), "cost": rng.gamma(2, mean)}
    return pd.DataFrame(columns).assign(g=pd.Categorical(g), h=pd.Categorical(h))


def counted(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def by_search(fit):
    with mock.patch.object(profile, "SERIES_ROWS", np.inf):
        return fit.confint()


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("count", Poisson()),
        ("count", rglm.QuasiPoisson()),
        ("count", rglm.NegativeBinomial(3)),
        ("count", rglm.Tweedie(1.5)),
        ("I(count > 1)", Binomial()),
        ("I(count > 1)", Binomial("cloglog")),
        ("cost", rglm.Gamma("log")),
        ("cost", rglm.Gaussian("log")),
    ],
    ids=repr,
)
@pytest.mark.parametrize("others", ["x", "g * x + h"])
def test_ends_from_a_series_are_roots(response, family, others):
    data = policies().assign(w=np.arange(8000) % 4)
    fit = glm(f"{response} ~ z + {others}", data, family, weights="w", epsilon=1e-13)
    with counted(profile.Profile, "_distance") as search:
        ends = fit.confint(["z", "x", "(Intercept)"]).loc["z"]
    assert not search.called
    for end in ends:
        held = fit.update(". ~ . - z", offset=end * data.z)
        root = np.sqrt((held.deviance - fit.deviance) / fit.dispersion)
        assert_allclose(root, CRITICAL, rtol=0, atol=1e-6)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_rates_from_one_event_to_thousands_have_their_exact_ends(level):
    """With E events, the deviance rises by 2E(exp δ − 1 − δ) when the log rate moves by δ."""
    events = np.array([1, 3, 10, 30, 60, 100, 200, 400, 1000, 5000])
    y = np.concatenate([np.bincount(np.arange(count) % 600, minlength=600) for count in events])
    fit = glm("y ~ 0 + factor(g)", {"y": y, "g": np.arange(6000) // 600}, Poisson())

    def excess(move, count):
        return 2 * count * (np.expm1(move) - move) - stats.chi2.ppf(level, 1)

    for count, ends in zip(events, fit.confint(level=level).to_numpy()):
        moves = [optimize.brentq(excess, 0, side, args=(count,)) for side in (-20, 20)]
        assert_allclose(ends, np.log(count / 600) + moves, rtol=0, atol=1e-6 / np.sqrt(count))


def test_a_row_with_no_weight_at_the_estimate_can_still_end_an_interval():
    data = policies()
    data["z"] = np.random.default_rng(1).normal(size=len(data))
    slope = glm("count ~ x + z", data[1:], Poisson()).coef()["z"]
    data.loc[0, ["z", "count"]] = 3000, 0
    data["shift"] = np.where(data.index == 0, -45 - 3000 * slope, 0)
    fit = glm("count ~ x + z + offset(shift)", data, Poisson())
    assert fit.confint().loc["z"].iloc[1] < fit.confint(method="wald").loc["z"].iloc[1] - 1e-3
    assert_allclose(fit.confint(), by_search(fit), rtol=0, atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("levels", [5, 20])
def test_the_passes_for_ratios_do_not_grow_with_the_coefficients(levels, seed):
    fit = glm("count ~ g + h + offset(log(exposure))", policies(seed, levels=levels), Poisson())
    with counted(Design, "total") as passes:
        fit.ratios()
    assert passes.call_count <= 6


def test_more_coefficients_than_share_a_pass(monkeypatch):
    fit = glm("count ~ x + g + h + I(2 * x)", policies(), Poisson())
    monkeypatch.setattr(profile, "SERIES_BATCH", 5)
    assert_allclose(fit.confint(), by_search(fit), rtol=0, atol=2e-8)


@pytest.mark.parametrize(("empty", "most_searches"), [(3, 1), (0, 34)])
def test_a_level_with_no_events(empty, most_searches):
    data = policies()
    data.loc[data.g == empty, "count"] = 0
    with pytest.warns(SeparationWarning):
        fit = glm("count ~ x + g + h", data, Poisson())
    with counted(profile.Profile, "_distance") as search:
        ends = fit.confint()
    assert search.call_count <= most_searches
    assert_allclose(ends, by_search(fit), rtol=0, atol=1e-7)


def test_dask_shares_its_passes_too():
    data, formula = policies(), "count ~ x + g + h"
    lazy = dd.from_pandas(data.assign(row=data.index), 4)
    fit = glm(formula, lazy[lazy.row >= 2000], Poisson())  # which leaves a partition empty
    with counted(Design, "total") as passes:
        ends = fit.confint()
    assert passes.call_count <= 6
    assert_allclose(ends, by_search(glm(formula, data[2000:], Poisson())), rtol=0, atol=2e-8)


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("count ~ x + z + exposure | h", Poisson(), {}),
        ("I(count > 1) ~ x + z", Binomial(), {"method": "firth"}),
        ("I(count > 1) ~ g", Binomial("log"), {}),
    ],
)
def test_other_likelihoods_are_searched(formula, family, options):
    fit = glm(formula, policies(), family, **options)
    assert_allclose(fit.confint(), by_search(fit), rtol=0, atol=0)
