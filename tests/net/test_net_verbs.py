"""What a path's verbs answer and refuse: in memory, on Dask, saved, and in scikit-learn."""

import json
import pickle
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

import rglm
from rglm import Binomial, GLMError, Multinomial, Poisson, cv_glmnet, glmnet, load
from rglm.sklearn import GLMClassifier, GLMRegressor

TESTS = Path(__file__).parents[1]
DATA = simulated(240).assign(fold=np.arange(240) % 4)
COUNTS = cv_glmnet("count ~ x + z + a", DATA, Poisson, weights="w", offset="log(z)", nlambda=20)
CLASSES = cv_glmnet("kind ~ x + z + a", DATA, Multinomial, nlambda=12, nfolds=3)
BINARY = glmnet("factor(binary) ~ x + z + a", DATA, Binomial, 0.5, nlambda=12)
FITS = {"counts": COUNTS, "classes": CLASSES, "binary": BINARY}
every_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
OWN = "coef predict fitted residuals nobs model_matrix tidy glance augment performance update plot"
FITTERS = "glm lm glm_nb multinom polr hurdle zeroinfl betareg lmer glmer glmer_nb gam"
OTHERS = f"{OWN} {FITTERS} glmnet cv_glmnet load datasets save deviance".split()


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    "name", [x for x in rglm.__all__ if (x.islower() or x.isupper()) and x not in OTHERS]
)
def test_other_verbs_refuse_with_a_reason_of_their_own(name):
    for verb in (lambda: getattr(rglm, name)(COUNTS), lambda: getattr(COUNTS, name)()):
        with pytest.raises(GLMError, match=f"{name} is not available for a penalised path: "):
            verb()


def test_a_path_is_refused_beside_a_plain_fit():
    plain = rglm.glm("count ~ x", DATA, Poisson)
    for compare in (rglm.anova, rglm.AIC, rglm.lrtest):
        with pytest.raises(GLMError, match="penalised path"):
            compare(plain, COUNTS)


@pytest.mark.parametrize("name", OWN.split())
@pytest.mark.parametrize("fit", [COUNTS, CLASSES, BINARY.update(lambda_=0.02)], ids=FITS)
def test_own_verbs_answer(fit, name):
    options = {"which": "roc"} if name == "plot" and not fit.curve else {}
    assert getattr(rglm, name)(fit, **options) is not None


@every_fit
def test_s_off_the_path_is_solved_for(fit):
    wanted = [0.013, fit.lambdas[3], 0.07, 0.013, 50]
    values = rglm.coef(fit, s=wanted)
    assert list(values.columns) == wanted
    for j, strength in enumerate(wanted):
        alone = glmnet(fit.formula, DATA, fit.call.family, fit.alpha, strength, **rows_of(fit))
        assert_allclose(values.iloc[:, j], np.ravel(alone.coef()), atol=1e-6)


def rows_of(fit):
    return {name: fit.call.options[name] for name in ("weights", "offset")}


def test_s_by_name():
    assert COUNTS.lambda_1se > COUNTS.lambda_min
    assert COUNTS.coef().equals(COUNTS.coef("lambda.1se"))
    assert COUNTS.coef("lambda_min").equals(COUNTS.coef(COUNTS.lambda_min))
    assert COUNTS.coef(["lambda.min", 0.3]).columns[0] == COUNTS.lambda_min
    assert COUNTS.glmnet_fit.coef().shape == (5, len(COUNTS.lambdas))
    assert "cv_glmnet" not in str(COUNTS.glmnet_fit)


def test_predictions_are_the_model_matrix_times_the_coefficients():
    eta = COUNTS.model_matrix() @ COUNTS.coef([0.2, 0.01]) + np.log(DATA[["z"]].to_numpy())
    assert_allclose(COUNTS.predict(DATA, s=[0.2, 0.01]), eta)
    assert_allclose(COUNTS.fitted(0.2), np.exp(eta[0.2]), 1e-6)
    assert_allclose(COUNTS.residuals("response", s=0.2), DATA["count"] - COUNTS.fitted(0.2))
    last = COUNTS.lambdas[-1]
    assert (COUNTS.residuals(s=last) ** 2).sum() == pytest.approx(rglm.deviance(COUNTS)[last])
    assert_allclose(CLASSES.predict(), CLASSES.model_matrix() @ CLASSES.coef().T)


def test_classes():
    new = DATA[:20].assign(x=DATA.x[:20].mask(DATA.index[:20] == 0))
    chances = CLASSES.predict(new, "probs", s=[0.1, 0.01])[0.01]
    labels = CLASSES.predict(new, "class", s=[0.1, 0.01])[0.01]
    assert pd.isna(labels[0]) and list(labels[1:]) == list(chances[1:].idxmax(axis=1))
    is_success = BINARY.predict(type="class", s=0.01) == "1"
    assert is_success.equals(BINARY.fitted(0.01) > 0.5)


def test_rows_are_chosen_as_in_glm():
    data = DATA.assign(x=DATA.x.mask(DATA.index % 9 == 0), w=DATA.w - 1)
    options = {"contrasts": {"a": "contr.sum"}, "weights": "w", "foldid": "fold", "nlambda": 9}
    fit = cv_glmnet("real ~ x + a", data, subset="z > 1.3", na_action="exclude", **options)
    known = cv_glmnet("real ~ x + a", data.dropna().query("z > 1.3 and w > 0"), **options)
    assert_allclose(fit.tidy(), known.tidy())
    assert fit.nobs() == known.nobs() and "a1" in fit.coef()
    assert fit.augment()[".fitted"].isna().equals(data.x[data.z > 1.3].isna())
    assert np.isnan(fit.predict({"x": [0], "a": ["new"]}, unseen="nan")[0])


def test_penalty_factors_by_name():
    given = {"a : x": 3, "a": 0, "x:ahi": 2}
    known = glmnet("real ~ x * a", DATA, penalty_factor=[1, 0, 0, 3, 2]).coef()
    assert glmnet("real ~ x * a", DATA, penalty_factor=given).coef().equals(known)


def test_with_indicators_no_level_is_the_reference(tmp_path):
    fit = glmnet("real ~ x + a", DATA, alpha=0, lambda_=0.5, contrasts={"a": "indicators"})
    other = fit.update(data=DATA.assign(a=DATA.a.cat.reorder_categories(["hi", "lo", "mid"])))
    assert_allclose(other.coef()[fit.coef().index], fit.coef(), 1e-6)
    other.save(tmp_path / "path.json")
    assert_allclose(load(tmp_path / "path.json").predict(DATA), fit.fitted(), atol=1e-7)


def test_update():
    fit = COUNTS.update(". ~ . - a", alpha=0.5, foldid="fold", lambda_=[0.1, 0.01], weights=None)
    known = cv_glmnet(
        "count ~ x + z", DATA, Poisson, 0.5, [0.1, 0.01], foldid="fold", offset="log(z)"
    )
    assert_allclose(fit.tidy(), known.tidy())
    assert "alpha = 0.5" in str(fit) and "weights" not in str(fit)
    assert fit.update(data=DATA[:100], family="gaussian", seed=1).nobs() == 100


def test_random_folds_repeat_unless_the_seed_changes():
    assert np.array_equal(COUNTS.update().cvm, COUNTS.cvm)
    assert not np.array_equal(COUNTS.update(seed=1).cvm, COUNTS.cvm)


def test_performance_by_folds_refits_with_the_penalty():
    table = COUNTS.performance(cv="fold", s=0.1)
    known = COUNTS.update(lambda_=0.1, foldid="fold").cvm[0]
    assert table.loc["Mean deviance", "estimate"] == pytest.approx(known)
    assert "lambda = 0.1" in str(table)
    assert "Accuracy" in CLASSES.performance(DATA[:50]).index


def test_folds_that_lack_a_level_or_a_class():
    assert np.isfinite(cv_glmnet("real ~ x + a", DATA, foldid="a").cvm).all()
    data = DATA.assign(kind=DATA.kind.mask(DATA.index == 0, "D"), binary=1 * (DATA.index == 1))
    with pytest.warns(rglm.SeparationWarning, match="1 of 4 folds"):
        fit = cv_glmnet("kind ~ x + z", data, Multinomial, foldid="fold", nlambda=10)
    assert np.isfinite(fit.cvm).all()
    with pytest.raises(GLMError, match="Without fold 1: The response does not vary"):
        cv_glmnet("binary ~ x + z", data, Binomial, foldid="fold")


def test_plots_show_the_fit():
    ax = COUNTS.plot("path").axes[0]
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert_allclose(ax.lines[1].get_ydata(), COUNTS.glmnet_fit.coef().loc[names[0]])
    assert_allclose(
        COUNTS.plot().axes[0].lines[0].get_xydata().T, [np.log(COUNTS.lambdas), COUNTS.cvm]
    )
    assert len(CLASSES.plot("path", xvar="norm").axes) == 3
    assert BINARY.update(lambda_=[9, 8]).plot(xvar="dev") and COUNTS.plot("lift", s=0.1)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("net(alpha=2)", "alpha"),
        ("net(lambda_=[1, -1])", "lambda_"),
        ("net(lambda_=[])", "lambda_"),
        ("net(lambda_='min')", "lambda_"),
        ("net(lambda_=1, nlambda=5)", "nlambda"),
        ("net(lambda_min_ratio=1)", "lambda_min_ratio"),
        ("net(standardize='no')", "standardize"),
        ("net(penalty_factor=[1])", "3 columns"),
        ("net(penalty_factor=[1, np.nan, 1])", "penalty_factor"),
        ("net(penalty_factor=[0, 0, np.inf])", "no column with a penalty"),
        ("net(penalty_factor={'amd': 0})", "Did you mean 'amid'"),
        ("net(start=[0] * 4)", "start"),
        ("net(vcov='HC3')", "standard errors"),
        ("net(intercept=False)", r"0 \+"),
        ("net(nfolds=5)", "nfolds"),
        ("net(family='negative.binomial')", "theta"),
        ("net('count ~ 1')", "no term"),
        ("net('I(0 * x + 0.1) ~ z')", "does not vary"),
        ("net('I(0 * x) ~ z', family=Poisson)", "does not vary"),
        ("net('count ~ I(0 * x)')", "no default path"),
        ("net('positive ~ 0 + x', family='Gamma')", "intercept"),
        ("net('count ~ x + (1 | g)')", "random effect"),
        ("net('count ~ s(x)')", "gam"),
        ("net('count ~ x | g')", r"\|"),
        ("glmnet('count ~ x', Poisson, DATA)", "data comes before family"),
        ("cv(nfolds=2)", "nfolds"),
        ("cv(nfolds=999)", "240 rows"),
        ("cv(seed='a')", "seed"),
        ("cv(foldid='fold', seed=1)", "seed"),
        ("cv(foldid=[1, 2, 3])", "foldid"),
        ("cv(foldid='binary')", "foldid has 2"),
        ("cv(foldid=DATA.fold.mask(DATA.x > 1))", "missing"),
        ("cv(type_measure='auc')", "type_measure"),
        ("BINARY.coef('lambda_min')", "cv_glmnet"),
        ("BINARY.coef('best')", "s must be"),
        ("BINARY.coef([[1, 2], [3]])", "s must be"),
        ("BINARY.coef(-1)", "s must be"),
        ("BINARY.performance()", "one value"),
        ("BINARY.predict(se_fit=True)", "standard errors"),
        ("BINARY.tidy(conf_int=True)", "standard errors"),
        ("BINARY.predict(type='terms')", "type"),
        ("BINARY.plot('cv')", "cv_glmnet"),
        ("BINARY.plot(label=True)", "label"),
        ("BINARY.update(seed=1)", "seed"),
        ("BINARY.aic", "likelihood"),
    ],
)
def test_bad_input(code, words):
    def on_data(fitter):
        return lambda formula="count ~ x + a", **options: fitter(formula, DATA, **options)

    with pytest.raises(GLMError, match=words):
        eval(code, globals() | {"net": on_data(glmnet), "cv": on_data(cv_glmnet)})


def test_controls(capsys):
    with pytest.warns(rglm.ConvergenceWarning, match="maxit"):
        BINARY.update(maxit=1, trace=True)
    assert "Lambda = " in capsys.readouterr().out
    assert 1e-9 < np.abs(BINARY.update(epsilon=1e-4).coef() - BINARY.coef()).max(axis=None) < 0.01


@every_fit
def test_a_saved_path_answers_on_its_path_and_refuses_elsewhere(fit, tmp_path):
    fit.save(path := tmp_path / "path.json")
    load(path).save(path)
    saved, strength = load(path), fit.lambdas[4]
    assert str(saved) == str(fit) and saved.tidy().equals(fit.tidy())
    assert saved.predict(DATA, "response").equals(fit.predict(DATA, "response"))
    assert_allclose(*(x.performance(DATA, s=strength, weights=1) for x in (saved, fit)))
    assert saved.plot() and path.stat().st_size < 12_000
    for verb in (saved.predict, saved.update, saved.model_matrix, lambda: saved.coef(0.0123)):
        with pytest.raises(GLMError, match="saved model"):
            verb()


def test_the_committed_sample_predicts_as_r_does():
    known = json.loads((TESTS / "reference/net.json").read_text("utf-8"))["saved"]
    new = {"wt": [2.5, 3.5], "cyl": [6, 8], "hp": [110, 200]}
    fit = load(TESTS / "saved/paths/binomial.json")
    assert_allclose(fit.predict(new, "response", s=[0.1, 0.03, 0.01]), known, 1e-5)
    assert fit.lambda_min in fit.lambdas


def test_a_pickled_path_keeps_its_rows():
    assert pickle.loads(pickle.dumps(COUNTS)).coef(0.123).equals(COUNTS.coef(0.123))
    assert pickle.loads(pickle.dumps(rglm.coef)) is rglm.coef


@pytest.mark.parametrize(("y", "family"), [("real", "gaussian"), ("kind", "multinomial")])
def test_dask_gives_the_same(y, family):
    data = DATA.assign(x=DATA.x.mask(DATA.index % 9 == 0), fold=DATA.fold % 3).sort_values("a")
    lazy = dd.from_pandas(data.reset_index(drop=True), 2)
    options = {"lambda_": [0.1, 0.03], "foldid": "fold", "weights": "w - 1"}
    with dask.config.set(scheduler="synchronous"):
        fit, known = (cv_glmnet(f"{y} ~ x + a", x, family, **options) for x in (lazy, data))
        assert_allclose(fit.tidy(), known.tidy(), 1e-6)
        assert_allclose(
            fit.predict(s=[0.05, 0.1]).compute(), known.predict(s=[0.05, 0.1]), atol=1e-6
        )
        with pytest.raises(GLMError, match="foldid"):
            cv_glmnet(f"{y} ~ x + a", lazy, family, lambda_=1)


def test_scikit_learn():
    model = GLMRegressor("~ x + z + a", "poisson", "log(z)", penalty="lambda_min")
    model.fit(DATA, DATA["count"], DATA.w)
    known = COUNTS.update(nlambda=100)
    assert model.penalty_ == known.lambda_min
    assert_allclose(model.coef_, known.coef("lambda_min")[1:])
    deployed = pickle.loads(pickle.dumps(model))
    assert_allclose(deployed.predict(DATA), known.fitted("lambda_min"))
    assert deployed.score(DATA, DATA["count"]) > 0 and len(pickle.dumps(model)) < 20_000
    search = GridSearchCV(GLMClassifier("~ x + z + a"), {"penalty": [0.01, 9]}, cv=3)
    best = search.fit(DATA, DATA.kind).best_estimator_
    assert_allclose(best.coef_, CLASSES.coef(0.01).iloc[:, 1:], atol=1e-6)
    assert_allclose(best.predict_proba(DATA), CLASSES.fitted(0.01), atol=1e-6)
    for options in ({"mixture": 0}, {"penalty": "best"}, {"penalty": 1, "method": "firth"}):
        with pytest.raises(GLMError, match="penalty"):
            GLMClassifier("~ x", **options).fit(DATA, DATA.binary)
