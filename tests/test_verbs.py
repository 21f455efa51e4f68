"""Every verb on every kind of fit, and what must carry through each."""

import functools

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from numpy.testing import assert_allclose
from scipy import stats

import rglm
from rglm import GLMError, glm, lm
from rglm.inference.multiplicity import range_tail

# Clustering on a, which is also a predictor, makes some two-way variances negative.
pytestmark = pytest.mark.filterwarnings("ignore:The variance of")
DATA = simulated(400)
DATA.loc[[3, 50], "x"] = np.nan
DATA.loc[[5, 60, 61], "w"] = 0
DATA["twice"] = 2 * DATA.z
FITS = {
    "lm": ("real", None, {}),
    "gaussian": ("positive", rglm.Gaussian("log"), {}),
    "binomial": ("binary", rglm.Binomial("probit"), {}),
    "trials": ("cbind(count, 3)", rglm.Binomial(), {}),
    "poisson": ("count", rglm.Poisson(), {}),
    "gamma": ("positive", rglm.Gamma("log"), {}),
    "inverse gaussian": ("positive", rglm.InverseGaussian("log"), {}),
    "quasipoisson": ("spread", rglm.QuasiPoisson(), {}),
    "quasibinomial": ("binary", rglm.QuasiBinomial(), {}),
    "quasi": ("positive", rglm.Quasi("log", "mu^2"), {}),
    "tweedie": ("count", rglm.Tweedie(1.5), {}),
    "fixed theta": ("spread", rglm.NegativeBinomial(2), {}),
    "glm_nb": ("spread", rglm.NegativeBinomial(), {}),
    "firth": ("binary", rglm.Binomial(), {"method": "firth"}),
    "multinom": ("kind", rglm.Multinomial(), {"offset": None}),
}
QUASI = {"quasipoisson", "quasibinomial", "quasi"}
# Each verb, and the fits for which it must refuse.
VERBS = {
    "summary().coefficients": set(),
    "summary(vcov='HC1').coefficients": set(),
    "vcov()": set(),
    "fitted()": set(),
    "model_matrix()": set(),
    "glance()": set(),
    "tidy(conf_int=True, exponentiate=True)": set(),
    "augment()": set(),
    "residuals('pearson')": set(),
    "residuals('deviance')": {"multinom"},
    "predict(DATA[:3], 'response', interval='confidence', vcov='HC0')": set(),
    "predict(type='terms')": {"multinom"},
    "predict(DATA[:3], interval='prediction')": set(FITS) - {"lm"},
    "confint()": set(),
    "anova()": set(),
    "anova(test='Rao')": {"firth"},
    "anova(type=2)": set(),
    "anova(type=3, test='F')": set(),
    "update('. ~ . - a').anova(fit)": set(),
    "drop1(test='Chisq')": set(),
    "add1('~ . + g + x:a', test='F')": set(),
    "step(trace=False).coefficients": QUASI | {"tweedie", "firth"},
    "vcov_hc()": {"multinom"},
    "vcov_cl(['g', 'a'])": set(),
    "linear_hypothesis(f'{name} = 1')": set(),
    "delta_method(f'exp({name})')": set(),
    "emmeans('a', type='response')": set(),
    "emmeans('a', vcov='HC0').pairs('holm')": set(),
    "avg_slopes()": set(),
    "avg_comparisons('a', 'ratio')": set(),
    "ratios(method='wald')": {"lm", "binomial"},
    "hatvalues()": {"multinom"},
    "cooks_distance()": {"multinom"},
    "rstandard()": {"multinom"},
    "rstudent()": {"multinom"},
    "dffits()": {"multinom"},
    "dfbeta()": {"multinom"},
    "dfbetas()": {"multinom"},
    "vif()": {"multinom"},
}
RANDOM = {
    "residuals('quantile', seed=1)": QUASI | {"multinom"},
    "simulate(2, seed=1)": QUASI,
    "dispersion_test()": set(FITS) - {"poisson", "quasipoisson"},
    "check()": set(),
}


@functools.cache
def fitted(kind, messy=True):
    """With weights and an offset; if `messy`, also an aliased column and unused rows."""
    response, family, options = FITS[kind]
    data = DATA if messy else DATA.dropna().query("w > 0")
    formula = f"{response} ~ x + a + z" + " + I(2 * z)" * messy
    options = {"weights": "w", "offset": "z / 5"} | options
    return lm(formula, data, **options) if family is None else glm(formula, data, family, **options)


def call(verb, fit):
    return eval(f"fit.{verb}", {"fit": fit, "DATA": DATA, "name": fit.vcov().index[1]})


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("verb", VERBS | RANDOM)
def test_every_verb_works_or_gives_its_reason(verb, kind):
    if kind in (VERBS | RANDOM)[verb]:
        with pytest.raises(GLMError, match=r"\w+ \w+ \w+"):
            call(verb, fitted(kind))
        return
    result = call(verb, fitted(kind))
    assert str(result) == str(call(verb, fitted(kind)))
    if hasattr(result, "_repr_html_"):
        assert "<div" in result._repr_html_()


@pytest.mark.parametrize("kind", FITS)
def test_aliased_columns_and_rows_that_count_for_nothing_change_nothing(kind):
    differ = (
        "terms",
        "type=2",
        "type=3",
        "drop1",
        "step",
        "augment",
        "tidy",
        "ratios",
        "model_matrix",
    )
    for verb in (
        v for v in VERBS if kind not in VERBS[v] and not any(word in v for word in differ)
    ):
        messy, clean = (
            pd.DataFrame(call(verb, fitted(kind, m))).select_dtypes("number") for m in (True, False)
        )
        clean = clean.drop(index="z", errors="ignore") if "vif" in verb else clean
        assert_allclose(
            messy.loc[clean.index, clean.columns], clean, rtol=2e-4, atol=1e-7, err_msg=verb
        )


@pytest.mark.parametrize("kind", sorted(set(FITS) - QUASI - {"multinom"}))
def test_simulated_responses_refit_with_normal_quantile_residuals(kind):
    response, family, options = FITS[kind]
    data = simulated(3000).assign(n=lambda d: d["count"] + 3)
    fit = glm(f"{response} ~ x + a", data, family or "gaussian", **options)
    refit = fit.update(
        "cbind(y, n - y) ~ ." if kind == "trials" else "y ~ .",
        data=data.assign(y=fit.simulate(seed=0).sim_1),
    )
    assert stats.kstest(refit.residuals("quantile", seed=0), "norm").pvalue > 0.001
    assert (abs(refit.coefficients - fit.coefficients) < 4 * np.sqrt(np.diag(refit.vcov()))).all()


def test_na_exclude_pads_every_per_row_result():
    fit = glm("count ~ x", DATA, "poisson", na_action="exclude", subset="z > 1.1")
    for result in (
        fit.fitted(),
        fit.residuals(),
        fit.hatvalues(),
        fit.dfbetas().x,
        fit.simulate().sim_1,
        fit.augment()[".hat"],
    ):
        assert result.isna().equals(DATA.x[DATA.z > 1.1].isna())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"formula": ". ~ . + x"}, r"different rows \(400 and 398\)"),
        ({"formula": "spread ~ ."}, "different responses: count and spread"),
        ({"weights": "w + 1"}, "weights"),
        ({"family": "quasipoisson"}, "different families"),
    ],
)
def test_fits_that_cannot_be_compared_say_why(change, message):
    fit = glm("count ~ a", DATA, "poisson")
    with pytest.raises(GLMError, match=message):
        fit.anova(fit.update(**change))


def test_selection_refuses_to_change_the_rows():
    with pytest.raises(GLMError, match="Missing values in 'x'"):
        glm("count ~ a", DATA, "poisson").add1("~ . + x")


def test_profile_ends_are_roots():
    data = DATA.dropna()[:40]
    fit = glm("positive ~ x + z", data, rglm.Gamma("log"), epsilon=1e-13)
    for end in fit.confint("x", level=0.9).iloc[0]:
        held = fit.update(". ~ z", offset=end * data.x)
        assert_allclose(
            (held.deviance - fit.deviance) / fit.dispersion, stats.chi2.ppf(0.9, 1), rtol=1e-5
        )


def test_type_three_tests_do_not_depend_on_the_coding():
    tables = [
        glm("count ~ a * g", DATA, "poisson", contrasts={"a": name}).anova(type=3)
        for name in ("contr.SAS", "contr.poly")
    ]
    assert_allclose(*tables, rtol=1e-6)


def test_a_row_that_breaks_an_alias_draws_a_warning():
    fit = lm("real ~ z + twice", DATA)
    fit.predict({"z": 7, "twice": 14})
    with pytest.warns(rglm.GLMWarning, match="1 of the new rows"):
        fit.predict({"z": [7, 7], "twice": [14, 3]})


def test_trace_prints_each_iteration(capsys):
    fit = glm("count ~ z", DATA, "poisson", trace=True)
    assert (
        capsys.readouterr().out.splitlines()[-1]
        == f"Deviance = {fit.deviance:.7g} Iterations - {fit.iter}"
    )


def test_every_verb_is_a_method_with_a_documented_r_equivalent():
    functions = {name for name in rglm.__all__ if name[0].islower() or name in ("AIC", "BIC")}
    for name in functions - {"datasets", "deviance", "glm", "glm_nb", "lm", "load", "multinom"}:
        assert getattr(rglm.Fit, name) is getattr(rglm, name)
    for name in set(rglm.__all__) - {"datasets"}:
        text = getattr(rglm, name).__doc__
        assert ">>>" in text and ("R:" in text or "R has no" in text), name


@pytest.mark.parametrize("df", [1, 4, 50, 5000, np.inf])
@pytest.mark.parametrize(("q", "means"), [(0.3, 3), (3.5, 3), (5, 40), (7, 6)])
def test_the_studentized_range_matches_scipy(q, means, df):
    assert_allclose(range_tail(q, means, df), stats.studentized_range.sf(q, means, df), rtol=1e-5)


def test_a_factor_with_a_contrast_may_leave_the_model_and_come_back():
    cars = rglm.datasets.load("mtcars")
    fit = lm("qsec ~ wt + hp + factor(gear)", cars, contrasts={"factor(gear)": "contr.sum"})
    smaller = fit.update(". ~ . - factor(gear)")
    assert_allclose(smaller.update(". ~ . + factor(gear)").coef(), fit.coef())
    assert fit.step(k=12, trace=False).formula == "qsec ~ hp"
    with pytest.raises(GLMError, match="no factor"):
        smaller.update(contrasts={"factor(gears)": "contr.sum"})


def test_a_fit_may_be_the_scope():
    def largest():
        limit = 2  # noqa: F841
        return lm("real ~ a * I(z > limit) + w", DATA)

    null, full, text = lm("real ~ 1", DATA), largest(), "~ a * I(z > 2) + w"
    for scope in (full, {"lower": null, "upper": full}):
        assert_allclose(null.step(scope, trace=False).coef(), null.step(text, trace=False).coef())
    assert_allclose(null.add1(full), null.add1(text))
    assert list(full.drop1(lm("real ~ w", DATA)).index) == ["<none>", "w"]
    with pytest.raises(GLMError, match="scope must be"):
        null.step([null, full])
