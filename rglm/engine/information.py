"""The information matrix X′WX, factored."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from rglm.arrays import Array
from rglm.design.layout import Bordered

MAX_INFLATION = 1e8  # of any variance by collinearity; past it, X′WX has lost half its digits


class Information:
    """Cholesky's factor of a matrix, with the least ridge that lets it be taken."""

    def __init__(self, matrix: Array) -> None:
        self._matrix, self.diagonal = matrix, matrix.diagonal()
        self._factor(matrix, self.diagonal)

    def _factor(self, matrix: Array, scale: Array) -> None:
        self.root, failed = lapack.dpotrf(matrix)
        self.definite = not failed
        for ridge in 10.0 ** np.arange(-15, 3) if failed else ():
            self.root, failed = lapack.dpotrf(matrix + np.diag(ridge * np.abs(scale) + 1e-200))
            if not failed:
                break

    @property
    def matrix(self) -> Array:
        return self._matrix

    def scaled(self, factor: float) -> "Information":
        return Information(self.matrix * factor)

    def solve(self, b: Array) -> Array:
        """The inverse times a vector, or times each column of a matrix."""
        return lapack.dpotrs(self.root, b)[0] if b.size else b

    @cached_property
    def _inverse_root(self) -> Array:
        return lapack.dtrtri(self.root)[0] if self.root.size else self.root

    @cached_property
    def inverse(self) -> Array:
        return self._inverse_root @ self._inverse_root.T

    @cached_property
    def variances(self) -> Array:
        """The inverse's diagonal."""
        return np.einsum("ij,ij->i", self._inverse_root, self._inverse_root)

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.root.diagonal()).sum())

    @cached_property
    def well_conditioned(self) -> bool:
        return self.definite and (self.variances * self.diagonal).max(initial=0) < MAX_INFLATION


class BorderedInformation(Information):
    """A large factor's diagonal block is eliminated first, which leaves a small dense matrix."""

    def __init__(self, matrix: Bordered) -> None:
        self.bordered, others, columns = matrix, matrix.others, matrix.columns
        corner, border = matrix.rows[:, others], matrix.rows[:, columns]
        self.diagonal = np.empty(matrix.rows.shape[1])
        self.diagonal[others], self.diagonal[columns] = corner.diagonal(), matrix.diagonal
        self.pivots = np.maximum(matrix.diagonal, 1e-200)
        self.slopes = border / self.pivots
        self._factor(corner - self.slopes @ border.T, corner.diagonal())
        self.definite &= bool((matrix.diagonal > 0).all())

    @property
    def matrix(self) -> Array:
        return np.asarray(self.bordered)

    def solve(self, b: Array) -> Array:
        others, columns = self.bordered.others, self.bordered.columns
        x = np.empty(b.shape)
        x[others] = super().solve(b[others] - self.slopes @ b[columns])
        x[columns] = (b[columns].T / self.pivots).T - self.slopes.T @ x[others]
        return x

    @cached_property
    def _shared(self) -> Array:
        """The inverse is this times its transpose, plus the reciprocals of the pivots."""
        shared = np.empty((len(self.diagonal), len(self.root)))
        shared[self.bordered.others] = self._inverse_root
        shared[self.bordered.columns] = -self.slopes.T @ self._inverse_root
        return shared

    @cached_property
    def inverse(self) -> Array:
        inverse = self._shared @ self._shared.T
        np.fill_diagonal(inverse, self.variances)
        return inverse

    @cached_property
    def variances(self) -> Array:
        variances = np.einsum("ij,ij->i", self._shared, self._shared)
        variances[self.bordered.columns] += 1 / self.pivots
        return variances

    @property
    def log_determinant(self) -> float:
        return super().log_determinant + float(np.log(self.pivots).sum())


def factored(matrix: Array | Bordered) -> Information:
    """Factor what `Design.assemble` gives."""
    return BorderedInformation(matrix) if isinstance(matrix, Bordered) else Information(matrix)
