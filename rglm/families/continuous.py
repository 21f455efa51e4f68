"""Families for continuous responses."""

import math

import numpy as np
from scipy import special

from rglm.arrays import Array, PerRow
from rglm.families.family import Family
from rglm.families.links import LINKS
from rglm.families.stirling import remainders


class Gaussian(Family):
    """The normal distribution: θ = μ, b(θ) = θ²/2, V(μ) = 1. R: `gaussian`.

    Links: identity, log, inverse. Prior weights are precisions.

    Examples:
        >>> round(glm("mpg ~ wt", mtcars, Gaussian(link="log")).deviance, 2)
        213.53
    """

    name = "gaussian"
    links = ("identity", "log", "inverse")
    canonical_link = "identity"

    def variance(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return (y - mu) ** 2

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        if not self.linear:
            return super().working(y, eta)
        return self.loss(y, eta), y - eta, np.ones(eta.shape)

    def natural(self, mu: Array) -> Array:
        return mu

    def cumulant(self, theta: Array) -> Array:
        return theta**2 / 2

    def log_density(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return -0.5 * ((y - mu) ** 2 / dispersion + np.log(2 * np.pi * dispersion))

    def cdf(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return special.ndtr((y - mu) / np.sqrt(dispersion))

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return rng.normal(mu, np.sqrt(dispersion))

    def log_likelihood(
        self, y: Array, eta: Array, weights: Array, dispersion: float, trials: Array | None
    ) -> Array:
        return self.log_density(y, self.link.inverse(eta), dispersion / weights)

    def likelihood_size(self, rows: int, total_weight: PerRow) -> float:
        return rows

    def scaled_deviance(self, deviance: Array, rows: int, dispersion: float) -> Array:
        return rows * np.log(deviance / rows)  # each model has its own estimate of the variance

    @property
    def linear(self) -> bool:  # type: ignore[override]
        return self.canonical

    unit_weights = linear


class Gamma(Family):
    """The gamma distribution: θ = −1/μ, b(θ) = −log(−θ), V(μ) = μ². R: `Gamma`.

    Links: inverse, log, identity.

    Examples:
        >>> round(glm("mpg ~ wt", mtcars, Gamma(link="log")).deviance, 4)
        0.5667
    """

    name = "Gamma"
    links = ("inverse", "log", "identity")
    canonical_link = "inverse"
    bounds = (0.0, math.inf)

    @property
    def unit_weights(self) -> bool:  # type: ignore[override]
        return self.link is LINKS["log"]

    def variance(self, mu: Array) -> Array:
        return mu * mu

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        ratio = y / mu
        return 2 * (ratio - 1 - np.log(ratio))

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        if not self.unit_weights:
            return super().working(y, eta)
        mu = np.exp(eta)
        return self.loss(y, mu), y / mu - 1, np.ones(eta.shape)

    def natural(self, mu: Array) -> Array:
        return -1 / mu

    def cumulant(self, theta: Array) -> Array:
        return -np.log(-theta)

    def log_density(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        shape, scaled = 1 / dispersion, y / (mu * dispersion)
        return shape * np.log(scaled) - scaled - np.log(y) - special.gammaln(shape)

    def cdf(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return special.gammainc(1 / dispersion, y / (mu * dispersion))

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return rng.gamma(1 / dispersion, mu * dispersion)

    def normaliser(self, y: Array, weights: PerRow, dispersion: PerRow) -> PerRow:
        return weights * (np.log(dispersion) + 2 * remainders(np.array(1 / dispersion))[0])

    def normaliser_slope(self, weights: PerRow, dispersion: PerRow) -> PerRow:
        return weights * (1 - 2 * remainders(np.array(1 / dispersion))[1] / dispersion)


class InverseGaussian(Family):
    """The inverse Gaussian: θ = −1/(2μ²), b(θ) = −√(−2θ), V(μ) = μ³. R: `inverse.gaussian`.

    Links: "1/mu^2", inverse, log, identity.

    Examples:
        >>> round(glm("mpg ~ wt", mtcars, InverseGaussian(link="log")).deviance, 4)
        0.032
    """

    name = "inverse.gaussian"
    links = ("1/mu^2", "inverse", "log", "identity")
    canonical_link = "1/mu^2"
    bounds = (0.0, math.inf)

    def variance(self, mu: Array) -> Array:
        return mu * mu * mu

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return (y / mu - 1) ** 2 / y

    def natural(self, mu: Array) -> Array:
        return -0.5 / mu**2

    def cumulant(self, theta: Array) -> Array:
        return -np.sqrt(-2 * theta)

    def log_density(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        spread = np.log(2 * np.pi * dispersion) + 3 * np.log(y)
        return -0.5 * (self.unit_deviance(y, mu) / dispersion + spread)

    def cdf(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        root = np.sqrt(dispersion * y)
        mirrored = 2 / (dispersion * mu) + special.log_ndtr(-(y / mu + 1) / root)
        return special.ndtr((y / mu - 1) / root) + np.exp(mirrored)

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return rng.wald(mu, 1 / dispersion)
