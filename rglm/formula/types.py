"""What a fit saw in each column, so that new rows and other partitions are read in the same way."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.errors import DataError
from rglm.formula.labels import collate, label
from rglm.formula.misread import NUMBER
from rglm.formula.values import DAY, Factor, Time, from_labels, logical, missing

WORDS = {"numeric": "numbers", "time": "dates", "logical": "True or False"}


class ColumnType(NamedTuple):
    kind: str  # numeric, time, or a kind of factor
    levels: tuple[str, ...] = ()
    unit: float = 1.0
    zone: Any = None
    calendar: bool = False  # whether every time is a midnight in that zone, and so a date
    verbatim: bool = False  # whether outer spaces count, as they did in models saved in format 1

    @classmethod
    def of(cls, value: Any) -> ColumnType:
        if isinstance(value, Factor):
            return cls(value.kind, value.cleaned().levels)
        if isinstance(value, Time):
            return cls("time", (), value.unit, value.zone, not (value.on_clock() % DAY > 0).any())
        return NUMERIC

    def merge(self, other: ColumnType) -> ColumnType:
        """The type of two parts of one column together."""
        if "numeric" in (self.kind, other.kind):  # a part with no values at all reads as numeric
            return other if self.kind == "numeric" else self
        levels = self.levels if self.levels == other.levels else collate(self.levels + other.levels)
        calendar = self.calendar and other.calendar
        return self._replace(
            levels=tuple(levels), unit=min(self.unit, other.unit), calendar=calendar
        )

    def time(self, numbers: Any) -> Time:
        """The times that a model sees as these numbers."""
        return (
            Time(numbers * DAY, DAY)
            if self.calendar
            else Time(numbers * self.unit, self.unit, self.zone)
        )

    def conform(self, value: Any, name: str) -> Any:
        """Read a value as this type, or say how it differs."""
        found = (
            value.kind
            if isinstance(value, Factor)
            else "time"
            if isinstance(value, Time)
            else "numeric"
        )
        if isinstance(value, Factor):
            value = replace(value, verbatim=True) if self.verbatim else value.cleaned()
        if WORDS.get(found) != WORDS.get(self.kind):
            value = self._convert(value, found, name)
        if isinstance(value, Factor):
            return value.recode(self.levels, keep_others=True, kind=self.kind, source=name)
        return self._on_my_clock(value, name) if isinstance(value, Time) else value

    def _on_my_clock(self, value: Time, name: str) -> Time:
        if self.zone is not None and not self.calendar:
            return replace(value.in_zone(self.zone), unit=self.unit)
        seconds = value.on_clock(self.zone)
        is_date = self.calendar and not (seconds % DAY > 0).any()
        if self.zone is None and not is_date and (np.abs(seconds - value.seconds) > 0).any():
            raise DataError(
                f"Column {name!r} held times with no zone in the fit, but here has the zone "
                f"{value.zone}. Convert it with .dt.tz_localize(None) or .dt.tz_convert(None)."
            )
        return Time(seconds, DAY if self.calendar else self.unit, None, value.is_duration)

    def _convert(self, value: Any, found: str, name: str) -> Any:
        gaps = missing(value)
        if gaps.all():  # no values, so no type
            blank = np.full(gaps.shape, np.nan)
            others = {"numeric": blank, "time": self.time(blank)}
            return others.get(self.kind, Factor(np.full(gaps.shape, -1), ()))
        if self.kind == "logical" and found == "text" and {*value.levels} <= {"True", "False"}:
            return logical(value.spread([x == "True" for x in value.levels], False), gaps)
        if self.kind in ("factor", "ordered") and found in ("numeric", "logical"):
            # The categories were numbers or logicals, and new rows give them plainly.
            if found == "numeric":
                codes, distinct = pd.factorize(value)
                value = from_labels(codes, [label(x) for x in distinct], "factor")
            if set(value.levels) & set(self.levels) or all(map(NUMBER.fullmatch, self.levels)):
                return value
        raise DataError(
            f"Column {name!r} held {WORDS.get(self.kind, 'labels')} in the fit, but holds "
            f"{WORDS.get(found, 'labels')} here. Convert it to the type that it had."
        )


NUMERIC = ColumnType("numeric")
