"""How terms such as (1 | g) are read."""

import pytest
from mixed import grouped

import rglm
from rglm.formula.reading import read_formula

DATA = grouped()


@pytest.mark.parametrize(
    ("written", "terms"),
    [
        ("(1|a/b)", ["(1 | b:a)", "(1 | a)"]),
        ("(x|a/b/c)", ["(x | c:b:a)", "(x | b:a)", "(x | a)"]),
        ("(0 + x || a:b)", ["(0 + x || a:b)"]),
        ("(1|a*b)", ["(1 | a)", "(1 | b)", "(1 | a:b)"]),
        ("(1|a) + (1|b) - (1|a)", ["(1 | b)"]),
    ],
)
def test_each_grouping_factor_gets_a_term(written, terms):
    formula = read_formula(f"y ~ z + {written}")
    assert [term.text() for term in formula.random] == terms
    assert formula.labels == ["z"] and formula.intercept


def test_a_second_part_takes_only_the_fixed_terms_of_the_first():
    fit = rglm.hurdle("spread ~ x + (1 | g)", DATA)
    assert list(fit.fixef().index) == ["count_(Intercept)", "count_x", "zero_(Intercept)", "zero_x"]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x * (1 | g)", "cannot be in an interaction"),
        ("x + 1 | g", "bar outside brackets"),
        ("(0 | g)", "needs terms before its bar"),
        ("(1 | g | h)", "more than one bar"),
        ("(offset(x) | g)", "cannot hold an offset"),
        ("ar1(0 + f | g)", r"no ar1\(\)"),
        ("(1 | g) + (x | g)", "in two terms"),
        ("(x + I(2 * x) | g)", r"I\(2 \* x\) by g is constant, or a combination"),
        ("(f || g)", "depend on the reference level of f"),
        ("(g * f | h)", "60 columns, and may have 30"),
    ],
)
def test_a_term_that_makes_no_model_is_refused(right, message):
    with pytest.raises(rglm.GLMError, match=message):
        rglm.lmer(f"normal ~ {right}", DATA)


def test_rs_names_for_the_arguments_get_a_hint():
    with pytest.raises(rglm.GLMError, match="R's is reml here"):
        rglm.lmer("normal ~ (1 | g)", DATA, REML=False)


def test_identifiers_that_differ_by_leading_zeros_are_reported():
    ids = DATA.g.str[1:].where(DATA.x > 0, DATA.g.str[1:].astype(int).astype(str))
    with pytest.warns(rglm.GLMWarning, match="^id has levels that differ.*'01', '1'"):
        rglm.lmer("normal ~ (1 | id)", DATA.assign(id=ids))
