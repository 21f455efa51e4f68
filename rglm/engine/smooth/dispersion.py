"""The dispersion φ of an additive model: in its criterion, and as it is reported."""

import math
from dataclasses import dataclass

import numpy as np

from rglm.arrays import TINY, Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.families import Family

MAX_STEPS, TOLERANCE = 30, 1e-10  # of the search for φ
LEAST_MEAN_SKEW = -0.9  # as in mgcv, so that Fletcher's divisor stays positive


@dataclass(frozen=True, eq=False)
class Dispersion:
    """The terms of the criterion that hold φ. As in mgcv, a prior weight w makes a row's φ/w.

    Attributes:
        free: M, the number of coefficients with no penalty that are integrated out.
        weights: The distinct prior weights.
        counts: How many rows have each.
    """

    family: Family
    free: int
    weights: Array
    counts: Array

    @classmethod
    def of(cls, design: Design, family: Family, free: int) -> Dispersion:
        def table(block: Block) -> Array:
            if block.weights is None:
                return np.array([[1], [block.size]], float)
            return np.array(np.unique(block.weights, return_counts=True))

        if not family.estimates_dispersion:
            return cls(family, free, np.zeros(0), np.zeros(0))
        return cls(family, free, *design.total(table, lambda a, b: np.hstack([a, b])))

    def least(self, penalised: float) -> tuple[float, float]:
        """Their least value for a penalised deviance, and the φ that gives it."""
        constant = self.free * math.log(2 * math.pi)
        if not self.family.estimates_dispersion:
            return penalised - constant, 1.0
        if not penalised > 0:
            return math.nan, math.nan
        dispersion = self._best(penalised)
        value = penalised / dispersion + self.normaliser(dispersion) - constant
        return value - self.free * math.log(dispersion), dispersion

    def _best(self, penalised: float) -> float:
        """The secant method on the slope in log φ. Its start is exact, but for the Gamma."""

        def excess(dispersion: float) -> float:
            slopes = self.family.normaliser_slope(1.0, dispersion / self.weights)
            return dispersion * (np.sum(self.counts * slopes) - self.free) - penalised

        last, before = 0.0, -penalised
        dispersion = penalised / (self.counts.sum() - self.free)
        for _ in range(MAX_STEPS):
            if abs(here := excess(dispersion)) < TOLERANCE * penalised:
                break
            step = here * (dispersion - last) / (here - before)
            last, before, dispersion = dispersion, here, dispersion - step
        return dispersion

    def normaliser(self, dispersion: float) -> float:
        """−2ℓₛ, up to a term in y alone. For a quasi family it is Nelder and Pregibon's (1987)."""
        if not self.family.estimates_dispersion:
            return 0.0
        return float(
            np.sum(
                self.counts * self.family.normaliser(self.counts, 1.0, dispersion / self.weights)
            )
        )


def fletcher(design: Design, family: Family, beta: Array, df: float) -> float:
    """Pearson's estimate, corrected for the skewness of sparse counts (Fletcher, 2012)."""

    def sums(block: Block) -> Array:
        eta = block.predictor(beta)
        mu, slope = family.link.mean_and_slope(eta)
        residuals = block.y - mu
        pearson = block.weighted_sum(residuals**2 / (family.variance(mu) + TINY))
        return np.array([pearson, np.nansum(family.variance_bend(eta) / slope * residuals)])

    pearson, skew = design.total(sums)
    return float(pearson / df / (1 + max(skew / design.count, LEAST_MEAN_SKEW)))
