"""New rows: levels that the fit never saw, weights, and predictions that the data do not settle."""

import warnings
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, glm, lm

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


def warned(action):
    with warnings.catch_warnings(record=True, action="always") as caught:
        action()
    return " ".join(str(warning.message) for warning in caught)


@pytest.fixture(params=["fitted", "loaded", "dask"])
def predictor(request, tmp_path):
    """A fit's predict, also after a round trip through a file, and for a Dask frame."""

    def of(fit):
        if request.param == "loaded":
            fit.save(tmp_path / "fit.json")
            fit = rglm.load(tmp_path / "fit.json")
        if request.param == "dask":
            return lambda new: fit.predict(dd.from_pandas(pd.DataFrame(new), 2))
        return fit.predict

    return of


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("origin", [0, 1e7])
def test_the_warning_of_aliased_coefficients_does_not_depend_on_scale(predictor, unit, origin):
    data = DATA.assign(u=(DATA.x - DATA.x.mean() + origin) * unit, v=DATA.z - DATA.z.mean())
    data = data.assign(twice=2 * data.u, thrice=0.3 * data.v, none=0.0)
    predict = predictor(lm("real ~ u + v + twice + thrice + none", data))
    assert not warned(lambda: predict(data))
    assert not warned(lambda: predict(data.assign(v=data.v * 1e3, thrice=data.thrice * 1e3)))
    for column, change in [("twice", 1e-2 * unit), ("thrice", 1e-3), ("none", 1e-9)]:
        new = data.copy()
        new.loc[:2, column] += change
        assert "for 3 of the new rows depend on them" in warned(partial(predict, new))


@pytest.mark.parametrize("level", ["lo", "mid"])
@pytest.mark.parametrize("terms", ["x + a", "I(1e9 + 1e3 * x) + C(a, sum)", "x * a"])
@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_rows_that_rest_on_an_infinite_estimate_draw_a_warning(predictor, level, terms, family):
    y = DATA.w - 1 if family == "multinomial" else DATA.binary
    data = DATA.assign(y=y * (DATA.a != level))
    with pytest.warns(rglm.SeparationWarning):
        predict = predictor(glm(f"y ~ {terms}", data, family))
    assert not warned(lambda: predict(data[data.a != level]))
    count = (data.a == level).sum()
    assert f"for {count} of the new rows rest on infinite" in warned(lambda: predict(data))


def test_new_rows_get_the_prediction_interval_that_they_had_in_the_fit(tmp_path):
    fit = lm("real ~ x", DATA, weights="w / mean(w)")
    fit.save(tmp_path / "fit.json")
    known = fit.predict(interval="prediction")[:5]
    for model in (fit, rglm.load(tmp_path / "fit.json")):
        assert_allclose(model.predict(DATA[:5], interval="prediction"), known)
        lazy = model.predict(dd.from_pandas(DATA[:5], 2), interval="prediction")
        assert_allclose(lazy.compute(), known)
    gappy = fit.predict({"x": [0, 0], "w": [1, None]}, interval="prediction")
    assert gappy.fit.notna().all() and gappy.lwr.isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        ("w", {"interval": "prediction"}, "give weights=.*no column 'w'"),
        (DATA.w.to_numpy(), {"interval": "prediction"}, "give weights=.*They were an array"),
        ("w", {"interval": "prediction", "weights": [1, 2, 3]}, "weights has 3 values"),
        ("w", {"interval": "prediction", "weights": "x - 1"}, "negative in row 0"),
        ("w", {"interval": "confidence", "weights": 2}, "weights are for"),
    ],
)
def test_weights_that_cannot_be_used_are_named(weights, options, message):
    with pytest.raises(GLMError, match=message):
        lm("real ~ x", DATA, weights=weights).predict({"x": [0, 1]}, **options)


@pytest.mark.parametrize("shift", [0, 1e6])
def test_a_term_that_is_wholly_aliased_has_no_part_and_no_error(shift):
    data = simulated(50).assign(x=lambda d: d.x + shift, twice=lambda d: 2 * d.x)
    table = rglm.lm("real ~ x + twice", data).predict(type="terms", se_fit=True)
    assert (table.xs("twice", axis=1, level=1) == 0).all(axis=None)
    alone = rglm.lm("real ~ x", data).predict(type="terms", se_fit=True)
    assert_allclose(table.xs("x", axis=1, level=1), alone, atol=1e-8)
    assert rglm.lm("real ~ 1", data).predict(type="terms", se_fit=True).shape == (50, 0)
