"""The design of an ordinal model, whose K linear predictors share most of their coefficients.

It has q plain columns. The first m, which are the intercept and any nominal terms, have a
coefficient for each threshold, and that enters with a minus. The others have one slope for all. The
flat β has the slopes, and then K coefficients for each of those m columns.

Blocks and coordinates work on the plain columns, so no column is held K times.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.basis import Basis
from rglm.formula.expansion import Expansion


@dataclass(frozen=True)
class Ties:
    """The map between the flat β, and the (K, q) coefficients of the plain columns."""

    thresholds: int
    nominal: int
    columns: int

    @classmethod
    def of(cls, expansion: Expansion) -> Ties:
        count = expansion.predictors
        return cls(
            count, int(np.count_nonzero(expansion.owners)) // count, len(expansion.untied.assign)
        )

    def without(self, dropped: frozenset[int]) -> Ties:
        """The same, less some of the plain columns."""
        nominal = self.nominal - sum(j < self.nominal for j in dropped)
        return Ties(self.thresholds, nominal, self.columns - len(dropped))

    @property
    def slopes(self) -> int:
        return self.columns - self.nominal

    @property
    def width(self) -> int:
        return self.slopes + self.thresholds * self.nominal

    @cached_property
    def positions(self) -> Array:
        """Of shape (K, q): where in β each predictor's coefficient of each column is."""
        own = np.arange(self.slopes, self.width).reshape(self.nominal, self.thresholds).T
        return np.hstack([own, np.tile(np.arange(self.slopes), (self.thresholds, 1))])

    @cached_property
    def signs(self) -> Array:
        return np.where(np.arange(self.columns) < self.nominal, -1.0, 1.0)

    @cached_property
    def sources(self) -> Array:
        """For each coefficient, its plain column."""
        nominal = np.repeat(np.arange(self.nominal), self.thresholds)
        return np.append(np.arange(self.nominal, self.columns), nominal)

    def spread(self, beta: Array) -> Array:
        """From (..., p) to (..., K, q)."""
        return beta[..., self.positions] * self.signs

    def packed(self, each: Array) -> Array:
        """The inverse of that."""
        return self._flat(each[..., 0, self.nominal :], each)

    def gathered(self, each: Array) -> Array:
        """The transpose of that, which takes a gradient back to β."""
        return self._flat(each[..., self.nominal :].sum(axis=-2), each)

    def _flat(self, slopes: Array, each: Array) -> Array:
        own = -each[..., : self.nominal].swapaxes(-1, -2)
        return np.concatenate(
            [slopes, own.reshape(*slopes.shape[:-1], self.width - self.slopes)], -1
        )

    def assemble(self, shared: Array, across: Array, among: Array) -> Array:
        """X′WX from the sums of `TiedBlock.cross`."""
        full, count, own = (
            np.zeros((self.width, self.width)),
            self.slopes,
            self.positions[:, : self.nominal],
        )
        full[:count, :count] = shared[self.nominal :, self.nominal :]
        full[count:, :count] = -across[..., self.nominal :].reshape(self.width - count, count)
        full[:count, count:] = full[count:, :count].T
        full[own[:, :, None], own[:, None]] = among[0]
        full[own[:-1, :, None], own[1:, None]] = full[own[1:, :, None], own[:-1, None]] = among[
            1, :-1
        ]
        return full


@dataclass(frozen=True, eq=False, kw_only=True)
class TiedBasis(Basis):
    """Coordinates for the flat β, from those of the plain columns.

    A column mixes only with earlier ones, and the nominal ones come first. So the ties hold in any.
    """

    plain: Basis
    every: Ties  # of all the columns
    ties: Ties  # of those that are kept

    @classmethod
    def of(cls, plain: Basis, every: Ties) -> TiedBasis:
        null: dict[int, Any] = {}
        for j, vector in zip(sorted(plain.aliased), () if plain.null is None else plain.null):
            if j >= every.nominal:
                null[j - every.nominal] = every.packed(np.tile(vector, (every.thresholds, 1)))
                continue
            for k, row in enumerate(np.eye(every.thresholds)):
                null[int(every.positions[k, j])] = -every.packed(np.outer(row, vector))
        vectors = np.array([null[j] for j in sorted(null)]) if null else None
        return cls(
            frozenset(null), vectors, plain=plain, every=every, ties=every.without(plain.aliased)
        )

    @property
    def of_blocks(self) -> Basis:
        return self.plain

    @property
    def moves_only_the_intercept(self) -> bool:
        return self.plain.shift is None and self.plain.whitening is None

    def coefficients(self, gamma: Array) -> Array:
        return self.ties.packed(self.plain.coefficients(self.ties.spread(gamma)))

    def coordinates(self, beta: Array) -> Array:
        each = self.ties.spread(beta)
        found = self.plain.coordinates(each.reshape(-1, self.ties.columns))
        return self.ties.packed(found.reshape(each.shape))

    def columns(self, x: Array) -> Array:
        each = self.every.spread(x)
        each[..., 1:, self.every.nominal :] = 0
        return self.ties.gathered(self.plain.columns(each))
