"""The categorical distribution. Classes run along the first axis, rows along the last."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from rglm.arrays import Array, PerRow
from rglm.families.family import Family, with_reference
from rglm.families.links import ODDS_RATIO, Link
from rglm.families.targets import Likeliest, Predictors, Probabilities, Target


class Softmax(Link):
    name = "softmax"
    exponential_tails = True
    ratio = ODDS_RATIO

    def link(self, mu: PerRow) -> Array:
        mu = np.asarray(mu)
        eta = np.log(mu[1:] / mu[0])
        return eta[0] if len(eta) == 1 else eta

    def inverse(self, eta: Array) -> Array:
        return self.probabilities(eta)[0]

    def probabilities(self, eta: Array) -> tuple[Array, Array]:
        """Each class's probability and its logarithm, without overflow."""
        shifted = with_reference(eta)
        shifted -= shifted.max(axis=0)
        mu = np.exp(shifted)
        total = mu.sum(axis=0)
        return mu / total, shifted - np.log(total)


class Multinomial(Family):
    """Several classes: θₖ = log(μₖ/μ₁), b(θ) = log(1 + Σ e^θₖ). R: `nnet::multinom`.

    The response is a factor, text, or `cbind` of counts. The first level is the reference.

    Examples:
        >>> fit = glm("Sat ~ Infl + Cont", housing, Multinomial(), weights="Freq")
        >>> round(fit.deviance, 3)
        3532.311
    """

    name = "multinomial"
    link: Softmax
    style = "multinom"
    canonical = has_classes = True
    bounds = (0.0, 1.0)
    attains_bounds = True
    estimates_dispersion = False
    discrete = True
    edges = eta_range = (-np.inf, np.inf)

    def __init__(self, classes: list[str] | None = None) -> None:
        """`classes` is set by the fit, from the response."""
        super().__init__(Softmax())
        self.classes = classes or []

    def for_classes(self, classes: list[str]) -> Self:
        return type(self)(classes)

    @property
    def outputs(self) -> int:
        return len(self.classes) - 1

    @cached_property
    def targets(self) -> Mapping[str, Target]:
        classes = tuple(self.classes)
        probabilities = Probabilities(self.link.inverse, self._slopes, classes)
        return {
            "class": Likeliest(probabilities),
            "probs": probabilities,
            "response": probabilities,
            "link": Predictors(tuple(range(self.outputs)), labels=classes[1:]),
        }

    def _slopes(self, eta: Array) -> Array:
        """∂μₘ/∂ηₖ = μₘ(δₘₖ − μₖ), for every class m and each class k after the reference."""
        mu = self.mean(eta)
        slopes, k = mu[:, None] * -mu[1:], np.arange(self.outputs)
        rest = (1 - np.eye(len(mu))) @ mu
        slopes[k + 1, k] = (mu * rest)[1:]
        return slopes

    def response_variance(self, eta: Array) -> Array:
        return self.mean(eta)

    def variance(self, mu: Array) -> Array:
        """diag(μ) − μμ′ for the classes other than the reference."""
        others = mu[1:]
        variance = others[:, None] * -others
        diagonal = np.arange(len(others))
        variance[diagonal, diagonal] += others
        return variance

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        """As in nnet, measured from certainty about each trial rather than from y's shares."""
        return -2 * self.log_density(y, mu)

    def natural(self, mu: Array) -> Array:
        return self.link.link(mu)

    def cumulant(self, theta: Array) -> Array:
        return special.logsumexp(with_reference(theta), axis=0)

    def log_density(self, y: Array, mu: Array, dispersion: PerRow = 1.0) -> Array:
        return special.xlogy(shares(y, len(mu)), mu).sum(axis=0)

    def sample(self, rng: np.random.Generator, mu: Array, dispersion: PerRow = 1.0) -> Array:
        """The number of one class for each row."""
        return (mu.cumsum(axis=0)[:-1] < rng.random(mu.shape[1])).sum(axis=0)

    def log_likelihood(
        self, y: Array, eta: Array, weights: Array, dispersion: float, trials: Array | None
    ) -> Array:
        return -0.5 * weights * self.working(y, eta)[0]

    def prepare(self, y: Array, weights: Array | None) -> tuple[Array, Array | None, Array | None]:
        if y.ndim == 1:
            return y, weights, None
        trials = y.sum(axis=0)
        weights = trials if weights is None else weights * trials
        return y / np.where(trials > 0, trials, 1), weights, trials

    def outside(self, y: Array) -> Array:
        return np.zeros(y.shape[-1], bool)

    def start(self, y: Array, weights: PerRow) -> Array:
        return (weights * shares(y, self.outputs + 1) + 0.5) / (weights + 0.5 * self.outputs + 0.5)

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        mu, log_mu = self.link.probabilities(eta)
        y = shares(y, len(mu))
        deviance, score = -2 * (y * log_mu).sum(axis=0), y[1:] - mu[1:]
        if self.outputs == 1:  # two classes have one linear predictor, like any other family
            return deviance, score[0], mu[0] * mu[1]
        return deviance, score, self.variance(mu)

    def as_mean(self, y: Array) -> Array:
        return shares(y, self.outputs + 1)

    def observed_classes(self, y: Array) -> Array:
        return self.as_mean(y) > 0

    def saturating_eta(self, gap: float) -> float:
        """A class that trails another by this much in η has a probability below `gap`."""
        return math.ceil(-math.log(gap))

    def arguments(self) -> dict[str, Any]:
        return {"classes": self.classes} if self.classes else {}


def shares(y: Array, classes: int) -> Array:
    """Each class's share of each row, from class numbers or from shares."""
    return y if y.ndim == 2 else (y == np.arange(classes)[:, None]).astype(float)
