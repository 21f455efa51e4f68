"""The criteria of mixed models, against their definitions and their own differences."""

import numpy as np
import pandas as pd
import pytest
from mixed import FITTERS, grouped
from scipy import integrate, linalg, optimize, special, stats

import rglm
from rglm.engine.mixed.covariances import Covariances
from rglm.engine.mixed.laplace import Laplace
from rglm.engine.mixed.linear import Linear
from rglm.engine.mixed.rows import MixedDesign

pytestmark = pytest.mark.filterwarnings("ignore::rglm.SingularWarning")
DATA = grouped()
TERMS = ["(1 | g)", "(x | g) + (1 | top)", "(x || g) + (1 | h)"]


def assert_exact_gradient(criterion, x):
    def value(x):
        return criterion.at(x, None, 0.0).value

    steps = 1e-5 * np.eye(len(x))
    numerical = [(value(x + step) - value(x - step)) / 2e-5 for step in steps]
    gradient = criterion.at(x, None, 0.0).gradient
    np.testing.assert_allclose(gradient, numerical, atol=2e-6 * np.abs(numerical).max())


def laplace_near(fit, nodes=1):
    """The fit's criterion, and a point away from its minimum."""
    model = fit.model
    design = MixedDesign(model.plain().design, fit.mixed.groupings)
    family, covariances = model.distribution, Covariances.of(fit.mixed.groupings)
    extras = [np.log(fit.dispersion)] * family.estimates_dispersion + [0.5] * family.estimates_theta
    size = 0.02 if family.link.name == "inverse" else 0.3
    theta = size * np.random.default_rng(0).uniform(0.5, 1, covariances.count)
    x = np.concatenate([0.97 * fit.estimate.beta, extras, theta])
    return Laplace(design, family, covariances, len(extras), nodes), x


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("name", sorted(FITTERS.keys() - {"lmer"}))
def test_laplace_has_its_exact_gradient(name, terms):
    assert_exact_gradient(*laplace_near(FITTERS[name](f"x + {terms}", DATA, weights="w")))


@pytest.mark.parametrize("name", ["logit", "gamma_log", "negbin", "polr", "zeroinfl"])
def test_quadrature_has_its_exact_gradient(name):
    assert_exact_gradient(*laplace_near(FITTERS[name]("x + (1 | g)", DATA), nodes=3))


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("terms", TERMS)
def test_a_linear_criterion_has_its_exact_gradient(terms, reml):
    fit = rglm.lmer(f"normal ~ x + f + {terms}", DATA, weights="w")
    plain = fit.model.plain().fit()
    criterion = Linear.of(MixedDesign(plain.design, fit.mixed.groupings), plain, reml)
    assert_exact_gradient(criterion, np.linspace(0.3, 1, fit.mixed.count))
    if fit.mixed.count > 1:  # where Λ is singular, the gradient takes another way
        assert_exact_gradient(criterion, np.linspace(0, 1, fit.mixed.count))


def dense_effects(fit, data):
    """Z and the covariance of b, for a model with (x | g) + (1 | h)."""
    g, h = (np.equal.outer(x.to_numpy(), x.unique().tolist()) * 1.0 for x in (data.g, data.h))
    first, second = (own.covariance for own in fit.mixed.sets)
    blocks = np.kron(first, np.eye(g.shape[1])), np.kron(second, np.eye(h.shape[1]))
    return np.hstack([g, g * data[["x"]].to_numpy(), h]), linalg.block_diag(*blocks)


@pytest.mark.parametrize("reml", [True, False])
def test_a_linear_fit_has_the_normal_likelihood_and_its_generalized_least_squares(reml):
    data = DATA.assign(year=2000 + DATA.x**2)
    fit = rglm.lmer("normal ~ year + f + (x | g) + (1 | h)", data, reml, weights="w")
    z, among = dense_effects(fit, data)
    x, total = fit.model_matrix().to_numpy(), z @ among @ z.T + np.diag(fit.dispersion / data.w)
    information = x.T @ np.linalg.solve(total, x)
    beta = np.linalg.solve(information, x.T @ np.linalg.solve(total, data.normal))
    wanted = stats.multivariate_normal(x @ beta, total).logpdf(data.normal)
    wanted -= reml * np.linalg.slogdet(information / (2 * np.pi))[1] / 2
    assert fit.loglik() == pytest.approx(wanted, abs=1e-6)
    np.testing.assert_allclose(fit.fixef(), beta, rtol=1e-6)
    np.testing.assert_allclose(fit.vcov(), np.linalg.inv(information), rtol=1e-6)

    gain = among @ z.T @ np.linalg.inv(total)
    fitted = x @ beta + z @ gain @ (data.normal - x @ beta)
    np.testing.assert_allclose(fit.fitted(), fitted, atol=1e-6)
    errors = np.sqrt((among - gain @ z @ among).diagonal())
    np.testing.assert_allclose(np.sort(fit.ranef(cond_sd=True).condsd), np.sort(errors), rtol=1e-6)


def test_a_poisson_fit_has_laplaces_likelihood():
    fit = rglm.glmer("count ~ x + (x | g) + (1 | h)", DATA, rglm.Poisson())
    z, among = dense_effects(fit, DATA)
    a, fixed = z @ np.linalg.cholesky(among), fit.predict(re_form="~0").to_numpy()

    def curvature(u):
        return a.T * np.exp(fixed + a @ u) @ a + np.eye(len(u))

    def gap(u):
        return u - a.T @ (DATA["count"] - np.exp(fixed + a @ u))

    u = optimize.root(gap, np.zeros(a.shape[1]), jac=curvature, tol=1e-13).x
    joint = stats.poisson.logpmf(DATA["count"], np.exp(fixed + a @ u)).sum() - u @ u / 2
    assert fit.loglik() == pytest.approx(joint - np.linalg.slogdet(curvature(u))[1] / 2, abs=1e-7)


def test_quadrature_reaches_the_integral():
    fit = rglm.glmer("binary ~ x + (1 | g)", DATA, rglm.Binomial(), n_agq=30)
    sd, signed = fit.var_corr().sdcor.item(), 2 * DATA.binary.to_numpy() - 1
    fixed = fit.predict(re_form="~0").to_numpy()

    def integral(rows):
        def density(u):
            return special.expit(signed[rows] * (fixed[rows] + sd * u)).prod() * stats.norm.pdf(u)

        return integrate.quad(density, -9, 9, epsabs=0, epsrel=1e-11)[0]

    wanted = sum(np.log(integral(rows)) for rows in DATA.groupby("g").indices.values())
    assert fit.loglik() == pytest.approx(wanted, abs=1e-7)


@pytest.mark.parametrize("name", ["logit", "gamma_log", "negbin", "zeroinfl"])
def test_errors_come_from_the_hessian_in_all_parameters(name):
    fit = FITTERS[name]("x + (1 | g)", DATA)
    criterion, _ = laplace_near(fit)
    extras = [np.log(fit.dispersion)] * fit.family.estimates_dispersion
    extras += [np.log(fit.theta)] if name == "negbin" else []
    x = np.concatenate([fit.estimate.beta, extras, fit.mixed.roots[0][0]])
    hessian = [
        np.subtract(*(criterion.at(x + side * step, None, 0.0).gradient for side in (1, -1))) / 2e-4
        for step in 1e-4 * np.eye(len(x))
    ]
    wanted = 2 * np.linalg.inv(hessian)[: fit.rank, : fit.rank]
    np.testing.assert_allclose(fit.vcov(), wanted, rtol=1e-3, atol=1e-6)


def test_the_error_of_a_prediction_is_hendersons_for_known_and_new_levels():
    fit = rglm.lmer("normal ~ x + (x | g) + (1 | h)", DATA, weights="w")
    new = pd.DataFrame({"x": [0.5, 2, -1], "g": ["g03", "other", "g07"], "h": [1, 2, 99]})
    both = pd.concat([DATA.astype({"h": int}), new])
    z, among = dense_effects(fit, both)
    columns = np.column_stack([np.ones(len(both)), both.x, z])
    known, wanted = columns[: len(DATA)], columns[len(DATA) :]
    precision = known.T * DATA.w.to_numpy() / fit.dispersion @ known
    precision[2:, 2:] += np.linalg.inv(among)
    errors = np.sqrt((wanted @ np.linalg.solve(precision, wanted.T)).diagonal())
    found = fit.predict(new, interval="prediction", weights=2, allow_new_levels=True)
    np.testing.assert_allclose(found.se_fit, errors, rtol=1e-6)
    reach = stats.norm.ppf(0.975) * np.sqrt(errors**2 + fit.dispersion / 2)
    np.testing.assert_allclose(found.upr - found.fit, reach, rtol=1e-6)


@pytest.mark.parametrize("name", ["lmer", "poisson", "polr", "zeroinfl"])
def test_a_new_level_adds_its_variance_to_the_error_of_a_typical_group(name):
    fit = FITTERS[name]("x + (1 | top/g)", DATA)
    new = {"x": [0.5, 1], "g": ["one", "two"], "top": [77, 78]}
    typical = fit.predict(new, "link", se_fit=True, re_form="~0")["se_fit"]
    found = fit.predict(new, "link", se_fit=True, allow_new_levels=True)["se_fit"]
    variances = fit.var_corr().query("grp != 'Residual'").vcov.sum()
    np.testing.assert_allclose(found**2, typical**2 + variances)


@pytest.mark.parametrize(("kept", "other"), [("g", "h"), ("h", "h"), ("g", "top"), ("top", "top")])
def test_the_error_of_a_prediction_with_only_some_effects_is_hendersons(kept, other):
    fit = rglm.lmer(f"normal ~ x + (1 | g) + (1 | {other})", DATA)
    sets = [pd.get_dummies(DATA[name]).to_numpy(float) for name in ("g", other)]
    columns = np.column_stack([np.ones(len(DATA)), DATA.x, *sets])
    priors = np.repeat(1 / fit.var_corr().vcov[:2].to_numpy(), [x.shape[1] for x in sets])
    precision = columns.T @ columns / fit.dispersion + np.diag([0, 0, *priors])
    some = np.column_stack([columns[:, :2], sets[0] * (kept == "g"), sets[1] * (kept != "g")])[:5]
    found = fit.predict(DATA[["x", kept]].head(), se_fit=True, re_form=f"~ (1 | {kept})")
    errors = np.sqrt((some @ np.linalg.solve(precision, some.T)).diagonal())
    np.testing.assert_allclose(found.se_fit, errors, rtol=1e-6)
