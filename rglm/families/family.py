"""What every family has: a link, a variance, a deviance, and its exponential-family form."""

import math
from functools import cached_property
from typing import NoReturn

import numpy as np

from rglm.arrays import TINY, Array, PerRow
from rglm.errors import GLMError
from rglm.families.distribution import Distribution
from rglm.families.links import LINKS

COMPLEX_STEP = 1e-20  # of the mean


class Family(Distribution):
    """A response with density exp{(yθ − b(θ)) w/φ + c(y, φ/w)}, and a link. R: `family`.

    A family of your own needs a `name`, its `links`, the `bounds` of its mean, `variance` and
    `unit_deviance`. Add `log_density` for an AIC, and `sample` for `simulate`.

    Examples:
        >>> class Exponential(Family):
        ...     name, links, bounds = "exponential", ("log", "inverse"), (0, np.inf)
        ...     estimates_dispersion = False
        ...     def variance(self, mu): return mu**2
        ...     def unit_deviance(self, y, mu): return 2 * (y / mu - 1 - np.log(y / mu))
        >>> round(glm("mpg ~ wt", mtcars, Exponential()).deviance, 4)
        0.5667
    """

    canonical_link: str | None = None
    estimates_dispersion = True
    loss_is_deviance = True

    # The distribution, by its mean and dispersion

    def variance(self, mu: Array) -> Array:
        """V(μ) = b″(θ)."""
        raise NotImplementedError

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        """Twice the log-likelihood that a row loses when its mean is μ rather than y."""
        raise NotImplementedError

    def loss(self, y: Array, mu: Array) -> Array:
        """What the fit minimises: the unit deviance, up to a term in y alone."""
        return self.unit_deviance(y, mu)

    def natural(self, mu: Array) -> Array:
        """The natural parameter θ(μ)."""
        self._lacks("natural parameter")

    def cumulant(self, theta: Array) -> Array:
        """The cumulant function b(θ)."""
        self._lacks("cumulant function")

    def log_density(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        """log f(y) at mean μ and dispersion φ."""
        self._lacks("density")

    def cdf(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        """P(Y ≤ y)."""
        self._lacks("distribution function")

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: PerRow = 1.0) -> Array:
        """One random response for each mean."""
        self._lacks("sampler")

    def start(self, y: Array, weights: PerRow) -> Array:
        """Means close to the responses from which to take the first step."""
        if not self.attains_bounds:
            return y
        return np.clip(y, *(np.array(self.bounds) + [0.1, -0.1]))  # noqa: RUF005

    def _lacks(self, what: str) -> NoReturn:
        raise GLMError(
            f"The {self.name} family has no {what}: it fixes only a mean and a variance."
        )

    # The same by η, as `Distribution` asks

    def deviance(self, y: Array, eta: Array) -> Array:
        return self.unit_deviance(y, self.mean(eta))

    def deviance_at_mean(self, y: Array, mean: Array) -> Array:
        return self.unit_deviance(y, mean)

    def starting_eta(self, y: Array, trials: PerRow) -> Array:
        return self.link.link(self.start(y, trials))

    def eta_at_mean(self, mean: Array) -> Array:
        return self.link.link(mean)

    def mean(self, eta: Array) -> Array:
        return self.link.inverse(eta)

    def response_variance(self, eta: Array) -> Array:
        return self.variance(self.mean(eta))

    def distribution_function(self, y: Array, eta: Array, dispersion: PerRow) -> Array:
        return self.cdf(y, self.mean(eta), dispersion)

    def draw(self, rng: np.random.Generator, eta: Array, dispersion: PerRow) -> Array:
        return self.sample(rng, self.mean(eta), dispersion)

    @property
    def has_likelihood(self) -> bool:
        return type(self).log_density is not Family.log_density

    def log_likelihood(
        self, y: Array, eta: Array, weights: Array, dispersion: float, trials: Array | None
    ) -> Array:
        return weights * self.log_density(y, self.link.inverse(eta), dispersion)

    @cached_property
    def canonical(self) -> bool:  # type: ignore[override]
        """Whether η is θ, up to a constant factor: then Fisher scoring is Newton's method."""
        return self.link is LINKS.get(self.canonical_link or "")

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """Per unit of prior weight: the deviance, the score ∂ℓ/∂η and the weight μ′²/V(μ)."""
        mu, slope = self.link.mean_and_slope(eta)
        ratio = slope / (self.variance(mu) + TINY)
        return self.loss(y, mu), (y - mu) * ratio, slope * ratio

    def observed_weights(self, eta: Array, score: Array, expected: Array) -> Array:
        return expected - score * (self.link.bend(eta) - self.variance_bend(eta))

    def variance_bend(self, eta: Array) -> Array:
        """∂ log V/∂η. A complex step gives V′ to every digit (Squire and Trapp, 1998)."""
        mu, slope = self.link.mean_and_slope(eta)
        step = COMPLEX_STEP * (np.abs(mu) + TINY**0.5)
        variance = self.variance(mu + 1j * step)
        return variance.imag / step * slope / (variance.real + TINY)

    # What it takes to estimate the dispersion by its likelihood

    def normaliser(self, y: Array, weights: PerRow, dispersion: PerRow) -> PerRow:
        """Each row's −2ℓ less its scaled deviance, up to a term in y alone."""
        return self.likelihood_size(1, weights) * np.log(dispersion)

    def normaliser_slope(self, weights: PerRow, dispersion: PerRow) -> PerRow:
        """Its derivative in log φ."""
        return self.likelihood_size(1, weights)

    @cached_property
    def has_boundary(self) -> bool:  # type: ignore[override]
        """Whether a row can have a finite deviance at a finite end of that interval."""
        if self.attains_bounds or not math.isfinite(self.edges[1]):
            return self.attains_bounds and any(map(math.isfinite, self.eta_range))
        with np.errstate(all="ignore"):  # an inverse Gaussian mean can be infinite
            at_top = self.unit_deviance(np.ones(1), np.full(1, self.bounds[1]))
        return math.isfinite(at_top[0]) and any(map(math.isfinite, self.eta_range))


def with_reference(eta: Array) -> Array:
    """Put the reference class's zero above the other classes' linear predictors."""
    return np.vstack([np.zeros(eta.shape[-1]), eta])


def log_ratio_deviance(y: Array, mu: Array) -> Array:
    """y log(y/μ) − (y − μ), accurate when y is close to a huge μ, and when y is zero."""
    residual = y - mu
    return y * np.log1p(np.fmax(residual / mu, -1 + 2e-16)) - residual
