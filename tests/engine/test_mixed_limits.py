"""Mixed models at the edges: limits, boundaries, and starts that would mislead."""

import numpy as np
import pandas as pd
import pytest
from mixed import grouped
from scipy import optimize, special

import rglm
from rglm import ConvergenceWarning, SeparationWarning, SingularWarning


def heavy_tailed_counts(seed):
    """Groups that differ so much that, without them, theta falls to zero."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(40), 12)
    y = rng.poisson(np.exp(rng.normal(0, 2, 40))[g] * rng.gamma(5, 0.2, 480))
    return pd.DataFrame({"g": g, "y": y})


def test_a_limit_of_the_plain_fit_does_not_hold_the_mixed_one():
    data = heavy_tailed_counts(3)
    with pytest.warns(SeparationWarning, match="theta falls to zero"):
        rglm.hurdle("y ~ 1", data, "negbin")
    fit = rglm.hurdle("y ~ 1 + (1 | g)", data, "negbin")
    assert fit.converged and 2 < fit.theta < 15


def test_a_limit_that_only_the_mixed_fit_has_is_named():
    data = heavy_tailed_counts(1).assign(
        y=lambda d: np.random.default_rng(1).binomial(8, special.expit(d.g / 5 - 6))
    )
    assert not rglm.zeroinfl("y ~ 1", data).infinite
    with pytest.warns(SeparationWarning, match="no excess zeros at all"):
        fit = rglm.zeroinfl("y ~ 1 + (1 | g)", data)
    assert fit.infinite == ["zero_(Intercept)"]
    plain = rglm.glmer("y ~ 1 + (1 | g)", data, rglm.Poisson())
    assert fit.loglik() == pytest.approx(plain.loglik(), abs=1e-6)


def test_with_no_overdispersion_theta_is_infinite_and_the_fit_is_poissons():
    data = grouped().assign(y=lambda d: np.rint(np.exp(1 + d.top / 2) + d.x / 2).clip(0))
    with pytest.warns(ConvergenceWarning, match="theta is infinite"):
        fit = rglm.glmer_nb("y ~ x + (1 | g)", data)
    poisson = rglm.glmer("y ~ x + (1 | g)", data, rglm.Poisson())
    assert fit.theta == np.inf
    assert fit.loglik() == pytest.approx(poisson.loglik(), abs=1e-7)


def test_a_separated_level_leaves_the_rest_as_they_are_without_its_rows():
    data = grouped().assign(binary=lambda d: d.binary.where(d.f != "a", 0))
    with pytest.warns(SeparationWarning, match="no events where f is 'a'"):
        fit = rglm.glmer("binary ~ x + f + (1 | g)", data, rglm.Binomial())
    rest = rglm.glmer("binary ~ x + f + (1 | g)", data[data.f != "a"], rglm.Binomial())
    assert fit.infinite == ["(Intercept)", "fb", "fc"]
    tables = (x.summary().coefficients.loc["x"] for x in (fit, rest))
    np.testing.assert_allclose(*tables, rtol=1e-3)
    np.testing.assert_allclose(fit.var_corr().sdcor, rest.var_corr().sdcor, rtol=1e-4)


def test_groups_that_each_have_one_outcome_are_reported():
    data = grouped().assign(y=lambda d: d.g.str[1:].astype(int) % 3 == 0)
    with pytest.warns(SeparationWarning, match="all but separate"):
        rglm.glmer("y ~ x + (1 | g)", data, rglm.Binomial())


def test_a_variance_of_zero_is_reached_exactly():
    data = grouped().assign(y=lambda d: d.normal - d.groupby("g").normal.transform("mean"))
    with pytest.warns(SingularWarning, match=r"variance of \(Intercept\) by g is 0") as caught:
        fit = rglm.lmer("y ~ 1 + (1 | g)", data)
    assert len(caught) == 1 and fit.converged and fit.is_singular()
    assert fit.var_corr().sdcor.tolist() == [0, pytest.approx(data.y.std())]


def test_a_correlation_of_one_is_reached_exactly():
    g, x = np.repeat(np.arange(12), 4), np.tile([0.0, 0, 1, 1], 12)
    data = pd.DataFrame({"g": g, "x": x, "y": g * (1 + x) + np.tile([1, -1], 24)})
    with pytest.warns(SingularWarning, match=r"correlation of \(Intercept\) and x by g is 1"):
        fit = rglm.lmer("y ~ x + (x | g)", data)
    assert fit.converged and fit.var_corr().sdcor[2] == pytest.approx(1, abs=1e-12)


def test_variances_that_the_data_cannot_tell_apart_are_reported():
    data = grouped().assign(same=lambda d: d.g.str.upper())
    with pytest.warns(SingularWarning, match="cannot tell"):
        fit = rglm.lmer("normal ~ x + (1 | g) + (1 | same)", data)
    assert fit.loglik() == pytest.approx(rglm.lmer("normal ~ x + (1 | g)", data).loglik())


@pytest.mark.parametrize("noise", [1e-2, 1e-4])
def test_a_small_residual_variance_keeps_the_exact_answer_of_a_balanced_design(noise):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(15), 6)
    y = pd.Series(rng.normal(size=15)[g] + noise * rng.normal(size=90))
    fit = rglm.lmer("y ~ 1 + (1 | g)", {"y": y, "g": g})
    within, between = y.groupby(g).var().mean(), y.groupby(g).mean().var()
    np.testing.assert_allclose(fit.var_corr().vcov, [between - within / 6, within], rtol=1e-4)
    assert fit.summary().coefficients["df"].item() == pytest.approx(14, rel=1e-2)


def test_a_response_that_is_constant_within_groups_is_refused():
    with pytest.raises(rglm.GLMError, match="residual variance is zero"):
        rglm.lmer("I(top^2) ~ x + (1 | g)", grouped())


def test_a_slope_that_is_constant_within_groups_is_reported():
    with pytest.warns(SingularWarning, match="vary within its groups"):
        rglm.lmer("normal ~ arm + (arm | g)", grouped().assign(arm=lambda d: d.top % 2))


@pytest.mark.parametrize("family", [rglm.Gaussian(), rglm.Gamma("identity")], ids=repr)
def test_an_exact_fit_of_the_fixed_effects_is_refused(family):
    with pytest.raises(rglm.GLMError, match="no variance is left"):
        rglm.glmer("I(10 + x/3) ~ x + (1 | g)", grouped(), family)


def test_a_gamma_fit_draws_with_the_dispersion_that_its_frequencies_gave():
    fit = rglm.glmer("positive ~ x + (1 | g)", grouped(), rglm.Gamma("log"), weights="0 * w + 5")
    assert fit.residuals("quantile").std() == pytest.approx(1, abs=0.05)
    draws = fit.simulate(50, seed=0, re_form=None).div(fit.fitted(), axis=0)
    assert draws.to_numpy().var() == pytest.approx(fit.dispersion, rel=0.1)


@pytest.mark.filterwarnings("ignore::rglm.SingularWarning")
def test_a_profile_that_falls_below_its_fit_has_no_end_and_says_so():
    fit = rglm.zeroinfl("inflated ~ x + (x || g) | 1", grouped(90, 10))
    with pytest.warns(ConvergenceWarning, match="profile of count_x"):
        assert fit.confint("count_x").isna().any(axis=None)


@pytest.mark.parametrize("seed", [0, 1])
def test_each_end_for_a_correlation_costs_the_critical_deviance_with_positive_variances(seed):
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(60), 15)
    x, b = rng.normal(size=900), rng.multivariate_normal([0, 0], [[1, -0.15], [-0.15, 0.06]], 60)
    y = b[g, 0] + b[g, 1] * x + rng.normal(size=900)
    fit = rglm.lmer("y ~ 1 + (x | g)", {"y": y, "x": x, "g": g}, reml=False)
    z, y = np.stack([np.ones(900), x], -1).reshape(60, 15, 2), y.reshape(60, 15, 1)

    def deviance(free, correlation):
        sd, among = np.exp(free[:2]), np.array([[1, correlation], [correlation, 1]])
        total = z @ (among * np.outer(sd, sd)) @ z.swapaxes(1, 2) + np.exp(free[2]) * np.eye(15)
        squares = ((y - free[3]) * np.linalg.solve(total, y - free[3])).sum()
        return squares + np.linalg.slogdet(2 * np.pi * total)[1].sum()

    for end in fit.confint("cor_x.(Intercept)|g").to_numpy().ravel():
        rise = optimize.minimize(deviance, [0, -1.5, 0, 0], (end,)).fun + 2 * fit.loglik()
        assert rise < 3.8415 if abs(end) == 1 else rise == pytest.approx(3.8415, abs=1e-3)
