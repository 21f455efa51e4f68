"""The coordinates in which a model is fitted, which need not be its coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from rglm.arrays import Array


@dataclass(frozen=True, eq=False)
class Basis:
    """The engine's columns are (X − shift) · whitening, without the aliased columns of X.

    A healthy design needs none of these. Arrays here run over columns along their last axis.
    """

    aliased: frozenset[int] = frozenset()
    null: Array | None = None  # for each aliased column, the combination of columns that is zero
    shift: Array | None = None  # absorbed by the intercept, which is column 0
    whitening: Array | None = None  # upper triangular

    def kept(self, width: int) -> Array:
        """The positions of the columns that are not aliased."""
        return (
            np.delete(np.arange(width), sorted(self.aliased)) if self.aliased else np.arange(width)
        )

    def coefficients(self, working: Array) -> Array:
        """The coefficients of the kept columns, from the engine's coordinates."""
        beta = working if self.whitening is None else working @ self.whitening.T
        if self.shift is not None:
            beta = beta.copy()
            beta[..., 0] -= beta @ self.shift
        return beta

    def working(self, beta: Array) -> Array:
        """The engine's coordinates, from the coefficients of the kept columns."""
        if self.shift is not None:
            beta = beta.copy()
            beta[..., 0] += beta @ self.shift
        if self.whitening is None:
            return beta
        return linalg.solve_triangular(self.whitening, beta.T).T

    def absorb(self, beta: Array) -> Array:
        """Coefficients of the kept columns that predict as these of all columns do."""
        if self.null is not None:
            beta = beta - beta[..., sorted(self.aliased)] @ self.null
        return beta[..., self.kept(beta.shape[-1])]

    def columns(self, x: Array) -> Array:
        """Rows of the model matrix, or combinations of them, in the engine's coordinates."""
        x = x[..., self.kept(x.shape[-1])]
        if self.shift is not None:
            x = x - x[..., :1] * self.shift
        return x if self.whitening is None else x @ self.whitening


PLAIN = Basis()
