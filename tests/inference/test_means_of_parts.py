"""Marginal means and comparisons of the models with several linear predictors."""

import numpy as np
import pytest
from composite import DATA, fitted
from numpy.testing import assert_allclose
from scipy import special

from rglm import hurdle, polr


@pytest.mark.parametrize("kind", ["hurdle", "zeroinfl negbin"])
def test_means_of_the_count_parts_link_are_transformed_back(kind):
    fit = fitted(kind)
    means = fit.emmeans("g", mode="link", type="response")
    assert_allclose(means["response"], fit.emmeans("g", mode="count")["emmean"])
    assert_allclose(means.pairs()["ratio"][:2], np.exp(-fit.coef()[["count_gb", "count_gc"]]))
    assert 'type="count"' in str(means)


def test_means_of_an_ordinal_link_are_transformed_back():
    link, back = (fitted("polr").emmeans("g", mode="link", type=x) for x in ("link", "response"))
    assert_allclose(back["prob"], special.expit(link["emmean"]))


def test_an_offset_is_called_an_exposure_only_under_the_log_link():
    assert "exposure" in str(hurdle("count ~ g", DATA, offset="log(z)").emmeans("g"))
    assert "To leave it out, give offset=0" in str(
        polr("rating ~ g", DATA, offset="z").emmeans("g")
    )
