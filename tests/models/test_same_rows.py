"""Fits are compared when they used the same rows, however those are labelled, and only then."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

from rglm import AIC, BIC, GLMError, anova, glm, lm

DATA = simulated(120).sort_values("binary", ignore_index=True)
LABELLINGS = {
    "numbers": lambda d: d,
    "fresh": lambda d: d.reset_index(drop=True),
    "text": lambda d: d.set_axis([f"p{i}" for i in d.index]),
    "dates": lambda d: d.set_axis(pd.to_datetime(d.index, unit="D")),
    "repeated": lambda d: d.set_axis(d.index % 2),
    "two levels": lambda d: d.set_index([d.w.rename("i"), d.index]),
    "shuffled": lambda d: d.sample(frac=1, random_state=len(d), ignore_index=True),
    "polars": pl.from_pandas,
    "dask": lambda d: dd.from_pandas(d, 3),
}


def logistic(terms, data):
    return glm(f"binary ~ {terms}", data, "binomial")


@pytest.mark.parametrize("label", LABELLINGS.values(), ids=list(LABELLINGS))
@pytest.mark.parametrize("other", ["numbers", "text"])
def test_the_same_rows_are_compared_under_any_labels(label, other):
    gappy = DATA.assign(z=DATA.z.mask(DATA.index % 9 == 4))
    small, large = logistic("x", label(gappy.dropna())), logistic("x + z", LABELLINGS[other](gappy))
    assert_allclose(anova(small, large)["Deviance"].iloc[1], large.anova()["Deviance"]["z"])
    assert_allclose(AIC(small, large)["AIC"], [small.aic, large.aic])


@pytest.mark.parametrize("label", LABELLINGS.values(), ids=list(LABELLINGS))
@pytest.mark.parametrize("dropped_first", [False, True])
@pytest.mark.parametrize("verb", [anova, AIC, BIC])
def test_different_rows_with_the_same_responses_are_refused(label, dropped_first, verb):
    data = DATA.assign(x=DATA.x.mask(DATA.index == 3), z=DATA.z.mask(DATA.index == 5))
    tables = [label(data.dropna(subset=x) if dropped_first else data) for x in "xz"]
    with pytest.raises(GLMError, match="different rows, though each has 119"):
        verb(logistic("x", tables[0]), logistic("z + I(z^2)", tables[1]))


@pytest.mark.parametrize("label", ["fresh", "polars"])
def test_two_halves_of_the_data_are_refused(label):
    halves = [LABELLINGS[label](DATA[i::2]) for i in (0, 1)]
    with pytest.raises(GLMError, match="different rows"):
        AIC(*(glm("count ~ x", half, "poisson") for half in halves))


@pytest.mark.parametrize("label", ["numbers", "text", "polars"])
def test_a_column_may_be_recoded_between_the_fits(label):
    recoded = DATA.assign(x=np.exp(DATA.x), z=DATA.z * 100, a=DATA.a == "lo")
    first, second = (LABELLINGS[label](data) for data in (DATA, recoded))
    assert len(AIC(logistic("x + a", first), logistic("x + a + z", second))) == 2


@pytest.mark.parametrize("table", [lambda d: d.reset_index(drop=True), pl.from_pandas])
def test_a_fit_to_rows_in_another_order_is_refused(table):
    rows = simulated(120)
    first = lm("real ~ x", rows)  # noqa: F841
    with pytest.raises(GLMError, match="another order"):
        lm("z ~ residuals(first)", table(rows.sort_values("z")))


def test_fits_that_keep_their_gaps_or_recode_the_response_are_compared():
    rows = simulated(120).assign(gappy=lambda d: d.z.mask(d.index % 7 == 3))
    data = rows.assign(other=rows.g.mask(rows.index % 5 == 1))
    assert len(AIC(lm("real ~ addNA(other)", data), lm("real ~ is.na(gappy)", data))) == 2
    words = data.assign(binary=data.binary.map({0: "n", 1: "y"}))
    assert len(AIC(glm("binary ~ x", data, "binomial"), glm("binary ~ z", words, "binomial"))) == 2
