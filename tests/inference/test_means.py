"""Marginal means, trends and contrasts, against closed forms and invariances."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rglm import GLMError, GLMWarning, confint, contrast, emmeans, glm, lm, multinom, pairs, tidy

DATA = simulated(300).assign(
    y=lambda d: d.positive / 50,
    k=lambda d: 1.0 + d.index % 4,
    day=lambda d: pd.Timestamp("2021-01-04") + pd.to_timedelta(d.index % 3 * 30, "D"),
    region=lambda d: np.where(d.g < "g03", "north", "south"),
)
MEANS = emmeans(lm("real ~ a * region + x", DATA), "a")


def numbers(table):
    """The estimates, their errors, and the last two columns."""
    j = list(table).index("SE")
    return table.iloc[:, [j - 1, j, -2, -1]].to_numpy(float)


def peculiar(y):
    return y + np.log(y)


@pytest.mark.parametrize(
    ("plain", "other"),
    [
        ("log(y)", "log10(y)"),
        ("log(y)", "log(y, base = 3)"),
        ("log(y)", "I(5 - 100 * np.log(y/7))"),
        ("log(y)", "scale(log(y))"),
        ("log(y + 1)", "log(1 + y)"),
        ("log(y + 1)", "log1p(y)"),
        ("sqrt(y)", "I(y^0.5/3)"),
        ("I(y^-1)", "I(4/y)"),
        ("y", "scale(y)"),
        ("asin(sqrt(y))", "np.arcsin((y)^(1/2))"),
    ],
)
def test_means_transformed_back_do_not_depend_on_how_the_transform_is_written(plain, other):
    first, second = (
        emmeans(lm(f"{y} ~ a + x", DATA), "a", type="response") for y in (plain, other)
    )
    assert_allclose(numbers(second), numbers(first), rtol=1e-6)
    if plain == "log(y)":
        assert_allclose(
            numbers(pairs(second))[:, [0, 1, 3]], numbers(pairs(first))[:, [0, 1, 3]], 1e-6
        )
    assert str(pickle.loads(pickle.dumps(second)).pairs()) == str(second.pairs())


@pytest.mark.parametrize(
    "response",
    ["asin(sqrt(y))", "qlogis(y)", "qnorm(y)", "atanh(y)", "exp(y)", "-1/(y + 2)", "log(-log(y))"],
)
def test_a_mean_of_equal_responses_transforms_back_to_that_response(response):
    data = DATA.assign(y=0.1 + 0.2 * DATA.a.cat.codes)
    table = emmeans(lm(f"I({response}) ~ a", data), "a", type="response")
    assert_allclose(table["response"], [0.1, 0.3, 0.5])


def test_a_transform_after_a_link_is_undone_with_it():
    table = emmeans(glm("sqrt(y) ~ a", DATA, "quasipoisson"), "a", type="response")
    assert_allclose(
        numbers(table)[:, 0], np.sqrt(DATA.y).groupby(DATA.a, observed=True).mean() ** 2, 1e-6
    )


@pytest.mark.parametrize("response", ["peculiar(y)", "sin(y)"])
def test_a_transform_that_cannot_be_undone_is_warned_of(response):
    with pytest.warns(GLMWarning, match="cannot undo"):
        emmeans(lm(f"{response} ~ a", DATA), "a", type="response")


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.sampled_from(["equal", "proportional", "outer", "cells", "flat"]),
    st.sampled_from(["sum", "helmert", "poly"]),
    st.integers(0, 99),
)
def test_means_do_not_depend_on_coding_row_order_or_aggregation(weights, coding, seed):
    cells = DATA.groupby(["a", "k", "region"], observed=True).binary.agg(["sum", "size"])
    cells = cells.reset_index().sample(frac=1, random_state=seed)
    terms, options = "a * region + factor(k)", {"family": "binomial", "epsilon": 1e-13}
    fits = [
        glm(f"binary ~ {terms}", DATA, **options),
        glm(f"cbind(sum, size - sum) ~ {terms}", cells, contrasts={"a": coding}, **options),
    ]
    assert_allclose(*(numbers(emmeans(fit, "region", weights=weights)) for fit in fits), rtol=1e-5)


def test_means_weighted_by_their_own_cells_are_the_raw_means():
    table = emmeans(lm("real ~ a * factor(k) + region", DATA), "a", weights="cells")
    assert_allclose(table["emmean"], DATA.groupby("a", observed=True).real.mean())


def test_a_nested_factor_is_averaged_within_its_group():
    cells = DATA.groupby(["region", "g"]).real.mean()
    for formula in ("real ~ region + g", "real ~ region/g"):
        fit = lm(formula, DATA)
        assert_allclose(emmeans(fit, "region")["emmean"], cells.groupby("region").mean())
        assert_allclose(emmeans(fit, "~ 1")["emmean"], cells.groupby("region").mean().mean())
        assert_allclose(emmeans(fit, "g")["emmean"], cells)
        assert "g %in% region" in str(emmeans(fit, "region"))
        assert len(pairs(emmeans(fit, "~ g | region"))) == 3 + 36
        raw = DATA.groupby("region").real.mean()
        assert_allclose(emmeans(fit, "region", weights="proportional")["emmean"], raw)
        assert emmeans(fit, "region", nesting=False)["emmean"].isna().all()


@pytest.mark.parametrize("mode", ["prob", "latent"])
def test_a_multinomial_mean_of_an_empty_cell_is_not_estimated(mode):
    fit = multinom("kind ~ a * binary", DATA.query("a != 'hi' or binary == 1"))
    table = emmeans(fit, "~ a * binary", mode=mode)
    assert (table["SE"].isna() == ((table.a == "hi") & (table.binary == 0))).all()


def test_a_number_inside_a_factor_is_averaged_over_its_distinct_values():
    fit = lm("real ~ a + factor(k > 3)", DATA)
    grid = pd.MultiIndex.from_product([DATA.a.cat.categories, [1, 2, 3, 4]], names=["a", "k"])
    expected = fit.predict(grid.to_frame(index=False)).to_numpy().reshape(3, 4).mean(axis=1)
    assert_allclose(emmeans(fit, "a")["emmean"], expected)


@pytest.mark.parametrize("term", ["day", "as.factor(day)"])
@pytest.mark.parametrize("write", [str, pd.Timestamp, lambda x: np.datetime64(x, "ns")])
def test_means_at_a_date(term, write):
    fit, day = glm(f"count ~ a + {term}", DATA, "poisson"), pd.Timestamp("2021-02-03")
    table = emmeans(fit, "~ a | day", at={"day": write("2021-02-03")})
    assert_allclose(table["emmean"], fit.predict({"a": ["lo", "mid", "hi"], "day": [day] * 3}))
    assert (table["day"] == day).all() and "day = 2021-02-03:" in str(pairs(table))


@pytest.mark.parametrize("mode", ["link", "response"])
def test_an_offset_of_zero_gives_rates_however_the_offset_was_written(mode):
    rates = DATA.groupby("a", observed=True)[["count", "z"]].sum().eval("count / z")
    for term, offset in [(" + offset(log(z))", None), ("", "log(z)"), ("", np.log(DATA.z))]:
        fit = glm(f"count ~ a{term}", DATA, "poisson", offset=offset)
        table = emmeans(fit, "a", type="response", offset=0, mode=mode)
        assert_allclose(numbers(table)[:, 0], rates, rtol=1e-6)


@pytest.mark.parametrize("mode", ["link", "response"])
@pytest.mark.parametrize(
    "model", ["count ~ a * ns(z, 3) + x:z + offset(log(w))", "kind ~ a * log(z) + region"]
)
def test_a_trend_is_the_limit_of_a_difference_of_means(model, mode):
    fit = glm(model, DATA, "poisson" if model.startswith("count") else "multinomial")
    means = emmeans(fit, "z", by="a", at={"z": [2 - 1e-4, 2 + 1e-4]}, mode=mode)
    expected = numbers(contrast(means, {"slope": [-5e3, 5e3]}))[:, :2]
    assert_allclose(numbers(fit.emtrends("a", "z", at={"z": 2}, mode=mode))[:, :2], expected, 1e-5)


def test_a_trend_leaves_out_the_offset_however_that_was_written():
    for term, offset in [(" + offset(log(z))", None), ("", "log(z)")]:
        fit = glm(f"count ~ z{term}", DATA, "poisson", offset=offset)
        assert_allclose(fit.emtrends("1", "z")["z.trend"], fit.coef()["z"])
        assert "give offset=0" in str(emmeans(fit, "1"))


def test_a_factor_made_of_a_number_can_be_named_for_the_means_of_its_levels():
    term = "cut(z, c(0, 1.5, 2, 3))"
    banded = lm("real ~ a * z", DATA.assign(z=pd.cut(DATA.z, [0, 1.5, 2, 3])))
    table = emmeans(lm(f"real ~ a * {term}", DATA), f"~ {term} | a")
    assert_allclose(numbers(table), numbers(emmeans(banded, "~ z | a")))
    assert list(table["z"][:3]) == ["(0,1.5]", "(1.5,2]", "(2,3]"]
    assert emmeans(lm("real ~ C(k)", DATA), "C(k)").equals(emmeans(lm("real ~ C(k)", DATA), "k"))


def test_labelled_weights_go_by_their_labels():
    fit, weights = lm("real ~ a * region", DATA), pd.Series({"south": 3, "north": 1})
    assert emmeans(fit, "a", weights=weights).equals(emmeans(fit, "a", weights=[1, 3]))
    assert "These interact with region" in str(emmeans(fit, "a"))


def test_means_on_dask_are_those_in_memory():
    fits = [
        lm("real ~ region + g + cut(k, 2) + x * a", data)
        for data in (DATA, dd.from_pandas(DATA.sort_values("g", ignore_index=True), npartitions=3))
    ]
    assert_allclose(*(numbers(emmeans(fit, "region", weights="cells")) for fit in fits))


def test_a_control_is_named_or_counted_from_one():
    for ref in ("mid", 2):
        assert list(contrast(MEANS, "trt.vs.ctrl", ref).contrast) == ["lo - mid", "hi - mid"]
    doses = emmeans(lm("real ~ factor(d)", DATA.assign(d=2 * DATA.k)), "d")
    assert doses.contrast("trt.vs.ctrl", ref=8)["contrast"][0] == "d2 - d8"
    with pytest.raises(GLMError, match="could be 'd2', or position 2"):
        contrast(doses, "trt.vs.ctrl", ref=2)


def test_weights_of_a_contrast_may_go_by_label():
    table = contrast(MEANS, {"ends": {"hi": 1, "lo": -1}})
    assert_allclose(table["estimate"], MEANS["emmean"][2] - MEANS["emmean"][0])


def test_tukeys_method_is_not_used_for_what_are_not_all_pairs():
    with pytest.warns(GLMWarning, match="all the pairs"):
        assert "sidak method" in str(contrast(MEANS, "consec", adjust="tukey"))


def test_the_tests_of_several_groups_can_be_one_family():
    table = pairs(emmeans(lm("real ~ a * region", DATA), "~ region | a"), "none")
    adjusted = table.summary(by=[], adjust="bonferroni")
    assert_allclose(adjusted["p.value"], np.minimum(3 * table["p.value"], 1))


def test_tidy_has_the_tests_and_intervals_of_the_table():
    table, tidied = pairs(MEANS), tidy(pairs(MEANS), conf_int=True, conf_level=0.9)
    assert_allclose(tidied[["estimate", "std_error", "statistic", "p_value"]], numbers(table))
    assert_allclose(tidied[["conf_low", "conf_high"]], numbers(confint(table, 0.9))[:, 2:])


def test_a_predictor_may_have_the_name_of_one_of_the_tables_columns():
    fit = lm("real ~ SE * contrast", DATA.assign(SE=DATA.a, contrast=DATA.region))
    table = pairs(emmeans(fit, "~ SE | contrast"))
    assert list(table)[:4] == ["contrast", "contrast_", "estimate", "SE"]
    assert "north" in str(table) and "mid" in str(emmeans(fit, "SE"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("emmeans(fit, 'pairs ~ a')", "left side of specs"),
        ("emmeans(fit, '~ a | region', by='x')", "Give one"),
        ("emmeans(fit, 'a', at=[1])", "at must be a dict"),
        ("emmeans(fit, 'a', offset=0)", "model's own offset"),
        (
            "emmeans(fit.update('. ~ . + offset(z)'), 'a', at={'z': 1}, offset=0)",
            "only in the offset",
        ),
        ("emmeans(fit, 'a', weights=[1, 2, 3])", "or 2 numbers"),
        ("emmeans(fit, 'a', weights='prop')", "weights must be one of"),
        ("emmeans(fit, 'a', mode='latent')", "mode must be one of"),
        (
            "emmeans(fit.update('. ~ . + log(z)'), 'a', at={'z': -1})",
            "undefined at some values of z",
        ),
        ("emmeans(fit, 'a').contrasts", "There are none"),
        ("fit.emtrends('region', 'a')", "a is a factor"),
        ("fit.emtrends('a', 'z')", "not among the predictors"),
        ("contrast(MEANS, 'pairwise', ref='lo')", "ref is the control"),
        ("contrast(MEANS, 'trt.vs.ctrl', ref=0)", "position from 1"),
        ("contrast(MEANS, 'poly', reverse=True)", "reverse is for"),
        ("contrast(MEANS, {'c': [1, -1]})", "needs 3 numbers"),
        ("contrast(MEANS, 'poly', interaction='consec')", "methods in interaction"),
        ("contrast(MEANS, adjust='duncan')", "adjust must be one of"),
        ("pairs(MEANS, by='a')", "nothing to compare"),
        ("pairs(MEANS, simple='b')", "no column 'b'"),
        ("pairs(MEANS[:2])", "as it came"),
        ("confint(MEANS[:2])", "as it came"),
    ],
)
def test_what_cannot_be_done_as_asked_is_refused(call, message):
    with pytest.raises(GLMError, match=message):
        eval(call, globals() | {"fit": lm("real ~ a * region + x", DATA)})
