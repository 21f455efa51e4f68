"""Any name may be a column's, and one that is unknown or repeated is explained.

Estimates written out in full are R 4.5's.
"""

import io

import pandas as pd
import pytest
from helpers import with_flags_and_dates
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, lm


@pytest.fixture
def clean():
    return with_flags_and_dates()


@pytest.mark.parametrize(
    "name", ["a b", "2019", 7, "if", "größe", "a`b", "x:y", "lambda", "T", "log", "_x", "a\\b", "#"]
)
def test_any_column_name_works(clean, name):
    data = clean[["real", "x"]].rename(columns={"x": name})
    fit = lm("real ~ .", data)
    assert_allclose(fit.coefficients, lm("real ~ x", clean).coefficients)
    assert_allclose(fit.update(". ~ . + 1").predict(data), fit.fitted_values)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("y,Age\n1,2", "Did you mean 'Age'"),
        ("y, age \n1,2", "Did you mean ' age '"),
        ("y,agge\n1,2", "Did you mean 'agge'"),
        ("y;age\n1;2", "sep=';'"),
        ("y\tage\n1\t2", "separator"),
        ("My survey,\ny,age\n1,2", "header row"),
        ("1,2\n3,4", "header row"),
    ],
)
def test_an_unknown_column_gets_a_hint(text, hint):
    with pytest.raises(GLMError, match=hint):
        lm("y ~ age", pd.read_csv(io.StringIO(text)))


def test_duplicate_column_names_are_named(clean):
    with pytest.raises(GLMError, match="more than one column named 'x'"):
        lm("real ~ x", clean.rename(columns={"z": "x"}))


def test_columns_named_with_keywords_dots_and_spaces():
    """Any column name that works in an R formula works here, Python keywords included."""
    df = pd.DataFrame(
        {
            "yield": [4.1, 5.9, 5.2, 7.7, 6.4, 9.3, 8.1, 10.6],
            "class": ["a", "b", "a", "b", "a", "b", "a", "b"],
            "rain.mm": [110, 95, 160, 150, 170, 240, 260, 255],
            "plot size": [1.0, 2.5, 1.5, 2.0, 3.5, 3.0, 2.5, 4.5],
        }
    )
    fit = rglm.glm("yield ~ class + log(rain.mm) + `plot size`", data=df, family=rglm.Gaussian())
    assert list(fit.coefficients.index) == ["(Intercept)", "classb", "log(rain.mm)", "`plot size`"]
    assert_allclose(
        fit.coefficients, [-14.4996282, 1.992691848, 3.842560031, 0.3686009407], rtol=1e-5
    )
