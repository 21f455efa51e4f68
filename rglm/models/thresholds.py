"""What is particular to an ordinal fit with nominal terms, whose thresholds differ by row."""

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.estimate import Estimate
from rglm.engine.information import Information
from rglm.engine.rank import condition
from rglm.errors import GLMError
from rglm.families import Distribution


def crossing_rows(design: Design, beta: Array) -> int:
    """How many rows have thresholds out of order, and so a negative probability."""
    if not any(term.copies and term.parts for term in design.expansion.terms):
        return 0
    return int(design.total(lambda x: (np.diff(x.predictor(beta), axis=0) > 0).any(axis=0).sum()))


def refuse_crossing(design: Design, beta: Array) -> None:
    """Refuse a fit that has any."""
    if count := crossing_rows(design, beta):
        raise GLMError(
            f"With these nominal terms the thresholds cross in {count:,} rows, which gives a class "
            "a negative probability, as when a level lacks that class. Merge classes or levels, or "
            "free fewer terms."
        )


def score_within(found: Estimate, wider: Design) -> tuple[float, int]:
    """Rao's statistic and its degrees of freedom, for a wider design on the same variables.

    It takes the expected information. The observed has a threshold's slopes from the few rows in
    the classes beside it, so with a rare class it is nearly singular, and the statistic is huge.
    """
    wider, family = condition(wider), found.family
    expansion, basis, beta = found.design.expansion, found.design.basis, found.beta

    def sums(block: Block) -> tuple[Array, list[Array]]:
        eta = Design(block.rows, expansion, basis).beside(block).predictor(beta)
        score, weights = family.working(block.y, eta)[1], _expected_weights(family, eta)
        return block.transposed(block.weighted(score)), block.cross(block.weighted(weights))

    score, cross = wider.total(sums)
    information = Information(np.asarray(wider.assemble(cross)))
    value = float(score @ information.solve(score)) if information.definite else np.nan
    return value, wider.width - len(beta)


def _expected_weights(family: Distribution, eta: Array) -> Array:
    """The mean of the observed ones, over the classes that each row might have had."""
    each = (family.working(np.full(eta.shape[1], k), eta) for k in range(len(family.classes)))
    return np.asarray(sum(np.exp(-loss / 2) * weights for loss, _, weights in each))
