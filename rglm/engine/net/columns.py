"""Each column's weighted mean and standard deviation, from two passes."""

from typing import NamedTuple

import numpy as np

from rglm.arrays import Array, by_level
from rglm.design.basis import Basis
from rglm.design.block import Block
from rglm.design.design import Design

CANCELLED = 1e-12  # a variance below this share of the mean square is rounding error
LAST_DIGITS = 1e-14  # and so is a standard deviation below this share of the mean


class Columns(NamedTuple):
    """The columns as a path holds them.

    Attributes:
        design: With its dense columns centred, if an intercept can absorb their means.
        total_weight: That of the rows.
        spreads: The standard deviations, with the total weight as divisor. A constant has zero.
        sizes: The root mean squares of the columns of `design`.
    """

    design: Design
    total_weight: float
    spreads: Array
    sizes: Array

    @classmethod
    def of(cls, design: Design) -> Columns:
        total, sums = design.total(lambda block: (block.prior.sum(), block.transposed(block.prior)))
        shift, dense = np.zeros(design.width), design.layout.dense_columns
        shift[dense] = sums[dense] / total
        has_intercept = design.expansion.intercept
        shift[: int(has_intercept)] = 0
        centred = design.rebased(Basis(shift=shift))
        means, squares = centred.total(_moments) / total
        variances = squares - means**2
        varies = variances > np.maximum(CANCELLED * squares, (LAST_DIGITS * shift) ** 2)
        spreads = np.sqrt(np.where(varies, variances, 0))
        if not has_intercept:
            return cls(design, total, spreads, np.hypot(spreads, means + shift))
        sizes = np.sqrt(squares) * varies  # a constant adds nothing to the intercept
        sizes[0] = 1
        return cls(centred, total, spreads, sizes)


def _moments(block: Block) -> Array:
    """The weighted sums of each column, and of its squares."""
    squares = np.empty(block.layout.width)
    squares[block.layout.dense_columns] = block.weighted_sum(block.dense**2)
    for part, cells in block.cells.items():
        weights = block.prior * block.multipliers.get(part, 1.0) ** 2
        squares[part.columns] = part.transposed**2 @ by_level(weights, cells, part.cells)
    return np.array([block.transposed(block.prior), squares])
