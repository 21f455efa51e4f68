"""Text is read as the labels that it is, or refused where it hides numbers."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import simulated, with_flags_and_dates
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, lm


@pytest.fixture
def clean():
    return with_flags_and_dates()


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_identifier_is_refused_from_the_first_rows(table):
    with pytest.raises(GLMError, match="id alone has over 10,000"):
        lm("y ~ id", table({"y": np.zeros(60_000), "id": [f"p{i}" for i in range(60_000)]}))


def test_blank_text_is_missing(clean):
    assert lm("real ~ g", clean.assign(g=clean.g.mask(clean.index < 4, ""))).nobs() == 146


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (["3,5", "4", "2,25"], "2,25"),
        (["1,200", "950", "15"], "1,200"),
        ([f"{i}%" for i in range(12)], "0%"),
        ([*map(str, range(11)), "n/a"], "n/a"),
        ([*np.arange(11) / 4, "."], "."),
        ([1, 2, 3, 4, "."], "."),
        (["0", "1", "-"], "-"),
        (["1", "2", "3", "Don't know"], "know"),
        (["1", "2", "3", "#N/A"], "#N/A"),
    ],
)
def test_numbers_that_came_as_text_are_refused(clean, values, shown):
    clean["dose"] = pd.Series(values * 50, dtype=object)
    for formula in ("real ~ dose", "real ~ log(dose)", "dose ~ x"):
        with pytest.raises(GLMError, match=rf"'dose'.*{shown}['\"].*factor\(dose\)"):
            lm(formula, clean)
    assert lm("real ~ factor(dose)", clean).rank == len(values)


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3"],
        ["0", "1", "2+"],
        [f"04{i:02d}" for i in range(15)],
        ["control", "10", "20", "40"],
        ["2021-01-04", "2021-06-04", "2022-01-04"],
        [f"2021-{month:02d}" for month in range(1, 13)],
    ],
)
def test_labels_that_are_digits_stay_factors(clean, values):
    assert lm("real ~ code", clean.assign(code=np.resize(values, 150))).rank == len(values)


def test_a_stata_number_with_a_value_label_is_refused(clean):
    file = io.BytesIO()
    clean[["real", "w"]].to_stata(file, write_index=False, value_labels={"w": {3: "3 or more"}})
    data = pd.read_stata(io.BytesIO(file.getvalue()))
    for terms in ("w", "log(w)", "as.numeric(w)"):
        with pytest.raises(GLMError, match=r"'w'.*'3 or more'.*convert_categoricals=False"):
            lm(f"real ~ {terms}", data)
    for terms in ("factor(w)", "C(w)", "as.factor(w)"):
        assert_allclose(
            lm(f"real ~ {terms}", data).deviance, lm("real ~ factor(w)", clean).deviance
        )


@pytest.mark.parametrize("store", [str, "category", object])
@pytest.mark.parametrize("twin", ["café ", " café", "cafe\u0301", "café\u00a0", "\ufeffcafé\t"])
def test_outer_spaces_and_unicode_form_do_not_make_another_level(clean, twin, store):
    tidy = clean.assign(shop=np.resize(["café", "café", "bar", "deli"], 150))
    messy = clean.assign(shop=np.resize(["café", twin, "bar", "deli"], 150)).astype({"shop": store})
    if store == "category":
        messy["shop"] = messy.shop.cat.reorder_categories(["bar", twin, "deli", "café"])
    for terms in ("shop", "relevel(shop, '{}')", "I(shop == '{}')", "I(shop %in% c('{}', 'bar'))"):
        fit, known = (
            lm("real ~ " + terms.format(twin), messy),
            lm("real ~ " + terms.format("café"), tidy),
        )
        assert_allclose(fit.coef(), known.coef())
        assert_allclose(known.predict(messy), known.fitted())
    assert_allclose(fit.vcov_cl("shop"), known.vcov_cl("shop"))
    assert_allclose(fit.vcov_cl(messy.shop), known.vcov_cl("shop"))


@pytest.mark.parametrize("twin", ["Café", "café.", "\uff43afé"])
def test_levels_that_look_the_same_draw_a_warning(clean, twin):
    with pytest.warns(rglm.GLMWarning, match="café"):
        lm("real ~ shop", clean.assign(shop=np.resize(["café", twin, "bar"], 150)))


def test_positions_in_text_that_begins_with_a_space_are_ambiguous():
    rows = simulated(120)
    with pytest.raises(GLMError, match="' 15' begins with a space"):
        lm("real ~ substr(code, 2, 2)", rows.assign(code=np.resize([" 15", "125", "235"], 120)))
