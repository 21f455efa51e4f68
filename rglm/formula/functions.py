"""Formula functions that work row by row."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Array
from rglm.formula.factors import as_factor
from rglm.formula.labels import collate
from rglm.formula.operators import sequence
from rglm.formula.registry import Context, function
from rglm.formula.syntax import Name
from rglm.formula.values import (
    Factor,
    Matrix,
    Time,
    exact,
    is_long,
    logical,
    missing,
    numeric,
    refuse_misread,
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
    **{"ceiling": np.ceil, "np.clip": np.clip},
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


@function("-")
def minus(x: Any) -> Array:
    return np.asarray(-exact(x), object) if is_long(x) else -numeric(x)


@function("+")
def plus(x: Any) -> Array:
    return x if is_long(x) else numeric(x)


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
        numbers = exact if is_long(yes) or is_long(no) else numeric
        chosen = np.where(codes < 0, np.nan, np.where(codes > 0, numbers(yes), numbers(no)))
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
def as_numeric(call: Context, x: Any) -> Array:
    if not isinstance(x, Factor) or x.kind == "logical":
        return x if is_long(x) else numeric(x)
    if x.kind != "text":
        refuse_misread(x)
        x = call.seen(x)
        return x.spread(np.arange(1.0, len(x.levels) + 1), np.nan)
    numbers = pd.to_numeric(pd.Series(x.levels, dtype=object), errors="coerce").to_numpy(float)
    # Words such as "n/a" are missing values, but "3,5" is a number that would be lost.
    for level, number in zip(x.levels, numbers):
        if np.isnan(number) and any(c.isdigit() for c in level):
            raise ValueError(f"{level!r} is not a number as R writes them")
    return x.spread(numbers, np.nan)


@function("unclass", replaceable=True)
def unclass(call: Context, x: Any) -> Any:
    return x if _kind(x) in ("text", "logical") else as_numeric(call, x)


@function("as.integer")
def as_integer(call: Context, x: Any) -> Array:
    return x if is_long(x) else np.trunc(as_numeric(call, x))


@function("c")
def combine(*args: Any) -> Any:
    if args and all(_kind(x) == "logical" for x in args):
        return as_logical(combine(*map(numeric, args)))
    if args and all(isinstance(x, Time) for x in args):
        seconds = combine(*(x.in_zone(args[0].zone).seconds for x in args))
        return replace(args[0], seconds=seconds, unit=min(x.unit for x in args))
    if all(_kind(x) in ("numeric", "logical") for x in args):
        numbers = exact if any(map(is_long, args)) else numeric
        return np.concatenate([np.ravel(numbers(x)) for x in args] or [np.zeros(0)])
    parts = [as_factor(arg) for arg in args]
    levels = collate(level for part in parts for level in part.levels)
    codes = np.concatenate([np.ravel(part.recode(levels).codes) for part in parts])
    return Factor(codes, tuple(levels), "text")


@function("seq")
def seq(
    start: float = 1, to: float = 1, by: float | None = None, length_out: float = 0, **r: float
) -> Array:
    start, length_out = r.pop("from", start), r.pop("length", length_out)
    if np.ndim(start) or np.ndim(to):
        raise TypeError("it takes single numbers. To number the rows, write 1:length(x)")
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
