"""`check` of mixed models. `benchmarks/check_mixed.py` measures its rates in many more."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from mixed import FITTERS, grouped
from scipy import special, stats

import rglm
from rglm import GLMError, check, glmer, lmer
from rglm.diagnostics.shape import Shape, powers

pytestmark = pytest.mark.filterwarnings("ignore::rglm.errors.SingularWarning")


def rows(levels=120, size=5, seed=1):
    rng, n = np.random.default_rng(seed), levels * size
    g, x = np.arange(n) // size, rng.normal(size=n)
    eta = 0.5 * x + rng.normal(0, 0.7, levels)[g]
    return pd.DataFrame({"g": g, "x": x, "eta": eta, "e": rng.normal(size=n)}), rng


def fitted(kind, y, data, right="x + (1 | g)"):
    data = data.assign(y=y)
    if kind == "trials":
        return glmer(f"cbind(y, 10 - y) ~ {right}", data, "binomial")
    if kind in ("poisson", "binomial"):
        return glmer(f"y ~ {right}", data, kind)
    return getattr(rglm, kind)(f"y ~ {right}", data)


def figures(fit):
    return {x.name: x for x in check(fit).findings}


TRUE = {
    "lmer": lambda d, r: d.eta + d.e,
    "binomial": lambda d, r: r.binomial(1, special.expit(2 * d.eta)),
    "trials": lambda d, r: r.binomial(10, special.expit(d.eta)),
    "poisson": lambda d, r: r.poisson(np.exp(d.eta)),
    "glmer_nb": lambda d, r: r.poisson(np.exp(d.eta) * r.gamma(2, 1, len(d))),
    "betareg": lambda d, r: r.beta(20 * special.expit(d.eta), 20 * special.expit(-d.eta)),
    "polr": lambda d, r: np.digitize(d.eta + r.logistic(size=len(d)), [-1, 1]),
}


@pytest.mark.parametrize("shape", [(150, 2), (10, 30), (12_000, 2)])
@pytest.mark.parametrize("kind", TRUE)
def test_a_true_model_passes(kind, shape):
    data, rng = rows(*shape)
    assert check(fitted(kind, TRUE[kind](data, rng), data)).problems == []


FAULTS = [
    ("overdispersion", "poisson", TRUE["glmer_nb"], "glmer_nb()"),
    (
        "overdispersion",
        "trials",
        lambda d, r: r.binomial(10, special.expit(d.eta + d.e)),
        "(1 | row)",
    ),
    ("underdispersion", "poisson", lambda d, r: np.rint(np.exp(2 + d.eta)), "polr()"),
    (
        "excess zeros",
        "poisson",
        lambda d, r: r.poisson(np.exp(1 + d.eta)) * (d.e < 0.8),
        'zeroinfl("y ~ x + (1 | g) | 1", data)',
    ),
    ("distribution", "lmer", lambda d, r: d.eta + np.exp(d.e), "qq"),
    ("constant variance", "lmer", lambda d, r: d.eta + np.exp(0.4 * d.eta) * d.e, "weights"),
    ("random effects", "lmer", lambda d, r: d.x + d.e + 6 * (d.g % 2), "ranef"),
    ("outlying levels", "lmer", lambda d, r: d.eta + d.e + 7 * (d.g == 3), "ranef"),
    ("link", "lmer", lambda d, r: d.eta + d.e + 0.4 * d.x**2, "ns(x"),
    ("separation", "binomial", lambda d, r: d.x > 0, "Merge"),
    (
        "proportional odds",
        "polr",
        lambda d, r: np.digitize(d.eta + np.exp(0.5 * d.x) * d.e, [-1, 1]),
        "nominal",
    ),
]


@pytest.mark.filterwarnings("ignore::rglm.errors.SeparationWarning")
@pytest.mark.parametrize(("name", "kind", "response", "remedy"), FAULTS)
def test_a_fault_is_found_with_its_remedy(name, kind, response, remedy):
    data, rng = rows()
    finding = figures(fitted(kind, response(data, rng), data))[name]
    assert finding.failed and remedy in finding.advice and "Quasi" not in finding.advice


def test_the_remedies_cure_their_faults():
    data, rng = rows()
    data["row"], y = data.index, rng.binomial(10, special.expit(data.eta + data.e))
    assert not check(fitted("trials", y, data, "x + (1 | g) + (1 | row)")).problems
    y = rng.poisson(np.exp(1 + data.eta)) * (data.e < 0.8)
    assert not check(fitted("zeroinfl", y, data, "x + (1 | g) | 1")).problems


def test_one_wild_level_among_few_does_not_hide_in_the_variance_that_it_causes():
    data, _ = rows(10, 20)
    finding = figures(fitted("lmer", data.eta + data.e + 12 * (data.g == 3), data))
    assert finding["outlying levels"].failed and "at '3'" in finding["outlying levels"].figure


def test_a_singular_fit_and_few_levels_are_notes():
    data, _ = rows(3, 40)
    found = check(fitted("lmer", data.e - data.e.groupby(data.g).transform("mean"), data, "(1|g)"))
    assert found.notes == ["singular fit", "few levels"] and not found.problems
    assert "note     Singular fit: the variance of (Intercept) by g is 0." in str(found)


def test_variances_that_cannot_be_told_apart_and_collinear_predictors_fail():
    data, _ = rows()
    data = data.assign(same=data.g + 1000, near=data.x + 0.01 * data.e[::-1].to_numpy())
    fit = fitted("lmer", data.eta + data.e, data, "x + near + (1 | g) + (1 | same)")
    assert {"variances", "collinearity"} <= set(check(fit).problems)


@pytest.mark.filterwarnings("ignore::rglm.errors.ConvergenceWarning")
def test_an_unfinished_search_fails():
    fit = glmer("count ~ x + (x | g)", grouped(), "poisson", maxit=1)
    assert figures(fit)["convergence"].failed and "maxit" in figures(fit)["convergence"].advice


@pytest.mark.filterwarnings("ignore::rglm.errors.SeparationWarning")
def test_groups_that_separate_the_responses_fail():
    data, _ = rows()
    assert "variances" in check(fitted("binomial", data.g % 2, data)).problems


@pytest.mark.parametrize("kind", FITTERS)
def test_every_model_is_checked_alike_each_time_whatever_its_weights(kind):
    data = grouped().assign(w=lambda d: d.w - 1, x=lambda d: d.x.mask(d.index < 3))
    fit = FITTERS[kind]("x + f + (x | g) + (1 | h)", data, weights="w")
    assert check(fit) == check(fit) and "nan" not in str(check(fit)).replace("variance", "").lower()


@pytest.mark.parametrize("right", ["(1 | g)", "0 + (1 | g)", "0 + x + (0 + x | g)", "(1 | top/g)"])
@pytest.mark.parametrize("kind", ["lmer", "poisson"])
def test_any_terms_can_be_checked(kind, right):
    assert "convergence" in figures(FITTERS[kind](right, grouped()))


@pytest.mark.parametrize("kind", ["lmer", "poisson", "zeroinfl"])
def test_dask_gives_the_same_report(kind):
    data = grouped().drop(columns="h")
    here, there = (FITTERS[kind]("x + (1 | g)", x) for x in (data, dd.from_pandas(data, 2)))
    assert str(check(here)) == str(check(there))


def test_a_saved_fit_has_no_rows_to_check(tmp_path):
    rglm.save(lmer("normal ~ x + (1 | g)", grouped()), tmp_path / "fit.json")
    with pytest.raises(GLMError, match="needs the rows"):
        check(rglm.load(tmp_path / "fit.json"))


@pytest.mark.parametrize("size", [10, 60, 1000])
def test_the_test_of_shape_has_its_level(size):
    samples = np.random.default_rng(1).normal(0.3, 2, (1000, size))
    shapes = [Shape.of(powers(x).sum(axis=1)) for x in samples]
    assert shapes[0][1:] == pytest.approx((stats.skew(samples[0]), stats.kurtosis(samples[0])))
    assert np.mean([x.p_value < 0.05 for x in shapes]) == pytest.approx(0.05, abs=0.02)
