"""Solves Hx = b for the information H = Z′WZ of the levels, which is sparse and singular.

The largest factor's block of H is a diagonal D, so it is eliminated exactly. That leaves the Schur
complement S = C − B′D⁻¹B for the other levels, which conjugate gradients solve without forming it.
A residual r is measured by its energy, Σ rⱼ²/Hⱼⱼ.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.design.absorbed import Codes, Levels
from rglm.engine.absorbed.preconditioner import DENSE_LEVELS, approximate_inverse
from rglm.errors import GLMError

# The least share of an energy to aim for. H is singular, so no x can match b's rounding errors.
ROUNDING = 1e-22
PATIENCE = 60  # iterations, which cost about as much as making a better preconditioner
MAX_ITERATIONS = 20_000
DIRECT_LEVELS = 200  # with no more in S, and dense tables, factoring it costs less than iterating
MAX_PRODUCTS = 30  # for each entry of the tables, in forming S

Table = Any  # the weights summed by the levels of two factors: a NumPy array, or a sparse one


class LevelSystem:
    """H, as its diagonal and a table for each pair of factors.

    A level with a zero on the diagonal has no rows, and its solution is zero.

    Attributes:
        is_slow: Whether the diagonal has proved a poor preconditioner, now or before.
    """

    def __init__(
        self, levels: Levels, diagonal: Array, tables: list[Table], is_slow: bool = False
    ) -> None:
        self.levels, self.diagonal, self.first = levels, diagonal, levels.sizes[0]
        self.reciprocals = np.divide(1, diagonal, np.zeros(len(diagonal)), where=diagonal != 0)
        self.others = Levels(levels.sizes[1:]).places
        self.border = [(x, x.T) for x in tables[: len(self.others)]]
        self.among = [(x, x.T) for x in tables[len(self.others) :]]
        self.entries = sum(x.size for x in tables)
        is_small = levels.count - self.first <= DIRECT_LEVELS
        self.is_slow = is_slow or (is_small and not any(map(sparse.issparse, tables)))

    @classmethod
    def of_cells(cls, levels: Levels, codes: Codes, is_free: Array) -> LevelSystem:
        """Z′Z for these rows, without the columns of the levels that are not free."""
        free = [1.0 * is_free[place][own] for own, place in zip(codes, levels.places)]
        tables = [
            sparse.coo_array((u * v, (i, j)), (m, n)).tocsr()
            for (i, u, m), (j, v, n) in combinations(zip(codes, free, levels.sizes), 2)
        ]
        return cls(levels, 1.0 * is_free * levels.sums(None, codes), tables)

    def energy(self, b: Array) -> Array:
        """That of each column."""
        return self.reciprocals @ (b * b)

    def solve(self, b: Array, start: Array, limits: Array) -> tuple[Array, Array]:
        """For each column of b, an x whose residual has an energy within its limit; and b − Hx."""
        limits = np.maximum(limits, ROUNDING * self.energy(b))
        first, reciprocals = self.first, self.reciprocals[: self.first, None]
        x, residual = np.empty(b.shape), np.zeros(b.shape)
        x[first:] = start[first:]
        x[:first] = (b[:first] - (self._to_first(x[first:]) if start.any() else 0)) * reciprocals
        if not self.others:
            return x, residual
        residual[first:] = b[first:] - self._to_others(x[:first], x[first:])
        if not self.is_slow and not self._iterate(x, residual, limits, self._by_diagonal, PATIENCE):
            self.is_slow = True
        if self.is_slow and not self._iterate(x, residual, limits, self._inverse, MAX_ITERATIONS):
            raise GLMError(
                "The absorbed factors are so poorly connected that their effects were not found in "
                f"{MAX_ITERATIONS:,} iterations. Absorb fewer, or merge their rarest levels."
            )
        return x, residual

    def _iterate(
        self,
        x: Array,
        residual: Array,
        limits: Array,
        precondition: Callable[[Array], Array],
        iterations: int,
    ) -> bool:
        """Conjugate gradients (Hestenes and Stiefel, 1952), in place. Says if they converged."""
        first, r = self.first, residual[self.first :]
        active: Any = slice(None)  # the columns that have not converged
        direction: Array = np.zeros(r.shape)
        last: Array = np.ones(r.shape[1])
        for left in range(iterations, -1, -1):
            goes_on = self.reciprocals[first:] @ (r * r) > limits[active]
            if not goes_on.any():
                return True
            if not left:
                break
            if not goes_on.all():
                active, last = np.arange(len(limits))[active][goes_on], last[goes_on]
                r, direction = r.compress(goes_on, 1), direction.compress(goes_on, 1)
            z = precondition(r)
            size = np.einsum("ij,ij->j", r, z)
            direction, last = z + size / last * direction, size
            follower = self._to_first(direction) * -self.reciprocals[:first, None]
            image = self._to_others(follower, direction)
            curvature = np.einsum("ij,ij->j", direction, image)
            curvature[(curvature <= 0) | (size <= 0)] = np.nan  # observed weights can be negative
            x[:first, active] += size / curvature * follower
            x[first:, active] += size / curvature * direction
            residual[first:, active] = r = r - size / curvature * image
        return False

    def _to_first(self, others: Array) -> Any:
        """Bv."""
        return sum(table @ others[place] for (table, _), place in zip(self.border, self.others))

    def _to_others(self, first: Array, others: Array) -> Array:
        """B′u + Cv: the other levels' rows of H, times a whole vector."""
        product = self.diagonal[self.first :, None] * others
        for (_, transposed), place in zip(self.border, self.others):
            product[place] += transposed @ first
        for (table, transposed), (a, b) in zip(self.among, combinations(self.others, 2)):
            product[a] += table @ others[b]
            product[b] += transposed @ others[a]
        return product

    def _by_diagonal(self, r: Array) -> Array:
        return r * self.reciprocals[self.first :, None]

    @cached_property
    def _inverse(self) -> Callable[[Array], Array]:
        """The better preconditioner, unless it would cost too much to make."""
        if self.shares.shape[1] > DENSE_LEVELS and sparse.issparse(self.shares):
            products = np.sum(np.diff(self.shares.indptr) ** 2.0)
            if products > MAX_PRODUCTS * self.entries:  # each level of D ties many others together
                return self._by_diagonal
        return approximate_inverse(self.schur(), self.diagonal[self.first :])

    @cached_property
    def shares(self) -> Table:
        """D⁻¹B: how each level of the largest factor divides its weight among the others."""
        tables, reciprocals = [x for x, _ in self.border], self.reciprocals[: self.first, None]
        if any(map(sparse.issparse, tables)):
            return sparse.csr_array(
                sparse.hstack(list(map(sparse.coo_array, tables))) * reciprocals
            )
        return np.hstack(tables) * reciprocals

    def schur(self) -> Table:
        """S, in the form of `shares`."""
        explained = self.shares.T @ (self.shares * self.diagonal[: self.first, None])
        if not sparse.issparse(explained):
            return self._to_others(np.zeros((self.first, 1)), np.eye(len(explained))) - explained
        blocks: Any = np.full((len(self.others),) * 2, None)
        for k, place in enumerate(self.others):
            blocks[k, k] = sparse.diags_array(self.diagonal[self.first :][place])
        for tables, (a, b) in zip(self.among, combinations(range(len(blocks)), 2)):
            blocks[a, b], blocks[b, a] = map(sparse.coo_array, tables)
        return sparse.block_array(blocks, format="csr") - explained
