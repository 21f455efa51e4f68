"""An approximate inverse for the levels of poorly connected factors.

Conjugate gradients need about as many iterations as there are links in the longest chain between
two levels. But a level on a chain has few neighbours, so eliminating it adds few entries. Each
round here eliminates many such levels at once, as cyclic reduction does (Buzbee and others, 1970).
What is left is small enough to factor, or else so well connected that its diagonal serves.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.engine.information import Information

RIDGE = 1e-9  # of the diagonal, since the matrix is singular
DENSE_LEVELS = 1000  # a Cholesky factor of this size takes about 10 ms
# Eliminating a level links every two of its neighbours. Along a band most are linked already, so
# levels with many are tried first, and once that adds entries, only those on chains and trees.
MANY_NEIGHBOURS, FEW_NEIGHBOURS = 60, 4
MAX_GROWTH = 1.1  # of the entries, over those at the start
LEAST_SHARE = 0.01  # a round that would eliminate fewer of the levels is not worth its cost

Inverse = Callable[[Array], Array]


def approximate_inverse(matrix: Any, scale: Array) -> Inverse:
    """For a semidefinite matrix, dense or sparse, whose diagonal is at most `scale`."""
    ridge = np.where(scale > 0, RIDGE * scale, 1.0)
    if not sparse.issparse(matrix):
        return Information(matrix + np.diag(ridge)).solve
    matrix = sparse.csr_array(matrix + sparse.diags_array(ridge))
    return _by_rounds(matrix, MANY_NEIGHBOURS, MAX_GROWTH * matrix.nnz)


def _by_rounds(matrix: sparse.csr_array, most: int, entries: float) -> Inverse:
    if matrix.shape[0] <= DENSE_LEVELS:
        return Information(matrix.toarray()).solve
    chosen, diagonal = _unlinked(matrix, most), matrix.diagonal()[:, None]
    if chosen.mean() < LEAST_SHARE:
        return lambda r: r / diagonal
    gone, kept = np.flatnonzero(chosen), np.flatnonzero(~chosen)
    rows, pivots = matrix[kept], diagonal[gone]
    slopes = sparse.csr_array(rows[:, gone] / pivots.T)
    rest = rows[:, kept] - slopes @ rows[:, gone].T
    if rest.nnz > entries and most > FEW_NEIGHBOURS:
        return _by_rounds(matrix, FEW_NEIGHBOURS, entries)
    inner, transposed = _by_rounds(rest, most, entries), slopes.T
    order = np.argsort(np.append(gone, kept))

    def solve(r: Array) -> Array:
        own = r.take(gone, 0)
        others = inner(r.take(kept, 0) - slopes @ own)
        return np.vstack([own / pivots - transposed @ others, others]).take(order, 0)

    return solve


def _unlinked(matrix: sparse.csr_array, most: int) -> Array:
    """Levels with at most so many neighbours, of which no two are neighbours (Luby, 1986)."""
    neighbours = np.diff(matrix.indptr) - 1
    priority = neighbours + np.random.default_rng(0).random(len(neighbours))
    least = np.minimum.reduceat(priority[matrix.indices], matrix.indptr[:-1])
    return (priority == least) & (neighbours <= most)
