"""Reads one column of any storage type as numbers, a factor or times."""

from dataclasses import replace
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from rglm.errors import DataError
from rglm.formula.values import DAY, Factor, Time, collate, from_labels, label, logical, missing


def read_pandas(column: pd.Series, name: str) -> Any:
    """A pandas column as a value. Plain numbers keep their storage, so nothing is copied."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return logical(column.to_numpy()) if dtype.kind == "b" else column.to_numpy()
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return read_pandas(column.array.__arrow_array__().to_pandas(), name)
    if isinstance(dtype, pd.CategoricalDtype):
        labels = [label(x) for x in dtype.categories.tolist()]
        return from_labels(column.array.codes, labels, "ordered" if dtype.ordered else "factor")
    match pd.api.types.infer_dtype(column):
        case "boolean":
            return logical(column.to_numpy(bool, na_value=False), column.isna().to_numpy())
        case "integer" | "floating" | "decimal" | "mixed-integer-float" | "integer-na" | "empty":
            return column.to_numpy(float, na_value=np.nan)
        case "datetime64" | "datetime" | "date":
            return _dates(column)
        case "timedelta64" | "timedelta":
            return _time(pd.to_timedelta(column).to_numpy("m8[us]", na_value=np.timedelta64("NaT")))
        case "complex":
            raise DataError(f"Column {name!r} holds complex numbers.")
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Column {name!r} holds lists or other nested values.") from error
    values = distinct.tolist()
    if values and all(isinstance(x, bool | np.bool_) for x in values):
        return logical(np.array(values).take(codes), codes < 0)
    return _text(codes, [label(x) for x in values])


def read_narwhals(column: nw.Series[Any], name: str) -> Any:
    """A polars or Arrow column as a value."""
    dtype = column.dtype
    if dtype.is_numeric():
        return column.cast(nw.Float64).to_numpy()
    if not column.implementation.is_polars():
        return read_pandas(column.to_pandas(), name)
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        declared = isinstance(dtype, nw.Enum)
        labels = list(dtype.categories) if declared else column.drop_nulls().unique().to_list()  # type: ignore[attr-defined]
        codes = column.cast(nw.Enum(labels)).to_native().to_physical().cast(int).fill_null(-1)
        if dtype == nw.String:
            return _text(codes.to_numpy(), labels)
        factor = Factor(codes.to_numpy(), tuple(labels))
        return factor if declared else factor.recode(collate(labels))
    plain = pd.Series(column.to_numpy())
    if zone := getattr(dtype, "time_zone", None):
        plain = plain.dt.tz_localize("UTC").dt.tz_convert(zone)
    return read_pandas(plain, name)


def _text(codes: Any, labels: list[str]) -> Factor:
    """Blank text is missing: that is how Stata and spreadsheets store a missing string."""
    return Factor(codes, tuple(labels), "text").recode(collate(x for x in labels if x.strip()))


def _dates(column: pd.Series) -> Time:
    """Calendar dates count in days, as R's Date, and moments in seconds, as its POSIXct."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = column.array.__arrow_array__().to_pandas()
    moments = pd.DatetimeIndex(pd.to_datetime(column, utc=column.dtype == object))
    clock = _time(moments.tz_localize(None).to_numpy("M8[us]"))
    if moments.tz is None or clock.unit == DAY:
        return clock
    return _time(moments.tz_convert(None).to_numpy("M8[us]"))


def _time(microseconds: Any) -> Time:
    seconds = np.where(np.isnat(microseconds), np.nan, microseconds.view(np.int64) / 1e6)
    return Time(seconds, 1.0 if (seconds % DAY > 0).any() else DAY)


class ColumnType(NamedTuple):
    """What a fit saw in a column, so that other rows are read in the same way."""

    kind: str  # numeric, time, or a kind of factor
    levels: tuple[str, ...] = ()
    unit: float = 1.0

    @classmethod
    def of(cls, value: Any) -> "ColumnType":
        if isinstance(value, Factor):
            return cls(value.kind, value.levels)
        return cls("time", unit=value.unit) if isinstance(value, Time) else cls("numeric")

    def merge(self, other: "ColumnType") -> "ColumnType":
        """The type of two parts of one column together."""
        if "numeric" in (self.kind, other.kind):  # a part with no values at all reads as numeric
            return other if self.kind == "numeric" else self
        longer, shorter = sorted((self.levels, other.levels), key=len, reverse=True)
        levels = tuple(dict.fromkeys(longer + shorter))
        if levels != longer and self.kind != "text" and _in_code_order(longer, shorter):
            levels = tuple(sorted(levels, key=_natural))
        levels = tuple(collate(levels)) if self.kind == "text" else levels
        return ColumnType(self.kind, levels, min(self.unit, other.unit))

    def conform(self, value: Any, name: str) -> Any:
        """Read a value as this type, or say how it differs."""
        found = ColumnType.of(value).kind
        if _family(found) != _family(self.kind):
            value = self._convert(value, found, name)
        if isinstance(value, Factor):
            return value.recode(self.levels, keep_others=True, kind=self.kind, source=name)
        return replace(value, unit=self.unit) if isinstance(value, Time) else value

    def _convert(self, value: Any, found: str, name: str) -> Any:
        gaps = missing(value)
        if gaps.all():  # no values, so no type
            blank = np.full(gaps.shape, np.nan)
            others = {"numeric": blank, "time": Time(blank, self.unit)}
            return others.get(self.kind, Factor(np.full(gaps.shape, -1), ()))
        if self.kind in ("factor", "ordered") and found in ("numeric", "logical"):
            # The categories were numbers or logicals, and new rows give them plainly.
            if found == "numeric":
                codes, distinct = pd.factorize(value)
                value = from_labels(codes, [label(x) for x in distinct], "factor")
            if set(value.levels) & set(self.levels):
                return value
        words = {"numeric": "numbers", "time": "dates", "logical": "True or False"}
        raise DataError(
            f"Column {name!r} held {words.get(self.kind, 'labels')} in the fit, but holds "
            f"{words.get(found, 'labels')} here. Convert it to the type that it had."
        )


def _family(kind: str) -> str:
    return "factor" if kind in ("text", "ordered") else kind


def _natural(level: str) -> tuple[float, str]:
    try:
        return float(level), level
    except ValueError:
        return np.inf, level


def _in_code_order(*parts: tuple[str, ...]) -> bool:
    """Whether each part has the order that pandas gives to categories that it infers."""
    return all(list(part) == sorted(part, key=_natural) for part in parts)
