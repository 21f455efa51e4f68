"""Every verb on every kind of fit, and what must carry through each."""

import pandas as pd
import pytest
from fits import DATA, FITS, QUASI, fitted
from numpy.testing import assert_allclose

from rglm import GLMError

# Clustering on a, which is also a predictor, makes some two-way variances negative.
pytestmark = pytest.mark.filterwarnings("ignore:The variance of")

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
