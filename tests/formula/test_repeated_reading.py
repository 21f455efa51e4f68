"""What saves time on small tables changes no result, and silences no complaint."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from rglm import GLMWarning, lm
from rglm.errors import DataError
from rglm.formula.columns import LISTED_ROWS
from rglm.formula.data import Data
from rglm.formula.labels import FEW_LABELS, cached_if_few


@pytest.fixture
def wide():
    numbers = np.random.default_rng(0).normal(size=(40, 13))
    table = pd.DataFrame(numbers, columns=list("yabcdefghijkl"))
    table.insert(3, "single", table.a.astype("float32"))
    table.insert(5, "nullable", table.b.astype("Float64"))
    table.insert(0, 7, np.arange(40) + 2**60)
    return table


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x,
        lambda x: x.iloc[::-1, ::-1],
        lambda x: pd.concat([x.h, x], axis=1).drop(columns="g"),
        lambda x: {**x, "c": pl.Series(x.c.to_numpy())},
    ],
)
def test_columns_read_together_are_those_read_alone(wide, stored):
    together, alone = Data(stored(wide)), Data(stored(wide))
    names = ["7", *"lkjifedcbay", "single", "nullable"]
    together.read_ahead(names)
    for name in names:
        assert_array_equal(together.column(name), alone.column(name), strict=True)


def test_columns_read_together_are_safe_from_later_edits(wide):
    fit = lm("y ~ " + " + ".join("abcdefghijkl"), wide)
    wide.loc[:5, ["y", "a"]] = 0.0
    assert fit.update().coef().equals(fit.coef())


@pytest.mark.parametrize("chunks", [[["x", "b", "a", "b"]], [["x", "b"], ["a", "b"]]])
def test_arrow_text_is_read_alike_in_any_chunks(chunks):
    text = pd.arrays.ArrowStringArray(pa.chunked_array(chunks, pa.large_string()))
    table = pd.DataFrame({"g": text})
    assert Data(table[1:]).column("g").labels() == ["b", "a", "b"]
    assert Data(table[:0]).column("g").levels == ()


@pytest.mark.parametrize("rows", [0, 1, 6, LISTED_ROWS + 2])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["b", " ", "a", "c"])])
def test_polars_labels_are_read_alike_at_any_length(dtype, rows):
    values = (["b", None, "a", " ", "b", "a"] * rows)[:rows]
    read = Data(pl.DataFrame({"g": pl.Series(values, dtype=dtype)})).column("g")
    expected = [x if x in ("a", "b") else None for x in values]
    assert [read.levels[i] if i >= 0 else None for i in read.codes] == expected
    if rows > 1:
        assert read.levels == (("b", "a", "c") if dtype == pl.Enum else ("a", "b"))


def test_one_row_of_polars_is_truly_copied():
    x = np.ones(1)
    held = Data(pl.DataFrame({"x": x}))
    x[:] = 2
    assert held.column("x") == 1
    assert not Data(pl.DataFrame()).keys


def test_labels_draw_the_same_complaint_every_time(wide):
    table = wide.assign(g=["Yes", "yes"] * 20, price=["1,5", "2,5"] * 20)
    for _ in range(2):
        with pytest.warns(GLMWarning, match="differ only by case"):
            lm("y ~ g", table)
        with pytest.raises(DataError, match="looks like numbers"):
            lm("y ~ price", table)


def test_many_labels_are_not_kept():
    copied = cached_if_few(list)
    few, many = ("a", "b"), tuple(map(str, range(FEW_LABELS + 1)))
    assert copied(few) is copied(few)
    assert copied(many) is not copied(many)
