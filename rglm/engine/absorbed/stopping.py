"""When a fit with absorbed factors has converged, or has shown that some rows are separated."""

import math
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.engine.absorbed.likelihood import AbsorbingInformation, has_no_units
from rglm.engine.likelihood import Iterate
from rglm.engine.stopping import StoppingRule
from rglm.families import Distribution

# Changes in a row's η. A small group can be far from its maximum while the deviance is settled.
SETTLED = 30  # times the root of the tolerance. The step is still taken, and leaves its square.
STILL = 1e-4  # of the rows that a separating direction leaves alone
LEAVING = 0.01  # of those that it takes to a bound: by 1 under a log link, and less under a probit
LEAST_PULL = 0.3  # the share of such a row's score that the step removes: all, under a log link

SLOW = 0.1  # a contraction of λ² that Newton's method beats, but for separation, which gives 1/e
NEGLIGIBLE = 1e-17  # of the deviance: a step that promises less moves only rows with no weight left


@dataclass(frozen=True)
class AbsorbingRule(StoppingRule):
    """Stop when the next step promises little, and barely moves any row.

    Attributes:
        tolerance: For λ², as a share of the deviance.
        seeks_separation: Whether also to stop once the step only takes rows towards their bounds.
    """

    tolerance: float
    seeks_separation: bool = True

    def is_met(self, current: Iterate, proposed: Iterate) -> bool:
        information, decrement = proposed.information, proposed.newton_decrement
        assert isinstance(information, AbsorbingInformation)
        family, deviance = self.likelihood.family, abs(proposed.deviance)
        if self.step_is_rounding(current, proposed) or decrement <= NEGLIGIBLE * deviance:
            return information.is_exact or self.step_is_rounding(current, current)
        is_close = information.is_exact and decrement <= self.tolerance * deviance
        if not has_no_units(family):
            return is_close
        may_be_separated = self.seeks_separation and family.attains_bounds
        if not (is_close or (may_be_separated and decrement > SLOW * current.newton_decrement)):
            return False

        def largest(block: Block) -> Array:
            change = block.times(proposed.step)
            others = np.where(_towards_bound(family, block.y, change), 0, change)
            return np.array([np.abs(x).max(initial=0) for x in (change, others)])

        of_all, of_others = self.likelihood.design.total(largest, lambda a, b: np.maximum(a, b))
        if is_close and of_all <= SETTLED * math.sqrt(self.tolerance):
            return True
        return bool(may_be_separated and of_others < STILL and of_all > LEAVING)

    def reuses_information(self, previous: Iterate, current: Iterate) -> bool:
        return False


def leaving(family: Distribution, beta: Array, step: Array, block: Block) -> Array:
    """Which rows a step takes on towards a bound that they have all but reached."""
    change = block.times(step)
    _, score, weight = family.working(block.y, block.predictor(beta))
    is_pulled = np.abs(weight * change) >= LEAST_PULL * np.abs(score)
    return _towards_bound(family, block.y, change) & (np.abs(change) > LEAVING) & is_pulled


def _towards_bound(family: Distribution, y: Array, change: Array) -> Array:
    is_low, is_high = family.observed_classes(y)
    return np.where(change > 0, ~is_low, ~is_high)
