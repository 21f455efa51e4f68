"""The model frame: every variable evaluated on all rows, and the rows that a fit will use."""

from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.errors import DataError, FormulaError
from rglm.formula.data import Data
from rglm.formula.request import Request
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import Node
from rglm.formula.values import Factor, Matrix, Time, entries, missing, numeric


class Frame(NamedTuple):
    """A request evaluated in one table."""

    data: Data
    values: dict[str, Any]  # by the text of the expression, for every row of the table
    rows: Array | None  # the positions of the complete rows in the subset; None for all
    chosen: Array | None  # those of the subset, complete or not
    gaps: dict[str, int]  # how many chosen rows each expression lacks

    def count(self, rows: Array | None) -> int:
        """The number of rows at these positions."""
        return len(self.data.index if rows is None else rows)


def evaluate_frame(
    request: Request, data: Data, memory: Memory, chosen: Array | None = None
) -> Frame:
    """In R's order: evaluate on all rows, take the subset, then drop incomplete rows."""
    scope, size = Scope(data, memory), len(data.index)
    values = {node.text: _column(scope.evaluate(node), node, size) for node in request.nodes}
    if request.subset:
        chosen = _chosen(scope.evaluate(request.subset), request.subset, size)
    suspect = {text: value for text, value in values.items() if not _surely_complete(value)}
    if not suspect:
        return Frame(data, values, chosen, chosen, {})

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
                    f"{text.strip('`')} is infinite in {data.row(infinite.argmax())}. "
                    "Mend the value, or leave out such rows with subset=."
                )
    gaps = {text: int(lost.sum()) for text, lost in lacking.items() if lost.any()}
    if not gaps:
        return Frame(data, values, chosen, chosen, {})
    rows = np.flatnonzero(wanted) if chosen is None else chosen[wanted[chosen]]
    return Frame(data, values, rows, chosen, gaps)


def _column(value: Any, node: Node, size: int) -> Any:
    """Check that a value has one entry per row."""
    if isinstance(value, Time) or getattr(value, "dtype", None) == np.object_:
        value = numeric(value)
    array = entries(value)
    if not isinstance(array, np.ndarray) or array.shape[-1:] != (size,):
        if isinstance(value, int | float) and node.text.startswith("offset("):
            return np.full(size, float(value))
        found = np.shape(array)[-1] if np.ndim(array) else 1
        raise FormulaError(
            f"{node.text.strip('`')} has {found} values, but the data has {size} rows."
        )
    if isinstance(value, np.ndarray) and value.ndim == 2:
        value = Matrix(value, ("",) * len(value))
    return value.values[0] if isinstance(value, Matrix) and len(value.values) == 1 else value


def _surely_complete(value: Any) -> bool:
    """One quick look for missing and infinite values."""
    if isinstance(value, Factor):
        return not value.codes.size or value.codes.min() >= 0
    if isinstance(value, Matrix):
        return bool(np.isfinite(value.values).all())
    return value.dtype.kind != "f" or bool(np.isfinite(value).all())


def _chosen(value: Any, node: Node, size: int) -> Array:
    """The positions that a subset selects. As in R, a missing value does not select."""
    name = "it" if node.text == "`(subset)`" else node.text
    if isinstance(value, Factor) and value.kind == "logical":
        if value.codes.shape not in ((size,), ()):
            raise DataError(f"{name} has {value.codes.size} values, but the data has {size} rows.")
        return np.flatnonzero(np.broadcast_to(value.codes > 0, size))
    if node.text == "`(subset)`" and isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        is_mask = len(value) == size and value.max(initial=0) <= 1
        if not is_mask and ((value >= 0) & (value < size)).all():
            return value.astype(np.intp)
    raise DataError(
        f"subset must be True or False for each row, or an array of row positions from 0 to "
        f"{size - 1}, but {name} is neither. For a 0/1 column x, write 'x == 1'."
    )
