"""The penalties of all smooths, and their parameters θ.

Each penalty is diagonal. With d the weights of penalty j, coefficient i has the variance φΛᵢ²,
where 1/Λᵢ² = Σ dⱼᵢ/θⱼ². So θ = λ^−½ is a standard deviation, as in a mixed model, and a smooth that
is a straight line has the ordinary point θ = 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rglm.arrays import Array
from rglm.engine.mixed.covariances import GROWTH
from rglm.formula.expansion import Expansion

LEAST_THETA = 1e-40  # stands in for zero, and leaves room for its square


def penalty_weights(expansion: Expansion, select: bool) -> Array:
    """Each penalty's weight for every column, of shape (m, P).

    With `select`, what a smooth leaves free gets a penalty of its own (Marra and Wood, 2011).
    """
    rows = []
    for smooth in expansion.smooths:
        free = ~smooth.penalties.any(axis=0)
        for weights in [*smooth.penalties, *[free] * bool(select and free.any())]:
            rows.append(np.zeros(len(expansion.assign)))
            rows[-1][smooth.columns] = weights
    return np.reshape(rows, (len(rows), len(expansion.assign)))


@dataclass(frozen=True, eq=False)
class Penalties:
    """`weights` is d, of shape (m, p)."""

    weights: Array

    @cached_property
    def penalised(self) -> Array:
        """Which coefficients have a penalty."""
        return np.asarray(self.weights.any(axis=0))

    def scales(self, theta: Array) -> tuple[Array, Array]:
        """Λ, which is 1 where there is no penalty; and ∂ log Λ²/∂θ, of shape (m, p)."""
        theta = np.where(np.abs(theta) < LEAST_THETA, LEAST_THETA, theta)[:, None]
        parts = self.weights / (theta * theta)
        precision = parts.sum(axis=0) + ~self.penalised
        return precision**-0.5, parts / precision * (2 / theta)

    def halfway(self, information: Array) -> list[Array]:
        """For each θ, the values at which it shrinks each of its coefficients by half, rising."""
        informed = information > 0
        return [np.sort(np.sqrt(d / information)[informed & (d > 0)]) for d in self.weights]

    def units(self, information: Array) -> Array:
        """The θ below which a penalty leaves little of any coefficient."""
        return np.array([own[0] if own.size else 1.0 for own in self.halfway(information)])

    def reach(self, theta: Array, information: Array) -> Array:
        return GROWTH * (np.abs(theta) + self.units(information))
