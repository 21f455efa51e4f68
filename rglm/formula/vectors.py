"""Formula functions that pick from vectors and repeat them. As in R, positions count from 1."""

from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.errors import listing
from rglm.formula.factors import as_factor, factor
from rglm.formula.labels import label
from rglm.formula.operators import MAX_SEQUENCE, sequence
from rglm.formula.registry import Context, function
from rglm.formula.values import Factor, Matrix, length, numeric, take, truth


def positions(index: Any, size: int) -> Array:
    """The places, from 0, that an index of R picks among so many; −1 for a missing one."""
    index = as_factor(index) if isinstance(index, bool) else index
    if isinstance(index, Factor) and index.kind == "logical":
        if size % max(index.codes.size, 1):
            raise ValueError(f"there are {index.codes.size} logical values for {size} places")
        codes = np.resize(index.codes, size)
        return np.where(codes < 0, -1, np.arange(size))[codes != 0]
    if isinstance(index, Factor) and index.kind != "text":  # a factor picks by its codes
        index = index.spread(np.arange(1.0, len(index.levels) + 1), np.nan)
    numbers = np.ravel(numeric(index))
    known = numbers[~np.isnan(numbers)]
    if (bad := known[(known % 1 != 0) | (known == 0) | (np.abs(known) > size)]).size:
        raise ValueError(f"positions count from 1 to {size:,}, and {bad[0]:g} is not one")
    if not (known < 0).any():
        return np.nan_to_num(numbers).astype(np.intp) - 1
    if not (numbers < 0).all():
        raise ValueError("positions to leave out cannot be mixed with others")
    return np.delete(np.arange(size), -numbers.astype(np.intp) - 1)


def named_positions(index: Any, names: tuple[str, ...]) -> Array:
    """As `positions`, but labels pick by name."""
    if not isinstance(index, str | Factor) or as_factor(index).kind == "logical":
        return positions(index, len(names))
    wanted, known = as_factor(index), {name: i for i, name in enumerate(names)}
    if unknown := sorted(set(wanted.labels()) - set(known)):
        raise ValueError(f"there is no {unknown[0]!r} among {listing(names)}")
    return np.ravel(wanted.spread([known.get(x, -1) for x in wanted.levels], -1)).astype(np.intp)


@function("[")
def pick(call: Context, x: Any, rows: Any = None, columns: Any = None) -> Any:
    x = as_factor(x) if isinstance(x, str | bool) else x
    if isinstance(x, np.ndarray) and x.ndim == 2:
        x = Matrix(x, ("",) * len(x))
    if isinstance(x, Matrix) and len(call.args) == 2:
        if length(x) > 1:
            raise ValueError("a matrix takes two indices, as in X[, 1]")
        return _scalar_if(rows, take(x.values[:, 0], named_positions(rows, x.names)))
    if columns is not None:
        if not isinstance(x, Matrix):  # as from scale(x), which in R has one column
            x = Matrix(np.atleast_2d(numeric(x)), ("",))
        chosen = named_positions(columns, x.names)
        if not chosen.size or (chosen < 0).any():
            raise ValueError("it must pick columns that exist")
        x = Matrix(x.values[chosen], tuple(x.names[j] for j in chosen))
        x = x.values[0] if len(chosen) == 1 else x
    if rows is None:
        return x
    if isinstance(rows, Factor) and rows.kind in ("factor", "ordered"):
        rows = call.seen(rows)  # which picks by its codes
    call.mixes_rows()
    return _scalar_if(rows, take(x, positions(rows, length(x))))


def _scalar_if(index: Any, value: Any) -> Any:
    """One entry is a single number, as a function's option needs it to be."""
    is_one = isinstance(index, str | int | float) and isinstance(value, np.ndarray)
    return value.item() if is_one and value.shape == (1,) else value


@function("which", replaceable=True)
def which(call: Context, x: Any) -> Array:
    call.mixes_rows()
    return np.flatnonzero(truth(x) > 0) + 1.0


@function("diff", replaceable=True)
def diff(call: Context, x: Any, lag: float = 1) -> Array:
    call.mixes_rows()
    if not 1 <= lag < length(x):
        raise ValueError(f"lag must be from 1 to {length(x) - 1:,}")
    numbers = numeric(x)
    return numbers[..., int(lag) :] - numbers[..., : -int(lag)]


@function("rep", replaceable=True)
def rep(
    call: Context, x: Any, times: Any = 1, length_out: float | None = None, each: float = 1
) -> Any:
    call.mixes_rows()
    x, counts = as_factor(x) if isinstance(x, str | bool) else x, np.ravel(numeric(times))
    size = length(x) * each * counts.mean() if length_out is None else length_out
    if not (0 <= size <= MAX_SEQUENCE and length(x) * each <= MAX_SEQUENCE):
        raise ValueError(f"a sequence has from 1 to {MAX_SEQUENCE:,} numbers")
    places = np.repeat(np.arange(length(x)), int(each))
    if length_out is not None:
        return take(x, np.resize(places, int(length_out)))
    if counts.size == 1:
        return take(x, np.tile(places, int(counts[0])))
    return take(x, np.repeat(places, counts.astype(np.intp)))


@function("gl", replaceable=True)
def gl(
    call: Context,
    n: float,
    k: float,
    length: float | None = None,
    labels: Any = None,
    ordered: bool = False,
) -> Factor:
    numbers = rep(call, sequence(1, n), 1, n * k if length is None else length, k)
    levels = Factor(np.arange(int(n)), tuple(label(i + 1) for i in range(int(n))))
    return factor(call, numbers, levels, labels, ordered=ordered)


@function("as.matrix", replaceable=True)
def as_matrix(x: Any) -> Any:
    return x if isinstance(x, Matrix) else numeric(x)
