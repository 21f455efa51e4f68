"""A Dask frame: the same table as `Data`, summarised one partition at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from itertools import count
from typing import Any, NamedTuple, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from rglm.errors import DataError, listing, require
from rglm.formula.checksums import Moments, add_moments, differing, moments
from rglm.formula.columns import read_pandas
from rglm.formula.data import Data
from rglm.formula.types import ColumnType
from rglm.formula.values import missing
from rglm.progress import progress

FAN_IN = 8  # partial sums added in one task

_on_pass: ContextVar[Callable[[], Any]] = ContextVar("on_pass", default=lambda: None)


def as_data(frame: Any) -> Data:
    """Hold a table of any supported kind."""
    if isinstance(frame, Data):
        return frame
    if not isinstance(frame, pd.DataFrame) and nw.dependencies.is_dask_dataframe(frame):
        return Partitions(frame)
    return Data(frame)


class Partitions(Data):
    """Read directly, this is the frame's columns with no rows. `reduce` reaches the rows."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame.dtypes.pipe(_empty))
        self.lazy = frame.copy()
        self.moments: Moments = {}  # of the columns, as earlier passes found them

    def reduce(
        self, function: Callable[[Data], Any], merge: Callable[..., Any], names: Iterable[str]
    ) -> Any:
        """One pass over the named columns, merged in a tree whose order is fixed."""
        dask = require("dask", "dask")
        names = [name for name in dict.fromkeys(names) if name in self.keys]
        summarise = dask.delayed(partial(_with_moments, function, names), pure=False)
        combine = dask.delayed(partial(reduce, partial(_merge_both, merge)), pure=False)
        parts = [summarise(part) for part in self._select(names).to_delayed()]
        while len(parts) > 1:
            parts = [combine(parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
        result, found = parts[0].compute(optimize_graph=False)
        if changed := differing(self.moments, found):
            what = "number of rows" if "" in changed else f"values of {listing(changed)}"
            raise DataError(
                f"The Dask frame changed between two passes over it, in its {what}. If it is "
                "sampled or otherwise random, fix its rows with data = data.persist(). If its "
                "files were rewritten, fit again."
            )
        self.moments.update(found)
        _on_pass.get()()
        return result

    @contextmanager
    def counting_passes(self, trace: bool) -> Iterator[None]:
        passes = count(1)
        with progress("Passes over the data", unit="pass") as bar:
            token = _on_pass.set(lambda: (next(passes), bar.update()))
            try:
                yield
            finally:
                _on_pass.reset(token)
        if trace:
            print(f"Passes over the data: {next(passes) - 1}")

    def types(self, names: Iterable[str]) -> dict[str, ColumnType]:
        """The levels and units of the columns that are not plain numbers, in one pass."""
        keys = {name: self.keys[name] for name in names if name in self.keys}
        keys = {name: key for name, key in keys.items() if self.frame[key].dtype.kind not in "fiub"}

        def of_part(part: Data) -> list[_Found]:
            return [
                _Found(
                    ColumnType.of(part.column(name)),
                    getattr(part.frame[key].dtype, "categories", None),
                    bool(missing(part.column(name)).any()),
                )
                for name, key in keys.items()
            ]

        found = (
            self.reduce(of_part, lambda a, b: list(map(_Found.merge, a, b)), keys) if keys else []
        )
        return {name: column.whole_type(name) for name, column in zip(keys, found)}

    def map(self, function: Callable[[Data], Any], names: Iterable[str]) -> Any:
        """A lazy Dask series or frame, made by applying `function` to each partition."""
        meta = function(Data(self.frame, part=True))
        on_each = partial(_on_partition, function)
        return self._select(names).map_partitions(on_each, meta=meta, enforce_metadata=False)

    def to_pandas(self) -> NoReturn:
        raise DataError(
            "This needs all rows in memory, and rglm does not collect a Dask frame. Use a sample, "
            "such as data.sample(frac=0.01).compute()."
        )

    def size_in_words(self) -> str:
        return "on a Dask frame a value for each row must be made from its columns"

    def _select(self, names: Iterable[str]) -> Any:
        if any(type(step).__name__ == "Categorize" for step in self.lazy.expr.walk()):
            return self.lazy  # Dask's optimiser fails on a choice of columns after categorize()
        keys = [self.keys[name] for name in dict.fromkeys(names) if name in self.keys]
        return self.lazy[keys or list(self.keys.values())[:1]]

    def adopt(self, vector: Any, name: str, per_row: bool = False) -> Any:
        if hasattr(vector, "dask") or per_row or np.size(vector) > 1000:
            raise DataError(
                f"With a Dask frame, give {name.strip('()')} as a column's name or an expression."
            )
        return super().adopt(vector, name)


class _Found(NamedTuple):
    """What some partitions show of a column."""

    type: ColumnType
    categories: pd.Index | None
    has_gaps: bool

    def merge(self, other: _Found) -> _Found:
        categories = _joined(self.categories, other.categories)
        return _Found(self.type.merge(other.type), categories, self.has_gaps or other.has_gaps)

    def whole_type(self, name: str) -> ColumnType:
        """The type, once every partition has been seen."""
        if self.categories is not None:
            dtype = pd.CategoricalDtype(self.categories, self.type.kind == "ordered")
            return ColumnType.of(read_pandas(pd.Series([], dtype=dtype), name))
        # Dask stores booleans as text if they have gaps, and only then.
        if (
            self.has_gaps
            and self.type.kind == "text"
            and set() < {*self.type.levels} <= {"True", "False"}
        ):
            return ColumnType("logical", ("FALSE", "TRUE"))
        return self.type


def _joined(a: Any, b: Any) -> Any:
    """Two partitions' categories: sorted if each was, as when pandas infers them."""
    if a is None or b is None:
        return b if a is None else a
    longer, shorter = sorted((a, b), key=len, reverse=True)
    both = longer.append(shorter).unique() if len(shorter) else longer
    return both.sort_values() if a.is_monotonic_increasing and b.is_monotonic_increasing else both


def _empty(dtypes: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in dtypes.items()})


def _on_partition(function: Callable[[Data], Any], partition: pd.DataFrame) -> Any:
    return function(Data(partition, part=True))


def _with_moments(
    function: Callable[[Data], Any], names: list[str], partition: pd.DataFrame
) -> tuple[Any, Moments]:
    part = Data(partition, part=True)
    return function(part), moments({name: part.column(name) for name in names}, len(partition))


def _merge_both(
    merge: Callable[..., Any], a: tuple[Any, Moments], b: tuple[Any, Moments]
) -> tuple[Any, Moments]:
    return merge(a[0], b[0]), add_moments(a[1], b[1])
