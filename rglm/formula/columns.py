"""Reads one column of any storage type as numbers, a factor or times."""

import pickle
from dataclasses import replace
from datetime import date
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from rglm.arrays import distinct_columns
from rglm.errors import DataError
from rglm.formula.labels import LONG, collate, label, labels_of
from rglm.formula.values import DAY, Factor, Time, logical

LISTED_ROWS = 1000  # Python numbers so many labels in less time than polars plans its queries


def read_pandas(column: pd.Series, name: str, cleaned: bool = False) -> Any:
    """A pandas column as a value. Plain numbers keep their storage, so nothing is copied."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return logical(column.to_numpy()) if dtype.kind == "b" else column.to_numpy()
    if isinstance(dtype, pd.ArrowDtype):
        column = _plain_arrow(column.array.__arrow_array__())
        dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _categorical(column.array)
    match pd.api.types.infer_dtype(column):
        case "boolean":
            return logical(column.to_numpy(bool, na_value=False), column.isna().to_numpy())
        case "integer" | "integer-na":
            return _integers(column)
        case "floating" | "decimal" | "mixed-integer-float" | "empty":
            single = getattr(dtype, "numpy_dtype", None) == np.float32
            numbers = column.to_numpy(np.float32 if single else float, na_value=np.nan)
            return _integers(column) if _long_decimals(column, numbers) else numbers
        case "datetime64" | "datetime" | "date":
            return _dates(column)
        case "timedelta64" | "timedelta":
            lengths = pd.to_timedelta(column).to_numpy(
                "m8[us]", na_value=np.timedelta64("NaT", "us")
            )
            return replace(_time(lengths), is_duration=True)
        case "complex":
            raise DataError(f"Column {name!r} holds complex numbers.")
    return _mixed(column, name, cleaned)


def read_narwhals(column: nw.Series[Any], name: str) -> Any:
    """A polars or Arrow column as a value."""
    dtype = column.dtype
    if dtype.is_nested():
        raise _nested(name)
    if dtype in (nw.Int128, nw.UInt128):  # NumPy has no such type
        return read_pandas(pd.Series(column.to_list(), dtype=object), name)
    if dtype.is_float() or (dtype.is_integer() and not column.null_count()):
        return column.to_numpy()
    if not column.implementation.is_polars():
        return read_pandas(_plain_arrow(column.to_native()), name)
    if dtype.is_integer():
        values = pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
        return _integers(pd.Series(values))
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        codes, labels = _polars_codes(column)
        if dtype == nw.Enum:
            return Factor(codes, tuple(labels)).recode([x for x in labels if x.strip()])
        text = _text(codes, labels)
        return text if dtype == nw.String else replace(text, kind="factor")
    if dtype.is_numeric():  # decimals
        numbers = column.cast(nw.Float64).to_numpy()
        long = (np.abs(numbers) >= LONG).any()
        return read_pandas(pd.Series(column.to_list(), dtype=object), name) if long else numbers
    plain = pd.Series(column.to_numpy())
    if zone := getattr(dtype, "time_zone", None):
        plain = plain.dt.tz_localize("UTC").dt.tz_convert(zone)
    return read_pandas(plain, name)


def _polars_codes(column: nw.Series[Any]) -> tuple[Any, list[str]]:
    """Each row's number among the labels, or −1; and those, in order if they are an Enum's."""
    labels = list(column.dtype.categories) if isinstance(column.dtype, nw.Enum) else None
    if len(column) <= LISTED_ROWS:
        values = column.to_list()
        labels = labels or [x for x in dict.fromkeys(values) if x is not None]
        position = {None: -1} | {x: i for i, x in enumerate(labels)}
        return np.fromiter(map(position.get, values), np.int64, len(values)), labels
    if column.dtype == nw.String:
        labels = column.drop_nulls().unique().to_list()
        column = column.cast(nw.Enum(labels))
    codes = column.to_native().to_physical().cast(int).fill_null(-1).to_numpy()
    if labels is not None:
        return codes, labels
    # The codes of a Categorical may be among those of every column in the process.
    codes, examples = distinct_columns(codes[None] + 1)
    return codes, [x or "" for x in column.to_native().gather(examples)]  # a blank is missing too


def as_series(column: Any) -> nw.Series[Any] | None:
    """A polars or Arrow column behind narwhals' interface; None for anything else."""
    if type(column).__module__.startswith("pyarrow") and not hasattr(column, "chunks"):
        column = nw.dependencies.get_pyarrow().chunked_array([column])
    if isinstance(column, pd.Series | pd.Index) or not nw.dependencies.is_into_series(column):
        return None
    series = nw.from_native(column, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def true_copy(value: Any) -> Any:
    """A copy of a table or a vector. A clone in polars or Arrow would share its memory."""
    match type(value).__module__.partition(".")[0]:
        case "polars":
            return value[np.arange(len(value))] if hasattr(value, "shape") else value
        case "pyarrow":
            return pickle.loads(pickle.dumps(value))
    return value.copy() if hasattr(value, "copy") else value


def _plain_arrow(array: Any) -> pd.Series:
    """An Arrow column without the encodings that pandas cannot read."""
    if pa.types.is_run_end_encoded(array.type):
        array = pc.run_end_decode(array)
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    if not pa.types.is_dictionary(array.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    # Each chunk has a dictionary of its own, which may hold nulls and repeats.
    entries = pa.chunked_array([chunk.dictionary for chunk in array.chunks], array.type.value_type)
    numbers, categories = pd.factorize(entries.to_pandas())
    codes, first = [np.zeros(0, int)], 0
    for chunk in array.chunks:
        own = np.append(numbers[first : first + len(chunk.dictionary)], -1)
        codes.append(own[chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()])
        first += len(chunk.dictionary)
    ordered = array.type.ordered
    return pd.Series(pd.Categorical.from_codes(np.concatenate(codes), categories, ordered))


def moment(value: Any) -> Time:
    """One date, time or duration."""
    column = read_pandas(pd.Series([value]), "")
    return replace(column, seconds=column.seconds.reshape(()))


def _categorical(column: pd.Categorical) -> Factor:
    categories = column.categories
    labels = tuple(labels_of(categories))
    factor = Factor(column.codes, labels, "ordered" if column.ordered else "factor")
    if categories.dtype == object:
        values = categories.tolist()
        words = [x for x in values if isinstance(x, str) and x.strip()]
        numbers = sum(isinstance(x, Real) and not isinstance(x, bool) for x in values)
        if words and numbers > 1:
            factor = replace(factor, value_label=words[0])
    levels = tuple(filter(str.strip, dict.fromkeys(labels)))
    return factor if levels == labels else factor.recode(levels)


def _integers(column: pd.Series) -> Any:
    values = column.to_numpy(float, na_value=np.nan)
    if not (np.abs(values) >= LONG).any():
        return values
    if not column.hasnans and np.abs(values).max() < 2**63:
        return column.to_numpy(np.int64)
    numbers = column.astype(object).to_numpy(object)
    return np.array(
        [np.nan if gap else int(x) for x, gap in zip(numbers, np.isnan(values))], object
    )


def _long_decimals(column: pd.Series, numbers: Any) -> bool:
    """Whether these are long integers stored as decimals, as databases give them."""
    if column.dtype.kind == "f" or not (np.abs(numbers) >= LONG).any():
        return False
    return bool(np.isfinite(numbers[column.notna()]).all()) and all(
        x == int(x) for x in column.dropna()
    )


def _mixed(column: pd.Series, name: str, cleaned: bool) -> Any:
    """Text, or a spreadsheet's column in which blank cells or words stand among other values."""
    try:
        codes, values = _distinct(column)
    except (TypeError, NotImplementedError) as error:
        raise _nested(name) from error
    words = [x for x in values if isinstance(x, str) and x.strip()]
    others = [x for x in values if not isinstance(x, str)]
    if others and not words and not cleaned:
        blanked = np.array([*(None if isinstance(x, str) else x for x in values), None], object)
        return read_pandas(pd.Series(blanked.take(codes), dtype=object), name, cleaned=True)
    if words and any(isinstance(x, date) for x in others):
        raise DataError(
            f"Column {name!r} mixes dates with text, such as {words[0]!r}. Convert it with "
            "pd.to_datetime(errors='coerce')."
        )
    return _text(codes, [label(x) for x in values])


def _distinct(column: pd.Series) -> tuple[Any, list[Any]]:
    """`pd.factorize`, which on a few hundred rows of text spends most of its time on wrappers."""
    if isinstance(array := column.array, pd.arrays.ArrowStringArray):
        text = array.__arrow_array__()
        if text.num_chunks == 1 and not text.null_count:
            coded = text.chunk(0).dictionary_encode()
            return np.array(coded.indices.to_numpy()), coded.dictionary.to_pylist()
    codes, distinct = pd.factorize(column)
    return codes, distinct.tolist()


def _nested(name: str) -> DataError:
    return DataError(f"Column {name!r} holds lists or other objects, not numbers or labels.")


def _text(codes: Any, labels: list[str]) -> Factor:
    """Blank text is missing: that is how Stata and spreadsheets store a missing string."""
    return Factor(codes, tuple(labels), "text").recode(collate(x for x in labels if x.strip()))


def _dates(column: pd.Series) -> Time:
    if isinstance(column.dtype, pd.ArrowDtype):
        column = column.array.__arrow_array__().to_pandas()
    zone = getattr(column.dtype, "tz", None)
    if column.dtype == object and column.notna().any():
        zone = getattr(column.dropna().iloc[0], "tzinfo", None)
    moments = pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_convert(None)
    return replace(_time(moments.to_numpy("M8[us]")), zone=zone)


def _time(microseconds: Any) -> Time:
    """Whole days count in days, as R's Date, and anything finer in seconds, as its POSIXct."""
    seconds = np.where(np.isnat(microseconds), np.nan, microseconds.view(np.int64) / 1e6)
    return Time(seconds, 1.0 if (seconds % DAY > 0).any() else DAY)
