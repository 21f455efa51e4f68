"""Tables of odds ratios and rate ratios."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

from rglm import Binomial, Gamma, GLMError, glm, load

DATA = simulated(300)


def test_ratios_have_a_row_for_each_reference_level():
    fit = glm("binary ~ x + relevel(a, 'mid')", DATA, "binomial")
    table = fit.ratios()
    assert table["level"].tolist() == ["", "mid", "lo", "hi"]
    assert_allclose(table["ratio"], np.exp(np.insert(fit.coefficients.to_numpy()[1:], 1, 0)))
    assert_allclose(table[["conf_low", "conf_high"]].dropna(), np.exp(fit.confint()[1:]))


@pytest.mark.parametrize("method", ["wald", "profile"])
@pytest.mark.parametrize("coding", ["ordered(a)", "C(a, sum)"])
@pytest.mark.parametrize("terms", ["x + {}", "x * {} + factor(w)", "0 + factor(w) + {}"])
def test_other_codings_have_the_ratios_and_base_of_a_plain_factor(terms, coding, method):
    plain, ordered = (
        glm("count ~ " + terms.format(a), DATA, "poisson", offset="log(z)").ratios(method=method)
        for a in ("a", coding)
    )
    assert list(ordered.level) == list(plain.level)
    assert ("In an interaction" in str(ordered)) == ("*" in terms)
    assert_allclose(ordered.iloc[:, 2:], plain.iloc[:, 2:], rtol=1e-5)
    assert_allclose(ordered.base, plain.base, rtol=1e-5)


def test_the_base_times_a_ratio_is_that_levels_events_over_its_exposure():
    for data in (DATA, dd.from_pandas(DATA, npartitions=2)):
        table = glm("count ~ a + offset(log(z))", data, "poisson").ratios()
        assert_allclose(table.base.estimate[0] * table.ratio, table.events / table.exposure, 1e-5)
        assert list(table.rows) == list(DATA.a.value_counts(sort=False))


@pytest.mark.parametrize(
    "curve",
    [
        "ns(z, 3)",
        "poly(z, 2)",
        "z + I(z^2)",
        "z + I(z * z)",
        "bs(z):binary",
        "C(ordered(w), poly, 1)",
    ],
)
def test_the_columns_of_a_curve_get_no_ratio(curve):
    table = glm(f"count ~ x + {curve}", DATA, "poisson").ratios(method="wald")
    assert set(table.term) == {"x"}
    assert "Left out as curves" in str(table)


def test_terms_are_chosen_by_label_or_by_variable():
    fit = glm("count ~ log(z) + a * x + ns(w, 2)", DATA, "poisson")
    assert list(fit.ratios(terms=["a:x", "z"]).term) == ["a:x", "a:x", "log(z)"]
    for terms, message in [("w", "are curves"), ("b", "no term 'b'")]:
        with pytest.raises(GLMError, match=message):
            fit.ratios(terms=terms)


@pytest.mark.parametrize(
    ("response", "family", "heading"),
    [
        ("binary", Binomial(), "Odds ratio"),
        ("binary", Binomial("log"), "Risk ratio"),
        ("count", "poisson", "Rate ratio"),
        ("positive", Gamma("log"), "Ratio of means"),
    ],
)
def test_a_paper_gets_readers_headings_and_the_method(response, family, heading):
    fit = glm(f"{response} ~ a", DATA, family)
    for page in (fit.ratios(0.9).to_html(), fit.ratios(0.9).to_latex().replace("\\%", "%")):
        assert all(text in page for text in (heading, "90% CI", "p-value", "Profile likelihood"))
        assert "conf_low" not in page and "p_value" not in page
    assert (
        "Wald intervals and Wald z tests, with errors from HC1" in fit.ratios(vcov="HC1").to_html()
    )


def test_a_saved_fit_has_its_ratios_without_the_counts(tmp_path):
    fit = glm("count ~ a", DATA, "poisson")
    fit.save(tmp_path / "fit.json")
    table = load(tmp_path / "fit.json").ratios(method="wald")
    pd.testing.assert_frame_equal(
        table[:], fit.ratios(method="wald").drop(columns=["rows", "events"]), check_frame_type=False
    )


def test_a_ratio_per_tiny_unit_shows_its_digits():
    fit = glm("count ~ I(1e5 * x)", DATA, "poisson")
    assert f"{np.exp(fit.coef().iloc[1]):.7f}" in str(fit.ratios())
