"""Families for counts."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy import special

from rglm.arrays import Array, PerRow
from rglm.errors import GLMError
from rglm.families.family import Family, log_ratio_deviance
from rglm.families.links import Link


class MeanVariance(Family):
    """What the Poisson and quasi-Poisson families share: V(μ) = μ."""

    links = ("log", "identity", "sqrt")
    canonical_link = "log"
    bounds = (0.0, math.inf)
    attains_bounds = True
    variance_is_mean = True

    def variance(self, mu: Array) -> Array:
        return mu

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * log_ratio_deviance(y, mu)

    def start(self, y: Array, weights: PerRow) -> Array:
        return y + 0.1

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        if not self.canonical:
            return super().working(y, eta)
        mu = np.exp(eta)
        return self.unit_deviance(y, mu), y - mu, mu


class QuasiPoisson(MeanVariance):
    """Poisson's mean and coefficients, with V(μ) = φμ and φ estimated. R: `quasipoisson`.

    Links: log, identity, sqrt. There is no likelihood, so no AIC.

    Examples:
        >>> round(glm("breaks ~ wool * tension", warpbreaks, QuasiPoisson()).dispersion, 4)
        3.7639
    """

    name = "quasipoisson"


class Poisson(MeanVariance):
    """The Poisson distribution: θ = log μ, b(θ) = e^θ, V(μ) = μ. R: `poisson`.

    Links: log, identity, sqrt.

    Examples:
        >>> round(glm("breaks ~ wool * tension", warpbreaks, Poisson()).aic, 2)
        468.97
    """

    name = "poisson"
    estimates_dispersion = False
    discrete = is_count = True
    remedies: ClassVar = {
        "overdispersion": "Try glm_nb(), or update(fit, family=QuasiPoisson()).",
        "excess zeros": "Try glm_nb(), which may account for them, or else hurdle() or zeroinfl().",
    }

    def counts(self, y: Array, trials: Array | None) -> Array:
        return y

    def extra_variance(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        """The score for a negative binomial's 1/theta at zero (Dean and Lawless, 1989)."""
        mu = self.mean(eta)
        return weights * ((y - mu) ** 2 - y), 2 * weights * mu * mu

    def natural(self, mu: Array) -> Array:
        return np.log(mu)

    def cumulant(self, theta: Array) -> Array:
        return np.exp(theta)

    def log_density(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        def at_own_mean(k: Array) -> Array:
            whole = np.abs(k - np.rint(k)) <= 1e-7 * np.maximum(k, 1)
            return np.where(whole, special.xlogy(k, k) - k - special.gammaln(k + 1), -np.inf)

        return on_counts(at_own_mean, y) - log_ratio_deviance(y, mu)

    def cdf(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return np.where(y < 0, 0.0, special.pdtr(y, mu))

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return rng.poisson(mu)


class NegativeBinomial(Family):
    """Counts with V(μ) = μ + μ²/theta. R: `MASS::negative.binomial`, `MASS::glm.nb`.

    Links: log, sqrt, identity. With `theta=None` the fit estimates it. The natural parameter is
    log(μ / (μ + theta)). An infinite theta is the Poisson limit. Unlike R, the dispersion is 1.

    Examples:
        >>> round(glm("Days ~ Eth + Age", quine, NegativeBinomial(theta=1.5)).deviance, 2)
        194.33
    """

    links = ("log", "sqrt", "identity")
    bounds = (0.0, math.inf)
    attains_bounds = True
    estimates_dispersion = False
    discrete = is_count = True
    remedies: ClassVar = {"excess zeros": 'Try hurdle() or zeroinfl(), with dist="negbin".'}

    def __init__(self, theta: float | None = None, link: str | Link | None = None) -> None:
        if theta is not None and not (isinstance(theta, int | float | np.number) and theta > 0):
            raise GLMError(f"theta must be a positive number, or None to estimate it: {theta!r}.")
        self.theta = None if theta is None else float(theta)
        shown = "" if theta is None else f"({round(theta, 4):.15g})".replace("inf", "Inf")
        self.name = "Negative Binomial" + shown
        self.estimates_theta = theta is None
        self.fitter_arguments = ("link",) * self.estimates_theta
        self.style = "glm_nb" if theta is None else "glm"
        super().__init__(link)

    @property
    def size(self) -> float:
        """theta as a finite number: at 1e30 each formula here has reached its Poisson limit."""
        if self.theta is None:
            raise GLMError("This needs a value of theta: give one, or use the family of a fit.")
        return min(self.theta, 1e30)

    def variance(self, mu: Array) -> Array:
        return mu + mu * mu / self.size

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        k = self.size
        residual = y - mu  # in this form no large terms cancel
        own = y * np.log1p(np.fmax(residual / mu * (k / (y + k)), -1 + 2e-16))
        return 2 * (
            own - k * (np.log((y + k) / (mu + k)) if k < 100 else np.log1p(residual / (mu + k)))
        )

    def natural(self, mu: Array) -> Array:
        return np.log(mu / (mu + self.size))

    def cumulant(self, theta: Array) -> Array:
        return -self.size * np.log1p(-np.exp(theta))

    def log_density(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        k = self.size
        ways = on_counts(lambda c: -special.betaln(c + 1, k) - np.log(c + k), y)
        return ways + special.xlogy(y, mu / (mu + k)) - k * np.log1p(mu / k)

    def cdf(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return np.where(y < 0, 0.0, special.betaincc(y + 1, self.size, mu / (mu + self.size)))

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return rng.poisson(rng.gamma(self.size, mu / self.size))

    def start(self, y: Array, weights: PerRow) -> Array:
        return y + (y == 0) / 6

    def theta_derivatives(self, y: Array, mu: Array) -> tuple[Array, Array]:
        """Each row's score and observed information for theta."""
        k = self.size
        excess = (y - mu) / (mu + k)
        digammas = on_counts(lambda c: special.digamma(c + k) - special.digamma(k), y)
        trigammas = on_counts(lambda c: special.zeta(2, k) - special.zeta(2, c + k), y)
        return digammas - np.log1p(mu / k) - excess, trigammas - (mu / k + excess) / (mu + k)

    def normaliser(self, y: Array, weights: PerRow, dispersion: PerRow) -> PerRow:
        """Here it is theta that it depends on."""
        return -2 * weights * on_counts(lambda count: self.log_density(count, count), y)

    def arguments(self) -> dict[str, Any]:
        return {"theta": self.theta, "link": self.link.name}


def on_counts(function: Callable[[Array], Array], y: Array) -> Array:
    """Apply a slow function to counts through a table of their few distinct values."""
    y = np.asarray(y, float)
    if y.size > 500 and y.min() >= 0 and (top := y.max()) < y.size:
        whole = y.astype(np.intp)
        if (whole == y).all():
            return function(np.arange(top + 1)).take(whole, axis=-1)
    return function(y)
