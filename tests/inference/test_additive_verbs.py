"""The verbs of additive models, against mgcv, emmeans and marginaleffects."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from additive import KINDS
from numpy.testing import assert_allclose
from scipy import stats

import rglm
from rglm import GLMError

R = json.loads((Path(__file__).parents[1] / "reference" / "additive_verbs.json").read_text())
DATA, NEW = pd.DataFrame(R["data"]), pd.DataFrame(R["new"])
RESPONSES = {"gaussian": "y", "poisson": "count", "quasipoisson": "spread", "negbin": "spread"}
WIDE = "f * v + s(x, by = f) + s(z) + (1 | g) + offset(log(w) / 9)"
SMALL, LARGE = "f + s(x)", "f + s(x) + s(z) + (1 | g)"
each_kind = pytest.mark.parametrize("kind", RESPONSES)


@cache
def fitted(kind, right):
    return rglm.gam(f"{RESPONSES[kind]} ~ {right}", DATA, KINDS[kind][1])


def near(got, want, tolerance=2e-3):
    assert_allclose(np.asarray(got, float), np.asarray(want, float), tolerance, tolerance / 4)


@each_kind
def test_terms_match_mgcv(kind):
    terms = fitted(kind, WIDE).predict(NEW, "terms", se_fit=True)
    assert list(terms["fit"]) == R[kind]["labels"]
    near(terms["fit"], R[kind]["terms"])
    near(terms["se_fit"], R[kind]["term_errors"], 1e-2)


@each_kind
def test_predictions_beyond_the_range_match_mgcv_with_any_terms_left_out(kind):
    fit, numbers = fitted(kind, WIDE), ["fit", "se_fit"]
    near(fit.predict(NEW, "response", se_fit=True)[numbers], R[kind]["whole"], 5e-3)
    for how in ({"exclude": "s(g)"}, {"re_form": "~0"}):
        near(fit.predict(NEW.drop(columns="g"), se_fit=True, **how)[numbers], R[kind]["typical"])
    rest = fit.predict(NEW.drop(columns="z"), se_fit=True, exclude=["s(x):fb", "s(z)", "f:v"])
    near(rest[numbers], R[kind]["excluded"])


@each_kind
def test_wald_tests_of_terms_match_mgcv(kind):
    fit = fitted(kind, WIDE)
    table = fit.anova()
    near(table.parametric, R[kind]["wald"])
    near(table.smooths, fit.summary().smooths)
    assert list(table.index) == R[kind]["labels"]


@each_kind
def test_comparison_matches_mgcv(kind):
    table, want = rglm.anova(fitted(kind, SMALL), fitted(kind, LARGE)), R[kind]["compared"]
    near(table.iloc[:, :2], [row[:2] for row in want])
    near(table.iloc[1, 2:-1], want[1][2:-1], 2e-2)
    near(np.log(table.iloc[1, -1]), np.log(want[1][-1]), 2e-2)


@each_kind
def test_means_and_margins_match(kind):
    fit, want, numbers = fitted(kind, LARGE), R[kind], ["estimate", "std_error"]
    means = fit.emmeans("f")
    near(means.iloc[:, 1:4], want["means"])
    assert "set to zero: s(g)" in str(means)
    near(fit.emtrends("f", var="x").iloc[:, 1:4], want["trends"])
    near(fit.avg_slopes("x")[numbers], want["slopes"])
    near(fit.avg_comparisons("f")[numbers], want["comparisons"])
    assert set(fit.avg_slopes()["term"]) == {"f", "x", "z"}


@each_kind
def test_residuals_match_mgcv(kind):
    kinds = ("deviance", "pearson", "working", "response")
    for name, want in zip(kinds, np.transpose(R[kind]["residuals"])):
        if (kind, name) != ("negbin", "working"):  # mgcv's nb() has Newton's, and not Fisher's
            near(fitted(kind, LARGE).residuals(name)[:5], want)


def test_anova_prints_as_mgcv():
    text = str(fitted("gaussian", "f * v + s(x)").anova())
    assert text.replace("37.72", "37.71").endswith(  # F is on the edge between them
        "y ~ f * v + s(x)\n\nParametric Terms:\n    df     F p-value\nf    2 1.583   0.208\n"
        "v    1 0.838   0.361\nf:v  2 0.142   0.868\n\nApproximate significance of smooth terms:\n"
        "       edf Ref.df     F p-value\ns(x) 6.194  7.359 37.71  <2e-16"
    )


def test_means_and_margins_are_averages_of_predictions():
    fit = fitted("poisson", LARGE)
    grid = pd.DataFrame({"f": list("abc"), "x": DATA.x.mean(), "z": DATA.z.mean()})
    want = fit.predict(grid, "response", se_fit=True, re_form="~0")
    near(fit.emmeans("f", mode="response").iloc[:, 1:3], want[["fit", "se_fit"]], 1e-9)
    typical = fit.predict(type="response", re_form="~0").mean()
    unknown = DATA.assign(g="new")
    for table in (
        fit.avg_predictions(re_form="~0"),
        fit.avg_predictions(newdata=unknown, allow_new_levels=True),
    ):
        near(table["estimate"], [typical], 1e-9)
    by_group = fit.avg_predictions("g", newdata=unknown, allow_new_levels=True)
    near(by_group["estimate"], fit.avg_predictions("g")["estimate"], 1e-9)
    assert (fit.avg_comparisons("g")["std_error"] > 0).all()
    near(
        fit.avg_slopes("x", newdata=unknown, allow_new_levels=True)["estimate"],
        fit.avg_slopes("x", re_form="~0")["estimate"],
        1e-9,
    )


def test_without_smooths_the_tests_are_those_of_least_squares():
    fit, plain = fitted("gaussian", "f * v"), rglm.lm("y ~ f * v", DATA)
    near(fit.confint(), plain.confint(), 1e-6)
    for kind in (2, 3):
        want = plain.anova(type=kind).loc[["f", "v", "f:v"], "F value"]
        near(fit.anova(type=kind)["F"][:3], want, 1e-6)


def test_parametric_terms_have_wald_intervals_and_tests():
    fit = fitted("gaussian", LARGE)
    estimate, error = fit.summary().coefficients.to_numpy().T[:2]
    near(fit.confint()["97.5 %"], estimate + stats.t.ppf(0.975, fit.df_residual) * error, 1e-9)
    want = fit.anova().loc["f", "p-value"]
    near(rglm.waldtest(fit, "f").iloc[1, -1], want, 1e-9)
    near(fit.linear_hypothesis(["fb", "fc"], test="F").iloc[1, -1], want, 1e-9)
    near(fit.delta_method("2 * fb")["SE"], [2 * error[1]], 1e-6)


def test_an_ordered_by_keeps_its_curves_under_other_contrasts():
    data = DATA.assign(f=pd.Categorical(DATA.f, ordered=True))
    fit = rglm.gam("count ~ f * v + s(x) + s(x, by = f) + (1 | g)", data, "poisson")
    table = fit.ratios()
    assert set(table["term"]) == {"f", "v", "f:v"}
    at = pd.DataFrame({"f": ["a", "b"], "v": 0})
    eta = fit.predict(at, exclude=["s(x)", "s(x):f", "s(g)"])
    near(table["ratio"].iloc[1], np.exp(eta[1] - eta[0]), 1e-9)
    near(fit.anova(type=3).loc["f:v", "Chisq"], fit.anova().loc["f:v", "Chi.sq"], 1e-9)


@pytest.mark.parametrize(
    ("verb", "advice"),
    [
        (lambda fit: fit.drop1(), "select=True"),
        (lambda fit: fit.add1("~ . + v"), "select=True"),
        (lambda fit: fit.step(), "select=True"),
        (lambda fit: fit.anova(type=1), "two fits"),
        (lambda fit: fit.anova(test="Rao"), "Wald F"),
        (lambda fit: rglm.anova(fit, fit, test="Rao"), "Chisq"),
        (lambda fit: rglm.anova(fit, fit, vcov="HC0"), "waldtest"),
        (lambda fit: rglm.anova(fit, rglm.lmer("y ~ (1 | g)", DATA)), "both with gam"),
        (lambda fit: rglm.lrtest(fit, "f"), "anova"),
        (lambda fit: rglm.waldtest(fit, "s(x)"), "each smooth"),
        (lambda fit: fit.confint(method="profile"), "wald"),
        (lambda fit: fit.summary(dispersion=2), "quasi"),
        (lambda fit: fit.summary(vcov="HC3"), "quasi"),
        (lambda fit: fit.vcov_cl("g"), "for clusters"),
        (lambda fit: fit.tidy(conf_int=True, parametric=False), "no one estimate"),
        (lambda fit: rglm.ranef(fit), "filter"),
        (lambda fit: fit.confint(method="boot"), "wald"),
        (lambda fit: fit.update(family=rglm.Multinomial()), "one linear predictor"),
        (lambda fit: fit.predict(exclude="s(y)"), "no term"),
        (lambda fit: fit.predict(re_form="~ (1 | f)"), "random terms"),
        (lambda fit: fit.predict(NEW.drop(columns="g")), "re_form"),
        (lambda fit: fit.predict(NEW.assign(g="?"), unseen="reference"), "allow_new_levels"),
        (lambda fit: fit.predict(NEW.assign(f="?"), allow_new_levels=True), "never saw"),
        (lambda fit: fit.predict(interval="prediction", exclude="f"), "all its terms"),
    ],
)
def test_refusals_say_what_to_use(verb, advice):
    with pytest.raises(GLMError, match=advice):
        verb(fitted("gaussian", LARGE))
