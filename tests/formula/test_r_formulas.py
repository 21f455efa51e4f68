"""Formulas as real R scripts write them, and the caller's variables in them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, glm, lm

CASES = json.loads((Path(__file__).parents[1] / "reference/formulas.json").read_text("utf-8"))
DATA = simulated(60).assign(site=lambda d: d.index // 5)

# The variables of tests/reference/formulas.R.
d = rglm.datasets.load("mtcars")
d["name"] = d.index
d["make"] = pd.Categorical(d.name.str.split().str[0])
d["size"] = pd.Categorical(d.cyl).rename_categories(["small", "medium", "large"])
d["day"] = pd.Timestamp("2021-01-04") + pd.to_timedelta(d.hp, "D")
d["gappy"] = d.gear.mask(d.qsec > 19)
X = d[["wt", "hp", "qsec"]].to_numpy()
first, counts, partial = lm("mpg ~ wt", d), glm("carb ~ wt", d, "poisson"), lm("mpg ~ gappy", d)
rates = {"large": 3, "medium": 1.5, "small": 2}
left_out, column, others = [3, 20, 31], "hp", pd.Series([100, 150, 335, 62, 93])


@pytest.mark.parametrize("case", CASES, ids=lambda x: x["subset"] or x["weights"] or x["formula"])
def test_a_formula_gives_rs_coefficients(case):
    fit = lm(case["formula"], d, subset=case["subset"], weights=case["weights"])
    assert fit.nobs() == case["nobs"]
    assert_allclose(fit.coef(), np.array(case["coef"], float), rtol=1e-6, atol=1e-9)
    if "X[, -1]" not in case["formula"]:  # R renumbers the columns that are left
        assert list(fit.coef().index) == case["names"]


@pytest.mark.parametrize(
    "terms",
    [
        "paste(size, am) + weekdays(day)",
        "addNA(gappy) + substr(name, 1, 1)",
        "factor(gappy, exclude = NULL) + grepl('^M', name)",
        "I(wt/diff(range(wt))) + I(hp/IQR(hp)) + I(qsec * length(qsec)) + poly(drat, 2)[, 2]",
        "rates[as.character(size)] + I(hp - mean(d$hp)) + I(hp %in% others)",
        "bs(hp, knots = c(150, 335))",
    ],
)
def test_a_single_new_row_is_predicted_as_it_was_fitted(terms, tmp_path):
    fit = lm(f"mpg ~ {terms}", d)
    fit.save(tmp_path / "fit.json")
    for model in (fit, rglm.load(tmp_path / "fit.json")):
        for row in ("Mazda RX4", "Valiant", "Maserati Bora"):
            assert_allclose(model.predict(d.loc[[row]]), fit.fitted()[row])


def test_a_spline_with_a_knot_at_the_maximum_goes_on_smoothly():
    fit, plain = lm("mpg ~ bs(hp, knots = c(150, 335))", d), lm("mpg ~ bs(hp, knots = 150)", d)
    assert_allclose(fit.predict({"hp": [20, 335, 400]}), plain.predict({"hp": [20, 335, 400]}))
    natural, plain = (lm(f"mpg ~ ns(hp, knots = {k})", d) for k in ("c(150, 335)", "150"))
    assert_allclose(natural.fitted(), plain.fitted())


@pytest.mark.parametrize("store", [pd.Series, np.array, pl.Series, set])
@pytest.mark.parametrize("size", [10, 40, 100])
def test_a_vector_used_whole_is_not_cut_to_the_rows(store, size):
    data, members = DATA[20:], (np.arange(size)[::-1] * 2).tolist()
    sites = store(members)  # noqa: F841
    assert lm("real ~ x", data, subset="site %in% sites").nobs() == data.site.isin(members).sum()
    fit = lm("real ~ I(x - mean(sites)) + I(site %in% sites)", data)
    assert_allclose(fit.model_matrix().iloc[:, 1], data.x - np.mean(members))
    assert_allclose(fit.predict(data[:3]), fit.fitted()[:3])


def test_a_series_may_be_matched_to_the_rows_and_summarised_whole():
    data, longer = DATA[20:], DATA.z[::-1]
    centred = lm("real ~ I(longer - mean(longer))", data).model_matrix().iloc[:, 1]
    assert_allclose(centred, data.z - longer.mean())
    weighted = lm("real ~ I(x - mean(x * longer))", data).model_matrix().iloc[:, 1]
    assert_allclose(weighted, data.x - (data.x * data.z).mean())


def test_a_fit_in_a_formula_is_matched_by_row_and_copied():
    shuffled, earlier = d.sample(frac=1, random_state=0), first
    fit = lm("hp ~ residuals(earlier)", shuffled)
    earlier = counts  # noqa: F841
    known = lm("hp ~ r", d.assign(r=first.residuals()))
    assert_allclose(fit.coef(), known.coef())
    assert_allclose(fit.update(". ~ . + wt").coef(), known.update(". ~ . + wt").coef())
    with pytest.raises(GLMError, match=r"no column 'residuals\(earlier\)'"):
        fit.predict(d)
    with pytest.raises(GLMError, match="index"):
        lm("hp ~ residuals(first)", shuffled.reset_index())


def relative(v):
    return v / v.max()


@pytest.mark.parametrize("term", ["I(wt - wt[1])", "relative(wt)", "I(gear %in% carb)"])
def test_a_term_that_depends_on_other_rows_is_not_computed_for_new_ones(term):
    fit = lm(f"mpg ~ {term}", d)
    assert_allclose(fit.predict(d), fit.fitted())
    with pytest.raises(GLMError, match="depends on other rows"):
        fit.predict(d[3:5])


def test_the_callers_own_helper_is_used_in_place_of_rs():
    def months(days):
        return days / 30

    assert_allclose(lm("mpg ~ months(hp)", d).model_matrix().iloc[:, 1], months(d.hp))


@pytest.mark.parametrize(
    ("formula", "subset", "message"),
    [
        ("mpg ~ X[, 0]", None, "count from 1 to 3"),
        ("mpg ~ X[:, 1]", None, r"as in X\[, 1\]"),
        ("mpg ~ d[['weight']]", None, "no 'weight' among"),
        ("mpg ~ as.matrix(d[, c('wt', 'name')])", None, "only numbers"),
        ("mpg[-1] ~ wt", None, "wt has 32 values"),
        ("mpg ~ rates[name]", None, "no 'AMC Javelin' among"),
        ("mpg ~ months(name)", None, "as.Date"),
        ("mpg ~ grepl('(', name)", None, "pattern is not valid"),
        ("mpg ~ wt", "0:10", "count from 1 to 32, and 0 is not one"),
        ("mpg ~ wt", "-c(6, 33)", "-33 is not one"),
        ("mpg ~ wt", "c(-1, 2)", "cannot be mixed"),
        ("mpg ~ wt", "am", "'x == 1'"),
        ("mpg ~ wt", "gear", "'x == 1'"),
        ("mpg ~ rcs(wt, 4)", None, r"write ns\(x, df = 4\)"),
        ("mpg ~ s(wt)", None, r"in gam\(\)"),
        ("mpg ~ dplyr::lag(wt)", None, r"shift\(\)"),
        ("mpg ~ size + Error(make/size)", None, r"no Error\(\) strata.*factor\(subject\)"),
        ("mpg ~ residuals(nothing)", None, "needs a fitted model"),
        ("mpg ~ facotr(am)", None, "Did you mean 'factor'"),
        ("mpg ~ as_date(day)", None, "Did you mean 'as.Date'"),
    ],
)
def test_a_mistake_is_named(formula, subset, message):
    with pytest.raises(GLMError, match=message):
        lm(formula, d, subset=subset)


@pytest.mark.parametrize("name", ["lag", "logit", "signif", "mad", "rev", "cor", "digamma", "sub"])
def test_a_function_of_r_is_not_taken_for_a_typo(name):
    with pytest.raises(GLMError, match="no function") as error:
        lm(f"mpg ~ {name}(wt)", d)
    assert "Did you mean" not in str(error.value)
