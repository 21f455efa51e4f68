"""Draws of the random effects given the data, against their exact distribution."""

import numpy as np
import pandas as pd
import pytest
from mixed import grouped
from scipy import special

import rglm
from rglm.models.conditional import at_drawn_effects


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_draws_have_the_moments_of_a_skewed_conditional_distribution(family):
    rng, levels, size = np.random.default_rng(0), 3000, 3
    g = np.arange(levels * size) // size
    eta = rng.normal(-1, 2, levels)[g]
    y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.binomial(1, special.expit(eta))
    fit = rglm.glmer("y ~ (1 | g)", pd.DataFrame({"y": y, "g": g}), family)
    draws = np.array([x.mixed.effects.values[0][0] for x in at_drawn_effects(fit, 30)])
    b, sd = np.linspace(-15, 15, 3001), fit.var_corr()["sdcor"].iloc[0]
    own = fit.fixef().iloc[0] + b
    cumulant = np.exp(own) if family == "poisson" else np.logaddexp(0, own)
    for total in (0, 1):  # a level's total is all that its responses say
        density = special.softmax(total * own - size * cumulant - b**2 / (2 * sd**2))
        seen = draws[:, np.bincount(g, y) == total]
        assert seen.mean() == pytest.approx(density @ b, abs=0.04)
        assert seen.var() == pytest.approx(density @ b**2 - (density @ b) ** 2, rel=0.06)


def test_draws_of_crossed_slopes_have_the_modes_as_means_and_their_errors_as_spreads():
    fit = rglm.lmer("normal ~ x + (x | g) + (1 | h)", grouped(), weights="w")
    draws = at_drawn_effects(fit, 1500)
    for k, (modes, errors) in enumerate(zip(fit.mixed.effects.values, fit.mixed.errors)):
        own = np.array([x.mixed.effects.values[k] for x in draws])
        assert (np.abs(own.mean(axis=0) - modes) < 0.3 * errors).all()
        np.testing.assert_allclose(own.std(axis=0), errors, rtol=0.15)
