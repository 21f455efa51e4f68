"""Tables of deviance, for one fit and for several."""

import pytest
from fits import DATA
from numpy.testing import assert_allclose

from rglm import GLMError, glm


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"formula": ". ~ . + x"}, r"different rows \(400 and 398\)"),
        ({"formula": "spread ~ ."}, "different responses: count and spread"),
        ({"weights": "w + 1"}, "weights"),
        ({"family": "quasipoisson"}, "different families"),
    ],
)
def test_fits_that_cannot_be_compared_say_why(change, message):
    fit = glm("count ~ a", DATA, "poisson")
    with pytest.raises(GLMError, match=message):
        fit.anova(fit.update(**change))


def test_type_three_tests_do_not_depend_on_the_coding():
    tables = [
        glm("count ~ a * g", DATA, "poisson", contrasts={"a": name}).anova(type=3)
        for name in ("contr.SAS", "contr.poly")
    ]
    assert_allclose(*tables, rtol=1e-6)
