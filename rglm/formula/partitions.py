"""A Dask frame: the same table as `Data`, summarised one partition at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from itertools import count
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import pandas as pd

from rglm.errors import DataError, require
from rglm.formula.data import Data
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

    def reduce(
        self, function: Callable[[Data], Any], merge: Callable[..., Any], names: Iterable[str]
    ) -> Any:
        """One pass over the named columns, merged in a tree whose order is fixed."""
        dask = require("dask", "dask")
        summarise = dask.delayed(partial(_on_partition, function), pure=False)
        combine = dask.delayed(partial(reduce, merge), pure=False)
        parts = [summarise(part) for part in self._select(names).to_delayed()]
        while len(parts) > 1:
            parts = [combine(parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
        result = parts[0].compute(optimize_graph=False)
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

    def _select(self, names: Iterable[str]) -> Any:
        keys = [self.keys[name] for name in dict.fromkeys(names) if name in self.keys]
        return self.lazy[keys or list(self.keys.values())[:1]]

    def adopt(self, vector: Any, name: str) -> Any:
        if isinstance(vector, pd.Series) or hasattr(vector, "dask") or name.startswith("("):
            raise DataError(
                f"With a Dask frame, give {name.strip('()')} as a column's name or an expression."
            )
        return super().adopt(vector, name)


def _empty(dtypes: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in dtypes.items()})


def _on_partition(function: Callable[[Data], Any], partition: pd.DataFrame) -> Any:
    return function(Data(partition, part=True))
