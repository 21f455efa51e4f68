"""Average predictions, comparisons and slopes, against closed forms and invariances."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

from rglm import Gamma, GLMError, GLMWarning, datasets, glm, lm, multinom

DATA = simulated(300).assign(
    k=lambda d: 1.0 + d.index % 4,
    size=lambda d: np.exp(6 * d.x),
    dose=lambda d: 2.0 * (d.index % 5),
    day=lambda d: pd.Timestamp("2021-01-04") + pd.to_timedelta(d.index % 3 * 30, "D"),
)
NUMBERS = ["estimate", "std_error", "conf_low", "statistic"]


def assert_same(first, second, rtol=1e-5):
    assert_allclose(first[NUMBERS], second[NUMBERS], rtol=rtol)


def staircase(x):
    return np.digitize(x, [2, 3]) * 1.0


@pytest.mark.parametrize(
    ("term", "name", "slopes"),
    [
        ("log(size)", "size", 1 / DATA["size"]),
        ("sqrt(size)", "size", 0.5 / np.sqrt(DATA["size"])),
        ("log(1 + size)", "size", 1 / (1 + DATA["size"])),
        ("exp(-size)", "size", -np.exp(-DATA["size"])),
        ("I(dose^1.5)", "dose", 1.5 * DATA.dose**0.5),
        ("I((k - 2)^2)", "k", 2 * (DATA.k - 2)),
        ("pmax(k - 2, 0)", "k", np.heaviside(DATA.k - 2, 0.5)),
        ("I(k * (k >= 3))", "k", DATA.k >= 3),
        ("I(k + floor(k))", "k", 1 + 0 * DATA.k),
        ("I(k + staircase(k))", "k", 1 + 0 * DATA.k),
        ("ifelse(dose == 0, 0, log(dose))", "dose", (1 / DATA.dose).replace(np.inf, 0)),
    ],
)
def test_a_slope_is_the_mean_of_each_rows_derivative(term, name, slopes):
    fit = lm(f"real ~ {term}", DATA)
    expected = fit.summary().coefficients.iloc[1, :2] * [np.mean(slopes), abs(np.mean(slopes))]
    assert_allclose(fit.avg_slopes(name)[["estimate", "std_error"]].iloc[0], expected, rtol=1e-5)


def test_a_slope_leaves_out_a_threshold_and_says_so():
    fit = lm("real ~ k + I(k >= 3)", DATA)
    table = fit.avg_slopes()
    assert_allclose(table["estimate"], fit.coef()["k"])
    assert "leaves out the steps of I(k >= 3)" in str(table)


@pytest.mark.parametrize("term", ["I(k >= 3)", "factor(k > 2)", "floor(k/2)", "staircase(k)"])
def test_a_number_that_enters_only_by_steps_is_compared(term):
    fit = glm(f"binary ~ x + {term}", DATA, "binomial")
    rise = fit.predict(DATA.assign(k=DATA.k + 1), "response") - fit.fitted()
    table = fit.avg_slopes("k")
    assert table["contrast"].item() == "+1"
    assert_allclose(table["estimate"], rise.mean())


def test_an_infinite_slope_is_refused_with_its_row():
    with pytest.raises(GLMError, match=r"sqrt\(dose\) has no finite slope in row 0"):
        lm("real ~ sqrt(dose)", DATA).avg_slopes()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(-9, 9), st.sampled_from([0, 1e4]), st.sampled_from(["log", "inverse"]))
def test_slopes_follow_the_units_of_the_predictor_and_the_response(power, origin, link):
    unit, formula = 10.0**power, "positive ~ poly(z, 2) * a"
    other = DATA.assign(z=(DATA.z + origin) * unit, positive=DATA.positive / unit)
    fits = [glm(formula, d, Gamma(link), epsilon=1e-13) for d in (DATA, other)]
    plain, scaled = (fit.avg_slopes("z")[["estimate", "std_error"]] for fit in fits)
    assert_allclose(scaled * unit**2, plain, rtol=1e-4)


def test_both_sides_of_a_comparison_average_the_same_rows():
    fit = lm("real ~ x + cut(z, c(0, 2, 3.5))", DATA)
    with pytest.warns(GLMWarning, match=f"{(DATA.z > 2.5).sum()} of 300 rows"):
        table = fit.avg_comparisons("z")
    assert_allclose(table["estimate"], fit.coef().iloc[-1] * (DATA.z[DATA.z <= 2.5] <= 2).mean())
    with pytest.raises(GLMError, match="no row has a prediction"):
        fit.avg_comparisons({"z": [1, 9]})


def test_a_value_outside_a_functions_domain_is_refused_without_blaming_the_data():
    with pytest.raises(GLMError, match=r"With z changed, log\(z\) is undefined.*other values"):
        lm("real ~ log(z)", DATA).avg_comparisons({"z": -2})


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("coding", ["a", "relevel(a, 'hi')", "C(a, sum)"])
def test_a_margin_that_needs_an_empty_cell_is_not_estimated(coding, unit, family):
    data = DATA.assign(s=DATA.k > 2, y=DATA.positive * unit).query("a != 'hi' or not s")
    fit = glm(f"y ~ {coding} * s", data, "quasipoisson" if family == "poisson" else family)
    for kind in ("difference", "ratio"):
        assert fit.avg_comparisons("s", kind)[NUMBERS].isna().all(axis=None)
    table = fit.avg_comparisons("s", by="a")
    cells = data.pivot_table("y", "a", "s", observed=True)
    assert_allclose(table["estimate"], cells[True] - cells[False], rtol=1e-5)
    assert "no rows" in str(table)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_column_that_is_aliased_with_another_has_no_slope(unit):
    data = DATA.assign(u=DATA.x * unit, v=2 * DATA.x * unit)
    slopes = glm("count ~ u + v + z", data, "poisson").avg_slopes()
    assert slopes["estimate"].isna().tolist() == [True, True, False]


def test_margins_do_not_depend_on_whether_rows_are_aggregated():
    rows = DATA.assign(z=DATA.z.round(1))
    cells = rows.groupby(["a", "z"], observed=True).binary.agg(["sum", "size"]).reset_index()
    counted = rows.groupby(["a", "z", "binary"], observed=True).size().reset_index(name="n")
    single, *others = [
        (glm(f"{y} ~ a * z", d, "binomial", weights=weights, epsilon=1e-13), d)
        for y, d, weights in [
            ("binary", rows, None),
            ("cbind(sum, size - sum)", cells, None),
            ("I(sum/size)", cells, "size"),
            ("binary", counted, "n"),
        ]
    ]
    for fit, data in others:
        assert_same(fit.avg_slopes(), single[0].avg_slopes())
        assert_same(fit.avg_slopes(newdata=data), single[0].avg_slopes())
        assert_same(fit.avg_predictions("z"), single[0].avg_predictions("z"))
        for span in ({"z": "sd"}, {"z": "iqr"}):
            assert_same(fit.avg_comparisons(span, by="a"), single[0].avg_comparisons(span, by="a"))
    assert "counts once" in str(fit.avg_slopes(newdata=rows[["a", "z"]]))


def test_a_frequency_table_of_classes_has_the_margins_of_its_rows():
    table = datasets.load("housing")
    rows = table.loc[table.index.repeat(table.Freq)]
    fits = multinom("Sat ~ Infl + Cont", table, weights="Freq"), multinom("Sat ~ Infl + Cont", rows)
    assert_same(*(fit.avg_slopes(by="Type") for fit in fits), rtol=1e-3)


def test_weights_are_text_or_vectors_for_all_rows_or_for_those_used():
    data = DATA.assign(x=DATA.x.mask(DATA.index < 3))
    fit = glm("count ~ x", data, "poisson", weights="k")
    for wts in ("k", data.k, data.k.to_numpy(), data.k.to_numpy()[3:], True):
        mean = fit.avg_predictions(wts=wts)["estimate"]
        assert_allclose(mean, np.average(fit.fitted(), weights=data.k[3:]))
    for wts in (None, False, 1):
        assert_allclose(fit.avg_predictions(wts=wts)["estimate"], fit.fitted().mean())


@pytest.mark.parametrize(
    ("response", "back"),
    [
        ("log(positive)", np.exp),
        ("log10(positive)", lambda m: 10**m),
        ("log(1 + positive)", np.expm1),
        ("sqrt(positive)", np.square),
        ("qlogis(positive/100)", special.expit),
    ],
)
def test_a_ratio_of_a_transformed_response_is_not_a_ratio_of_transforms(response, back):
    fit = lm(f"{response} ~ binary + x", DATA)
    low, high = (back(fit.predict(DATA.assign(binary=b)).mean()) for b in (0, 1))
    assert_allclose(fit.avg_comparisons("binary", "ratio")["estimate"], high / low)


def test_a_ratio_under_a_log_link_has_its_coefficients_interval_and_test():
    fit = glm("count ~ binary + x", DATA, "poisson")
    names = ["estimate", "p_value", "conf_low", "conf_high"]
    expected = fit.tidy(True, True, conf_method="wald")[names][1:2]
    assert_allclose(fit.avg_comparisons("binary", "ratio")[names], expected)


def test_the_odds_ratio_of_a_saturated_model_is_its_coefficients():
    fit = glm("binary ~ I(k > 2)", DATA, "binomial", epsilon=1e-13)
    row, asked = fit.tidy(True, conf_method="wald")[1:], {"k": [1, 4]}
    assert_same(fit.avg_comparisons(asked, "lnor"), row)
    assert_same(fit.avg_comparisons(asked, type="link"), row)
    assert_allclose(fit.avg_comparisons(asked, "oddsratio")["conf_low"], np.exp(row["conf_low"]))


@pytest.mark.parametrize(("term", "offset"), [(" + offset(log(z))", None), ("", "log(z)")])
def test_an_exposure_of_one_gives_standardised_rates(term, offset):
    fit = glm(f"count ~ a + x{term}", DATA, "poisson", offset=offset)
    rates = fit.predict(DATA.assign(z=1), "response").groupby(DATA.a, observed=True).mean()
    assert_allclose(fit.avg_predictions({"z": 1}, by="a")["estimate"], rates)
    assert_allclose(fit.avg_slopes("z", slope="eyex")["estimate"], 1)


def test_dates_are_given_and_shown_as_dates():
    fit = lm("real ~ day + x", DATA)
    for how in (30, pd.Timedelta(days=30), ["2021-01-01", np.datetime64("2021-01-31", "ns")]):
        assert_allclose(fit.avg_comparisons({"day": how})["estimate"], 30 * fit.coef()["day"])
    assert_allclose(fit.avg_slopes("day")["estimate"], fit.coef()["day"])
    assert list(fit.avg_predictions(by="day")["day"]) == list(DATA.day[:3])
    fit = lm("real ~ as.factor(day) + x", DATA)
    table = fit.avg_comparisons("day")
    assert_allclose(table["estimate"], fit.coef()[1:3])
    assert table["contrast"][0] == "2021-02-03 - 2021-01-04"


def test_groups_keep_missing_values_and_names_that_the_table_also_uses():
    data = DATA.assign(term=DATA.g.mask(DATA.index < 5), group=DATA.k)
    fit = glm("count ~ x", data, "poisson")
    table = fit.avg_predictions(by=["term", "group"])
    expected = fit.fitted().groupby([data.term, data.group], dropna=False).mean()
    assert_allclose(table["estimate"], expected)
    assert list(fit.avg_slopes(by="term"))[:3] == ["term", "contrast", "term_"]
    assert list(multinom("kind ~ x", data).avg_predictions(by="group"))[:2] == ["group", "group_"]


@pytest.mark.parametrize("formula", ["count ~ a * log(z) + offset(z/9)", "kind ~ a + poly(z, 2)"])
def test_margins_on_dask_and_in_many_blocks_are_those_in_memory(formula, monkeypatch):
    family = "multinomial" if formula.startswith("kind") else "poisson"

    def margins(data):
        fit = glm(formula, data, family, epsilon=1e-13)
        options = {"by": ["g", "k > 2"], "wts": "w"}
        return [fit.avg_slopes(**options), fit.avg_predictions({"z": [1, 2]}, newdata=data, by="g")]

    expected = margins(DATA)
    lazy = margins(dd.from_pandas(DATA.sort_values("g", ignore_index=True), npartitions=3))
    monkeypatch.setattr("rglm.design.design.BLOCK_ROWS", 64)
    for got, want in zip(lazy + margins(DATA), 2 * expected):
        assert_same(got, want, rtol=1e-4)
        assert list(got["g"]) == list(want["g"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("avg_slopes({'x': 10})", "takes no values of x"),
        ("avg_slopes([])", "variables is empty"),
        ("avg_slopes(slope='dxdy')", "slope must be one of"),
        ("avg_comparisons({'x': [1, 2, 3]})", "give two, not 3"),
        ("avg_comparisons({'x': 0})", "other than zero"),
        ("avg_comparisons({'x': 'pairwise'})", "number x must be one of"),
        ("avg_comparisons({'a': 2})", "levels of a must be one of"),
        ("avg_comparisons({'a': ['lo', 'top']})", "a has no level 'top'"),
        ("avg_comparisons('a', 'ratio')", "changes its sign"),
        ("avg_predictions({'x': ['one']})", "x takes finite numbers"),
        ("avg_predictions({'x': [1, None]})", "none missing"),
        ("avg_predictions(by='gg')", "no column 'gg'"),
        ("avg_predictions(by=DATA.k)", "as text"),
        ("avg_predictions(wts='x')", "x is negative in row 1"),
        ("avg_predictions(wts=DATA.k.mask(DATA.k > 3))", "missing or infinite in row 3"),
        ("avg_predictions(wts=0)", "No row"),
        ("avg_predictions(level=95)", "level must be"),
    ],
)
def test_what_cannot_be_done_as_asked_is_refused(call, message):
    with pytest.raises(GLMError, match=message):
        eval(f"lm('real ~ x + a', DATA).{call}")


def test_a_dask_fit_refuses_quantiles():
    with pytest.raises(GLMError, match="quantiles of x"):
        lm("real ~ x", dd.from_pandas(DATA, npartitions=2)).avg_comparisons({"x": "iqr"})
