"""Dates and times as predictors and in conditions. Literal estimates are R 4.5's."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_fit, simulated, with_flags_and_dates
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, lm


@pytest.fixture
def clean():
    return with_flags_and_dates()


SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%d%b%Y"),
    *(
        "%B %d, %Y",
        "%A, %d %B %Y",
        "%Y-%m-%dT%H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%d %H:%M+02:00",
    ),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_as_text_are_refused_until_as_date_reads_them(clean, spelling):
    text, known = clean.assign(day=clean.day.dt.strftime(spelling)), lm("real ~ day", clean)
    with pytest.raises(GLMError, match=r"'day' is text but looks like dates.*as.Date\(day\)"):
        lm("real ~ day", text)
    for call in ("as.Date(day)", f"as.Date(day, format = '{spelling.replace('+02:00', '%z')}')"):
        fit = lm(f"real ~ {call}", text)
        assert_allclose(fit.coef(), known.coef())
        early = clean.day.dt.day <= 12  # alone, these could be read either way
        assert_allclose(fit.predict(text[early]), known.fitted()[early])
    assert lm("real ~ factor(day)", text).rank == clean.day.nunique()


@pytest.mark.parametrize(
    ("dates", "call", "message"),
    [
        (
            ["01/02/2021", "03/04/2021"],
            "day",
            "'01/02/2021' is ambiguous.*'%d/%m/%Y' or '%m/%d/%Y'",
        ),
        (["25/02/2021", "02/25/2021"], "day", "month first, but '25/02/2021' cannot"),
        (["25/02/21", "26/02/21"], "day", "year has two digits"),
        (["2021-02-03", "2021-02-30"], "day", "'2021-02-30' is no day of the calendar"),
        (["2021-02-03", "spring"], "day", "'spring' is not a date"),
        (["25/02/2021", "26/02/2021"], "day, '%m/%d/%Y'", "'25/02/2021' does not fit"),
        (["25/02/2021", "26/02/2021"], "day, '%d/%m/%y'", "'25/02/2021' does not fit"),
        ([44200, 44201], "day", "give its origin"),
    ],
)
def test_as_date_names_what_it_cannot_settle(dates, call, message):
    with pytest.raises(GLMError, match=message):
        lm(f"y ~ as.Date({call})", {"y": [1, 2], "day": dates})


@pytest.mark.parametrize(
    ("dates", "call"),
    [
        ([44200, 44202, None], "day, origin = '1899-12-30'"),
        ([20210104, 20210106, None], "day"),
        (["4/1/21", "6/1/21", "n/a"], "day, '%d/%m/%y'"),
        (["Jan 4th, 2021", "6 January 2021", "."], "day"),
    ],
)
def test_as_date_counts_days_from_1970(dates, call):
    fit = lm(f"y ~ as.Date({call})", {"y": [1, 2, 3], "day": dates})
    assert fit.model_matrix().iloc[:, 1].tolist() == [18631, 18633]


def test_a_comparison_never_guesses_at_a_date(clean):
    later = (clean.day >= "2024-03-25").sum()
    assert lm("real ~ 1", clean, subset="day >= '25/03/2024'").nobs() == later
    with pytest.raises(GLMError, match="ambiguous"):
        lm("real ~ 1", clean, subset="day >= '04/03/2024'")
    iso, british = (clean.assign(day=clean.day.dt.strftime(x)) for x in ("%Y-%m-%d", "%d/%m/%Y"))
    assert lm("real ~ 1", iso, subset="day >= '2024-03-25'").nobs() == later
    with pytest.raises(GLMError, match=r"as\.Date"):
        lm("real ~ 1", british, subset="day >= '25/03/2024'")


def test_a_time_means_the_same_whatever_rows_stand_beside_it():
    times = pd.date_range("2024-01-01", periods=48, freq="h", tz="America/New_York")
    data, noon = pd.DataFrame({"t": times, "y": np.arange(48.0)}), times[12]
    fit = lm("y ~ t", data)
    for new in (times[[24]], times[[24]].tz_convert("Asia/Tokyo"), times[[24]].tz_localize(None)):
        assert_allclose(fit.predict({"t": new}), 24)
    assert lm("y ~ t", data, subset="t >= '2024-01-02'").nobs() == 24
    assert lm("y ~ t", data, subset="t < median(t)").nobs() == 24
    assert_allclose(lm("y ~ I(t - noon)", data).coefficients, [noon.hour, 1 / 3600])
    with pytest.raises(GLMError, match="no zone in the fit"):
        lm("y ~ t", data.assign(t=times.tz_localize(None))).predict(data)


def test_a_spreadsheets_blank_cells_are_missing_and_its_words_among_dates_are_named(clean):
    cells = clean.astype(object)
    cells.loc[0, ["w", "day"]] = " "
    assert_same_fit(lm("real ~ w + day", cells), lm("real ~ w + day", clean[1:]))
    cells.loc[0, "day"] = "unknown"
    with pytest.raises(GLMError, match="'day' mixes dates with text, such as 'unknown'"):
        lm("real ~ day", cells)


def test_date_predictor_is_one_numeric_trend():
    """A datetime column takes one slope, so later dates can be predicted."""
    # Only unit-free results are checked: R counts a Date in days and a POSIXct in seconds.
    days = ["2031-01-06", "2031-02-03", "2031-03-17", "2031-04-07", "2031-06-02", "2031-07-21"]
    df = pd.DataFrame({"y": [3, 6, 5, 10, 12, 21], "day": pd.to_datetime(days)})
    new = pd.DataFrame({"day": pd.to_datetime(["2031-09-01"])})
    fit = rglm.glm("y ~ day", data=df, family=rglm.Poisson())
    assert (fit.rank, fit.df_residual) == (2, 4)
    assert_allclose(fit.deviance, 1.520038264, rtol=1e-5)
    assert_allclose(fit.predict(new, type="response"), [29.55189463], rtol=1e-5)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(
    "limit", ["as.Date('2021-06-01') - 30", "start + 10", "10 + start", "start + week + 3"]
)
def test_a_date_that_is_moved_is_still_a_date(limit, zone):
    rows = simulated(120).assign(
        day=lambda d: pd.Timestamp("2021-01-04") + pd.to_timedelta(d.index * 3, "D")
    )
    week = pd.Timedelta(days=7)  # noqa: F841
    times = (rows.day + pd.Timedelta("9h")).dt.tz_localize(zone)
    data = rows.assign(time=times, start=pd.Timestamp("2021-04-22"))
    assert lm("real ~ x", data, subset=f"time > {limit}").nobs() == (rows.day >= "2021-05-02").sum()


def test_a_date_stored_as_a_number_gets_its_leading_zero_back():
    rows = simulated(120).assign(
        day=lambda d: pd.Timestamp("2021-01-04") + pd.to_timedelta(d.index * 3, "D")
    )
    digits = rows.day.dt.strftime("%m%d%Y")
    formula = "real ~ as.Date(digits, '%m%d%Y')"
    known = lm("real ~ day", rows).coef()
    assert_allclose(lm(formula, rows.assign(digits=digits.astype(int))).coef(), known)
    assert_allclose(
        lm("real ~ as.Date(t)", rows.assign(t=rows.day.map(pd.Timestamp.ctime))).coef(), known
    )
    with pytest.raises(GLMError, match="needs 8 digits"):
        lm(formula, rows.assign(digits=digits.str.lstrip("0")))
