"""The effects' part in the variance of a row's η, which leverages and errors of predictions need.

It is z′H⁻z at unit dispersion. For a row in level g of the largest factor, with r for its other
levels, that is 1/Dg + (r − m)′S⁻(r − m), where m is row g of D⁻¹B: see `solver.py`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from rglm.arrays import Array
from rglm.design.absorbed import Factors, Levels
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.absorbed.columns import AbsorbingBlock, AbsorbingDesign
from rglm.engine.absorbed.solver import LevelSystem
from rglm.engine.estimate import Estimate
from rglm.engine.likelihood import working_weights
from rglm.families import Distribution

MAX_LEVELS = 5000  # of all factors but the largest, for which S⁻ takes 200 MB
CHUNK_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class LevelVariances:
    """A function from a block to its rows' z′H⁻z.

    Attributes:
        shares: D⁻¹B.
        inverse: S⁻.
        own: For each level of the largest factor, 1/Dg + m′S⁻m.
    """

    factors: Factors
    shares: sparse.csr_array
    inverse: Array
    own: Array

    @classmethod
    def of(cls, found: Estimate) -> LevelVariances:
        assert found.absorbed
        factors, design = found.absorbed.factors, found.design
        both = AbsorbingDesign(Design(design.source, design.expansion, design.basis), factors)
        sums = both.sums(both.total(partial(_cross, found.family, found.beta)))
        system = LevelSystem(factors.levels, sums.diagonal, sums.tables)
        own, others = np.split(system.reciprocals, [system.first])
        if not others.size:
            return cls(factors, sparse.csr_array((len(own), 0)), np.zeros((0, 0)), own)
        schur, rank = system.schur(), found.absorbed.rank - int(np.count_nonzero(own))
        inverse = _inverse(schur.toarray() if sparse.issparse(schur) else schur, others, rank)
        shares = sparse.csr_array(system.shares)
        entries = shares.tocoo()
        squares = entries.data * _pulled(shares, inverse, entries.row, entries.col)
        return cls(factors, shares, inverse, own + np.bincount(entries.row, squares, len(own)))

    def __call__(self, block: Block) -> Array:
        first, *codes = self.factors.of_block(block)
        others, variances = Levels(self.factors.levels.sizes[1:]).numbered(codes), self.own[first]
        for own in others:
            variances += self.inverse[own, others].sum(axis=0)
            variances -= 2 * _pulled(self.shares, self.inverse, first, own)
        return variances


def _cross(family: Distribution, beta: Array, block: Block) -> list[Any]:
    assert isinstance(block, AbsorbingBlock)
    return block.cross(working_weights(block.columns, family, beta))


def _inverse(matrix: Array, reciprocals: Array, rank: int) -> Array:
    """A generalised inverse, from the levels that a pivoted Cholesky decomposition takes first."""
    scale, inverse = np.sqrt(reciprocals), np.zeros(matrix.shape)
    root, order, found, _ = lapack.dpstrf(matrix * scale * scale[:, None], tol=0)
    if rank := min(rank, found):
        kept, half = order[:rank] - 1, lapack.dtrtri(np.triu(root[:rank, :rank]))[0]
        half *= scale[kept, None]
        inverse[np.ix_(kept, kept)] = half @ half.T
    return inverse


def _pulled(shares: sparse.csr_array, inverse: Array, rows: Array, columns: Array) -> Array:
    """Some entries of D⁻¹BS⁻, which is too large to form."""
    work, result = np.diff(shares.indptr)[rows].sum(), np.empty(len(rows))
    for chunk in np.array_split(np.arange(len(rows)), 1 + work // CHUNK_ENTRIES):
        own = shares[rows[chunk]].tocoo()
        products = own.data * inverse[columns[chunk][own.row], own.col]
        result[chunk] = np.bincount(own.row, products, len(chunk))
    return result
