"""Transforms that learn from the training column: scale, cut, poly and splines."""

import math
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
lazy from scipy.interpolate import BSpline

from rglm.arrays import Array
from rglm.formula.factors import MAX_LEVELS, cut_at
from rglm.formula.registry import Context, function
from rglm.formula.summaries import (
    count_missing,
    learn_mean,
    learn_quantiles,
    learn_range,
    learn_spread,
)
from rglm.formula.terms import MAX_COEFFICIENTS
from rglm.formula.values import Matrix, numeric

MAX_DEGREE = 100


@function("scale")
def scale(call: Context, x: Any, center: Any = True, scale: Any = True) -> Array:
    if numeric(x).ndim > 1:
        raise ValueError("it takes one column")
    mean, count = learn_mean(call)
    centre = mean if center is True else float(center)
    spread = learn_spread(call, centre, count - 1) if scale is True else float(scale or 1)
    if not spread > 0:
        raise ValueError("its argument is constant, or is not finite")
    return (numeric(x) - centre) / spread


@function("cut")
def cut(
    call: Context,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: float = 3,
    ordered_result: bool = False,
) -> Any:
    ends = np.sort(np.ravel(numeric(breaks)))
    if len(ends) == 1:
        low, high = learn_range(call)
        margin = (high - low or abs(low) or 1) / 1000
        ends = np.linspace(low, high, _count(ends[0], "breaks", 2) + 1)
        ends[[0, -1]] = low - margin, high + margin
    _count(len(ends), "the number of breaks", 2, MAX_LEVELS)
    if not (np.diff(ends) > 0).all():
        raise ValueError("its breaks must be distinct numbers")
    result = cut_at(x, ends, labels, include_lowest, right, int(dig_lab))
    return replace(result, kind="ordered") if ordered_result else result


@function("poly", "polym")
def poly(call: Context, *args: Any, degree: float = 1, raw: bool = False) -> Matrix:
    if len(args) > 1 and np.ndim(args[-1]) == 0 and isinstance(args[-1], int | float):
        args, degree = args[:-1], args[-1]
    top = _count(degree, "degree", 1, MAX_DEGREE)
    if (top + 1) ** len(args) > 10 * MAX_COEFFICIENTS:
        raise ValueError(f"a model may have at most {MAX_COEFFICIENTS:,} coefficients")
    if any(numeric(x).ndim != 1 for x in args) or not args:
        raise ValueError("it takes columns of numbers, then a degree")
    bases = [
        [numeric(x) ** k for k in range(top + 1)] if raw else _orthogonal(call, x, top, i)
        for i, x in enumerate(args)
    ]
    orders = [p[::-1] for p in product(range(top + 1), repeat=len(args)) if 0 < sum(p) <= top]
    columns = [math.prod(basis[k] for basis, k in zip(bases, order)) for order in orders]
    return Matrix(np.array(columns), tuple(".".join(map(str, order)) for order in orders))


def _orthogonal(call: Context, x: Any, degree: int, of: int) -> list[Any]:
    """Polynomials orthonormal over the training column, by their three-term recurrence."""
    if count_missing(call, of):
        raise ValueError("it has missing values. Drop those rows first, or add raw = TRUE")
    mean, count = learn_mean(call, of)
    centres, norms = [0.0], [1.0, float(count)]

    def recur(x: Any) -> tuple[Array, list[Any]]:
        centred = numeric(x) - mean
        basis: list[Any] = [0.0, 1.0]
        for k, centre in enumerate(centres):
            basis.append((centred - centre) * basis[-1] - norms[k + 1] / norms[k] * basis[-2])
        return centred, basis[2:]

    def moments(x: Any) -> list[float]:
        centred, basis = recur(x)
        return [float(basis[-1] @ basis[-1]), float(basis[-1] ** 2 @ centred)]

    for k in range(degree):
        norm, moment = call.learn(moments, of=of)
        if not norm > (1e-14 * norms[-1] * norms[2] / count if k else 0):
            raise ValueError("the degree must be less than the number of distinct values")
        if k < degree - 1:
            centres.append(moment / norm)
        norms.append(norm)
    return [1.0, *(column / math.sqrt(norm) for column, norm in zip(recur(x)[1], norms[2:]))]


@function("bs")
def bs(
    call: Context,
    x: Any,
    df: float | None = None,
    knots: Any = None,
    degree: float = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Matrix:
    order = _count(degree, "degree", 1, MAX_DEGREE) + 1
    inner = 0 if df is None else _count(df, "df", 1) - order + (not intercept)
    sequence = _knots(call, knots, inner, Boundary_knots, order)
    columns = np.eye(len(sequence) - order)[:, int(not intercept) :]
    return _numbered(_spline(sequence, columns, order)(numeric(x)).T)


@function("ns")
def ns(
    call: Context,
    x: Any,
    df: float | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Matrix:
    inner = 0 if df is None else _count(df, "df", 1) - 1 - bool(intercept)
    sequence = _knots(call, knots, inner, Boundary_knots, 4)
    ends = sequence[[0, -1]]
    # Of the cubic B-splines, keep the combinations with no curvature at either end.
    columns = np.eye(len(sequence) - 4)[:, int(not intercept) :]
    curvature = _spline(sequence, columns, 4)(ends, nu=2)
    natural = _spline(sequence, columns @ np.linalg.qr(curvature.T, "complete").Q[:, 2:], 4)
    x = numeric(x)
    inside = np.clip(x, *ends)
    values = natural(inside).T
    beyond = np.flatnonzero(np.abs(x - inside) > 0)
    values[:, beyond] += natural(inside[beyond], nu=1).T * (x - inside)[beyond]
    return _numbered(values)


def _knots(call: Context, given: Any, count: int, boundary: Any, order: int) -> Array:
    """The knot sequence: inner knots as given or at quantiles, between repeated boundaries."""
    low, high = learn_range(call) if boundary is None else np.sort(numeric(boundary))
    if not -np.inf < low < high < np.inf:
        raise ValueError("its argument is constant, or is not finite")
    if given is not None or count <= 0:
        inner = np.sort(np.ravel(numeric(() if given is None else given)))
        _count(len(inner), "the number of knots", 0)
        if not ((low <= inner) & (inner <= high)).all():
            raise ValueError(f"its knots must lie within the boundary knots, {low:g} and {high:g}")
    else:
        inner = learn_quantiles(call, np.linspace(0, 1, count + 2)[1:-1], low, high)
        # With heavy ties a quantile can fall on a boundary. R moves it an eighth of the way in.
        for end, others in ((low, inner[inner > low][:1]), (high, inner[inner < high][-1:])):
            if (inner == end).any():
                if not others.size:
                    raise ValueError("its values are so tied that the knots fall on the boundary")
                inner[inner == end] += (others[0] - end) / 8
    return np.r_[[low] * order, inner, [high] * order]


def _spline(knots: Array, coefficients: Array, order: int) -> Any:
    # A knot on a boundary adds a B-spline that is zero everywhere. SciPy would take its empty
    # interval for the last one, and give zeros at that end.
    first = np.count_nonzero(knots == knots[0]) - order
    last = np.count_nonzero(knots == knots[-1]) - order
    inside = slice(first, -last or None)
    return BSpline(knots[inside], coefficients[inside], order - 1)


def _numbered(values: Array) -> Matrix:
    if values.ndim != 2:
        raise ValueError("it takes one column")
    return Matrix(values, tuple(str(j + 1) for j in range(len(values))))


def _count(value: Any, name: str, least: int, most: int = MAX_COEFFICIENTS) -> int:
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most:,}")
    return int(value)
