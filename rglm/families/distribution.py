"""What the engine and the verbs may ask of a model's distribution."""

import math
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np

from rglm.arrays import Array, PerRow
from rglm.errors import GLMError, choice
from rglm.families.links import LINKS, Link
from rglm.families.targets import Predictors, Scale, Target


class FormulaPart(NamedTuple):
    """A linear predictor that has terms of its own, after a bar in the formula.

    Attributes:
        name: Such as "mean", "zero" or "precision".
        prefix: What the names of its terms and coefficients start with.
        default: Its terms if the formula leaves it out. A dot stands for those of the first part.
        alone: The name of its intercept, if the formula leaves it out.
        is_auxiliary: Whether it is one number that no formula gives terms to, and `coef` omits.
        by_threshold: Whether its coefficients are copied for each threshold of an ordered response.

    R has no equivalent; see its package Formula.

    Examples:
        >>> FormulaPart("zero", "zero_", ".").default
        '.'
    """

    name: str
    prefix: str = ""
    default: str = "1"
    alone: str = ""
    is_auxiliary: bool = False
    by_threshold: bool = False


class Distribution:
    """The distribution of a response, given K linear predictors η. R has no single equivalent.

    Arrays have n rows along their last axis. If K is 1, η and the score have the shape (n,), as do
    the weights. Otherwise η and the score are (K, n), and the weights (K, K, n).

    One of your own needs a `name`, `working` and `starting_eta`. List its `parts` if it has several
    predictors. Add `log_likelihood` for an AIC, `response_variance` for Pearson residuals, and
    `distribution_function` and `draw` for quantile residuals and `simulate`. If one predictor and a
    variance function say it all, write a `Family` instead.

    Examples:
        >>> class LocationScale(Distribution):
        ...     name, links = "location-scale", ("identity",)
        ...     parts = (FormulaPart("mean"), FormulaPart("log sd", "sd_"))
        ...     def starting_eta(self, y, trials): return np.array([y, 0 * y + np.log(y.std())])
        ...     def working(self, y, eta):
        ...         sd, zero = np.exp(eta[1]), 0 * y
        ...         z = (y - eta[0]) / sd
        ...         weights = np.array([[sd**-2, zero], [zero, zero + 2]])
        ...         return z**2 + 2 * eta[1], np.array([z / sd, z**2 - 1]), weights
        >>> list(glm("mpg ~ wt | am", mtcars, LocationScale()).coef().index)
        ['(Intercept)', 'wt', 'sd_(Intercept)', 'sd_am']
    """

    name: str
    links: ClassVar[tuple[str, ...]] = tuple(LINKS)  # of the mean; the first is the default
    parts: tuple[FormulaPart, ...] = (FormulaPart("mean"),)
    style = "glm"  # the class of R's fits whose conventions its own follow
    bounds: tuple[float, float] = (-math.inf, math.inf)  # of the mean
    attains_bounds = False  # whether a response may lie on them, as a count of zero does
    discrete = False
    is_count = False  # whether it gives probabilities to 0, 1, 2, ...
    variance_is_mean = False  # up to the dispersion
    estimates_dispersion = False
    estimates_theta = False  # a shape parameter that is fitted in turns with the coefficients
    loss_is_deviance = False  # whether the fit minimises a deviance, which is never negative
    has_boundary = False  # whether the maximum can lie at a finite end of η's range
    canonical = False  # whether Fisher scoring is Newton's method
    linear = False  # whether the fit is plain least squares
    unit_weights = False  # whether the working weight is 1 at every η, as it then is too
    has_several_peaks = False  # whether its likelihood often has
    inflates_zeros = False  # whether its second predictor gives the chance of a certain zero
    has_classes = False  # whether the response is one of several classes, each with its own mean
    is_ordered = False  # whether those have an order
    classes: list[str] = []  # noqa: RUF012 (never changed) those, once the data has been seen
    fitter_arguments: tuple[str, ...] = ()  # its own that a fitter takes, and so `update` too
    remedies: ClassVar[Mapping[str, str]] = {}  # what `check` advises, by the name of the fault

    def __init__(self, link: str | Link | None = None) -> None:
        if not isinstance(link, Link):
            link = LINKS[choice(f"The link of {self.name}", link or self.links[0], self.links)]
        self.link = link

    # Fitting

    @property
    def outputs(self) -> int:
        """K. If that is more than there are parts, the predictors all have the same terms."""
        return len(self.parts)

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """Per unit of prior weight: the loss −2ℓ, the score ∂ℓ/∂η and the weights −E ∂²ℓ/∂η²."""
        raise NotImplementedError

    def informs(self, y: Array) -> Array | None:
        """Of shape (K, n): whether each row says anything of each predictor. None if all do."""
        return None

    def observed_weights(self, eta: Array, score: Array, expected: Array) -> Array:
        """−∂²ℓ/∂η². By default, `working`'s weights serve."""
        return expected

    def deviance(self, y: Array, eta: Array) -> Array:
        """Each row's part of the deviance that is reported, per unit of prior weight."""
        return self.working(y, eta)[0]

    def deviance_at_mean(self, y: Array, mean: Array) -> Array:
        """The same if every row has this mean."""
        return self.deviance(y, self.eta_at_mean(mean))

    def starting_eta(self, y: Array, trials: PerRow) -> Array:
        """Linear predictors close to the responses, from which to take the first step."""
        raise NotImplementedError

    def eta_at_mean(self, mean: Array) -> Array:
        """Linear predictors that give this mean. Those after the first are zero."""
        eta = self.link.link(mean)
        return eta if self.outputs == 1 else np.array([eta, *[0 * eta] * (self.outputs - 1)])

    @property
    def mean_is_probability(self) -> bool:
        """Whether the mean lies between 0 and 1."""
        return self.bounds == (0, 1)

    @property
    def offset_is_exposure(self) -> bool:
        """Whether an offset is the logarithm of something that the mean is in proportion to."""
        return self.link is LINKS["log"] and not self.weights_are_counts

    @property
    def ratio_of_means(self) -> str:
        """What readers call one."""
        if self.weights_are_counts:
            return "Risk ratio"
        return "Rate ratio" if self.is_count or self.variance_is_mean else "Ratio of means"

    def ratio_of_part(self, number: int) -> str:
        """In words, what a part's exponentiated coefficients are; nothing if they are no ratios."""
        return "" if number else "ratios"

    @property
    def groups(self) -> list[str]:
        """The classes that each have a predictor of their own, on the same columns."""
        return self.classes[1:]

    @property
    def latent(self) -> tuple[Array, tuple[str, ...]]:
        """For classes, emmeans's latent scale: combinations of the predictors, and their labels."""
        count = len(self.classes)  # each class's log odds against the geometric mean of all
        return (np.eye(count) - 1 / count)[:, 1:], tuple(self.classes)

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
        is_built_in = self.link is LINKS.get(self.link.name)  # any other might be changed
        return (_known_edges if is_built_in else _edges)(self.link, *self.bounds)

    @cached_property
    def eta_range(self) -> tuple[float, float]:
        """The open interval of η that gives a valid mean."""
        low, high = sorted(self.edges) if self.bounds[0] > -math.inf else (-math.inf, math.inf)
        return max(low, self.link.floor), high

    # What a fit predicts

    @cached_property
    def targets(self) -> Mapping[str, Target]:
        """What `predict` offers, by name. The first is the default, and "response" the mean."""
        return {
            "link": Predictors(),
            "response": Predictors(scale=Scale(self.link, self.eta_range)),
        }

    def mean(self, eta: Array) -> Array:
        """The mean of each response, in the form of `as_mean`."""
        return self.targets["response"].value(eta)

    def response_variance(self, eta: Array) -> Array:
        """What divides a squared residual in Pearson's χ²."""
        self._lacks("variance")

    def distribution_function(self, y: Array, eta: Array, dispersion: PerRow) -> Array:
        """P(Y ≤ y)."""
        self._lacks("distribution function")

    def draw(self, rng: np.random.Generator, eta: Array, dispersion: PerRow) -> Array:
        """One random response for each row."""
        self._lacks("sampler")

    def extra_variance(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array] | None:
        """Each row's score for overdispersion and its variance; None if there is no such test."""
        return None

    def _lacks(self, what: str) -> NoReturn:
        raise GLMError(f"The {self.name} family has no {what}.")

    # What prior weights mean. R reads them as frequencies in most likelihoods, and as
    # precisions (a dispersion of φ/w) when it draws from a continuous family.

    @property
    def weights_are_counts(self) -> bool:
        """Whether a prior weight is a number of trials, each with a class as its outcome."""
        return self.mean_is_probability and self.attains_bounds

    @property
    def has_likelihood(self) -> bool:
        """Whether there is a likelihood, and so an AIC."""
        return type(self).log_likelihood is not Distribution.log_likelihood

    def log_likelihood(
        self, y: Array, eta: Array, weights: Array, dispersion: float, trials: Array | None
    ) -> Array:
        """Each row's part of the log-likelihood."""
        self._lacks("likelihood")

    def scaled_deviance(self, deviance: Array, rows: int, dispersion: float) -> Array:
        """−2ℓ of models with these deviances, up to a constant, as R's `drop1` takes it."""
        return deviance / dispersion

    def likelihood_size(self, rows: int, total_weight: Any) -> Any:
        """The divisor of the deviance that gives the dispersion used in the likelihood."""
        return total_weight

    def row_dispersion(self, dispersion: float, weights: Array) -> PerRow:
        """The dispersion that `cdf` and `sample` take for rows of these weights."""
        return dispersion / weights if self.estimates_dispersion else dispersion

    def previous(self, y: Array, dispersion: PerRow) -> Array:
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

    def for_classes(self, classes: list[str]) -> Self:
        """The same distribution for a response that has these classes."""
        raise NotImplementedError

    def counts(self, y: Array, trials: Array | None) -> Array | None:
        """What the likelihood takes to be whole numbers, if anything."""
        return None

    # Identity

    def arguments(self) -> dict[str, Any]:
        """The arguments that make this family again."""
        return {"link": self.link.name}

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.arguments().items())
        return f"{type(self).__name__}({arguments})"


def _edges(link: Link, *bounds: float) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        low, high = link.link(np.array(bounds, float))
    return float(low), float(high)


_known_edges = lru_cache(maxsize=128)(_edges)
