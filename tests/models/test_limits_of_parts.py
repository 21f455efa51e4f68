"""A model of several parts whose likelihood is highest at a limit is the simpler model there."""

import numpy as np
import pytest
from composite import DATA, drawn
from numpy.testing import assert_allclose

from rglm import Poisson, SeparationWarning, betareg, glm, hurdle, polr, zeroinfl

pytestmark = pytest.mark.filterwarnings("error")


def at_limit(words, fitter, *args, **options):
    with pytest.warns(SeparationWarning, match=words):
        return fitter(*args, **options)


def shown(fit):
    return fit.tidy().set_index("term").estimate


def assert_same_predictions(fit, simpler):
    assert_allclose(fit.loglik(), simpler.loglik(), rtol=1e-10)
    own, known = (x.predict(DATA, type="response", se_fit=True) for x in (fit, simpler))
    assert_allclose(own, known, rtol=1e-4)


def test_with_no_overdispersion_theta_is_infinite_and_the_fit_is_poissons():
    fit = at_limit('theta is infinite.*dist="poisson"', hurdle, "tight ~ x", DATA, "negbin")
    assert fit.theta == np.inf and "Merge" not in str(fit.check())
    assert_same_predictions(fit, hurdle("tight ~ x", DATA))


def test_with_too_few_zeros_the_zero_part_vanishes():
    fit = at_limit(r"no excess zeros at all.*use glm\(\)", zeroinfl, "tight ~ x | 1", DATA)
    assert shown(fit)["zero_(Intercept)"] == -np.inf
    assert_same_predictions(fit, glm("tight ~ x", DATA, Poisson()))
    with pytest.warns(SeparationWarning, match="rest on infinite"):
        fit.predict(type="zero")


def test_a_level_with_only_zeros_leaves_the_fit_of_the_others():
    data = DATA.assign(count=DATA["count"].where(DATA.g != "c", 0))
    fit = at_limit("every count is zero where g is 'c'", hurdle, "count ~ x + g", data)
    others = hurdle("count ~ x + g", data[data.g != "c"]).coef()
    assert_allclose(fit.coef()[others.index], others, rtol=1e-5)
    assert shown(fit)["zero_gc"] == -np.inf and np.isnan(fit.coef()["count_gc"])


def test_a_level_with_only_the_top_class_leaves_the_fit_of_the_others():
    data = DATA.assign(rating=DATA.rating.where(DATA.g != "c", "top"))
    fit = at_limit("every response is 'top' where g is 'c'", polr, "rating ~ x + g", data)
    others = polr("rating ~ x + g", data[data.g != "c"])
    assert_allclose(fit.zeta, others.zeta, rtol=1e-5)
    assert shown(fit)["gc"] == np.inf


def test_fifty_classes_with_no_terms_have_the_observed_shares():
    y = np.random.default_rng(0).integers(50, size=600)
    below = np.bincount(y).cumsum()[:-1] / 600
    assert_allclose(polr("y ~ 1", {"y": y}).zeta, np.log(below / (1 - below)), atol=1e-7)


@pytest.mark.parametrize("precision", [0.5, 5e3, 1e9])
def test_a_precision_of_any_size_is_found(precision):
    data = drawn(2000)
    mean = 1 / (1 + np.exp(-0.2 * data.x))
    y = np.random.default_rng(0).beta(mean * precision, (1 - mean) * precision)
    fit = betareg("y ~ x", data.assign(y=y.clip(None, 1 - 1e-16)))
    assert fit.converged and fit.coef()["(phi)"] == pytest.approx(precision, rel=0.12)


@pytest.mark.parametrize("origin", [0, 200, -200])
def test_which_limit_theta_reaches_does_not_depend_on_a_columns_origin(origin):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y = rng.zipf(2, 600) * rng.poisson(np.exp(x / 2))  # a tail beyond any negative binomial's
    fit = at_limit("theta falls to zero", hurdle, "y ~ x | 1", {"y": y, "x": x + origin}, "negbin")
    assert fit.theta == 0
