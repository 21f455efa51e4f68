"""A fit's options follow it through `update`."""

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
