"""Laplace's approximation to −2 log of the restricted or marginal likelihood (Wood, 2011).

It is that of a mixed model, with β = Λc and a standard normal prior for the penalised part u of c:

    (D + u′u)/φ − 2ℓₛ(φ) + log |H| − M log 2πφ,        H = ΛX′WXΛ + I

D is the deviance at the mode, and ℓₛ the saturated log-likelihood. I is zero for the M free
coefficients. REML integrates those out too, and ML has neither them in H nor the last term.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from rglm.arrays import TINY, Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.descent import Criterion, Point
from rglm.engine.mixed.laplace import CUT, EXTRA_REACH, MAX_CUTS, MAX_PASSES, RISE, STALLED
from rglm.engine.mixed.response import Derivatives, Response
from rglm.engine.smooth.dispersion import Dispersion
from rglm.engine.smooth.penalties import Penalties
from rglm.families import Distribution

NUDGES = {True: 1e-5, False: 1e-4}  # by whether the deviance is quadratic


class Quadratic(NamedTuple):
    """The deviance about some coefficients: D − 2δ′X′u + δ′X′WXδ for a change δ.

    Attributes:
        pearson: Σu²/w, which is the deviance of the working response; 0 with observed weights.
        of_theta: A rough information for the negative binomial's log theta.
    """

    beta: Array
    deviance: float
    score: Array
    gram: Array
    pearson: float = 0.0
    of_theta: float = 0.0

    @classmethod
    def at(
        cls, design: Design, response: Response, beta: Array, observed: bool = True
    ) -> Quadratic:
        def sums(block: Block) -> tuple[float, Array, list[Array], float, float]:
            rows = Derivatives(block, response, block.predictor(beta), observed)
            loss = rows.loss
            if not response.family.loss_is_deviance:
                loss = block.weighted(response.family.deviance(block.y, rows.eta)) + 0 * loss
            pearson = 0.0 if observed else float(rows.r @ (rows.r / (rows.w + TINY)))
            of_theta = 0.0 if response.extra is None else rows.extra_information
            return loss.sum(), block.transposed(rows.r), block.cross(rows.w), pearson, of_theta

        deviance, score, cross, *more = design.total(sums)
        return cls(beta, float(deviance), score, np.asarray(design.assemble(cross)), *more)


class Mode(NamedTuple):
    """The least of a quadratic plus the penalties.

    Attributes:
        scales: Λ.
        slopes: ∂ log Λ²/∂θ.
        scaled: ΛX′WXΛ.
        root: The Cholesky factor of H with all coefficients.
        penalised: D + u′u there.
        determinant: The Cholesky factor of H as the criterion has it.
        inverse: The inverse of that H, with zeros for any coefficients that it lacks.
    """

    quadratic: Quadratic
    scales: Array
    slopes: Array
    scaled: Array
    root: Array
    c: Array
    penalised: float
    determinant: Array
    inverse: Array | None = None
    dispersion: float = 1.0

    @property
    def beta(self) -> Array:
        return self.scales * self.c

    @property
    def kept(self) -> Array:
        """1 − H⁻¹ᵢᵢ, in a form that keeps its digits as Λ vanishes."""
        assert self.inverse is not None
        return np.einsum("ij,ij->i", self.scaled, self.inverse)


@dataclass(frozen=True, eq=False)
class Working(Criterion):
    """The criterion for a quadratic deviance, which takes no pass. In least squares it is exact."""

    quadratic: Quadratic
    penalties: Penalties
    dispersion: Dispersion
    reml: bool

    def mode(self, theta: Array, quadratic: Quadratic) -> Mode | None:
        """None if H is not positive definite."""
        (scales, slopes), own = self.penalties.scales(theta), self.penalties.penalised
        scaled = quadratic.gram * scales * scales[:, None]
        matrix = scaled + np.diag(own)
        root, failed = lapack.dpotrf(matrix)
        if failed:
            return None
        pull = quadratic.score + quadratic.gram @ quadratic.beta
        c = solved(root, scales * pull)
        change = scales * c - quadratic.beta
        fall = change @ (2 * quadratic.score - quadratic.gram @ change)
        penalised = quadratic.deviance - fall + c[own] @ c[own]
        determinant = root if self.reml else lapack.dpotrf(matrix[np.ix_(own, own)])[0]
        return Mode(quadratic, scales, slopes, scaled, root, c, penalised, determinant)

    def value(self, mode: Mode | None) -> tuple[float, float]:
        """The criterion, and the dispersion at which it is least."""
        if mode is None:
            return math.nan, math.nan
        value, dispersion = self.dispersion.least(mode.penalised)
        return value + 2 * np.log(mode.determinant.diagonal()).sum(), dispersion

    def at(self, x: Array, near: Point | None = None, tolerance: float = 0.0) -> Point:
        return self.point(x, self.mode(x, self.quadratic))

    def point(self, x: Array, mode: Mode | None) -> Point:
        """The value, and the gradient in θ at fixed weights."""
        value, dispersion = self.value(mode)
        if mode is None or math.isnan(value):
            return Point.invalid(x)
        inverse, own = inverted(mode.determinant), self.penalties.penalised
        if not self.reml:
            inverse, within = np.zeros(mode.root.shape), inverse
            inverse[np.ix_(own, own)] = within
        mode = mode._replace(inverse=inverse, dispersion=dispersion)
        return Point(x, value, mode.slopes @ (mode.kept - mode.c**2 / dispersion), mode)

    def curvature(self, point: Point) -> Array:
        """The expected Hessian, with the least diagonal that it typically has near θ = 0."""
        mode, theta = point.state, point.x[: len(self.penalties.weights)]
        squares = mode.inverse**2  # of the entries of I − H⁻¹, where there is a penalty
        np.fill_diagonal(squares, mode.kept**2)
        hessian = mode.slopes @ squares @ mode.slopes.T
        least = 1 / (theta**2 + self.penalties.units(mode.quadratic.gram.diagonal()) ** 2)
        np.fill_diagonal(hessian, np.maximum(1.01 * hessian.diagonal(), least))
        return hessian

    def reach(self, point: Point) -> Array:
        theta = point.x[: len(self.penalties.weights)]
        return self.penalties.reach(theta, point.state.quadratic.gram.diagonal())

    def nudge(self, point: Point) -> float:
        return NUDGES[True]


@dataclass(frozen=True, eq=False)
class Exact(Criterion):
    """The criterion of any other family. Its parameters are θ, and then any log theta."""

    design: Design
    family: Distribution
    working: Working

    def at(self, x: Array, near: Point, tolerance: float) -> Point:
        count = len(self.working.penalties.weights)
        response = Response.at(self.family, x[count:])
        mode = self._mode(x[:count], response, near.state, tolerance * near.state.dispersion)
        point = self.working.point(x, mode)
        return point if math.isnan(point.value) else self._through_weights(point, response)

    def nudged(self, x: Array, near: Point) -> Point:
        same_theta = (x == near.x)[len(self.working.penalties.weights) :].all()
        return self.at(x, near, math.inf if same_theta else 0.0)

    def _mode(self, theta: Array, response: Response, near: Mode, tolerance: float) -> Mode | None:
        """Newton's method with shortened steps, from where the last quadratic has its mode."""
        working, own = self.working, self.working.penalties.penalised
        scales, guess = working.penalties.scales(theta)[0], working.mode(theta, near.quadratic)
        origin = near.quadratic.beta / scales
        c, least, last, cuts = guess.c if guess else origin, math.inf, math.inf, 0
        for _ in range(MAX_PASSES):
            quadratic = Quadratic.at(self.design, response, scales * c)
            penalised = quadratic.deviance + float(c[own] @ c[own])
            if not (math.isfinite(penalised) and penalised <= least + RISE * abs(least)):
                if (cuts := cuts + 1) > MAX_CUTS:
                    return None
                c = origin + CUT * (c - origin)
                continue
            concave = working.mode(theta, quadratic)
            mode = concave or working.mode(
                theta, Quadratic.at(self.design, response, scales * c, False)
            )
            if mode is None:
                return None
            decrement = float(np.sum((mode.root @ (mode.c - c)) ** 2))
            has_stalled = last / 2 <= decrement < STALLED * near.dispersion
            if concave and (decrement <= tolerance or has_stalled):
                return mode
            origin, c, least, last = c, mode.c, penalised, decrement
        return None

    def _through_weights(self, point: Point, response: Response) -> Point:
        """With what log |H| gains because the weights move with the mode."""
        mode, scales = point.state, point.state.scales
        tables = self.design.tabulate(mode.inverse * scales * scales[:, None])[0]
        slope, *of_theta = self.design.total(partial(_rises, response, mode.quadratic.beta, tables))
        adjoint, change = solved(mode.root, scales * slope), mode.beta - mode.quadratic.beta
        gradient = point.gradient + mode.slopes @ (adjoint * mode.c)
        if of_theta:
            direct, pull = of_theta
            gradient = np.append(gradient, direct - pull @ (scales * adjoint - 2 * change))
        return point._replace(value=point.value + slope @ change, gradient=gradient)

    def curvature(self, point: Point) -> Array:
        hessian = np.diag(np.full(len(point.x), 2 * point.state.quadratic.of_theta))
        count = len(self.working.penalties.weights)
        hessian[:count, :count] = self.working.curvature(point)
        return hessian

    def reach(self, point: Point) -> Array:
        return np.append(self.working.reach(point), [EXTRA_REACH] * self.family.estimates_theta)

    def nudge(self, point: Point) -> float:
        return NUDGES[False]

    def about(self, point: Point) -> Working:
        """The criterion if the weights stayed as they are at a point."""
        return replace(self.working, quadratic=point.state.quadratic)


def _rises(response: Response, beta: Array, tables: list[Array], block: Block) -> tuple[Array, ...]:
    """∂ log |H|/∂β; and for log theta, the criterion's slope at fixed β, and −∂X′u."""
    rows, leverage = Derivatives(block, response, block.predictor(beta)), block.quadratic(tables)
    slope = block.transposed(leverage * rows.slopes.rise)
    if response.extra is None:
        return (slope,)
    score, pull, rise = rows.extra_slopes
    return slope, leverage @ rise - 2 * score.sum(), block.transposed(pull)


def solved(root: Array, b: Array) -> Array:
    """H⁻¹b, from H's Cholesky factor."""
    return lapack.dpotrs(root, b)[0] if b.size else b


def inverted(root: Array) -> Array:
    """H⁻¹, from the same."""
    upper = lapack.dpotri(root)[0] if root.size else root
    whole = upper + upper.T
    np.fill_diagonal(whole, upper.diagonal())
    return whole
