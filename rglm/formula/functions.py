"""Arithmetic, logical and summary functions for formulas."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Array
from rglm.formula.factors import as_factor, refuse_unseen
from rglm.formula.operators import sequence
from rglm.formula.registry import Context, function
from rglm.formula.syntax import Name
from rglm.formula.values import (
    DAY,
    Factor,
    Matrix,
    Time,
    collate,
    from_labels,
    label,
    logical,
    missing,
    numeric,
    truth,
)

SHARED_WITH_NUMPY = (
    "abs exp expm1 log10 log2 log1p sqrt sin cos tan sinh cosh tanh floor trunc sign"
)
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in SHARED_WITH_NUMPY.split()},
    **{
        "a" + f: getattr(np, "arc" + f)
        for f in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
    },
    **{"np." + name: f for name, f in vars(np).items() if isinstance(f, np.ufunc) and f.nout == 1},
    **{"ceiling": np.ceil, "-": np.negative, "+": np.positive, "np.clip": np.clip},
    **{"plogis": special.expit, "qlogis": special.logit, "pnorm": special.ndtr},
    **{"qnorm": special.ndtri, "gamma": special.gamma, "lgamma": special.gammaln},
}


def _elementwise(apply: Callable[..., Any]) -> Callable[..., Any]:
    def on_numbers(*args: Any) -> Any:
        if len(args) != getattr(apply, "nin", len(args)) or getattr(apply, "signature", None):
            raise TypeError("it does not take these arguments")  # an extra one would be `out`
        result = apply(*map(numeric, args[:3]))
        return logical(result) if result.dtype == bool else result

    return on_numbers


for _name, _apply in ELEMENTWISE.items():
    function(_name)(_elementwise(_apply))


@function("I", "(", "offset")
def identity(x: Any) -> Any:
    return x


@function("log")
def log(x: Any, base: Any = None) -> Array:
    return np.log(numeric(x)) if base is None else np.log(numeric(x)) / np.log(numeric(base))


@function("np.round")
def numpy_round(x: Any, decimals: float = 0) -> Array:
    return np.round(numeric(x), int(decimals))


@function("round")
def round_(x: Any, digits: float = 0) -> Array:
    """The nearer of the two floats that stand for the candidates, and on a tie the even one."""
    x, scale = numeric(x), 10.0 ** int(digits)
    floor = np.floor(x * scale)
    down, up = floor / scale, np.ceil(x * scale) / scale
    return np.where((x - down < up - x) | ((x - down == up - x) & (floor % 2 == 0)), down, up)


@function("pmin")
def pmin(*args: Any, na_rm: bool = False) -> Array:
    return reduce(np.fmin if na_rm else np.minimum, map(numeric, args))


@function("pmax")
def pmax(*args: Any, na_rm: bool = False) -> Array:
    return reduce(np.fmax if na_rm else np.maximum, map(numeric, args))


@function("!")
def negate(x: Any) -> Factor:
    codes = truth(x)
    return logical(codes == 0, codes < 0)


@function("as.logical")
def as_logical(x: Any) -> Factor:
    return negate(negate(x))


@function("is.na")
def is_na(x: Any) -> Factor:
    return logical(missing(x))


@function("ifelse", "np.where")
def ifelse(test: Any, yes: Any, no: Any) -> Any:
    codes = truth(test)
    if isinstance(yes, Time) and isinstance(no, Time):
        return replace(
            yes, seconds=ifelse(test, yes.seconds, no.seconds), unit=min(yes.unit, no.unit)
        )
    kinds = {_kind(x) for x in (yes, no) if np.ndim(getattr(x, "codes", x)) or x == x}
    if kinds <= {"numeric", "logical"}:
        chosen = np.where(codes < 0, np.nan, np.where(codes > 0, numeric(yes), numeric(no)))
        return as_logical(chosen) if kinds == {"logical"} else chosen
    first, second = as_factor(yes), as_factor(no)
    levels = collate(first.levels + second.levels)
    chosen = np.where(codes > 0, first.recode(levels).codes, second.recode(levels).codes)
    return Factor(np.where(codes < 0, -1, chosen), tuple(levels), "text")


def _kind(x: Any) -> str:
    if isinstance(x, Factor):
        return x.kind
    return {bool: "logical", str: "text"}.get(type(x), "numeric")


@function("as.numeric", "as.double")
def as_numeric(x: Any) -> Array:
    if not isinstance(x, Factor) or x.kind == "logical":
        return numeric(x)
    if x.kind != "text":
        refuse_unseen(x, x.source or "the factor")
        return x.spread(np.arange(1.0, len(x.levels) + 1), np.nan)
    numbers = pd.to_numeric(pd.Series(x.levels, dtype=object), errors="coerce").to_numpy(float)
    # Words such as "n/a" are missing values, but "3,5" is a number that would be lost.
    for level, number in zip(x.levels, numbers):
        if np.isnan(number) and any(c.isdigit() for c in level):
            raise ValueError(f"{level!r} is not a number as R writes them")
    return x.spread(numbers, np.nan)


@function("as.integer")
def as_integer(x: Any) -> Array:
    return np.trunc(as_numeric(x))


@function("as.Date")
def as_date(x: Any) -> Time:
    if isinstance(x, Time):
        return Time(np.floor(x.on_clock() / DAY) * DAY, DAY)
    text = as_factor(x)
    dates = pd.to_datetime(list(text.levels), format="ISO8601").normalize()
    return Time(text.spread([date.timestamp() for date in dates], np.nan), DAY)


@function("c")
def combine(*args: Any) -> Any:
    if all(_kind(x) in ("numeric", "logical") for x in args):
        return np.concatenate([np.ravel(numeric(x)) for x in args] or [np.zeros(0)])
    labels = [label(x) for arg in args for x in as_factor(arg).labels()]
    return from_labels(np.arange(len(labels)), labels)


@function("seq")
def seq(
    start: float = 1, to: float = 1, by: float | None = None, length_out: float = 0, **r: float
) -> Array:
    start = r.pop("from", start)
    if r:
        raise TypeError(f"it has no argument {next(iter(r))}")
    if length_out > 1:
        by = (to - start) / (length_out - 1)
    return sequence(float(start), float(to), by)


@function("cbind")
def cbind(call: Context, *_: Any, **__: Any) -> Matrix:
    written = zip(call.node.keywords, call.node.args)
    names = [key or (node.name if isinstance(node, Name) else "") for key, node in written]
    return Matrix(np.array(np.broadcast_arrays(*map(numeric, call.args))), tuple(names))


# Summaries of a whole column. The training value is kept for new rows.


def present(x: Any) -> Array:
    """The numbers that are not missing."""
    values = np.ravel(numeric(x))
    gaps = np.isnan(values)
    return values[~gaps] if gaps.any() else values


def count_missing(call: Context, of: int = 0) -> int:
    """How many values of an argument are missing in the training column."""
    return call.learn(lambda x: int(np.sum(missing(x))), of=of)


def learn_mean(call: Context, of: int = 0) -> tuple[float, int]:
    """The mean and the number of the values that are not missing."""
    total, count = call.learn(lambda x: [float((v := present(x)).sum()), v.size], of=of)
    return (total / count if count else np.nan), count


def learn_spread(call: Context, centre: float, degrees: int) -> float:
    """The root of the sum of squares about `centre` over the degrees of freedom."""
    squares = call.learn(lambda x: float(np.sum((present(x) - centre) ** 2)))
    return np.sqrt(squares / degrees) if degrees > 0 else np.nan


def learn_range(call: Context) -> list[float]:
    """The least and the greatest value."""
    return call.learn(
        lambda x: [float((v := present(x)).min(initial=np.inf)), float(v.max(initial=-np.inf))],
        lambda a, b: [min(a[0], b[0]), max(a[1], b[1])],
    )


def _complete(call: Context, na_rm: bool) -> None:
    if not na_rm and count_missing(call):
        raise ValueError("its argument has missing values, so add na.rm = TRUE")


@function("mean", "np.mean")
def mean(call: Context, x: Any, *, na_rm: bool = False) -> Any:
    _complete(call, na_rm)
    return _like(x, learn_mean(call)[0])


@function("sum", "np.sum")
def sum_(call: Context, x: Any, *, na_rm: bool = False) -> float:
    _complete(call, na_rm)
    return call.learn(lambda x: float(present(x).sum()))


@function("sd")
def sd(call: Context, x: Any, na_rm: bool = False) -> float:
    return std(call, x, ddof=1, na_rm=na_rm)


@function("np.std")
def std(call: Context, x: Any, *, ddof: int = 0, na_rm: bool = False) -> float:
    _complete(call, na_rm)
    centre, count = learn_mean(call)
    return learn_spread(call, centre, count - ddof)


@function("var")
def var(call: Context, x: Any, *, na_rm: bool = False) -> float:
    return sd(call, x, na_rm) ** 2


@function("min", "np.min")
def min_(call: Context, x: Any, *, na_rm: bool = False) -> Any:
    _complete(call, na_rm)
    return _like(x, learn_range(call)[0])


@function("max", "np.max")
def max_(call: Context, x: Any, *, na_rm: bool = False) -> Any:
    _complete(call, na_rm)
    return _like(x, learn_range(call)[1])


def _like(x: Any, value: Any) -> Any:
    return replace(x, seconds=np.asarray(value * x.unit)) if isinstance(x, Time) else value


@function("quantile", "np.quantile")
def quantile(
    call: Context, x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False
) -> Any:
    _complete(call, na_rm)
    return _like(x, np.array(call.learn(lambda x: np.quantile(present(x), probs).tolist(), None)))


@function("median", "np.median")
def median(call: Context, x: Any, na_rm: bool = False) -> Any:
    return quantile(call, x, 0.5, na_rm)
