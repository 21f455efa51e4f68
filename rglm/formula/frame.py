"""The model frame: every variable evaluated on all rows, and the rows that a fit will use."""

import json
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import DataError, FormulaError
from rglm.formula.data import Data
from rglm.formula.factors import as_factor
from rglm.formula.partitions import Partitions
from rglm.formula.request import Request
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import Node
from rglm.formula.values import Factor, Matrix, Time, entries, length, missing, numeric
from rglm.formula.vectors import positions


class Frame(NamedTuple):
    """A request evaluated in one table."""

    data: Data
    values: dict[str, Any]  # by the text of the expression, for every row of the table
    rows: Array | None  # the positions of the complete rows in the subset; None for all
    chosen: Array | None  # those of the subset, complete or not
    gaps: dict[str, int]  # how many chosen rows each expression lacks
    squares: dict[str, float]  # the sum of each one's over all rows: see `_squares`

    def count(self, rows: Array | None) -> int:
        """The number of rows at these positions."""
        return len(self.data.index if rows is None else rows)


def evaluate_frame(
    request: Request, data: Data, memory: Memory, chosen: Array | None = None
) -> Frame:
    """In R's order: evaluate on all rows, take the subset, then drop incomplete rows."""
    data.read_ahead(request.names)
    scope = Scope(data, memory)
    values = {node.text: scope.evaluate(node) for node in request.nodes}
    subset = request.subset and scope.evaluate(request.subset)
    if request.response and any(x.text in memory.mixed for x in request.response.walk()):
        size = length(values[request.response.text])
        if size != len(data.index):  # as in y[-1] ~ x[-1]: these rows are no longer the data's
            data = Data(pd.DataFrame(index=range(size)))
    size = len(data.index)
    values = {node.text: _column(values[node.text], node, data) for node in request.nodes}
    if request.subset:
        chosen = _chosen(subset, request.subset, data)
    squares = dict(zip(values, data.scan(_squares, list(values.values()))))
    suspect = {text: values[text] for text, x in squares.items() if not math.isfinite(x)}
    if not suspect:
        return Frame(data, values, chosen, chosen, {}, squares)

    wanted = np.ones(size, bool) if chosen is None else np.bincount(chosen, minlength=size) > 0
    lacking = {text: missing(value) & wanted for text, value in suspect.items()}
    for text, undefined in scope.undefined.items():
        for lost in (lacking[key] & undefined for key in lacking if text in key):
            if lost.any():
                raise DataError(
                    f"{text} is undefined in {data.row(lost.argmax())}, as for the logarithm or "
                    "the root of a negative number. Leave out such rows with subset=."
                )
    for lost in lacking.values():
        wanted &= ~lost
    for text, value in suspect.items():
        if not isinstance(value, Factor):
            infinite = np.atleast_2d(np.isinf(numeric(value))).any(axis=0) & wanted
            if infinite.any():
                raise DataError(
                    f"{_in_words(text)} is infinite in {data.row(infinite.argmax())}. "
                    "Mend the value, or leave out such rows with subset=."
                )
    gaps = {text: int(lost.sum()) for text, lost in lacking.items() if lost.any()}
    if not gaps:
        return Frame(data, values, chosen, chosen, {}, squares)
    rows = np.flatnonzero(wanted) if chosen is None else chosen[wanted[chosen]]
    return Frame(data, values, rows, chosen, gaps, squares)


def _in_words(text: str) -> str:
    """An expression as the user wrote it. A smooth's basis has its term as first argument."""
    if text.startswith(".basis("):
        term, _ = json.JSONDecoder().raw_decode(text.removeprefix(".basis("))
        return f"A covariate of {term}"
    return text.strip("`")


def _column(value: Any, node: Node, data: Data) -> Any:
    """Check that a value has one entry per row."""
    size = len(data.index)
    if isinstance(value, np.ndarray) and value.shape == (size,) and value.dtype.kind != "O":
        return value
    if isinstance(value, Time) or getattr(value, "dtype", None) == np.object_:
        value = numeric(value)
    array = entries(value)
    if not isinstance(array, np.ndarray) or array.shape[-1:] != (size,):
        if isinstance(value, int | float) and node.text.startswith("offset("):
            return np.full(size, float(value))
        name = node.text.strip("`")
        raise FormulaError(f"{name} has {length(array)} values, but {data.size_in_words()}.")
    if isinstance(value, np.ndarray) and value.ndim == 2:
        value = Matrix(value, ("",) * len(value))
    return value.values[0] if isinstance(value, Matrix) and len(value.values) == 1 else value


@np.errstate(all="ignore")
def _squares(value: Any) -> float:
    """The sum of squares of floats, or 1 for other values. If it is finite, none is missing."""
    if isinstance(value, Factor):
        return math.nan if np.count_nonzero(value.codes < 0) else 1.0
    array = entries(value)
    return float(np.vdot(array, array)) if array.dtype.kind == "f" else 1.0


def _chosen(value: Any, node: Node, data: Data) -> Array:
    """The positions that a subset selects. As in R, a missing value does not select."""
    size, is_array = len(data.index), node.text == "`(subset)`"
    name = "it" if is_array else node.text
    value = as_factor(value) if isinstance(value, bool) else value
    if isinstance(value, Factor) and value.kind == "logical":
        if value.codes.shape not in ((size,), ()):
            raise DataError(f"{name} has {value.codes.size} values, but the data has {size} rows.")
        return np.flatnonzero(np.broadcast_to(value.codes > 0, size))
    if isinstance(value, np.ndarray | int | float) and not _is_mask_or_column(value, node, data):
        if not is_array:
            return _r_positions(value, node, data)
        whole = np.atleast_1d(value)
        if whole.dtype.kind in "iu" and ((whole >= 0) & (whole < size)).all():
            return whole.astype(np.intp)
    raise DataError(
        f"subset must be True or False for each row, or row positions (from 0 in an array, and "
        f"as in R from 1 in text), but {name} is neither. For a 0/1 column x, write 'x == 1'."
    )


def _is_mask_or_column(numbers: Any, node: Node, data: Data) -> bool:
    """Whether numbers, one for each row, are likelier to be a condition than positions."""
    if np.shape(numbers) != data.index.shape or getattr(node, "function", "") == "which":
        return False
    return bool(np.isin(numbers, (0, 1)).all()) or any(name in data.keys for name in node.names())


def _r_positions(numbers: Any, node: Node, data: Data) -> Array:
    if isinstance(data, Partitions):
        raise DataError("The rows of a Dask frame have no positions. Give subset as a condition.")
    try:
        chosen = positions(numbers, len(data.index))
    except ValueError as error:
        raise DataError(f"In subset = {node.text}, {error}.") from error
    return chosen[chosen >= 0]
