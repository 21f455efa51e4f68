"""A fit shares nothing that can change: with the caller's data, with threads or with a copy.

Estimates written out in full are R 4.5's.
"""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import simulated, with_flags_and_dates
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, Poisson, glm, lm
from rglm.threads import in_order


@pytest.fixture
def clean():
    return with_flags_and_dates()


def test_the_callers_data_and_the_fit_do_not_change_each_other(clean):
    before, weights, extra = clean.copy(), clean.w.to_numpy(copy=True), clean.z.to_numpy(copy=True)
    fit, twin = (
        glm("count ~ x + g + extra", d, Poisson(), weights=w)
        for d, w in [(clean, weights), (before, "w")]
    )
    pd.testing.assert_frame_equal(clean, before)
    clean.loc[:20, ["x", "count"]], weights[:], extra[:] = 9, 5, 1
    clean.index.name = "renamed"
    coefficients = fit.coefficients
    coefficients.iloc[:] = 0
    assert str(fit.anova()) == str(twin.anova())
    pd.testing.assert_series_equal(fit.update().residuals(), twin.residuals())
    with pytest.raises(AttributeError):
        fit.deviance = 0


SHARING = {
    "polars": lambda x: pl.DataFrame(x),
    "polars lazy": lambda x: pl.DataFrame(x).lazy(),
    "arrow": pa.table,
    "pandas": lambda x: pd.DataFrame(x, copy=False),
    "arrow in pandas": lambda x: pa.table(x).to_pandas(types_mapper=pd.ArrowDtype),
    "dict": dict,
    "dict of series": lambda x: {name: pd.Series(v, copy=False) for name, v in x.items()},
    "dict of polars": lambda x: {name: pl.Series(v) for name, v in x.items()},
}
EDITS = {
    "reverse": lambda v: np.copyto(v, v[::-1].copy()),
    "negate": lambda v: np.negative(v, out=v),
    "one cell": lambda v: v.__setitem__(5, v[5] + 1),
    "swap": lambda v: v.__setitem__([3, 77], v[[77, 3]]),
}


@pytest.mark.parametrize("share", SHARING.values(), ids=list(SHARING))
@pytest.mark.parametrize(("rows", "edit"), [(100, "reverse"), *((300_000, edit) for edit in EDITS)])
def test_a_fit_never_follows_the_array_behind_its_table(share, rows, edit):
    rng = np.random.default_rng(0)
    arrays = {"x": rng.normal(size=rows), "y": rng.poisson(50, rows)}
    fit, known = (glm("y ~ x", x, "quasipoisson") for x in (share(arrays), pd.DataFrame(arrays)))
    EDITS[edit](arrays["x"])
    assert_allclose(fit.predict({"x": [1]}), known.predict({"x": [1]}))
    for verb in (rglm.vcov_hc, rglm.fitted, rglm.drop1, lambda fit: fit.update().coef()):
        try:
            assert np.array_equal(verb(fit), verb(known), equal_nan=True)
        except GLMError as error:
            assert "Column 'x' has changed since the model was fitted" in str(error)


@pytest.mark.parametrize("store", [pl.Series, pa.array, lambda v: pd.Series(v, copy=False)])
def test_a_fit_never_follows_the_array_behind_a_vector(clean, store):
    w, z = clean.w.to_numpy(float, copy=True), clean.z.to_numpy(copy=True)
    extra = store(z)  # noqa: F841
    fit = lm("real ~ extra", clean, weights=store(w))
    w[:], z[:] = 1, z[::-1].copy()
    assert_allclose(fit.update().vcov_hc(), lm("real ~ z", clean, weights="w").vcov_hc())
    assert_allclose(fit.vcov_hc(), lm("real ~ z", clean, weights="w").vcov_hc())


def test_fits_pickle_and_run_at_once_in_threads():
    data = simulated(120_000)

    def job(response):
        return str(glm(f"{response} ~ ns(x, 3) + g", data, Poisson()).summary())

    jobs = ["count", "spread", "binary"] * 2
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(job, jobs)) == list(map(job, jobs))
    fit = glm("count ~ ns(x, 3) + g", data[:500], Poisson(), weights=data.w[:500])
    assert str(pickle.loads(pickle.dumps(fit)).drop1()) == str(fit.drop1())


def test_pickled_fit_predicts_with_its_transforms():
    """A fit survives pickling with its polynomial basis, logarithm and factor levels intact."""
    df = pd.DataFrame(
        {
            "y": [3, 7, 8, 15, 12, 17, 9, 10, 4],
            "x": [1, 2, 3, 4, 5, 6, 7, 8, 9],
            "z": [2.0, 5.0, 3.0, 9.0, 4.0, 8.0, 6.0, 7.0, 1.0],
            "g": ["a", "b", "a", "b", "a", "b", "a", "b", "a"],
        }
    )
    new = pd.DataFrame({"x": [4.5], "z": [3.0], "g": ["b"]})
    fit = rglm.glm("y ~ poly(x, 2) + log(z) + g", data=df, family=rglm.Poisson())
    restored = pickle.loads(pickle.dumps(fit))
    assert_allclose(restored.predict(new, type="response"), [17.19450463], rtol=1e-5)


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table, lambda x: pd.DataFrame(x, copy=False)])
def test_the_columns_that_a_small_fit_did_not_use_are_its_own_too(table):
    rows = simulated(120)
    arrays = {name: rows[name].to_numpy(copy=True) for name in ("real", "x", "count")}
    fit = lm("real ~ x", table(arrays))
    arrays["count"][:60] = 0
    assert_allclose(fit.vcov_cl("count"), lm("real ~ x", rows).vcov_cl("count"))


def test_tasks_come_back_in_order_even_when_they_nest():
    def inner(i):
        return list(in_order(lambda j: (i, j), range(5), 3))

    assert list(in_order(inner, range(20), 3)) == [[(i, j) for j in range(5)] for i in range(20)]


def test_an_error_in_a_task_reaches_the_caller_and_leaves_the_threads_usable():
    with pytest.raises(ZeroDivisionError):
        list(in_order(lambda i: 1 / (i - 7), range(20), 2))
    assert list(in_order(abs, range(-3, 0), 2)) == [3, 2, 1]


def large_deviance():
    return glm("count ~ x + g", simulated(120_000), Poisson()).deviance


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_fits_after_its_parent_has():
    expected = large_deviance()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(large_deviance).get(60) == expected
