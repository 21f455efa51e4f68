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
        shift: c, of shape (p,). The intercept absorbs it.
        whitening: T, of shape (p, p), upper triangular.
        intercepts: Their positions among the kept columns. Each absorbs the shifts up to the next.
    """

    aliased: frozenset[int] = frozenset()
    null: Array | None = None
    shift: Array | None = None
    whitening: Array | None = None
    intercepts: tuple[int, ...] = (0,)

    @property
    def of_blocks(self) -> Basis:
        """That of the columns which a block holds."""
        return self

    @property
    def moves_only_the_intercept(self) -> bool:
        """Whether each coefficient, but for that of column 0, is its own coordinate."""
        return self.whitening is None and (self.shift is None or self.intercepts == (0,))

    def kept(self, width: int) -> Array:
        """The positions of the columns that are not aliased."""
        everything = np.arange(width)
        return np.delete(everything, sorted(self.aliased)) if self.aliased else everything

    def coefficients(self, gamma: Array) -> Array:
        """β from γ: the coefficients of the kept columns, from the engine's coordinates."""
        beta = gamma if self.whitening is None else gamma @ self.whitening.T
        if self.shift is not None:
            beta = beta.copy()
            beta[..., self.intercepts] -= np.add.reduceat(beta * self.shift, self.intercepts, -1)
        return beta

    def coordinates(self, beta: Array) -> Array:
        """γ from β: the engine's coordinates, from the coefficients of the kept columns."""
        if self.shift is not None:
            beta = beta.copy()
            beta[..., self.intercepts] += np.add.reduceat(beta * self.shift, self.intercepts, -1)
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
            own = np.searchsorted(self.intercepts, np.arange(len(self.shift)), "right") - 1
            x = x - x[..., np.take(self.intercepts, own)] * self.shift
        return x if self.whitening is None else x @ self.whitening


PLAIN = Basis()
