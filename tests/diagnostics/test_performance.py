"""Measures of prediction, against their definitions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rglm import Binomial, Gamma, GLMError, GLMWarning, glm, glm_nb, lm, load, multinom

DATA = simulated(300).assign(
    fold=lambda d: d.index % 3, said=lambda d: d.binary.map({0: "no", 1: "yes"})
)
NEW = simulated(200, seed=1).assign(said=lambda d: d.binary.map({0: "no", 1: "yes"}))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from(["logit", "cloglog"]))
def test_performance_does_not_depend_on_aggregation_or_row_order(seed, link):
    rows = simulated(400, seed).assign(z=lambda d: d.z.round())
    cells = rows.groupby(["a", "z"], observed=True).binary.agg(["sum", "size"]).reset_index()
    tables = [
        glm(f"{y} ~ a + z", data, Binomial(link), epsilon=1e-13).performance(data[::-1])
        for y, data in [("binary", rows), ("cbind(sum, size - sum)", cells)]
    ]
    assert_allclose(*tables, rtol=1e-4, atol=1e-4)


def test_counts_of_classes_perform_as_their_rows_do():
    cells = pd.crosstab(DATA.g, DATA.kind).reset_index()
    fits = multinom("kind ~ I(g > 'g05')", DATA), multinom("cbind(A, B, C) ~ I(g > 'g05')", cells)
    assert_allclose(*(fit.performance() for fit in fits), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("fitter", "formula"),
    [(lm, "real ~ x + a"), (glm_nb, "spread ~ x + offset(log(z))"), (multinom, "kind ~ x")],
)
def test_cross_validation_predicts_each_fold_from_the_others(fitter, formula):
    parts = [
        fitter(formula, DATA[DATA.fold != k], weights="w").performance(DATA[DATA.fold == k])
        for k in range(3)
    ]
    name = "Brier" if fitter is multinom else "MAE"
    expected = np.average(
        [x.loc[name, "estimate"] for x in parts], weights=DATA.groupby("fold").w.sum()
    )
    for cv in ("fold", DATA.fold, list(DATA.fold)):
        table = fitter(formula, DATA, weights="w").performance(cv=cv)
        assert_allclose(table.loc[name, "estimate"], expected, rtol=1e-4)


def test_leaving_one_out_of_least_squares_gives_press():
    fit = lm("real ~ x + a", DATA)
    press = np.mean((fit.residuals() / (1 - fit.hatvalues())) ** 2)
    assert_allclose(fit.performance(cv="loo").loc["RMSE", "estimate"] ** 2, press)


def test_the_trials_of_one_row_go_to_different_folds():
    cells = DATA.groupby(["a", "w", "binary"], observed=True).size().reset_index(name="n")
    single = glm("binary ~ a + w", DATA, "binomial", epsilon=1e-13)
    counted = single.update(data=cells, weights="n")
    assert_allclose(
        *(x.performance(cv="loo")["estimate"][2:] for x in (single, counted)), 1e-4, 1e-6
    )
    briers = [x.performance(cv=10).loc["Brier", "estimate"] for x in (single, counted)]
    assert_allclose(*briers, rtol=0.02)


def test_random_folds_do_not_rank_a_model_that_knows_nothing_below_chance():
    assert_allclose(
        glm("binary ~ 1", DATA, "binomial").performance(cv=10).loc["AUC", "estimate"], 0.5
    )
    assert "too\nlow" in str(glm("binary ~ 1", DATA, "binomial").performance(cv="loo"))


def test_the_units_of_a_quasi_familys_weights_do_not_matter():
    fits = (glm("binary ~ x", DATA, "quasibinomial", weights=w) for w in ("w/100", "100 * w"))
    assert_allclose(*(fit.performance() for fit in fits), rtol=1e-4, atol=1e-6)


def test_random_folds_follow_their_seed():
    fit = lm("real ~ x + a", DATA)
    first, again, other = (fit.performance(cv=5, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_a_row_whose_level_is_in_no_other_fold_is_left_out():
    data = DATA.assign(g=DATA.g.mask(DATA.index == 0, "lone"))
    with pytest.warns(GLMWarning, match="1 rows are left out"):
        table = lm("real ~ x + g", data).performance(cv="fold")
    assert_allclose(table, lm("real ~ x + g", data[1:]).performance(cv="fold"), atol=1e-9)


def test_the_gini_index_is_twice_the_area_between_the_lorenz_curve_and_the_diagonal():
    fit = glm("count ~ x + a", DATA, "poisson", offset="log(z)")
    ordered = NEW.loc[(fit.predict(NEW, "response") / NEW.z).sort_values().index]
    x, y = (np.r_[0, ordered[name].cumsum() / ordered[name].sum()] for name in ("z", "count"))
    assert_allclose(fit.performance(NEW).loc["Gini", "estimate"], 1 - 2 * np.trapezoid(y, x))


def test_the_intervals_are_as_wide_as_the_jackknifes():
    fit = glm("positive ~ x + a", DATA, Gamma("log"), offset="-z/5", weights="w")
    without = np.array([fit.performance(NEW.drop(i))["estimate"] for i in NEW.index])
    table = fit.performance(NEW)
    assert_allclose(
        (table.conf_high - table.conf_low) / 3.92, np.sqrt(199 * without.var(axis=0)), 0.15
    )


def test_a_saved_or_dask_fit_is_validated_in_new_rows(tmp_path):
    fit = glm("said ~ x + a", DATA, "binomial", weights="w")
    fit.save(tmp_path / "fit.json")
    loaded, lazy = load(tmp_path / "fit.json"), fit.update(data=dd.from_pandas(DATA, npartitions=2))
    assert_allclose(loaded.performance(NEW, weights="w"), fit.performance(NEW))
    assert_allclose(lazy.performance(NEW), fit.performance(NEW), rtol=1e-4)
    with pytest.raises(GLMError, match="give those of the new rows"):
        loaded.performance(NEW)
    with pytest.raises(GLMError, match="in memory"):
        lazy.performance()


def test_incomplete_new_rows_are_counted_and_one_outcome_has_no_auc():
    fit = glm("said ~ x", DATA, "binomial")
    table = fit.performance(
        NEW.assign(said=NEW.said.mask(NEW.index < 3), x=NEW.x.mask(NEW.index == 5))
    )
    assert "4 rows with a missing value" in str(table)
    assert_allclose(table, fit.performance(NEW.drop([0, 1, 2, 5])))
    assert fit.performance(NEW[NEW.binary == 1]).loc["AUC"].isna().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("NEW, cv=5", "not both"),
        ("NEW.drop(columns='said')", "no column 'said'"),
        ("NEW.assign(said='Yes')", "'Yes', which the fit never saw"),
        ("NEW.assign(said=1)", "held labels"),
        ("NEW.assign(x=np.nan)", "No new row"),
        ("cv=1", "from 2 to 300"),
        ("cv=True", "from 2 to 300"),
        ("cv=DATA.fold.mask(DATA.index == 7)", "missing in row 7"),
        ("cv='a'", "No row can be predicted"),
        ("seed=1", "random folds"),
        ("weights='w'", "no newdata"),
    ],
)
def test_what_cannot_be_measured_is_refused(arguments, message):
    with pytest.raises(GLMError, match=message):
        eval(f"glm('said ~ x + a', DATA, 'binomial').performance({arguments})")
