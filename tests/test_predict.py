"""New rows: levels that the fit never saw, weights, and predictions that the data do not settle."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, glm

DATA = simulated(300)
NEW = DATA[:8].assign(g=lambda d: d.g.mask(d.index % 3 == 1, "new"))
NEW.loc[0, "x"] = np.nan


@pytest.mark.parametrize(
    ("term", "reference"),
    [
        ("g", "g00"),
        ("x:g", "g00"),
        ("relevel(g, 'g04')", "g04"),
        ("C(g, base = 3)", "g02"),
        ("C(g, SAS)", "g11"),
        ("C(g, sum)", "g00"),
        ("interaction(g, binary)", "g00"),
        ("as.numeric(factor(g))", "g00"),
        ("I(ordered(g) > 'g03')", "g00"),
        ("factor(g, labels = 'k')", "g00"),
    ],
)
def test_an_unseen_level_is_refused_missing_or_the_reference(term, reference):
    fit = glm(f"count ~ x + {term}", DATA, "poisson")
    with pytest.raises(GLMError, match=r"'new', which the fit never saw.*unseen="):
        fit.predict(NEW)
    known = fit.predict(NEW.replace({"g": {"new": reference}}), se_fit=True)
    assert_allclose(fit.predict(NEW, se_fit=True, unseen="reference"), known)
    known.loc[NEW.g == "new"] = np.nan
    assert_allclose(fit.predict(NEW, se_fit=True, unseen="nan"), known)
    assert_allclose(fit.predict(dd.from_pandas(NEW, 3), unseen="nan").compute(), known.fit)
    assert_allclose(fit.augment(NEW, unseen="nan")[".fitted"], known.fit)


def test_a_batch_may_have_only_unseen_levels_of_any_type():
    data = DATA.assign(site=pd.Categorical(DATA.w))
    fit = rglm.multinom("kind ~ site", data)
    assert fit.predict({"site": [7, 8]}, unseen="nan").isna().all()
    assert_allclose(
        fit.predict({"site": [7]}, "probs", unseen="reference"), fit.predict({"site": [1]}, "probs")
    )
    for options in ({"unseen": "zero", "newdata": data}, {"unseen": "nan"}):
        with pytest.raises(GLMError, match="unseen"):
            fit.predict(**options)
