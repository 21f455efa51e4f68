"""Whether fits that are to be compared used the same rows.

Row labels cannot settle that alone. `dropna(ignore_index=True)` gives the same rows new labels, and
polars gives every table the labels 0, 1, 2, ... So the rows' contents are compared too.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pandas.util import hash_array, hash_pandas_object

from rglm.arrays import Array, add
from rglm.design.rows import NoRows, Rows
from rglm.errors import GLMError
from rglm.formula.data import Data
from rglm.formula.values import Factor, entries, missing, numeric
from rglm.models.fitted import Fitted

DIGITS = 24  # binary digits of a number that are compared: those of a 32-bit float
ADVICE = "Drop the rows that either lacks from the data, and fit again."


class _Marks(NamedTuple):
    """Hashes of the rows used, added up, so that they depend on neither order nor partitions."""

    responses: Array
    labels: Array  # of each row's label together with its response
    columns: Array  # the same for each column


def refuse_different_rows(fits: Sequence[Fitted]) -> None:
    """Refuse fits whose likelihoods are of different data."""
    first = fits[0]
    for fit in fits[1:]:
        counts = first.design.count, fit.design.count
        if counts[0] != counts[1] and any(
            x.absorbed and x.absorbed.all_dropped for x in (first, fit)
        ):
            raise GLMError(
                f"The fits use different rows ({counts[0]:,} and {counts[1]:,}), since absorbing "
                "drops those that are fitted perfectly. Fit both to data.loc[fitted(fit).index], "
                "for the fit with fewer."
            )
        if counts[0] != counts[1]:
            raise GLMError(
                f"The fits use different rows ({counts[0]:,} and {counts[1]:,}), as when only one "
                f"has a variable with missing values. {ADVICE}"
            )
        if not _same_rows(first, fit):
            raise GLMError(
                f"The fits use different rows, though each has {counts[0]:,}, as when they have "
                f"variables with missing values in different places. {ADVICE} If the rows are the "
                "same but a column was changed, give both tables the same index."
            )


def _same_rows(a: Fitted, b: Fitted) -> bool:
    if isinstance(a.rows, NoRows) or isinstance(b.rows, NoRows):
        return True  # a saved fit knows only how many rows it had
    tables: Any = a.rows.data, b.rows.data
    with_response = a.response == b.response

    def shared(fit: Fitted) -> list[str]:
        names = (name for node in fit.recipe.request.nodes[1:] for name in node.names())
        return [x for x in dict.fromkeys(names) if x in tables[0].keys and x in tables[1].keys]

    own = shared(a), shared(b)
    lone = [name for name in own[0] + own[1] if (name in own[0]) != (name in own[1])]
    by_position = tables[0].index.equals(tables[1].index) and a.design.in_memory
    if (by_position and same_arrays(a, b)) or _same_labels(a, b, with_response, by_position):
        # Each may have dropped rows that the other kept, and then numbered the rest afresh.
        gaps = [_gaps(fit, lone) for fit in (a, b)] if tables[0] is not tables[1] else [0, 0]
        return not (np.any(gaps[0] > gaps[1]) and np.any(gaps[1] > gaps[0]))
    # The labels differ. The rows do not, if all that either model reads of them is the same.
    names = own[0] + own[1]
    first, second = (_marks(fit, with_response, names, True) for fit in (a, b))
    if not names:
        return with_response and bool(first.responses == second.responses)
    return bool((first.columns == second.columns).all())


def same_arrays(a: Fitted, b: Fitted) -> bool:
    """Whether two fits in memory have equal responses and weights, in the same places."""
    first, second = a.design.source, b.design.source
    if not (isinstance(first, Rows) and isinstance(second, Rows)):
        return False
    pairs: Any = [(getattr(first, x), getattr(second, x)) for x in ("used", "weights", "y")]
    return all(x is y or np.array_equal(x, y) for x, y in pairs)


def _same_labels(a: Fitted, b: Fitted, with_response: bool, by_position: bool) -> bool:
    first, second = (_marks(fit, with_response, [], by_position) for fit in (a, b))
    return bool(first.labels == second.labels)


def _gaps(fit: Fitted, names: list[str]) -> Any:
    """How many of the fit's rows each of these columns lacks."""

    def of_rows(rows: Rows) -> Array:
        assert rows.data
        return np.array([np.count_nonzero(rows.take(missing(rows.data.column(x)))) for x in names])

    return fit.design.source.derive(lambda rows: rows, names=names).reduce(of_rows, add)


def _marks(fit: Fitted, with_response: bool, names: list[str], by_position: bool) -> _Marks:
    def of_rows(rows: Rows) -> tuple[Array, ...]:
        data = rows.data
        assert data
        key = np.zeros(rows.count, np.uint64)
        for y in np.atleast_2d(rows.take(rows.y)) if with_response else ():
            key = hash_array(key ^ _rounded_hashes(y))

        def with_key(hashes: Array) -> Array:
            return hash_array(key + 3 * rows.take(hashes)).sum(keepdims=True)

        places = np.arange(len(data.index))
        labels = hash_array(places) if by_position else hash_pandas_object(data.index).to_numpy()
        columns = np.array([with_key(_hashes(data, name)) for name in names], np.uint64)
        return key.sum(keepdims=True), with_key(labels), columns

    source = fit.design.source.derive(lambda rows: rows, names=names)
    return _Marks(*source.reduce(of_rows, add))


def _hashes(data: Data, name: str) -> Array:
    """A hash of each of a column's values, whatever its storage."""
    value = data.column(name)
    if isinstance(value, Factor) and value.kind != "logical":
        value = value.cleaned()
        return value.spread(hash_array(np.array(value.levels, object)), np.uint64(0))
    return _rounded_hashes(numeric(value if isinstance(value, Factor) else entries(value)))


def _rounded_hashes(numbers: Array) -> Array:
    mantissa, exponent = np.frexp(np.nan_to_num(numbers.astype(float), nan=np.pi))
    return hash_array(np.ldexp(np.round(mantissa * 2**DIGITS), exponent - DIGITS) + 0.0)
