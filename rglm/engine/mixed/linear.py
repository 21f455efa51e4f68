"""A Gaussian model under the identity link, for which Laplace's approximation is exact.

One pass gives all the sums that it needs. β and σ then have closed forms, which leaves a criterion
in θ alone, where σ²ΛΛ′ is the covariance of the effects (Bates and others, 2015):

    −2ℓ = log |H| + n (1 + log(2π r²/n))

r² is the penalised residual sum of squares. REML has n − p for n, and adds log |X′V⁻¹X|.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from rglm.arrays import Array, by_level
from rglm.engine.descent import Criterion, Point
from rglm.engine.estimate import Estimate
from rglm.engine.information import Information
from rglm.engine.mixed.covariances import Covariances
from rglm.engine.mixed.laplace import MAX_NUDGE, NUDGES, cancellation, summed_product
from rglm.engine.mixed.rows import MixedDesign, Part
from rglm.engine.mixed.structure import Factored, block_diagonal

LEAST_PIVOT = 0.01  # of the largest entry in its row and column of Λ
CHUNK_ENTRIES = 2**22  # of the solutions that are spread over the cells at once


class Solved(NamedTuple):
    """The fit at given θ, in coordinates where X′X is the identity and least squares gives β = 0.

    Attributes:
        root: Λ.
        factored: H.
        beta: β.
        u: The modes.
        variance: σ².
        information: X′V⁻¹X, where σ²V is the covariance of y.
        summary: The covariance of β, which is all that is kept of a point nearby.
    """

    root: Array
    factored: Factored
    beta: Array
    u: Array
    variance: float
    information: Array
    summary: Array


@dataclass(frozen=True, eq=False)
class Linear(Criterion):
    """The criterion.

    Attributes:
        whitening: T, which takes the X′WX of the design to the identity.
        cross: Z′WZ by cell.
        products: Z′W[X y], flat along the last axis.
        gram: [X y]′W[X y].
        size: n, or for REML n − p.
        constant: The part of −2ℓ that θ does not change.
    """

    mixed: MixedDesign
    covariances: Covariances
    reml: bool
    whitening: Array
    cross: Array
    products: Array
    gram: Array
    size: int
    constant: float

    @classmethod
    def of(cls, mixed: MixedDesign, plain: Estimate, reml: bool) -> Linear:
        """`plain` is the fit by least squares."""
        design, whitening = mixed.design, np.linalg.inv(Information(plain.information.matrix).root)
        sums = mixed.seen(lambda part: part).total(partial(_sums, plain.beta))
        cross, products, with_y, squares, log_weights = sums
        products[:-1] = whitening.T @ products[:-1]
        gram = np.eye(len(products))
        gram[-1] = gram[:, -1] = np.append(whitening.T @ with_y, squares)
        size = design.count - reml * design.width
        constant = size * (1 + math.log(2 * math.pi / size)) - log_weights
        if reml:  # in the units of the coefficients themselves
            to_coefficients = design.basis.coefficients(whitening.T)
            constant -= 2 * np.log(np.abs(to_coefficients.diagonal())).sum()
        covariances = Covariances.of(mixed.groupings)
        return cls(mixed, covariances, reml, whitening, cross, products, gram, size, constant)

    def at(self, x: Array, near: Point | None = None, tolerance: float = 0.0) -> Point:
        structure, root = self.mixed.structure, self.covariances.root(x)
        factored, rotated = (
            structure.factor(root, self.cross),
            structure.rotated(root.T, self.products),
        )
        solved = factored.solve(rotated)
        left = self.gram - rotated @ solved.T
        triangle, failed = lapack.dpotrf(left)
        if failed or math.isnan(factored.log_determinant):
            return Point.invalid(x)
        logarithms, residual = 2 * np.log(triangle.diagonal()), triangle[-1, -1]
        value = factored.log_determinant + self.size * logarithms[-1] + self.constant
        value += self.reml * logarithms[:-1].sum()

        # Each term after log |H| is a penalised sum of squares of one combination of the columns.
        combinations = lapack.dtrtri(triangle)[0].T
        unscaled = combinations[:-1, :-1].T @ combinations[:-1, :-1]
        beta, variance = -combinations[-1, :-1] * residual, residual**2 / self.size
        combinations[-1] *= math.sqrt(self.size)
        combinations = combinations if self.reml else combinations[-1:]
        modes = combinations @ solved
        gradient = self._gradient(root, factored, combinations @ self.products, modes)
        u = modes[-1] * math.sqrt(variance)
        state = Solved(root, factored, beta, u, variance, left[:-1, :-1], variance * unscaled)
        return Point(x, value, gradient, state)

    def _gradient(self, root: Array, factored: Factored, products: Array, modes: Array) -> Array:
        """A sum of squares with the residuals e and the modes u has the slope −2 Z′We u′ in Λ."""
        structure, moments = self.mixed.structure, factored.inverse_by_cell()
        if _is_invertible(root):  # the modes solve u = Λ′Z′We, which saves a sum over the cells
            squares = [np.einsum("cai,cbi->ab", u, u) for u in structure.split(modes)]
            in_root = summed_product(self.cross, root, moments)
            in_root -= lapack.dgesv(root.T, block_diagonal(squares))[2]
            return 2 * in_root[self.covariances.entries]
        step = max(CHUNK_ENTRIES // moments[0].size, 1)
        for first in range(0, len(modes), step):
            by_cell = structure.spread(modes[first : first + step])
            moments = moments + np.einsum("can,cbn->abn", by_cell, by_cell)
        in_root = summed_product(self.cross, root, moments)
        for own, a, b in zip(structure.columns, *map(structure.split, (products, modes))):
            in_root[own, own] -= (a @ b.swapaxes(1, 2)).sum(axis=0)
        return 2 * in_root[self.covariances.entries]

    def start(self) -> Array:
        scores = self.products[-1] / math.sqrt(self.gram[-1, -1] / self.size)
        theta = self.covariances.start(self.mixed.structure, self.cross, scores)
        return theta / math.sqrt(max(1 - theta @ theta, 0.1))  # σ² is what the effects leave

    def curvature(self, point: Point) -> Array:
        return self.covariances.curvature(self.mixed.structure, point.state.root, self.cross)

    def reach(self, point: Point) -> Array:
        units = self.covariances.units(self.mixed.structure, self.cross)
        return self.covariances.reach(point.x, units)

    def nudge(self, point: Point) -> float:
        return min(NUDGES[True] * cancellation(point.state.root, self.cross), MAX_NUDGE)


def _is_invertible(root: Array) -> bool:
    """Whether the triangular Λ is so far from singular that solving by it keeps the digits."""
    sizes = np.abs(root)
    return bool((sizes.diagonal() > LEAST_PIVOT * np.maximum(sizes.max(0), sizes.max(1))).all())


def _sums(beta: Array, part: Part) -> tuple[Array, Array, Array, float, float]:
    block = part.block
    residuals, weights = block.y - block.predictor(beta), block.prior
    weighted = block.weighted(residuals)

    def products(z: Array | float, codes: Array, count: int) -> Array:
        return np.vstack(
            [block.by_level(weights * z, codes, count), by_level(weighted * z, codes, count)]
        )

    log_weights = 0.0 if block.weights is None else np.log(weights).sum()
    of_residuals = block.transposed(weighted), weighted @ residuals
    return part.cross(weights), part.by_effect(products), *of_residuals, log_weights
