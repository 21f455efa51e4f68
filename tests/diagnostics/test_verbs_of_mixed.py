"""Influence, collinearity and performance of mixed models: right, or refused."""

import numpy as np
import pytest
from measured import MEASURES, measured
from mixed import FITTERS, grouped

import rglm
from rglm import GLMError, performance

pytestmark = pytest.mark.filterwarnings("ignore::rglm.errors.SingularWarning")
DATA = grouped()


@pytest.mark.parametrize("name", MEASURES["hat"])
def test_leverages_are_lme4s(name):
    np.testing.assert_allclose(measured(name).hatvalues(), MEASURES["hat"][name], atol=2e-5)


def test_standardised_residuals_divide_by_their_exact_standard_deviations():
    data = DATA.assign(w=DATA.w - 1.0, x=DATA.x.mask(DATA.index < 3))
    fit = rglm.lmer("normal ~ x + (1 | top/g)", data, weights="w")
    used = data[(data.w > 0) & data.x.notna()]
    inner, outer, noise = fit.var_corr()["vcov"]
    g, top = (np.equal.outer(*[used[x].to_numpy()] * 2) for x in ("g", "top"))
    own, x = noise / used.w.to_numpy(), np.c_[np.ones(len(used)), used.x]
    inverse = np.linalg.inv(inner * g + outer * top + np.diag(own))
    projection = inverse - inverse @ x @ np.linalg.solve(x.T @ inverse @ x, x.T @ inverse)
    expected = projection @ used.normal / np.sqrt(projection.diagonal())
    np.testing.assert_allclose(fit.rstandard()[used.index], expected, atol=1e-6)


@pytest.mark.parametrize("name", MEASURES["vif"])
def test_inflation_is_from_the_covariance_of_the_fixed_effects(name):
    found = rglm.vif(measured(name))
    np.testing.assert_allclose(found, MEASURES["vif"][name], rtol=1e-3)


@pytest.mark.parametrize(
    "verb",
    [
        *("hatvalues", "rstandard", "cooks_distance", "rstudent", "dffits", "dfbeta", "dfbetas"),
        *("dispersion_test", "bptest"),
    ],
)
def test_a_verb_for_independent_rows_refuses_and_says_what_to_use(verb):
    for name in ["poisson", "ordinal"] + ["slopes"] * (verb not in ("hatvalues", "rstandard")):
        with pytest.raises(GLMError, match=rf"{verb} .* share random effects.*check\(fit\)"):
            getattr(rglm, verb)(measured(name))


def rmse(table):
    return table.loc["RMSE", "estimate"]


@pytest.mark.parametrize("kind", ["lmer", "negbin", "zeroinfl"])
@pytest.mark.parametrize(("cv", "words"), [("w", "of known groups"), ("top", "Each row has a new")])
def test_a_fold_is_predicted_without_its_own_random_effects(kind, cv, words):
    fit, errors = FITTERS[kind]("x + (1 | g)", DATA), []
    for _, test in DATA.groupby(cv):
        own = FITTERS[kind]("x + (1 | g)", DATA.drop(test.index))
        errors += list(test[fit.response] - own.predict(test, "response", allow_new_levels=True))
    table = performance(fit, cv=cv)
    assert rmse(table) == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-3)
    assert words in str(table)


def test_folds_of_trials_and_of_nested_factors_are_refitted():
    assert "of known groups" in str(performance(measured("trials"), cv=3))
    fit = rglm.lmer("normal ~ x + (1 | top/g)", DATA)
    assert rmse(performance(fit)) < rmse(performance(fit, cv=4)) < rmse(performance(fit, cv="g"))


def test_new_rows_have_the_effects_of_known_levels_and_none_of_new_ones():
    fit = rglm.lmer("normal ~ x + (1 | g)", DATA)
    new = DATA.assign(g=DATA.g.mask(DATA.index < 40, "other"))
    intercept, slope = fit.fixef()
    effects = new.g.map(fit.ranef()["g"]["(Intercept)"]).fillna(0)
    errors = new.normal - intercept - slope * new.x - effects
    table = performance(fit, new)
    assert rmse(table) == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert "40 of the rows have a new level" in str(table)
    assert "fitted to these same rows" in str(performance(fit))
