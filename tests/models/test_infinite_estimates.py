"""How a separated fit tables, tests and explains its infinite estimates."""

import re

import numpy as np
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

import rglm
from rglm import Poisson, SeparationWarning, glm

COUNTS = {"g": list("AAABBBCCC"), "n": [1, 2, 1, 0, 0, 0, 3, 2, 1]}


@pytest.mark.parametrize("vcov", [None, "HC0"])
def test_an_infinite_estimate_is_tabled_as_infinite(vcov):
    with pytest.warns(SeparationWarning):
        fit = glm("n ~ g", COUNTS, Poisson())
    row = fit.tidy(vcov=vcov, conf_int=True, conf_method="wald").iloc[1]
    assert row["estimate"] == -np.inf and row.iloc[2:].isna().all()
    assert re.search(r"gB +-Inf +NA +NA +NA", str(fit.summary(vcov=vcov))) and "-Inf" in str(fit)
    assert_allclose(fit.tidy()["estimate"][[0, 2]], np.log([4 / 3, 6 / 4]), rtol=1e-6)
    ratio = fit.ratios().set_index("level").loc["B"]
    assert ratio["ratio"] == ratio["conf_low"] == 0 and np.isnan(ratio["p_value"])
    assert np.isfinite(fit.coef()).all() and np.isfinite(fit.vcov()).all(axis=None)


def test_only_finite_functions_of_the_estimates_have_wald_tests():
    with pytest.warns(SeparationWarning):
        fit = glm("n ~ relevel(g, 'B')", COUNTS, Poisson())
    intercept, a, c = fit.coef().index
    assert fit.tidy()["estimate"].tolist() == [-np.inf, np.inf, np.inf]
    table = fit.delta_method(f"{c} - {a}")
    assert_allclose(table.iloc[0, :2], [np.log(6 / 4), np.sqrt(1 / 6 + 1 / 4)], rtol=1e-4)
    assert_allclose(
        fit.linear_hypothesis(f"{c} = {a}")["Chisq"].iloc[1],
        (table.iloc[0, 0] / table.iloc[0, 1]) ** 2,
        rtol=1e-4,
    )
    for verb in (fit.delta_method, fit.linear_hypothesis):
        with pytest.raises(rglm.GLMError, match="rests on infinite"):
            verb(f"{intercept} + 2 * {a}")


@pytest.mark.parametrize("n", [600, 250_000])
@pytest.mark.parametrize(
    ("formula", "family", "cause"),
    [
        ("I(count * (a != 'lo')) ~ x + a", "poisson", "there are no events where a is 'lo'."),
        ("I(count * (a != 'lo')) ~ C(a, sum) * x", "poisson", "no events where C(a, sum) is 'lo'."),
        ("I(binary | g < 'g02') ~ g", "binomial", "only events where g is 'g00', 'g01'."),
        ("I(binary & (a != 'lo' | z > 2)) ~ a * I(z > 2)", "binomial", "is 'lo:FALSE'."),
        ("I(binary * (a != 'hi')) ~ a * I(z > 2)", "binomial", "no events where a is 'hi'."),
        (
            "ifelse(a == 'hi' & kind == 'A', 'B', kind) ~ a",
            "multinomial",
            "'A' never occurs where a is 'hi'.",
        ),
        ("I(positive * (a != 'lo')) ~ a", rglm.Gaussian("log"), "lower limit where a is 'lo'."),
    ],
)
def test_the_warning_names_the_levels_that_lack_an_outcome(formula, family, cause, n):
    with pytest.warns(SeparationWarning, match=re.escape(cause)):
        glm(formula, simulated(n), family)


def test_an_infinite_mean_has_no_error_but_counts_in_the_family_of_comparisons():
    with pytest.warns(SeparationWarning):
        fit = glm("n ~ g", COUNTS, Poisson())
    assert fit.emmeans("g")["emmean"][1] == -np.inf
    assert_allclose(fit.emmeans("g", type="response")["rate"], [4 / 3, 0, 2], rtol=1e-6)
    pairs = fit.emmeans("g").pairs("bonferroni")
    assert pairs["estimate"][[0, 2]].tolist() == [np.inf, -np.inf]
    assert pairs["SE"][[0, 2]].isna().all() and "for 3 tests" in str(pairs)
    assert fit.emmeans("g", type="response").pairs()["ratio"][[0, 2]].tolist() == [np.inf, 0]
    assert "family of 3" in str(fit.emmeans("g").pairs())


@pytest.mark.parametrize("vcov", [None, "HC0"])
@pytest.mark.parametrize("shift", [0, 1e6])
def test_only_a_margin_at_its_bound_loses_its_error(vcov, shift):
    data = simulated(300).assign(x=lambda d: d.x + shift)
    data["binary"] *= data.a != "hi"
    with pytest.warns(SeparationWarning):
        fit = glm("binary ~ x + a", data, "binomial", epsilon=1e-12)
    ratios = fit.avg_comparisons("a", "ratio", vcov=vcov)
    at_bound = ratios["contrast"].str.contains("hi")
    assert ratios["std_error"].isna().equals(at_bound) and ratios["estimate"][at_bound].max() < 1e-6
    rest = glm("binary ~ x + a", data[data.a != "hi"], "binomial", epsilon=1e-12)
    slope, known = (x.avg_slopes("x", vcov=vcov)[["estimate", "std_error"]] for x in (fit, rest))
    assert_allclose(slope, known * rest.nobs() / fit.nobs(), rtol=1e-4)


def test_a_class_that_a_level_lacks_leaves_the_errors_of_the_other_classes():
    data = {"y": list("ppqqqr" + "pqqq"), "g": list("AAAAAA" + "BBBB")}
    with pytest.warns(SeparationWarning):
        means = rglm.multinom("y ~ g", data).emmeans("y", by="g")
    assert_allclose(means["SE"][3:], [np.sqrt(3 / 64), np.sqrt(3 / 64), np.nan], rtol=1e-4)


def test_the_sign_of_an_infinite_mean_is_not_that_of_the_iterate():
    data = {"g": np.repeat(np.arange(40), 2).astype(str), "n": [0, 0] + [900, 1100] * 39}
    with pytest.warns(SeparationWarning):
        fit = glm("n ~ g", data, Poisson())
    assert fit.predict({"g": ["1"]})[0] > 0 and fit.emmeans("~ 1")["emmean"][0] == -np.inf
