"""However a table is stored, it gives the result of a plain one.

Estimates written out in full are R 4.5's.
"""

import io
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from helpers import assert_same_fit, with_flags_and_dates
from numpy.testing import assert_allclose

import rglm
from rglm import Poisson, glm, lm

FORMULA = "count ~ x + I(w^8) + g + flag + day"


@pytest.fixture
def clean():
    return with_flags_and_dates()


def through(write, read):
    def convert(data):
        file = io.BytesIO()
        write(data, file)
        return read(io.BytesIO(file.getvalue()))

    return convert


def with_arrow(data, g):
    return pa.table(data.drop(columns="g")).append_column("g", g)


STORAGE = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow columns": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "arrow dictionary": lambda d: pa.table(d.astype({"g": "category"})).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "small types": lambda d: d.astype({"x": "float32", "w": "int8", "count": "uint8"}),
    "decimal": lambda d: d.assign(x=d.x.map(Decimal)),
    "object": lambda d: d.astype(object),
    "sparse": lambda d: d.astype({"x": pd.SparseDtype(float, 0)}),
    "dates": lambda d: d.assign(day=d.day.dt.date),
    "arrow dates": lambda d: d.assign(day=d.day.dt.date.astype("date32[pyarrow]")),
    "local zone": lambda d: d.assign(day=d.day.dt.tz_localize("America/New_York")),
    "utc": lambda d: d.assign(day=d.day.dt.tz_localize("UTC")),
    "empty rows": lambda d: d.reindex([-1, *d.index, 900, 901]),
    "repeated index": lambda d: d.set_axis(d.index % 3),
    "multi-level index": lambda d: d.set_index([d.w.rename("i"), d.g.rename("j")]),
    "dict": lambda d: {name: column.tolist() for name, column in d.items()},
    "polars": pl.from_pandas,
    "polars categorical": lambda d: pl.from_pandas(d).cast(
        {"g": pl.Categorical, "day": pl.Date, "x": pl.Decimal(9, 3)}
    ),
    "polars with gaps": lambda d: pl.from_pandas(d.convert_dtypes().reindex([*d.index, -1])),
    "polars lazy": lambda d: pl.from_pandas(d).lazy(),
    "polars 128 bits": lambda d: pl.from_pandas(d).cast({"w": pl.Int128}),
    "dict of polars": lambda d: pl.from_pandas(d).to_dict(),
    "dict of arrow": lambda d: {name: pa.array(column) for name, column in d.items()},
    "arrow": pa.table,
    "arrow views": lambda d: with_arrow(d, pa.array(list(d.g), pa.string_view())),
    "arrow views in pandas": lambda d: d.assign(
        g=pd.arrays.ArrowExtensionArray(pa.array(list(d.g), pa.string_view()))
    ),
    "arrow runs": lambda d: with_arrow(d, pc.run_end_encode(pa.array(list(d.g)))),
    "arrow with gaps": lambda d: pa.table(d.convert_dtypes().reindex([*d.index, -1])),
    "csv": through(pd.DataFrame.to_csv, lambda file: pd.read_csv(file, parse_dates=["day"])),
    "excel": through(pd.DataFrame.to_excel, pd.read_excel),
    "parquet": through(pd.DataFrame.to_parquet, pd.read_parquet),
    "stata": through(
        pd.DataFrame.to_stata, lambda file: pd.read_stata(file).astype({"flag": bool})
    ),
}


@pytest.mark.parametrize("convert", STORAGE.values(), ids=list(STORAGE))
def test_any_storage_gives_the_plain_result(clean, convert):
    fit, known = glm(FORMULA, convert(clean), Poisson()), glm(FORMULA, clean, Poisson())
    assert_same_fit(fit, known)
    assert_allclose(known.predict(convert(clean)).dropna(), known.predict())
    assert_allclose(fit.predict(clean), known.predict())


LABELS = ["c", "b", None, "a", "b", "c"]


@pytest.mark.parametrize(
    "table", [dict, pa.table, lambda x: pa.table(x).to_pandas(types_mapper=pd.ArrowDtype)]
)
@pytest.mark.parametrize(
    "labels",
    [
        pa.array(LABELS).dictionary_encode("encode"),
        pa.chunked_array([pa.array(x).dictionary_encode() for x in (LABELS[:3], LABELS[3:])]),
        pa.DictionaryArray.from_arrays([0, 1, 2, 3, 4, 0], ["c", "b", "", "a", "b"]),
    ],
)
def test_an_arrow_dictionary_keeps_its_order_whatever_it_holds(table, labels):
    fit = lm("y ~ 0 + g", table({"y": [1.0, 2, 3, 4, 6, 9], "g": labels}))
    assert fit.coef().round(9).to_dict() == {"gc": 5, "gb": 4, "ga": 4}


def test_a_polars_enum_keeps_its_order_in_a_dict():
    data = {"y": [1.0, 2, 3, 4, 6, 9], "g": pl.Series(LABELS, dtype=pl.Enum(["c", "b", "a"]))}
    fit = lm("y ~ 0 + g", data)
    assert list(fit.coef().index) == ["gc", "gb", "ga"]
    assert fit.augment().g.tolist() == list("cbabc")


def test_empty_rows_do_not_upset_whole_column_transforms(clean):
    formula = "count ~ poly(x, 2) + I(z - mean(z)) + factor(w)"
    assert_same_fit(lm(formula, clean.reindex([*clean.index, -1])), lm(formula, clean))


def test_nullable_and_arrow_columns_fit_like_plain_ones():
    """Arrow strings are factors, nullable numbers are numbers, and pd.NA is a missing value."""
    pytest.importorskip("pyarrow")
    df = pd.DataFrame(
        {
            "y": pd.array([1, 4, 2, 7, None, 5, 12, 6, 9, 3], dtype="Int64"),
            "x": pd.array(
                [0.2, 0.9, 1.1, 1.8, 2.0, None, 3.1, 3.3, 4.0, 2.2], dtype="double[pyarrow]"
            ),
            "arm": pd.array(
                ["a", "b", "a", "b", "a", "a", "b", "a", None, "a"], dtype="string[pyarrow]"
            ),
        }
    )
    fit = rglm.glm("y ~ x + arm", data=df, family=rglm.Poisson())
    assert fit.nobs() == 7
    assert list(fit.coefficients.index) == ["(Intercept)", "x", "armb"]
    assert_allclose(fit.coefficients, [0.06398057356, 0.5078861941, 0.8852015622], rtol=1e-5)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["u", "c", "a", "b"])])
@pytest.mark.parametrize("gaps", [0, 7])
def test_a_long_polars_factor_has_only_its_own_levels_and_gaps(kind, gaps):
    labels = ["c", "a", "b"] * 500 + [None] * gaps
    data = pd.DataFrame({"g": labels, "y": [i % 3 + i % 7 for i in range(len(labels))]})
    fit = lm("y ~ 0 + g", pl.from_pandas(data).cast({"g": kind}))
    assert fit.dropped == gaps
    assert_allclose(fit.coefficients[["ga", "gb", "gc"]], data.groupby("g").y.mean())


def test_a_polars_factor_with_gaps_may_be_cut_from_one_of_many_more_levels():
    labels = [f"other {i}" for i in range(9000)] + ["left", None, "right"] * 500
    whole = pl.DataFrame({"g": labels, "y": [0.0] * 9000 + [1, 2, 3] * 500})
    fit = lm("y ~ 0 + g", whole.cast({"g": pl.Categorical}).tail(1500))
    assert fit.dropped == 500
    assert fit.coefficients.to_dict() == pytest.approx({"gleft": 1, "gright": 3})
