"""The models of `fits.py` by textbook formulas, in dense NumPy and SciPy, with nothing from rglm.

There are n rows, p columns and k linear predictors, where k is 1 but for the multinomial. β holds
the p coefficients of each predictor in turn. Aliased columns are left out.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from fits import DATA, FITS
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

ROWS = DATA.dropna()
USED = (ROWS.w > 0).to_numpy()
N = USED.sum()
LEVELS = ("lo", "mid", "hi")
TERMS = ("1", "x", "a", "z", "I(2 * z)")
# As in R, rglm stops a little short of the maximum, and keeps the weights of its last solve.
TOLERANCE = 5e-4


def assert_close(got, want):
    """Equal to a share of each number, or for one near zero, of the largest in its column."""
    got, want = np.asarray(got, float), np.asarray(want, float)
    assert got.shape == want.shape, f"the shape is {got.shape}, not {want.shape}"
    floor = 0.1 * np.nan_to_num(np.abs(want)).max(axis=0)
    size = np.nan_to_num(np.abs(want)) + np.where(floor > 0, floor, 1e-6)
    assert_allclose(got / size, want / size, rtol=0, atol=TOLERANCE)


def dummies(values):
    return pd.get_dummies(values).to_numpy(float)[:, 1:]


COLUMNS = {
    "1": lambda d: np.ones(len(d)),
    "x": lambda d: d.x,
    "a": lambda d: np.transpose([d.a == "mid", d.a == "hi"]),
    "z": lambda d: d.z,
    "I(2 * z)": lambda d: 2 * d.z,
    "g": lambda d: dummies(d.g),
    "x:a": lambda d: dummies(d.a) * d[["x"]].to_numpy(),
    "C(a, sum)": lambda d: np.array([[1, 0], [0, 1], [-1, -1]])[d.a.cat.codes],
}


def design(terms, data=ROWS):
    """The columns of these terms, among which I(2 * z) is aliased if z is there."""
    kept = [term for term in terms if term != "I(2 * z)" or "z" not in terms]
    return np.column_stack([COLUMNS[term](data) for term in kept]).astype(float)


class Link(NamedTuple):
    mean: Callable
    slope: Callable


IDENTITY = Link(lambda eta: eta, np.ones_like)
LOG = Link(np.exp, np.exp)
LOGIT = Link(special.expit, lambda eta: special.expit(eta) * special.expit(-eta))
PROBIT = Link(special.ndtr, lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi))
SOFTMAX = Link(lambda eta: special.softmax(np.insert(eta, 0, 0, axis=-1), axis=-1), None)


class Law(NamedTuple):
    """V(μ), the unit deviance d(y, μ), and SciPy's distribution for a mean and a dispersion."""

    variance: Callable
    deviance: Callable
    distribution: Any = None


class CompoundPoisson(NamedTuple):
    """Tweedie's law of power 1.5: a Poisson number of exponential amounts."""

    mu: Any
    phi: Any

    def cdf(self, y):
        rate, scale = 2 * np.sqrt(self.mu) / self.phi, self.phi * np.sqrt(self.mu) / 2
        counts = np.arange(1, 200)[:, None]
        below = stats.poisson.pmf(counts, rate) * stats.gamma.cdf(y, counts, scale=scale)
        return np.exp(-rate) * (y >= 0) + below.sum(axis=0)


NORMAL = Law(np.ones_like, lambda y, mu: (y - mu) ** 2, lambda mu, phi: stats.norm(mu, phi**0.5))
BINOMIAL = Law(
    lambda mu: mu * (1 - mu),
    lambda y, mu: 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu)),
)
POISSON = Law(
    lambda mu: mu, lambda y, mu: 2 * special.kl_div(y, mu), lambda mu, _: stats.poisson(mu)
)
GAMMA = Law(
    lambda mu: mu**2,
    lambda y, mu: 2 * (y / mu - 1 - np.log(y / mu)),
    lambda mu, phi: stats.gamma(1 / phi, scale=mu * phi),
)
INVERSE_GAUSSIAN = Law(
    lambda mu: mu**3,
    lambda y, mu: (y - mu) ** 2 / (y * mu**2),
    lambda mu, phi: stats.invgauss(mu * phi, scale=1 / phi),
)
TWEEDIE = Law(
    lambda mu: mu**1.5, lambda y, mu: 4 * (y**0.5 - mu**0.5) ** 2 / mu**0.5, CompoundPoisson
)
MULTINOMIAL = Law(lambda mu: mu, lambda y, mu: 2 * special.rel_entr(y, mu).sum(axis=1))


def negative_binomial(theta):
    return Law(
        lambda mu: mu + mu**2 / theta,
        lambda y, mu: 2 * (special.rel_entr(y, mu) - special.rel_entr(y + theta, mu + theta)),
        lambda mu, _: stats.nbinom(theta, theta / (theta + mu)),
    )


# Each kind's law, its link, and whether its dispersion is estimated.
KINDS = {
    "lm": (NORMAL, IDENTITY, True),
    "gaussian": (NORMAL, LOG, True),
    "binomial": (BINOMIAL, PROBIT, False),
    "trials": (BINOMIAL, LOGIT, False),
    "poisson": (POISSON, LOG, False),
    "gamma": (GAMMA, LOG, True),
    "inverse gaussian": (INVERSE_GAUSSIAN, LOG, True),
    "quasipoisson": (POISSON, LOG, True),
    "quasibinomial": (BINOMIAL, LOGIT, True),
    "quasi": (GAMMA, LOG, True),
    "tweedie": (TWEEDIE, LOG, True),
    "fixed theta": (negative_binomial(2), LOG, False),
    "glm_nb": (negative_binomial(2), LOG, False),  # the start of the search for θ
    "firth": (BINOMIAL, LOGIT, False),
    "multinom": (MULTINOMIAL, SOFTMAX, False),
}


@dataclass(frozen=True)
class Model:
    """A model, fitted by Fisher scoring when its coefficients are first needed.

    Attributes:
        trials: The trials behind each proportion in y, and otherwise ones.
        penalised_by: The terms whose information gives Firth's penalty.
        held: The position of a coefficient that is not estimated, and its value.
    """

    kind: str
    law: Law
    link: Link
    estimates_dispersion: bool
    y: np.ndarray
    trials: np.ndarray
    terms: tuple = TERMS
    penalised_by: tuple = ()
    held: tuple = ()
    theta: float = np.nan

    def on(self, terms):
        return replace(self, terms=tuple(terms))

    def without(self, term):
        return self.on(other for other in self.terms if other != term)

    @property
    def k(self):
        return 2 if self.link is SOFTMAX else 1

    @functools.cached_property
    def w(self):
        return ROWS.w.to_numpy() * self.trials

    @functools.cached_property
    def x(self):
        return design(self.terms)

    @functools.cached_property
    def offset(self):
        return self.offset_of(ROWS)

    def offset_of(self, data):
        return data.z.to_numpy() / 5 if self.k == 1 else 0

    def linear(self, beta, x, offset):
        return x @ beta + offset if self.k == 1 else x @ beta.reshape(self.k, -1).T

    def predictor(self, data):
        """η for these rows, as a function of β."""
        x, offset = design(self.terms, data), self.offset_of(data)
        return lambda beta: self.linear(beta, x, offset)

    def working(self, eta):
        """The score for each row's η, (n, k), and its expected information, (n, k, k)."""
        mu, w = self.link.mean(eta), self.w[:, None]
        if self.k > 1:
            p = mu[:, 1:]
            return w * (self.y - mu)[:, 1:], (w * p)[:, :, None] * (np.eye(self.k) - p[:, None])
        slope, variance = self.link.slope(eta)[:, None], self.law.variance(mu)[:, None]
        return w * slope / variance * (self.y - mu)[:, None], (w * slope**2 / variance)[:, None]

    def scores_and_information(self, eta):
        """Each row's score for β, and X′WX."""
        (u, weights), x, ks = self.working(eta), self.x, range(self.k)
        blocks = [[x.T * weights[:, a, b] @ x for b in ks] for a in ks]
        return np.hstack([u[:, [a]] * x for a in ks]), np.block(blocks)

    def leverages(self, eta, x):
        """The diagonal of the projection on the columns of √W X."""
        q = np.linalg.qr(np.sqrt(self.working(eta)[1][:, 0]) * x).Q
        return (q**2).sum(axis=1)

    @functools.cached_property
    def beta(self):
        beta, free = np.zeros(self.rank), np.ones(self.rank, bool)
        if self.held:
            beta[self.held[0]], free[self.held[0]] = self.held[1], False
        whole = design(self.penalised_by) if self.penalised_by else None
        for _ in range(200):
            eta = self.linear(beta, self.x, self.offset)
            scores, information = self.scores_and_information(eta)
            score = scores.sum(axis=0)
            if self.penalised_by:
                score += self.x.T @ (self.leverages(eta, whole) * (0.5 - self.link.mean(eta)))
            step = np.linalg.solve(information[np.ix_(free, free)], score[free])
            beta[free] += step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-9:
                return beta
        raise AssertionError("Fisher scoring did not converge")

    @property
    def rank(self):
        return self.k * self.x.shape[1]

    @property
    def df(self):
        return self.k * N - self.rank

    @property
    def eta(self):
        return self.linear(self.beta, self.x, self.offset)

    @property
    def mu(self):
        return self.link.mean(self.eta)

    @property
    def deviance(self):
        return self.w @ self.law.deviance(self.y, self.mu)

    @property
    def objective(self):
        """What the fit minimises: the deviance, less log |X′WX| under Firth's penalty."""
        if not self.penalised_by:
            return self.deviance
        information = self.on(self.penalised_by).scores_and_information(self.eta)[1]
        return self.deviance - np.linalg.slogdet(information).logabsdet

    @property
    def pearson_residuals(self):
        return (np.sqrt(self.w) * ((self.y - self.mu) / np.sqrt(self.law.variance(self.mu))).T).T

    @property
    def deviance_residuals(self):
        return np.sign(self.y - self.mu) * np.sqrt(self.w * self.law.deviance(self.y, self.mu))

    @property
    def pearson(self):
        return np.sum(self.pearson_residuals**2)

    @property
    def dispersion(self):
        return self.pearson / self.df if self.estimates_dispersion else 1

    @property
    def loglik(self):
        """Weights are frequencies, but precisions for the normal law. φ is the mean deviance."""
        if "quasi" in self.kind or self.law is TWEEDIE:
            return np.nan
        if self.law is MULTINOMIAL:
            return -self.deviance / 2
        y, mu, w, n = (values[USED] for values in (self.y, self.mu, ROWS.w.to_numpy(), self.trials))
        if self.law is BINOMIAL:
            return w @ stats.binom.logpmf(np.rint(y * n), n, mu)
        if self.law is NORMAL:
            return self.law.distribution(mu, self.deviance / N / w).logpdf(y).sum()
        law = self.law.distribution(mu, self.deviance / w.sum())
        return w @ (law.logpdf(y) if self.estimates_dispersion else law.logpmf(y))

    @property
    def scores(self):
        return self.scores_and_information(self.eta)[0]

    @property
    def bread(self):
        return np.linalg.inv(self.scores_and_information(self.eta)[1])

    @property
    def vcov(self):
        return self.dispersion * self.bread

    def sandwich(self, scores):
        return self.bread @ scores.T @ scores @ self.bread

    @property
    def hc0(self):
        return self.sandwich(self.scores)

    @property
    def hat(self):
        return self.leverages(self.eta, self.x)

    @property
    def sigma(self):
        """The residual standard deviation without each row."""
        return np.sqrt(
            (self.deviance - self.deviance_residuals**2 / (1 - self.hat)) / (self.df - 1)
        )

    @property
    def cooks(self):
        squares = (self.pearson_residuals / (1 - self.hat)) ** 2
        return squares * self.hat / (self.dispersion * self.rank)

    @property
    def standardised(self):
        return self.deviance_residuals / np.sqrt(self.dispersion * (1 - self.hat))

    @property
    def dfbeta(self):
        pull = np.sqrt(self.working(self.eta)[1].ravel()) * self.deviance_residuals / (1 - self.hat)
        return pull[:, None] * self.x @ self.bread

    def rao(self, null):
        """The score statistic U′I⁻¹U for this model's coefficients, at the null model's fit."""
        scores, information = self.scores_and_information(null.eta)
        return scores.sum(axis=0) @ np.linalg.solve(information, scores.sum(axis=0))

    def delta(self, function, vcov):
        """A function of β, flattened, with its standard errors from a numerical gradient."""
        steps = 1e-5 * np.eye(self.rank)
        rises = [np.ravel(function(self.beta + h) - function(self.beta - h)) for h in steps]
        gradient = np.transpose(rises) / 2e-5
        return np.ravel(function(self.beta)), np.sqrt(np.diag(gradient @ vcov @ gradient.T))

    def with_best_theta(self):
        """The same model, with θ at the maximum of its profile likelihood if θ is estimated."""
        if self.kind != "glm_nb":
            return self

        def at(theta):
            return replace(self, law=negative_binomial(theta), theta=theta)

        return at(optimize.fminbound(lambda theta: -at(theta).loglik, 0.5, 10, xtol=1e-7))


@functools.cache
def model(kind):
    """The counterpart of `fits.fitted(kind)`."""
    trials = ROWS["count"].to_numpy() + 3 if kind == "trials" else np.ones(len(ROWS))
    y = ROWS["count" if kind == "trials" else FITS[kind][0]]
    y = pd.get_dummies(y).to_numpy(float) if kind == "multinom" else y.to_numpy() / trials
    penalised_by = TERMS if kind == "firth" else ()
    return Model(kind, *KINDS[kind], y, trials, penalised_by=penalised_by).with_best_theta()
