"""Cases in which a value's type, or the rows beside it, could change a result without a word."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

import rglm
from rglm import AIC, GLMError, glm, lm

DATA = simulated(120).assign(
    day=lambda d: pd.Timestamp("2021-01-04") + pd.to_timedelta(d.index * 3, "D"),
    gappy=lambda d: d.z.mask(d.index % 7 == 3),
)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(
    "limit", ["as.Date('2021-06-01') - 30", "start + 10", "10 + start", "start + week + 3"]
)
def test_a_date_that_is_moved_is_still_a_date(limit, zone):
    week = pd.Timedelta(days=7)  # noqa: F841
    times = (DATA.day + pd.Timedelta("9h")).dt.tz_localize(zone)
    data = DATA.assign(time=times, start=pd.Timestamp("2021-04-22"))
    assert lm("real ~ x", data, subset=f"time > {limit}").nobs() == (DATA.day >= "2021-05-02").sum()


def test_a_date_stored_as_a_number_gets_its_leading_zero_back():
    digits = DATA.day.dt.strftime("%m%d%Y")
    formula = "real ~ as.Date(digits, '%m%d%Y')"
    known = lm("real ~ day", DATA).coef()
    assert_allclose(lm(formula, DATA.assign(digits=digits.astype(int))).coef(), known)
    assert_allclose(
        lm("real ~ as.Date(t)", DATA.assign(t=DATA.day.map(pd.Timestamp.ctime))).coef(), known
    )
    with pytest.raises(GLMError, match="needs 8 digits"):
        lm(formula, DATA.assign(digits=digits.str.lstrip("0")))


def test_positions_in_text_that_begins_with_a_space_are_ambiguous():
    with pytest.raises(GLMError, match="' 15' begins with a space"):
        lm("real ~ substr(code, 2, 2)", DATA.assign(code=np.resize([" 15", "125", "235"], 120)))


def test_long_identifiers_stay_exact_beside_gaps_and_in_summaries():
    data, ids = DATA.assign(id=2**60 + DATA.w), [2**60 + 1, None]  # noqa: F841
    assert lm("real ~ x", data, subset="id %in% ids").nobs() == (DATA.w == 1).sum()
    matrix = lm("real ~ I(id - min(id)) + I(id == max(id))", data).model_matrix()
    assert_allclose(matrix.iloc[:, 1:], np.c_[DATA.w - 1, DATA.w == 3])


def test_a_function_that_fills_gaps_from_other_rows_is_noticed():
    def filled(v):
        return np.where(np.isnan(v), np.nanmedian(v), v)

    def zeroed(v):
        return np.nan_to_num(v)

    lazy = dd.from_pandas(DATA, 4)
    assert_allclose(
        lm("real ~ zeroed(gappy)", lazy).coef(), lm("real ~ zeroed(gappy)", DATA).coef()
    )
    for action in (
        lambda: lm("real ~ filled(gappy)", lazy),
        lambda: lm("real ~ filled(gappy)", DATA).predict({"gappy": [np.nan, 9]}),
    ):
        with pytest.raises(GLMError, match="other rows"):
            action()


def test_an_array_of_positions_named_in_text_is_ambiguous():
    rows = np.flatnonzero(DATA.index > 50)
    with pytest.raises(GLMError, match="without quotes to count from 0"):
        lm("real ~ x", DATA, subset="rows")
    assert lm("real ~ x", DATA, subset="c(rows)").fitted().index.tolist() == list(rows - 1)


@pytest.mark.parametrize("table", [lambda d: d.reset_index(drop=True), pl.from_pandas])
def test_a_fit_to_rows_in_another_order_is_refused(table):
    first = lm("real ~ x", DATA)  # noqa: F841
    with pytest.raises(GLMError, match="another order"):
        lm("z ~ residuals(first)", table(DATA.sort_values("z")))


@pytest.mark.parametrize("stray", ["dont know", "."])
def test_a_stray_level_of_a_binary_factor_is_refused(stray):
    data = DATA.assign(y=pd.Categorical(np.resize(["no", "yes", stray], 120)))
    with pytest.raises(GLMError, match="has 3 values"):
        glm("y ~ x", data, "binomial")


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table, lambda x: pd.DataFrame(x, copy=False)])
def test_the_columns_that_a_small_fit_did_not_use_are_its_own_too(table):
    arrays = {name: DATA[name].to_numpy(copy=True) for name in ("real", "x", "count")}
    fit = lm("real ~ x", table(arrays))
    arrays["count"][:60] = 0
    assert_allclose(fit.vcov_cl("count"), lm("real ~ x", DATA).vcov_cl("count"))


def test_fits_that_keep_their_gaps_or_recode_the_response_are_compared():
    data = DATA.assign(other=DATA.g.mask(DATA.index % 5 == 1))
    assert len(AIC(lm("real ~ addNA(other)", data), lm("real ~ is.na(gappy)", data))) == 2
    words = data.assign(binary=data.binary.map({0: "n", 1: "y"}))
    assert len(AIC(glm("binary ~ x", data, "binomial"), glm("binary ~ z", words, "binomial"))) == 2


@pytest.mark.parametrize(
    "term",
    ["I(x - mean(c(x, secret)))", "I(x / sd(secret - mean(x)))", "factor(w, , c('a', 'b', 'c'))"],
)
def test_a_summary_is_saved_without_its_arguments(term, tmp_path):
    secret = 20.123456 + np.arange(7.0)  # noqa: F841
    fit = lm(f"real ~ {term}", DATA)
    fit.save(path := tmp_path / "fit.json")
    assert "20.123456" not in path.read_text()
    assert_allclose(rglm.load(path).predict(DATA[:5]), fit.fitted()[:5])


def test_comparisons_saved_in_format_1_mean_what_they_did(tmp_path):
    cars = rglm.datasets.load("mtcars")
    days = pd.Timestamp("2020-10-01") + pd.to_timedelta(cars.hp, "D")
    data = cars.assign(box=cars.am.map({0: "auto", 1: "auto "}), day=days)
    fit = rglm.load(Path(__file__).parents[1] / "saved/format1/compared.json")
    fit.save(tmp_path / "again.json")
    for model in (fit, rglm.load(tmp_path / "again.json")):
        assert_allclose(model.predict(data), lm("mpg ~ am + I(day > '2021-01-06')", data).fitted())


@pytest.mark.parametrize(
    ("term", "message"),
    [("mean(x, trim = 0.1)", "no argument 'trim', and takes x, na.rm"), ("seq(x)", "1:length")],
)
def test_an_argument_that_rglm_lacks_is_named(term, message):
    with pytest.raises(GLMError, match=message):
        lm(f"real ~ I(x - {term})", DATA)
