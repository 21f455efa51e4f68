"""Long identifiers, small integers and short floats keep their values.

Estimates written out in full are R 4.5's.
"""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import simulated, with_flags_and_dates
from numpy.testing import assert_allclose

import rglm
from rglm import lm


@pytest.fixture
def clean():
    return with_flags_and_dates()


@pytest.mark.parametrize("convert", [pd.DataFrame.convert_dtypes, pl.from_pandas, pa.table])
def test_long_identifiers_and_short_floats_keep_their_values(clean, convert):
    data = convert(
        clean.assign(id=1234567890123456700 + clean.w, dose=(clean.w / 10).astype("float32"))
    )
    assert lm("real ~ factor(id)", data).rank == 3
    assert lm("real ~ x", data, subset="dose <= 0.2").nobs() == (clean.w <= 2).sum()
    assert_allclose(
        lm("real ~ factor(dose)", data).predict({"dose": [0.2]}), clean.real[clean.w == 2].mean()
    )


FIRST_ID = 202401010000000000
IDENTIFIERS = {
    "int64": lambda ids: pd.Series(ids[:-1] + ids[:1]),
    "uint64": lambda ids: pd.Series(ids[:-1] + ids[:1], dtype="uint64"),
    "nullable": lambda ids: pd.Series(ids, dtype="Int64"),
    "objects": lambda ids: pd.Series(ids, dtype=object),
    "decimals": lambda ids: pd.Series([x and Decimal(x) for x in ids]),
    "arrow": pa.array,
    "polars": pl.Series,
    "polars 128 bits": lambda ids: pl.Series(ids, dtype=pl.Int128),
    "polars decimals": lambda ids: pl.Series(ids).cast(pl.Decimal(38, 0)),
}


@pytest.mark.parametrize("store", IDENTIFIERS.values(), ids=list(IDENTIFIERS))
@pytest.mark.parametrize(
    ("condition", "sites"),
    [
        ("id == 202401010000000005", [5]),
        ("id > 202401010000000009", [10, 11]),
        ("id %in% c(202401010000000001, 202401010000000003)", [1, 3]),
        ("id %in% wanted", [2, 7]),
        ("id == wanted_one", [4]),
        ("id %% 4 == 3", [3, 7, 11]),
        ("id %/% 10 == 20240101000000001", [10, 11]),
        ("-id + 202401010000000000 == -6", [6]),
        ("as.character(id) == '202401010000000008'", [8]),
    ],
)
def test_long_identifiers_compare_exactly(store, condition, sites):
    site = np.append(np.arange(60) // 5, 0)
    ids = store([FIRST_ID + int(x) for x in site[:-1]] + [None])
    wanted, wanted_one = [FIRST_ID + 2, FIRST_ID + 7], np.int64(FIRST_ID + 4)  # noqa: F841
    fit = lm("site ~ 1", {"site": site, "id": ids}, subset=condition)
    assert fit.nobs() == 5 * len(sites)
    assert_allclose(fit.coef(), np.mean(sites))
    assert lm("site ~ factor(id)", {"site": site, "id": ids}).rank == 12


def test_caret_is_a_power_and_small_integers_do_not_wrap():
    """I(x^2) squares in floating point, even for a column stored as int8."""
    df = pd.DataFrame(
        {
            "y": [2, 6, 11, 15, 13, 8, 3],
            "age": np.array([18, 27, 35, 46, 55, 68, 79], dtype="int8"),
        }
    )
    fit = rglm.glm("y ~ age + I(age^2)", data=df, family=rglm.Poisson())
    assert list(fit.coefficients.index) == ["(Intercept)", "age", "I(age^2)"]
    assert_allclose(fit.coefficients, [-1.858207152, 0.1853485853, -0.001880278897], rtol=1e-5)


def test_long_identifiers_stay_exact_beside_gaps_and_in_summaries():
    rows = simulated(120)
    data, ids = rows.assign(id=2**60 + rows.w), [2**60 + 1, None]  # noqa: F841
    assert lm("real ~ x", data, subset="id %in% ids").nobs() == (rows.w == 1).sum()
    matrix = lm("real ~ I(id - min(id)) + I(id == max(id))", data).model_matrix()
    assert_allclose(matrix.iloc[:, 1:], np.c_[rows.w - 1, rows.w == 3])
