"""The coordinates in which a model is fitted, which need not be its coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from rglm.arrays import Array


@dataclass(frozen=True, eq=False)
class Basis:
    """The engine's columns are Z = (X − 1c′)T, where X is without its aliased columns.

    Its coordinates γ give the same linear predictors as the coefficients β: Zγ = Xβ. A healthy
    design needs no change. Below, P columns include m that are aliased, and p = P − m are kept.
    Arguments run over columns along their last axis.

    Attributes:
        aliased: The positions of the aliased columns.
        null: Of shape (m, P). For each aliased column, the combination of columns that is zero.
        shift: c, of shape (p,). The intercept, which is column 0, absorbs it.
        whitening: T, of shape (p, p), upper triangular.
    """

    aliased: frozenset[int] = frozenset()
    null: Array | None = None
    shift: Array | None = None
    whitening: Array | None = None

    def kept(self, width: int) -> Array:
        """The positions of the columns that are not aliased."""
        everything = np.arange(width)
        return np.delete(everything, sorted(self.aliased)) if self.aliased else everything

    def coefficients(self, gamma: Array) -> Array:
        """β from γ: the coefficients of the kept columns, from the engine's coordinates."""
        beta = gamma if self.whitening is None else gamma @ self.whitening.T
        if self.shift is not None:
            beta = beta.copy()
            beta[..., 0] -= beta @ self.shift
        return beta

    def coordinates(self, beta: Array) -> Array:
        """γ from β: the engine's coordinates, from the coefficients of the kept columns."""
        if self.shift is not None:
            beta = beta.copy()
            beta[..., 0] += beta @ self.shift
        if self.whitening is None:
            return beta
        return linalg.solve_triangular(self.whitening, beta.T).T

    def absorb(self, beta: Array) -> Array:
        """From P coefficients, those of the p kept columns that give the same predictions."""
        if self.null is not None:
            beta = beta - beta[..., sorted(self.aliased)] @ self.null
        return beta[..., self.kept(beta.shape[-1])]

    def columns(self, x: Array) -> Array:
        """Rows of Z from rows of all P columns, or from combinations of such rows."""
        x = x[..., self.kept(x.shape[-1])]
        if self.shift is not None:
            x = x - x[..., :1] * self.shift
        return x if self.whitening is None else x @ self.whitening


PLAIN = Basis()
