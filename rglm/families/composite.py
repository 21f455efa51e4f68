"""Distributions with several linear predictors, whose fit begins from their own guesses."""

from typing import NamedTuple, Self

import numpy as np

from rglm.arrays import Array
from rglm.families.distribution import Distribution


class Shift(NamedTuple):
    """A start: each guessed predictor times a scale, plus a shift. Both have the shape (K,)."""

    scale: Array
    shift: Array

    @classmethod
    def by(cls, *shifts: float) -> "Shift":
        return cls(np.ones(len(shifts)), np.array(shifts))


class Limit(NamedTuple):
    """What it means that a linear predictor runs to an infinity.

    Attributes:
        predictor: Its number.
        sign: That of the infinity.
        words: What then holds, which a level or "in every row" can follow.
    """

    predictor: int
    sign: int
    words: str


class Composite(Distribution):
    """No one mean and variance describe it, so R's start from the responses will not do.

    Each predictor is first regressed on a guess. What `moments` finds of that fit then sets the
    rest, such as a precision. `working` gives the observed information, unless `observed_weights`
    does.
    """

    canonical = True
    has_several_peaks = False
    limits: tuple[Limit, ...] = ()  # none if every maximum is finite
    remedy_for_limits = "Merge or drop the levels concerned, or simplify the model."

    def for_data(self, parts: int, least: float, greatest: float, response: str) -> Self:
        """The same for a formula with so many parts, and responses with these extremes."""
        return self

    def guess(self, y: Array) -> tuple[Array, Array]:
        """For each predictor and row a rough η, and its weight. Both have the shape (K, n)."""
        return np.zeros((self.outputs, len(y))), np.ones((self.outputs, len(y)))

    def moments(self, y: Array, eta: Array) -> Array:
        """Values in each row, of shape (m, n), given the fit to the guesses."""
        return np.zeros((0, len(y)))

    def starts(self, means: Array) -> list[Shift]:
        """Those to try, given the means of the `moments`."""
        raise NotImplementedError

    def log_likelihood(
        self, y: Array, eta: Array, weights: Array, dispersion: float, trials: Array | None
    ) -> Array:
        return -0.5 * weights * self.deviance(y, eta)
