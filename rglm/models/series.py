"""On large data, the profiles of many coefficients as power series, from two shared passes.

Let a combination of coefficients move s standard errors from its estimate. The best coefficients
then follow β̂ + sβ₁ + s²β₂ + s³β₃ + …, so a row's η moves by δ = sa + s²e + …, where a = x′β₁ and
e = x′β₂. Its −ℓ/φ changes by Σ fₖδᵏ. Collecting powers of s gives the profile,

    (D − D̂)/2φ = s²/2 + P₃s³ + P₄s⁴ + P₅s⁵ + P₆s⁶ + …

With U for the covariance of β given the combination, and sums over rows,

    b₂ = X′(3f₃a²)            β₂ = −Ub₂     P₃ = Σ f₃a³     P₄ = Σ f₄a⁴ + b₂′β₂/2
    b₃ = X′(4f₄a³ + 6f₃ae)    β₃ = −Ub₃     P₅ = Σ (f₅a⁵ + 4f₄a³e + 3f₃ae²)
    P₆ = Σ (f₆a⁶ + 5f₅a⁴e + 6f₄a²e² + f₃e³) + b₃′β₃/2

Each term is about 1/√(events) of the one before. An end is exact only if the terms show that.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, polynomial
from scipy import sparse

from rglm.arrays import Array, add
from rglm.design.block import Block
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.separation import ZERO
from rglm.families import Distribution

TOLERANCE = 1e-6  # standard errors, for an end: what Newton's method on the profile itself leaves
SAFETY = 10  # times the next term as the last ones predict it, since terms need not fall evenly
CENTRED = 1e-11  # times φ: with a larger λ², the series would start too far from the maximum
MAX_STEPS = 12  # to that maximum. One is usual, but under separation each divides λ² only by e.
NEWTON_STEPS = 4  # from Wald's end to a root of the series, which is nearly linear
RUN_ENTRIES = 2**16  # rows × combinations in one array, so that a few of them stay in the cache

ORDERS = np.arange(3, 7)
# A row's score is interpolated at these points of the range that its η can cover.
NODES = chebyshev.chebpts1(9)
# From the scores there, the coefficients of their integral, from the power 0 upwards.
INTEGRAL = polynomial.polyint(np.linalg.inv(polynomial.polyvander(NODES, len(NODES) - 1)))


class End(NamedTuple):
    """What the series says of one end of an interval.

    Attributes:
        beta: The best coefficients there. The combination of them is the end.
        is_exact: Whether that is within `TOLERANCE`. If not, they are only a start for a search.
    """

    beta: Array
    is_exact: bool


class Centre(NamedTuple):
    """The point about which profiles are expanded.

    Attributes:
        likelihood: The one that is profiled.
        best: Its maximum, with the observed information.
        dispersion: φ.
        separating: A direction that moves every separated row, or None if there are none.
    """

    likelihood: Likelihood
    best: Iterate
    dispersion: float
    separating: Array | None

    @classmethod
    def near(
        cls, likelihood: Likelihood, start: Iterate, dispersion: float, separating: Array | None
    ) -> Centre | None:
        """From an iterate close to the maximum. None if no series there could be trusted."""
        newton, best = replace(likelihood, observed=True), start
        for _ in range(MAX_STEPS):
            best = newton.at(best.beta + best.step)
            if not best.information.well_conditioned:
                break
            if best.newton_decrement < CENTRED * dispersion:
                return cls(likelihood, best, dispersion, separating)
        return None


@np.errstate(all="ignore")  # what is not finite fails the check
def ends_by_series(centre: Centre, gradients: Array, critical: float) -> list[tuple[End, End]]:
    """The lower and upper ends for m combinations, whose gradients are of shape (p, m)."""
    likelihood, best, dispersion, separating = centre
    design, family, beta = likelihood.design, likelihood.family, best.beta
    covariances = design.layout.tabulate(best.information.inverse_entries)
    first = dispersion * best.information.solve(gradients)
    first /= np.sqrt(np.sum(first * gradients, axis=0))

    def correction(b: Array) -> Array:
        """−Ub."""
        return first * np.sum(first * b, axis=0) - dispersion * best.information.solve(b)

    def total(function: Callable[..., list[Array]], *directions: Array) -> list[Array]:
        """One pass, in which the first of the function's results is multiplied by X′."""

        def of_block(block: Block) -> list[Array]:
            # By Cauchy and Schwarz, no combination moves a row further than its own interval.
            reach = critical * np.sqrt(dispersion * block.quadratic(covariances))
            if separating is not None:  # its rows stay at their limit, wherever the rest goes
                reach[np.abs(block.times(separating)) > ZERO] = 0
            f = _row_series(block, family, block.predictor(beta), reach) / dispersion
            return _summed(block, function, f, directions)

        return design.total(of_block)

    b2, third, fourth, misfit = total(_low_orders, first)
    second = correction(b2)
    b3, fifth, sixth = total(_high_orders, first, second)
    path = [first, second, correction(b3)]
    fourth += np.sum(b2 * path[1], axis=0) / 2
    sixth += np.sum(b3 * path[2], axis=0) / 2
    terms = np.array([third, fourth, fifth, sixth])

    is_exact = _next_term(terms, critical) + critical * misfit < TOLERANCE
    sides = []
    for side in (-1, 1):
        s = _root(terms, side * critical)
        moved = sum(step * s**k for k, step in enumerate(path, 1))
        sides.append(map(End, beta + best.step + np.transpose(moved), is_exact))
    return list(zip(*sides))


def _row_series(block: Block, family: Distribution, eta: Array, reach: Array) -> Array:
    """Each row's f₃ to f₆ at unit dispersion, and then their misfit as a multiple of δ².

    Interpolation needs no derivatives from the family. Unlike Taylor's series, it also sees a row
    that has no weight at the estimate, but gains some within its reach.
    """
    scores = np.array([family.working(block.y, eta + node * reach)[1] for node in NODES])
    inverse = np.where(reach > 0, 1 / reach, 0)
    f = -INTEGRAL[[*ORDERS, -1]] @ scores
    f[-1] = np.abs(f[-1]) * inverse  # the highest power stands for all that were left out
    scale = inverse
    for row in f[:-1]:
        scale = scale * inverse
        row *= scale
    low, high = family.eta_range
    return block.weighted(f if ((low < eta - reach) & (eta + reach < high)).all() else f * np.nan)


def _low_orders(f: Array, a: Array) -> list[Array]:
    """The rows' parts of b₂, and their sums for P₃, P₄ and the misfit."""
    f3, f4, _, _, misfit = f
    a2 = a * a
    return [(3 * f3)[:, None] * a2, f3 @ (a2 * a), f4 @ (a2 * a2), misfit @ a2]


def _high_orders(f: Array, a: Array, e: Array) -> list[Array]:
    """The rows' parts of b₃, and their sums for P₅ and P₆."""
    f3, f4, f5, f6, _ = f
    a2, ae = a * a, a * e
    a3 = a2 * a
    fifth = f5 @ (a3 * a2) + 4 * (f4 @ (a3 * e)) + 3 * (f3 @ (ae * e))
    sixth = f6 @ (a3 * a3) + 5 * (f5 @ (a3 * ae)) + 6 * (f4 @ (ae * ae)) + f3 @ (e * e * e)
    return [(4 * f4)[:, None] * a3 + (6 * f3)[:, None] * ae, fifth, sixth]


def _summed(
    block: Block, function: Callable[..., list[Array]], f: Array, directions: tuple[Array, ...]
) -> list[Array]:
    """Add up `function(f, Xd, …)` over short runs of rows, with X′ applied to its first result.

    The block's own products take one vector at a time. For dozens it is several times faster to
    write the rows as a sparse matrix, with an entry for each dense column and each coded set.
    """
    parts, dense = list(block.cells), block.layout.dense_columns
    firsts = np.cumsum([0, *(part.cells for part in parts)])
    places, values = np.empty((block.size, len(parts)), np.int32), np.ones((block.size, len(parts)))
    for j, part in enumerate(parts):
        places[:, j] = firsts[j] + block.cells[part]
        values[:, j] = block.multipliers.get(part, 1.0)
    tables = [np.vstack([d[:0], *(x.coding @ d[x.columns] for x in parts)]) for d in directions]
    size = max(RUN_ENTRIES // directions[0].shape[1], firsts[-1])

    def of_run(start: int) -> list[Array]:
        run = slice(start, start + size)
        columns = block.dense[:, run]
        starts = len(parts) * np.arange(columns.shape[1] + 1, dtype=np.int32)
        codes = sparse.csr_array(
            (values[run].ravel(), places[run].ravel(), starts), (columns.shape[1], firsts[-1])
        )
        moves = (codes @ x + columns.T @ d[dense] for x, d in zip(tables, directions))
        u, *sums = function(f[:, run], *moves)
        return [columns @ u, codes.T @ u, *sums]

    of_dense, by_cell, *sums = reduce(add, map(of_run, range(0, max(block.size, 1), size)))
    b = np.empty(directions[0].shape)
    b[dense] = of_dense
    for part, own in zip(parts, np.split(by_cell, firsts[1:])):
        b[part.columns] = part.transposed @ own
    return [b, *sums]


def _next_term(terms: Array, critical: float) -> Array:
    """A generous size for the move that P₇ would give an end, in standard errors.

    The profile's derivative k!Pₖ is of the order ρᵏ⁻², and each term gives an estimate of ρ.
    """
    rates = [np.abs(math.factorial(k) * x) ** (1 / (k - 2)) for k, x in zip(ORDERS, terms)]
    return SAFETY * np.max(rates, axis=0) ** 5 * critical**6 / math.factorial(7)


def _root(terms: Array, signed_critical: float) -> Array:
    """The s at which the signed root of each series reaches a value."""
    ratio = np.vstack([np.ones(terms.shape[1]), 2 * terms])  # (D − D̂)/φs², by powers of s
    s = np.full(terms.shape[1], signed_critical)
    for _ in range(NEWTON_STEPS):
        root = np.sqrt(polynomial.polyval(s, ratio, tensor=False))
        slope = root + s * polynomial.polyval(s, polynomial.polyder(ratio), tensor=False) / root / 2
        s -= (s * root - signed_critical) / slope
    return s
