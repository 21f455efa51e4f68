"""Where the data lie along a smooth's covariates. Each pass works on Dask."""

from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.diagnostics.curves import Curve
from rglm.formula.smooth.bases import Functions
from rglm.models.fitted import Fitted
from rglm.models.working import Working, on_blocks

MAX_SHOWN = 2000  # rows in a panel


class Coverage(NamedTuple):
    """The rows that one smooth applies to.

    Attributes:
        ends: The least and the greatest of each covariate, of shape (d, 2).
        x: The covariates in some rows spread through the data, of shape (d, m).
        residuals: Their working residuals.
    """

    ends: Array
    x: Array
    residuals: Array

    @classmethod
    def of(cls, fit: Fitted, design: Design | None, curve: Curve) -> Coverage:
        """With no design, as after loading, there are only the ends that the basis knows."""
        spanned = np.vstack([_span(margin) for margin in curve.basis["margins"]])
        if design is None:
            return cls(spanned, np.zeros((len(spanned), 0)), np.zeros(0))

        def extent(block: Block) -> tuple[int, Array]:
            x = _own(curve, block)
            return x.shape[1], np.array([-x, x]).max(axis=2, initial=-np.inf)

        count, reach = design.total(extent, lambda a, b: (a[0] + b[0], np.maximum(a[1], b[1])))
        ends, every = reach.T * [-1, 1], 1 + count // MAX_SHOWN

        def sample(row: Working) -> Array:
            shown = np.flatnonzero(curve.multiplier(row.block))[::every]
            return np.vstack([curve.covariates(row.block), row.working_residuals])[:, shown]

        rows = design.total(on_blocks(fit.estimate, sample), lambda a, b: np.hstack([a, b]))
        return cls(np.where(ends[:, :1] < ends[:, 1:], ends, spanned), rows[:-1], rows[-1])


def occupied(design: Design, curve: Curve, edges: list[Array]) -> Array:
    """Whether any row is in each cell of a grid."""
    return design.total(lambda block: np.histogramdd(_own(curve, block).T, edges)[0]) > 0


def _own(curve: Curve, block: Block) -> Array:
    return curve.covariates(block)[:, curve.multiplier(block) != 0]


def _span(margin: Functions) -> Array:
    """From the first knot to the last, for each of a margin's covariates."""
    if "knots" in margin:
        ends = np.quantile(margin["knots"], [0, 1], axis=1)
    else:
        ends = np.array([[0.0], [1.0]]) if margin["is_cyclic"] else margin["starts"][[1, -1], None]
    return (ends * margin["unit"] + margin["centre"]).T
