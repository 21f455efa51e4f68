"""Reads dates from text, and never guesses which number is the day."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from rglm.arrays import Array

# In English on every machine, as the order of levels is.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
MONTH_NUMBERS = {name[:end].lower(): i for i, name in enumerate(MONTHS, 1) for end in (3, 4, None)}
EPOCH = date(1970, 1, 1)

DAY_FIRST, MONTH_FIRST = "day first", "month first"
ORDERS = (DAY_FIRST, MONTH_FIRST)

_WEEKDAY = "(?:" + "|".join(name[:3] for name in WEEKDAYS) + r")[a-z]*\.?,?\s+"
_NAME = "(?P<name>" + "|".join(sorted(MONTH_NUMBERS, key=len, reverse=True)) + r")\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_GAP = r"[-/.,\s]*"
_TIME = r"(?:(?:[T:]|,?\s+)\d\d?:\d\d.*|[T ]\d{2,6}Z?)?"
SPELLINGS = [
    re.compile(f"(?:{_WEEKDAY})?{spelling}{_TIME}", re.IGNORECASE)
    for spelling in (
        r"(?P<year>\d{4})(?P<gap>[-/.])\s?(?P<month>\d\d?)(?P=gap)\s?(?P<day>\d\d?)\.?",
        rf"(?P<first>\d\d?)(?P<gap>[-/.])\s?(?P<second>\d\d?)(?P=gap)\s?{_YEAR}",
        rf"{_DAY}{_GAP}(?:of\s)?{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}\s+{_DAY}\s\d\d:\d\d:\d\d\s(?:[A-Z]{{3,4}}\s)?{_YEAR}",
        rf"{_NAME}{_GAP}{_DAY}[-/.,\s]+{_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}{_NAME}{_GAP}{_DAY}",
    )
]
# These are as often codes as dates, so they count only where the user says that they are dates.
SHORT_SPELLINGS = [
    re.compile(r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)" + _TIME),
    re.compile(r"(?P<year>\d{4})(?:-(?P<month>\d\d?))?"),
]


def looks_like_date(text: str) -> bool:
    """Whether text is a day of the calendar, in any order of its parts."""
    parts = _parts(text, SPELLINGS)
    return parts is not None and any(_date(parts, order) for order in ORDERS)


def possible_orders(texts: Sequence[str]) -> list[str]:
    """The orders of day and month under which every text is a date."""
    orders = list(ORDERS)
    for text in texts:
        parts = _readable(text)
        fitting = [order for order in orders if _date(parts, order)]
        if not fitting and any(_date(parts, order) for order in ORDERS):
            raise ValueError(f"earlier dates have the {orders[0]}, but {text!r} cannot")
        if not fitting:
            raise ValueError(f"{text!r} is no day of the calendar")
        orders = fitting
    return orders


def read_days(texts: Sequence[str], orders: Sequence[str] = ORDERS) -> Array:
    """Days since 1970. Where more than one order is possible, they must agree."""
    if not orders:
        raise ValueError("some dates have the day first and others the month")
    days = []
    for text in texts:
        parts = _readable(text)
        dates = {_date(parts, order) for order in orders} - {None}
        if len(dates) > 1:
            gap = parts["gap"]
            raise ValueError(
                f"{text!r} is ambiguous, as it may have the day or the month first. In as.Date, "
                f"give format = '%d{gap}%m{gap}%Y' or '%m{gap}%d{gap}%Y'"
            )
        found = dates.pop() if dates else None
        if found is None:
            raise ValueError(f"{text!r} is no day of the calendar with the {' or '.join(orders)}")
        days.append((found - EPOCH).days)
    return np.array(days, float)


def read_days_as(texts: Sequence[str], format: str, were_numbers: bool) -> Array:
    """Days since 1970, by a format of `strptime`. As in R, a time after the date is ignored."""
    format = format.replace("%F", "%Y-%m-%d").replace("%e", "%d").replace("%T", "%H:%M:%S")
    if not re.search(r"%[Yy]", format):
        raise ValueError(f"the format {format!r} has no year, such as %Y")
    if re.fullmatch(r"(%[Yymd])+", format):  # with no separators, every digit must be there
        width = len(format) + 2 * format.count("Y")
        texts = ["0" + x if were_numbers and len(x) == width - 1 else x for x in texts]
        if short := [x for x in texts if len(x) < width]:
            raise ValueError(f"{short[0]!r} is ambiguous, as {format!r} needs {width} digits")
    if not re.search(r"%[HI]", format):
        texts = [re.sub(r"(?:T|,?\s+)\d\d?:\d\d.*", "", text) for text in texts]
    format = format.removesuffix("%z")  # the date is the one written, whatever its zone
    if re.search(r"%[HI]", format):
        texts = [re.sub(r"(?<=\d)(\s*)(?:Z|[-+]\d\d:?\d\d)$", r"\1", text) for text in texts]
    moments = pd.to_datetime(
        [text.strip() for text in texts], format=format.strip(), errors="coerce"
    )
    if moments.hasnans:
        raise ValueError(f"{texts[moments.isna().argmax()]!r} does not fit the format {format!r}")
    return moments.to_numpy().astype("M8[D]").astype(float)


def _parts(text: str, spellings: Sequence[re.Pattern[str]]) -> dict[str, str] | None:
    for spelling in spellings:
        if match := spelling.fullmatch(text):
            return match.groupdict()
    return None


def _readable(text: str) -> dict[str, str]:
    parts = _parts(text, SPELLINGS) or _parts(text, SHORT_SPELLINGS)
    if parts is None:
        raise ValueError(f"{text!r} is not a date that rglm can read. In as.Date, give its format")
    if len(parts["year"]) == 2:
        raise ValueError(
            f"{text!r} is ambiguous, as its year has two digits. In as.Date, give a format such as "
            "'%d/%m/%y', in which 69 to 99 are of the 1900s"
        )
    return parts


def _date(parts: dict[str, str], order: str) -> date | None:
    day: str | int
    month: str | int
    if "first" in parts:
        day, month = parts["first"], parts["second"]
        if order == MONTH_FIRST:
            day, month = month, day
    else:
        day = parts.get("day", 1)
        month = MONTH_NUMBERS[parts["name"].lower()] if "name" in parts else parts["month"] or 1
    try:
        return date(int(parts["year"]) or 2000, int(month), int(day))
    except ValueError:
        return None
