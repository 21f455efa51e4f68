"""A fit's options follow it through `update`."""

import composite
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, lm


def test_a_factor_with_a_contrast_may_leave_the_model_and_come_back():
    cars = rglm.datasets.load("mtcars")
    fit = lm("qsec ~ wt + hp + factor(gear)", cars, contrasts={"factor(gear)": "contr.sum"})
    smaller = fit.update(". ~ . - factor(gear)")
    assert_allclose(smaller.update(". ~ . + factor(gear)").coef(), fit.coef())
    assert fit.step(k=12, trace=False).formula == "qsec ~ hp"
    with pytest.raises(GLMError, match="no factor"):
        smaller.update(contrasts={"factor(gears)": "contr.sum"})


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("polr", {"method": "cloglog"}),
        ("polr", {"nominal": "~ z"}),
        ("hurdle", {"dist": "negbin"}),
        ("zeroinfl negbin", {"link": "probit"}),
        ("betareg", {"link_phi": "sqrt"}),
    ],
)
def test_a_fitters_own_arguments_can_be_changed(kind, changes):
    fitter, formula, own = composite.MODELS[kind]
    direct = fitter(formula, composite.DATA, **own | changes)
    changed = composite.fitted(kind).update(**changes)
    assert changed.coef().equals(direct.coef()) and repr(changed.family) == repr(direct.family)


@pytest.mark.parametrize(
    ("kind", "change", "formula"),
    [
        ("hurdle", ". ~ . - g", "count ~ x | z + x"),
        ("hurdle", ". ~ . | . - x + g", "count ~ x + g | z + g"),
        ("betareg", ". ~ . | z", "share ~ x + g | z"),
    ],
)
def test_either_part_can_be_changed(kind, change, formula):
    fitter, _, own = composite.MODELS[kind]
    changed = composite.fitted(kind).update(change)
    assert changed.coef().equals(fitter(formula, composite.DATA, **own).coef())


@pytest.mark.parametrize("changes", [{"dist": "negbin"}, {"nominal": "~ x"}, {"method": "probit"}])
def test_an_argument_of_another_fitter_is_refused(changes):
    with pytest.raises(GLMError, match=next(iter(changes))):
        composite.fitted("betareg").update(**changes)
