"""Families for proportions."""

from typing import ClassVar

import numpy as np
from scipy import special

from rglm.arrays import TINY, Array, PerRow
from rglm.errors import GLMError
from rglm.families.family import Family


class Proportions(Family):
    """What the binomial and quasi-binomial families share: V(μ) = μ(1 − μ)."""

    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    canonical_link = "logit"
    bounds = (0.0, 1.0)
    attains_bounds = True

    def variance(self, mu: Array) -> Array:
        return mu * (1 - mu)

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))

    def prepare(self, y: Array, weights: Array | None) -> tuple[Array, Array | None, Array | None]:
        if y.ndim == 1:
            return y, weights, None
        if len(y) != 2:
            raise GLMError(
                f"A binomial response is cbind(successes, failures), but this has {len(y)} "
                "columns. For more than two outcomes use multinom()."
            )
        trials = y[0] + y[1]
        share = y[0] / np.where(trials > 0, trials, 1)
        return share, trials if weights is None else weights * trials, trials

    def describe_range(self) -> str:
        return "between 0 and 1 (for counts, write cbind(successes, failures))"

    def start(self, y: Array, weights: PerRow) -> Array:
        return (weights * y + 0.5) / (weights + 1)

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        rest = 1.0 - y
        if self.canonical:
            log_likelihood, score, weight = _logistic(y, eta)
        else:
            log_mu, log_rest, rise, fall = self.link.tails(eta)
            log_likelihood = y * log_mu + rest * log_rest
            score, weight = y * rise - rest * fall, rise * fall
        if y.dot(rest):  # the saturated model, which is zero for a 0/1 response
            log_likelihood -= y * np.log(y + TINY) + rest * np.log(rest + TINY)
        log_likelihood *= -2.0
        return log_likelihood, score, weight

    def variance_bend(self, eta: Array) -> Array:
        _, _, rise, fall = self.link.tails(eta)
        return rise - fall


class QuasiBinomial(Proportions):
    """The binomial's mean and coefficients, with φ estimated. R: `quasibinomial`.

    It takes the links and responses of `Binomial`. There is no likelihood, so no AIC.

    Examples:
        >>> fit = glm("cbind(Menarche, Total - Menarche) ~ Age", menarche, QuasiBinomial())
        >>> round(fit.dispersion, 4)
        0.9509
    """

    name = "quasibinomial"


class Binomial(Proportions):
    """The share of successes in N trials: θ = logit μ, b(θ) = log(1 + e^θ). R: `binomial`.

    Links: logit, probit, cloglog, cauchit, log, identity. The response is 0/1, logical, a factor
    or text (the first level is failure), a proportion with `weights`, or
    `cbind(successes, failures)`. The density, `cdf` and `sample` take N as `dispersion=1/N`.

    Examples:
        >>> fit = glm("cbind(Menarche, Total - Menarche) ~ Age", menarche, Binomial("probit"))
        >>> round(fit.deviance, 3)
        22.887
    """

    name = "binomial"
    estimates_dispersion = False
    discrete = True
    remedies: ClassVar = {"overdispersion": "Try update(fit, family=QuasiBinomial())."}

    def counts(self, y: Array, trials: Array | None) -> Array:
        return y if trials is None else y * trials

    def extra_variance(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        """Tarone's (1979) score. One trial has none, and a weight on 0/1 data is a frequency."""
        mu, successes = self.mean(eta), weights * y
        excess = (successes - weights * mu) ** 2 - successes * (1 - 2 * mu) - weights * mu * mu
        return excess / (self.variance(mu) + TINY), 2 * weights * (weights - 1)

    def natural(self, mu: Array) -> Array:
        return special.logit(mu)

    def cumulant(self, theta: Array) -> Array:
        return np.logaddexp(0, theta)

    def log_density(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        n, k = _counts(y, 1 / dispersion)
        return _log_choose(n, k) + special.xlogy(k, mu) + special.xlog1py(n - k, -mu)

    def cdf(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        n, k = _counts(y, 1 / dispersion)
        return np.where(k < 0, 0.0, np.where(k >= n, 1.0, special.betainc(n - k, k + 1, 1 - mu)))

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: PerRow = 1.0) -> Array:
        n = np.rint(1 / dispersion).astype(np.int64)
        return rng.binomial(n, mu) / n

    def log_likelihood(
        self, y: Array, eta: Array, weights: Array, dispersion: float, trials: Array | None
    ) -> Array:
        size = weights if trials is None else trials
        n, k = _counts(y, size)
        log_mu, log_rest, _, _ = self.link.tails(eta)
        ways = _log_choose(n, k) if k @ (n - k) else 0.0
        return weights / size * (ways + k * log_mu + (n - k) * log_rest)

    def row_dispersion(self, dispersion: float, weights: Array) -> PerRow:
        if (np.abs(weights - np.rint(weights)) > 1e-3).any():
            raise GLMError("This needs whole numbers of trials, but some weights are fractions.")
        return 1 / weights

    def previous(self, y: Array, dispersion: PerRow) -> Array:
        return y - dispersion


def _logistic(y: Array, eta: Array) -> tuple[Array, Array, Array]:
    """The log-likelihood, y − μ and μ(1 − μ), from one exponential and accurate in both tails."""
    odds = np.exp(-np.abs(eta))  # of the rarer outcome
    larger = np.reciprocal(odds + 1.0)
    smaller, likelier = odds * larger, (eta > 0.0).astype(float)
    surprise = y - likelier
    score = surprise + smaller * (likelier + likelier - 1.0)
    return surprise * eta - np.log1p(odds), score, smaller * larger


def _counts(y: Array, trials: PerRow) -> tuple[Array, Array]:
    return np.asarray(np.rint(trials)), np.rint(y * trials)


def _log_choose(n: Array, k: Array) -> Array:
    return -np.log1p(n) - special.betaln(k + 1, n - k + 1)
