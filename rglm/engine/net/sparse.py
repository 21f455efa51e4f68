"""H = X′WX as a sparse matrix, where large factors have no one diagonal block to eliminate.

Its Cholesky factor would fill in, so steps come from conjugate gradients (Hestenes and Stiefel,
1952). Any of their iterates leads downhill, so they need not be exact.
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import TINY, Array
from rglm.design.block import Block
from rglm.design.layout import Layout
from rglm.engine.net.curvature import DAMPING, Curvature, Solver, factor

LEAST_SPARSE = 500  # coded coefficients that cannot be eliminated: fewer cost less dense
PRECISION = 1e-4  # the share of the residual that is left
MAX_ITERATIONS = 500


def is_sparse(layout: Layout, predictors: int) -> bool:
    """Whether this form suits some columns."""
    kept = len(layout.others) if predictors == 1 else layout.width
    coded = kept - len(layout.dense)
    return coded > len(layout.dense) and predictors * coded > LEAST_SPARSE


def sparse_cross(block: Block, weights: Array) -> Any:
    """A block's part of H, for weights of shape (n,) or (K, K, n)."""
    layout, pieces = block.layout, []
    for part, cells in block.cells.items():
        own = sparse.csr_array(part.coding)[cells]
        pieces.append(own * block.multipliers[part][:, None] if part.multiplier else own)
    coded = sparse.hstack(pieces, "csr")
    transposed = coded.T.tocsr()
    order = np.argsort(np.concatenate([layout.dense_columns, *(x.columns for x in block.cells)]))

    def cross(w: Array) -> Any:
        dense = block.dense * w
        border = sparse.csr_array(transposed @ dense.T)
        scaled = transposed.copy()
        scaled.data *= w[scaled.indices]
        corner = sparse.csr_array(dense @ block.dense.T)
        whole = sparse.block_array([[corner, border.T], [border, scaled @ coded]], format="csr")
        return whole[order][:, order]

    if weights.ndim == 1:
        return cross(weights)
    table = np.empty(weights.shape[:2], object)
    for a, b in combinations_with_replacement(range(len(weights)), 2):
        table[a, b] = table[b, a] = cross(weights[a, b])
    return sparse.block_array(table, format="csr")


class SparseGram(Curvature):
    """`is_dense` marks the coefficients of the dense columns, which may be badly conditioned."""

    def __init__(self, matrix: Any, is_dense: Array) -> None:
        self.matrix, self.is_dense, self.diagonal = matrix, is_dense, matrix.diagonal()

    def times(self, step: Array) -> Array:
        return self.matrix @ step

    def _solver(self, active: Array, ridge: Array) -> Solver:
        added = ridge + DAMPING * self.diagonal[active]
        pivots, dense = self.diagonal[active] + added + TINY, np.flatnonzero(self.is_dense[active])
        rows, spread = self.matrix[active], np.zeros(len(self.diagonal))
        corner = factor(rows[dense][:, active[dense]].toarray(), added[dense])

        def times(x: Array) -> Array:
            spread[active] = x
            return rows @ spread + added * x

        def roughly(b: Array) -> Array:
            x = b / pivots
            x[dense] = corner.solve(b[dense])
            return x

        return lambda b: _conjugate_gradients(times, roughly, b)


def _conjugate_gradients(times: Solver, roughly: Solver, b: Array) -> Array:
    x, residual, direction = np.zeros(len(b)), b.copy(), roughly(b)
    size = first = residual @ direction
    for _ in range(MAX_ITERATIONS):
        change = times(direction)
        if not (size > PRECISION**2 * first and direction @ change > 0):
            break
        length = size / (direction @ change)
        x += length * direction
        residual -= length * change
        rough = roughly(residual)
        size, before = residual @ rough, size
        direction = rough + size / before * direction
    return x
