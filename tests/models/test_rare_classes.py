"""An ordinal response with a class that has few rows, or none."""

import numpy as np
import pandas as pd
import pytest
from composite import DATA
from numpy.testing import assert_allclose

from rglm import polr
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
