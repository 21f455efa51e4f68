"""Distributions with several linear predictors, whose fit begins from their own guesses."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rglm.arrays import Array
from rglm.families.distribution import Distribution


class Shift(NamedTuple):
    """A start: each guessed predictor times a scale, plus a shift. Both have the shape (K,)."""

    scale: Array
    shift: Array

    @classmethod
    def by(cls, *shifts: float) -> Shift:
        return cls(np.ones(len(shifts)), np.array(shifts))


class Limit(NamedTuple):
    """What it means that a linear predictor runs to an infinity.

    Attributes:
        predictor: Its number.
        sign: That of the infinity.
        words: What then holds, which the levels concerned can follow.
        everywhere: The words if it holds in every row, unless "in every row" can follow those.
        simpler: What to fit in that case.
    """

    predictor: int
    sign: int
    words: str
    everywhere: str = ""
    simpler: str = ""

    @property
    def in_every_row(self) -> str:
        return self.everywhere or f"{self.words} in every row"


class Composite(Distribution):
    """No one mean and variance describe it, so R's start from the responses will not do.

    Each predictor is first regressed on a guess. What `moments` finds of that fit then sets the
    rest, such as a precision. `working` gives the observed information, unless `observed_weights`
    does.
    """

    canonical = True
    limits: tuple[Limit, ...] = ()  # none if every maximum is finite

    def for_data(self, parts: int, least: float, greatest: float, response: str) -> Self:
        """The same for a formula with so many parts, and responses with these extremes."""
        return self

    def is_unbounded(self, eta: Array) -> Array:
        """Whether each row's density is on its way to infinity, in a fit that did not converge."""
        return np.zeros(eta.shape[1], bool)

    def remedy_for_limits(self, causes: Sequence[str]) -> str:
        """Advice for a fit at a limit, given the words for those that it reached."""
        simpler = [x.simpler for x in self.limits if x.simpler and x.in_every_row in causes]
        if not simpler or len(causes) > len(simpler):
            simpler.append("Merge or drop the levels concerned, or simplify the model.")
        return " ".join(simpler)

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
