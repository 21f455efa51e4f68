"""One battery for every family and link, against mathematics and scipy.stats."""

import numpy as np
import pytest
from helpers import simulated
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import rglm
from rglm.families.links import LINKS, Power

MU, PHI = np.array([0.15, 0.4, 0.85]), 0.25
# Each family with its dispersion, a response in `simulated`, and scipy's distribution at MU.
LIKELIHOODS = [
    (rglm.Gaussian(), PHI, "real", stats.norm(MU, PHI**0.5)),
    (rglm.Poisson(), 1, "count", stats.poisson(MU)),
    (rglm.Binomial(), 1, "binary", stats.bernoulli(MU)),
    (rglm.Gamma("log"), PHI, "positive", stats.gamma(1 / PHI, scale=MU * PHI)),
    (rglm.InverseGaussian("log"), PHI, "positive", stats.invgauss(MU * PHI, scale=1 / PHI)),
    (rglm.NegativeBinomial(1.7), 1, "spread", stats.nbinom(1.7, 1.7 / (1.7 + MU))),
    (rglm.Tweedie(2), PHI, "positive", stats.gamma(1 / PHI, scale=MU * PHI)),
    (rglm.Tweedie(1.4), PHI, "count", None),
]
QUASI = [
    (rglm.QuasiPoisson(), "count"),
    (rglm.QuasiBinomial("probit"), "binary"),
    (rglm.Quasi("log", "mu^2"), "positive"),
]


def describe(value):
    return repr(value) if isinstance(value, rglm.Family) else ""


each_family = pytest.mark.parametrize(
    ("family", "phi", "response", "known"), LIKELIHOODS, ids=describe
)


def slope(function, x, h=1e-5):
    return (function(x + h) - function(x - h)) / (2 * h)


@each_family
def test_cumulant_gives_mean_and_variance(family, phi, response, known):
    theta = family.natural(MU)
    assert_allclose(slope(family.cumulant, theta), MU, rtol=1e-7)
    assert_allclose(
        slope(lambda t: slope(family.cumulant, t, 1e-3), theta, 1e-3),
        family.variance(MU),
        rtol=1e-4,
    )


@each_family
def test_density_has_the_exponential_family_form(family, phi, response, known):
    theta = family.natural(MU)
    rest = family.log_density(np.ones(3), MU, phi) - (theta - family.cumulant(theta)) / phi
    assert_allclose(rest, rest[0], atol=1e-10)


@pytest.mark.parametrize(("family", "phi", "response", "known"), LIKELIHOODS[:-1], ids=describe)
def test_density_and_distribution_match_scipy(family, phi, response, known):
    y = known.rvs((20, 3), random_state=0).astype(float)
    assert_allclose(
        family.log_density(y, MU, phi), (known.logpmf if family.discrete else known.logpdf)(y)
    )
    assert_allclose(family.cdf(y, MU, phi), known.cdf(y))


def test_binomial_of_several_trials_matches_scipy():
    family, k = rglm.Binomial(), np.array([0, 3, 7])
    assert_allclose(family.log_density(k / 7, MU, 1 / 7), stats.binom.logpmf(k, 7, MU))
    assert_allclose(family.cdf(k / 7, MU, 1 / 7), stats.binom.cdf(k, 7, MU))


def test_tweedie_density_integrates_to_its_distribution():
    family, mu = rglm.Tweedie(1.4), np.array(2.0)
    area = integrate.quad(lambda y: np.exp(family.log_density(np.array(y), mu, 1.5)), 0, 3)[0]
    assert_allclose(
        area + np.exp(family.log_density(np.array(0.0), mu, 1.5)),
        family.cdf(np.array(3.0), mu, 1.5),
    )


@each_family
def test_sampler_has_the_mean_and_variance(family, phi, response, known):
    draws = family.sample(np.random.default_rng(0), np.tile(MU, (100_000, 1)), phi)
    assert_allclose(draws.mean(axis=0), MU, rtol=0.03)
    assert_allclose(draws.var(axis=0), phi * family.variance(MU), rtol=0.05)


@each_family
def test_score_and_weight_follow_from_the_deviance(family, phi, response, known):
    y, eta = np.array([1.0, 0.5, 0.25]), family.link.link(MU)
    deviance, score, weight = family.working(y, eta)
    assert_allclose(deviance, family.unit_deviance(y, MU))
    assert_allclose(score, -slope(lambda e: family.working(y, e)[0], eta) / 2, rtol=1e-6)
    assert_allclose(weight, family.link.derivative(eta) ** 2 / family.variance(MU))
    assert_allclose(family.unit_deviance(MU, MU), 0, atol=1e-12)


@pytest.mark.parametrize(
    ("family", "response"),
    [*((f, y) for f, _, y, _ in LIKELIHOODS), *QUASI, (rglm.Multinomial(), "kind")],
    ids=repr,
)
def test_weights_act_as_repeated_rows(family, response):
    data = simulated(200)
    weighted = rglm.glm(f"{response} ~ x + a", data, family, weights="w", epsilon=1e-13)
    repeated = rglm.glm(
        f"{response} ~ x + a", data.loc[data.index.repeat(data.w)], family, epsilon=1e-13
    )
    assert_allclose(weighted.coefficients, repeated.coefficients, rtol=1e-8)
    assert_allclose(weighted.deviance, repeated.deviance)
    assert_allclose(
        weighted.vcov() / weighted.dispersion, repeated.vcov() / repeated.dispersion, rtol=1e-6
    )


@pytest.mark.parametrize("link", [*LINKS.values(), Power(0.25)], ids=repr)
def test_link_inverts_and_differentiates(link):
    eta = link.link(MU)
    assert_allclose(link.inverse(eta), MU)
    assert_allclose(link.derivative(eta), slope(link.inverse, eta), rtol=1e-7)
    change = link.derivative(eta)
    assert_allclose(link.tails(eta), [np.log(MU), np.log1p(-MU), change / MU, change / (1 - MU)])


def test_tails_are_not_clamped():
    eta = np.array([-35.0, 35.0])
    assert_allclose(LINKS["logit"].tails(eta)[:2], special.log_expit([eta, -eta]), rtol=1e-13)
    assert_allclose(LINKS["probit"].tails(eta)[:2], special.log_ndtr([eta, -eta]), rtol=1e-11)
    assert_allclose(LINKS["cloglog"].tails(np.array([-800.0]))[0], -800)


def test_softmax_cumulant_gives_probabilities_and_never_overflows():
    family, eta = rglm.Multinomial(list("abc")), np.array([[0.3], [-1.0]])
    mu = family.link.inverse(eta)
    for k, unit in enumerate(np.eye(2)[:, :, None]):
        assert_allclose(slope(lambda t, u=unit: family.cumulant(eta + t * u), 0), mu[k + 1])
        assert_allclose(
            slope(lambda t, u=unit: family.link.inverse(eta + t * u)[1:], 0), family.variance(mu)[k]
        )
    assert_allclose(family.link.inverse(np.array([[2000.0], [-2000.0]])).ravel(), [0, 1, 0])


def test_a_users_family_and_link_fit_like_the_built_in_ones():
    class MyLog(rglm.Link):
        name = "mylog"
        link, inverse, derivative = map(staticmethod, (np.log, np.exp, np.exp))

    class Counts(rglm.Family):
        name, bounds, attains_bounds, estimates_dispersion = "counts", (0, np.inf), True, False

        def variance(self, mu):
            return mu

        def unit_deviance(self, y, mu):
            return 2 * special.kl_div(y, mu)

    data = simulated(200)
    own, known = (
        rglm.glm("count ~ x + a", data, f, epsilon=1e-13) for f in (Counts(MyLog()), "poisson")
    )
    assert_allclose(own.summary().coefficients, known.summary().coefficients, rtol=1e-5)
    assert_allclose(own.confint(), known.confint(), rtol=1e-6)
    assert np.isnan(own.aic)


@pytest.mark.parametrize("copies", [1, 1000])
def test_zeros_under_a_square_variance_give_tests_that_do_not_depend_on_units(copies):
    data = rglm.datasets.load("quine").sample(146 * copies, replace=True, random_state=1)
    small, large = (
        rglm.glm(f"I(Days * {unit}) ~ Eth + Age", data, rglm.Quasi("log", "mu^2"))
        for unit in (1e-6, 1e6)
    )
    assert (data.Days == 0).any()
    assert_allclose(small.anova()["F"], large.anova()["F"], rtol=1e-4)
    assert_allclose(small.confint("EthN"), large.confint("EthN"), rtol=1e-4)


@pytest.mark.parametrize(("name", "power"), [("log", 0), ("identity", 1), ("sqrt", 0.5)])
def test_a_tweedie_link_may_be_named(name, power):
    quine = rglm.datasets.load("quine")
    fits = [rglm.glm("Days ~ Eth + Age", quine, rglm.Tweedie(1.5, x)) for x in (name, power)]
    assert fits[0].coef().equals(fits[1].coef())
    for arguments in [(1.5, "logit"), ("log",), (1.5, None)]:
        with pytest.raises(rglm.GLMError, match="_power"):
            rglm.Tweedie(*arguments)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("binomial(link='log')", "Binomial(link='log')"),
        ("binomial(link = probit)", "Binomial(link='probit')"),
        ("inverse.gaussian(log)", "InverseGaussian('log')"),
        ("poisson()", "Poisson()"),
        ("tweedie(var.power = 1.5, link.power = 0)", "Tweedie(var_power=1.5, link_power=0)"),
    ],
)
def test_a_family_called_in_text_is_told_what_to_write(text, written):
    with pytest.raises(rglm.GLMError) as error:
        rglm.glm("y ~ 1", {"y": [1, 0]}, text)
    assert str(error.value).endswith(f"family={written}")


@pytest.mark.parametrize("family", [rglm.Poisson(), rglm.Poisson, "poisson"])
def test_a_family_in_the_place_of_the_data_is_told_what_to_write(family):
    data = {"y": [1, 0]}
    for call in (
        lambda: rglm.glm("y ~ 1", family, data),
        lambda: rglm.glm("y ~ 1", family, data=data),
    ):
        with pytest.raises(rglm.GLMError, match=r"Write glm\(formula, data, '?[Pp]oisson"):
            call()


@pytest.mark.parametrize(
    "family",
    [
        rglm.Binomial("probit"),
        rglm.Binomial("cloglog"),
        rglm.Poisson("sqrt"),
        rglm.NegativeBinomial(2.0),
        rglm.Gamma("identity"),
        rglm.Gaussian("log"),
        rglm.InverseGaussian("inverse"),
    ],
    ids=repr,
)
def test_observed_weights_are_minus_the_slope_of_the_score(family):
    y, eta = np.array([0.2, 1.0, 0.7]), np.array([0.4, 0.9, 1.7])
    _, score, expected = family.working(y, eta)
    slope = (family.working(y, eta + 1e-6)[1] - family.working(y, eta - 1e-6)[1]) / 2e-6
    np.testing.assert_allclose(family.observed_weights(eta, score, expected), -slope, atol=1e-7)
