"""What is left of H once the largest of some crossed factors is eliminated.

It is dense among effects that the rows connect, as all of a school's teachers are by their pupils,
and zero between such sets. So it is held as its diagonal blocks, one after another in a flat array.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
lazy from scipy.sparse.csgraph import connected_components

from rglm.arrays import Array

LEAST_BLOCK = 40  # effects. Smaller sets share a block, since a call would cost more than its work.
MOST_IN_ONE = 0.5  # a share of the effects: if one set has more, one block for all is as quick


class Corner:
    """The layout of a symmetric matrix over R effects.

    Attributes:
        members: Each block's effects, in rising order.
        entries: The length of the flat array.
    """

    def __init__(self, own: Array, others: Array, shape: tuple[int, int]) -> None:
        """In each cell, the first factor has the level `own`, with `others` among the R effects."""
        block = _blocks_of(own, others, shape)
        sizes, order = np.bincount(block), np.argsort(block, kind="stable")
        self.members, self.entries = np.split(order, sizes.cumsum()[:-1]), int(sizes @ sizes)
        self._local = np.empty(len(block), np.intp)
        self._local[order] = np.arange(len(block)) - np.repeat(sizes.cumsum() - sizes, sizes)
        self._row = (np.cumsum(sizes**2) - sizes**2)[block] + self._local * sizes[block]

    def keys(self, rows: Array, columns: Array) -> Array:
        """Where some entries are in the flat array. Each must be within a block."""
        return self._row[rows] + self._local[columns]

    def blocks(self, flat: Array) -> Iterator[Array]:
        """Views of them, in LAPACK's order of storage."""
        start = 0
        for size in map(len, self.members):
            yield flat[start : (start := start + size * size)].reshape(size, size).T

    def subtract(self, flat: Array, matrix: Any) -> None:
        """Take a dense or a sparse matrix from the flat array."""
        if len(self.members) == 1 and not sparse.issparse(matrix):
            flat -= matrix.ravel()
        else:
            entries = sparse.coo_array(matrix)
            flat[self.keys(entries.row, entries.col)] -= entries.data

    def factor(self, flat: Array) -> float:
        """Add the identity, and overwrite each block by its Cholesky factor. It gives log |A|."""
        logarithm = 0.0
        for block in self.blocks(flat):
            block.flat[:: len(block) + 1] += 1
            failed = lapack.dpotrf(block, overwrite_a=True)[1]
            logarithm += math.nan if failed else 2 * np.log(block.diagonal()).sum()
        return logarithm

    def solve(self, roots: Array, b: Array) -> Array:
        """A⁻¹b, for b of shape (R,) or (R, m)."""
        x = np.empty(b.shape)
        for members, root in zip(self.members, self.blocks(roots)):
            x[members] = lapack.dpotrs(root, b[members])[0]
        return x

    def inverse(self, roots: Array) -> Array:
        """A⁻¹, flat."""
        flat = roots.copy()
        for block in self.blocks(flat):
            lapack.dpotri(block, overwrite_c=True)
            block += np.triu(block, 1).T
        return flat

    def matrix(self, flat: Array) -> Any:
        """A in full: dense if it is one block, and otherwise sparse."""
        if len(self.members) == 1:
            return flat.reshape(len(self._row), -1)
        rows = np.concatenate([np.repeat(x, len(x)) for x in self.members])
        columns = np.concatenate([np.tile(x, len(x)) for x in self.members])
        return sparse.csr_array((flat, (rows, columns)))


def _blocks_of(own: Array, others: Array, shape: tuple[int, int]) -> Array:
    """The block of each effect."""
    levels, width = shape
    if width <= 2 * LEAST_BLOCK:
        return np.zeros(width, int)
    ends = np.broadcast_to(own, others.shape).ravel(), levels + others.ravel()
    graph = sparse.coo_array((np.ones(others.size, bool), ends), (levels + width,) * 2)
    _, labels = connected_components(graph, directed=False)
    _, sets = np.unique(labels[levels:], return_inverse=True)
    sizes = np.bincount(sets)
    if sizes.max() > MOST_IN_ONE * width:
        return np.zeros(width, int)
    return np.unique((sizes.cumsum() - sizes) // LEAST_BLOCK, return_inverse=True)[1][sets]
