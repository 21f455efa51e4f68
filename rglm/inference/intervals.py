"""Confidence intervals for coefficients."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.engine.boundary import STRENGTHS, follow_barrier
from rglm.engine.firth import Penalised
from rglm.engine.irls import irls
from rglm.engine.likelihood import Likelihood, Point
from rglm.engine.starts import mean_start
from rglm.engine.stopping import Control, Rule
from rglm.errors import ConvergenceWarning, GLMError, choice, listing, suggestion, warn
from rglm.models.model import Model
from rglm.models.wald import coefficient_tests, critical_value
from rglm.progress import progress

MAX_STEPS = 200
CONTROL = Control()


def confint(
    fit: Model, parm: Any = None, level: float = 0.95, method: str | None = None, vcov: Any = None
) -> pd.DataFrame:
    """Confidence intervals for coefficients. R: `confint`, `confint.default`.

    Args:
        fit: A fitted model.
        parm: A coefficient's name or position, or a list of them. The default is all.
        level: The coverage.
        method: "profile" (the default) solves for the values at which the profile likelihood has
            fallen by its limit. An end may be infinite under separation, and a Firth fit's
            likelihood is penalised. "wald" is symmetric, from the standard error.
        vcov: A covariance matrix, or a name such as "HC3", for Wald intervals.

    Examples:
        >>> confint(glm("am ~ wt", mtcars, Binomial())).round(2)
                     2.5 %  97.5 %
        (Intercept)   5.21   23.63
        wt           -7.70   -1.83
    """
    method = choice(
        "method", method or ("profile" if vcov is None else "wald"), ("profile", "wald")
    )
    if method == "profile" and vcov is not None:
        raise GLMError('A profile interval uses the likelihood, not vcov. Ask for method="wald".')
    wanted, wald = _positions(fit, parm), coefficient_tests(fit, vcov)
    if vcov is None and not (fit._is_lm and method == "profile"):
        wald = wald._replace(df=math.inf)
    ends = np.column_stack(wald.interval(level))[wanted]
    if method == "profile" and not fit.family.linear:  # least squares has a quadratic profile
        profile = _Profile(fit, critical_value(level))
        for row, j in enumerate(progress("confint", wanted, "coefficient")):
            if np.isfinite(wald.error[j]):
                ends[row] = profile.end(j, -1), profile.end(j, 1)
    labels = [f"{float(f'{100 * share:.10g}'):g} %" for share in ((1 - level) / 2, (1 + level) / 2)]
    return pd.DataFrame(ends, fit._names[wanted], labels)


def _positions(fit: Model, parm: Any) -> list[int]:
    names = list(fit._names)
    if parm is None:
        return list(range(len(names)))
    positions: list[Any] = []
    for given in [parm] if np.isscalar(parm) else parm:
        if given not in (names if isinstance(given, str) else range(len(names))):
            raise GLMError(
                f"There is no coefficient {given!r}.{suggestion(given, names)} "
                f"The fit has {listing(names)}."
            )
        positions.append(names.index(given) if isinstance(given, str) else given)
    return positions


class _Profile:
    """Moves one coefficient away from its estimate, refitting the others, until the root of the
    rise in deviance reaches the critical value. That root is nearly linear, so Newton's method
    on it needs few steps."""

    @np.errstate(all="ignore")
    def __init__(self, fit: Model, critical: float) -> None:
        found = fit._estimate
        if not (found.converged or fit._infinite):
            raise GLMError(
                "The fit did not converge, so it cannot be profiled. Try a larger maxit."
            )
        self.fit, self.critical, self.scale = fit, critical, fit.dispersion
        self.likelihood = (Penalised if fit._call.method == "firth" else Likelihood)(
            found.design, found.family
        )
        point = self.likelihood.at(found.beta)
        if found.family.has_boundary:  # walk well inside the valid means: see `_measured`
            self.likelihood = replace(
                self.likelihood, observed=True, barrier=STRENGTHS[0] * self.scale
            )
            with suppress(GLMError):
                point = mean_start(self.likelihood)
        self.best = self._optimum(self.likelihood, point)
        top = self._measured(self.likelihood, self.best)
        self.floor = top.deviance - top.gain
        self.gradients = fit._to_coefficients(np.eye(fit.rank))

    def _optimum(self, likelihood: Likelihood, point: Point) -> Point:
        """Try the old information first, and Newton's method if that is slow."""
        for attempt, limit in (
            (likelihood, 6),
            (replace(likelihood, observed=True), CONTROL.maxit),
        ):
            rule = Rule(attempt, CONTROL, 1e-8 * self.scale)
            if not rule.is_close(point):
                point = irls(
                    attempt, point if limit == 6 else attempt.at(point.beta), rule, limit
                ).point
        return point

    def _measured(self, likelihood: Likelihood, point: Point) -> Point:
        """The optimum without the barrier, if there is one."""
        if not likelihood.barrier:
            return point
        return follow_barrier(likelihood, point._replace(dispersion=self.scale), CONTROL)[0].point

    @np.errstate(all="ignore")
    def end(self, j: int, side: int) -> float:
        gradient, point = self.gradients[:, j], self.best
        estimate = float(gradient @ self.fit._estimate.beta)
        likelihood = replace(self.likelihood, fixed=gradient[None])
        unit = math.sqrt(self.scale * gradient @ point.information.solve(gradient))
        separation, infinite = (
            self.fit._estimate.separation,
            self.fit._names[j] in self.fit._infinite,
        )
        if separation and infinite:
            if side * gradient @ separation.direction > 1e-7 * np.linalg.norm(
                gradient / separation.scale
            ):
                return side * math.inf
            unit = float(np.linalg.norm(gradient / separation.scale))  # its error means nothing

        inside, outside, at = 0.0, math.inf, side * (gradient @ point.beta - estimate)
        move = max(at, 0) + self.critical * unit - at
        for _ in range(MAX_STEPS):
            tangent = point.information.solve(gradient)
            tangent *= side / (gradient @ tangent)
            reuse = None if separation or likelihood.barrier else point.information
            trial = likelihood.at(point.beta + move * tangent, reuse)
            if not trial.deviance < point.deviance + 30 * self.critical**2 * self.scale:
                if abs(move := move / 2) < 1e-9 * unit:  # the means can go no further
                    return estimate + side * at
                continue
            point, at = self._optimum(likelihood, trial), at + move
            found = self._measured(likelihood, point)
            root = math.sqrt(max(found.deviance - found.gain - self.floor, 0) / self.scale) * (
                at > 0
            )
            inside, outside = (max(at, 0), outside) if root < self.critical else (inside, at)
            tangent = found.information.solve(gradient)
            slope = -side * (found.score @ tangent) / (gradient @ tangent) / self.scale
            newton = (
                (self.critical - root) * root / slope if slope > 0 and root > 1e-3 else math.inf
            )
            if abs(newton) < 1e-3 * unit and abs(self.critical - root) < 1e-3:
                return estimate + side * (at + newton)
            if at > 1e4 * (abs(estimate) + unit):
                return side * math.inf
            move = min(newton, 2 * abs(move) if outside == math.inf else math.inf)
            if outside < math.inf and not inside < at + move < outside:
                move = (inside + outside) / 2 - at
        warn(f"The profile of {self.fit._names[j]} did not converge.", ConvergenceWarning)
        return math.nan
