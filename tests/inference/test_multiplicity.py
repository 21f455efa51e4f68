"""Adjustments for several comparisons."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from rglm.inference.multiplicity import ADJUSTMENTS, STEPWISE, Family


def family(method, correlation, df):
    return Family(method, len(correlation), df, lambda: correlation)


def among(weights, variances):
    return weights * variances @ weights.T


def pair_weights(count):
    i, j = np.triu_indices(count, 1)
    return np.eye(count)[i] - np.eye(count)[j]


@pytest.mark.parametrize("df", [1, 4, 50, 5000, np.inf])
@pytest.mark.parametrize(("q", "means"), [(0.3, 3), (3.5, 3), (5, 40), (7, 6), (6, 300)])
def test_the_studentized_range_matches_scipy(q, means, df):
    p = Family("tukey", means * (means - 1) // 2, df).p_values(np.array([q / np.sqrt(2)]))
    assert_allclose(p, stats.studentized_range.sf(q, means, df), rtol=1e-5)


@pytest.mark.parametrize(
    ("treatments", "df", "tabled"), [(2, 5, 3.03), (5, 20, 2.73), (9, np.inf, 2.69)]
)
def test_dunnetts_critical_values_are_those_of_his_table_of_1964(treatments, df, tabled):
    correlation = (np.eye(treatments) + 1) / 2
    assert round(family("dunnett", correlation, df).critical_value(0.95), 2) == tabled


@pytest.mark.parametrize("z", [0.5, 2.5, 6])
def test_dunnetts_test_is_exact_for_unequal_groups(z):
    spreads = np.array([1, 0.3, 2, 2, 5])

    def beyond(control):
        reach = z * np.hypot(1, spreads)
        outside = stats.norm.sf(control + reach, 0, spreads) + stats.norm.cdf(
            control - reach, 0, spreads
        )
        return stats.norm.pdf(control) * -np.expm1(np.log1p(-outside.clip(max=1 - 1e-16)).sum())

    expected = integrate.quad(beyond, -12, 12, epsabs=0, points=[-6, 0, 6])[0]
    p = family("dunnett", 1 + np.diag(spreads**2), np.inf).p_values(np.array([z]))
    assert_allclose(p, expected, rtol=1e-5)


@pytest.mark.parametrize(("means", "df"), [(3, 10), (4, np.inf), (6, 30)])
def test_the_general_method_gives_tukeys_for_all_pairs(means, df):
    t, correlation = np.array([1, 2, 3, 4]), among(pair_weights(means), 1)
    expected = stats.studentized_range.sf(np.sqrt(2) * t, means, df)
    assert_allclose(family("mvt", correlation, df).p_values(t), expected, rtol=3e-3)


@pytest.mark.parametrize("method", sorted(set(ADJUSTMENTS) - set(STEPWISE)))
def test_an_interval_just_reaches_the_null_where_its_test_is_at_the_level(method):
    own = family(method, among(pair_weights(4), [1, 2, 3, 4]), 12)
    assert_allclose(own.p_values(np.array([own.critical_value(0.9)])), 0.1, rtol=1e-6)


@pytest.mark.parametrize("method", ["fdr", "BY"])
def test_false_discovery_rates_match_scipy(method):
    z = np.array([0.1, 3, 2, 2.1, 5])
    expected = stats.false_discovery_control(
        2 * stats.norm.sf(z), method={"fdr": "bh"}.get(method, "by")
    )
    assert_allclose(Family(method, 5, np.inf).p_values(z), expected)
