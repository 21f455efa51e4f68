"""A score test for columns that an additive model lacks.

A penalty leaves some of each true curve in the residuals, which an ordinary score test would take
for a fault. So the new columns are first freed of all that the bases could fit with no penalty.
Random effects keep theirs, since it is part of the model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.diagnostics.curves import with_covariates
from rglm.models.fitted import Fitted
from rglm.models.tails import chi_square
from rglm.models.working import Working, on_blocks

ROUNDING = 1e-11  # of the largest eigenvalue
LEAST_NEW = 0.05  # the share of a direction that the model must lack, for it to be tested


class Score(NamedTuple):
    """The test, and the weighted sum of squares in η that the columns would add, less noise."""

    statistic: float
    df: int
    missed: float

    @property
    def p_value(self) -> float:
        return float(chi_square(self.statistic, self.df))


@dataclass(frozen=True)
class Omitted:
    """What the tests of one fit share.

    Attributes:
        design: The fit's, with the smooths' covariates.
        precisions: Those of the random effects, and zero for other coefficients.
        root: Of the generalised inverse of X′WX plus those.
    """

    fit: Fitted
    design: Design
    precisions: Array
    root: Array

    @classmethod
    def of(cls, fit: Fitted) -> Omitted:
        assert fit.smoothing
        is_random = np.array([term.is_random for term in fit.recipe.expansion.terms])
        terms = fit.parameters.terms[fit.parameters.kept]
        precisions = np.where(is_random[terms], fit.smoothing.precisions, 0)
        root = _inverse_root(fit.smoothing.gram + np.diag(precisions))
        return cls(fit, with_covariates(fit), precisions, root)

    def test(self, columns: Callable[[Working], Array]) -> Score | None:
        """For columns of shape (m, n). It is None if the model as good as has them."""
        fit = self.fit

        def products(row: Working) -> tuple[Array, Array]:
            new = columns(row)
            return row.block.transposed(new * row.weights), new * row.weights @ new.T

        cross, gram = self.design.total(on_blocks(fit.estimate, products))
        units = _inverse_root(gram)
        within = units.T @ cross @ self.root
        shares, axes = np.linalg.eigh(np.eye(len(within)) - within @ within.T)
        if not (is_new := shares > LEAST_NEW).any():
            return None
        axes = axes[:, is_new] / np.sqrt(shares[is_new])  # each then has unit information
        mixing, explained = (units @ axes).T, axes.T @ within @ self.root.T

        def sums(row: Working) -> tuple[Array, Array]:
            scores = (mixing @ columns(row) - row.block.times(explained)) * row.scores
            return scores.sum(axis=1), scores @ scores.T

        score, robust = self.design.total(on_blocks(fit.estimate, sums))
        pull = explained * self.precisions
        score, robust = (
            score + pull @ fit.estimate.beta,
            robust + fit.dispersion * pull @ explained.T,
        )
        # The lesser keeps a wrong variance, or one rare event, from passing for a pattern.
        statistic = min(
            score @ score / fit.dispersion, np.sum((score @ _inverse_root(robust)) ** 2)
        )
        return Score(statistic, len(score), score @ score - len(score) * fit.dispersion)


def _inverse_root(matrix: Array) -> Array:
    """L, such that LL′ is a generalised inverse of a positive semidefinite matrix."""
    sizes = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf))
    values, vectors = linalg.eigh(matrix / sizes / sizes[:, None])
    kept = values > ROUNDING * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept]) / sizes[:, None]
