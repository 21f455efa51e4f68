"""Each test fails if one of the engine's safeguards is taken out."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from numpy.testing import assert_allclose
from scipy import optimize, special

import rglm
from rglm import Binomial, Gamma, Gaussian, Poisson, glm
from rglm.design.layout import Bordered
from rglm.design.sampling import sample_rows
from rglm.engine import theta
from rglm.engine.information import Information, factored
from rglm.engine.likelihood import Likelihood

LARGE = 120_000


def likelihood(formula, data, family, **options):
    return Likelihood(glm(formula, data, family).design, family, **options)


# Steps


def test_a_step_leads_uphill_where_the_weights_have_underflowed():
    with np.errstate(all="ignore"):
        far = likelihood("y ~ 1", {"y": [0, 1]}, Binomial()).at(np.array([740.0]))
    assert_allclose(far.deviance, 2 * 740)
    assert -np.inf < far.step[0] < 0


def test_newton_uses_the_expected_information_where_the_likelihood_is_not_concave():
    # Under the identity link the observed information is Σ(2y − μ)/μ³, and the expected n/μ².
    newton = likelihood("y ~ 1", {"y": [1.0, 2, 3]}, Gamma("identity"), observed=True)
    assert_allclose(newton.at(np.array([3.0])).information.matrix, 3 / 27, rtol=1e-6)
    assert_allclose(newton.at(np.array([10.0])).information.matrix, 3 / 100)


def test_a_singular_information_matrix_still_solves_within_its_range():
    matrix = np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 0]])
    information = Information(matrix)
    assert not information.definite
    assert_allclose(matrix @ information.solve(np.array([2.0, 2, 0])), [2, 2, 0])


def test_a_level_with_no_weight_leaves_the_other_coefficients_finite():
    rows = np.array([[2.0, 1, 0]])
    information = factored(Bordered(rows, np.array([0]), np.array([1, 2]), np.array([1.0, 0])))
    assert not information.definite
    assert_allclose(information.solve(np.array([3.0, 2, 0])), [1, 1, 0])


def test_one_extreme_row_does_not_inflate_the_rough_dispersion():
    y = np.array([1.0] * 99 + [1e8])  # at a mean of 1, Pearson's χ² is 1e16
    start = likelihood("y ~ 1", {"y": y}, Gamma("log")).at(np.zeros(1))
    assert_allclose(start.dispersion, 2 * (1e8 - 1 - np.log(1e8)) / 99)
    y[-1] = 1e-200  # and here the deviance is 919
    start = likelihood("y ~ 1", {"y": y}, Gamma("log")).at(np.zeros(1))
    assert_allclose(start.dispersion, 1 / 99)


# Stopping


@pytest.mark.parametrize("seed", range(8))
def test_steps_that_stall_at_rounding_error_have_converged(seed):
    x = np.random.default_rng(seed).normal(size=20)
    data = pd.DataFrame({"x": np.r_[x, x], "y": [0] * 20 + [1] * 20}).sample(frac=1, random_state=1)
    fit = glm("y ~ x", data, Binomial(), epsilon=1e-30)
    assert fit.converged
    assert_allclose(fit.coefficients, 0, atol=1e-14)


def test_a_perfect_fit_converges_though_its_deviance_is_all_rounding_error():
    x = np.linspace(0, 3, 30)
    fit = glm("y ~ x", {"x": x, "y": 1e9 * np.exp(x)}, Gaussian("log"))
    assert fit.converged and fit.iter < 5
    assert_allclose(fit.coefficients, [np.log(1e9), 1], rtol=1e-13)


def test_standard_errors_do_not_depend_on_tiny_units_of_the_response():
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)
    y = 1e4 * np.exp(x / 2) * rng.normal(1, 1e-4, 30)
    large, tiny = (glm("y ~ x", {"x": x, "y": y * unit}, Gaussian("log")) for unit in (1, 1e-10))
    assert_allclose(tiny.vcov(), large.vcov(), rtol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_huge_counts_converge_though_their_deviance_is_noisy(seed):
    rng, trials = np.random.default_rng(seed), 10**10
    x, family = rng.normal(size=50), Binomial("cloglog")
    y = rng.binomial(trials, family.link.inverse(0.3 * x)) / trials
    fit = glm("y ~ x", {"x": x, "y": y}, family, weights=np.full(50, trials))
    # The start is within sampling error, so one step arrives and a second confirms it.
    assert fit.converged and fit.iter <= 2
    assert_allclose(fit.coefficients, [0, 0.3], atol=1e-4)


def test_least_squares_on_large_data_keeps_the_digits_of_a_tiny_deviance():
    x = np.resize([0.0, 0, 1, 1], LARGE)  # from this start, one step cuts the deviance by 1e18
    y = 1e6 + 1e6 * x + np.resize([1e-3, -1e-3], len(x))
    fit = glm("y ~ x", {"x": x, "y": y}, start=[0, 0])
    assert_allclose(fit.deviance, 1e-6 * len(x), rtol=1e-6)


@pytest.mark.parametrize("slope", [0.1, 0.3, 0.7, 1.1, 1.3])
def test_a_perfect_fit_on_large_data_has_no_negative_deviance(slope):
    x = np.linspace(0, 1, LARGE)
    assert 0 <= glm("y ~ x", {"x": x, "y": np.exp(slope * x)}, Gamma("log")).deviance < 1e-9


@pytest.mark.parametrize("seed", range(5))
def test_a_rise_in_deviance_by_rounding_is_not_taken_for_a_failed_step(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=50)
    fit = glm("y ~ x", {"x": x, "y": rng.gamma(2, np.exp(x))}, Gamma("log"), epsilon=1e-16)
    assert fit.converged and "damped Newton" not in fit.route


def test_a_row_that_moves_for_ever_with_no_weight_does_not_use_up_the_iterations():
    data = {"g": list("aaabbb"), "y": [1, 2, 3, -1, 0, 1]}  # 1/η cannot reach a mean of zero
    with pytest.warns(rglm.ConvergenceWarning):
        fit = glm("y ~ g", data, Gaussian("inverse"), maxit=500)
    assert fit.converged is False and fit.iter < 500
    assert_allclose(fit.deviance, 4)


# Boundaries, separation and rank


def test_scoring_that_creeps_up_to_the_boundary_reports_it():
    with pytest.warns(rglm.ConvergenceWarning, match="boundary"):
        fit = glm("y ~ g", {"g": list("aaabbb"), "y": [0, 0, 0, 3, 4, 5]}, Poisson("sqrt"))
    assert fit.boundary
    assert_allclose(fit.fitted_values, [0, 0, 0, 4, 4, 4], atol=1e-6)


def test_a_step_from_an_ill_conditioned_matrix_does_not_rule_out_separation():
    # Group a is on the boundary, so its weights swamp those of group b, whose risk falls to zero.
    data = {"g": list("aaabbbccc"), "y": [1, 1, 1, 0, 0, 0, 0, 1, 1]}
    with pytest.warns(rglm.GLMWarning):
        fit = glm("y ~ C(g, sum)", data, Binomial("log"))
    assert fit.infinite == list(fit.coefficients.index)


def test_a_start_that_separates_every_row_needs_no_iteration():
    x = np.linspace(-1, 1, LARGE)
    with pytest.warns(rglm.SeparationWarning):
        fit = glm("y ~ x", {"x": x, "y": x > 0}, Binomial())
    assert fit.route == ("warm start", "search for separation")
    assert fit.deviance < 1e-6


def test_a_completely_separated_sample_does_not_mislead_the_start():
    # The sample puts the threshold at 6, which is badly wrong for the last row.
    x = np.r_[np.linspace(1, 4, LARGE // 2), np.linspace(8, 9, LARGE // 2), 5, 5 + 1e-9]
    with pytest.warns(rglm.SeparationWarning):
        fit = glm("y ~ x", {"x": x, "y": x > 5}, Binomial())
    assert "damped Newton" not in fit.route


def test_centring_does_not_promote_rounding_error_to_a_column():
    data = simulated(300).assign(flat=lambda d: np.where(d.z > 2, 0.1 + 0.2, 0.3))
    fit = glm("count ~ I(x + 1e7) + flat", data, Poisson())
    assert list(fit.coefficients.isna()) == [False, False, True]


def test_a_coefficient_whose_rows_have_no_weight_left_has_not_converged():
    data = {"g": list("aaabb"), "y": [0, 1, 1, 1, 0]}
    with pytest.warns(rglm.ConvergenceWarning):
        fit = glm("y ~ g", data, Binomial("probit"), offset=[0, 0, 0, 300, -300])
    assert not fit.converged
    assert_allclose(fit.coefficients.iloc[0], special.ndtri(2 / 3), atol=1e-3)


# Starts


@pytest.mark.parametrize(
    ("family", "y", "offset"),
    [
        (Binomial("log"), [0, 0, 1, 0, 0, 1, 1, 0], [-3, -3, -3, 0, 0, 0, 0, 0]),
        (Poisson("identity"), [1, 2, 1, 3, 2, 9, 8, 11], [0, 0, 0, 0, 0, 30, 30, 30]),
    ],
    ids=["greatest", "least"],
)
def test_the_intercept_allows_for_an_offset_that_would_make_means_invalid(family, y, offset):
    y, offset = np.array(y, float), np.array(offset, float)
    fit = glm("y ~ 1", {"y": y}, family, offset=offset)
    best = optimize.minimize_scalar(
        lambda b: family.unit_deviance(y, family.link.inverse(b + offset)).sum(),
        bounds=np.clip(family.eta_range, -20, 20),
    )
    assert_allclose(fit.coefficients, best.x, atol=1e-3)


def test_responses_that_are_all_zero_start_inside_the_range():
    with pytest.warns(rglm.ConvergenceWarning, match="boundary"):
        fit = glm("y ~ x", {"x": [1, 2, 3, 4], "y": [0, 0, 0, 0]}, Poisson("identity"))
    assert_allclose(fit.fitted_values, 0, atol=1e-6)


def test_a_sample_that_is_more_separated_than_the_data_does_not_mislead_the_start():
    data = simulated(LARGE).assign(y=lambda d: d.binary * (d.a == "lo"))
    design = glm("real ~ x + a", data).design
    unsampled = np.setdiff1d(np.flatnonzero(data.a == "mid"), design.sample(2000).source.used)
    data.loc[unsampled[:2000], "y"] = 1
    with pytest.warns(rglm.SeparationWarning):
        fit = glm("y ~ x + a", data, Binomial())
    assert fit.infinite == ["ahi"]
    assert fit.route == ("warm start", "search for separation", "Fisher scoring")


def test_a_sample_keeps_every_row_of_a_rare_level_and_every_rare_event():
    data = simulated(LARGE).assign(y=0)
    data.loc[[5, 50_000, 90_001], "g"] = "rare"
    data.loc[7::4000, "y"] = 1
    sample = glm("y ~ g", data).design.sample(2000).source
    assert set(np.flatnonzero((data.g == "rare") | (data.y == 1))) <= set(sample.used)
    assert_allclose(sample.share.sum(), LARGE / 8, rtol=0.01)
    assert sample_rows(sample, [], LARGE) is None


# Theta


@pytest.mark.parametrize("seed", range(3))
def test_theta_converges_where_rounding_hides_its_last_digits(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=200)
    y = rng.poisson(rng.gamma(1e7, np.exp(16 + 0.3 * x) / 1e7))
    fit = rglm.glm_nb("y ~ x", {"x": x, "y": y}, weights=np.full(200, 1e4), epsilon=1e-14)
    assert fit.converged
    assert_allclose(fit.theta, 1e7, rtol=0.6)


def test_a_tight_tolerance_asks_no_more_of_theta_than_rounding_allows():
    with mock.patch.object(theta, "estimate", wraps=theta.estimate) as fits:
        assert rglm.glm_nb("spread ~ x + a", simulated(300), epsilon=1e-20).converged
    assert fits.call_count < theta.PATIENT_TURNS


def test_a_step_for_theta_is_limited_where_its_likelihood_is_nearly_straight():
    data = {"x": [0, 2, 5, 6, 6, 7, 8, 9], "y": [10, 2, 0, 1, 3, 0, 0, 2]}
    best = optimize.minimize_scalar(
        lambda k: -glm("y ~ x", data, rglm.NegativeBinomial(k)).loglik(), bounds=(1, 100)
    )
    assert_allclose(rglm.glm_nb("y ~ x", data).theta, best.x, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::rglm.GLMWarning")
@pytest.mark.parametrize(
    ("y", "weights"),
    [([0, 0, 0], [1, 1, 1]), ([0, 2, 5], [1, 1, 1e-8])],
    ids=["any theta fits as well", "the variance exceeds the mean by 6e-8"],
)
def test_theta_is_infinite_where_the_data_cannot_tell_it_from_that(y, weights):
    fit = rglm.glm_nb("y ~ 1", {"y": y}, weights=weights)
    assert fit.theta == np.inf


# Profiles


@pytest.mark.parametrize(
    ("link", "x", "y"),
    [
        ("logit", [0, 0, 0, 1, 2, 3, 5, 36], [0, 0, 0, 0, 0, 0, 1, 1]),
        ("cauchit", [0, 1, 1, 3, 4, 5, 7, 9], [0, 0, 0, 0, 1, 1, 1, 1]),
    ],
)
def test_a_profile_that_is_far_from_quadratic_still_finds_its_ends(link, x, y):
    x, y, family = np.array(x), np.array(y, float), Binomial(link)
    with pytest.warns(rglm.SeparationWarning):
        ends = glm("y ~ x", {"x": x, "y": y}, family).confint()

    def least_deviance(eta):
        return family.unit_deviance(y, family.link.inverse(eta)).sum(axis=1).min()

    # Under complete separation the least deviance is 0. A fine grid stands in for each refit.
    grid = np.linspace(-20, 20, 40_001)[:, None]
    assert_allclose(least_deviance(ends.iloc[0, 1] + grid * x), special.chdtri(1, 0.05), rtol=1e-3)
    assert_allclose(least_deviance(grid + ends.iloc[1, 0] * x), special.chdtri(1, 0.05), rtol=1e-3)


def test_a_profile_that_never_rises_enough_has_an_infinite_end():
    # As the mean falls to zero the deviance rises by only nȳ², less than the critical 3.84φ.
    fit = glm("y ~ 1", {"y": [-3.0, 0.5, 4]}, Gaussian("log"))
    assert fit.confint().iloc[0, 0] == -np.inf
