"""Minimises a criterion that has an exact gradient, such as a mixed model's −2 log-likelihood.

BFGS steps start from the criterion's own rough curvature (Nocedal and Wright, 2006). Where they
end, differences of the gradient give the Hessian. That gives the standard errors, and also proves
the minimum: Newton's step from it promises nothing, and no direction curves downwards.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from rglm.arrays import Array
from rglm.engine.information import Information
from rglm.engine.stopping import Control
from rglm.printing.numbers import format_number

TOLERANCE = 0.01  # times epsilon, for the fall that a step promises: 1e-5 standard errors
PROVEN = 100  # times that, for the fall that Newton's step promises
STALLED = 1e-5  # a promised fall that no step can show is the rounding of a long sum
STEPS_PER_HESSIAN = 30  # BFGS that takes longer has lost its way, as in a curved valley
FAR = 0.1  # of a coordinate's reach: after such a move the rough curvature beats an update
HALVINGS = 25
SUFFICIENT = 1e-4  # of the promised fall (Armijo, 1966)
ROUNDING = 1e-13  # of the criterion
LEAST_BEND = 0.2  # of the curvature along a step, which one update may leave (Powell, 1978)
FLAT = 1e-6  # of the rough curvature: less is none
DOWNWARDS = -1e-4  # of it: more may be only the error of the differences
NOT_LINEAR = 1e3  # times it: the nudge was long, as on the way to a limit, and left that behind
NEGLIGIBLE = 1e-7  # a parameter that costs less than this to make zero is zero
INNER_SHARE = 1e-4  # of the promised fall, to which a criterion's own iteration must converge


class Point(NamedTuple):
    """A criterion at x. The value is NaN where it is not defined.

    Attributes:
        state: What the criterion keeps, to start from at a nearby point.
    """

    x: Array
    value: float
    gradient: Array
    state: Any = None

    @classmethod
    def invalid(cls, x: Array) -> Point:
        return cls(x, math.nan, x * math.nan)


class Criterion(ABC):
    """A function on the scale of −2ℓ."""

    @abstractmethod
    def at(self, x: Array, near: Point, tolerance: float) -> Point:
        """Its value to within the tolerance, and its gradient."""

    def nudged(self, x: Array, near: Point) -> Point:
        """The same very close to a point, and with the same small error as there."""
        return self.at(x, near, 0.0)

    @abstractmethod
    def curvature(self, point: Point) -> Array:
        """A rough Hessian, which is positive definite."""

    @abstractmethod
    def reach(self, point: Point) -> Array:
        """The most that one step may change each coordinate."""

    @abstractmethod
    def nudge(self, point: Point) -> float:
        """The step of a difference, in standard errors: the root of the gradient's own error."""


class Minimum(NamedTuple):
    """Where a search ended.

    Attributes:
        point: That place.
        hessian: The criterion's there.
        nudged: The points from which that was found.
        flat: The directions that have no curvature, of shape (m, P).
    """

    point: Point
    hessian: Array
    nudged: list[Point]
    flat: Array
    iterations: int
    converged: bool


def minimise(criterion: Criterion, point: Point, control: Control) -> Minimum:
    """Search from a valid point."""
    tolerance, iterations, steering = TOLERANCE * control.epsilon, 0, None
    while True:
        limit = min(STEPS_PER_HESSIAN, control.maxit - iterations)
        point, _, steps = descend(criterion, point, steering, tolerance, limit, control.trace)
        iterations += steps
        curvatures, axes, duals, nudged = _principal_axes(criterion, point)
        sizes = np.maximum(np.abs(curvatures), FLAT)
        slopes, steering = axes @ point.gradient, duals.T * sizes @ duals
        promised = slopes**2 @ (1 / sizes) / 2
        is_saddle = curvatures.min(initial=0) < DOWNWARDS
        better = None
        if iterations < control.maxit and (is_saddle or not promised < PROVEN * tolerance):
            step = -(slopes / sizes) @ axes
            if is_saddle:  # as at a variance of zero, where every slope vanishes
                step -= math.copysign(1, slopes[0]) * axes[0] / math.sqrt(sizes[0])
            better = _line_search(criterion, point, step, criterion.reach(point), tolerance)
        if better is None or (is_saddle and better.value > point.value - tolerance):
            is_cut_short = iterations >= control.maxit and is_saddle
            converged = bool(promised < max(STALLED, PROVEN * tolerance)) and not is_cut_short
            flat = axes[np.abs(curvatures) <= FLAT]
            return Minimum(point, steering, nudged, flat, iterations, converged)
        point, iterations = better, iterations + 1


def descend(
    criterion: Criterion,
    point: Point,
    hessian: Array | None,
    tolerance: float,
    limit: int,
    trace: bool = False,
) -> tuple[Point, Array, int]:
    """BFGS steps until one promises too little: the last point and Hessian, and their number."""
    hessian = criterion.curvature(point) if hessian is None else hessian
    for steps in range(limit):
        step = -Information(hessian).solve(point.gradient)
        promised = -step @ point.gradient / 2
        if not promised > tolerance:
            return point, hessian, steps
        reach = criterion.reach(point)
        better = _line_search(criterion, point, step, reach, promised)
        if better is None:
            return point, hessian, steps
        if trace:
            print(f"-2 log-likelihood, less a constant = {format_number(better.value)}")
        move = better.x - point.x
        if (np.abs(move) > FAR * reach).any():
            hessian = criterion.curvature(better)
        else:
            hessian = _updated(hessian, move, better.gradient - point.gradient)
        point = better
    return point, hessian, max(limit, 0)


def with_zeros(criterion: Criterion, minimum: Minimum, which: slice) -> Point:
    """The minimum, where those of some parameters that are all but zero are exactly so."""
    point, is_zero = minimum.point, np.zeros(len(minimum.hessian), bool)
    is_zero[which] = (point.x**2 * minimum.hessian.diagonal() < NEGLIGIBLE)[which]
    if not point.x[is_zero].any():
        return point
    exact = criterion.at(np.where(is_zero, 0.0, point.x), point, 0.0)
    return exact if exact.value < point.value + NEGLIGIBLE else point


def _line_search(
    criterion: Criterion, point: Point, step: Array, reach: Array, promised: float
) -> Point | None:
    """The first point along ever shorter steps that is lower, or as low but for rounding."""
    step = step / max(1, (np.abs(step) / reach).max())
    slack = ROUNDING * abs(point.value)
    for _ in range(HALVINGS):
        trial = criterion.at(point.x + step, point, INNER_SHARE * min(promised, 100))
        slope, rise = step @ point.gradient, trial.value - point.value
        if rise <= SUFFICIENT * slope:
            return trial
        # Rounding hides a small fall, but the mean of the slopes at its two ends still shows it.
        if rise < STALLED + slack and -slope < STALLED and step @ trial.gradient < -slope:
            return trial if abs(step @ trial.gradient) < -slope else None
        step = step / 2
    return None


def _updated(hessian: Array, move: Array, change: Array) -> Array:
    """BFGS's update, damped so that it stays positive definite."""
    expected = hessian @ move
    predicted, found = move @ expected, move @ change
    if found < LEAST_BEND * predicted:
        share = (1 - LEAST_BEND) * predicted / (predicted - found)
        change, found = share * change + (1 - share) * expected, LEAST_BEND * predicted
    return hessian + change[:, None] * (change / found) - expected[:, None] * (expected / predicted)


def _principal_axes(criterion: Criterion, point: Point) -> tuple[Array, Array, Array, list[Point]]:
    """The Hessian's eigenvalues against the rough curvature, rising; their axes, and the duals.

    The differences are along directions that whiten the rough curvature, so that units and
    collinearity cost them no digits. The Hessian is duals′ · diag(eigenvalues) · duals.
    """
    if not point.x.size:
        return np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0)), []
    root, size = Information(criterion.curvature(point)).root, criterion.nudge(point)
    directions = lapack.dtrtri(root)[0].T
    nudged = []
    for x in point.x + size * directions:
        other = criterion.nudged(x, point)
        nudged.append(Point(x, other.value, other.gradient, getattr(other.state, "summary", None)))
    gradients = np.array([other.gradient for other in nudged])
    changes = (gradients - point.gradient) @ directions.T / size
    is_linear = np.abs(changes.diagonal()) < NOT_LINEAR  # or else the rough curvature must serve
    white = np.where(is_linear[:, None], changes, np.eye(len(root)))
    curvatures, vectors = np.linalg.eigh((white + white.T) / 2)
    return curvatures, vectors.T @ directions, vectors.T @ root, nudged
