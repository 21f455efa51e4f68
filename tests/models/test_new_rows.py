"""New rows are read as the fitted ones were, and keep their places.

Estimates written out in full are R 4.5's.
"""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from fits import DATA
from helpers import simulated, with_flags_and_dates
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, Poisson, glm, lm


def test_offset_argument_is_evaluated_in_newdata():
    """Predictions for new rows use the exposure of those rows."""
    df = pd.DataFrame(
        {
            "y": [2, 9, 4, 21, 7, 30, 3, 16],
            "x": [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0],
            "years": [10, 35, 12, 60, 15, 70, 5, 25],
        }
    )
    new = pd.DataFrame({"x": [1.0, 1.0, 3.0], "years": [1, 100, 40]})
    fit = rglm.glm("y ~ x", data=df, family=rglm.Poisson(), offset="log(years)")
    assert_allclose(
        fit.predict(new, type="response"), [0.2583592713, 25.83592713, 18.46992422], rtol=1e-5
    )


def test_unseen_level_in_newdata_is_an_error():
    """A level absent from the fit is refused by name, never scored as the baseline."""
    df = pd.DataFrame(
        {"y": [3, 5, 8, 11, 2, 1], "site": ["hill", "hill", "lake", "lake", "wood", "wood"]}
    )
    new = pd.DataFrame({"site": ["lake", "marsh"]})
    fit = rglm.glm("y ~ site", data=df, family=rglm.Poisson())
    with pytest.raises(rglm.GLMError, match="marsh"):
        fit.predict(new, type="response")


def test_predict_keeps_incomplete_rows_in_place():
    """There is one prediction per new row, on its index, missing only where a predictor is."""
    df = pd.DataFrame(
        {"y": [1, 3, 2, 6, 9, 8], "x": [1, 2, 3, 4, 5, 6], "g": ["u", "v", "u", "v", "u", "v"]}
    )
    new = pd.DataFrame(
        {"x": [2.5, np.nan, 4.0, 5.5], "g": ["v", "u", None, "u"]}, index=[40, 10, 30, 20]
    )
    fit = rglm.glm("y ~ x + g", data=df, family=rglm.Poisson())
    got = fit.predict(new, type="response")
    assert list(got.index) == [40, 10, 30, 20]
    assert list(got.isna()) == [False, True, True, False]
    assert_allclose(got.loc[[40, 20]], [2.761922618, 8.407091359], rtol=1e-5)


def test_spline_predicts_beyond_the_fitted_range():
    """A spline term keeps its fitted knots and extrapolates past them without an error."""
    df = pd.DataFrame(
        {"y": [2, 4, 9, 12, 15, 13, 14, 9, 8, 5], "x": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}
    )
    new = pd.DataFrame({"x": [0.0, 5.5, 12.0]})
    fit = rglm.glm("y ~ ns(x, df = 3)", data=df, family=rglm.Poisson())
    assert_allclose(
        fit.predict(new, type="response"), [1.030606267, 15.02707341, 2.843691482], rtol=1e-5
    )


FORMULA = "count ~ x + I(w^8) + g + flag + day"


@pytest.fixture
def clean():
    return with_flags_and_dates()


@pytest.mark.parametrize("change", [{"x": "1.5"}, {"g": 3}, {"day": 4}, {"flag": "yes"}])
def test_a_column_that_changes_type_is_named_in_predict(clean, change):
    with pytest.raises(GLMError, match=f"Column '{next(iter(change))}' held"):
        glm(FORMULA, clean, Poisson()).predict(clean.assign(**change))


def test_a_row_that_breaks_an_alias_draws_a_warning():
    fit = lm("real ~ z + twice", DATA)
    fit.predict({"z": 7, "twice": 14})
    with pytest.warns(rglm.GLMWarning, match="1 of the new rows"):
        fit.predict({"z": [7, 7], "twice": [14, 3]})


def test_a_function_that_fills_gaps_from_other_rows_is_noticed():
    data = simulated(120).assign(gappy=lambda d: d.z.mask(d.index % 7 == 3))

    def filled(v):
        return np.where(np.isnan(v), np.nanmedian(v), v)

    def zeroed(v):
        return np.nan_to_num(v)

    lazy = dd.from_pandas(data, 4)
    assert_allclose(
        lm("real ~ zeroed(gappy)", lazy).coef(), lm("real ~ zeroed(gappy)", data).coef()
    )
    for action in (
        lambda: lm("real ~ filled(gappy)", lazy),
        lambda: lm("real ~ filled(gappy)", data).predict({"gappy": [np.nan, 9]}),
    ):
        with pytest.raises(GLMError, match="other rows"):
            action()
