"""What must not change a mixed fit, and what a mixed fit refuses."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed import FITTERS, assert_near, grouped

import rglm
from rglm import GLMError

pytestmark = pytest.mark.filterwarnings("ignore::rglm.SingularWarning")
DATA, TERMS = grouped(), "x + f + (x | g)"
WITH_PRECISIONS = ("lmer", "lmer_ml", "gamma_log", "gamma_inverse", "gaussian_log")
every_kind = pytest.mark.parametrize("kind", FITTERS)
few = settings(max_examples=3)


@cache
def known(kind, terms=TERMS):
    return FITTERS[kind](terms, DATA)


def assert_same(fit, other):
    assert fit.converged
    assert_near(fit.loglik(), other.loglik(), 1e-8)
    assert_near(*(x.summary().coefficients for x in (fit, other)), 2e-3, 1e-4)
    assert_near(*(x.var_corr()["vcov"] for x in (fit, other)), 1e-3, 1e-5)


def assert_same_predictions(fit, other):
    assert fit.converged
    assert_near(fit.fitted().sort_index(), other.fitted(), 1e-3, 1e-4)


@every_kind
@few
@given(seed=st.integers(0, 1000))
def test_the_order_of_rows_and_the_labels_of_levels(kind, seed):
    labels = dict(zip(sorted(set(DATA.g)), np.random.default_rng(seed).permutation(20) * 7))
    data = DATA.sample(frac=1, random_state=seed).assign(g=lambda d: d.g.map(labels))
    fit, other = FITTERS[kind](TERMS, data), known(kind)
    assert_same(fit, other)
    assert_near(fit.ranef()["g"].loc[list(map(str, labels.values()))], other.ranef()["g"], 0, 1e-4)


@every_kind
@few
@given(unit=st.sampled_from([-1e6, 1e-6, 365.0]), origin=st.sampled_from([2000.0, -50.0, 1e5]))
def test_the_units_and_origin_of_a_slope(kind, unit, origin):
    fit, other = FITTERS[kind](TERMS, DATA.assign(x=unit * (DATA.x + origin))), known(kind)
    assert_same_predictions(fit, other)
    # The restricted likelihood has the determinant of X′V⁻¹X, and so the unit.
    assert_near(fit.loglik() + np.log(abs(unit)) * fit.call.reml, other.loglik(), 1e-7)
    numbers = ["estimate", "std_error"]
    slopes = (x.avg_slopes("x")[numbers].abs() for x in (fit, other))
    assert_near(next(slopes) * abs(unit), next(slopes), 2e-3, 1e-5)


@every_kind
def test_the_coding_of_a_factor(kind):
    data = DATA.assign(f=pd.Categorical(DATA.f, list("cab")))
    other = known(kind, "f + (f | top)")
    for fit in (
        FITTERS[kind]("f + (f | top)", data, contrasts={"f": "contr.helmert"}),
        FITTERS[kind]("f + (0 + f | top)", DATA),
    ):
        assert_same_predictions(fit, other)


@every_kind
def test_a_level_with_no_rows_and_nesting_written_out(kind):
    data = DATA.assign(g=pd.Categorical(DATA.g, ["none", *sorted(set(DATA.g))]))
    assert_same(FITTERS[kind]("x + (1 | top) + (1 | g)", data), known(kind, "x + (1 | top/g)"))


@pytest.mark.parametrize("kind", [x for x in FITTERS if x not in WITH_PRECISIONS])
def test_frequencies_are_rows_written_out(kind):
    written = FITTERS[kind](TERMS, DATA.loc[DATA.index.repeat(DATA.w)])
    fit = FITTERS[kind](TERMS, DATA, weights="w")
    assert_near(*(x.summary().coefficients for x in (fit, written)), 2e-3, 1e-4)
    assert_near(*(x.ranef(True)[["condval", "condsd"]] for x in (fit, written)), 1e-3, 1e-4)
    if kind not in ("logit", "cloglog"):  # whose weights are trials
        assert_near(fit.loglik(), written.loglik(), 1e-8)


@pytest.mark.parametrize("n_agq", [1, 7])
def test_binomial_rows_may_be_aggregated(n_agq):
    cells = DATA.groupby(["g", "f"], as_index=False).agg(k=("binary", "sum"), n=("binary", "size"))
    apart = rglm.glmer("binary ~ f + (1 | g)", DATA, "binomial", n_agq)
    for fit in (
        rglm.glmer("cbind(k, n - k) ~ f + (1 | g)", cells, "binomial", n_agq),
        rglm.glmer("k / n ~ f + (1 | g)", cells, "binomial", n_agq, weights="n"),
    ):
        assert_near(fit.summary().coefficients, apart.summary().coefficients, 1e-3)
        assert_near(fit.confint([0, 2]), apart.confint([0, 2]), 1e-3)
        assert_near(fit.ranova()["LRT"], apart.ranova()["LRT"])
        assert_near(fit.drop1(test="Chisq")["LRT"], apart.drop1(test="Chisq")["LRT"])
        assert_near(fit.avg_comparisons()["estimate"], apart.avg_comparisons()["estimate"])


@every_kind
def test_rows_left_out_in_any_way(kind):
    kept = (DATA.g != "g03") & (DATA.index % 7 > 0)  # a whole group, and some of the rest
    data, other = DATA.assign(kept=kept), FITTERS[kind](TERMS, DATA[kept])
    padded = FITTERS[kind](TERMS, data.assign(g=data.g.where(kept)), na_action="exclude")
    weighted = FITTERS[kind](TERMS, data, weights="1 * kept")
    for fit in (FITTERS[kind](TERMS, data, subset="kept"), padded, weighted):
        assert_same(fit, other)
        assert fit.nobs() == other.nobs()
        assert_near(fit.fitted().loc[kept[kept].index], other.fitted(), 1e-3, 1e-4)
        assert_near(fit.avg_slopes("x")["estimate"], other.avg_slopes("x")["estimate"], 1e-3)
    for values in (padded.fitted(), padded.residuals("pearson"), padded.predict(re_form="~0")):
        assert (pd.DataFrame(values).notna().all(axis=1) == kept).all()


@pytest.mark.parametrize(
    ("kind", "terms"),
    [
        *((x, "x + (1 | g)") for x in ("negbin", "polr", "zeroinfl")),
        ("lmer", TERMS),
        ("poisson", "x + (1 | top:f)"),
    ],
)
def test_dask_gives_what_memory_does(kind, terms):
    dask = pytest.importorskip("dask.dataframe")
    frame = dask.from_pandas(DATA, npartitions=2)
    fit, other = FITTERS[kind](terms, frame), known(kind, terms)
    assert_same(fit, other)
    assert_near(fit.fitted().compute(), other.fitted(), 1e-3, 1e-4)
    for re_form in (None, "~0"):
        want = other.predict(type="response", re_form=re_form)
        assert_near(other.predict(frame, "response", re_form=re_form).compute(), want)
        slopes = (x.avg_slopes("x", re_form=re_form)["estimate"] for x in (fit, other))
        assert_near(*slopes, 1e-3)


def test_the_verbs_that_refit_work_on_dask():
    dask = pytest.importorskip("dask.dataframe")
    fit = FITTERS["lmer"]("x + (1 | g)", dask.from_pandas(DATA, npartitions=2))
    other = known("lmer", "x + (1 | g)")
    for verb in (rglm.ranova, lambda x: x.anova(type=1), lambda x: x.drop1(test="Chisq")):
        assert_near(verb(fit), verb(other), 1e-3)
    assert fit.simulate(2, seed=1).compute().shape == (len(DATA), 2)
    with pytest.raises(GLMError, match="Dask"):
        fit.boot_mer(rglm.fixef, 2)
    with pytest.raises(GLMError, match="Dask"):
        fit.update(". ~ . + (1 | h)")


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: rglm.lmer("normal ~ x + (1 | g)", DATA, subset="g == 'g01'"), "only the level"),
        (lambda: rglm.lmer("normal ~ (1 | id)", DATA.assign(id=DATA.index)), "240"),
        (lambda: rglm.lmer("normal ~ (x | id)", DATA.assign(id=DATA.index // 2)), "240"),
        (lambda: rglm.lmer("normal ~ x", DATA), r"Use lm\(\)"),
        (lambda: rglm.lm("normal ~ x + (1 | g)", DATA), r"Use lmer\(\)"),
        (lambda: rglm.glm("count ~ x + (1 | g)", DATA, "poisson"), r"Use glmer\(\)"),
        (lambda: rglm.glm_nb("count ~ x + (1 | g)", DATA), r"Use glmer_nb\(\)"),
        (lambda: rglm.glmer("count ~ (1 | g)", DATA, "quasipoisson"), "glmer_nb"),
        (lambda: rglm.multinom("f ~ (1 | g)", DATA), "polr"),
        (lambda: rglm.glmer("count ~ (x | g)", DATA, "poisson", n_agq=5), "one random term"),
        (lambda: rglm.glmer("count ~ (1 | g)", DATA, "poisson", n_agq=0), "n_agq must"),
        (lambda: rglm.lmer("normal ~ (1 | g)", DATA, vcov="~ h"), "mixed model"),
        (lambda: rglm.zeroinfl("inflated ~ x | (1 | g)", DATA), "before the first bar"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(fit, message):
    with pytest.raises(GLMError, match=message):
        fit()


def test_crossed_factors_have_a_limit():
    rows = np.arange(120_000)
    data = pd.DataFrame({"a": rows % 40_000, "b": rows % 39_989, "y": np.sin(rows)})
    with pytest.raises(GLMError, match="crossed"):
        rglm.lmer("y ~ (1 | a) + (1 | b)", data)
