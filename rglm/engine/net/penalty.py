"""The elastic net's penalty (Zou and Hastie, 2005), and its conditions for a minimum."""

from typing import NamedTuple

import numpy as np

from rglm.arrays import Array


class Penalty(NamedTuple):
    """Σ lassoⱼ |βⱼ| + ½ Σ ridgeⱼ βⱼ², over the flat coefficients."""

    lasso: Array
    ridge: Array

    def times(self, strength: float) -> Penalty:
        return Penalty(strength * self.lasso, strength * self.ridge)

    def change(self, old: Array, new: Array) -> float:
        """Term by term, so that a tiny change is not lost in rounding."""
        squares = (new - old) * (new + old)
        return float(self.lasso @ (np.abs(new) - np.abs(old)) + self.ridge @ squares / 2)

    def excess(self, beta: Array, score: Array) -> Array:
        """The part of the score that the penalty cannot balance. At a minimum there is none.

        These are the conditions of Karush, Kuhn and Tucker. At zero, the kink in |β| balances any
        score up to the lasso's weight.
        """
        pull = score - self.ridge * beta
        at_zero = np.minimum(self.lasso, np.abs(pull))
        return pull - np.where(beta, np.copysign(self.lasso, beta), np.copysign(at_zero, pull))
