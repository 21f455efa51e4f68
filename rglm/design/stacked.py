"""Blocks of a model whose K linear predictors each have columns of their own.

The model matrix is then block diagonal, with K rows for each row of data. A block holds all the
columns side by side, and each product masks those of the other predictors.
"""

from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.ties import Ties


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

    def by_level(self, u: Array, codes: Array, count: int) -> Array:
        each = (Block.by_level(self, row, codes, count) for row in u)
        return np.sum([sums * x[:, None] for sums, x in zip(each, self.layout.masks)], axis=0)

    def shifted(self, eta: Array, shift: Array) -> Array:
        return np.vstack([eta[0] + shift, eta[1:]])

    def with_shift(self, offset: Array | None, shift: Array) -> Array:
        none = np.zeros((len(self.layout.masks), self.size))
        return self.shifted(none if offset is None else offset, shift)

    def along_shift(self, u: Array) -> Array:
        return u[0]

    def weights_along_shift(self, w: Array) -> Array:
        return w[0]


class TiedBlock(Block):
    """A block of an ordinal model (see `ties.py`), with tridiagonal weights of shape (2, K, n)."""

    @property
    def ties(self) -> Ties:
        assert self.layout.ties
        return self.layout.ties

    def times(self, beta: Array) -> Array:
        each = self.ties.spread(beta)
        by_row = super().times(each.reshape(np.prod(each.shape[:-1], dtype=int), self.ties.columns))
        return by_row.reshape(*each.shape[:-1], self.size)

    def transposed(self, u: Array) -> Array:
        """Of shape (p,). A vector u gives the sums of each coefficient's plain column."""
        sums = super().transposed(u)
        return sums[self.ties.sources] if u.ndim == 1 else self.ties.gathered(sums)

    def grouped_by_predictor(self, u: Array, first: Array) -> Array:
        return self.ties.gathered(np.stack([self.grouped(row, first) for row in u], axis=1))

    def by_level(self, u: Array, codes: Array, count: int) -> Array:
        each = [Block.by_level(self, row, codes, count).T for row in u]
        return self.ties.gathered(np.stack(each, axis=1)).T

    def along_shift(self, u: Array) -> Array:
        return u.sum(axis=0)

    def weights_along_shift(self, w: Array) -> Array:
        by_threshold = w[0].copy()
        by_threshold[:-1] += w[1, :-1]
        by_threshold[1:] += w[1, :-1]
        return by_threshold

    def matrix(self, rows: slice | Array = slice(None)) -> Array:
        return super().matrix(rows)[self.ties.sources]

    def outer(self, u: Array) -> Array:
        return np.array([u * u, u * np.roll(u, -1, axis=0)])

    def diagonal(self, w: Array) -> Array:
        return np.array([w, np.zeros(w.shape)])

    def cross(self, w: Array | None) -> list[Any]:
        """The sums for the slopes, for the others with the slopes, and among the others."""
        ties = self.ties
        w = self.diagonal(np.ones((ties.thresholds, self.size))) if w is None else w
        by_threshold = self.weights_along_shift(w)
        nominal = Block.times(self, np.eye(ties.nominal, ties.columns))
        across = [Block.transposed(self, by_threshold * column) for column in nominal]
        among = [(w * column) @ nominal.T for column in nominal]
        return [
            super().cross(by_threshold.sum(axis=0)),
            np.reshape(across, (ties.nominal, ties.thresholds, ties.columns)),
            np.moveaxis(np.reshape(among, (ties.nominal, 2, ties.thresholds, ties.nominal)), 0, 2),
        ]
