"""Concurvity, the k-index, influence and cross-validation of additive models."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm.diagnostics import neighbours
from tests.additive import air, air_fit, curved, diagnosed, edges, fit_of

NAMES = ["curves", "gamma", "counts", "surface"]


@pytest.mark.parametrize("name", NAMES)
def test_concurvity_is_mgcvs(name):
    fit, expected = air_fit(name), diagnosed()[name]
    # "estimate" depends on the scaling of the basis, which is mgcv's but for thin-plate splines.
    alike = {"curves": [0, 2], "gamma": [0, 2], "counts": [0, 3], "surface": [0, 1]}[name]
    for measure, table in fit.concurvity(full=False).items():
        own = alike if measure == "estimate" else slice(None)
        assert_allclose(table.iloc[:, own], np.array(expected["pairs"][measure])[:, own], atol=2e-3)
    if name != "counts":  # where the other columns are dependent, mgcv's shares are larger
        table, values = fit.concurvity().to_numpy(), np.array(expected["concurvity"])
        assert_allclose(table[:2], values[:2], atol=2e-3)
        assert_allclose(table[2, alike], values[2, alike], atol=2e-3)


def test_concurvity_beside_random_effects_is_a_regression():
    fit = air_fit("counts")
    x = rglm.model_matrix(fit)
    is_own = x.columns.str.startswith("s(Wind):lateTRUE")
    values = x.loc[:, is_own] @ fit.coefficients[is_own]
    others = x.loc[:, ~is_own].to_numpy()
    within = others @ np.linalg.lstsq(others, values)[0]
    share = fit.concurvity().loc["observed", "s(Wind):lateTRUE"]
    assert share == pytest.approx(within @ within / (values @ values))


def test_k_check_is_mgcvs_without_ties():
    expected = diagnosed()["untied"]
    data = pd.DataFrame(expected["data"])
    table = rglm.gam("y ~ s(x, k = 4) + s(z, v, k = 8)", data).k_check().to_numpy()
    assert_allclose(table[:, :3], np.array(expected["k_check"])[:, :3], rtol=2e-3)
    assert_allclose(table[:, 3], np.array(expected["k_check"])[:, 3], atol=0.04)
    product = rglm.gam("y ~ te(x, z, k = 3)", data).k_check()
    assert_allclose(product, expected["product"], atol=0.05)


def test_k_check_ignores_the_order_of_tied_rows():
    formula = "log(Ozone) ~ s(Temp) + te(Wind, Day, k = 3) + (1 | Month)"
    table = rglm.gam(formula, air()).k_check()
    assert_allclose(rglm.gam(formula, air().sample(frac=1, random_state=0)).k_check(), table, 1e-4)
    assert table.iloc[-1, 2:].isna().all()


def test_ties_count_as_if_broken_at_random_and_the_variance_is_that_of_all_shuffles():
    x, values = np.array([[0.0, 0, 0, 1, 2, 2]]), np.array([0.3, -1, 2, 5, 0.1, -0.7])
    links, orders = neighbours.Links.of(x), list(map(list, permutations(range(6))))
    sorting = [i for i in orders if (np.diff(x[0, i]) >= 0).all()]
    assert links.semivariance(values) == pytest.approx(np.mean(np.diff(values[sorting]) ** 2) / 2)
    ratios = [links.semivariance(values[i]) / values.var(ddof=1) for i in orders]
    assert links.relative_variance(values) == pytest.approx(np.var(ratios))


def test_k_check_of_many_rows_agrees_with_shuffling(monkeypatch):
    fit = fit_of("gaussian", "s(x) + s(z) + (1 | g)", curved(600))
    shuffled = fit.k_check()
    monkeypatch.setattr(neighbours, "MAX_SHUFFLED", 100)
    assert_allclose(fit.k_check(), shuffled, atol=0.03)


@pytest.mark.parametrize("name", NAMES)
def test_leverages_and_cooks_distances_are_mgcvs(name):
    fit, expected = air_fit(name), diagnosed()[name]
    assert_allclose(fit.hatvalues(), expected["hat"], rtol=3e-3)
    assert_allclose(fit.cooks_distance(), expected["cooks"], rtol=5e-3, atol=1e-5)


def test_deletion_measures_are_those_of_refits_with_the_penalty_held():
    data = curved(60)
    fit = fit_of("gaussian", "f + s(x)", data, weights="w")
    root = np.sqrt(data.w.to_numpy())
    x, y = rglm.model_matrix(fit).to_numpy() * root[:, None], data.normal.to_numpy() * root
    inverse, beta = np.asarray(fit.vcov()) / fit.dispersion, fit.coefficients.to_numpy()
    for i in (0, 7, 31):
        rest, others = np.delete(x, i, 0), np.delete(y, i)
        without = np.linalg.inv(np.linalg.inv(inverse) - np.outer(x[i], x[i]))
        change = beta - without @ rest.T @ others
        df = len(rest) - np.trace(without @ rest.T @ rest)
        sigma = np.sqrt(np.sum((others - rest @ (beta - change)) ** 2) / df)
        hat, residual = x[i] @ inverse @ x[i], y[i] - x[i] @ beta
        assert_allclose(fit.dfbeta().iloc[i], change, atol=1e-8)
        assert_allclose(
            fit.dfbetas().iloc[i], change / sigma / inverse.diagonal() ** 0.5, atol=1e-7
        )
        assert fit.dffits()[i] == pytest.approx(x[i] @ change / sigma / np.sqrt(hat))
        assert fit.rstudent()[i] == pytest.approx(residual / sigma / np.sqrt(1 - hat))
        assert fit.rstandard()[i] == pytest.approx(residual / fit.sigma / np.sqrt(1 - hat))


def test_each_fold_chooses_its_own_smoothness():
    table = rglm.gam("Ozone ~ s(Wind, bs = 'ps')", air()).performance(cv=air().Day % 3)
    assert table.loc["RMSE", "estimate"] == pytest.approx(diagnosed()["cv_rmse"], rel=1e-4)


def test_performance_in_new_rows_and_new_groups():
    fit, new = fit_of("negbin", "s(x) + (1 | g)", curved()), curved(seed=1)
    error = np.sqrt(np.mean((new.spread - fit.predict(new, type="response")) ** 2))
    assert fit.performance(new).loc["RMSE", "estimate"] == pytest.approx(error)
    assert np.isfinite(fit.performance(cv=curved().g.cat.codes % 2)).all(axis=None)


def test_refusals_say_what_to_use():
    fit, plain = air_fit("curves"), rglm.lm("Ozone ~ Wind + Temp", air())
    for verb, own, words in [
        (rglm.vif, fit, "concurvity"),
        (rglm.bptest, air_fit("gamma"), "this family is Gamma"),
        (rglm.concurvity, plain, "vif"),
        (rglm.k_check, plain, "for a gam"),
    ]:
        with pytest.raises(rglm.GLMError, match=words):
            verb(own)


@pytest.mark.parametrize(("name", "terms"), [("own", None), ("wind", "~ Wind")])
def test_bptest_regresses_the_squared_residuals(name, terms):
    test = rglm.gam("Ozone ~ Solar.R + s(Temp) + (1 | day)", air(), weights="w").bptest(terms)
    assert [test.statistic, test.df] == pytest.approx(edges()["variance"][name], rel=1e-5)
