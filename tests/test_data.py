"""Data as it arrives gives the result of clean data, or an error that names the cause."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, Poisson, glm, lm

FORMULA = "count ~ x + I(w^8) + g + flag + day"


@pytest.fixture
def clean():
    data = simulated(150).drop(columns="a")
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(data.w * 7 + data.index % 11, "D")
    return data.assign(x=(data.x * 8).round() / 8, flag=data.z > 2, day=days)


def same(fit, known):
    pd.testing.assert_frame_equal(
        fit.summary().coefficients, known.summary().coefficients, rtol=1e-8
    )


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
    same(fit, known)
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


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_identifier_is_refused_from_the_first_rows(table):
    with pytest.raises(GLMError, match="id alone has over 10,000"):
        lm("y ~ id", table({"y": np.zeros(60_000), "id": [f"p{i}" for i in range(60_000)]}))


def test_empty_rows_do_not_upset_whole_column_transforms(clean):
    formula = "count ~ poly(x, 2) + I(z - mean(z)) + factor(w)"
    same(lm(formula, clean.reindex([*clean.index, -1])), lm(formula, clean))


def test_blank_text_is_missing(clean):
    assert lm("real ~ g", clean.assign(g=clean.g.mask(clean.index < 4, ""))).nobs() == 146


@pytest.mark.parametrize(
    "name", ["a b", "2019", 7, "if", "größe", "a`b", "x:y", "lambda", "T", "log", "_x", "a\\b", "#"]
)
def test_any_column_name_works(clean, name):
    data = clean[["real", "x"]].rename(columns={"x": name})
    fit = lm("real ~ .", data)
    assert_allclose(fit.coefficients, lm("real ~ x", clean).coefficients)
    assert_allclose(fit.update(". ~ . + 1").predict(data), fit.fitted_values)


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


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["no", "yes", "dont know"], r"3 values \('dont know', 'no', 'yes'\).*I\(y == 'yes'\)"),
        (["0", "1", "."], "'y' is text but looks like numbers"),
        (pd.Categorical(["0", "1", "."]), "'y' is text but looks like numbers"),
    ],
)
def test_a_stray_label_in_a_binary_response_is_refused(clean, labels, message):
    data = clean.assign(y=pd.Series(labels).iloc[clean.index % 3].array)
    with pytest.raises(GLMError, match=message):
        glm("y ~ x", data, "binomial")


def test_the_stray_label_may_be_left_out_or_made_a_level(clean):
    data = clean.assign(y=np.resize(["no", "yes", "maybe"], 150))
    known = glm("I(y == 'yes') ~ x", data, "binomial", subset="y != 'maybe'")
    same(known.update("y ~ x"), known)
    same(glm("factor(y) ~ x", data, "binomial"), glm("I(y != 'maybe') ~ x", data, "binomial"))
    with pytest.raises(GLMError, match="looks like numbers"):
        rglm.multinom("y ~ x", clean.assign(y=np.resize(["1", "2", "3", "."], 150)))


@pytest.mark.parametrize("response", ["binary", "flag", "factor(binary)", "ifelse(flag, 'a', 'b')"])
def test_fractional_successes_draw_a_warning_however_the_response_is_stored(clean, response):
    with pytest.warns(rglm.GLMWarning, match="not whole numbers"):
        glm(f"{response} ~ x", clean, "binomial", weights="z")
    assert glm(f"{response} ~ x", clean, "binomial", weights="w").converged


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


SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%d%b%Y"),
    *(
        "%B %d, %Y",
        "%A, %d %B %Y",
        "%Y-%m-%dT%H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%d %H:%M+02:00",
    ),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_as_text_are_refused_until_as_date_reads_them(clean, spelling):
    text, known = clean.assign(day=clean.day.dt.strftime(spelling)), lm("real ~ day", clean)
    with pytest.raises(GLMError, match=r"'day' is text but looks like dates.*as.Date\(day\)"):
        lm("real ~ day", text)
    for call in ("as.Date(day)", f"as.Date(day, format = '{spelling.replace('+02:00', '%z')}')"):
        fit = lm(f"real ~ {call}", text)
        assert_allclose(fit.coef(), known.coef())
        early = clean.day.dt.day <= 12  # alone, these could be read either way
        assert_allclose(fit.predict(text[early]), known.fitted()[early])
    assert lm("real ~ factor(day)", text).rank == clean.day.nunique()


@pytest.mark.parametrize(
    ("dates", "call", "message"),
    [
        (
            ["01/02/2021", "03/04/2021"],
            "day",
            "'01/02/2021' is ambiguous.*'%d/%m/%Y' or '%m/%d/%Y'",
        ),
        (["25/02/2021", "02/25/2021"], "day", "month first, but '25/02/2021' cannot"),
        (["25/02/21", "26/02/21"], "day", "year has two digits"),
        (["2021-02-03", "2021-02-30"], "day", "'2021-02-30' is no day of the calendar"),
        (["2021-02-03", "spring"], "day", "'spring' is not a date"),
        (["25/02/2021", "26/02/2021"], "day, '%m/%d/%Y'", "'25/02/2021' does not fit"),
        (["25/02/2021", "26/02/2021"], "day, '%d/%m/%y'", "'25/02/2021' does not fit"),
        ([44200, 44201], "day", "give its origin"),
    ],
)
def test_as_date_names_what_it_cannot_settle(dates, call, message):
    with pytest.raises(GLMError, match=message):
        lm(f"y ~ as.Date({call})", {"y": [1, 2], "day": dates})


@pytest.mark.parametrize(
    ("dates", "call"),
    [
        ([44200, 44202, None], "day, origin = '1899-12-30'"),
        ([20210104, 20210106, None], "day"),
        (["4/1/21", "6/1/21", "n/a"], "day, '%d/%m/%y'"),
        (["Jan 4th, 2021", "6 January 2021", "."], "day"),
    ],
)
def test_as_date_counts_days_from_1970(dates, call):
    fit = lm(f"y ~ as.Date({call})", {"y": [1, 2, 3], "day": dates})
    assert fit.model_matrix().iloc[:, 1].tolist() == [18631, 18633]


def test_a_comparison_never_guesses_at_a_date(clean):
    later = (clean.day >= "2024-03-25").sum()
    assert lm("real ~ 1", clean, subset="day >= '25/03/2024'").nobs() == later
    with pytest.raises(GLMError, match="ambiguous"):
        lm("real ~ 1", clean, subset="day >= '04/03/2024'")
    iso, british = (clean.assign(day=clean.day.dt.strftime(x)) for x in ("%Y-%m-%d", "%d/%m/%Y"))
    assert lm("real ~ 1", iso, subset="day >= '2024-03-25'").nobs() == later
    with pytest.raises(GLMError, match=r"as\.Date"):
        lm("real ~ 1", british, subset="day >= '25/03/2024'")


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


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("y,Age\n1,2", "Did you mean 'Age'"),
        ("y, age \n1,2", "Did you mean ' age '"),
        ("y,agge\n1,2", "Did you mean 'agge'"),
        ("y;age\n1;2", "sep=';'"),
        ("y\tage\n1\t2", "separator"),
        ("My survey,\ny,age\n1,2", "header row"),
        ("1,2\n3,4", "header row"),
    ],
)
def test_an_unknown_column_gets_a_hint(text, hint):
    with pytest.raises(GLMError, match=hint):
        lm("y ~ age", pd.read_csv(io.StringIO(text)))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("count ~ I(1 / (w - 1))", {}, r"I\(1/\(w - 1\)\) is infinite in row \d+"),
        ("count ~ log(x + 0.01)", {}, r"log\(x \+ 0.01\) is undefined in row \d+"),
        ("count ~ I(x^0.5 > 1)", {}, "undefined"),
        ("real ~ x", {}, r"response real is -[\d.]+ in row \d+"),
        ("g ~ x", {}, "'g' holds labels"),
        ("count ~ x", {"weights": "x"}, r"weight x is -[\d.]+ in row \d+"),
        ("count ~ x", {"weights": [1, 2]}, "weights.* has 2 values"),
        ("count ~ x", {"weights": "0 * w"}, "every weight is zero"),
        ("count ~ x", {"subset": "z > 9"}, "subset selects none"),
        ("count ~ x", {"subset": "w"}, "True or False"),
        ("count ~ I(x * NA)", {}, r"No rows are left.*I\(x \* NA\)"),
        ("count ~ ifelse(x > 0, x, NA)", {"na_action": "fail"}, "missing in ifelse"),
        ("count ~ g", {"subset": "g == 'g01'"}, "g has only the level 'g01'"),
        ("count ~ g", {"contrasts": {"gg": "contr.sum"}}, "Did you mean 'g'"),
        ("count ~ x", {"start": [1]}, "2 numbers"),
        ("count ~ x", {"method": "bayes"}, "'ml', 'firth'"),
        ("cbind(count, w) ~ x", {}, "one response column"),
    ],
)
def test_bad_input_is_named(clean, formula, options, message):
    with pytest.raises(GLMError, match=message):
        glm(formula, clean, Poisson(), **options)


def test_a_guarded_logarithm_is_no_error(clean):
    assert lm("real ~ ifelse(x > 0, log(x), 0)", clean).nobs() == 150
    assert lm("real ~ log(x)", clean, subset="x > 0").nobs() == (clean.x > 0).sum()


def test_duplicate_column_names_are_named(clean):
    with pytest.raises(GLMError, match="more than one column named 'x'"):
        lm("real ~ x", clean.rename(columns={"z": "x"}))


@pytest.mark.parametrize("change", [{"x": "1.5"}, {"g": 3}, {"day": 4}, {"flag": "yes"}])
def test_a_column_that_changes_type_is_named_in_predict(clean, change):
    with pytest.raises(GLMError, match=f"Column '{next(iter(change))}' held"):
        glm(FORMULA, clean, Poisson()).predict(clean.assign(**change))


def test_a_series_is_matched_by_its_index_or_refused(clean):
    plain, clean = clean, clean.set_axis(clean.index * 2)
    shuffled = clean.sample(frac=1, random_state=0)
    known = glm("count ~ x", clean, Poisson(), weights="w", offset="z", subset="flag")
    fit = glm(
        "count ~ x", clean, Poisson(), weights=shuffled.w, offset=shuffled.z, subset=shuffled.flag
    )
    same(fit, known)
    assert_allclose(fit.vcov_cl(shuffled.g), known.vcov_cl("g"))
    assert_allclose(fit.vcov_cl(clean.g[clean.flag]), known.vcov_cl("g"))
    same(
        lm("real ~ x", clean[clean.flag], weights=clean.w),
        lm("real ~ x", clean, weights="w", subset="flag"),
    )
    for data, weights in [
        (shuffled, shuffled.w.reset_index(drop=True)),
        (clean, clean.w.set_axis(clean.index + 1)),
        (plain.sort_values("x", ignore_index=True), plain.sort_values("x").w),
        (plain[plain.flag].reset_index(), plain.w),
    ]:
        with pytest.raises(GLMError, match="index"):
            lm("real ~ x", data, weights=weights)


def test_the_callers_data_and_the_fit_do_not_change_each_other(clean):
    before, weights, extra = clean.copy(), clean.w.to_numpy(copy=True), clean.z.to_numpy(copy=True)
    fit, twin = (
        glm("count ~ x + g + extra", d, Poisson(), weights=w)
        for d, w in [(clean, weights), (before, "w")]
    )
    pd.testing.assert_frame_equal(clean, before)
    clean.loc[:20, ["x", "count"]], weights[:], extra[:] = 9, 5, 1
    clean.index.name = "renamed"
    fit.coefficients.iloc[:] = 0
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


def test_a_time_means_the_same_whatever_rows_stand_beside_it():
    times = pd.date_range("2024-01-01", periods=48, freq="h", tz="America/New_York")
    data, noon = pd.DataFrame({"t": times, "y": np.arange(48.0)}), times[12]
    fit = lm("y ~ t", data)
    for new in (times[[24]], times[[24]].tz_convert("Asia/Tokyo"), times[[24]].tz_localize(None)):
        assert_allclose(fit.predict({"t": new}), 24)
    assert lm("y ~ t", data, subset="t >= '2024-01-02'").nobs() == 24
    assert lm("y ~ t", data, subset="t < median(t)").nobs() == 24
    assert_allclose(lm("y ~ I(t - noon)", data).coefficients, [noon.hour, 1 / 3600])
    with pytest.raises(GLMError, match="no zone in the fit"):
        lm("y ~ t", data.assign(t=times.tz_localize(None))).predict(data)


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


def test_a_spreadsheets_blank_cells_are_missing_and_its_words_among_dates_are_named(clean):
    cells = clean.astype(object)
    cells.loc[0, ["w", "day"]] = " "
    same(lm("real ~ w + day", cells), lm("real ~ w + day", clean[1:]))
    cells.loc[0, "day"] = "unknown"
    with pytest.raises(GLMError, match="'day' mixes dates with text, such as 'unknown'"):
        lm("real ~ day", cells)
