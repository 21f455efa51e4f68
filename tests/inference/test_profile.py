"""The ends of a profile interval are roots of the refitted deviance, or infinite.

Estimates written out in full are R 4.5's.
"""

import numpy as np
import pandas as pd
import pytest
from fits import DATA
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rglm
from rglm import Binomial, SeparationWarning, glm


def test_profile_ends_are_roots():
    data = DATA.dropna()[:40]
    fit = glm("positive ~ x + z", data, rglm.Gamma("log"), epsilon=1e-13)
    for end in fit.confint("x", level=0.9).iloc[0]:
        held = fit.update(". ~ z", offset=end * data.x)
        assert_allclose(
            (held.deviance - fit.deviance) / fit.dispersion, stats.chi2.ppf(0.9, 1), rtol=1e-5
        )


def test_a_profile_interval_has_an_infinite_end_and_a_root():
    data = pd.DataFrame({"y": [0, 1, 0, 0, 1, 0, 1, 1, 1, 1], "b": [0] * 7 + [1] * 3})
    with pytest.warns(SeparationWarning):
        fit = glm("y ~ b", data, Binomial())
    low, high = fit.confint().loc["b"]
    held = glm("y ~ 1", data, Binomial(), offset=low * data.b)
    assert high == np.inf
    assert_allclose(held.deviance - fit.deviance, 3.841459, rtol=1e-5)


def test_profile_intervals_under_complete_separation():
    data = pd.DataFrame({"x": np.arange(-4.5, 5), "y": [0] * 5 + [1] * 5})
    with pytest.warns(SeparationWarning):
        ends = glm("y ~ x", data, Binomial()).confint()
    assert ends.loc["(Intercept)"].tolist() == [-np.inf, np.inf]
    assert ends.loc["x", "97.5 %"] == np.inf
    assert_allclose(
        glm("y ~ 1", data, Binomial(), offset=ends.iloc[1, 0] * data.x).deviance,
        3.841459,
        rtol=1e-5,
    )


def test_confint_profiles_the_likelihood():
    """Default intervals are R's profile intervals, which are not symmetric about the estimate."""
    df = pd.DataFrame({"dead": [6, 14, 21, 33], "alive": [34, 26, 19, 7], "dose": [0, 1, 2, 3]})
    fit = rglm.glm("cbind(dead, alive) ~ dose", data=df, family=rglm.Binomial())
    assert_allclose(fit.confint().loc["dose"], [0.7007219868, 1.416665762], rtol=1e-4)


@pytest.mark.parametrize(
    ("link", "x", "failures"),
    [
        ("cauchit", [0, 1, 1, 7, 8], 3),  # its estimates are near 1e9
        ("cauchit", [-3, 0, 4, 10], 3),
        ("probit", [-3, -1, -1, 2, 3, 5, 7, 9, 9, 11], 2),  # its first refit begins far in a tail
    ],
)
def test_the_finite_end_of_a_separated_intercept_is_a_root(link, x, failures):
    x, y = np.array(x), np.arange(len(x)) >= failures
    with pytest.warns(SeparationWarning):
        fit = glm("y ~ x", {"x": x, "y": y}, Binomial(link))
    (end,) = filter(np.isfinite, fit.confint("(Intercept)").iloc[0])
    log_cdf = {"cauchit": stats.cauchy, "probit": stats.norm}[link].logcdf
    best = optimize.minimize_scalar(
        lambda slope: -2 * log_cdf(np.where(y, 1, -1) * (end + slope * x)).sum(), bounds=(0, 20)
    )
    assert_allclose(best.fun - fit.deviance, stats.chi2.ppf(0.95, 1), rtol=1e-4)
