"""An ordinal response with a class that has few rows, or none."""

import numpy as np
import pandas as pd
import pytest
from composite import DATA
from numpy.testing import assert_allclose
from scipy import special

from rglm import GLMError, GLMWarning, polr
from rglm.inference.proportional import proportional_score

pytestmark = pytest.mark.filterwarnings("error")


def with_one(name):
    """The data, with all rows of this class dropped but the first."""
    return DATA.drop(DATA.index[DATA.rating == name][1:])


def test_for_one_factor_the_score_for_proportional_odds_is_pearsons_statistic():
    """With its slopes freed, the model is saturated."""
    data = with_one("fair")
    fit, seen = polr("rating ~ g", data), pd.crosstab(data.g, data.rating).to_numpy()
    expected = fit.predict(type="probs").groupby(data.g).sum().to_numpy()
    assert_allclose(proportional_score(fit), [((seen - expected) ** 2 / expected).sum(), 4], 1e-5)


@pytest.mark.parametrize(("rows", "cuts"), [(500, [-1, 0, 0.02, 1]), (200, np.linspace(-3, 3, 10))])
def test_rare_classes_seldom_make_a_true_model_fail_its_check(rows, cuts):
    rng, alarms = np.random.default_rng(0), 0
    for x, z in rng.normal(size=(40, 2, rows)):
        data = {"x": x, "z": z, "y": np.digitize(0.7 * x + rng.logistic(size=rows), cuts)}
        alarms += bool(polr("y ~ x + z", data).check().problems)
    assert alarms <= 2


@pytest.mark.parametrize("name", ["poor", "fair", "top"])
@pytest.mark.parametrize("how", ["subset", "weights"])
def test_a_class_with_no_rows_is_dropped_with_a_warning(name, how):
    data = DATA.assign(subset=DATA.rating != name, weights=1 * (DATA.rating != name))
    with pytest.warns(GLMWarning, match=f"never '{name}'"):
        fit = polr("rating ~ 1", data, **{how: how})
    shares = DATA.rating.value_counts(sort=False).drop(name) / data.weights.sum()
    assert list(fit.predict(type="probs")) == list(shares.index)
    assert_allclose(fit.zeta, special.logit(shares.cumsum()[:-1]), 1e-6)


@pytest.mark.parametrize("name", ["poor", "fair", "top"])
def test_a_class_with_one_row_has_finite_thresholds_with_a_binomials_errors(name):
    data = with_one(name)
    table = polr("rating ~ 1", data).tidy()
    below = data.rating.value_counts(sort=False, normalize=True).cumsum()[:-1]
    assert_allclose(table.estimate, special.logit(below), 1e-6)
    assert_allclose(table.std_error, (len(data) * below * (1 - below)) ** -0.5, 1e-5)


def test_cross_validation_names_a_middle_class_that_a_fold_takes_whole():
    with pytest.raises(GLMError, match="class 'fair' is in one fold"):
        polr("rating ~ x", with_one("fair")).performance(cv=5)


@pytest.mark.filterwarnings("ignore::rglm.SingularWarning")
def test_the_check_of_a_mixed_fit_says_why_it_cannot_test_the_slopes():
    text = str(polr("rating ~ g + (1 | id)", with_one("fair")).check())
    assert "as when a class is rare" in " ".join(text.split())
