"""What can be predicted for a row: M functions of its K linear predictors η.

Arrays have n rows along their last axis. η has the shape (n,) if K is 1, and otherwise (K, n).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rglm.arrays import TINY, Array, PerRow
from rglm.families.links import LINKS, Link

# The names of the built-in distributions' targets. The first kind has the shape of the mean.
MeanTarget = Literal["link", "response"]
TargetName = (
    MeanTarget
    | Literal[
        "probs",
        "class",
        "cum.prob",
        "exc.prob",
        "mean.class",
        "count",
        "zero",
        "prob",
        "precision",
        "variance",
    ]
)
STEP = 1e-5  # for a central difference: near the cube root of the rounding error


class Scale(NamedTuple):
    """Where an estimate is near normal, so that its interval is made there and mapped back.

    Attributes:
        link: From the quantity to this scale.
        limits: The interval on this scale within which the quantity is valid.
    """

    link: Link = LINKS["identity"]
    limits: tuple[float, float] = (-math.inf, math.inf)


LOG_SCALE = Scale(LINKS["log"])


class Target:
    """A quantity that a model predicts.

    Attributes:
        labels: A name for each of its M values; none if it has only one.
        scale: The scale of its intervals.
        picks_label: Whether its value is the number of a label, and so has no error.
    """

    labels: tuple[str, ...] = ()
    scale = Scale()
    picks_label = False

    def value(self, eta: Array) -> Array:
        """The quantity itself: of shape (n,), or (M, n) if it has labels."""
        values, _ = self.on_scale(eta)
        return self.scale.link.inverse(values if self.labels else values[0])

    def on_scale(self, eta: Array) -> tuple[Array, Array]:
        """The quantity on its scale, of shape (M, n), and its derivatives in η: (M, K, n)."""
        raise NotImplementedError

    def with_slopes(self, eta: Array) -> tuple[Array, Array]:
        """The quantity itself and its derivatives, in those same shapes."""
        values, slopes = self.on_scale(eta)
        values, stretch = self.scale.link.mean_and_slope(values)
        return values, slopes * stretch[:, None]

    def bends(self, eta: Array, change: Array) -> Array:
        """How fast those derivatives change as η moves along `change`, which has its shape."""
        size = np.abs(np.atleast_2d(change)).max(axis=0)
        step = STEP * self.reach(eta)
        move = step * (change / (size + TINY))
        ahead, behind = (self.with_slopes(eta + sign * move)[1] for sign in (1, -1))
        return (ahead - behind) * (size / (2 * step))

    def reach(self, eta: Array) -> PerRow:
        """Roughly how far η can move before they change much."""
        return 1.0


class Logarithm(Target):
    """The logarithm of another target, whose slopes are its relative changes."""

    def __init__(self, of: Target) -> None:
        self.of, self.labels = of, of.labels

    def on_scale(self, eta: Array) -> tuple[Array, Array]:
        values, slopes = self.of.with_slopes(eta)
        return np.log(np.abs(values)), slopes / values[:, None]

    def bends(self, eta: Array, change: Array) -> Array:
        values, slopes = self.of.with_slopes(eta)
        growth = (slopes * change).sum(axis=1) / values
        return (self.of.bends(eta, change) - slopes * growth[:, None]) / values[:, None]


@dataclass(frozen=True)
class Predictors(Target):
    """Some of the linear predictors, each through the inverse of a link.

    Attributes:
        which: Their numbers.
    """

    which: tuple[int, ...] = (0,)
    scale: Scale = Scale()  # noqa: RUF009 (it is a tuple)
    labels: tuple[str, ...] = ()

    def value(self, eta: Array) -> Array:
        if eta.ndim == 1 and not self.labels:
            return self.scale.link.inverse(eta)
        return super().value(eta)

    def on_scale(self, eta: Array) -> tuple[Array, Array]:
        eta, which = np.atleast_2d(eta), list(self.which)
        slopes = np.eye(len(eta))[which, :, None]
        return eta[which], np.broadcast_to(slopes, (len(which), *eta.shape))

    def reach(self, eta: Array) -> PerRow:
        return self.scale.link.reach(np.atleast_2d(eta)[self.which[0]])


@dataclass(frozen=True)
class Positive(Target):
    """A positive quantity, with intervals on the log scale.

    Attributes:
        logarithm: From η, that and its derivatives: (n,) and (K, n), or with labels one more axis.
    """

    logarithm: Callable[[Array], tuple[Array, Array]]
    labels: tuple[str, ...] = ()
    scale = LOG_SCALE

    def on_scale(self, eta: Array) -> tuple[Array, Array]:
        values, slopes = self.logarithm(eta)
        return (values, slopes) if self.labels else (values[None], slopes[None])


@dataclass(frozen=True)
class Probabilities(Target):
    """The probability of each of M classes, with intervals on the logit scale.

    Attributes:
        chances: From η, the probabilities (M, n).
        slopes: From η, their derivatives (M, K, n).
    """

    chances: Callable[[Array], Array]
    slopes: Callable[[Array], Array]
    labels: tuple[str, ...] = ()
    scale = Scale(LINKS["logit"])

    def value(self, eta: Array) -> Array:
        return self.chances(eta)

    def with_slopes(self, eta: Array) -> tuple[Array, Array]:
        return self.chances(eta), self.slopes(eta)

    def on_scale(self, eta: Array) -> tuple[Array, Array]:
        chances = np.maximum(self.chances(eta), np.finfo(float).tiny)
        rest = (1 - np.eye(len(chances))) @ chances  # 1 − p would lose a small remainder
        return np.log(chances / rest), self.slopes(eta) / (chances * rest)[:, None]


@dataclass(frozen=True)
class Likeliest(Target):
    """The most probable class."""

    among: Probabilities
    picks_label = True

    @property
    def labels(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.among.labels

    def value(self, eta: Array) -> Array:
        chances = self.among.value(eta)
        return np.where(np.isnan(chances).any(axis=0), np.nan, chances.argmax(axis=0))
