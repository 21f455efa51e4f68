"""What a family takes as its response, and what it refuses. Literal estimates are R 4.5's."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_fit, simulated, with_flags_and_dates
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, glm


@pytest.fixture
def clean():
    return with_flags_and_dates()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["no", "yes", "dont know"], r"3 values \('dont know', 'no', 'yes'\).*I\(y == 'yes'\)"),
        (["0", "1", "."], "'y' is text but looks like numbers"),
        (pd.Categorical(["0", "1", "."]), "'y' is text but looks like numbers"),
    ],
)
def test_a_stray_label_in_a_binary_response_is_refused(clean, labels, message):
    data = clean.assign(y=pd.Series(labels).iloc[clean.index % 3].array)
    with pytest.raises(GLMError, match=message):
        glm("y ~ x", data, "binomial")


def test_the_stray_label_may_be_left_out_or_made_a_level(clean):
    data = clean.assign(y=np.resize(["no", "yes", "maybe"], 150))
    known = glm("I(y == 'yes') ~ x", data, "binomial", subset="y != 'maybe'")
    assert_same_fit(known.update("y ~ x"), known)
    assert_same_fit(
        glm("factor(y) ~ x", data, "binomial"), glm("I(y != 'maybe') ~ x", data, "binomial")
    )
    with pytest.raises(GLMError, match="looks like numbers"):
        rglm.multinom("y ~ x", clean.assign(y=np.resize(["1", "2", "3", "."], 150)))


@pytest.mark.parametrize("response", ["binary", "flag", "factor(binary)", "ifelse(flag, 'a', 'b')"])
def test_fractional_successes_draw_a_warning_however_the_response_is_stored(clean, response):
    with pytest.warns(rglm.GLMWarning, match="not whole numbers"):
        glm(f"{response} ~ x", clean, "binomial", weights="z")
    assert glm(f"{response} ~ x", clean, "binomial", weights="w").converged


def test_true_and_second_level_are_the_success():
    """A logical response models True, and a factor response models its second level."""
    df = pd.DataFrame(
        {
            "passed": [False, False, True, False, True, False, True, True],
            "hours": [1, 2, 3, 4, 5, 6, 7, 9],
        }
    )
    df["result"] = pd.Categorical(np.where(df["passed"], "pass", "retake"), ["retake", "pass"])
    logical = rglm.glm("passed ~ hours", data=df, family=rglm.Binomial())
    labelled = rglm.glm("result ~ hours", data=df, family=rglm.Binomial())
    assert_allclose(logical.coefficients, [-2.625656144, 0.5757947684], rtol=1e-5)
    assert_allclose(labelled.coefficients, [-2.625656144, 0.5757947684], rtol=1e-5)


def test_counts_given_as_a_binomial_response_are_refused():
    """Success counts without their totals are an error, not a fit."""
    df = pd.DataFrame({"germinated": [0, 2, 1, 5, 7, 6], "water": [1, 2, 3, 4, 5, 6]})
    with pytest.raises(rglm.GLMError):
        rglm.glm("germinated ~ water", data=df, family=rglm.Binomial())


def test_multinomial_accepts_a_text_response():
    """A response of plain labels needs no recoding to integers."""
    df = pd.DataFrame(
        {
            "mode": [
                "walk",
                "walk",
                "bus",
                "walk",
                "car",
                "bus",
                "walk",
                "bus",
                "car",
                "bus",
                "car",
                "car",
            ],
            "km": [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.5, 5.0, 6.5, 7.0, 9.0],
        }
    )
    fit = rglm.multinom("mode ~ km", data=df)
    assert_allclose([fit.deviance, fit.aic], [19.11975351, 27.11975351], rtol=1e-5)


@pytest.mark.parametrize("stray", ["dont know", "."])
def test_a_stray_level_of_a_binary_factor_is_refused(stray):
    rows = simulated(120)
    data = rows.assign(y=pd.Categorical(np.resize(["no", "yes", stray], 120)))
    with pytest.raises(GLMError, match="has 3 values"):
        glm("y ~ x", data, "binomial")
