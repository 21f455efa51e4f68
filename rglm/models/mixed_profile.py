"""Profile intervals for a mixed model's coefficients and variances, as a verb asks for them."""

import math

import numpy as np

from rglm.arrays import Array
from rglm.engine.mixed.profile import Profiles
from rglm.engine.mixed.rows import MixedDesign
from rglm.errors import ConvergenceWarning, warn
from rglm.models.fitted import Fitted
from rglm.models.profile import endless_sides, require_maximum
from rglm.models.variances import Component


class MixedProfile:
    """As in lme4, it is the likelihood that is profiled, also for a fit by REML."""

    @np.errstate(all="ignore")
    def __init__(self, fit: Fitted, critical: float) -> None:
        fit.require_rows()
        self.fit = fit = fit.by_maximum_likelihood()
        require_maximum(fit)
        assert fit.mixed
        model = fit.model
        at_limit = model.distribution.estimates_theta and fit.theta == math.inf
        design = MixedDesign(model.plain().design, fit.mixed.groupings)
        family = fit.family if at_limit else model.distribution
        self.profiles = Profiles(fit.estimate, design, family, critical)

    @np.errstate(all="ignore")
    def ends(self, weights: Array, name: str, is_infinite: bool) -> list[float]:
        """The lower and the upper end for a combination of the coefficients."""
        gradient = self.fit.parameters.gradients(weights[None])[0]
        endless, unit = endless_sides(self.fit, gradient) if is_infinite else ([], None)
        sides = [side for side in (-1, 1) if side not in endless]
        ends = dict(zip(sides, self.profiles.of_leading(gradient, sides, unit)))
        return _checked([ends.get(side, side * math.inf) for side in (-1, 1)], name)

    @np.errstate(all="ignore")
    def of_component(self, component: Component) -> list[float]:
        """The same for a standard deviation or a correlation."""
        assert self.fit.mixed
        match component.place:
            case (number, column):
                ends = self.profiles.of_sd(number, column)
            case (number, i, j):
                estimate = self.fit.mixed.sets[number].correlation[i, j]
                ends = self.profiles.of_correlation(number, i, j, estimate)
            case _:  # σ, from log φ
                gradient = np.append(np.zeros(self.fit.rank), 0.5)
                ends = np.exp(self.profiles.of_leading(gradient, [-1, 1])).tolist()
        return _checked(ends, component.name)


def _checked(ends: list[float], name: str) -> list[float]:
    if np.isnan(ends).any():
        warn(f"The profile of {name} did not converge.", ConvergenceWarning)
    return ends
