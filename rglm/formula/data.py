"""The user's table, held so that later edits do not reach it, and read a column at a time."""

import copy
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NoReturn, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import DataError, listing, suggestion
from rglm.formula.checksums import checksum
from rglm.formula.columns import as_series, moment, read_narwhals, read_pandas, true_copy
from rglm.formula.labels import listed
from rglm.formula.misread import NUMBER
from rglm.formula.values import Matrix, entries
from rglm.threads import in_order, workers

COPIED_CELLS = 500_000  # a table up to this size costs less to copy than to watch
THREADED_CELLS = 1_000_000  # fewer are read in less time than threads take to wake
MANY_COLUMNS = 10  # pandas hands over so many together in less time than one by one
FEW_ROWS = 5000  # unless it must copy more rows than these

_unchanged: ContextVar[object] = ContextVar("unchanged", default=None)


class Data:
    """A table in memory."""

    def __init__(self, frame: Any, part: bool = False) -> None:
        """`part` marks one partition of a larger table, which nobody else holds."""
        self.series: dict[Any, nw.Series[Any]] = {}  # a dict's polars and Arrow columns
        owned = is_dict = isinstance(frame, Mapping)  # whose columns the new frame copies
        if is_dict:
            found = {key: as_series(column) for key, column in frame.items()}
            self.series = {key: x.head(len(x)) for key, x in found.items() if x is not None}
            blanks = {
                k: np.where(x.is_null().to_numpy(), np.nan, 0) for k, x in self.series.items()
            }
            frame = _table({**frame, **blanks})
        elif not isinstance(frame, pd.DataFrame) and nw.dependencies.is_polars_lazyframe(frame):
            frame = frame.collect()  # all at once: a second run may order the rows otherwise
        if isinstance(frame, pd.DataFrame):
            keys = listed(frame.columns)
            owned = owned or len(frame.index) * len(keys) <= COPIED_CELLS
            # pandas copies on writing, so the caller's edits do not reach even a shallow copy.
            self.frame = frame if part or is_dict else frame.copy(deep=owned)
            self.index = self.frame.index
        else:
            try:
                self.frame = nw.from_native(frame, eager_only=True).clone()
            except (TypeError, nw.exceptions.DuplicateError) as error:
                raise DataError(
                    "data must be a pandas, polars or Dask frame, an Arrow table or a dict of "
                    f"columns, with distinct column names, not {type(frame).__name__}."
                ) from error
            if not part and math.prod(self.frame.shape) <= COPIED_CELLS:
                self.frame, owned = nw.from_native(true_copy(frame), eager_only=True), True
            self.index, keys = pd.RangeIndex(len(self.frame)), self.frame.columns
        self.part = part
        self.keys = {str(key): key for key in keys}
        self.repeated = set() if len(keys) == len(self.keys) else _repeated(map(str, keys))
        self.values: dict[str, Any] = {}  # the columns already read
        self.added: dict[str, Any] = {}  # and any given beside them, or in their place
        self.shares_memory = bool(self.series) or not owned  # perhaps, with the caller's arrays
        self.checksums: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.keys or name in self.added

    def column(self, name: str) -> Any:
        """One column as numbers, a factor or times."""
        if name in self.added:
            return self.added[name]
        if name not in self.values:
            if name not in self.keys:
                self.refuse(name)
            if name in self.repeated:
                raise DataError(f"The data has more than one column named {name!r}. Rename one.")
            key = self.keys[name]
            if key in self.series:
                self.values[name] = read_narwhals(self.series[key], name)
            elif isinstance(self.frame, pd.DataFrame):
                stored = self.frame[key]
                self.shares_memory |= isinstance(stored.dtype, pd.ArrowDtype)  # never truly copied
                self.values[name] = read_pandas(stored, name)
            else:
                self.values[name] = read_narwhals(self.frame.get_column(key), name)
        return self.values[name]

    def read_ahead(self, names: Collection[str]) -> None:
        """Read many columns of floats in one call, where pandas's cost for each would dominate."""
        if len(names) < MANY_COLUMNS or len(self.index) > FEW_ROWS:
            return
        if self.part or self.shares_memory or self.repeated:
            return
        unread = set(names).difference(self.values)
        if len(unread) < MANY_COLUMNS or not isinstance(self.frame, pd.DataFrame):
            return
        floats = {
            name: j
            for j, (name, dtype) in enumerate(zip(self.keys, self.frame.dtypes.tolist()))
            if name in unread and isinstance(dtype, np.dtype) and dtype == np.float64
        }
        if len(floats) >= MANY_COLUMNS:
            table = self.frame.take(np.array([*floats.values()]), axis=1).to_numpy()
            self.values.update(zip(floats, table.T))

    @cached_property
    def maybe_text(self) -> set[str]:
        """The columns that are stored neither as numbers nor as categories."""
        if isinstance(self.frame, pd.DataFrame):
            plain = [x.kind in "fiub" or x == "category" for x in self.frame.dtypes.tolist()]
        else:
            plain = [x.is_numeric() or x == nw.Categorical for x in self.frame.schema.values()]
        keys = (key for key, is_plain in zip(self.frame.columns, plain) if not is_plain)
        return set(map(str, [*self.series, *keys]))

    def head(self, rows: int) -> Data:
        """The first rows, with none of the values that were added."""
        head = Data(nw.to_native(self.frame.head(rows), pass_through=True), part=True)  # no copy
        head.part = self.part
        head.series = {key: column.head(rows) for key, column in self.series.items()}
        return head

    def with_columns(self, values: Mapping[str, Any]) -> Self:
        """The same table with values added, or put in place of columns."""
        other = copy.copy(self)
        other.added = {**self.added, **values}
        return other

    def watch(self) -> None:
        """Note the contents of the columns read so far, where the caller could still edit them.

        A polars or Arrow table, or a frame made with copy=False, may be a view of a NumPy array.
        Copying would double the memory of a large fit.
        """
        if self.shares_memory:
            views = [name for name, x in self.values.items() if not entries(x).flags.owndata]
            self.checksums |= self._checksums([x for x in views if x not in self.checksums])

    def _checksums(self, names: list[str]) -> dict[str, int]:
        return dict(zip(names, self.scan(checksum, [entries(self.values[x]) for x in names])))

    def scan[T](self, function: Callable[[Any], T], columns: list[Any]) -> Iterable[T]:
        """A function that reads all of a column, for each of several."""
        if len(self.index) <= FEW_ROWS:
            return map(function, columns)
        is_large = not self.part and len(self.index) * len(columns) >= THREADED_CELLS
        return list(in_order(function, columns, workers() if is_large else 1))

    def refuse_if_edited(self) -> None:
        """Refuse to go on if a watched column is no longer what it was."""
        if not self.checksums or _unchanged.get() is self.checksums:
            return
        for name, now in self._checksums(list(self.checksums)).items():
            if now != self.checksums[name]:
                raise DataError(
                    f"Column {name!r} has changed since the model was fitted: the table shares its "
                    "memory with an array that was then edited. Fit again, and to go on editing "
                    "the array, build the table from a copy of it."
                )

    @contextmanager
    def unedited(self) -> Iterator[None]:
        """Look for edits once, and not again in each of the many passes that follow."""
        self.refuse_if_edited()
        token = _unchanged.set(self.checksums)
        try:
            yield
        finally:
            _unchanged.reset(token)

    def reduce(
        self, function: Callable[[Data], Any], merge: Callable[..., Any], names: Iterable[str]
    ) -> Any:
        """Summarise each part of the table, and merge. A table in memory has one part."""
        return function(self)

    def counting_passes(self, trace: bool) -> AbstractContextManager[None]:
        """Show the passes made meanwhile, where each is costly."""
        return nullcontext()

    def to_pandas(self) -> pd.DataFrame:
        """The table as a pandas frame."""
        if not isinstance(self.frame, pd.DataFrame):
            return self.frame.to_pandas()
        table = self.frame.copy(deep=False)
        for key, column in self.series.items():
            table[key] = column.to_pandas().array
        return table

    def blank_rows(self) -> Array:
        """Which rows have no value in any column, as at the end of a spreadsheet."""
        if isinstance(self.frame, pd.DataFrame):
            return self.frame.isna().all(axis=1).to_numpy()
        blank = nw.all_horizontal(nw.all().is_null(), ignore_nulls=True)
        return self.frame.select(blank).to_numpy().ravel()

    def size_in_words(self) -> str:
        """For a message about a vector of another length."""
        return f"the data has {len(self.index)} rows"

    def row(self, position: Any) -> str:
        """A row's label, for a message."""
        return f"row {self.index[position : position + 1].tolist()[0]!r}"

    def adopt(self, vector: Any, name: str, per_row: bool = False) -> Any:
        """Read a value that comes from outside the table.

        A Series is matched by its index, if it is long enough or must have a value `per_row`.
        """
        if isinstance(vector, date | timedelta | np.datetime64 | np.timedelta64):
            return moment(vector)
        if np.isscalar(vector) or (isinstance(vector, np.ndarray) and not vector.ndim):
            return np.asarray(vector).item()
        if isinstance(vector, pd.Series | pd.DataFrame):
            if per_row or len(vector) >= len(self.index) > 0:
                vector = self._aligned(vector, name.strip("()") if per_row else name)
        elif name == "(subset)" and isinstance(vector, pd.Index) and vector.dtype != bool:
            vector = self.index.isin(vector)
        elif isinstance(vector, Set):
            vector = sorted(vector)
        elif (series := as_series(vector)) is not None:
            return read_narwhals(series, name)
        if np.ndim(vector) == 2:
            try:
                values = np.array(vector, float).T
            except (TypeError, ValueError) as error:
                raise DataError(f"{name} must hold only numbers: {error}.") from error
            names = getattr(vector, "columns", range(1, len(values) + 1))
            return values[0] if len(values) == 1 else Matrix(values, tuple(map(str, names)))
        if np.ndim(vector) != 1:
            raise DataError(f"{name} must be a vector, not {type(vector).__name__}.")
        is_list = isinstance(vector, list | tuple)  # whose gaps would make its integers floats
        return read_pandas(pd.Series(vector, dtype=object if is_list else None), name)

    def _aligned(self, series: Any, name: str) -> Any:
        index, own = series.index, self.index
        if index.equals(own):
            return series
        # Labels 0, 1, 2, ... may be left by reset_index(), and then identify no row.
        reset = own.equals(pd.RangeIndex(len(own))) or index.equals(pd.RangeIndex(len(own)))
        if not reset and index.is_unique and index.nlevels == own.nlevels:
            positions = index.get_indexer(own)
            if (positions >= 0).all():
                return series.iloc[positions]
        raise DataError(
            f"The index of {name} differs from the data's, so its rows cannot be matched safely. "
            "Make it a column of the data, or pass .to_numpy() to match by position."
        )

    def refuse(self, name: str) -> NoReturn:
        """Say that there is no such column, and what probably went wrong."""
        names = list(self.keys)
        alike = [x for x in names if _plain(x) == _plain(name)]
        joined = [
            (x, s) for x in names for s in ";\t,|" if s in x and name in re.split(r"[;\t,|\"]+", x)
        ]
        unnamed = [x for x in names if x.startswith("Unnamed:") or NUMBER.fullmatch(x)]
        if alike:
            hint = f" Did you mean {alike[0]!r}? Case, spaces and symbols count, and a name "
            hint += "with spaces goes in `backticks`."
        elif joined:
            hint = (
                f" It seems to have been read with the wrong separator: try sep={joined[0][1]!r}."
            )
        elif not names and len(self.index):
            hint = " The formula picks its own rows, so the other columns no longer match them."
        elif name in self.index.names:
            hint = " It is in the index: use data.reset_index()."
        elif 2 * len(unnamed) >= len(names) > 0 or name in self._first_cells():
            hint = (
                " It seems to have been read with the wrong header row: try header= or skiprows=."
            )
        else:
            hint = suggestion(name, names)
        columns = f" Its columns: {listing(names)}." if names else ""
        raise DataError(f"The data has no column {name!r}.{hint}{columns}")

    def _first_cells(self) -> list[str]:
        head = self.frame.head(10)
        rows = head.itertuples() if isinstance(head, pd.DataFrame) else head.rows()
        return re.split(r"[^\w. ]+", repr([tuple(row) for row in rows]))


def _table(columns: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        return pd.DataFrame(
            {k: [x] if np.isscalar(x) else x for k, x in columns.items()}, copy=True
        )
    except ValueError as error:
        lengths = {key: np.size(column) for key, column in columns.items()}
        raise DataError(f"The columns do not make a table: {lengths}. {error}") from error


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.removeprefix("ï»¿").casefold())


def _repeated(names: Iterable[str]) -> set[str]:
    index = pd.Index(list(names))
    return set(index[index.duplicated()])
