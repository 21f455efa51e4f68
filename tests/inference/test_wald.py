"""Wald, likelihood-ratio and Breusch-Pagan tests, against identities."""

import dask.dataframe as dd
import numpy as np
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

from rglm import GLMError, GLMWarning, SeparationWarning, anova, glm, lm, lrtest, multinom, waldtest

DATA = simulated(300).assign(s=lambda d: d.z > 2)
HOLED = DATA.query("a != 'hi' or not s")


@pytest.mark.parametrize("type", [2, 3])
@pytest.mark.parametrize("data", [DATA, HOLED, HOLED.assign(x=1e9 * HOLED.x)], ids="ABC")
@pytest.mark.parametrize(
    "terms", ["a * s * x", "a/s + poly(x, 2)", "0 + a * s", "a * s + I(2 * x) + x"]
)
def test_wald_tests_of_least_squares_are_its_f_tests(terms, data, type):
    fit = lm(f"real ~ {terms}", data)
    wald, squares = anova(fit, type=type, test="Wald"), anova(fit, type=type)
    assert_allclose(wald[["Df", "F"]], squares[["Df", "F value"]], rtol=1e-6)


@pytest.mark.parametrize("type", [2, 3])
def test_robust_tests_of_terms_do_not_depend_on_the_coding(type):
    tables = [
        anova(
            multinom("kind ~ a * s + x", DATA, contrasts={"a": coding}, epsilon=1e-13),
            type=type,
            vcov="HC1",
        )
        for coding in ("treatment", "helmert")
    ]
    assert_allclose(*tables, rtol=1e-5)


def test_a_fit_that_carries_a_covariance_tests_its_terms_by_it():
    plain, carrying = (glm("spread ~ a + x", DATA, "poisson", vcov=v) for v in (None, "~ g"))
    assert_allclose(anova(carrying, type=2), anova(plain, type=2, vcov="~ g"))
    assert_allclose(waldtest(carrying, "x"), waldtest(plain, "x", vcov="~ g"))
    assert_allclose(anova(carrying, type=2, test="LRT"), anova(plain, type=2))
    for table in (anova(carrying, type=2, test="LRT"), lrtest(carrying)):
        assert "take no account of clustering by g" in str(table)


def test_a_term_that_has_no_wald_test_leaves_the_others_theirs():
    with pytest.warns(GLMWarning, match="g is not tested.*fewer clusters"):
        table = anova(lm("real ~ g + x", DATA), type=2, vcov="~ a")
    assert table["F"].isna().tolist() == [True, False, True]
    with pytest.warns(SeparationWarning):
        fit = glm("count ~ a + x", DATA.assign(count=DATA["count"] * (DATA.a != "hi")), "poisson")
    with pytest.warns(GLMWarning, match="a is not tested.*infinite"):
        assert anova(fit, type=2, test="Wald")["Chisq"].isna().tolist() == [True, False]


def test_dropping_terms_keeps_the_rows_and_the_offset():
    data = DATA.assign(x=DATA.x.mask(DATA.index < 9))
    fit = glm("count ~ x + a + offset(log(z))", data, "poisson")
    assert_allclose(lrtest(fit)["Chisq"].iloc[1], fit.null_deviance - fit.deviance)
    assert_allclose(lrtest(fit, "x")["Chisq"].iloc[1], fit.drop1(test="LRT").loc["x", "LRT"], 1e-6)


def test_the_breusch_pagan_test_of_a_weighted_fit_does_not_depend_on_units_or_storage():
    other = DATA.assign(w=DATA.w / 1000, real=1e6 * DATA.real)
    fits = [
        lm("real ~ x + a", x, weights="w") for x in (DATA, dd.from_pandas(other, npartitions=3))
    ]
    for terms in (None, "~ z * s"):
        assert_allclose(*(fit.bptest(terms).statistic for fit in fits))
    assert_allclose(fits[0].update("~ . - 1").bptest().statistic, fits[0].bptest().statistic)


def test_the_clustered_hc3_of_least_squares_is_the_jackknife():
    fit = lm("real ~ x + a", DATA)
    changes = [lm("real ~ x + a", DATA[DATA.g != g]).coef() - fit.coef() for g in set(DATA.g)]
    assert_allclose(fit.vcov_cl("g", "HC3"), np.transpose(changes) @ changes)


@pytest.mark.parametrize("type", ["HC2", "HC3"])
def test_clusters_of_one_row_give_the_heteroskedastic_covariance(type):
    fit = glm("count ~ x + a", DATA, "poisson", weights="w")
    assert_allclose(fit.vcov_cl(np.arange(300), type), fit.vcov_hc(type))


def test_a_clusters_own_effect_changes_nothing_but_the_centring():
    centred = DATA[["real", "x"]] - DATA.groupby("g")[["real", "x"]].transform("mean")
    within = lm("real ~ 0 + x", centred).vcov_cl(DATA.g, "HC2")
    assert_allclose(lm("real ~ x + g", DATA).vcov_cl("g", "HC2").loc["x", "x"], within.iloc[0, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("anova(fit, vcov='HC1')", "type=2 or 3"),
        ("anova(fit, fit.update('~ x'), vcov='HC1')", "see waldtest"),
        ("anova(fit, type=2, vcov='HC1', test='LRT')", "test must be one of"),
        ("waldtest(fit, '~ z')", "with some terms left out"),
        ("waldtest(fit, fit.update('~ x', offset='z'))", "with some terms left out"),
        ("waldtest(fit, 'a', 'x', vcov=fit.vcov())", "covariance of one fit"),
        ("lrtest(fit, 'aa')", "no term 'aa'. Did you mean 'a'"),
        ("lrtest(fit, '~ g')", "not nested"),
        ("lrtest(fit, fit.update(family='gaussian'))", "density"),
        ("lrtest(fit, fit.update('~ x', data=DATA[1:]))", "different rows"),
        ("lrtest(fit, fit.update('spread ~ x'))", "different responses"),
        ("lm('real ~ 1', DATA).bptest()", "no term for the variance"),
        ("fit.update(data=dd.from_pandas(DATA, npartitions=2)).vcov_cl('g', 'HC2')", "in memory"),
    ],
)
def test_what_cannot_be_tested_as_asked_is_refused(call, message):
    with pytest.raises(GLMError, match=message):
        eval(call, globals() | {"fit": glm("count ~ x + a", DATA, "poisson")})
