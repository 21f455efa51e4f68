"""The formula reader: its limits, its safety, and the state that transforms keep."""

import contextlib
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rglm import GLMError, lm
from rglm.formula.labels import collate
from rglm.formula.registry import FUNCTIONS
from rglm.formula.syntax import parse

DATA = simulated(60)
ATOMS = [
    "x",
    "z",
    "a",
    "g",
    "w",
    ".",
    "0",
    "1",
    "2",
    "2.5",
    "1e308",
    "TRUE",
    "NA",
    "NULL",
    "'lo'",
    "c(1, 2)",
    "`x`",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", ">", "==", "&", "|", "~"]
NAMES = sorted(name for name in FUNCTIONS if name[0].isalpha() and not name.startswith("np."))
expressions = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("{}({})".format, st.sampled_from(["", "-", "!"]), inner),
        st.builds(
            "{}({})".format, st.sampled_from(NAMES), st.lists(inner, max_size=3).map(", ".join)
        ),
    ),
    max_leaves=6,
)


@settings(max_examples=400)
@given(
    st.one_of(
        st.text(),
        st.text("xzag~+-*:^()`'\"\\,.=%$[ 01"),
        expressions.map("real ~ {}".format),
        expressions.map("{} ~ x".format),
    )
)
def test_any_text_gives_a_fit_or_a_glm_error(text):
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(GLMError):
        fit = lm(text, DATA)
        assert fit.rank <= len(fit.coefficients)


@given(expressions)
def test_an_expressions_text_reads_back_as_itself(text):
    assert parse(parse(text).text).text == parse(text).text


@pytest.mark.parametrize(
    "call",
    [
        "__import__('os').getcwd()",
        "eval('1')",
        "os.getcwd()",
        "open('f', 'w')",
        "np.load('f')",
        "x.__class__",
        "np.exp(x, z)",
    ],
)
def test_a_formula_reaches_no_other_code(call):
    assert os  # the caller's modules are in scope, and still out of reach
    with pytest.raises(GLMError):
        lm(f"real ~ {call}", DATA)


def test_a_syntax_error_shows_where():
    with pytest.raises(GLMError) as error:
        lm("real ~ x + * z", DATA)
    assert str(error.value).splitlines()[1:] == ["real ~ x + * z", "           ^"]


WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 41))).add_prefix("v")


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        (
            "real ~ x + id",
            simulated(20_000).assign(id=lambda d: "p" + d.index.astype(str)),
            "term id alone has 19,999",
        ),
        ("real ~ factor(x)", simulated(60_000), r"factor\(x\) alone has over 10,000"),
        ("v0 ~ (.)^10", WIDE, "10,000 coefficients"),
        ("v0 ~ " + " * ".join(WIDE.columns[1:]), WIDE, "10,000 coefficients"),
        ("real ~ factor(x):factor(z):factor(real)", DATA, "10,000 coefficients"),
        ("real ~ " + "(" * 101 + "x" + ")" * 101, DATA, "nested more than 100"),
        ("real ~ I(" + "-" * 5000 + "x)", DATA, "nested more than 100"),
        ("real ~ poly(x, 1e9)", DATA, "degree"),
        ("real ~ x + (1 | g)", DATA, r"Use lmer\(\)"),
        ("real ~ x^2.5", DATA, r"I\(x\^2.5\)"),
    ],
    ids=range(10),
)
def test_limits_are_refused(formula, data, message):
    with pytest.raises(GLMError, match=message):
        lm(formula, data)


def test_deep_and_long_formulas_within_the_limits_work():
    assert_allclose(
        lm("real ~ " + "I(" * 99 + "x + 0" + ")" * 99, DATA).deviance, lm("real ~ x", DATA).deviance
    )
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(2100, 2001))).add_prefix("v")
    total = " + ".join(wide.columns[1:])
    assert lm(f"v0 ~ {total}", wide).rank == 2001
    assert_allclose(
        lm(f"v0 ~ I({total})", wide).model_matrix().iloc[:, 1], wide.iloc[:, 1:].sum(axis=1)
    )


@pytest.mark.parametrize(
    "terms",
    [
        "I(scale(x)^2) + poly(log(z), 3)",
        "ns(x - min(x), 3) + bs(z, df = 5):a",
        "cut(x, 4) + cut(z, quantile(z), include.lowest = TRUE)",
        "as.numeric(factor(g)) + relevel(factor(w), '2') + interaction(a, x > median(x))",
        "I(ordered(a) > 'lo') + factor(g, labels = 'k') + poly(x, z, degree = 2)",
    ],
)
def test_a_single_new_row_is_predicted_with_the_training_state(terms):
    fit = lm(f"real ~ {terms}", DATA)
    for i in (0, 7):
        assert_allclose(fit.predict(DATA.iloc[i].to_dict()), fit.fitted_values[i])


def test_the_callers_variables_are_captured_once():
    limit, knots, kept = 0.5, [-0.5, 0.5], ["lo", "hi"]
    fit = lm("real ~ I(z > limit * 4) + ns(x, knots = knots)", DATA, subset="a %in% kept")
    known = lm("real ~ I(z > 2) + ns(x, knots = [-0.5, 0.5])", DATA, subset="a != 'mid'")
    knots[0], limit = limit, len(kept)
    assert_allclose(fit.predict(DATA), known.predict(DATA))
    assert_allclose(fit.update(". ~ . + w").deviance, known.update(". ~ . + w").deviance)
    assert fit.update(". ~ w", subset="w > limit - 1").nobs() == (DATA.w > 1).sum()


def test_a_callers_vector_is_never_recycled_for_new_rows():
    extra = DATA.z.to_numpy()
    with pytest.raises(GLMError, match="no column 'extra'"):
        lm("real ~ extra", DATA).predict(DATA)
    with pytest.raises(GLMError, match="offset was given as an array"):
        lm("real ~ x", DATA, offset=extra).predict(DATA)


def test_levels_sort_as_in_an_english_locale():
    order = ["_z", "-1", "10", "9", "a", "A", "á", "a b", "ab", "b", "B", "e", "é", "è", "Eb", "z"]
    assert collate(sorted(order)) == order


def test_b_splines_sum_to_one_with_knots_on_the_boundary():
    fit = lm("real ~ 0 + bs(z, knots = c(min(z), 2, max(z)), intercept = TRUE)", DATA)
    assert_allclose(fit.model_matrix().sum(axis=1), 1)


@pytest.mark.parametrize(
    ("term", "message"),
    [("mean(x, trim = 0.1)", "no argument 'trim', and takes x, na.rm"), ("seq(x)", "1:length")],
)
def test_an_argument_that_rglm_lacks_is_named(term, message):
    rows = simulated(120)
    with pytest.raises(GLMError, match=message):
        lm(f"real ~ I(x - {term})", rows)
