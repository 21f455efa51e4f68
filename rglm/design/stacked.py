"""Blocks of a model whose K linear predictors each have columns of their own.

The model matrix is then block diagonal, with K rows for each row of data. A block holds all the
columns side by side, and each product masks those of the other predictors.
"""

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block


class StackedBlock(Block):
    """β is flat, of shape (p,), while η and the scores have the shape (K, n)."""

    def times(self, beta: Array) -> Array:
        """Of shape (K, n) for β of shape (p,), or (m, K, n) for (m, p)."""
        masked = beta[..., None, :] * self.layout.masks
        by_row = super().times(masked.reshape(np.prod(masked.shape[:-1], dtype=int), -1))
        return by_row.reshape(*masked.shape[:-1], self.size)

    def transposed(self, u: Array) -> Array:
        """Of shape (p,). A vector u serves for every predictor."""
        sums = super().transposed(u)
        return sums if u.ndim == 1 else (sums * self.layout.masks).sum(axis=0)

    def grouped_by_predictor(self, u: Array, first: Array) -> Array:
        return np.sum(
            [self.grouped(row, first) * x for row, x in zip(u, self.layout.masks)], axis=0
        )
