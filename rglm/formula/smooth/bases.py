"""The bases of one smooth, or of one margin of a tensor product, before any constraint.

Each is made from the distinct values of its covariates, and has k functions and a k × k penalty.
Those of one variable are all cubic splines, which are held as their polynomial pieces.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
lazy from scipy.interpolate import BSpline, CubicSpline
lazy from scipy.sparse.linalg import LinearOperator, eigsh
lazy from scipy.spatial.distance import cdist

from rglm.arrays import TINY, Array

MAX_KNOTS = 2000  # of a thin-plate basis, as in mgcv
DENSE_KNOTS = 150  # up to here, all eigenvectors cost less than Lanczos's method does for a few
WIDENING = 1e-3  # of its range, on each side of a P-spline's data, as in mgcv
CHUNK_ENTRIES = 2**16  # of the distances from rows to knots, which then stay in the cache

Functions = dict[str, Any]  # plain data, as a saved model holds it: see `evaluate`


class Basis(NamedTuple):
    """k functions, and the penalty β′Sβ on their combination β.

    Attributes:
        root: R, with S = R′R. With uneven knots, S itself would lose its small eigenvalues.
        free: The number of independent combinations that have no penalty.
        is_cardinal: Whether β holds the values of the combination at some points.
    """

    functions: Functions
    root: Array
    free: int
    is_cardinal: bool = False


def evaluate(functions: Functions, x: Array) -> Array:
    """At covariates of shape (d, n), their values of shape (k, n)."""
    if "knots" in functions:
        radial = np.vstack([own @ functions["weights"] for own in _radial_chunks(functions, x)])
        return np.vstack([radial.T, _polynomial(functions, x)])
    return (_powers_in_pieces(functions, x[0]) @ functions["pieces"]).T


def totals(functions: Functions, x: Array) -> Array:
    """Their sums over the rows."""
    if "knots" in functions:
        radial = sum(own.sum(axis=0) for own in _radial_chunks(functions, x))
        return np.append(radial @ functions["weights"], _polynomial(functions, x).sum(axis=1))
    return np.ones(x.shape[1]) @ _powers_in_pieces(functions, x[0]) @ functions["pieces"]


def _powers_in_pieces(functions: Functions, x: Array) -> sparse.csr_array:
    """Each row has t³, t², t and 1 in the columns of its piece, for its distance t into that."""
    starts, x = functions["starts"], (x - functions["centre"]) / functions["unit"]
    if functions["is_cyclic"]:
        x = x % 1
    piece = starts[1:].searchsorted(x, "right").astype(np.int32)
    t, values = x - starts.take(piece), np.ones((len(x), 4))
    values[:, 2], values[:, 1], values[:, 0] = t, t * t, t * t * t
    columns = (4 * piece)[:, None] + np.arange(4, dtype=np.int32)
    first = np.arange(0, values.size + 1, 4, dtype=np.int32)
    return sparse.csr_array((values.ravel(), columns.ravel(), first), (len(x), 4 * len(starts)))


def _cubics(spline: Any, breaks: Array, centre: float, unit: float, is_cyclic: bool) -> Functions:
    """A cubic spline as its pieces. Beyond its ends it goes on as a line, unless it is cyclic."""
    pieces = np.array([spline(breaks[:-1], nu) / math.factorial(nu) for nu in (3, 2, 1, 0)])
    if not is_cyclic:
        values, slopes = spline(breaks[[0, -1]]), spline(breaks[[0, -1]], 1)
        values[0] -= slopes[0]
        ends = np.array([0 * values, 0 * values, slopes, values])
        pieces = np.concatenate([ends[:, :1], pieces, ends[:, 1:]], axis=1)
    starts = breaks[:-1] if is_cyclic else np.append(breaks[0] - 1, breaks)
    return _pieces(pieces, starts, centre, unit, is_cyclic)


def _pieces(pieces: Array, starts: Array, centre: float, unit: float, is_cyclic: bool) -> Functions:
    """From coefficients of shape (4, pieces, k), of the falling powers of t in each piece."""
    return {
        "pieces": pieces.swapaxes(0, 1).reshape(-1, pieces.shape[2]),
        "starts": starts,
        "centre": float(centre),
        "unit": float(unit),
        "is_cyclic": is_cyclic,
    }


def cubic(knots: Array, is_cyclic: bool) -> Basis:
    """Natural or cyclic cubic splines by their values at the knots, with the penalty ∫f″²."""
    centre, unit = knots[0], knots[-1] - knots[0]
    knots, values = (knots - centre) / unit, np.eye(len(knots))
    if is_cyclic:
        values[-1, 0], values = 1, values[:, :-1]
    spline = CubicSpline(knots, values, bc_type="periodic" if is_cyclic else "natural")
    # f″ is linear in each interval, so the integral of its square is exact.
    bends, widths = spline(knots, 2), np.diff(knots)[:, None]
    mean, change = (bends[1:] + bends[:-1]) / 2, np.diff(bends, axis=0)
    root = np.vstack([mean * np.sqrt(widths), change * np.sqrt(widths / 12)])
    functions = _cubics(spline, knots, centre, unit, is_cyclic)
    return Basis(functions, root, 1 if is_cyclic else 2, is_cardinal=True)


def p_spline(low: float, high: float, size: int) -> Basis:
    """Cubic B-splines on even knots, penalising second differences (Eilers and Marx, 1996)."""
    knots = np.arange(-3.0, size + 1) / (size - 3) * (1 + 2 * WIDENING) - WIDENING
    spline, differences = BSpline(knots, np.eye(size), 3), np.diff(np.eye(size), 2, axis=0)
    functions = _cubics(spline, knots[3:-3], low, high - low, is_cyclic=False)
    return Basis(functions, differences, 2)


# Thin-plate regression splines (Wood, 2003)


def order(dimension: int) -> int:
    """That of the derivatives in the penalty: the least that gives a visually smooth surface."""
    return (dimension + 1) // 2 + 1


def powers(dimension: int) -> Array:
    """Those of the polynomials that have no penalty, of shape (M, d)."""
    every = product(range(order(dimension)), repeat=dimension)
    return np.array(sorted((x for x in every if sum(x) < order(dimension)), key=sum))


def thin_plate(points: Array, centre: Array, sizes: Array, size: int) -> Basis:
    """The leading eigenvectors of the full spline, whose knots are these points of shape (d, J).

    The polynomials are of the distance from the `centre`, and are divided by their `sizes`.
    """
    unit = float(np.ptp(points, axis=1).max())  # one for all variables: the basis is isotropic
    knots = (points - centre[:, None]) / unit
    values, vectors = _leading_eigenvectors(knots, unit, size)
    polynomials = polynomials_of(knots)
    allowed = linalg.qr(vectors.T @ polynomials.T)[0][:, len(polynomials) :]
    weights, (bends, axes) = vectors @ allowed, linalg.eigh(allowed.T * values @ allowed)
    root = np.zeros((len(bends), size))
    root[:, : len(bends)] = (axes * np.sqrt(np.abs(bends))).T  # rounding can turn a tiny one's sign
    if len(knots) > 1:
        functions = {"knots": knots, "weights": weights, "centre": centre, "unit": unit}
        return Basis(functions | {"sizes": sizes}, root, len(polynomials))
    breaks = np.append(knots[0, 0] - 1, knots[0])
    pieces = np.zeros((4, len(breaks), size))
    pieces[..., :-2] = _sums_of_cubes(breaks, weights)
    pieces[:2, [0, -1]] = 0  # as they are but for rounding
    pieces[3, :, -2], pieces[3, :, -1], pieces[2, :, -1] = 1, breaks, 1
    pieces[..., -1] *= unit / sizes[1]
    functions = _pieces(pieces, breaks, centre[0], unit, False)
    return Basis(functions, root, 2)


def _leading_eigenvectors(knots: Array, unit: float, size: int) -> tuple[Array, Array]:
    """Those of the radial functions at the knots whose eigenvalues are largest in size."""
    count = knots.shape[1]
    if count <= max(DENSE_KNOTS, 3 * size):
        values, vectors = linalg.eigh(_radial(knots, knots, unit))
        leading = np.sort(np.argsort(-np.abs(values))[:size])  # rising, as eigsh gives them
        return values[leading], vectors[:, leading]
    matrix: Any
    if len(knots) == 1:
        terms = np.array([1, -3, 3, -1])[:, None] * knots ** np.arange(4)[:, None]
        rising = knots ** np.arange(3, -1, -1)[:, None]

        def product_in_linear_time(v: Array) -> Array:
            below = np.cumsum(terms * v, axis=1)
            return (rising * (2 * below - below[:, -1:])).sum(axis=0)

        matrix = LinearOperator((count, count), product_in_linear_time, dtype=float)
    else:
        matrix = _radial(knots, knots, unit)
    return eigsh(matrix, size, v0=np.random.default_rng(0).normal(size=count))


def _sums_of_cubes(breaks: Array, weights: Array) -> Array:
    """Σ wⱼ|x − xⱼ|³ over the knots xⱼ, which are all breaks but the first, as pieces from each."""
    knots, moments = breaks[1:, None], []
    for power in range(4):  # of Σ ±wⱼxⱼ^power, with a plus for the knots that are behind
        behind = np.cumsum(np.vstack([0 * weights[0], weights * knots**power]), axis=0)
        moments.append(2 * behind - behind[-1])
    (m0, m1, m2, m3), x = moments, breaks[:, None]
    slope, value = 3 * ((m0 * x - 2 * m1) * x + m2), ((m0 * x - 3 * m1) * x + 3 * m2) * x - m3
    return np.array([m0, 3 * (m0 * x - m1), slope, value])


def _radial(x: Array, knots: Array, unit: float) -> Array:
    """The Green's function of each distance, up to a positive factor: of shape (n, J).

    With an even number of variables, its leading eigenvectors depend a little on their unit.
    """
    squares = cdist(x.T, knots.T, "sqeuclidean")
    if len(x) % 2:
        squares *= np.sqrt(squares)
        return squares
    logs = squares * unit**2  # the rest is in place, since this is most of a large fit's time
    logs += TINY
    squares *= np.log(logs, out=logs)
    return squares


def polynomials_of(x: Array) -> Array:
    """Those that have no penalty, of shape (M, n)."""
    return np.array([math.prod(x[i] ** p for i, p in enumerate(own)) for own in powers(len(x))])


def _radial_chunks(functions: Functions, x: Array) -> Iterator[Array]:
    knots, unit = np.asfortranarray(functions["knots"]), functions["unit"]
    x, step = (x - functions["centre"][:, None]) / unit, CHUNK_ENTRIES // knots.shape[1]
    for start in range(0, x.shape[1] or 1, step):
        yield _radial(x[:, start : start + step], knots, unit)


def _polynomial(functions: Functions, x: Array) -> Array:
    return polynomials_of(x - functions["centre"][:, None]) / functions["sizes"][:, None]


def chosen_knots(points: Array) -> Array:
    """At most MAX_KNOTS of the distinct points, which are sorted. No seed or row order matters.

    With one variable they are evenly spaced in rank. With more, the golden ratio sets the steps, so
    that they cannot fall in step with a grid.
    """
    count = points.shape[1]
    if count <= MAX_KNOTS:
        return points
    if len(points) == 1:
        return points[:, np.linspace(0, count - 1, MAX_KNOTS).round().astype(int)]
    turns = np.arange(count) * (math.sqrt(5) - 1) / 2 % 1
    return points[:, np.sort(np.argpartition(turns, MAX_KNOTS)[:MAX_KNOTS])]
