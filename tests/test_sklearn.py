"""The estimators for scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
