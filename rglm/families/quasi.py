"""Families given by their variance function."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from rglm.arrays import TINY, Array, PerRow
from rglm.errors import GLMError, choice
from rglm.families.binomial import QuasiBinomial
from rglm.families.continuous import Gamma, Gaussian, InverseGaussian
from rglm.families.counts import Poisson, QuasiPoisson
from rglm.families.family import Family
from rglm.families.links import Link, power_link


class _SquareVariance(Gamma):
    """V(μ) = μ² with zeros allowed, as in the gamma pseudo-likelihood for trade flows.

    A zero has no finite deviance, only the loss 2 log μ. R subtracts 2 and shows none below zero.
    Fits and tests use the loss itself, whose differences do not depend on the response's units.
    """

    attains_bounds = True
    loss_is_deviance = False

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return np.maximum(self.loss(y, mu), 0)

    def loss(self, y: Array, mu: Array) -> Array:
        return 2 * (y / mu - 1 - np.log((y + (y == 0)) / mu))


VARIANCES: dict[str, type[Family]] = {
    "constant": Gaussian,
    "mu": QuasiPoisson,
    "mu^2": _SquareVariance,
    "mu^3": InverseGaussian,
    "mu(1-mu)": QuasiBinomial,
}
LINK_POWERS: dict[Any, float] = {"log": 0, "identity": 1, "sqrt": 0.5, "inverse": -1, "1/mu^2": -2}
POWERS: dict[float, type[Family]] = {0: Gaussian, 1: Poisson, 2: Gamma, 3: InverseGaussian}


class Quasi(Family):
    """Any link with a variance of "constant", "mu", "mu^2", "mu^3" or "mu(1-mu)". R: `quasi`.

    Examples:
        >>> round(glm("mpg ~ wt", mtcars, Quasi(link="log", variance="mu^2")).deviance, 4)
        0.5667
    """

    name = "quasi"

    def __init__(self, link: str | Link = "identity", variance: str = "constant") -> None:
        super().__init__(link)
        self.variance_name = choice("variance", variance, VARIANCES)
        self.like = VARIANCES[variance](self.link)
        self.bounds, self.canonical_link = self.like.bounds, self.like.canonical_link
        self.attains_bounds = self.like.attains_bounds
        self.loss_is_deviance = self.like.loss_is_deviance

    def variance(self, mu: Array) -> Array:
        return self.like.variance(mu)

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return self.like.unit_deviance(y, mu)

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        return self.like.working(y, eta)

    def start(self, y: Array, weights: PerRow) -> Array:
        if self.bounds[1] == 1:
            return np.clip(y, 0.001, 0.999)
        return y + 0.1 * (y == 0) * self.attains_bounds

    def arguments(self) -> dict[str, Any]:
        return {"link": self.link.name, "variance": self.variance_name}


class Tweedie(Family):
    """V(μ) = μ^var_power, with the link μ^link_power (0 is the log). R: `statmod::tweedie`.

    Between 1 and 2 the response is a Poisson sum of gamma amounts, with a mass at zero. As in R
    there is no AIC. Unlike R, the default link is the log, and a link may be given by name.

    Examples:
        >>> round(glm("Days ~ Eth + Age", quine, Tweedie(1.5)).dispersion, 3)
        3.484
    """

    name = "Tweedie"
    has_likelihood = False

    def __init__(self, var_power: float, link_power: float | str = 0) -> None:
        if not (_is_number(var_power) and (var_power == 0 or var_power >= 1)):
            raise GLMError(f"var_power must be 0, or 1 or more, not {var_power!r}.")
        if isinstance(link_power, str) or not _is_number(link_power):
            link_power = LINK_POWERS[choice("link_power, if no number,", link_power, LINK_POWERS)]
        super().__init__(power_link(link_power))
        self.var_power, self.link_power = var_power, link_power
        self.bounds = (0.0 if var_power else -math.inf, math.inf)
        self.attains_bounds = 1 <= var_power < 2
        self.like = POWERS[var_power](self.link) if var_power in POWERS else None

    def variance(self, mu: Array) -> Array:
        return mu**self.var_power

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        if self.like:
            return self.like.unit_deviance(y, mu)
        return self._deviance(y, mu, (mu + TINY) ** (1 - self.var_power))

    def _deviance(self, y: Array, mu: Array, ratio: Array) -> Array:
        a, b = 1 - self.var_power, 2 - self.var_power
        # A power of zero is many times slower than any other, and zeros are common here.
        own = (y + (y == 0)) ** b * (y != 0)
        return 2 * (own / (a * b) - ratio * (y / a - mu / b))

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        if self.like or self.link_power:
            return super().working(y, eta)
        mu, ratio = np.exp(eta), np.exp((1 - self.var_power) * np.maximum(eta, -690.0))
        return self._deviance(y, mu, ratio), (y - mu) * ratio, mu * ratio

    def natural(self, mu: Array) -> Array:
        a = 1 - self.var_power
        return self.like.natural(mu) if self.like else mu**a / a

    def cumulant(self, theta: Array) -> Array:
        a, b = 1 - self.var_power, 2 - self.var_power
        return self.like.cumulant(theta) if self.like else (a * theta) ** (b / a) / b

    def log_density(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        if self.like and self.var_power != 1:
            return self.like.log_density(y, mu, dispersion)
        rate, shape, scale = self._compound(mu, dispersion)
        positive = np.where(y > 0, y, 1.0)
        # The sum over the number of amounts is Wright's generalised Bessel function.
        series = special.log_wright_bessel(shape, 0.0, rate * (positive / scale) ** shape)
        return np.where(y > 0, series - np.log(positive) - y / scale, 0.0) - rate

    def cdf(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        if self.like and self.var_power != 1:
            return self.like.cdf(y, mu, dispersion)
        rate, shape, scale = self._compound(mu, dispersion)
        reach = 8 * np.sqrt(rate) + 8  # Poisson counts further from the rate add nothing
        first, total = np.maximum(np.floor(rate - reach), 1), np.exp(-rate)
        for i in range(int(2 * np.max(reach, initial=0))):
            chance = np.exp(Poisson().log_density(first + i, rate))
            total = total + chance * special.gammainc((first + i) * shape, y / scale)
        return np.where(y < 0, 0.0, total)

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: PerRow = 1.0) -> Array:
        if self.like and self.var_power != 1:
            return self.like.sample(rng, mu, dispersion)
        rate, shape, scale = self._compound(mu, dispersion)
        return rng.gamma(rng.poisson(rate) * shape, scale)

    def _compound(self, mu: Array, dispersion: PerRow) -> tuple[Array, float, Array]:
        """The Poisson rate, and the shape and scale of each gamma amount."""
        p = self.var_power
        if not 1 < p < 2:
            raise GLMError(f"rglm has no distribution for a Tweedie var_power of {p:g}.")
        rate = mu ** (2 - p) / (dispersion * (2 - p))
        return rate, (2 - p) / (p - 1), dispersion * (p - 1) * mu ** (p - 1)

    def start(self, y: Array, weights: PerRow) -> Array:
        return y + 0.1 * (y == 0)

    def previous(self, y: Array, dispersion: PerRow) -> Array:
        return np.where((y == 0) & self.attains_bounds, -1.0, y)

    def arguments(self) -> dict[str, Any]:
        return {"var_power": self.var_power, "link_power": self.link_power}


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
