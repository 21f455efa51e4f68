"""`check` on additive models."""

import json
import re

import numpy as np
import pytest

import rglm
from rglm.diagnostics.omitted import Omitted
from tests.additive import KINDS, curved, fit_of


def advice(fit, name):
    return next(x.advice for x in fit.check().findings if x.name == name and x.failed)


@pytest.mark.parametrize("kind", [x for x in KINDS if x != "inverse_gaussian"])
def test_a_true_model_passes(kind):
    report = fit_of(kind, "f + s(x) + s(z, by = f, k = 5) + (1 | g)", curved()).check()
    assert not report.problems
    assert ".basis" not in str(report)


@pytest.mark.parametrize(
    ("term", "larger"),
    [
        ("s(x, k = 5)", "s(x, k = 10)"),
        ("s(x, bs = 'cc', k = 5)", "k = 10)"),
        ("s(x, by = f, k = 5)", "s(x, by = f, k = 10)"),
        ("te(x, z, k = c(5, 3))", "te(x, z, k = c(10, 6))"),
    ],
)
def test_a_small_basis_fails_and_the_advice_cures_it(term, larger):
    data = curved(600)
    data["normal"] = np.sin(6 * np.pi * data.x) + np.random.default_rng(1).normal(size=600)
    fit = fit_of("gaussian", f"f + {term}", data)
    assert fit.check().problems == ["basis size"]
    change = json.loads(re.search(r'update\(fit, (".*")\)', advice(fit, "basis size"))[1])
    assert change.endswith(larger)
    better = fit.update(change)
    assert len(better.recipe.formula.smooths) == 1
    assert not better.check().problems


def test_the_score_is_the_gain_of_least_squares_with_no_penalty():
    data = curved()
    fit = fit_of("gaussian", "f + s(x, k = 4)", data)
    x, new = rglm.model_matrix(fit).to_numpy(), np.array([data.z, data.v])
    smaller, larger = (np.linalg.lstsq(own, data.normal)[1][0] for own in (x, np.c_[x, new.T]))
    score = Omitted.of(fit).test(lambda row: new)
    assert score.missed + score.df * fit.dispersion == pytest.approx(smaller - larger)


def test_a_miss_too_small_to_matter_is_let_pass():
    data = curved(40_000)
    noise = np.random.default_rng(1).normal(size=len(data))
    data["normal"] = 5 * data.x + 0.07 * np.sin(8 * np.pi * data.x) + noise
    report = fit_of("gaussian", "s(x, bs = 'cr', k = 5)", data).check()
    assert not report.problems
    assert "is missed" in report.findings[1].figure


def test_concurvity_fails_where_there_is_no_collinearity():
    data = curved()
    data["near"] = (data.x - 0.5) ** 2 + data.v / 100
    assert fit_of("gaussian", "s(x) + s(near)", data).check().problems == ["concurvity"]
    assert "concurvity" not in fit_of("gaussian", "s(x) + s(z) + ti(x, z)", data).check().problems


def test_other_faults_get_advice_that_suits_a_gam():
    data = curved(600)
    fit = fit_of("poisson", "s(x)", data.assign(count=data.spread))
    assert "family=NegativeBinomial()" in advice(fit, "overdispersion")
    data["normal"] += 2 * np.exp(data.x + 2 * data.z)
    assert "ti(x, z)" in advice(fit_of("gaussian", "s(x) + s(z)", data), "link")


def test_large_random_effects_do_not_pass_for_a_wrong_link():
    failures = 0
    for seed in range(40):
        rng, data = np.random.default_rng(seed), curved(200, seed)
        g = rng.integers(50, size=200)
        x = rng.uniform(size=50)[g]
        y = np.sin(6 * x) + rng.normal(size=50)[g] + rng.normal(size=200)
        fit = fit_of("gaussian", "s(x, k = 6) + (1 | g)", data.assign(g=g, x=x, normal=y))
        failures += "link" in fit.check().problems
    assert failures <= 1


@pytest.mark.parametrize("shape", ["trend", "hump"])
def test_unequal_variance_is_found_and_weights_cure_it(shape):
    data = curved(400)
    sd = 0.2 + (data.z if shape == "trend" else np.sin(np.pi * data.z))
    noise = np.random.default_rng(1).normal(0, sd)
    data = data.assign(y=np.sin(2 * np.pi * data.x) + noise, w=(data.index > 50) / sd**2)
    fit = rglm.gam("y ~ s(x) + s(z)", data)
    assert fit.check().problems == ["constant variance"]
    assert not fit.update(weights="w").check().problems
