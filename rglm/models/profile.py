"""The ends of profile-likelihood intervals.

One coefficient moves away from its estimate, with the others refitted, until the root of the rise
in deviance reaches the critical value. As in Venzon and Moolgavkar (1988), each end is solved for
directly, with no grid. That root is nearly linear in the coefficient, so Newton's method is quick.
Bisection takes over where a Newton step would leave the bracket. On large data `series.py` finds
most ends together, and gives the search a start for the rest.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.engine.boundary import BARRIERS, follow_central_path
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.separation import NONZERO_SHARE
from rglm.engine.starts import mean_start
from rglm.engine.stopping import Control
from rglm.engine.strategies import refit
from rglm.errors import ConvergenceWarning, GLMError, warn
from rglm.families.composite import Composite
from rglm.models.fitted import Fitted
from rglm.models.series import Centre, End, ends_by_series

MAX_STEPS = 200  # enough to double a move to any size, and then to bisect it to any precision
DEVIANCE_TOLERANCE = 1e-8  # times φ, for each refit: far below what moves a printed digit
UNFINISHED = 1e-3  # times φ: a refit that still promises this fall began too far out in a tail
OVERSHOOT = 30  # times the critical rise in deviance: a move that costs more is halved unfitted
# In standard errors:
FINAL_MOVE = 1e-3  # a Newton step this small leaves an error near its square
LEAST_MOVE = 1e-9  # if no larger move is valid, the means are at the end of their range
UNBOUNDED = 1e4  # times the estimate plus its error: a profile still low out there never rises

SERIES_ROWS = 5000  # with fewer, a series is seldom exact, and a search is quick
SERIES_LEAST = 3  # combinations: for fewer in memory, its passes cost more than they save
SERIES_BATCH = 128  # combinations that share passes, which bounds the memory for them
WILD_START = 2  # times Wald's move: a series that asks for more has broken down


class Wanted(NamedTuple):
    """A combination of the coefficients whose interval is asked for."""

    weights: Array
    name: str
    is_infinite: bool


class Profile:
    """The profile deviance of a fit's coefficients.

    Attributes:
        fit: The fit.
        critical: The value of the root √((D − D̂)/φ) at the ends of an interval.
        dispersion: φ.
        beta: The estimate, with the effects of any absorbed factors.
        likelihood: The one that is profiled, with a barrier if the means have a boundary.
        best: The iterate at its maximum.
        least_deviance: D̂, without the barrier.
    """

    @np.errstate(all="ignore")
    def __init__(self, fit: Fitted, critical: float) -> None:
        require_maximum(fit)
        self.beta = fit.estimate.with_effects
        self.fit, self.critical, self.dispersion = fit, critical, fit.dispersion
        self.likelihood = self._objective(None)
        start = fit.model.objective().at(self.beta)
        if self.likelihood.barrier:
            with suppress(GLMError):
                start = mean_start(self.likelihood)
        self.best = self._refit(self.likelihood, start)
        maximum = self._without_barrier(self.likelihood, self.best)
        self.least_deviance = maximum.deviance - maximum.newton_decrement

    def _objective(self, held: Array | None) -> Likelihood:
        likelihood = self.fit.model.restricted(hold=held).objective()
        if not self.fit.family.has_boundary:
            return likelihood
        # Walk well inside the valid means, and measure at their edge.
        return replace(likelihood, observed=True, barrier=BARRIERS[0] * self.dispersion)

    def each(self, wanted: Iterable[Wanted]) -> Iterator[list[float]]:
        """The lower and the upper end for each combination, in turn."""
        wanted = iter(wanted)
        while batch := list(islice(wanted, SERIES_BATCH)):
            gradients = self.fit.parameters.gradients(np.array([x.weights for x in batch]))
            gradients = np.pad(gradients, ((0, 0), (0, len(self.beta) - gradients.shape[1])))
            for own, gradient, pair in zip(batch, gradients, self._by_series(gradients)):
                yield [self._end(own, gradient, side, end) for side, end in zip((-1, 1), pair)]

    def _by_series(self, gradients: Array) -> Sequence[tuple[End | None, End | None]]:
        if (len(gradients) < SERIES_LEAST and self.likelihood.design.in_memory) or not self._centre:
            return [(None, None)] * len(gradients)
        return ends_by_series(self._centre, gradients.T, self.critical)

    @cached_property
    def _centre(self) -> Centre | None:
        """The maximum, if the deviance about it is a smooth sum over many rows of one η each."""
        fit, likelihood = self.fit, self.likelihood
        if likelihood.design.count < SERIES_ROWS:
            return None
        if likelihood.design.outputs > 1 or likelihood.penalised or likelihood.barrier:
            return None
        if fit.absorbed or isinstance(fit.family, Composite):
            return None
        separation = fit.estimate.separation
        separating = separation.direction if separation else None
        return Centre.near(likelihood, self.best, self.dispersion, separating)

    def _end(self, wanted: Wanted, gradient: Array, side: int, near: End | None) -> float:
        near = None if wanted.is_infinite else near
        if near and near.is_exact:
            return float(gradient @ near.beta)
        unit = math.sqrt(self.dispersion * gradient @ self.best.information.solve(gradient))
        if wanted.is_infinite:
            endless, unit = endless_sides(self.fit, gradient)
            if side in endless:
                return side * math.inf
        distance = self._distance(side * gradient, unit, near.beta if near else None)
        if math.isnan(distance):
            warn(f"The profile of {wanted.name} did not converge.", ConvergenceWarning)
        return float(gradient @ self.beta) + side * distance

    @np.errstate(all="ignore")
    def _distance(self, gradient: Array, unit: float, start: Array | None) -> float:
        """How far gradient · β can rise above its estimate. `unit` is about a standard error."""
        likelihood, iterate = self._objective(gradient[None]), self.best
        estimate = gradient @ self.beta
        information_is_steady = not (self.fit.infinite or likelihood.barrier)
        allowed_rise = OVERSHOOT * self.critical**2 * self.dispersion
        inside, outside = 0.0, math.inf  # distances that bracket the end
        distance = gradient @ iterate.beta - estimate  # not zero under a barrier
        move = max(distance, 0) + self.critical * unit - distance  # to the end of Wald's interval
        if start is not None and not 0 < gradient @ start - estimate < WILD_START * move:
            start = None
        for _ in range(MAX_STEPS):
            beta = iterate.beta + move * _tangent(iterate, gradient) if start is None else start
            start = None
            trial = likelihood.at(beta, iterate.information if information_is_steady else None)
            if not trial.deviance < iterate.deviance + allowed_rise:
                move /= 2
                if abs(move) < LEAST_MOVE * unit:
                    return distance
                continue
            trial = self._refit(likelihood, trial)
            if not trial.newton_decrement < UNFINISHED * self.dispersion:
                move /= 2
                continue

            iterate = trial
            distance = gradient @ iterate.beta - estimate  # a huge refit lets it slip by rounding
            root, slope = self._root(likelihood, iterate, gradient) if distance > 0 else (0.0, 0.0)
            if root < self.critical:
                inside = max(distance, 0)
            else:
                outside = distance
            newton = (self.critical - root) / slope if slope > 0 else math.inf
            if abs(newton) < FINAL_MOVE * unit and abs(self.critical - root) < FINAL_MOVE:
                return distance + newton
            if distance > UNBOUNDED * (abs(estimate) + unit):
                return math.inf

            if outside == math.inf:
                move = min(newton, 2 * abs(move))
            elif inside < distance + newton < outside:
                move = newton
            else:
                move = (inside + outside) / 2 - distance
        return math.nan

    def _root(
        self, likelihood: Likelihood, iterate: Iterate, gradient: Array
    ) -> tuple[float, float]:
        """The root of the scaled rise in deviance, and its slope along the profile."""
        iterate = self._without_barrier(likelihood, iterate)
        rise = iterate.deviance - iterate.newton_decrement - self.least_deviance
        root = math.sqrt(max(rise, 0) / self.dispersion)
        half_slope_of_square = -iterate.score @ _tangent(iterate, gradient) / self.dispersion
        return root, half_slope_of_square / root if root > 0 else 0.0

    def _refit(self, likelihood: Likelihood, start: Iterate) -> Iterate:
        return refit(likelihood, start, DEVIANCE_TOLERANCE * self.dispersion)

    def _without_barrier(self, likelihood: Likelihood, iterate: Iterate) -> Iterate:
        if not likelihood.barrier:
            return iterate
        start = iterate._replace(dispersion=self.dispersion)
        return follow_central_path(likelihood, start, Control()).iterate


def require_maximum(fit: Fitted) -> None:
    """Refuse a fit that has not reached one, or its limit."""
    if not (fit.converged or fit.infinite):
        raise GLMError("The fit did not converge, so it cannot be profiled.")


def endless_sides(fit: Fitted, gradient: Array) -> tuple[list[int], float]:
    """For an infinite estimate, the sign of its endless side, and a unit in place of its error."""
    separation = fit.estimate.separation
    if not separation:
        fit.require_rows()
    assert separation
    unit, along = (
        float(np.linalg.norm(gradient / separation.scale)),
        gradient @ separation.direction,
    )
    return [side for side in (-1, 1) if side * along > NONZERO_SHARE * unit], unit


def _tangent(iterate: Iterate, gradient: Array) -> Array:
    """How the best coefficients change for each unit of gradient · β."""
    direction = iterate.information.solve(gradient)
    return direction / (gradient @ direction)
