"""A mixed model's ICC and R², in `glance` and side by side."""

import dask.dataframe as dd
import maketables
import numpy as np
import pytest
from measured import MEASURES, measured
from mixed import FITTERS, grouped
from scipy import special

import rglm

pytestmark = pytest.mark.filterwarnings("ignore::rglm.errors.SingularWarning")
DATA = grouped().drop(columns="h")


def shares(fit):
    return fit.glance().loc[0, "icc":"r_squared_conditional"].to_numpy(float)


@pytest.mark.parametrize("name", MEASURES["shares"])
def test_the_shares_are_those_of_the_package_performance(name):
    np.testing.assert_allclose(shares(measured(name)), MEASURES["shares"][name], atol=3e-4)


def test_uncorrelated_slopes_count():
    fit = rglm.lmer("normal ~ x + (x || g)", DATA)
    intercept, slope, noise = fit.var_corr()["vcov"]
    between, fixed = intercept + slope * np.mean(DATA.x**2), fit.fixef()["x"] ** 2 * DATA.x.var()
    total = between + fixed + noise
    expected = between / (between + noise), fixed / total, 1 - noise / total
    np.testing.assert_allclose(shares(fit), expected)


def test_a_beta_variance_is_on_the_scale_of_the_logit():
    fit = rglm.betareg("share ~ x + (1 | g)", DATA)
    intercept, slope, precision = fit.fixef()
    mean, between = special.expit(intercept + slope * DATA.x.mean()), fit.var_corr()["vcov"].iloc[0]
    noise = 1 / ((1 + precision) * mean * (1 - mean))
    assert shares(fit)[0] == pytest.approx(between / (between + noise))


def test_the_unit_of_an_exposure_changes_nothing():
    fits = [FITTERS["poisson"](f"x + offset(log({k} * w)) + (1 | g)", DATA) for k in (1, 365)]
    np.testing.assert_allclose(*map(shares, fits), atol=1e-4)


@pytest.mark.parametrize("kind", ["logit", "poisson", "polr", "betareg"])
def test_frequencies_count_as_repeated_rows(kind):
    weighted = FITTERS[kind]("x + (x | g)", DATA, weights="w")
    repeated = FITTERS[kind]("x + (x | g)", DATA.loc[DATA.index.repeat(DATA.w)])
    np.testing.assert_allclose(shares(weighted), shares(repeated), atol=1e-4)


def test_the_coding_of_the_intercept_changes_nothing():
    fits = [FITTERS["poisson"](f"{k} + f + (1 | g)", DATA) for k in (0, 1)]
    np.testing.assert_allclose(*map(shares, fits), atol=1e-5)


def test_trials_may_be_given_as_weights():
    formula = "incidence / size ~ factor(period) + (1 | herd)"
    fit = rglm.glmer(formula, rglm.datasets.load("cbpp"), "binomial", weights="size")
    np.testing.assert_allclose(shares(fit), MEASURES["shares"]["trials"], atol=3e-4)


@pytest.mark.parametrize("kind", FITTERS)
def test_a_saved_fit_keeps_its_shares_or_their_absence(kind, tmp_path):
    fit = FITTERS[kind]("x + (1 | g)", DATA)
    fit.save(tmp_path / "fit.json")
    np.testing.assert_array_equal(shares(rglm.load(tmp_path / "fit.json")), shares(fit))
    is_undefined = kind in ("gamma_inverse", "gaussian_log", "zeroinfl", "hurdle")
    assert np.isnan(shares(fit)).tolist() == [is_undefined] * 3


@pytest.mark.parametrize("kind", ["lmer", "poisson"])
def test_dask_gives_the_same_shares(kind):
    fits = [FITTERS[kind]("x + (x | g)", x) for x in (DATA, dd.from_pandas(DATA, 2))]
    np.testing.assert_allclose(*map(shares, fits), atol=1e-5)


def test_maketables_shows_the_random_part_as_statistics():
    plain = rglm.lm("Reaction ~ Days", rglm.datasets.load("sleepstudy"))
    rows = maketables.ETable([measured("slopes"), plain]).df.loc["stats"]
    expected = {"SD (Subject: Days)": "5.922", "Groups (Subject)": "18", "ICC": "0.722"}
    for name, cell in (expected | {"Cor (Subject: Intercept, Days)": "0.066"}).items():
        assert rows.loc[name].tolist() == [cell, "-"]
