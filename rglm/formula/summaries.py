"""Formula functions that summarise a whole column. The training value is kept for new rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.formula.quantiles import quantiles_in_passes
from rglm.formula.registry import Context, function
from rglm.formula.values import Time, exact, is_long, length, missing, numeric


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


def learn_range(call: Context, of: int = 0) -> list[float]:
    """The least and the greatest value."""
    return call.learn(_ends, lambda a, b: [min(a[0], b[0]), max(a[1], b[1])], of)


def learn_quantiles(
    call: Context, shares: Any, low: float = -np.inf, high: float = np.inf
) -> Array:
    """The quantiles of the values from `low` to `high`, by R's default rule."""

    def numbers(x: Any) -> Array:
        values = present(x)
        return values[(low <= values) & (values <= high)]

    return np.array(
        call.learn_in_passes(
            lambda x: np.quantile(numbers(x), shares).tolist(),
            lambda over_parts: quantiles_in_passes(over_parts, numbers, shares).tolist(),
        )
    )


def _ends(x: Any) -> list[float]:
    if is_long(x):
        whole = np.ravel(exact(x))[~np.ravel(missing(x))]
        return [whole.min(initial=np.inf), whole.max(initial=-np.inf)]
    values = present(x)
    return [float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))]


def _complete(call: Context, na_rm: bool, of: int = 0) -> None:
    if not na_rm and count_missing(call, of):
        raise ValueError("its argument has missing values, so add na.rm = TRUE")


@function("mean", "np.mean", summary=True)
def mean(call: Context, x: Any, *, na_rm: bool = False) -> Any:
    _complete(call, na_rm)
    return _like(x, learn_mean(call)[0])


@function("sum", "np.sum", summary=True)
def sum_(call: Context, x: Any, *, na_rm: bool = False) -> float:
    _complete(call, na_rm)
    return call.learn(lambda x: float(present(x).sum()))


@function("sd", summary=True)
def sd(call: Context, x: Any, na_rm: bool = False) -> float:
    return std(call, x, ddof=1, na_rm=na_rm)


@function("np.std", summary=True)
def std(call: Context, x: Any, *, ddof: int = 0, na_rm: bool = False) -> float:
    _complete(call, na_rm)
    centre, count = learn_mean(call)
    return learn_spread(call, centre, count - ddof)


@function("var", summary=True)
def var(call: Context, x: Any, *, na_rm: bool = False) -> float:
    return sd(call, x, na_rm) ** 2


@function("min", "np.min", summary=True)
def min_(call: Context, *args: Any, na_rm: bool = False) -> Any:
    return _one(range_(call, *args, na_rm=na_rm), 0)


@function("max", "np.max", summary=True)
def max_(call: Context, *args: Any, na_rm: bool = False) -> Any:
    return _one(range_(call, *args, na_rm=na_rm), 1)


@function("range", summary=True, replaceable=True)
def range_(call: Context, *args: Any, na_rm: bool = False) -> Any:
    ends = []
    for i in range(len(args)):
        _complete(call, na_rm, i)
        ends += learn_range(call, i)
    return _like(args[0], np.array([min(ends[::2]), max(ends[1::2])]))


@function("length", summary=True, replaceable=True)
def length_(call: Context, x: Any) -> float:
    return float(call.learn(length))


def _one(values: Any, position: int) -> Any:
    if isinstance(values, Time):
        return replace(values, seconds=np.asarray(values.seconds[position]))
    return values.item(position)


def _like(x: Any, value: Any) -> Any:
    return replace(x, seconds=np.asarray(value * x.unit)) if isinstance(x, Time) else value


@function("quantile", "np.quantile", summary=True)
def quantile(
    call: Context, x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False
) -> Any:
    _complete(call, na_rm)
    return _like(x, learn_quantiles(call, probs))


@function("median", "np.median", summary=True)
def median(call: Context, x: Any, na_rm: bool = False) -> Any:
    return quantile(call, x, 0.5, na_rm)


@function("IQR", summary=True, replaceable=True)
def iqr(call: Context, x: Any, na_rm: bool = False) -> float:
    lower, upper = numeric(quantile(call, x, (0.25, 0.75), na_rm))
    return float(upper - lower)
