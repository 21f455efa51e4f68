"""Prediction, simulation, update, reports and saving for mixed models."""

import hashlib
import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from mixed import FITTERS, assert_near, grouped
from scipy import stats

import rglm
from rglm import GLMError

pytestmark = pytest.mark.filterwarnings("ignore::rglm.SingularWarning")
DATA = grouped()
every_kind = pytest.mark.parametrize("kind", FITTERS)


@cache
def known(kind):
    return FITTERS[kind]("x + f + offset(w / 50) + (x | g) + (1 | h:f)", DATA)


@every_kind
def test_a_prediction_adds_the_effects_that_are_asked_for(kind):
    fit = known(kind)
    by_g = fit.ranef()["g"].loc[DATA.g].to_numpy()
    by_cell = fit.ranef()["h:f"].loc[DATA.h.astype(str) + ":" + DATA.f].to_numpy()[:, 0]
    slopes = by_g[:, 0] + by_g[:, 1] * DATA.x

    def eta(data, re_form):
        return pd.DataFrame(fit.predict(data, "link", re_form=re_form)).iloc[:, 0]

    for data in (None, DATA):
        for re_form, want in [
            (None, slopes + by_cell),
            ("~(x | g)", slopes),
            ("~(1|f:h)", by_cell),
        ]:
            assert_near(eta(data, re_form) - eta(data, "~0"), want)


def test_new_and_missing_levels():
    fit, new = known("poisson"), DATA.iloc[:3].assign(g=["g01", "new", None])
    with pytest.raises(GLMError, match=r"g has the level 'new'.*allow_new_levels"):
        fit.predict(new)
    with pytest.raises(GLMError, match=r"no column 'g'.*re_form"):
        fit.predict(new.drop(columns="g"))
    assert fit.predict(new, unseen="nan").isna().tolist() == [False, True, True]
    allowed, without = fit.predict(new, allow_new_levels=True), fit.predict(new, re_form="~(1|h:f)")
    assert_near(allowed, [fit.predict(new[:1]).iloc[0], without.iloc[1], np.nan])
    assert_near(fit.augment(new, allow_new_levels=True)[".fitted"], allowed)
    assert_near(fit.augment(new, re_form="~(1|h:f)")[".fitted"], without)


def test_a_new_combination_of_known_levels_is_new():
    fit, new = FITTERS["lmer"]("x + (1 | top/g)", DATA), {"x": [1], "top": [4], "g": ["g00"]}
    with pytest.raises(GLMError, match="g:top has the level 'g00:4'"):
        fit.predict(new)
    assert_near(fit.predict(new, allow_new_levels=True), fit.predict(new, re_form="~(1 | top)"))


@pytest.mark.parametrize("re_form", ["~ x", "~(1 | top)", "~(f | g)", False])
def test_re_form_names_only_the_fits_own_terms(re_form):
    with pytest.raises(GLMError, match="re_form must"):
        known("lmer").predict(re_form=re_form)


def test_residuals_are_conditional():
    fit = known("poisson")
    y, mu = DATA["count"], fit.predict(type="response")
    assert_near(fit.residuals("response"), y - mu)
    assert_near(fit.residuals("pearson"), (y - mu) / np.sqrt(mu))
    assert_near(fit.residuals("working"), y / mu - 1)
    assert_near(fit.residuals() ** 2, 2 * (y * np.log(y.clip(1) / mu) - y + mu))
    assert list(fit.model_matrix()) == list(fit.fixef().index)


def test_simulation_draws_the_effects_that_are_not_kept():
    fit = FITTERS["lmer"]("x + (1 | g)", DATA, weights="w")
    between, within = fit.var_corr()["vcov"]
    for re_form, variance in (("~0", between), (None, 0)):
        gaps = fit.simulate(400, 1, re_form).sub(fit.predict(re_form=re_form), axis=0)
        assert_near((gaps**2).mean(axis=None), variance + (within / DATA.w).mean(), 0.04)
        same = DATA.index[DATA.g == "g00"]
        assert_near(np.cov(gaps.loc[same])[0, 1:].mean(), variance, 0.2, 0.02)


def test_update_changes_only_what_is_given():
    fit = FITTERS["lmer"]("x + (1 | g)", DATA)
    counts = fit.update("count ~ .", family="poisson", n_agq=5)
    pairs = [
        (fit.update(reml=False), FITTERS["lmer_ml"]("x + (1 | g)", DATA)),
        (fit.update(". ~ . - (1 | g) + (x | h)"), FITTERS["lmer"]("x + (x | h)", DATA)),
        (fit.update(data=DATA[:150]), FITTERS["lmer"]("x + (1 | g)", DATA[:150])),
        (counts, FITTERS["poisson"]("x + (1 | g)", DATA, n_agq=5)),
        (
            counts.update("normal ~ . + (1 | h)", family="gaussian"),
            FITTERS["lmer_ml"]("x + (1 | g) + (1 | h)", DATA),
        ),
        (
            rglm.polr("grade ~ x", DATA).update(". ~ . + (1 | g)"),
            FITTERS["polr"]("x + (1 | g)", DATA),
        ),
        (
            FITTERS["betareg"]("x + (1 | g)", DATA).update(". ~ . - (1 | g)"),
            FITTERS["betareg"]("x", DATA),
        ),
        (
            FITTERS["betareg"]("x + (1 | g)", DATA).update(family="gaussian"),
            rglm.lmer("share ~ x + (1 | g)", DATA, reml=False),
        ),
    ]
    for updated, direct in pairs:
        assert_near(updated.deviance, direct.deviance, 1e-9)
    for wrong in ({"n_agq": 3}, {"formula": ". ~ . - (1 | g)"}):
        with pytest.raises(GLMError, match=r"n_agq|Use lm\(\)"):
            fit.update(**wrong)


def test_tidy_leaves_the_variances_on_their_own_scale():
    fit = FITTERS["poisson"]("x + (1 | g)", DATA)
    table, ends = fit.tidy(conf_int=True, exponentiate=True), fit.confint().to_numpy()
    assert table["term"].tolist() == ["(Intercept)", "x", "sd__(Intercept)"]
    assert_near(table["estimate"], [*np.exp(fit.fixef()), *fit.var_corr()["sdcor"]])
    assert_near(table[["conf_low", "conf_high"]], [*np.exp(ends[1:]), ends[0]])


@every_kind
def test_a_saved_or_pickled_fit_prints_and_predicts_alike(kind, tmp_path):
    fit = known(kind)
    fit.save(tmp_path / "fit.json")
    for other in (rglm.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        for verb in (str, rglm.summary, rglm.var_corr, rglm.coef, rglm.tidy, rglm.anova):
            options = {"type": 3} if verb is rglm.anova else {}
            assert str(verb(other, **options)) == str(verb(fit, **options))
        assert other.ranef(True).equals(fit.ranef(True))
        for re_form in (None, "~0", "~(1 | h:f)"):
            assert other.predict(DATA, re_form=re_form).equals(fit.predict(DATA, re_form=re_form))


@pytest.mark.parametrize(
    "verb",
    [
        rglm.ranova,
        rglm.confint,
        rglm.simulate,
        rglm.augment,
        rglm.lrtest,
        rglm.step,
        lambda x: x.boot_mer(rglm.fixef),
    ],
)
@pytest.mark.parametrize("kind", ["lmer", "poisson"])
def test_a_loaded_fit_says_what_needs_its_rows(kind, verb, tmp_path):
    known(kind).save(tmp_path / "fit.json")
    with pytest.raises(GLMError, match="needs the rows"):
        verb(rglm.load(tmp_path / "fit.json"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model.pop("random"),
        lambda model: model["random"].pop("combinations"),
        lambda model: model["random"]["effects"].pop(),
        lambda model: model["random"]["estimate"]["errors"].pop(),
        lambda model: model["random"]["estimate"]["roots"].reverse(),
        lambda model: model["random"]["estimate"]["singular"].pop(),
    ],
)
def test_a_damaged_random_part_is_refused(damage, tmp_path):
    known("lmer").save(path := tmp_path / "fit.json")
    document = json.loads(path.read_text())
    damage(document["model"])
    text = json.dumps(document["model"], sort_keys=True)
    path.write_text(json.dumps(document | {"sha256": hashlib.sha256(text.encode()).hexdigest()}))
    with pytest.raises(GLMError, match="damaged"):
        rglm.load(path)


def test_names_of_groups_and_levels_stay_text():
    name = r"<b>$\input{a}_|*"
    data = DATA.assign(**{name: name + DATA.g, "f": name + DATA.f})
    fit = rglm.lmer("normal ~ f + (0 + f || `" + name.replace("\\", "\\\\") + "`)", data)
    tables = [fit, fit.summary(), fit.ranef(), fit.coef(), fit.var_corr(), fit.ranova()]
    tables += [
        fit.avg_predictions(by=name),
        fit.confint(method="wald"),
        fit.ranef(True),
        fit.tidy(),
    ]
    for table in tables:
        assert "<b>" not in table._repr_html_()
        assert "<b>" not in table.to_markdown()
        assert r"\input{" not in table.to_latex().replace(r"\\input", "")


def test_estimators_take_random_terms():
    selection = pytest.importorskip("sklearn.model_selection")
    from rglm.sklearn import GLMClassifier, GLMRegressor

    cases = {
        "lmer": (GLMRegressor("~ x + (1 | g)"), DATA.normal),
        "poisson": (GLMRegressor("~ x + (1 | g)", "poisson"), DATA["count"]),
        "logit": (GLMClassifier("~ x + (1 | g)"), DATA.binary),
    }
    for kind, (model, y) in cases.items():
        fit, new = FITTERS[kind]("x + (1 | g)", DATA), DATA.assign(g=DATA.g.replace("g01", "new"))
        model = pickle.loads(pickle.dumps(model.fit(DATA, y)))
        got = model.predict_proba(new)[:, 1] if kind == "logit" else model.predict(new)
        assert_near(got, fit.predict(new, "response", allow_new_levels=True))
        assert_near(np.ravel(model.coef_), fit.fixef()["x"])
        folds = selection.GroupKFold(2)
        assert np.isfinite(selection.cross_val_score(model, DATA, y, groups=DATA.g, cv=folds)).all()


def test_the_deviance_of_a_glmer_is_that_of_its_residuals(tmp_path):
    fit = rglm.glmer("count ~ x + (1 | g)", grouped(), rglm.Poisson())
    y, mu = grouped()["count"], fit.fitted()
    wanted = 2 * (stats.poisson.logpmf(y, y) - stats.poisson.logpmf(y, mu)).sum()
    fit.save(tmp_path / "fit.json")
    assert [fit.deviance, rglm.load(tmp_path / "fit.json").deviance] == pytest.approx([wanted] * 2)
