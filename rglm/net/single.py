"""One λ of a path as a `Fitted`, so that residuals, `performance` and its plots serve unchanged.

It has no information matrix, so it never reaches the user, nor a verb that needs errors.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.engine.estimate import Estimate
from rglm.engine.information import Information
from rglm.engine.net.loss import against_reference
from rglm.engine.net.path import Net, Problem, Solutions
from rglm.errors import GLMError
from rglm.families import Distribution
from rglm.models.fitted import Fitted
from rglm.models.model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class _PenalisedModel(Model):
    net: Net
    strength: float

    def fit(self, start: Array | None = None) -> Estimate:
        problem = Problem(self.design, self.distribution, self.net, self.control)
        found = problem.path(np.array([self.strength]))
        if found.failed_at is not None:
            raise GLMError(failure(self.distribution, found))
        estimate = Single.estimate_of(self.design, self.distribution, found.coefficients[0])
        return replace(estimate, converged=not found.is_separated)


@dataclass(frozen=True, eq=False, repr=False)
class Single(Fitted[Any]):
    """The fit at one λ. Its model, which cross-validation refits, has the same penalty."""

    net: Net = field(kw_only=True)
    strength: float = field(kw_only=True)

    @staticmethod
    def estimate_of(design: Design, family: Distribution, coefficients: Array) -> Estimate:
        beta = against_reference(coefficients).ravel()
        return Estimate(design, family, beta, math.nan, Information(np.eye(0)), None, 0, True)

    @property
    def model(self) -> Model:
        control = replace(self.call.control, trace=False)
        return _PenalisedModel(
            self.design, self.family, None, control, net=self.net, strength=self.strength
        )


def failure(family: Distribution, found: Solutions) -> str:
    """Why a path may have ended early."""
    cause = "Try a larger maxit or epsilon."
    if family.has_boundary:
        cause = (
            f"It may lie where the {family.link.name} link stops giving valid means. Try the "
            "family's default link."
        )
    return f"No solution was found at lambda = {found.failed_at:.4g}. {cause}"
