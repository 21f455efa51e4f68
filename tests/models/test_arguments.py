"""The arguments of a fit do what they say, or give an error that names the cause."""

import numpy as np
import pytest
from fits import DATA
from helpers import assert_same_fit, simulated, with_flags_and_dates
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, Poisson, glm, lm


@pytest.fixture
def clean():
    return with_flags_and_dates()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("count ~ I(1 / (w - 1))", {}, r"I\(1/\(w - 1\)\) is infinite in row \d+"),
        ("count ~ log(x + 0.01)", {}, r"log\(x \+ 0.01\) is undefined in row \d+"),
        ("count ~ I(x^0.5 > 1)", {}, "undefined"),
        ("real ~ x", {}, r"response real is -[\d.]+ in row \d+"),
        ("g ~ x", {}, "'g' holds labels"),
        ("count ~ x", {"weights": "x"}, r"weight x is -[\d.]+ in row \d+"),
        ("count ~ x", {"weights": [1, 2]}, "weights.* has 2 values"),
        ("count ~ x", {"weights": "0 * w"}, "every weight is zero"),
        ("count ~ x", {"subset": "z > 9"}, "subset selects none"),
        ("count ~ x", {"subset": "w"}, "True or False"),
        ("count ~ I(x * NA)", {}, r"No rows are left.*I\(x \* NA\)"),
        ("count ~ ifelse(x > 0, x, NA)", {"na_action": "fail"}, "missing in ifelse"),
        ("count ~ g", {"subset": "g == 'g01'"}, "g has only the level 'g01'"),
        ("count ~ g", {"contrasts": {"gg": "contr.sum"}}, "Did you mean 'g'"),
        ("count ~ x", {"start": [1]}, "2 numbers"),
        ("count ~ x", {"method": "bayes"}, "'ml', 'firth'"),
        ("cbind(count, w) ~ x", {}, "one response column"),
    ],
)
def test_bad_input_is_named(clean, formula, options, message):
    with pytest.raises(GLMError, match=message):
        glm(formula, clean, Poisson(), **options)


def test_a_guarded_logarithm_is_no_error(clean):
    assert lm("real ~ ifelse(x > 0, log(x), 0)", clean).nobs() == 150
    assert lm("real ~ log(x)", clean, subset="x > 0").nobs() == (clean.x > 0).sum()


def test_a_series_is_matched_by_its_index_or_refused(clean):
    plain, clean = clean, clean.set_axis(clean.index * 2)
    shuffled = clean.sample(frac=1, random_state=0)
    known = glm("count ~ x", clean, Poisson(), weights="w", offset="z", subset="flag")
    fit = glm(
        "count ~ x", clean, Poisson(), weights=shuffled.w, offset=shuffled.z, subset=shuffled.flag
    )
    assert_same_fit(fit, known)
    assert_allclose(fit.vcov_cl(shuffled.g), known.vcov_cl("g"))
    assert_allclose(fit.vcov_cl(clean.g[clean.flag]), known.vcov_cl("g"))
    assert_same_fit(
        lm("real ~ x", clean[clean.flag], weights=clean.w),
        lm("real ~ x", clean, weights="w", subset="flag"),
    )
    for data, weights in [
        (shuffled, shuffled.w.reset_index(drop=True)),
        (clean, clean.w.set_axis(clean.index + 1)),
        (plain.sort_values("x", ignore_index=True), plain.sort_values("x").w),
        (plain[plain.flag].reset_index(), plain.w),
    ]:
        with pytest.raises(GLMError, match="index"):
            lm("real ~ x", data, weights=weights)


def test_trace_prints_each_iteration(capsys):
    fit = glm("count ~ z", DATA, "poisson", trace=True)
    assert (
        capsys.readouterr().out.splitlines()[-1]
        == f"Deviance = {fit.deviance:.7g} Iterations - {fit.iter}"
    )


def test_an_array_of_positions_named_in_text_is_ambiguous():
    data = simulated(120)
    rows = np.flatnonzero(data.index > 50)
    with pytest.raises(GLMError, match="without quotes to count from 0"):
        lm("real ~ x", data, subset="rows")
    assert lm("real ~ x", data, subset="c(rows)").fitted().index.tolist() == list(rows - 1)


@pytest.mark.parametrize("unit", [1e-200, 1e-160, 1e160, 1e200])
@pytest.mark.parametrize(
    ("fitter", "more"),
    [("lm", ""), ("lm", " | cyl"), ("lmer", " + (1 | cyl)"), ("glmnet", " + hp")],
)
def test_a_predictor_whose_squares_no_float_holds_is_refused(fitter, more, unit):
    cars = rglm.datasets.load("mtcars")
    with pytest.raises(rglm.GLMError, match=r"largest size of wt is 5\.42e"):
        getattr(rglm, fitter)("mpg ~ wt" + more, cars.assign(wt=cars.wt * unit))


def test_an_extreme_value_is_no_fault_in_a_row_that_is_not_used_or_beside_ordinary_ones():
    cars = rglm.datasets.load("mtcars").reset_index(drop=True)
    marked = cars.assign(wt=[1e300, 1e-300, *cars.wt[2:]])
    plain = cars.assign(wt=[np.nan, 0, *cars.wt[2:]])
    fit = rglm.lm("mpg ~ wt", marked, subset="wt < 10")
    np.testing.assert_allclose(fit.coef(), rglm.lm("mpg ~ wt", plain).coef())
