"""Tables as frames, HTML, Markdown and LaTeX."""

import numpy as np
import pandas as pd
import pytest
from helpers import simulated

from rglm import glm, lm

DATA = simulated(300)
NASTY = "<b>&_%$"


@pytest.fixture(scope="module")
def nasty():
    data = DATA.assign(a=DATA.a.cat.rename_categories({"mid": NASTY, "hi": r"_$\oops$"}))
    return glm("count ~ x * a + z", data.set_axis([f"${i}^^$" for i in data.index]), "poisson")


def test_names_stay_text_in_markup(nasty):
    for result in (
        nasty,
        nasty.summary(),
        nasty.ratios(),
        nasty.emmeans("a"),
        nasty.emmeans("z", by="a"),
        nasty.avg_slopes(),
    ):
        assert "&lt;b&gt;&amp;_%$" in result._repr_html_() and "<b>" not in result._repr_html_()
        assert r"\<b\>\&\_%\$" in result.to_markdown()
        assert r"\textless{}b\textgreater{}\&\_\%\$" in result.to_latex()


def test_names_stay_text_in_the_latex_of_plain_tables(nasty):
    intervals = nasty.confint()
    assert r"2.5 \%" in intervals.to_latex()
    for table in (
        intervals,
        np.exp(intervals).round(2),
        nasty.tidy(),
        nasty.vcov(),
        nasty.summary().coefficients,
    ):
        assert r"\&\_\%\$" in table.to_latex(float_format="%.2f")
    assert "2.5 %" in intervals.to_latex(escape=False)


def test_a_table_is_a_dataframe():
    table = lm("real ~ x + a", DATA).anova()
    assert type(table[["Df"]]) is pd.DataFrame
    assert table.to_csv().startswith(",Df,Sum Sq")


def test_margins_and_means_have_readers_headings_and_say_how_they_were_made():
    fit = glm("binary ~ a + x", DATA, "binomial")
    for table, words in [
        (fit.avg_comparisons("a", "ratio"), ["Risk ratio", "95% CI", "on the log scale"]),
        (
            fit.emmeans("a", type="response", level=0.9),
            ["Probability", "90% CI", "Wald z intervals"],
        ),
        (fit.emmeans("a", type="response", vcov="HC1").pairs(), ["Odds ratio", "p-value", "HC1"]),
        (fit.performance(), ["95% CI", "DeLong"]),
    ]:
        assert all(word in table.to_html() for word in words)


def test_a_notebook_shows_only_the_ends_of_a_long_table():
    fit = lm("real ~ id", simulated(1500).assign(id=lambda d: "n" + (d.index % 700).astype(str)))
    for result in (fit, fit.summary()):
        short, whole = result._repr_html_(), result.to_html()
        assert short.count("<tr>") < 60 and "650 of 700 rows are not shown" in short
        assert "idn99" in short and "idn500" not in short and "idn500" in whole
