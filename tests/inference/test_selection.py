"""The scope and the rows of `add1`, `drop1` and `step`."""

import pytest
from fits import DATA
from numpy.testing import assert_allclose

from rglm import GLMError, glm, lm


def test_selection_refuses_to_change_the_rows():
    with pytest.raises(GLMError, match="Missing values in 'x'"):
        glm("count ~ a", DATA, "poisson").add1("~ . + x")


def test_a_fit_may_be_the_scope():
    def largest():
        limit = 2  # noqa: F841
        return lm("real ~ a * I(z > limit) + w", DATA)

    null, full, text = lm("real ~ 1", DATA), largest(), "~ a * I(z > 2) + w"
    for scope in (full, {"lower": null, "upper": full}):
        assert_allclose(null.step(scope, trace=False).coef(), null.step(text, trace=False).coef())
    assert_allclose(null.add1(full), null.add1(text))
    assert list(full.drop1(lm("real ~ w", DATA)).index) == ["<none>", "w"]
    with pytest.raises(GLMError, match="scope must be"):
        null.step([null, full])


@pytest.mark.parametrize("family", ["gaussian", "quasipoisson"])
def test_a_saturated_fit_has_no_f_test(family):
    table = glm("y ~ g", {"y": [1, 3, 2], "g": list("abc")}, family).drop1(test="F")
    assert table["Df"]["g"] == 2 and table["Pr(>F)"].isna().all()
