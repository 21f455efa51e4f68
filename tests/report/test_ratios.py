"""Tables of odds ratios and rate ratios."""

import numpy as np
from helpers import simulated
from numpy.testing import assert_allclose

from rglm import glm

DATA = simulated(300)


def test_ratios_have_a_row_for_each_reference_level():
    fit = glm("binary ~ x + relevel(a, 'mid')", DATA, "binomial")
    table = fit.ratios()
    assert table["level"].tolist() == ["", "mid", "lo", "hi"]
    assert_allclose(table["ratio"], np.exp(np.insert(fit.coefficients.to_numpy()[1:], 1, 0)))
    assert_allclose(table[["conf_low", "conf_high"]].dropna(), np.exp(fit.confint()[1:]))
