"""Laplace's approximation to −2ℓ, for any distribution, with its exact gradient.

    −2ℓ(β, θ) ≈ −2 Σ ℓᵢ(xᵢ′β + zᵢ′Λû) + û′û + log |H|,      H = I + Λ′Z′WZΛ

The modes û solve g = Λ′Z′r − u = 0, and W has the observed weights there (Tierney and Kadane,
1986). The parameters x are β, any dispersion or theta as its logarithm, and θ.

The log-determinant changes with each wᵢ by hᵢ = zᵢ′ΛH⁻¹Λ′zᵢ. It also changes through û, which one
more solve carries to every parameter at once (Kristensen and others, 2016).

What runs at every point uses `dot`, whose call costs a third of that of `@` on small arrays.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from rglm.arrays import Array, by_level
from rglm.engine.descent import Criterion, Point
from rglm.engine.information import Information
from rglm.engine.mixed.covariances import Covariances
from rglm.engine.mixed.quadrature import NO_CORRECTION, correction
from rglm.engine.mixed.response import Response, RowState, has_exact_rise
from rglm.engine.mixed.rows import MixedDesign, Passes
from rglm.engine.mixed.structure import Factored, congruent, times
from rglm.families import Distribution

MAX_PASSES = 100  # for the modes
CUT, MAX_CUTS = 0.25, 20  # of a step that fails. More such are against the end of the range of η.
RISE = 1e-11  # the share by which their objective may rise, as a long sum can by rounding
STALLED = 1e-7  # a Newton decrement this small would shrink, were it not rounding error
SAME_ROOT = 0.1  # if Λ changes by a smaller share, the old H predicts the new modes well enough
EXTRA_REACH = 2.0  # in the logarithm of a dispersion or of theta
NUDGES = {True: 1e-6, False: 3e-5}  # by whether ∂w/∂η is exact
MAX_NUDGE = 1e-2


@dataclass(eq=False)
class Modes:
    """The random effects at some parameters, at or close to their modes.

    Attributes:
        response: The distribution there.
        root: Λ.
        u: The flat effects.
        rows: The rows at those.
        penalised: −2 Σ ℓᵢ + u′u.
        scores: Z′r by cell.
        cross: Z′WZ by cell.
        factored: H.
        pulls: −∂Z′r/∂(β, extra), flat along the last axis: from here or from a point nearby.
    """

    response: Response
    beta: Array
    root: Array
    u: Array
    rows: Passes[RowState]
    penalised: float
    scores: Array
    cross: Array
    factored: Factored
    gap: Array
    step: Array
    pulls: Array | None = None


@dataclass(frozen=True, eq=False)
class Laplace(Criterion):
    """The criterion.

    Attributes:
        extras: 1 if the family has a dispersion or a theta to estimate, or else 0.
        nodes: With more than one, adaptive quadrature corrects the approximation.
    """

    mixed: MixedDesign
    family: Distribution
    covariances: Covariances
    extras: int
    nodes: int = 1

    @cached_property
    def leading(self) -> int:
        """The number of parameters before θ."""
        return self.mixed.design.width + self.extras

    def rows_at(self, response: Response, beta: Array, effects: Array) -> Passes[RowState]:
        return self.mixed.seen(partial(RowState, response=response, beta=beta, effects=effects))

    def at(self, x: Array, near: Point | None, tolerance: float) -> Point:
        tolerance = tolerance if self.nodes == 1 else 0.0  # since the nodes rest on the modes
        guesses = [] if near is None else [self._predicted(x, near), near.state.u]
        for u in (*guesses, np.zeros(self.mixed.structure.size)):
            if modes := self._modes(x, u, tolerance):
                modes.pulls = near and near.state.pulls
                return self._point(x, modes)
        return Point.invalid(x)

    def nudged(self, x: Array, near: Point) -> Point:
        modes = self._modes(x, self._predicted(x, near) - near.state.step, math.inf)
        return self._point(x, modes) if modes else Point.invalid(x)

    # The modes

    def _predicted(self, x: Array, near: Point) -> Array:
        """The modes at x if each ℓᵢ were quadratic."""
        structure, old, leading = self.mixed.structure, near.state, self.leading
        root, scores, factored = self.covariances.root(x[leading:]), old.scores, old.factored
        if np.count_nonzero(change := root - old.root):
            scores = scores - times(old.cross, change.dot(structure.spread(old.u)))
            if np.abs(change).max() > SAME_ROOT * np.abs(old.root).max():
                factored = structure.factor(root, old.cross)
        flat = structure.collect(scores)
        if old.pulls is not None:
            flat = flat - (x - near.x)[:leading].dot(old.pulls)
        return old.u + factored.solve(structure.rotated(root.T, flat) - old.u)

    def _modes(self, x: Array, u: Array, tolerance: float) -> Modes | None:
        """Newton's method with shortened steps, from u. None if it fails."""
        structure, width = self.mixed.structure, self.mixed.design.width
        beta, root = x[:width], self.covariances.root(x[self.leading :])
        response = Response.at(self.family, x[width : self.leading])
        least, last, step, cuts = math.inf, math.inf, None, 0
        for _ in range(MAX_PASSES):
            rows = self.rows_at(response, beta, root.dot(structure.spread(u)))
            loss, scores, cross = rows.total(sums_by_cell)
            penalised = float(loss + u.dot(u))
            if not (math.isfinite(penalised) and penalised <= least + RISE * abs(least)):
                if step is None or (cuts := cuts + 1) > MAX_CUTS:
                    return None
                u, step = u - step * (1 - CUT), step * CUT
                continue
            factored = structure.factor(root, cross)
            is_concave = not math.isnan(factored.log_determinant)
            if not is_concave:
                factored = structure.factor(root, rows.total(_concave_cross))
            gap = structure.collect(root.T.dot(scores)) - u
            step = factored.solve(gap)
            decrement = float(step.dot(gap))
            if is_concave and (decrement <= tolerance or last / 2 <= decrement < STALLED):
                parts = (penalised, scores, cross, factored, gap, step)
                return Modes(response, beta, root, u, rows, *parts)
            least, last, u = penalised, decrement, u + step
        return None

    # The value and the gradient

    def _point(self, x: Array, modes: Modes) -> Point:
        structure, root, u = self.mixed.structure, modes.root, modes.u
        more = NO_CORRECTION if self.nodes == 1 else correction(self, modes)
        inverse = modes.factored.inverse_by_cell() * more.stretch
        variances = congruent(root.T, inverse)
        through_weights = modes.rows.total(partial(_rise_by_cell, variances))
        # How the criterion changes with u. The gap makes up for modes that are not quite exact.
        slope = structure.collect(root.T.dot(through_weights)) - 2 * modes.gap + more.slope_in_modes
        adjoint = structure.spread(modes.factored.solve(slope))
        shift = root.dot(adjoint)
        leading = modes.rows.total(partial(_leading_gradient, variances, shift))

        on_effects = through_weights - 2 * modes.scores - times(modes.cross, shift)
        in_root = on_effects.dot(structure.spread(u).T) + modes.scores.dot(adjoint.T)
        in_root += 2 * summed_product(modes.cross, root, inverse)
        gradient = np.concatenate([leading, in_root[self.covariances.entries]]) + more.gradient
        value = modes.penalised + modes.factored.log_determinant + more.value
        value += (slope + modes.gap).dot(modes.step)
        return Point(x, value, gradient, modes) if np.isfinite(gradient).all() else Point.invalid(x)

    # What steers the search

    def curvature(self, point: Point) -> Array:
        """For β it is exact, but for the log-determinant."""
        modes, design, leading = point.state, self.mixed.design, self.leading
        sums, modes.pulls, of_extra = modes.rows.total(_information_sums)
        pulls = self.mixed.structure.rotated(modes.root.T, modes.pulls[: design.width])
        left = Information(
            np.asarray(design.assemble(sums)) - pulls @ modes.factored.solve(pulls).T
        )
        hessian = np.zeros((len(point.x),) * 2)
        hessian[: design.width, : design.width] = (
            2 * (left if left.definite else left.turned_uphill()).matrix
        )
        hessian[design.width : leading, design.width : leading] = 2 * of_extra
        structure = self.mixed.structure
        hessian[leading:, leading:] = self.covariances.curvature(structure, modes.root, modes.cross)
        return hessian

    def reach(self, point: Point) -> Array:
        units = self.covariances.units(self.mixed.structure, point.state.cross)
        reach = np.full(len(point.x), math.inf)
        reach[self.mixed.design.width :] = EXTRA_REACH
        reach[self.leading :] = self.covariances.reach(point.x[self.leading :], units)
        return reach

    def nudge(self, point: Point) -> float:
        size = NUDGES[has_exact_rise(self.family)]
        return min(size * cancellation(point.state.root, point.state.cross), MAX_NUDGE)


def summed_product(cross: Array, root: Array, inverse: Array) -> Array:
    """The sum over cells of Z′WZ · Λ · A, which for A = H⁻¹ is half of ∂ log |H|/∂Λ."""
    if (q := len(root)) == 1:
        return root * np.vdot(cross, inverse)
    pairs = cross.reshape(q * q, -1) @ inverse.reshape(q * q, -1).T
    return np.einsum("abcd,bc->ad", pairs.reshape(q, q, q, q), root)


def cancellation(root: Array, cross: Array) -> float:
    """The root of the factor by which eliminating the effects magnifies rounding."""
    return math.sqrt(1 + np.abs(congruent(root, cross)).max())


# Sums over the rows. These travel to Dask's workers.


def sums_by_cell(rows: RowState) -> tuple[float, Array, Array]:
    return rows.loss.sum(), rows.part.transposed(rows.r), rows.part.cross(rows.w)


def _concave_cross(rows: RowState) -> Array:
    return rows.part.cross(np.abs(rows.w))


def _rise_by_cell(variances: Array, rows: RowState) -> Array:
    """Z′(h ∂w/∂t)."""
    rise = rows.block.along_shift(rows.slopes.rise)
    return rows.part.transposed(rows.part.quadratic(variances) * rise)


def _leading_gradient(variances: Array, shift: Array, rows: RowState) -> Array:
    leverage, moved = rows.part.quadratic(variances), rows.part.times(shift)
    score, pull, rise = rows.slopes
    gradient = rows.block.transposed(leverage * rise - moved * pull - 2 * score)
    if rows.response.extra is None:
        return gradient
    score, pull, rise = rows.extra_slopes
    return np.append(gradient, leverage @ rise - moved @ pull - 2 * score.sum())


def _information_sums(rows: RowState) -> tuple[list[Array], Array, float]:
    """The parts of X′WX; `Modes.pulls`; and a rough information for the extra parameter."""
    block, part, pulls = rows.block, rows.part, rows.pulls
    if rows.response.extra is None:
        return block.cross(rows.weights), pulls, 0.0
    more = part.by_effect(lambda z, *levels: by_level(rows.extra_slopes.pull * z, *levels))
    return block.cross(rows.weights), np.vstack([pulls, more]), rows.extra_information
