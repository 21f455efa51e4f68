"""Cumulative link models for K + 1 ordered classes (McCullagh, 1980).

Predictor k is ηₖ = x′β − ζₖ, and the chance of a class above threshold k is S(ηₖ). A row's class
lies between two thresholds, so its weights are tridiagonal. They are held as an array of shape
(2, K, n): the diagonal, and the entry that joins each predictor to the next.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from rglm.arrays import Array, PerRow
from rglm.errors import choice
from rglm.families.composite import Composite, Limit, Shift
from rglm.families.distribution import FormulaPart
from rglm.families.links import LINKS, Link
from rglm.families.multinomial import shares
from rglm.families.targets import Likeliest, Predictors, Probabilities, Scale, Target

# R names the link of the chance below a threshold. That of the chance above is its mirror image.
METHODS = {"logistic": "logit", "probit": "probit", "cauchit": "cauchit"}
METHODS |= {"cloglog": "loglog", "loglog": "cloglog"}
OrdinalMethod = Literal["logistic", "probit", "cauchit", "cloglog", "loglog"]


class Ordinal(Composite):
    """Ordered classes. R: `MASS::polr`, `ordinal::clm`."""

    name, style = "ordinal", "polr"
    links = tuple(METHODS.values())
    parts = (FormulaPart("location"), FormulaPart("nominal", by_threshold=True))
    fitter_arguments = ("method",)
    bounds = (0.0, 1.0)
    attains_bounds = discrete = has_classes = is_ordered = loss_is_deviance = True
    eta_range = (-np.inf, np.inf)

    def __init__(self, method: str = "logistic", classes: list[str] | None = None) -> None:
        """`classes` is set by the fit, from the response."""
        self.method, self.classes = choice("method", method, METHODS), list(classes or [])
        super().__init__(METHODS[method])

    def for_classes(self, classes: list[str]) -> Self:
        return type(self)(self.method, classes)

    @property
    def outputs(self) -> int:
        return len(self.classes) - 1

    @property
    def groups(self) -> list[str]:
        return []

    @property
    def limits(self) -> tuple[Limit, ...]:  # type: ignore[override]
        lowest, highest = self.classes[0], self.classes[-1]
        return (
            Limit(0, -1, f"every response is {lowest!r}"),
            Limit(self.outputs - 1, 1, f"every response is {highest!r}"),
        )

    def outside(self, y: Array) -> Array:
        return np.zeros(y.shape[-1], bool)

    def arguments(self) -> dict[str, Any]:
        return {"method": self.method} | ({"classes": self.classes} if self.classes else {})

    def ratio_of_part(self, number: int) -> str:
        return "" if number else "odds ratios of a higher class"

    # Fitting

    def moments(self, y: Array, eta: Array) -> Array:
        return y > np.arange(self.outputs)[:, None]

    def starts(self, means: Array) -> list[Shift]:
        return [Shift(np.zeros(self.outputs), self.link.link(means))]

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """P = S(a) − S(b) is written as S(a)(1 − S(b))(1 − eᵈ), which is accurate in both tails."""
        classes, count = y.astype(np.intp), len(y)
        exists = np.array([classes > 0, classes < self.outputs])  # the threshold below, and above
        nearest = np.array([classes - 1, classes]).clip(0, self.outputs - 1)
        places = nearest * count + np.arange(count)
        own = eta.take(places)
        log_above, log_below, rise, fall = self.link.tails(own)
        d = log_above[1] - log_above[0] + log_below[0] - log_below[1]
        d[~(exists[0] & exists[1])] = -np.inf
        left = -np.expm1(d)
        log_chance = exists[0] * log_above[0] + exists[1] * log_below[1] + np.log(left)

        u = (rise + fall) * ((1 - left) / left)
        u[0], u[1] = exists[0] * (u[0] + rise[0]), exists[1] * -(u[1] + fall[1])
        curvature = u * (u - self.link.bend(own))
        score, weights = np.zeros(eta.size), np.zeros((2, eta.size))
        for side in (0, 1):  # at an end both sides have one place, and one of them is zero
            score[places[side]] += u[side]
            weights[0, places[side]] += curvature[side]
        weights[1, places[0]] = u[0] * u[1]
        return -2 * log_chance, score.reshape(eta.shape), weights.reshape(2, *eta.shape)

    def as_mean(self, y: Array) -> Array:
        return shares(y, self.outputs + 1)

    def deviance_at_mean(self, y: Array, mean: Array) -> Array:
        return -2 * np.log(mean.ravel())[y]

    # What a fit predicts

    @cached_property
    def targets(self) -> Mapping[str, Target]:
        probabilities = Probabilities(self._chances, self._slopes, tuple(self.classes))
        each, labels = tuple(range(self.outputs)), thresholds(self.classes)
        return {
            "class": Likeliest(probabilities),
            "probs": probabilities,
            "response": probabilities,
            "link": Predictors(each, labels=labels),
            "cum.prob": _Below(LINKS[self.method.replace("logistic", "logit")], labels),
            "exc.prob": Predictors(each, Scale(self.link), labels),
            "mean.class": _MeanClass(self.link),
        }

    @property
    def latent(self) -> tuple[Array, tuple[str, ...]]:
        """x′β, less the mean of the thresholds."""
        return np.full((1, self.outputs), 1 / self.outputs), ()

    def _chances(self, eta: Array) -> Array:
        """NaN in a row where the thresholds cross, as nominal terms can make them."""
        log_above, log_below, *_ = self.link.tails(eta)
        ends = np.zeros((1, eta.shape[1]))
        log_chances = np.vstack([ends, log_above]) + np.vstack([log_below, ends])
        log_chances[1:-1] += np.log(-np.expm1(np.diff(log_above - log_below, axis=0)))
        return np.exp(log_chances) + 0 * log_chances.max(axis=0)

    def _slopes(self, eta: Array) -> Array:
        slopes, k = np.zeros((self.outputs + 1, *eta.shape)), np.arange(self.outputs)
        slopes[k + 1, k] = self.link.derivative(eta)
        slopes[k, k] = -slopes[k + 1, k]
        return slopes

    def response_variance(self, eta: Array) -> Array:
        return self.mean(eta)

    def distribution_function(self, y: Array, eta: Array, dispersion: PerRow) -> Array:
        ends = np.zeros((1, eta.shape[1]))
        below = np.vstack([ends, np.exp(self.link.tails(eta)[1]), ends + 1])
        return below[np.maximum(y.astype(np.intp) + 1, 0), np.arange(len(y))]

    def draw(self, rng: np.random.Generator, eta: Array, dispersion: PerRow) -> Array:
        return (self.link.inverse(eta) > rng.random(eta.shape[1])).sum(axis=0)


def thresholds(classes: list[str] | tuple[str, ...]) -> tuple[str, ...]:
    """R's name for each, such as Low|Medium."""
    return tuple(f"{low}|{high}" for low, high in pairwise(classes))


@dataclass(frozen=True)
class _Below(Target):
    """The chance of a class below each threshold, under R's own link."""

    link: Link
    labels: tuple[str, ...] = ()

    @property
    def scale(self) -> Scale:  # type: ignore[override]
        return Scale(self.link)

    def on_scale(self, eta: Array) -> tuple[Array, Array]:
        values, slopes = Predictors(tuple(range(len(eta)))).on_scale(eta)
        return -values, -slopes


@dataclass(frozen=True)
class _MeanClass(Target):
    """The mean of the class's number, from 1."""

    link: Link

    def on_scale(self, eta: Array) -> tuple[Array, Array]:
        above, slopes = self.link.mean_and_slope(eta)
        return 1 + above.sum(axis=0, keepdims=True), slopes[None]
