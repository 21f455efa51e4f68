"""The parameters θ of the covariance ΛΛ′ of a cell's effects.

They are the entries of each correlated set's Cholesky factor, with no bounds. So a variance of zero
and a correlation of 1 are ordinary points. The columns of each set are first made orthonormal over
the rows, so that nothing depends on a predictor's units or origin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from rglm.arrays import Array, upper_triangle
from rglm.design.random import Grouping
from rglm.design.rows import Rows, Source
from rglm.engine.mixed.structure import Structure, congruent, inverted_with_prior, product
from rglm.errors import DataError

DEPENDENT = 1e-10  # of a column's length: if earlier ones leave less, that is rounding
LEAST_START = 0.1  # of the variance that a level's own rows leave in its effect
GROWTH = 2.0  # a step may add this many times a set's size to it


def whitening(grouping: Grouping, source: Source) -> Array:
    """T, such that each set's columns of ZT are orthogonal and have a mean square of 1."""
    if grouping.is_intercept:
        return np.ones((1, 1))

    def triangle(rows: Rows) -> Array:
        return upper_triangle(grouping.columns(rows, 0, rows.count).T)

    whole = source.reduce(triangle, lambda a, b: upper_triangle(np.vstack([a, b])))
    whole = np.vstack([whole, np.zeros((grouping.width, grouping.width))]) / source.count**0.5
    result = np.zeros((grouping.width, grouping.width))
    for own in grouping.sets:
        root = upper_triangle(whole[:, own])
        left = np.abs(root.diagonal()) > DEPENDENT * np.linalg.norm(root, axis=0)
        if not left.all():
            raise DataError(
                f"The random slope {grouping.expansion.names[own][left.argmin()]} by "
                f"{grouping.name} is constant, or a combination of the others. Leave it out."
            )
        result[own, own] = np.linalg.inv(root * np.sign(root.diagonal())[:, None])
    return result


@dataclass(frozen=True, eq=False)
class Covariances:
    """The map from m parameters θ to the q × q matrix Λ.

    Attributes:
        sets: The place of each correlated set among a cell's effects.
        entries: The row and the column of each θ in Λ.
    """

    sets: list[slice]
    entries: tuple[Array, Array]

    @classmethod
    def of(cls, groupings: Sequence[Grouping], triangular: bool = True) -> Covariances:
        """If not `triangular`, every entry of a set is a parameter, and some are redundant."""
        widths = [q for grouping in groupings for q in grouping.widths]
        ends = accumulate(widths)
        sets = [slice(end - q, end) for q, end in zip(widths, ends)]
        pairs = [
            (i, j)
            for own in sets
            for j in range(own.start, own.stop)
            for i in range(j if triangular else own.start, own.stop)
        ]
        rows, columns = np.array(pairs).T
        return cls(sets, (rows, columns))

    @property
    def count(self) -> int:
        return len(self.entries[0])

    @cached_property
    def _owners(self) -> Array:
        """The number of the set that each θ is in."""
        return np.array([own.stop for own in self.sets]).searchsorted(self.entries[0], "right")

    def root(self, theta: Array) -> Array:
        """Λ."""
        root = np.zeros((self.sets[-1].stop,) * 2)
        root[self.entries] = theta
        return root

    def start(self, structure: Structure, cross: Array, scores: Array) -> Array:
        """Moment estimates of the variances, given Z′WZ by cell and the flat Z′u at Λ = 0."""
        variances = []
        for blocks, score in zip(structure.own_blocks(cross), structure.split(scores)):
            weight = np.abs(blocks.diagonal().T)
            excess = (score * score / np.where(weight > 0, weight, 1)).sum(axis=1) - score.shape[1]
            variances += list(np.maximum(excess, LEAST_START * score.shape[1]) / weight.sum(axis=1))
        return np.diag(np.sqrt(variances))[self.entries]

    def units(self, structure: Structure, cross: Array) -> Array:
        """For each θ, the error that a typical level's own rows leave in its effect."""
        weights = np.abs(cross.sum(axis=2).diagonal())
        return np.sqrt(structure.counts_by_column / weights)[self.entries[0]]

    def reach(self, theta: Array, units: Array) -> Array:
        """The most that a step may change each θ."""
        sizes = np.sqrt(np.bincount(self._owners, theta * theta))
        return GROWTH * (sizes[self._owners] + units)

    def curvature(self, structure: Structure, root: Array, cross: Array) -> Array:
        """The expected Hessian of −2ℓ in θ, if each factor were the only one.

        With P = Z′Var(y)⁻¹Z for a level, and Σₐ = ∂ΛΛ′/∂θₐ, it is the sum of tr(PΣₐPΣᵦ). That
        vanishes with Λ, so the diagonal is kept to the size that the true one typically has there.
        """
        (rows, columns), each = self.entries, np.arange(self.count)
        changes = np.zeros((self.count, *root.shape))
        changes[each, rows] = root[:, columns].T
        changes += changes.swapaxes(1, 2).copy()
        hessian, least = np.zeros((self.count, self.count)), np.zeros(len(root))
        for own, blocks in zip(structure.columns, structure.own_blocks(cross)):
            if (blocks[0, 0] < 0).any():  # the likelihood need not be concave
                blocks = blocks * (blocks[0, 0] > 0)
            shrunk = congruent(
                root[own, own].T, inverted_with_prior(congruent(root[own, own], blocks))[0]
            )
            left = (blocks - product(blocks, product(shrunk, blocks))).reshape(-1, blocks.shape[-1])
            squares, flat = left @ left.T, changes[:, own, own].reshape(self.count, -1)
            pairs = squares.reshape(blocks.shape[:2] * 2).swapaxes(1, 2).reshape(squares.shape)
            hessian += flat @ pairs @ flat.T
            least[own] = np.sqrt(squares.diagonal().reshape(blocks.shape[:2]).diagonal())
        hessian[each, each] = np.maximum(1.01 * hessian.diagonal(), least[rows])
        return hessian
