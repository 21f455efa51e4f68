"""Formula functions for dates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.formula.dates import MONTHS, WEEKDAYS, possible_orders, read_days, read_days_as
from rglm.formula.factors import as_factor
from rglm.formula.misread import marks_no_value
from rglm.formula.registry import Context, function
from rglm.formula.values import DAY, Factor, Time, from_labels, numeric

FIRST_COMPACT_DATE = 10_000_101  # from here a number is no count of days, but a date: 1000-01-01


@function("as.Date")
def as_date(call: Context, x: Any, format: str | None = None, origin: Any = None) -> Time:
    if isinstance(x, Time):
        return Time(np.floor(x.on_clock() / DAY) * DAY, DAY)
    is_text = isinstance(x, str | Factor)
    if origin is not None and (is_text or format is not None):
        raise ValueError("origin is for a count of days, and format for text")
    if not (is_text or format is not None or _is_compact(x, origin)):
        first = 0.0 if origin is None else _days(origin)
        return Time((first + np.floor(numeric(x))) * DAY, DAY)

    text = _written(x)
    if format is not None:
        days = read_days_as(text.levels, format, were_numbers=not is_text)
    elif is_text:
        # One date such as 25/03/2021 settles the order for the whole column, and for new rows.
        orders = call.learn(
            lambda x: possible_orders(_written(x).levels), lambda a, b: [o for o in a if o in b]
        )
        days = read_days(text.levels, orders)
    else:
        days = read_days(text.levels)
    return Time(text.spread(days * DAY, np.nan), DAY)


@function("weekdays", replaceable=True)
def weekdays(x: Any, abbreviate: bool = False) -> Factor:
    return _named(_calendar(x).day_of_week, WEEKDAYS, abbreviate)


@function("months", replaceable=True)
def months(x: Any, abbreviate: bool = False) -> Factor:
    return _named(_calendar(x).month - 1, MONTHS, abbreviate)


def _calendar(x: Any) -> pd.DatetimeIndex:
    if not isinstance(x, Time):
        raise ValueError("it takes dates. For text, use as.Date first")
    return pd.to_datetime(np.ravel(x.on_clock() // DAY), unit="D")


def _named(numbers: pd.Index, names: Sequence[str], abbreviate: bool) -> Factor:
    """As in R the result is text, so its levels are in the alphabet's order."""
    codes = numbers.fillna(-1).to_numpy(np.int8)
    return from_labels(codes, [name[:3] if abbreviate else name for name in names])


def _written(x: Any) -> Factor:
    """The texts that occur, with marks such as "n/a" as missing values."""
    text = as_factor(x).cleaned()
    occurring = text.occurring() if text.codes.ndim else text.levels
    return text.recode([x for x in text.levels if x in occurring and not marks_no_value(x)])


def _is_compact(x: Any, origin: Any) -> bool:
    """Whether numbers are dates such as 20210104. A count of days needs its origin."""
    if origin is not None:
        return False
    if (small := numeric(x)[numeric(x) < FIRST_COMPACT_DATE]).size:
        raise ValueError(
            f"the number {small[0]:g} is ambiguous as a date. To count days, give its origin: "
            "origin = '1970-01-01' for R, '1960-01-01' for Stata or SAS, '1899-12-30' for Excel"
        )
    return True


def _days(origin: Any) -> Array:
    return origin.on_clock() // DAY if isinstance(origin, Time) else read_days([origin])[0]
