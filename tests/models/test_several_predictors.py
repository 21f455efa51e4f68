"""A distribution with two linear predictors gets every verb, with no verb knowing of it."""

import json
from functools import cached_property
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pytest
from helpers import simulated
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import special, stats

import rglm
from rglm import Distribution, FormulaPart, GLMError, glm
from rglm.families.links import LINKS
from rglm.families.targets import Predictors, Scale

R = json.loads((Path(__file__).parents[1] / "reference/parts.json").read_text())
CARS = rglm.datasets.load("mtcars").assign(
    share=lambda d: d.mpg / 40, size=lambda d: d.cyl.astype("category")
)


class Beta(Distribution):
    """Beta regression (Ferrari and Cribari-Neto, 2004), with a log link for the precision."""

    name, links, bounds = "beta", ("logit",), (0.0, 1.0)
    parts = (FormulaPart("mean"), FormulaPart("precision", "(phi)_"))

    @cached_property
    def targets(self):
        return {
            "response": Predictors((0,), Scale(self.link)),
            "link": Predictors((0,)),
            "precision": Predictors((1,), Scale(LINKS["log"])),
        }

    def shapes(self, eta):
        return special.expit(eta[0]) * np.exp(eta[1]), special.expit(-eta[0]) * np.exp(eta[1])

    def starting_eta(self, y, trials):
        return np.array([special.logit(y), np.zeros(len(y))])

    def working(self, y, eta):
        a, b = self.shapes(eta)
        slopes = np.array([[a * b / (a + b), -a * b / (a + b)], [a, b]])  # of a and b in each η
        score = np.log([y, 1 - y]) - special.digamma([a, b]) + special.digamma(a + b)
        weights = np.eye(2)[:, :, None] * special.zeta(2, [a, b]) - special.zeta(2, a + b)
        return (
            -2 * stats.beta.logpdf(y, a, b),
            np.einsum("kin,in->kn", slopes, score),
            np.einsum("kin,ijn,ljn->kln", slopes, weights, slopes),
        )

    def log_likelihood(self, y, eta, weights, dispersion, trials):
        return weights * stats.beta.logpdf(y, *self.shapes(eta))

    def response_variance(self, eta):
        return stats.beta.var(*self.shapes(eta))

    def distribution_function(self, y, eta, dispersion):
        return special.betainc(*self.shapes(eta), y)

    def draw(self, rng, eta, dispersion):
        return rng.beta(*self.shapes(eta))


@pytest.fixture(scope="module", params=["memory", "dask"])
def fit(request):
    data = CARS if request.param == "memory" else dd.from_pandas(CARS, 3, sort=False)
    return glm("share ~ wt + size | am", data, Beta())


VERBS = {
    "coef": lambda fit: fit.coef(),
    "vcov": lambda fit: fit.vcov(),
    "aic": lambda fit: fit.AIC(),
    "mean": lambda fit: fit.predict(CARS),
    "precision": lambda fit: fit.predict(CARS, "precision", se_fit=True)["fit"],
    "pearson": lambda fit: fit.residuals("pearson"),
    "quantile": lambda fit: fit.residuals("quantile"),
    "drop1": lambda fit: fit.drop1(test="Chisq")["LRT"][1:],
    "add1": lambda fit: fit.add1("~ . + hp | . + hp", test="Chisq")["LRT"][1:],
    "sandwich": lambda fit: fit.vcov_hc("HC0"),
    "clustered": lambda fit: fit.vcov_cl("carb"),
    "means": lambda fit: fit.emmeans("size")[["emmean", "SE"]],
    "slope": lambda fit: fit.avg_slopes("wt")[["estimate", "std_error"]],
    "offset": lambda fit: fit.update(". ~ wt + offset(hp/500) | . + offset(qsec/20)").coef(),
}


@pytest.mark.parametrize("verb", VERBS)
def test_a_verb_agrees_with_rs_betareg(fit, verb):
    assert_allclose(np.asarray(VERBS[verb](fit)), R[verb], rtol=2e-4, atol=1e-7)


def test_each_part_has_its_own_terms_and_names(fit):
    assert list(fit.coef().index[-3:]) == ["size8", "(phi)_(Intercept)", "(phi)_am"]
    assert [(x.name, len(x.terms)) for x in fit.model.predictors] == [("mean", 3), ("precision", 2)]
    assert list(fit.anova().index) == ["NULL", "wt", "size", "(phi)_am"]
    assert fit.update(". ~ . - wt").formula == "share ~ size | am"
    assert fit.update(". ~ . | . - am").formula == "share ~ wt + size | 1"
    assert (fit.df_residual, fit.df_null) == (26, 30)
    assert_allclose(fit.anova(type=2)["LR Chisq"], R["drop1"], rtol=1e-5)
    assert_allclose(fit.anova()["Deviance"].sum(), fit.null_deviance - fit.deviance)
    with pytest.raises(GLMError, match=r"3 parts between bars.*mean \| precision"):
        fit.update(". ~ . | . | hp")


def test_profiles_selection_and_errors_of_predictions():
    fit = glm("share ~ wt + size | am", CARS, Beta())
    for end in fit.confint("(phi)_am").iloc[0]:
        held = fit.update(f". ~ . | offset({end} * am)")
        assert_allclose(held.deviance - fit.deviance, stats.chi2.ppf(0.95, 1), rtol=1e-4)
    chosen = fit.step("~ . + hp | . + wt", trace=False)
    neighbours = [
        chosen.drop1()["AIC"],
        chosen.add1("~ . + hp + qsec | . + wt")["AIC"].drop("qsec"),
    ]
    assert chosen.aic < fit.aic and all(x.idxmin() == "<none>" for x in neighbours)
    row, vcov = CARS[:1], np.array(R["vcov"])
    precision = fit.predict(row, "precision", se_fit=True)
    assert_allclose(precision.se_fit / precision.fit, np.sqrt(vcov[4:, 4:].sum()), rtol=1e-4)


def test_reports_and_refusals():
    fit = glm("share ~ wt + size | am", CARS, Beta())
    assert "(phi)_am" in str(fit.summary()) and fit.check().problems == []
    assert_allclose(fit.ratios(method="wald")["ratio"][0], np.exp(R["coef"][1]), rtol=1e-5)
    assert_allclose(fit.simulate(4000, seed=0).mean(axis=1), R["mean"], rtol=0.02)
    assert_allclose(fit.augment()[".fitted"], R["mean"], rtol=1e-5)
    assert all(ax.has_data() for x in ("effects", "forest", "qq") for ax in fit.plot(x).axes)
    pyplot.close("all")
    for verb in (fit.hatvalues, fit.vif, fit.vcov_hc, fit.residuals, fit.dfbeta):
        with pytest.raises(GLMError, match=r"not defined|no deviance"):
            verb()


@pytest.mark.parametrize("rows", [400, 130_000])
def test_a_column_is_aliased_only_within_its_own_part(rows):
    data = simulated(rows).assign(y=lambda d: d.positive / (d.positive + 2))
    known = glm("y ~ x + g | x + a", data, Beta())
    fit = glm("y ~ x + g | x + I(2 * x) + a", data, Beta())
    assert fit.coef().index[fit.coef().isna()].tolist() == ["(phi)_I(2 * x)"]
    assert_allclose(
        fit.tidy().dropna().iloc[:, 1:3], known.tidy().iloc[:, 1:3], rtol=1e-3, atol=1e-5
    )
    shifted = glm("y ~ I(x + 1e7) + g | I(x + 1e7) + a", data, Beta())
    assert_allclose(
        shifted.predict(data[:5], "precision"), known.predict(data[:5], "precision"), rtol=1e-4
    )
