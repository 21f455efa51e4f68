"""The Poisson lies on the boundary of the negative binomial, and a finite theta does not."""

import pytest
from composite import DATA
from mixed import grouped

import rglm
from rglm import GLMError, anova, lrtest

NOTE = "halve the p-value"


def test_of_two_part_models():
    poisson, geometric, negbin = (
        rglm.hurdle("count ~ x", DATA, x) for x in ("poisson", "geometric", "negbin")
    )
    assert NOTE in str(lrtest(poisson, negbin)) and NOTE not in str(lrtest(geometric, negbin))
    with pytest.raises(GLMError, match="lrtest"):
        anova(poisson, negbin)


def test_of_plain_models():
    negbin = rglm.glm_nb("count ~ x", DATA)
    assert NOTE in str(lrtest(rglm.glm("count ~ x", DATA, rglm.Poisson()), negbin))
    assert NOTE not in str(lrtest(rglm.glm("count ~ x", DATA, rglm.NegativeBinomial(2)), negbin))


def test_of_mixed_models():
    model = "spread ~ x + (1 | g)", grouped()
    assert NOTE in str(anova(rglm.glmer(*model, rglm.Poisson()), rglm.glmer_nb(*model)))
