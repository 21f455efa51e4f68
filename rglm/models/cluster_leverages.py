"""Clustered covariances that allow for how closely each cluster fits itself.

Let Z = √W·X·R, where RR′ is the inverse of the information, so that a cluster's block of the hat
matrix is P = ZZ′. Its residuals are stretched by a power of I − P (Bell and McCaffrey, 2002).

R's sandwich applies the unsymmetric hat matrix to the weighted working residuals u, which gives the
score X′W^−½ (I − P)^−a W^½ u. Leaving the cluster out gives X′W^½ (I − P)^−1 W^−½ u (Mancl and
DeRouen, 2001). The two agree where the weights within a cluster are equal.
"""

import numpy as np

from rglm.arrays import TINY, Array
from rglm.design.design import Design
from rglm.design.rows import Rows
from rglm.engine.estimate import Estimate
from rglm.errors import GLMError
from rglm.models.working import FULL_LEVERAGE, Working, on_blocks

POWERS = {"HC2": (0.5, -0.5), "HC3": (1.0, -0.5), "CR3": (1.0, 0.5)}  # a, and that of W on the left
MAX_COEFFICIENTS = 1000  # the work grows with the square
CHUNK_ENTRIES = 2**21  # of the model matrix at a time, unless one cluster has more


def leverage_adjusted(found: Estimate, design: Design, type: str) -> tuple[Array, int]:
    """The sum of the squares of the clusters' adjusted scores, and their number."""
    rows, width = design.source, len(found.beta)
    if not isinstance(rows, Rows) or width > MAX_COEFFICIENTS:
        raise GLMError(
            f"A clustered {type} needs each cluster's rows together in memory, and at most "
            f"{MAX_COEFFICIENTS:,} coefficients. Use HC0 or HC1."
        )
    assert rows.groups
    sizes = np.bincount(rows.groups[0])
    starts, squares = np.cumsum(sizes) - sizes, np.zeros((width, width))
    errors = np.sqrt(found.information.variances)[:, None]
    values, vectors = np.linalg.eigh(found.information.inverse / errors / errors.T)
    root = errors * vectors * np.sqrt(values.clip(0))

    def arrays(row: Working) -> Array:
        return np.vstack([row.weights, row.scores, row.block.matrix()])

    for size in np.unique(sizes):  # clusters of one size stack into one array
        own = starts[sizes == size]
        for first in np.array_split(
            own, min(len(own), 1 + len(own) * int(size) * width // CHUNK_ENTRIES)
        ):
            chunk = design.on(rows.where(np.add.outer(first, np.arange(size)).ravel()))
            table = chunk.array(on_blocks(found, arrays)).T.reshape(len(first), size, -1)
            scores = _scores(table[..., 2:], table[..., :1] + TINY, table[..., 1:2], root, type)
            squares += scores.T @ scores
    return squares, len(sizes)


def _scores(x: Array, w: Array, u: Array, root: Array, type: str) -> Array:
    """Those of c clusters of m rows, from x of shape (c, m, p), and w and u of shape (c, m, 1)."""
    a, side = POWERS[type]
    z, v = np.sqrt(w) * x @ root, u / w**side
    is_tall = z.shape[1] > z.shape[2]
    hat, vectors = np.linalg.eigh(z.mT @ z if is_tall else z @ z.mT)
    # What only one cluster informs is fitted exactly, so it has no residual to stretch.
    extra = np.where(
        hat > FULL_LEVERAGE, 0, np.expm1(-a * np.log1p(-np.minimum(hat, FULL_LEVERAGE)))
    )
    if is_tall:
        vectors, extra = z @ vectors, extra / np.maximum(hat, 1e-12)
    v = v + vectors @ (extra[..., None] * (vectors.mT @ v))
    return (x.mT @ (w**side * v))[..., 0]
