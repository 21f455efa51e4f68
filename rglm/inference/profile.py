"""The ends of profile-likelihood intervals.

One coefficient moves away from its estimate, with the others refitted, until the root of the rise
in deviance reaches the critical value. That root is nearly linear, so Newton's method is quick.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.engine.boundary import STRENGTHS, follow_barrier
from rglm.engine.firth import FirthLikelihood
from rglm.engine.irls import irls
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.starts import mean_start
from rglm.engine.stopping import Control, Rule
from rglm.errors import ConvergenceWarning, GLMError, warn
from rglm.models.model import Model

MAX_STEPS = 200
CONTROL = Control()


class Profile:
    @np.errstate(all="ignore")
    def __init__(self, fit: Model, critical: float) -> None:
        found = fit._estimate
        if not (found.converged or fit._infinite):
            raise GLMError("The fit did not converge, so it cannot be profiled.")
        self.fit, self.critical, self.scale = fit, critical, fit.dispersion
        self.gradients = fit._to_coefficients(np.eye(fit.rank))
        kind = FirthLikelihood if fit._call.method == "firth" else Likelihood
        self.likelihood = kind(found.design, found.family)
        point = self.likelihood.at(found.beta)
        if found.family.has_boundary:  # walk well inside the valid means, and measure at their edge
            barrier = STRENGTHS[0] * self.scale
            self.likelihood = replace(self.likelihood, observed=True, barrier=barrier)
            with suppress(GLMError):
                point = mean_start(self.likelihood)
        self.best = self._optimum(self.likelihood, point)
        top = self._without_barrier(self.likelihood, self.best)
        self.floor = top.deviance - top.newton_decrement

    def end(self, j: int, side: int) -> float:
        """The lower (side −1) or the upper (side 1) end for coefficient j."""
        gradient, found = self.gradients[:, j], self.fit._estimate
        unit = math.sqrt(self.scale * gradient @ self.best.information.solve(gradient))
        if found.separation and self.fit._names[j] in self.fit._infinite:
            unit = float(np.linalg.norm(gradient / found.separation.scale))  # it has no error
            if side * gradient @ found.separation.direction > 1e-7 * unit:
                return side * math.inf
        distance = self._distance(side * gradient, unit)
        if math.isnan(distance):
            warn(f"The profile of {self.fit._names[j]} did not converge.", ConvergenceWarning)
        return float(gradient @ found.beta) + side * distance

    @np.errstate(all="ignore")
    def _distance(self, gradient: Array, unit: float) -> float:
        """How far gradient · β can rise above its estimate. `unit` is about a standard error."""
        likelihood, point = replace(self.likelihood, constraints=gradient[None]), self.best
        estimate = gradient @ self.fit._estimate.beta
        smooth = not (self.fit._infinite or likelihood.barrier)  # so old information will serve
        inside, outside, at = 0.0, math.inf, gradient @ point.beta - estimate
        move = max(at, 0) + self.critical * unit - at
        for _ in range(MAX_STEPS):
            beta = point.beta + move * _tangent(point, gradient)
            trial = likelihood.at(beta, point.information if smooth else None)
            if not trial.deviance < point.deviance + 30 * self.critical**2 * self.scale:
                if abs(move := move / 2) < 1e-9 * unit:  # the means can go no further
                    return at
                continue
            point, at = self._optimum(likelihood, trial), at + move
            root, slope = self._root(likelihood, point, gradient) if at > 0 else (0.0, 0.0)
            inside, outside = (max(at, 0), outside) if root < self.critical else (inside, at)
            newton = (self.critical - root) / slope if slope > 0 else math.inf
            if abs(newton) < 1e-3 * unit and abs(self.critical - root) < 1e-3:
                return at + newton
            if at > 1e4 * (abs(estimate) + unit):
                return math.inf
            if outside == math.inf:
                move = min(newton, 2 * abs(move))
            else:
                move = newton if inside < at + newton < outside else (inside + outside) / 2 - at
        return math.nan

    def _root(self, likelihood: Likelihood, point: Iterate, gradient: Array) -> tuple[float, float]:
        """The root of the scaled rise in deviance, and its slope along the profile."""
        point = self._without_barrier(likelihood, point)
        root = math.sqrt(max(point.deviance - point.newton_decrement - self.floor, 0) / self.scale)
        rise = -point.score @ _tangent(point, gradient) / self.scale
        return root, rise / root if root > 1e-3 else 0.0

    def _optimum(self, likelihood: Likelihood, point: Iterate) -> Iterate:
        """Try a few steps with the information at hand, then Newton's method."""
        rule = Rule(likelihood, CONTROL, 1e-8 * self.scale)
        if not rule.is_close(point):
            point = irls(likelihood, point, rule, 6).point
        if not rule.is_close(point):
            newton = replace(likelihood, observed=True)
            rule = replace(rule, likelihood=newton)
            point = irls(newton, newton.at(point.beta), rule, CONTROL.maxit).point
        return point

    def _without_barrier(self, likelihood: Likelihood, point: Iterate) -> Iterate:
        if not likelihood.barrier:
            return point
        return follow_barrier(likelihood, point._replace(dispersion=self.scale), CONTROL)[0].point


def _tangent(point: Iterate, gradient: Array) -> Array:
    """How the best coefficients change for each unit of gradient · β."""
    direction = point.information.solve(gradient)
    return direction / (gradient @ direction)
