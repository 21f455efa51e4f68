"""What every family has: a link, a variance, a deviance, and its exponential-family form."""

import math
from functools import cached_property
from typing import Any, ClassVar, NoReturn

import numpy as np

from rglm.arrays import Array
from rglm.errors import GLMError, choice
from rglm.families.links import LINKS, Link

TINY = 1e-300  # keeps 0/0 at zero where a mean has underflowed


class Family:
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

    name: str
    links: ClassVar[tuple[str, ...]] = tuple(LINKS)  # the first is the default
    canonical_link: str | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)  # of the mean
    attains_bounds = False  # whether a response may lie on them, as a count of zero does
    estimates_dispersion = True
    discrete = False
    outputs = 1  # linear predictors per row
    loss_is_deviance = True  # whether the fit minimises the deviance that it reports

    def __init__(self, link: str | Link | None = None) -> None:
        if not isinstance(link, Link):
            link = LINKS[choice(f"The link of {self.name}", link or self.links[0], self.links)]
        self.link = link

    # The distribution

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

    def log_density(self, y: Array, mu: Array, dispersion: Any = 1.0) -> Array:
        """log f(y) at mean μ and dispersion φ."""
        self._lacks("density")

    def cdf(self, y: Array, mu: Array, dispersion: Any = 1.0) -> Array:
        """P(Y ≤ y)."""
        self._lacks("distribution function")

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: Any = 1.0) -> Array:
        """One random response for each mean."""
        self._lacks("sampler")

    def _lacks(self, what: str) -> NoReturn:
        raise GLMError(
            f"The {self.name} family has no {what}: it fixes only a mean and a variance."
        )

    # What prior weights mean. R reads them as frequencies in most likelihoods, and as
    # precisions (a dispersion of φ/w) when it draws from a continuous family.

    @property
    def has_likelihood(self) -> bool:
        """Whether there is a likelihood, and so an AIC."""
        return type(self).log_density is not Family.log_density

    def log_likelihood(
        self, y: Array, eta: Array, weights: Array, dispersion: float, trials: Array | None
    ) -> Array:
        """Each row's part of the log-likelihood."""
        return weights * self.log_density(y, self.link.inverse(eta), dispersion)

    def likelihood_size(self, rows: int, total_weight: float) -> float:
        """The divisor of the deviance that gives the dispersion used in the likelihood."""
        return total_weight

    def row_dispersion(self, dispersion: float, weights: Array) -> Any:
        """The dispersion that `cdf` and `sample` take for rows of these weights."""
        return dispersion / weights if self.estimates_dispersion else dispersion

    def previous(self, y: Array, dispersion: Any) -> Array:
        """The next value below y if y can have a mass of its own, or else y."""
        return y - self.discrete

    # The response

    def prepare(self, y: Array, weights: Array | None) -> tuple[Array, Array | None, Array | None]:
        """The response as the engine takes it, with prior weights and any numbers of trials."""
        if y.ndim > 1:
            raise GLMError(
                f"The {self.name} family takes one response column; "
                "cbind() is for binomial and multinomial responses."
            )
        return y, weights, None

    def outside(self, y: Array) -> Array:
        """Which responses the family cannot have given."""
        low, high = self.bounds
        return (y < low) | (y > high) if self.attains_bounds else (y <= low) | (y >= high)

    def describe_range(self) -> str:
        """The allowed responses, in words."""
        low, high = self.bounds
        if high < math.inf:
            return f"between {low:g} and {high:g}"
        return f"{low:g} or more" if self.attains_bounds else f"above {low:g}"

    def start(self, y: Array, weights: Any) -> Array:
        """Means close to the responses from which to take the first step."""
        if not self.attains_bounds:
            return y
        return np.clip(y, *(np.array(self.bounds) + [0.1, -0.1]))  # noqa: RUF005

    # Fitting

    @cached_property
    def canonical(self) -> bool:
        """Whether η is θ, up to a constant factor: then Fisher scoring is Newton's method."""
        return self.link is LINKS.get(self.canonical_link or "")

    @property
    def linear(self) -> bool:
        """Whether the fit is plain least squares."""
        return False

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """Per unit of prior weight: the deviance, the score ∂ℓ/∂η and the weight μ′²/V(μ)."""
        mu, slope = self.link.mean_and_slope(eta)
        ratio = slope / (self.variance(mu) + TINY)
        return self.loss(y, mu), (y - mu) * ratio, slope * ratio

    @property
    def mean_is_probability(self) -> bool:
        """Whether the mean lies between 0 and 1."""
        return self.bounds == (0, 1)

    def as_mean(self, y: Array) -> Array:
        """The responses in the form that their means have."""
        return y

    def observed_classes(self, y: Array) -> Array:
        """For each of the K + 1 classes and each row, whether the response shows that class.

        With one linear predictor, class 0 is "low η" and class 1 is "high η". A response on a
        bound that only an infinite η reaches shows one of them. Any other response shows both.
        """
        observed = np.ones((2, len(y)), bool)
        for bound, edge in zip(self.bounds, self.edges):
            if math.isinf(edge):
                opposite = 1 if edge < 0 else 0
                observed[opposite] &= y != bound
        return observed

    def saturating_eta(self, gap: float) -> float:
        """The size of η that brings the mean within `gap` of a finite bound."""
        low, high = self.bounds
        with np.errstate(all="ignore"):
            sizes = np.abs(self.link.link(np.array([low + gap, high - gap])))
        return float(sizes[np.isfinite(sizes)].max())

    @cached_property
    def edges(self) -> tuple[float, float]:
        """The values of η at which the mean reaches its lower and its upper bound."""
        with np.errstate(all="ignore"):
            low, high = self.link.link(np.array(self.bounds, float))
        return float(low), float(high)

    @cached_property
    def eta_range(self) -> tuple[float, float]:
        """The open interval of η that gives a valid mean."""
        low, high = sorted(self.edges) if self.bounds[0] > -math.inf else (-math.inf, math.inf)
        return max(low, self.link.floor), high

    @cached_property
    def has_boundary(self) -> bool:
        """Whether a row can have a finite deviance at a finite end of that interval."""
        if self.attains_bounds or not math.isfinite(self.edges[1]):
            return self.attains_bounds and any(map(math.isfinite, self.eta_range))
        with np.errstate(all="ignore"):  # an inverse Gaussian mean can be infinite
            at_top = self.unit_deviance(np.ones(1), np.full(1, self.bounds[1]))
        return math.isfinite(at_top[0]) and any(map(math.isfinite, self.eta_range))

    # Identity

    def arguments(self) -> dict[str, Any]:
        """The arguments that make this family again."""
        return {"link": self.link.name}

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.arguments().items())
        return f"{type(self).__name__}({arguments})"


def with_reference(eta: Array) -> Array:
    """Put the reference class's zero above the other classes' linear predictors."""
    return np.vstack([np.zeros(eta.shape[-1]), eta])


def log_ratio_deviance(y: Array, mu: Array) -> Array:
    """y log(y/μ) − (y − μ), accurate when y is close to a huge μ, and when y is zero."""
    residual = y - mu
    return y * np.log1p(np.fmax(residual / mu, -1 + 2e-16)) - residual
