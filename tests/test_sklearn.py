"""The estimators for scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rglm
from rglm import glm, lm
from rglm.sklearn import GLMClassifier, GLMRegressor

DATA = simulated(300)


def test_the_regressor_works_with_clone_pipeline_and_cross_validation():
    model = clone(GLMRegressor("~ x + z", family=rglm.Poisson()))
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    X, y = DATA[["x", "z"]], DATA["count"]
    assert_allclose(
        pipeline.fit(X, y).predict(X), glm("count ~ x + z", DATA, "poisson").fitted(), rtol=1e-6
    )
    assert_allclose(
        GLMRegressor().fit(X.to_numpy(), y).predict(X.to_numpy()),
        lm("count ~ x + z", DATA).fitted(),
    )
    assert cross_val_score(pipeline, X, y, scoring="neg_mean_poisson_deviance").mean() > -2


@pytest.mark.parametrize("response", ["binary", "kind"])
def test_the_classifier_gives_probabilities_in_the_order_of_its_classes(response):
    X, y = DATA[["x", "a"]], DATA[response]
    model = clone(GLMClassifier("~ x + a")).fit(X, y)
    assert_allclose(
        model.predict_proba(X), rglm.multinom(f"{response} ~ x + a", DATA).fitted(), rtol=1e-5
    )
    assert list(model.classes_) == sorted(set(y))
    assert cross_val_score(make_pipeline(model), X, y, scoring="neg_log_loss").mean() > -np.log(
        len(set(y))
    )


def test_a_class_with_no_complete_row_is_not_among_the_classifiers():
    X = DATA[["x"]].mask(DATA.kind == "A")
    model = GLMClassifier().fit(X, DATA.kind)
    assert list(model.classes_) == ["B", "C"]
    assert model.predict(pd.DataFrame({"x": [5, -5]})).tolist() == ["B", "C"]


SEPARATED = "Its 15 rows of 30 columns are separated, so an unpenalised fit has no maximum."
EXPECTED_FAILURES = {
    "check_estimators_nan_inf": "As in R, a fit leaves out incomplete rows. They have no class.",
    "check_sample_weight_equivalence_on_dense_data": SEPARATED,
    "check_sample_weight_equivalence_on_sparse_data": SEPARATED,
}


@pytest.mark.filterwarnings("ignore::rglm.GLMWarning")
@parametrize_with_checks(
    [GLMRegressor(), GLMRegressor(family="quasipoisson"), GLMClassifier()],
    expected_failed_checks=lambda x: EXPECTED_FAILURES if isinstance(x, GLMClassifier) else {},
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "theirs", "response"),
    [
        (GLMRegressor(family="poisson"), PoissonRegressor(alpha=0, tol=1e-9), "count"),
        (GLMClassifier(), LogisticRegression(alpha=1e-12, tol=1e-9), "binary"),
    ],
)
def test_the_coefficients_names_and_score_are_scikit_learns(ours, theirs, response):
    X, y, w = DATA[["x", "z"]], DATA[response], DATA.w
    for model in (ours, theirs):
        model.fit(X[:200], y[:200], w[:200])
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-4)
    assert list(ours.feature_names_in_) == list(ours.coef_names_) == ["x", "z"]
    for weights in (None, w[200:]):
        assert_allclose(*(x.score(X[200:], y[200:], weights) for x in (ours, theirs)), rtol=1e-4)


def test_a_formula_in_a_pipeline_finds_the_users_variables():
    def squash(x):
        return np.tanh(x)

    params = 2  # scikit-learn has a local of this name
    model = make_pipeline(GLMRegressor("~ poly(squash(x), params)"))
    expected = lm(f"real ~ poly(tanh(x), {params})", DATA).fitted()
    assert_allclose(model.fit(DATA[["x"]], DATA.real).predict(DATA[["x"]]), expected)
    assert np.isfinite(cross_val_score(model, DATA[["x"]], DATA.real, error_score="raise")).all()


@pytest.mark.parametrize("name", ["y", "X", "Xt", "train"])
def test_a_formula_in_a_pipeline_never_finds_scikit_learns_locals(name):
    model = make_pipeline(GLMRegressor(f"~ x + {name}"))
    for jobs in (None, 2):
        with (
            parallel_config("threading"),
            pytest.raises(rglm.GLMError, match=f"no column '{name}'"),
        ):
            cross_val_score(model, DATA[["x"]], DATA.real, error_score="raise", n_jobs=jobs)


def test_variables_go_with_an_estimator_to_its_workers():
    given, written = GLMRegressor("~ poly(x, k)", variables={"k": 2}), GLMRegressor("~ poly(x, 2)")
    with parallel_config("threading"):
        assert_allclose(*(cross_val_score(x, DATA, DATA.real, n_jobs=2) for x in (given, written)))


def test_a_score_is_not_of_some_of_the_rows():
    with pytest.raises(rglm.GLMError, match="5 rows have a missing value"):
        GLMRegressor().fit(DATA[["x"]], DATA.real).score(DATA[["x"]].shift(5), DATA.real)
