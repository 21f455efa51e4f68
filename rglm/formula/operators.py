"""R's operators, with its three-valued logic."""

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.formula.columns import moment
from rglm.formula.dates import looks_like_date, read_days
from rglm.formula.factors import as_factor, spelled_as
from rglm.formula.labels import LONG, collate
from rglm.formula.values import (
    Factor,
    Time,
    exact,
    is_long,
    logical,
    missing,
    numeric,
    refuse_misread,
    truth,
)

MAX_SEQUENCE = 10_000_000
ISO_DATE = re.compile(r"\d{4}-\d\d")

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda x, y: x**y if np.ndim(y) else x ** float(y),
    "%%": np.mod,
    "%/%": lambda x, y: np.floor(x / y),
}
# What people do to long identifiers: take their digits apart, and put them together.
EXACT: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "%%": lambda x, y: x % y if y else np.nan,
    "%/%": lambda x, y: x // y if y else x * np.inf,
}
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", ">": "gt", "<=": "le", ">=": "ge"}


def apply_operator(symbol: str, left: Any, right: Any) -> Any:
    """The value of `left symbol right`."""
    if symbol in ("+", "-") and (moved := _moved_time(symbol, left, right)):
        return moved
    if symbol in ARITHMETIC:
        if isinstance(left, Time) and isinstance(right, Time):  # measure both in one unit
            unit = max(left.unit, right.unit)
            left, right = (x / unit for x in _seconds(left, right))
        if symbol in EXACT and (is_long(left) or is_long(right)):
            return _exactly(EXACT[symbol], exact(left), exact(right))
        return ARITHMETIC[symbol](numeric(left), numeric(right))
    if symbol in COMPARISONS:
        x, y = _comparable(left, right, ordering=symbol not in ("==", "!="))
        return logical(getattr(operator, COMPARISONS[symbol])(x, y), missing(x) | missing(y))
    if symbol in ("&", "&&", "|", "||"):
        x, y, decisive = truth(left), truth(right), "|" in symbol
        decided = (x == decisive) | (y == decisive)
        return logical(decided == decisive, ~decided & ((x < 0) | (y < 0)))
    if symbol == "%in%":
        x, y = _comparable(left, right, ordering=False)
        among = pd.Series(np.ravel(x)).isin(np.ravel(y)).to_numpy().reshape(np.shape(x))
        return logical(np.where(missing(left), missing(right).any(), among))
    if symbol == ":":
        return sequence(float(left), float(right))
    raise ValueError(f"the operator {symbol} is not supported here")


def _moved_time(symbol: str, left: Any, right: Any) -> Time | None:
    """A date plus or minus a duration or a number of its own units, which is a date again."""
    if symbol == "+" and _is_date(right):
        left, right = right, left
    if not _is_date(left) or _is_date(right):
        return None
    if isinstance(right, Time):
        seconds, unit = right.seconds, max(left.unit, right.unit)
    else:
        seconds, unit = numeric(right) * left.unit, left.unit
    return replace(left, seconds=ARITHMETIC[symbol](left.seconds, seconds), unit=unit)


def _is_date(value: Any) -> bool:
    return isinstance(value, Time) and not value.is_duration


def _exactly(operation: Callable[..., Any], x: Any, y: Any) -> Any:
    result = np.asarray(np.frompyfunc(operation, 2, 1)(x, y), object)
    return result if (np.abs(numeric(result)) >= LONG).any() else numeric(result)


def sequence(first: float, last: float, step: float | None = None) -> Any:
    """Evenly spaced numbers, ends included."""
    step = step or (1.0 if last >= first else -1.0)
    count = np.floor((last - first) / step + 1e-10) + 1
    if not 0 < count <= MAX_SEQUENCE:
        raise ValueError(f"a sequence has from 1 to {MAX_SEQUENCE:,} numbers")
    return first + step * np.arange(count)


def _comparable(left: Any, right: Any, ordering: bool) -> tuple[Any, Any]:
    """Two values as numbers that compare as they do."""
    if isinstance(left, Time) or isinstance(right, Time):
        other = right if isinstance(left, Time) else left
        if isinstance(other, Time | str):
            return _seconds(left, right)
    if not (_is_label(left) or _is_label(right)):
        if is_long(left) or is_long(right):
            return exact(left), exact(right)
        single = [x for x in (left, right) if getattr(x, "dtype", None) == np.float32]
        if len(single) == 1:  # a 32-bit 0.2 is meant to equal 0.2
            return numeric(left).astype(np.float32), numeric(right).astype(np.float32)
        return numeric(left), numeric(right)
    x, y = as_factor(left), as_factor(right)
    x, y = spelled_as(x, y), spelled_as(y, x)
    order = collate(x.levels + y.levels)
    if ordering:
        ranked = [f for f in (x, y) if f.kind == "ordered"]
        if ranked:
            order = list(ranked[0].levels)
        elif not all(f.kind == "text" for f in (x, y)):
            numeric(x if _is_label(left) else y)  # refuses, naming the column
        elif not all(ISO_DATE.match(level) for level in order):  # only these sort by time
            refuse_misread(x)
            refuse_misread(y)
    rank = {level: float(i) for i, level in enumerate(order)}
    x_ranks, y_ranks = ([rank.get(level, np.nan) for level in f.levels] for f in (x, y))
    return x.spread(x_ranks, np.nan), y.spread(y_ranks, np.nan)


def _is_label(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Factor) and value.kind != "logical")


def _seconds(left: Any, right: Any) -> tuple[Any, Any]:
    """Two times, or a time and its text, on one clock."""
    a, b = (x if isinstance(x, Time) else _moment(x) for x in (left, right))
    return a.in_zone(b.zone).seconds, b.in_zone(a.zone).seconds


def _moment(text: str) -> Time:
    """A date or a time that a formula compares with."""
    if not looks_like_date(text):
        return moment(pd.Timestamp(text))
    day = pd.Timestamp(read_days([text])[0], unit="D")  # which refuses 01/02/2021
    return moment(pd.Timestamp(text).replace(day.year, day.month, day.day))
