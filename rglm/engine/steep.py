"""More starts for a zero-inflated fit whose zero part the data hardly determine.

Its likelihood then has peaks at which that part is nearly a step, and takes for itself a few zeros
at the edge of its predictors' cloud. No start from the middle finds those. So each start here cuts
off one such zero, by a plane that faces it. That does not depend on how the columns are coded.
"""

from collections.abc import Iterator

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.engine.likelihood import Likelihood
from rglm.engine.maximum import Solution

MAX_ROWS = 20_000  # beyond which each start costs too much, for a gain of a few rows' likelihood
MAX_COLUMNS = 100  # of the zero part, which are held as a dense matrix
VAGUE = 0.1  # the variance of the zero part's η, on average over the rows
ALIKE = 0.9  # the cosine between two directions that would lead to one peak
DIRECTIONS = 6
GENTLE, STEEP = 3, 10  # slopes of η, per standard deviation
NEARLY = 0.85  # of the way to the row, where a steep η passes zero
LEAST_GAP = 1e-3  # in standard deviations


def steep_starts(likelihood: Likelihood, peaks: list[Solution]) -> list[Array]:
    """Given the peaks that the plain starts have found."""
    design, family = likelihood.design, likelihood.family
    if not family.inflates_zeros or design.count > MAX_ROWS:
        return []
    if not any(x.owner == 1 and not x.parts for x in design.expansion.terms):
        return []  # with no intercept the zero part cannot be low elsewhere
    owners = design.expansion.owners[design.basis.kept(len(design.expansion.owners))]
    own, best = np.flatnonzero(owners == 1), min(peaks, key=lambda x: x.deviance)
    if not 1 < len(own) <= MAX_COLUMNS:
        return []
    units = np.equal.outer(own, np.arange(design.width)).astype(float)

    def of_block(block: Block) -> Array:
        loss = family.working(block.y, block.predictor(best.beta))[0]
        return np.vstack([block.weighted(loss * (block.y == 0)), block.times(units)[:, 1]])

    losses, *columns = design.array(of_block)
    orthonormal, triangle = np.linalg.qr(np.transpose(columns))
    if len(peaks) == 1 and best.converged and not best.separation:
        variance = sum(x @ best.for_errors.information.solve(x) for x in triangle @ units)
        if variance < VAGUE * design.count:
            return []
    # Log theta comes back from any limit, which it could never leave.
    others = np.select([owners == 0, owners == 2], [best.beta, best.beta.clip(-2, 2)])
    steps = _steps(orthonormal[:, 1:] * np.sqrt(design.count), losses)
    return [others + np.linalg.solve(triangle, orthonormal.T @ eta) @ units for eta in steps]


def _steps(cloud: Array, losses: Array) -> Iterator[Array]:
    """Linear predictors that are high near a costly, outlying zero, in a round cloud of rows."""
    distances = np.linalg.norm(cloud, axis=1)
    promise = losses * distances
    for _ in range(DIRECTIONS):
        if not promise[row := promise.argmax()] > 0:
            return
        along = cloud @ cloud[row] / distances[row]
        promise[along > ALIKE * distances] = 0
        yield GENTLE * (along - distances[row] / 2)
        last = along[losses == 0].max(initial=-np.inf)  # of the positive counts
        gap = along[along > last + LEAST_GAP].min(initial=np.inf) - last
        if np.isfinite(gap):  # the step itself
            yield STEEP * (along - last - gap / 2) / min(gap, 1)
        else:
            yield STEEP * (along - NEARLY * distances[row])
