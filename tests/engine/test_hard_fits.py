"""Fits on which plain IRLS fails, on the small-data path and the large-data one."""

import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from numpy.testing import assert_allclose
from scipy import optimize, special

import rglm
from rglm import Binomial, Gamma, Gaussian, Poisson, glm, lm

LARGE = 210_000


def next_step(fit, y):
    """The largest move, in standard errors, of a Fisher step computed from the model matrix."""
    x = fit.model_matrix().loc[:, fit.coefficients.notna()].to_numpy()
    mu, eta = fit.fitted_values.to_numpy(), fit.linear_predictors.to_numpy()
    root = fit.family.variance(mu) ** -0.5
    q = np.linalg.qr(x * (root * fit.family.link.derivative(eta))[:, None]).Q
    return np.abs(q.T @ (root * (np.asarray(y) - mu))).max() / np.sqrt(fit.dispersion)


def repeated(data, large):
    return pd.concat([data] * (LARGE // len(data) + 1), ignore_index=True) if large else data


both_paths = pytest.mark.parametrize("large", [False, True], ids=["small", "large"])


@both_paths
def test_high_powers_match_exact_arithmetic(large):
    x = np.arange(20, 45)
    y = np.random.default_rng(0).integers(100, size=len(x))
    rows = [[Fraction(int(v)) ** k for k in range(9)] + [Fraction(int(t))] for v, t in zip(x, y)]
    system = np.array(rows).T[:-1] @ np.array(rows)
    for j in range(9):  # Gauss-Jordan on the normal equations, in fractions
        system[j] /= system[j, j]
        system -= np.outer(np.where(np.arange(9) == j, 0, system[:, j]), system[j])
    fit = lm("y ~ poly(x, 8, raw = TRUE)", repeated(pd.DataFrame({"x": x, "y": y}), large))
    assert_allclose(fit.coefficients, system[:, -1].astype(float), rtol=1e-5)


@both_paths
def test_timestamps_give_the_slopes_of_centred_times(large):
    data = repeated(simulated(300), large)
    data["t"] = 1.7e12 + np.round(1e4 * data.x)
    raw, centred = (glm(f"count ~ {t} * a", data, Poisson()) for t in ("t", "I(t - 1.7e12)"))
    assert_allclose(
        raw.summary().coefficients.iloc[[1, 4, 5], :2],
        centred.summary().coefficients.iloc[[1, 4, 5], :2],
        rtol=1e-5,
    )
    assert_allclose(raw.hatvalues(), centred.hatvalues(), rtol=1e-5)
    assert_allclose(*(fit.predict(data[:5], se_fit=True) for fit in (raw, centred)), rtol=1e-5)


@both_paths
def test_later_columns_are_aliased_whatever_their_scale(large):
    data = repeated(simulated(300), large)
    data["start"], data["tiny"] = 1.7e9 + np.round(1e6 * data.x), 1e-12 * data.real
    data["end"] = data.start + np.round(100 * data.z)
    data["flat"] = np.where(data.x > 0, 0.1 + 0.2, 0.3)
    fit = glm(
        "count ~ start + end + I(end - start) + flat + tiny + a + I(a == 'hi') + I(0 * x)",
        data,
        Poisson(),
    )
    assert list(fit.coefficients.index[fit.coefficients.isna()]) == [
        "I(end - start)",
        "flat",
        'I(a == "hi")TRUE',
        "I(0 * x)",
    ]
    assert fit.converged


@both_paths
@pytest.mark.parametrize(
    "family",
    [Gamma("identity"), Gamma("log"), Gamma(), rglm.InverseGaussian(), Gaussian("log")],
    ids=repr,
)
def test_skewed_responses_need_no_start(family, large):
    rng = np.random.default_rng(3)
    x = rng.uniform(size=60)
    data = repeated(pd.DataFrame({"x": x, "y": rng.gamma(0.3, 0.2 + 6 * x) + 1e-9}), large)
    if isinstance(family, Gaussian):
        data["y"] = data.y.round()
    fit = glm("y ~ x", data, family)
    assert fit.converged
    assert next_step(fit, data.y) < 0.01


@both_paths
@pytest.mark.parametrize(
    ("family", "y"),
    [
        (Binomial("log"), [0, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1, 1]),
        (Binomial("identity"), [0, 0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 1]),
        (Poisson("identity"), [0, 0, 0, 0, 1, 0, 2, 4, 3, 9, 7, 12]),
        (Poisson("sqrt"), [0, 0, 0, 0, 0, 0, 0, 1, 3, 9, 20, 40]),
    ],
    ids=repr,
)
def test_an_optimum_on_the_boundary_is_reached_and_reported(family, y, large):
    x, y = np.arange(12.0), np.array(y, float)
    with pytest.warns(rglm.ConvergenceWarning, match="boundary"):
        fit = glm("y ~ x", repeated(pd.DataFrame({"x": x, "y": y}), large), family)

    def deviance(ends):  # the line through its two ends makes the constraints simple bounds
        return family.unit_deviance(y, family.link.inverse(np.linspace(*ends, 12))).sum()

    limits = np.clip(family.eta_range, -50, 50) + np.array([1e-12, -1e-12])
    best = optimize.minimize(
        deviance,
        family.link.link(np.array([0.3, 0.6])),
        method="Nelder-Mead",
        bounds=[limits] * 2,
        tol=1e-12,
    )
    assert fit.converged and fit.boundary
    assert "boundary" in str(fit.summary())
    assert_allclose(fit.linear_predictors.iloc[[0, 11]], best.x, atol=1e-5)
    if not large:
        low, high = fit.confint().loc["x"]
        assert low < fit.coefficients["x"] <= high + 1e-6


def test_a_fit_that_has_not_converged_says_so_three_ways():
    with pytest.warns(rglm.ConvergenceWarning, match="did not converge"):
        fit = glm("binary ~ x", simulated(100), Binomial(), maxit=2)
    assert not fit.converged
    assert "did not converge" in str(fit.summary())


def test_a_huge_offset_only_moves_the_intercept():
    data = simulated(100)
    moved, plain = (glm(f"count ~ x + offset(z + {k})", data, Poisson()) for k in (800, 0))
    assert_allclose(moved.coefficients + np.array([800, 0]), plain.coefficients, rtol=1e-8)
    assert_allclose(moved.null_deviance, plain.null_deviance)


def test_very_uneven_weights_keep_their_digits():
    data = simulated(50).assign(w=[1e-6] * 48 + [1e7, 1e7])
    x = np.c_[np.ones(50), data.x, data.z] * np.sqrt(data.w.to_numpy())[:, None]
    fit = lm("real ~ x + z", data, weights="w")
    assert_allclose(fit.coefficients, np.linalg.pinv(x) @ (data.real * np.sqrt(data.w)), rtol=1e-7)
    assert_allclose(fit.vcov() / fit.dispersion, np.linalg.pinv(x) @ np.linalg.pinv(x).T, rtol=1e-6)


@pytest.mark.parametrize("order", ["binary", "x", "g"])
def test_sorted_data_with_a_level_that_occurs_once(order):
    data = simulated(LARGE).sort_values(order).assign(one=1.0)
    data.loc[data.index[data["count"] == 3][-1], "g"] = "lone"
    fit = glm("count ~ x + g + one", data, Poisson())
    assert fit.converged and np.isnan(fit.coefficients["one"])
    assert next_step(fit, data["count"]) < 1e-3
    assert_allclose(fit.fitted_values[data.g == "lone"], 3, rtol=1e-4)


def test_twenty_events_in_a_million_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=10**6), "y": 0})
    data.loc[rng.choice(10**6, 20, p=special.softmax(data.x)), "y"] = 1
    fit = glm("y ~ x", data, Binomial())
    assert fit.converged and not fit.infinite
    assert next_step(fit, data.y) < 1e-3


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("real ~ x * a + g", "gaussian"),
        ("binary ~ x + a * g", Binomial("probit")),
        ("positive ~ x * g + a", Gamma("log")),
        ("spread ~ x + g", rglm.NegativeBinomial()),
        ("kind ~ x + g", rglm.Multinomial()),
    ],
)
def test_the_large_data_path_ends_where_r_steps_do(formula, family, monkeypatch):
    data = simulated(120_000)
    quick = glm(formula, data, family, weights="w")
    monkeypatch.setattr("rglm.engine.stopping.R_ROWS", 10**9)
    full = glm(formula, data, family, weights="w", epsilon=1e-12)
    errors = full.tidy()["std_error"].to_numpy()
    assert np.abs(np.ravel(quick.coefficients - full.coefficients) / errors).max() < 0.002
    assert_allclose(quick.tidy()["std_error"], errors, rtol=1e-4)
    assert_allclose([quick.deviance, quick.aic], [full.deviance, full.aic], rtol=1e-6)


def test_hundreds_of_levels_match_a_dense_fit():
    data = simulated(4000).assign(id=np.random.default_rng(1).integers(300, size=4000))
    fit = glm("positive ~ x + factor(id) + a + z:g", data, Gamma("log"), epsilon=1e-13)
    x = fit.model_matrix().to_numpy()
    inverse = np.linalg.inv(x.T @ x)
    assert next_step(fit, data.positive) < 1e-6
    assert_allclose(fit.vcov() / fit.dispersion, inverse, atol=1e-10)
    assert_allclose(fit.hatvalues(), np.einsum("ij,ij->i", x @ inverse, x), rtol=1e-8)


def test_two_classes_equal_the_logistic_fit():
    data = simulated(300)
    classes, logistic = (
        rglm.multinom("binary ~ x + a", data),
        glm("binary ~ x + a", data, Binomial(), epsilon=1e-14),
    )
    assert_allclose(classes.tidy().iloc[:, 2:], logistic.tidy().iloc[:, 1:], rtol=1e-6)
    assert_allclose([classes.deviance, classes.aic], [logistic.deviance, logistic.aic])
    assert_allclose(classes.predict(data, "probs")["1"], logistic.fitted_values)
    assert_allclose(classes.confint(), logistic.confint(), rtol=1e-6)


def test_multinomial_aliasing_and_an_empty_class():
    data = simulated(300)
    data["kind"] = pd.Categorical(data.kind, ["A", "none", "B", "C"])
    fit = rglm.multinom("kind ~ x + I(2 * x) + a", data)
    assert list(fit.coefficients.index) == ["B", "C"]
    assert_allclose(
        fit.coefficients.dropna(axis=1), rglm.multinom("kind ~ x + a", data).coefficients
    )


@both_paths
def test_no_overdispersion_gives_the_poisson_limit(large):
    data = repeated(simulated(200).assign(y=lambda d: 3 + d.binary), large)
    with pytest.warns(rglm.ConvergenceWarning, match="theta"):
        fit = rglm.glm_nb("y ~ x", data)
    poisson = glm("y ~ x", data, Poisson())
    assert fit.theta == np.inf and "Theta:  Inf" in str(fit.summary())
    assert_allclose(fit.coefficients, poisson.coefficients, rtol=1e-6)
    assert_allclose(fit.aic, poisson.aic + 2)


@pytest.mark.parametrize("theta", [0.02, 1, 300])
def test_theta_maximises_the_likelihood(theta):
    rng = np.random.default_rng(0)
    data = simulated(2000).assign(
        y=lambda d: rng.poisson(rng.gamma(theta, np.exp(4 + d.x / 2) / theta))
    )
    with warnings.catch_warnings(action="error"):
        fit = rglm.glm_nb("y ~ x", data)
    near = [
        glm("y ~ x", data, rglm.NegativeBinomial(fit.theta + k * fit.se_theta / 10)).loglik()
        for k in (-1, 1)
    ]
    assert_allclose(fit.loglik() - np.array(near), 0.005, rtol=0.05)


@pytest.mark.parametrize("seed", range(60))
def test_a_wild_step_is_never_taken_for_convergence(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2, 40))
    y = rng.gamma(0.1, np.exp(x[0] - x[1])) + 1e-300
    fit = glm("y ~ a + b", {"y": y, "a": x[0], "b": x[1]}, Gamma("log"))
    assert fit.converged and fit.deviance <= fit.null_deviance
    assert next_step(fit, y) < 0.01


@pytest.mark.parametrize(("response", "family"), [("binary", Binomial()), ("count", Poisson())])
def test_one_far_out_row_does_not_hide_the_slope(response, family):
    data = simulated(500)
    data.loc[0, ["x", response]] = -999_999_999, 0
    assert_allclose(
        *(glm(f"{response} ~ x", rows, family).coefficients for rows in (data, data[1:])), rtol=1e-5
    )


def test_an_inverse_gaussian_mean_can_be_infinite():
    x, y = np.arange(8.0), np.array([0.2, 0.3, 0.5, 2, 9, 40, 90, 300])
    with pytest.warns(rglm.ConvergenceWarning, match="boundary"):
        fit = glm(
            "y ~ x",
            {"x": x, "y": y},
            rglm.InverseGaussian("inverse"),
            weights=[50, 50, 50, 50, 1, 1, 1, 1] / y,
        )
    root = np.sqrt([50, 50, 50, 50, 1, 1, 1, 1])  # the deviance is a sum of squares in η
    ends = optimize.nnls(np.c_[7 - x, x] / 7 * root[:, None], root / y)[0]
    assert_allclose(fit.linear_predictors.iloc[[0, 7]], ends, atol=1e-6)


def test_theta_is_the_highest_peak_even_if_the_poisson_limit_is_a_peak_too():
    data = pd.DataFrame({"y": [0, 0, 9, 0, 1, 14, 0, 0, 4000], "far": [0] * 8 + [1]})
    fit = rglm.glm_nb("y ~ far", data)
    assert fit.theta < 1 and fit.loglik() > glm("y ~ far", data, Poisson()).loglik() + 10


def test_clustered_errors_with_hundreds_of_levels_match_the_dense_formula():
    data = simulated(4000).assign(id=lambda d: d.index % 310, cluster=lambda d: d.index // 7)
    fit = lm("real ~ x + factor(id) + z:g", data)
    sums = fit.model_matrix().mul(fit.residuals(), axis=0).groupby(data.cluster).sum()
    bread = fit.vcov() / fit.dispersion
    expected = bread @ sums.T @ sums @ bread * len(sums) / (len(sums) - 1)
    assert_allclose(fit.vcov_cl("cluster", "HC0"), expected, atol=1e-10)
