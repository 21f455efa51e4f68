"""The information matrix A = X′WX, held as its Cholesky factor."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from rglm.arrays import Array
from rglm.design.layout import Bordered, diagonal_of

MAX_INFLATION = 1e8  # of any variance by collinearity; past it, X′WX has lost half its digits
RIDGES = 10.0 ** np.arange(-15, 3)  # shares of the diagonal: from rounding error to dominance
SPARSE_SHARE = 0.06  # of a border that is not zero: up to here a sparse product beats BLAS
SPARSE_ROWS = 300  # unless the border has fewer rows than this
LEAST_PIVOT = 1e-200  # stands in for a zero, and leaves room to divide by it without overflow


class Information:
    """A symmetric p × p matrix A, factored as R′R.

    If A is not positive definite, R′R is A plus the least ridge that makes it so. A step that is
    solved from it is then shorter, but still leads uphill (Levenberg, 1944; Marquardt, 1963).

    Attributes:
        diagonal: A's diagonal, of shape (p,).
        root: R, upper triangular.
        definite: Whether A needed no ridge.
    """

    def __init__(self, matrix: Array) -> None:
        self._matrix, self.diagonal = matrix, matrix.diagonal()
        self._factor(matrix, self.diagonal)

    def _factor(self, matrix: Array, scale: Array) -> None:
        self.root, failed = lapack.dpotrf(matrix)
        self.definite = not failed
        if self.definite:
            return
        for ridge in RIDGES:
            self.root, failed = lapack.dpotrf(matrix + np.diag(ridge * np.abs(scale) + LEAST_PIVOT))
            if not failed:
                break

    @property
    def matrix(self) -> Array:
        """A in full."""
        return self._matrix

    @property
    def stored(self) -> Array | Bordered:
        """A as it is held, which serves for products: A @ b."""
        return self._matrix

    def scaled(self, factor: float) -> Information:
        """A times a number."""
        return Information(self.matrix * factor)

    def turned_uphill(self) -> Information:
        """With each negative eigenvalue made positive, for where a likelihood is not concave.

        The least ridge would leave one near zero, and so a huge step (Greenstadt, 1967).
        """
        if not np.isfinite(self.matrix).all():
            return self
        scale = np.sqrt(np.abs(self.diagonal) + LEAST_PIVOT)
        values, vectors = np.linalg.eigh(self.matrix / scale / scale[:, None])
        vectors *= scale[:, None]
        turned = Information(vectors * np.abs(values) @ vectors.T)
        turned.definite = False
        return turned

    def select(self, kept: Array) -> Information:
        """The rows and columns of A at some positions."""
        return Information(self.matrix[np.ix_(kept, kept)])

    def solve(self, b: Array) -> Array:
        """A⁻¹b, for b of shape (p,) or (p, m)."""
        return lapack.dpotrs(self.root, b)[0] if b.size else b

    @cached_property
    def _inverse_root(self) -> Array:
        return lapack.dtrtri(self.root)[0] if self.root.size else self.root

    @cached_property
    def inverse(self) -> Array:
        """A⁻¹ in full."""
        return self._inverse_root @ self._inverse_root.T

    @property
    def inverse_entries(self) -> Array | Bordered:
        """A⁻¹ wherever A itself can differ from zero: all that x′A⁻¹x needs for a row x."""
        return self.inverse

    @cached_property
    def variances(self) -> Array:
        """The diagonal of A⁻¹."""
        return np.einsum("ij,ij->i", self._inverse_root, self._inverse_root)

    @property
    def log_determinant(self) -> float:
        """log |A|."""
        return 2 * float(np.log(self.root.diagonal()).sum())

    @cached_property
    def well_conditioned(self) -> bool:
        """Whether every variance inflation factor Aⱼⱼ(A⁻¹)ⱼⱼ is moderate."""
        return self.definite and (self.variances * self.diagonal).max(initial=0) < MAX_INFLATION


class BorderedInformation(Information):
    """A = [[C, B], [B′, D]], where the block D of a factor's q indicator columns is diagonal.

    Block elimination leaves the Schur complement C − BD⁻¹B′, so the work grows with q, not q³.

    Attributes:
        bordered: A, and which of its columns are D's.
        pivots: D's diagonal, of shape (q,).
        slopes: BD⁻¹, of shape (p − q, q): each other column's weighted mean within each level.
            It is a sparse array if it is large and mostly zero.
        root: The Cholesky factor of the Schur complement, not of A.
    """

    def __init__(self, matrix: Bordered) -> None:
        self.bordered, self.diagonal = matrix, diagonal_of(matrix)
        self.pivots, self.slopes, complement = eliminate(matrix)
        self._factor(complement, self.diagonal[matrix.others])
        self.definite &= bool((matrix.diagonal > 0).all())

    @property
    def matrix(self) -> Array:
        return np.asarray(self.bordered)

    @property
    def stored(self) -> Bordered:
        return self.bordered

    def scaled(self, factor: float) -> Information:
        return BorderedInformation(self.bordered.scaled(factor))

    def select(self, kept: Array) -> Information:
        return BorderedInformation(self.bordered.select(kept))

    def solve(self, b: Array) -> Array:
        others, columns = self.bordered.others, self.bordered.columns
        x = np.empty(b.shape)
        x[others] = super().solve(b[others] - self.slopes @ b[columns])
        x[columns] = (b[columns].T / self.pivots).T - self.slopes.T @ x[others]
        return x

    @cached_property
    def low_rank(self) -> Array:
        """L, of shape (p, p − q), such that A⁻¹ is LL′ plus D⁻¹ in D's place."""
        factor = np.empty((len(self.diagonal), len(self.root)))
        factor[self.bordered.others] = self._inverse_root
        factor[self.bordered.columns] = -self.slopes.T @ self._inverse_root
        return factor

    @cached_property
    def inverse(self) -> Array:
        inverse = self.low_rank @ self.low_rank.T
        np.fill_diagonal(inverse, self.variances)
        return inverse

    @cached_property
    def inverse_entries(self) -> Bordered:
        others, columns = self.bordered.others, self.bordered.columns
        rows = self.low_rank[others] @ self.low_rank.T
        return Bordered(rows, others, columns, self.variances[columns])

    @cached_property
    def variances(self) -> Array:
        variances = np.einsum("ij,ij->i", self.low_rank, self.low_rank)
        variances[self.bordered.columns] += 1 / self.pivots
        return variances

    @property
    def log_determinant(self) -> float:
        return super().log_determinant + float(np.log(self.pivots).sum())


def eliminate(matrix: Bordered) -> tuple[Array, Any, Array]:
    """The pivots, slopes and Schur complement that `BorderedInformation` describes."""
    corner, border = (matrix.rows.take(x, axis=1) for x in (matrix.others, matrix.columns))
    pivots = np.maximum(matrix.diagonal, LEAST_PIVOT)
    # In a:t + c:t, each cell of one term meets only the other's cells of the same t.
    if len(border) >= SPARSE_ROWS and np.count_nonzero(border) < SPARSE_SHARE * border.size:
        held = sparse.csr_array(border)
        slopes = held @ sparse.diags_array(1 / pivots)
        return pivots, slopes, corner - (slopes @ held.T).toarray()
    half = border / np.sqrt(pivots)
    corner -= half @ half.T  # a symmetric product takes half the arithmetic
    border /= pivots
    return pivots, border, corner


def factored(matrix: Array | Bordered) -> Information:
    """Factor what `Design.assemble` gives."""
    return BorderedInformation(matrix) if isinstance(matrix, Bordered) else Information(matrix)
