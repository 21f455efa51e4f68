"""A column that a verb is given after the fit, such as a cluster or the weights of new rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.design.rows import Rows, Source
from rglm.errors import DataError
from rglm.formula.binding import bind
from rglm.formula.capture import capture
from rglm.formula.data import Data
from rglm.formula.partitions import Partitions
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import Node, parse, quote
from rglm.formula.values import Matrix, length, take
from rglm.models.call import caller_namespaces


class Extra(NamedTuple):
    label: str
    columns: list[str]  # those of the data that it is made from
    read: Callable[[Data], Any]  # its value in the table, or in one partition of it


def read_extra(rows: Source, given: Any, label: str) -> Extra:
    """From a column's name or an expression, a number, or a vector for all rows or those in use."""
    data: Any = getattr(rows, "data", None)
    if isinstance(given, str):
        return from_expression(parse(quote(given) if given in data else given), data)
    if np.isscalar(given):
        return Extra(label, [], lambda part: np.full(len(part.index), given))
    is_short = np.shape(given) == (rows.count,) != data.index.shape
    if is_short and isinstance(rows, Rows) and rows.used is not None:
        value = Data(pd.DataFrame(index=data.index[rows.used])).adopt(given, label, per_row=True)
        positions = np.full(len(data.index), -1)
        positions[rows.used] = np.arange(rows.count)
        return from_value(take(value, positions), data, label)
    return from_value(data.adopt(given, label, per_row=True), data, label)


def from_expression(node: Node, data: Data, memory: Memory | None = None) -> Extra:
    """An expression in the data. With no memory, it learns from all rows as a formula does."""
    if memory is None:
        data, memory = bind([node], data, capture([node], data, [*caller_namespaces()]))
        if isinstance(data, Partitions):
            memory.types.update(data.types(node.names()))
    value = Scope(data, memory).evaluate(node)
    extra = from_value(value, data, node.text)
    if isinstance(data, Partitions):
        return Extra(node.text, node.names(), partial(_evaluate, node, memory))
    return extra


def from_value(value: Any, data: Data, label: str) -> Extra:
    """A value that has been read already, if it has one entry for each row."""
    if isinstance(value, Matrix):
        raise DataError(f"{label} must be one column.")
    if length(value) != len(data.index):
        raise DataError(f"{label} has {length(value)} values, but {data.size_in_words()}.")
    return Extra(label, [], lambda _: value)


def _evaluate(node: Node, memory: Memory, part: Data) -> Any:
    return Scope(part, memory).evaluate(node)
