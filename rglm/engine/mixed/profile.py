"""The ends of profile-likelihood intervals in a mixed model.

To hold a coefficient, a standard deviation or a correlation at a value is to keep the parameters
in a plane, once Λ is written as the Cholesky factor that starts with the columns concerned. The
least −2ℓ in that plane is the profile, and Brent's method finds where it reaches its limit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import linalg
lazy from scipy.optimize import brentq

from rglm.arrays import Array, upper_triangle
from rglm.engine.descent import TOLERANCE, Criterion, Point, descend, minimise
from rglm.engine.estimate import Estimate
from rglm.engine.information import Information
from rglm.engine.mixed.covariances import Covariances
from rglm.engine.mixed.laplace import Laplace
from rglm.engine.mixed.rows import MixedDesign
from rglm.engine.mixed.structure import block_diagonal
from rglm.engine.stopping import Control
from rglm.families import Distribution

CONTROL = Control(epsilon=1e-6, maxit=60)  # for each point of a profile: beyond every printed digit
MAX_STEPS = 40  # each twice the last, by when a profile that is still low never rises
LOWER = 1e-3  # in −2ℓ: a point so far below the fit is not on its profile
MAX_HALVINGS = 5  # of a step that leads where the likelihood is not defined
TOWARDS_ZERO = 0.75  # the share of the way there that one step may take a positive parameter
PRECISION = 1e-6  # of an end, as a share of its distance from the estimate


class Plane(NamedTuple):
    """The points origin + y @ axes, where some entries of y may have to stay `positive`."""

    origin: Array
    axes: Array
    positive: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Within(Criterion):
    """A criterion in a plane. Each point's state is the same point of the whole criterion."""

    whole: Criterion
    plane: Plane

    def seen(self, y: Array, point: Point) -> Point:
        return Point(y, point.value, self.plane.axes @ point.gradient, point)

    def at(self, x: Array, near: Point, tolerance: float) -> Point:
        return self.seen(x, self.whole.at(self._lifted(x), near.state, tolerance))

    def nudged(self, x: Array, near: Point) -> Point:
        return self.seen(x, self.whole.nudged(self._lifted(x), near.state))

    def curvature(self, point: Point) -> Array:
        return self.plane.axes @ self.whole.curvature(point.state) @ self.plane.axes.T

    def reach(self, point: Point) -> Array:
        reach = 1 / (np.abs(self.plane.axes) / self.whole.reach(point.state)).max(axis=1)
        for j in self.plane.positive:
            reach[j] = min(reach[j], TOWARDS_ZERO * point.x[j])
        return reach

    def nudge(self, point: Point) -> float:
        return self.whole.nudge(point.state)

    def _lifted(self, y: Array) -> Array:
        return self.plane.origin + y @ self.plane.axes


class Profiles:
    """Those of a fit by maximum likelihood.

    Attributes:
        laplace: Its criterion, in which every entry of each set's Λ is a parameter.
        critical: The root of the rise in −2ℓ at the ends of an interval.
        whitening: The map from the engine's effects to those of the columns themselves.
        root: Λ in the columns' own units.
        leading: The estimates of β and of any extra parameter.
    """

    def __init__(self, found: Estimate, design: MixedDesign, family: Distribution, critical: float):
        assert found.mixed
        extras = [math.log(found.mixed.dispersion)] * family.estimates_dispersion
        if family.estimates_theta:
            extras = [math.log(found.family.arguments()["theta"])]
        covariances = Covariances.of(design.groupings, triangular=False)
        self.laplace = Laplace(design, family, covariances, len(extras), found.mixed.nodes)
        self.critical, self.is_singular = critical, any(found.mixed.singular)
        self.whitening = block_diagonal(design.whitenings)
        self.root = block_diagonal(found.mixed.roots)
        self.leading = np.append(found.beta, extras)

    # What can be held

    def of_leading(
        self, gradient: Array, sides: list[int], unit: float | None = None
    ) -> list[float]:
        """For a combination of β and the extra parameter. `unit` stands in for its error."""
        start, axes = self._frame(None, ())
        gradient = np.append(gradient, np.zeros(len(start) - len(gradient)))
        others = linalg.null_space(gradient[None, : len(self.leading)]).T
        axes = np.vstack([others @ axes[: len(self.leading)], axes[len(self.leading) :]])

        def plane(value: float) -> Plane:
            return Plane(gradient * value / (gradient @ gradient), axes)

        walk = _Walk(self, start, plane, gradient @ start, self.is_singular)
        return [walk.end(side, side * math.inf, unit) for side in sides]

    def of_sd(self, number: int, column: int) -> list[float]:
        """For the standard deviation of one column of a correlated set."""
        start, axes = self._frame(number, (column,))
        own = self._first_axis(number)
        estimate = float(np.linalg.norm(self.root[self.laplace.covariances.sets[number]][column]))
        walk = _Walk(
            self, start, lambda sd: Plane(sd * axes[own], np.delete(axes, own, 0)), estimate
        )
        return [walk.end(-1, 0.0), walk.end(1, math.inf)]

    def of_correlation(self, number: int, first: int, second: int, estimate: float) -> list[float]:
        """For that of two columns. At ρ = sin a, Λ's second row lies along (sin a, cos a)."""
        start, axes = self._frame(number, (first, second))
        own, block = self._first_axis(number), self.laplace.covariances.sets[number]
        along, across = own + 1, own + block.stop - block.start

        def plane(angle: float) -> Plane:
            turned = axes.copy()
            turned[along] = math.sin(angle) * axes[along] + math.cos(angle) * axes[across]
            # A standard deviation that passed through zero would turn the correlation's sign.
            return Plane(0 * start, np.delete(turned, across, 0), (own, along))

        if math.isnan(estimate):
            return [-1.0, 1.0]
        walk = _Walk(self, start, plane, math.asin(estimate))
        # If either variance may be zero, the correlation may be anything.
        for i in (first, second):
            if self.of_sd(number, i)[0] == 0:
                return [-1.0, 1.0]
        return [math.sin(walk.end(side, side * math.pi / 2, 0.2)) for side in (-1, 1)]

    def _first_axis(self, number: int) -> int:
        widths = [x.stop - x.start for x in self.laplace.covariances.sets[:number]]
        return len(self.leading) + sum(q * (q + 1) // 2 for q in widths)

    def _frame(self, number: int | None, firsts: tuple[int, ...]) -> tuple[Array, Array]:
        """The estimate and all free axes, where one set's Λ is triangular with some rows first."""
        covariances, count = self.laplace.covariances, len(self.leading)
        root, axes = np.zeros(self.root.shape), list(np.eye(count, count + covariances.count))
        for k, own in enumerate(covariances.sets):
            width, inverse = own.stop - own.start, np.linalg.inv(self.whitening[own, own])
            order = list(dict.fromkeys([*firsts, *range(width)]))
            columns = inverse[:, order] if k == number else np.eye(width)
            triangle = upper_triangle(np.linalg.solve(columns, inverse @ self.root[own, own]).T).T
            root[own, own] = columns @ (triangle * np.copysign(1, triangle.diagonal()))
            for j, i in zip(*np.triu_indices(width)):
                axis = np.zeros(root.shape)
                axis[own, own.start + j] = columns[:, i]
                axes.append(np.append(np.zeros(count), axis[covariances.entries]))
        return np.append(self.leading, root[covariances.entries]), np.array(axes)


class _Walk:
    """One profile, whose every point starts from the nearest one that is known."""

    def __init__(
        self,
        profiles: Profiles,
        start: Array,
        plane: Callable[[float], Plane],
        estimate: float,
        is_wary: bool = True,
    ) -> None:
        """If `is_wary`, each point is proven, since a variance of zero can be a saddle."""
        self.laplace, self.critical, self.plane = profiles.laplace, profiles.critical, plane
        self.estimate, self.is_wary = estimate, is_wary
        self.best = self.laplace.at(start, None, 0.0)
        self.hessian, self.known = self.laplace.curvature(self.best), {estimate: self.best}
        first = plane(estimate)
        self.sizes = np.linalg.lstsq(first.axes.T, start - first.origin)[0]

    @np.errstate(all="ignore")
    def end(self, side: int, bound: float, unit: float | None = None) -> float:
        """Where the profile reaches its limit, or else the bound. NaN if it cannot be followed."""
        excess, inside = cache(self._excess), self.estimate
        step, halvings = side * 1.05 * self.critical * (unit or self._error()), 0
        for _ in range(MAX_STEPS):
            if inside == bound:
                break
            trial = side * min(side * (inside + step), side * bound)
            if math.isnan(excess(trial)):
                step, halvings = (trial - inside) / 2, halvings + 1
                if halvings > MAX_HALVINGS:
                    return math.nan
            elif excess(trial) > 0:
                precision = PRECISION * abs(trial - self.estimate)
                try:
                    return float(brentq(excess, inside, trial, xtol=precision))
                except ValueError:  # a point between them is not defined
                    return math.nan
            else:
                inside, step = trial, 2 * step
        return bound

    def _error(self) -> float:
        """A rough standard error: how far the plane moves for a rise of 1 in −2ℓ."""
        move = self._nearest(self.plane(self.estimate + 1), self.best.x)[1] - self.best.x
        return math.sqrt(2 / (move @ self.hessian @ move))

    def _nearest(self, plane: Plane, x: Array) -> tuple[Array, Array]:
        """The point of a plane at which −2ℓ would be least, were it quadratic about x."""
        pull = plane.axes @ self.hessian
        y = Information(pull @ plane.axes.T).solve(pull @ (x - plane.origin))
        for j in plane.positive:
            y[j] = max(y[j], (1 - TOWARDS_ZERO) * abs(self.sizes[j]))
        return y, plane.origin + y @ plane.axes

    def _excess(self, value: float) -> float:
        """The root of the rise in −2ℓ, less its critical value."""
        if value == self.estimate:
            return -self.critical
        near, plane = self.known[min(self.known, key=lambda x: abs(x - value))], self.plane(value)
        within, (y, x) = Within(self.laplace, plane), self._nearest(plane, near.x)
        point = within.seen(y, self.laplace.at(x, near, CONTROL.epsilon))
        if math.isnan(point.value):
            return math.nan
        with self.laplace.mixed.blas_threads():
            if self.is_wary:
                point = minimise(within, point, CONTROL).point
            else:
                point = descend(within, point, None, TOLERANCE * CONTROL.epsilon, CONTROL.maxit)[0]
        if point.value < self.best.value - LOWER:  # as where Laplace's approximation breaks down
            return math.nan
        self.known[value] = point.state
        return math.sqrt(max(point.value - self.best.value, 0)) - self.critical
