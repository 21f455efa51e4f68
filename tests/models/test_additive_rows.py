"""Additive models on new rows, in files and in estimators, and what must not change them."""

import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from additive import KINDS, curved, fit_of
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError
from rglm.report.saving import _checksum

DATA = curved(200)
RIGHT = "f + s(x, k = 7) + s(z, k = 5, bs = 'cr') + (1 | g)"
each_kind = pytest.mark.parametrize("kind", KINDS)


@cache
def usual(kind):
    return fit_of(kind, RIGHT, DATA)


def results(fit, new=DATA[:8]):
    tables = fit.predict(new, "response", se_fit=True), fit.anova(), [fit.aic, fit.deviance]
    return np.concatenate([np.ravel(x) for x in tables])


def assert_same(first, second):
    assert_allclose(first, second, 1e-3, 1e-4)


@each_kind
def test_row_order_units_origin_and_coding_do_not_matter(kind):
    moved = DATA.assign(x=1e4 * DATA.x + 1e6, z=DATA.z / 1e3 - 5)
    fit = fit_of(kind, RIGHT, moved.sample(frac=1, random_state=0), contrasts={"f": "sum"})
    assert_same(results(fit, moved[:8]), results(usual(kind)))
    assert_same(fit.emmeans("f").iloc[:, 1:], usual(kind).emmeans("f").iloc[:, 1:])
    assert_same(1e4 * fit.avg_slopes("x")["estimate"], usual(kind).avg_slopes("x")["estimate"])


@each_kind
@pytest.mark.parametrize("way", ["subset", "missing"])
def test_rows_that_are_left_out_do_not_matter(kind, way):
    more = curved(30, seed=1).assign(x=lambda d: 3 * d.x, f=np.nan if way == "missing" else "a")
    data = pd.concat([DATA.assign(used=1), more.assign(used=0)], ignore_index=True)
    options = {"subset": "used == 1"} if way == "subset" else {"na_action": "exclude"}
    fit = fit_of(kind, RIGHT, data.assign(v=np.nan), **options)
    assert_same(results(fit), results(usual(kind)))
    terms = fit.predict(type="terms", exclude="s(g)")
    assert len(terms) == (200 if way == "subset" else 230)
    assert_same(terms[:200], usual(kind).predict(type="terms").drop(columns="s(g)"))


@each_kind
def test_responses_of_zero_weight_do_not_matter(kind):
    """As in mgcv their covariates shape the bases, so those repeat the other rows'."""
    more = curved(200, seed=1).assign(x=DATA.x, z=DATA.z, used=0)
    fit = fit_of(kind, RIGHT, pd.concat([DATA.assign(used=1), more]), weights="used")
    assert_same(results(fit), results(usual(kind)))


@pytest.mark.parametrize("kind", ["gaussian", "negbin"])
def test_dask_agrees_with_memory(kind):
    dd = pytest.importorskip("dask.dataframe")
    lazy, whole = dd.from_pandas(DATA, npartitions=2), usual(kind)
    for how in ({"exclude": "s(x)"}, {"type": "terms"}, {"allow_new_levels": True}):
        got = whole.predict(lazy, se_fit=True, **how).compute(scheduler="sync")
        assert_same(got, whole.predict(DATA, se_fit=True, **how))
    if kind == "gaussian":
        fit = fit_of(kind, RIGHT, lazy)
        assert_same(results(fit), results(whole))
        assert_same(fit.emmeans("f").iloc[:, 1:], whole.emmeans("f").iloc[:, 1:])
        assert_same(fit.predict(re_form="~0").compute(), whole.predict(re_form="~0"))


@pytest.mark.parametrize("rows", [150, 6000])
@pytest.mark.filterwarnings("ignore:The fit has aliased")
def test_leaving_out_terms_zeroes_their_columns(rows):
    data = curved(rows).assign(t=lambda d: d.v + 1e6, twice=lambda d: 2 * d.z)
    fit = rglm.gam("normal ~ f * t + z + twice + s(x, by = f, k = 5) + (v || g)", data)
    x, beta, v = fit.model_matrix(), fit.coef().fillna(0), fit.vcov().fillna(0)
    x.loc[:, x.columns.str.match(r"s\(x\):fb|s\(g,v|f[bc]$")] = 0
    for new in (None, data):
        got = fit.predict(new, se_fit=True, exclude=["s(x):fb", "s(g, v)", "f"])
        assert_allclose(got["fit"], x @ beta, 1e-6, 1e-6)
        assert_allclose(got["se_fit"], np.sqrt((x @ v * x).sum(axis=1)), 1e-2)


def test_a_new_level_adds_the_variance_between_levels():
    formula, new = "Reaction ~ Days + (Days || Subject)", {"Days": [0, 6], "Subject": ["?", "?"]}
    data = rglm.datasets.load("sleepstudy")
    got, want = (
        fitter(formula, data).predict(new, interval="prediction", allow_new_levels=True)
        for fitter in (rglm.gam, rglm.lmer)
    )
    assert_allclose(got[["fit", "se_fit"]], want[["fit", "se_fit"]], 1e-3)
    assert_allclose(got["upr"], want["upr"], 3e-2)


def test_variances_of_a_linear_model_are_those_of_lmer():
    formula, data = "Reaction ~ Days + (Days || Subject)", rglm.datasets.load("sleepstudy")
    got, want = (rglm.var_corr(fitter(formula, data)) for fitter in (rglm.gam, rglm.lmer))
    assert_allclose(got["sdcor"], want["sdcor"], 1e-3)
    assert list(got["var1"]) == list(want["var1"])
    assert "s(Subject,Days)" in str(got)


def test_separation_does_not_advise_a_method_that_gam_lacks():
    with pytest.warns(rglm.SeparationWarning, match="levels concerned[.]$"):
        fit_of("poisson", "f + s(x)", DATA.assign(count=DATA["count"] * (DATA.f != "a")))


def test_known_new_and_missing_levels_can_share_a_table():
    fit = usual("poisson")
    new = DATA[:4].assign(g=[DATA.g[0], 99, None, DATA.g[3]], x=[*DATA.x[:3], np.nan])
    want = [fit.predict()[0], fit.predict(re_form="~0")[1], np.nan, np.nan]
    assert_allclose(fit.predict(new, allow_new_levels=True), want)
    assert fit.predict(new, unseen="nan").isna().tolist() == [False, True, True, True]
    assert fit.predict(new, exclude=["s(x)", "s(g)"]).notna().all()
    terms = fit.predict(new, "terms", se_fit=True, allow_new_levels=True)
    assert terms["fit", "s(g)"][1] == 0 and terms["se_fit", "s(g)"][1] > terms["se_fit", "s(g)"][0]


def test_simulate_draws_the_random_effects_that_are_not_kept():
    data = rglm.datasets.load("sleepstudy")
    fit, mixed = (
        fitter("Reaction ~ Days + (1 | Subject)", data) for fitter in (rglm.gam, rglm.lmer)
    )
    between, within = mixed.var_corr()["vcov"]
    for re_form, variance in [
        ("~0", between + within),
        (None, within),
        ("~ (1 | Subject)", within),
    ]:
        errors = fit.simulate(400, 1, re_form).sub(fit.predict(re_form=re_form), axis=0)
        assert_allclose(np.mean(errors.to_numpy() ** 2), variance, 0.04)


@each_kind
def test_a_saved_or_pickled_fit_prints_and_predicts_alike(kind, tmp_path):
    fit, new = usual(kind), DATA[:5].assign(g=[0, 1, 2, 3, 99])
    fit.save(tmp_path / "fit.json")
    for other in (rglm.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        for verb in (str, rglm.summary, rglm.anova, rglm.tidy, rglm.glance, rglm.confint):
            assert str(verb(other)) == str(verb(fit)) and ".basis" not in str(verb(fit))
        for how in ({"exclude": "s(x)"}, {"type": "terms"}):
            got, want = (
                x.predict(new, se_fit=True, allow_new_levels=True, **how) for x in (other, fit)
            )
            assert_allclose(got, want, 1e-8)


def test_a_file_keeps_weights_and_a_size_from_the_caller(tmp_path):
    size = 6  # noqa: F841
    fit = rglm.gam("normal ~ s(x, k = size)", DATA, weights="w")
    fit.save(tmp_path / "fit.json")
    got, want = (
        x.predict(DATA, interval="prediction") for x in (rglm.load(tmp_path / "fit.json"), fit)
    )
    assert_allclose(got, want)


@pytest.mark.parametrize("key", ["smoothing", "learned"])
def test_a_file_with_parts_of_another_model_is_damaged(key, tmp_path):
    path, documents = tmp_path / "fit.json", []
    for fit in (usual("gaussian"), fit_of("gaussian", "s(x)", DATA)):
        fit.save(path)
        documents.append(json.loads(path.read_text()))
    model = documents[0]["model"] | {key: documents[1]["model"][key]}
    path.write_text(json.dumps(documents[0] | {"model": model, "sha256": _checksum(model)}))
    with pytest.raises(GLMError, match="damaged"):
        rglm.load(path)


def test_update_changes_only_what_it_is_given():
    options = {"method": "ML", "select": True, "knots": {"x": [0, 1]}}
    fit = rglm.gam("count ~ s(x, bs = 'cc') + (1 | g)", DATA, "poisson", **options)
    got = fit.update("spread ~ . + s(z) - (1 | g)", family=rglm.NegativeBinomial(), data=DATA[9:])
    assert_same(
        results(got), results(fit_of("negbin", "s(x, bs = 'cc') + s(z)", DATA[9:], **options))
    )
    got = fit.update(method="REML", select=False, knots={})
    assert_same(results(got), results(fit_of("poisson", "s(x, bs = 'cc') + (1 | g)", DATA)))
    got = fit.update(". ~ . - s(x, bs = 'cc')")
    assert list(got.summary().smooths.index) == ["s(g)"]


def test_tables_have_rows_for_parametric_terms_or_for_smooths():
    fit = usual("poisson")
    assert list(fit.tidy(conf_int=True)["term"]) == ["(Intercept)", "fb", "fc"]
    smooths = fit.tidy(parametric=False).set_index("term")
    assert list(smooths) == ["edf", "ref_df", "statistic", "p_value"]
    assert_allclose(smooths, fit.summary().smooths)
    assert list(fit.__maketables_coef_table__.index) == ["Intercept", "fb", "fc"]
    assert_allclose(fit.__maketables_stat__("edf (s(x))"), smooths.loc["s(x)", "edf"])
    for result in (fit.summary(), fit.anova()):
        assert all("s(z)" in x for x in (result.to_html(), result.to_latex(), result.to_markdown()))


def test_estimators_take_smooths_and_new_groups():
    estimators = pytest.importorskip("rglm.sklearn")
    new = DATA.assign(g=99)
    model = estimators.GLMRegressor("~ " + RIGHT).fit(DATA, DATA.normal)
    want = usual("gaussian").predict(re_form="~0")
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_same(each.predict(new), want)
        share = np.mean((DATA.normal - want) ** 2) / np.var(DATA.normal)
        assert_same(each.score(new, DATA.normal), 1 - share)
    model = estimators.GLMClassifier("~ " + RIGHT).fit(DATA, DATA.binary)
    assert_same(model.predict_proba(DATA)[:, 1], usual("logit").fitted())
    own = estimators.GLMRegressor("~ s(x)", variables={"s": np.sin}).fit(DATA, DATA.normal)
    assert own.coef_.shape == (1,)


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("s(w)", np.inf),
        ("s(log(w))", 0.0),
        ("s(w, bs = 'cr')", -np.inf),
        ("s(w, bs = 'cc')", np.inf),
        ("s(w, bs = 'ps')", np.inf),
        ("te(w, z)", np.inf),
    ],
)
def test_an_infinite_covariate_is_refused_and_a_missing_one_is_not(term, value):
    data = DATA.assign(w=np.linspace(1, 2, len(DATA)))
    fit = rglm.gam(f"x ~ {term}", data)
    with pytest.raises(GLMError, match=r"^A covariate of (s|te)\(.*\) is infinite in row 1"):
        fit.predict(data[:2].assign(w=[1.5, value]))
    assert list(np.isnan(fit.predict(data[:2].assign(w=[1.5, np.nan])))) == [False, True]
