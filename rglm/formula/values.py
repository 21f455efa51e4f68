"""The values that expressions take.

Numbers are plain arrays, with NaN for missing. Integers that neither a float nor a 64-bit array
can hold are an array of Python's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import DataError, listing
from rglm.formula import misread
from rglm.formula.labels import LONG, are_bare, cached_if_few, clean, collate

DAY = 86_400.0


@dataclass(frozen=True, eq=False)
class Factor:
    """Level numbers, with −1 for missing. Text and logical values are held this way too."""

    codes: Array
    levels: tuple[str, ...]
    kind: str = "factor"  # or ordered, text, logical
    contrast: Any = None
    unseen: int = 0  # how many of the last levels the fit never saw
    source: str = ""  # the column that it came from
    value_label: str = ""  # one of its labels, if the other categories are bare numbers
    indented: str = ""  # one of its labels as stored, if that began with a space
    verbatim: bool = False  # whether its labels were left untidy, for a model saved in format 1

    def spread(self, per_level: Any, missing: Any) -> Array:
        """Give each row the value of its level."""
        return np.append(per_level, [missing]).take(self.codes)

    def changed(self, **changes: Any) -> Factor:
        """`dataclasses.replace`, in half its time."""
        return Factor(**vars(self) | changes)

    def recode(self, levels: Sequence[str], keep_others: bool = False, **changes: Any) -> Factor:
        """The same labels under other levels. Labels not among them go missing, or to the end."""
        if self.levels == tuple(levels):
            return self.changed(unseen=0, **changes)
        position = {level: i for i, level in enumerate(levels)}
        others = [x for x in self.levels if x not in position] if keep_others else []
        position |= {level: i for i, level in enumerate(others, len(levels))}
        codes, levels = self.codes, (*levels, *others)
        if levels[: len(self.levels)] != self.levels:
            table = [*(position.get(level, -1) for level in self.levels), -1]
            codes = np.array(table, np.min_scalar_type(-len(levels) - 1)).take(codes)
        return self.changed(codes=codes, levels=levels, unseen=len(others), **changes)

    def cleaned(self) -> Factor:
        """Labels that differ only unseen as one level."""
        tidy = _tidied(self.levels)
        if tidy == self.levels or self.verbatim:
            return self
        indented = next((x for x in self.levels if x[:1].isspace() and x.strip()), "")
        levels = collate(tidy) if self.kind == "text" else list(dict.fromkeys(tidy))
        position = {level: i for i, level in enumerate(filter(None, levels))}
        codes = self.spread(np.array([position.get(x, -1) for x in tidy], np.int32), -1)
        return replace(self, codes=codes, levels=tuple(position), indented=indented)

    def counts(self, rows: Array | None = None) -> Array:
        """How many of the rows each level has."""
        codes = self.codes if rows is None else self.codes.take(rows)
        return np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(self.levels) + 1)[1:]

    def occurring(self, rows: Array | None = None) -> set[str]:
        """The levels that the rows have. The first few thousand usually show them all."""
        counts = None
        if len(self.codes if rows is None else rows) > 20_000:
            counts = self.counts(np.arange(20_000) if rows is None else rows[:20_000])
        if counts is None or not counts.all():
            counts = self.counts(rows)
        return set(compress(self.levels, counts.tolist()))

    def labels(self) -> list[str]:
        """Each value's label, leaving out the missing ones."""
        return [self.levels[code] for code in self.codes.ravel() if code >= 0]


@cached_if_few
def _tidied(labels: tuple[str, ...]) -> tuple[str, ...]:
    return labels if are_bare(labels) else tuple(map(clean, labels))


@dataclass(frozen=True, eq=False)
class Matrix:
    """Several numeric columns, one per row of `values`, as from `poly` or `cbind`."""

    values: Array
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Time:
    """Dates or durations in seconds, and the number of seconds that counts as 1 in a model."""

    seconds: Array
    unit: float
    zone: Any = None  # with one, the seconds are those of UTC
    is_duration: bool = False

    def on_clock(self, zone: Any = None) -> Array:
        """The seconds that a clock shows in this zone, or in another."""
        if self.zone is None:
            return self.seconds
        return _rezoned(self.seconds, lambda t: t.tz_localize("UTC").tz_convert(zone or self.zone))

    def in_zone(self, zone: Any) -> Time:
        """As moments. Times with no zone of their own are read on that zone's clock."""
        if zone is None or self.zone is not None:
            return self
        options = {"ambiguous": np.ones(self.seconds.size, bool), "nonexistent": "shift_forward"}
        seconds = _rezoned(self.seconds, lambda t: t.tz_localize(zone, **options).tz_convert("UTC"))
        return Time(seconds, self.unit, zone)


def _rezoned(seconds: Array, change: Any) -> Array:
    whole = pd.DatetimeIndex(np.nan_to_num(np.ravel(seconds)).astype(np.int64).astype("M8[s]"))
    shift = (change(whole).tz_localize(None) - whole).total_seconds()
    return seconds + shift.to_numpy().reshape(np.shape(seconds))


def entries(value: Any) -> Any:
    """The array inside a value, with rows along its last axis."""
    if isinstance(value, Factor):
        return value.codes
    if isinstance(value, Matrix):
        return value.values
    return value.seconds if isinstance(value, Time) else value


def length(value: Any) -> int:
    """The number of a value's entries, or of a matrix's rows."""
    return (1, *np.shape(entries(value)))[-1]


def take(value: Any, positions: Array) -> Any:
    """A value's entries at these positions. The position −1 gives a missing value."""
    if isinstance(value, Factor):
        return replace(value, codes=np.append(value.codes, [-1]).take(positions))
    if isinstance(value, Time):
        return replace(value, seconds=take(value.seconds, positions))
    if isinstance(value, Matrix):
        return replace(value, values=take(value.values, positions))
    taken = np.atleast_1d(value).take(positions, axis=-1)
    if (positions >= 0).all():
        return taken
    return np.where(positions < 0, np.nan, exact(taken) if is_long(taken) else taken)


def logical(truth: Any, missing: Any = False) -> Factor:
    """R's three-valued logical."""
    codes = np.asarray(truth, np.int8)
    if np.any(missing):
        codes = np.where(missing, np.int8(-1), codes)
    return Factor(codes, ("FALSE", "TRUE"), "logical")


def from_labels(codes: Array, labels: Sequence[str], kind: str = "text") -> Factor:
    """A factor from labels that may repeat. Those of text are sorted."""
    levels = collate(labels) if kind == "text" else list(dict.fromkeys(labels))
    return Factor(codes, tuple(labels), kind).recode(levels)


def numeric(value: Any) -> Array:
    """A value as 64-bit floats. Logicals count as 0 and 1."""
    if isinstance(value, Matrix):
        return value.values
    if isinstance(value, Time):
        return value.seconds / value.unit
    if isinstance(value, Factor):
        if value.kind == "logical":
            return np.where(value.codes < 0, np.nan, value.codes)
        refuse_misread(value)
        what = f"Column {value.source!r}" if value.source else "This"
        raise DataError(
            f"{what} holds labels ({listing(value.levels, 3)}) where numbers are needed."
        )
    if value is None or isinstance(value, str):
        raise TypeError(f"a number is needed, not {value!r}")
    return np.asarray(value, float)


def is_long(value: Any) -> bool:
    """Whether a value holds integers that floats would blur, such as 64-bit identifiers."""
    if isinstance(value, int):
        return abs(value) > LONG
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "iuO":
        return False
    return (
        value.dtype == object or max(int(value.max(initial=0)), -int(value.min(initial=0))) > LONG
    )


def exact(value: Any) -> Array:
    """Numbers as Python's own, in which whole ones keep every digit."""
    numbers = np.asarray(value if isinstance(value, np.ndarray | int) else numeric(value))
    if numbers.dtype.kind != "f":
        return numbers.astype(object)
    items = [int(x) if x.is_integer() else x for x in numbers.ravel().tolist()]
    return np.array(items, object).reshape(numbers.shape)


def truth(value: Any) -> Array:
    """A value as logical codes: 1, 0, or −1 for missing."""
    if isinstance(value, Factor) and value.kind == "logical":
        return value.codes
    x = numeric(value)
    return logical(x != 0, np.isnan(x)).codes


def missing(value: Any) -> Array:
    """Which rows have no value."""
    if isinstance(value, Factor):
        return value.codes < 0
    if isinstance(value, str):
        return np.array(False)
    gaps: Any = np.isnan(numeric(value))
    return gaps.any(axis=0) if gaps.ndim == 2 else gaps


def refuse_misread(factor: Factor) -> None:
    """Refuse a column of labels that was almost surely meant to hold numbers or dates."""
    if not factor.source or factor.verbatim:
        return
    if factor.value_label:
        misread.refuse_partly_labelled(factor.source, factor.value_label)
    if factor.kind == "text":
        _refuse_misread_text(factor.levels, factor.source)


@cached_if_few
def _refuse_misread_text(labels: tuple[str, ...], name: str) -> None:
    """Only a pass is cached: a refusal is raised each time."""
    misread.refuse_numbers_as_text(name, labels)
    misread.refuse_dates_as_text(name, labels)
